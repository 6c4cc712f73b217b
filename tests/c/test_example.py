"""`python -m tests.c.test_example` writes the example's bitcode again."""

import hashlib
import os
import subprocess
from pathlib import Path

import llvmlite.binding as llvm

from headrace import c
from headrace.c import example
from tests.tools import require_tool

FOLDER = Path(example.__file__).parent


def compile_example(output):
    flags = ["-O0", "-gdwarf-5", "-fno-builtin", "-fno-ident", "-fdebug-compilation-dir=.", "-c", "-emit-llvm"]
    subprocess.run([require_tool("clang-19"), *flags, "admin.c", "-o", output], cwd=FOLDER, check=True)


def test_call_through_the_table_reaches_only_its_handlers(device):
    graph = example.load_example(device=device).call_graph()
    assert {each.name for each in graph.callees("dispatch")} == {"strcmp", "show_uptime", "show_version", "ping_host"}
    assert [each.name for each in graph.unreachable()] == ["factory_reset"]


def test_embedded_bitcode_was_made_from_this_text_and_names_no_folder():
    module = str(llvm.parse_bitcode((FOLDER / "admin.bc").read_bytes()))
    checksum = hashlib.md5(example.source().encode(), usedforsecurity=False).hexdigest()
    files = [line.partition(" = ")[2] for line in module.splitlines() if "!DIFile(" in line]
    assert files == [f'!DIFile(filename: "admin.c", directory: ".", checksumkind: CSK_MD5, checksum: "{checksum}")']
    assert os.fsencode(FOLDER) not in (FOLDER / "admin.bc").read_bytes()


def test_embedded_bitcode_has_the_calls_of_a_fresh_compile(tmp_path):
    compile_example(tmp_path / "admin.bc")
    assert example.load_example().call_graph() == c.load(tmp_path / "admin.bc").call_graph()


def test_loading_starts_no_process(monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    assert example.load_example().errors == []


if __name__ == "__main__":
    compile_example(FOLDER / "admin.bc")
