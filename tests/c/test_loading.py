from pathlib import Path

import pytest

from headrace import c
from headrace.errors import InputError
from tests.c.projects import write
from tests.tools import require_tool

TREE = {
    "src/core.c": "void helper(void); void run(void (*given)(void)) { helper(), given(); }",
    "src/helper.c": "void helper(void) {}",
    "src/extra.c": "void extra(void) {}",
    "tools/main.c": "void run(void (*)(void)); static void tool(void) {} int main(void) { run(tool); }",
    "tests/main.c": "void run(void (*)(void)); void helper(void) {} int main(void) { run(helper); }",
}


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_CLANG", require_tool("clang-19"))
    write(TREE)


def defined(program):
    return sorted(f"{each.file}:{each.name}" for each in program.call_graph().functions if not each.external)


def test_main_pulls_in_the_units_that_it_needs():
    program = c.load(".", main="tools/main.c")
    assert defined(program) == ["src/core.c:run", "src/helper.c:helper", "tools/main.c:main", "tools/main.c:tool"]
    assert {each.name for each in program.call_graph().callees("run")} == {"helper", "tool"}


def test_test_program_keeps_its_own_stand_in():
    assert defined(c.load(".", main=Path("tests/main.c").absolute())) == [
        "src/core.c:run",
        "tests/main.c:helper",
        "tests/main.c:main",
    ]


def test_entry_pulls_in_its_unit_too():
    program = c.load(".", main="tools/main.c", entries=["extra"])
    assert "src/extra.c:extra" in defined(program)
    assert program.call_graph().unreachable() == []


def test_exclude_leaves_a_library():
    graph = c.load(".", exclude=["tests", "tools"]).call_graph()
    assert sorted(graph.functions[each].name for each in graph.entries) == ["extra", "helper", "run"]


@pytest.mark.parametrize(
    ("paths", "options", "message"),
    [
        (".", {}, r"(?s)tests/main\.c.*tools/main\.c.*--main|--main.*tests/main\.c.*tools/main\.c"),
        (".", {"main": "main.c"}, r"matches several units\. Pick one of: tests/main\.c, tools/main\.c\."),
        (".", {"main": "core.c"}, r"defines no `main`\. Pick one of: tests/main\.c, tools/main\.c\."),
        (".", {"main": "absent.c"}, r"absent\.c is not among the units\. Pick one of"),
        (".", {"main": ""}, r"is not among the units\. Pick one of"),
        ("src", {"main": "core.c"}, r"No unit has a `main`, so leave --main out"),
        ("src", {"entries": ["runn"]}, r"no function `runn`.*Did you mean `run`"),
        ("src/core.c", {"entries": ["helper"]}, r"--entry helper is only declared\. Add the file"),
        ("src", {"entries": "run"}, r"Give a list: entries=\['run'\]"),
        ("src", {"flags": "-DX"}, r"Give a list: flags=\['-DX'\]"),
        ("src", {"models": ["absent.toml"]}, r"absent\.toml: cannot be read"),
        ("absent.c", {}, r"absent\.c"),
        ([], {}, r"(?i)give"),
    ],
)
def test_bad_request_names_the_cause_and_the_cure(paths, options, message):
    with pytest.raises(InputError, match=message):
        c.load(paths, **options)


def test_broken_units_stop_the_load_unless_it_is_to_keep_going():
    write({"src/broken.c": "int broken(void) { return absent; }", "damaged.bc": "no bitcode"})
    with pytest.raises(InputError, match=r"(?s)src/broken\.c.*absent.*damaged\.bc.*--keep-going"):
        c.load(["src", "damaged.bc"])
    program = c.load(["src", "damaged.bc"], keep_going=True)
    assert defined(program) == ["src/core.c:run", "src/extra.c:extra", "src/helper.c:helper"]
    assert ("src/broken.c" in program.errors[0], "damaged.bc" in program.errors[1]) == (True, True)


def test_there_is_no_going_on_without_any_unit_or_without_the_main_one():
    write({"broken.c": "int main(void) { return absent; }"})
    for paths, options in (("broken.c", {}), (".", {"main": "broken.c"})):
        with pytest.raises(InputError, match="absent") as error:
            c.load(paths, keep_going=True, **options)
        assert "--keep-going" not in str(error.value)


def test_many_failures_are_counted():
    write({f"bad/{number}.c": "#error no" for number in range(7)})
    with pytest.raises(InputError, match="2 more units failed"):
        c.load("bad")


def test_what_is_left_out_or_unknown_is_a_warning():
    write({"src/widget.m": "@class Widget;", "bare.ll": "define void @bare() { ret void }"})
    assert c.load("src").warnings == ["skipped, since they are not C or C++: src/widget.m"]
    (warning,) = c.load("bare.ll").warnings
    assert "Compile it with -g" in warning
