import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest

from headrace.c.compiler import NEWEST_LLVM, find_compiler
from headrace.errors import InputError
from tests.c.projects import project, script  # noqa: F401


@pytest.fixture
def install(project, monkeypatch):  # noqa: F811
    monkeypatch.delenv("HEADRACE_CLANG")
    monkeypatch.setenv("PATH", str(project))

    def install(versions):
        for name, version in versions.items():
            script(name, f"echo Some clang version {version}.1.0" if version else "exit 3")

    return install


def test_limit_is_the_version_that_llvmlite_reads():
    assert llvm.llvm_version_info[0] == NEWEST_LLVM


@pytest.mark.parametrize(
    ("versions", "chosen"),
    [
        ({"clang": 14, "clang-19": 19}, "clang"),
        ({"clang": 23, "clang-9": 9, "clang-22": 22, "clang-23": 23}, "clang-22"),
        ({"clang": None, "clang-15": 15}, "clang-15"),
        ({"clang": 23}, "zig"),
        ({}, "zig"),
    ],
)
def test_choice_of_compiler(install, versions, chosen):
    install(versions)
    assert Path(find_compiler().command[0]).name == chosen


def test_no_compiler_names_the_cause_and_the_cure(install, monkeypatch):
    install({"clang-23": 23})
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(InputError, match=r"is clang 23.*Install clang.*headrace\[c\]"):
        find_compiler()


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "not a program"), ("new", "is clang 23"), ("gcc", "not clang"), ("bad", "status 3")],
)
def test_named_compiler_is_never_replaced_by_another(install, monkeypatch, name, message):
    install({"clang": 19, "new": 23, "bad": None})
    script("gcc", "echo gcc 12")
    monkeypatch.setenv("HEADRACE_CLANG", name)
    with pytest.raises(InputError, match=f"HEADRACE_CLANG.*{message}"):
        find_compiler()
