"""The compile cache. Each launch is in a new process, where a bad object file could only crash that one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import headrace as hr
from headrace.backends.cache import cached

SCRIPT = """
import sys
import numpy as np
import headrace as hr

def make(amount):
    @hr.func
    def value() -> hr.u32:
        return amount

    @hr.kernel
    def fill(out: hr.Out[hr.u32]) -> None:
        out[0] = value()

    return fill

for amount in sys.argv[1:]:
    make(int(amount)).launch(out := np.zeros(1, np.uint32), threads=1, device="cpu")
    assert out[0] == int(amount)
"""

DAMAGE = [
    lambda content: b"",
    lambda content: content[:20],
    lambda content: content[: len(content) // 2],
    lambda content: content + b"\0",
    lambda content: content[:100] + bytes(byte ^ 0xFF for byte in content[100:]),
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def launch_in_new_process(folder, *amounts):
    script = folder.with_name("script.py")
    script.write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(Path(hr.__file__).parents[1])}
    subprocess.run([sys.executable, script, *map(str, amounts)], check=True, env=environment)


def entries(folder):
    """Publishing renames a new file into place, so an entry with the same inode was not compiled again."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_entries_are_reused_and_keyed_on_closed_over_values(folder):
    launch_in_new_process(folder, 1)
    before = entries(folder)
    launch_in_new_process(folder, 2, 1)
    assert len(before) == 1
    assert len(entries(folder)) == 2
    assert before.items() <= entries(folder).items()


def test_damaged_and_misplaced_entries_are_compiled_again(folder):
    amounts = range(len(DAMAGE) + 1)
    launch_in_new_process(folder, *amounts)
    intact = {path: path.read_bytes() for path in entries(folder)}
    first = next(iter(intact.values()))
    for (path, content), damage in zip(intact.items(), [*DAMAGE, lambda _: first], strict=True):
        path.write_bytes(damage(content))
    launch_in_new_process(folder, *amounts)
    assert {path: path.read_bytes() for path in entries(folder)} == intact


def test_folder_that_cannot_be_made_only_costs_a_compile(folder):
    folder.write_text("a file is in the way")
    launch_in_new_process(folder, 1)


def test_read_only_folder_still_serves_its_entries(folder):
    cached(["old"], lambda: b"stored")
    (folder / "kernels").chmod(0o500)
    assert cached(["old"], lambda: b"built") == b"stored"
    assert cached(["new"], lambda: b"built") == b"built"
    (folder / "kernels").chmod(0o700)


def test_failed_publication_leaves_no_draft(folder):
    cached(["key"], lambda: b"first")
    (entry,) = entries(folder)
    entry.unlink()
    entry.mkdir()
    assert cached(["key"], lambda: b"second") == b"second"
    assert entries(folder) == {}
