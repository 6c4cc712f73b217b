"""The command from C source to its output."""

import json

import pytest

from tests.c.projects import write
from tests.cli.running import run
from tests.tools import require_tool

TREE = {
    "my lib/core.c": "void run(void (*given)(void)) {\r\n  given();\r\n}\r\nvoid spare(void) {}\r\n",
    "app.c": "void run(void (*)(void));\nstatic void NAME(void) {}\nint main(void) { run(NAME); }\n",
    "check.c": "void run(void (*)(void));\nint check(int n) { return n; }\n"
    "union { int (*own)(int); void (*other)(void); } either = {check};\nint main(void) { run(either.other); }\n",
}


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_CLANG", require_tool("clang-19"))
    write(TREE)


def indirect_call(*arguments, status=0):
    result = run("callgraph", ".", "--format", "json", *arguments)
    assert result.exit_code == status
    (call,) = (each for each in json.loads(result.stdout)["calls"] if each["indirect"])
    return call


def test_call_through_a_pointer_has_its_place_and_callee():
    call = indirect_call("--main", "app.c", "--", "-DNAME=work")
    expected = {"caller": "run", "callees": ["work"], "via": None, "file": "my lib/core.c", "line": 2, "column": 3}
    assert {key: call[key] for key in expected} == expected


def test_questions_are_answered():
    path = run("callgraph", ".", "--main", "app.c", "--path", "main", "NAME").stdout
    assert path.index("main") < path.index("run") < path.rindex("NAME")
    unreachable = run("callgraph", ".", "--main", "app.c", "--unreachable").stdout
    assert ("spare" in unreachable, "NAME" in unreachable) == (True, False)


def test_site_that_the_filter_emptied_names_the_flag_that_fills_it():
    assert "--no-type-filter" in run("callgraph", ".", "--main", "check.c").stdout
    assert indirect_call("--main", "check.c", "--no-type-filter")["callees"] == ["check"]


def test_several_mains_are_refused():
    result = run("callgraph", ".")
    assert (result.exit_code, result.stdout, "--main" in result.stderr) == (2, "", True)


def test_keep_going_gives_the_graph_but_no_clean_status():
    write({"broken.c": "#error unfinished"})
    assert indirect_call("--main", "app.c", "--keep-going", status=2)["callees"] == ["NAME"]
    assert "broken.c" in run("callgraph", ".", "--main", "app.c", "--keep-going").stderr
