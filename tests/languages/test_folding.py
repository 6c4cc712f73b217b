"""Results stay in the user's code, unless the standard library is asked for."""

import json
import re
from pathlib import Path

import pytest

from headrace import projects
from tests.c.projects import project, write  # noqa: F401
from tests.languages.marks import PROGRAMS, line_of
from tests.languages.running import output
from tests.tools import require_tool

INNER = {"calls.cpp": "_M_realloc_insert", "calls.rs": "spawn_unchecked"}
"""A function deep inside the library that each program reaches."""
each_program = pytest.mark.parametrize("name", INNER)


@each_program
@pytest.mark.parametrize("form", ["text", "dot", "html"])
def test_call_graph_folds_the_library_unless_asked(name, form):
    short, whole = (output(name, "callgraph", "--format", form, *more) for more in ([], ["--show-library"]))
    assert ("Sluice" in short, INNER[name] in short, INNER[name] in whole) == (True, False, True)
    assert re.findall(r"\b_(?:Z|R)[NI]\w+", short) == []


@pytest.mark.parametrize(("name", "language"), [("calls.cpp", "c++"), ("calls.rs", "rust")])
def test_json_marks_the_library(name, language):
    functions = json.loads(output(name, "callgraph", "--format", "json"))["functions"]
    (dawn,) = (each for each in functions if each["name"].endswith("dawn") and "<" not in each["name"])
    assert (dawn["language"], dawn["library"], dawn["symbol"][:2] in ("_Z", "_R")) == (language, False, True)
    assert {(each["language"], each["library"]) for each in functions if INNER[name] in each["name"]} == {
        (language, True)
    }
    own = {Path(each["file"]).name for each in functions if each["file"] and not each["library"]}
    assert own == {name}


@pytest.mark.parametrize(
    ("name", "callee", "caller", "via"),
    [
        ("calls.cpp", "Volume::operator<", "containers", "std::min_element"),
        ("calls.rs", "Bolt::drop", "calls::drop_glue", "core::mem::drop"),
    ],
)
def test_call_back_from_the_library_is_placed_at_the_users_call(name, callee, caller, via):
    calls = output(name, "callgraph", "--callers", callee)
    assert "has 1 caller" in calls
    assert re.search(rf"{name}:\d+:\d+  {caller} -> .*\[via {via}\]", calls)


@pytest.mark.parametrize(
    ("name", "function", "caller"),
    [("calls.cpp", "std::thread::join", "threads"), ("calls.rs", "Vec::push", "calls::stored")],
)
def test_question_may_name_a_function_of_the_library(name, function, caller):
    assert f"  {caller} -> " in output(name, "callgraph", "--callers", function)


@each_program
def test_unreachable_functions_are_the_users(name):
    assert set(re.findall(r"([\w.]+):\d+", output(name, "callgraph", "--unreachable"))) == {name}


@each_program
def test_slice_shows_only_the_users_lines(name):
    at = f"{name}:{line_of(PROGRAMS / name, '= first[0]')}"
    files = re.findall(r"^(\S+), in ", output(name, "slice", "--at", at), re.M)
    assert {Path(each).name for each in files} == {name}


@pytest.mark.usefixtures("project")
def test_sink_inside_the_cxx_library_is_reported_at_each_call_of_the_user():
    source = """\
#include <algorithm>
#include <cstdlib>
int main() {
    const char *dirty[] = {std::getenv("JOB")}, *clean[] = {"true"};
    std::for_each(clean, clean + 1, std::system);
    std::for_each(dirty, dirty + 1, std::system);
}
"""
    write({"app.cpp": source})
    (finding,) = projects.load("app.cpp").taint()
    assert (finding.function, finding.file, finding.line) == ("main", "app.cpp", 6)
    assert {(step.function, step.file) for step in finding.path} == {("main", "app.cpp")}


@pytest.mark.usefixtures("project")
def test_steps_inside_rusts_library_fold_into_the_users_lines():
    require_tool("rustc")
    source = """\
fn main() {
    let job = std::env::var("JOB").unwrap_or_default();
    let words: Vec<String> = job.split(' ').map(str::to_owned).collect();
    let _ = words.iter().map(std::process::Command::new).map(|mut each| each.status()).count();
}
"""
    write({"app.rs": source})
    (finding,) = projects.load("app.rs").taint()
    assert (finding.file, finding.line, finding.path[0].line) == ("app.rs", 4, 2)
    assert {step.file for step in finding.path} == {"app.rs"}
    assert len(finding.path) < 10
