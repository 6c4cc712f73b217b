"""Small C projects on disk, and what their bitcode holds."""

import json
import os
import re
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from tests.tools import require_tool


def zig():
    import ziglang

    return str(Path(ziglang.__file__).with_name("zig"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty working directory, with an awkward name, its own cache, and clang."""
    root = tmp_path.resolve() / "mön $x #1"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("HEADRACE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("HEADRACE_CLANG", require_tool("clang-19"))
    return root


@pytest.fixture(params=["clang", "zig"])
def each_compiler(request, project, monkeypatch):
    if request.param == "zig":
        monkeypatch.setenv("HEADRACE_CLANG", zig())


def write(files):
    for name, content in files.items():
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def script(path, body):
    write({path: f"#!/bin/sh\n{body}\n"})
    Path(path).chmod(0o755)
    return str(Path(path).absolute())


def text(unit):
    return str(llvm.parse_bitcode(unit.content))


def defined(gathered):
    """The functions of all the units, of a run in which none failed."""
    assert gathered.failed == []
    return sorted(name for unit in gathered.units for name in re.findall(r"^define .*?@(\w+)", text(unit), re.M))


def names(items):
    return [os.path.relpath(getattr(item, "path", item)) for item in items]
