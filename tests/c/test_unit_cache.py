import os
import shutil
from pathlib import Path

import pytest

from headrace.c.units import gather
from tests.c.projects import defined, project, script, write  # noqa: F401
from tests.tools import require_tool

UNIT = [Path("a.c")]
FLAGS = ["-Ifirst", "-Isecond"]


def wrap_clang(after=""):
    return script("cc", f'echo run >> "{os.environ["LOG"]}"\n{require_tool("clang-19")} "$@" || exit\n{after}')


@pytest.fixture(autouse=True)
def runs(project, tmp_path, monkeypatch):  # noqa: F811
    """Counts the runs of the compiler."""
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    monkeypatch.setenv("HEADRACE_CLANG", wrap_clang())
    write({"a.c": "#include <name.h>\nvoid NAME() {}", "second/name.h": "#define NAME old"})
    return lambda: len((tmp_path / "log").read_text().split())


def test_second_run_starts_no_compiler(runs):
    write({"broken.c": "?"})
    first, before = gather([Path()]), runs()
    assert (len(first.units), len(first.failed)) == (1, 1)
    assert gather([Path()]) == first
    assert runs() == before


@pytest.mark.parametrize(
    "change", [{"a.c": "void new() {}"}, {"second/name.h": "#define NAME new"}, {"first/name.h": "#define NAME new"}]
)
def test_changed_or_hidden_file_is_compiled_again(change):
    assert defined(gather(UNIT, flags=FLAGS)) == ["old"]
    write(change)
    os.utime(*change, (0, 0))
    assert defined(gather(UNIT, flags=FLAGS)) == ["new"]


def test_changed_flags_or_compiler_compile_again(runs):
    gather(UNIT, flags=FLAGS)
    assert defined(gather(UNIT, flags=[*FLAGS, "-Dold=new"])) == ["new"]
    before = runs()
    wrap_clang("# upgraded")
    gather(UNIT, flags=FLAGS)
    assert runs() == before + 2


def test_missing_header_is_looked_for_again():
    write({"a.c": "#include <deep/name.h>\nvoid NAME() {}"})
    assert gather(UNIT, flags=FLAGS).failed
    write({"second/deep/name.h": "#define NAME new"})
    assert defined(gather(UNIT, flags=FLAGS)) == ["new"]


def test_header_saved_during_the_compile_is_not_taken_for_the_one_that_was_read():
    wrap_clang('[ "$1" = --version ] || echo "#define NAME new" > second/name.h')
    assert defined(gather(UNIT, flags=FLAGS)) == ["old"]
    assert defined(gather(UNIT, flags=FLAGS)) == ["new"]


def test_damaged_or_unwritable_cache_only_costs_a_compile(tmp_path):
    first, cache = gather(UNIT, flags=FLAGS), tmp_path / "cache"
    for entry in cache.glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert gather(UNIT, flags=FLAGS) == first
    shutil.rmtree(cache)
    cache.write_text("a file is in the way")
    assert gather(UNIT, flags=FLAGS) == first


PICK = "#if {}\nvoid new() {{}}\n#else\nvoid old() {{}}\n#endif"


@pytest.mark.parametrize(
    ("files", "added"),
    [
        ({"a.c": "#include <x/n.def>", "second/x/n.def": "void old() {}", "first/x/other": ""}, "first/x/n.def"),
        ({"a.c": "#include <x/in.h>", "first/x/in.h": '#include "n"', "second/n": "void old() {}"}, "first/x/n"),
        ({"a.c": "#include <n.h>", "system/n.h": "void old() {}"}, "variable/n.h"),
        ({"a.c": PICK.format('__has_include("x/n.h")')}, "x/n.h"),
        ({"a.c": "#define HAS(name) __has_include(name)\n" + PICK.format("HAS(<n.h>)")}, "variable/n.h"),
    ],
)
def test_new_file_that_a_search_would_find_is_seen(files, added, monkeypatch):
    monkeypatch.setenv("CPATH", "variable")
    write(files)
    assert defined(gather(UNIT, flags=[*FLAGS, "-isystem", "system"])) == ["old"]
    write({added: "void new() {}"})
    assert defined(gather(UNIT, flags=[*FLAGS, "-isystem", "system"])) == ["new"]


def test_unrelated_new_file_starts_no_compiler(runs):
    write({"a.c": "#include <unistd.h>\n#ifndef __has_include\n#define __has_include(x) 0\n#endif"})
    gather(UNIT, flags=FLAGS)
    before = runs()
    write({"second/other.h": "", "other.h": ""})
    gather(UNIT, flags=FLAGS)
    assert runs() == before
