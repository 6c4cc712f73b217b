"""Kernels whose source is in no file."""

import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import headrace as hr
from tests.lang.support import kernel_source, refusals, run


def test_exec_of_a_text_that_a_variable_holds():
    decoy, text = kernel_source("out[0] = 1"), kernel_source("out[0] = np.uint32(2)")
    exec(text, names := {"hr": hr, "np": np})
    assert (run(names["main"], "reference"), "main" in decoy) == ([2], True)


def test_an_error_quotes_the_line_of_its_own_text():
    kernels = []
    for name in ("first", "second"):
        text = kernel_source(f"out[0] = {name}")
        exec(compile(text, "<timed exec>", "exec"), names := {"hr": hr})
        kernels.append(names["main"])
    assert [str(refusals(each)[0]).splitlines()[1].split("    ")[1] for each in kernels] == [
        "out[0] = first",
        "out[0] = second",
    ]


def test_a_kernel_typed_at_the_prompt(tmp_path):
    pytest.importorskip("readline")
    ending = "print(main.source().upper(), file=open('ir', 'w'))\nexit()\n"
    typed = f"import headrace as hr{kernel_source('out[0] = 40 + 2')}\n{ending}"
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PYTHON_BASIC_REPL": "1",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal, "wb") as screen:
        keys.write(typed.encode())
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), screen)
        subprocess.run([sys.executable, "-q"], cwd=tmp_path, env=environment, timeout=120, check=True, **streams)
    assert "OUT[0] = 40 + 2" in (tmp_path / "ir").read_text()
