import json
import subprocess
from pathlib import Path

import pytest

from tests.c.projects import project, write  # noqa: F401
from tests.cli.running import run
from tests.tools import require_tool

SOURCE = """\
int puts(const char *);
int factor = 3;
int scaled(int value) {
\treturn factor * value;
}
int main(void) {
    int a = 1; // é \x1b[2J
    puts("one");
    puts("two");
    puts("three");
    int b = scaled(a);
    return b;
}
"""
LISTING = """\
my src/app.c, initial values
    1 | int puts(const char *);
 *  2 | int factor = 3;

my src/app.c, in scaled
    3 | int scaled(int value) {
 *  4 |     return factor * value;
    5 | }

my src/app.c, in main
    6 | int main(void) {
 *  7 |     int a = 1; // é \\x1b[2J
    8 |     puts("one");
      ...
   10 |     puts("three");
 * 11 |     int b = scaled(a);
=> 12 |     return b;
   13 | }

Backward slice of my src/app.c:12: 5 lines in 2 functions and 1 file; """


@pytest.fixture(autouse=True)
def app(project):  # noqa: F811
    write({"my src/app.c": SOURCE})
    return Path("my src/app.c")


def sliced(*arguments):
    return run("slice", "my src", *arguments)


@pytest.mark.parametrize("saved", [SOURCE, "\ufeff" + SOURCE.replace("\n", "\r\n")])
def test_text_shows_kept_lines_by_function_with_context(app, saved):
    app.write_bytes(saved.encode())
    result = sliced("--at", "app.c:12")
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout.startswith(LISTING)


@pytest.mark.parametrize(("context", "expected"), [(0, [2, 4, 7, 11, 12]), (10**12, list(range(1, 14)))])
def test_context_shows_no_line_twice(context, expected):
    rows = sliced("--at", "app.c:12", "--context", context).stdout.splitlines()
    assert [int(row[2:].partition("|")[0]) for row in rows if "|" in row] == expected


def test_json_lists_the_lines_in_order():
    document = json.loads(sliced("--at", "app.c:2", "--forward", "--format", "json").stdout)
    assert document["lines"] == [
        {"file": "my src/app.c", "line": line, "function": function, "distance": distance}
        for distance, (line, function) in enumerate(((2, None), (4, "scaled"), (11, "main"), (12, "main")))
    ]
    assert (document["criterion"], document["direction"]) == ({"file": "my src/app.c", "line": 2}, "forward")
    assert (document["schema"], document["errors"], document["stats"]["functions"]) == (1, [], 2)


def test_several_criteria_give_the_union_and_a_depth_shows_distances():
    arguments = "--at", "app.c:8-9", "--at", "app.c:12", "--thin", "--depth", 1, "--context", 0
    document = json.loads(sliced(*arguments, "--format", "json").stdout)
    assert [each["line"] for each in document["criteria"]] == [8, 9, 12]
    assert {each["line"]: each["distance"] for each in document["lines"]} == {8: 0, 9: 0, 11: 1, 12: 0}
    text = sliced(*arguments).stdout
    assert " 1 11 |     int b = scaled(a);\n=> 12 |" in text
    assert "Thin backward slice of my src/app.c:8 and 2 more lines, to depth 1: 4 lines" in text


def test_a_goal_that_no_way_leads_to_is_an_answer():
    result = sliced("--at", "app.c:7", "--to", "app.c:8")
    assert result.exit_code == 0
    assert result.stdout.startswith("No chain of dependences leads from my src/app.c:7 to my src/app.c:8;")


def test_failure_has_the_keys_of_success():
    good, bad = (sliced("--at", place, "--format", "json") for place in ("app.c:12", "app.c:1"))
    document = json.loads(bad.stdout)
    assert (bad.exit_code, document["lines"]) == (2, [])
    assert list(document) == list(json.loads(good.stdout))
    assert list(document["stats"]) == list(json.loads(good.stdout)["stats"])
    assert "nearest line that has some is app.c:2" in document["errors"][0]
    assert document["errors"][0] in bad.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--at"),
        *((["--at", place], "is not FILE:LINE") for place in ("app.c", "12", ":12", "app.c:", "app.c:-1", "app.c:2-")),
        (["--at", "app.c:4-2"], "Give --at app.c:2-4."),
        (["--at", "app.c:12", "--to", "12"], "--to 12 is not FILE:LINE"),
        (["--at", "app.c:12", "--depth", "-1"], "Give 0 or more"),
        (["--at", "app.c:0"], "count from 1"),
        (["--at", "app.c:12:5"], "Give --at app.c:12."),
        (["--at", "app.c:12", "--context", "-1"], "Give 0 or more"),
    ],
)
def test_bad_option_is_refused_before_compiling(monkeypatch, arguments, message):
    monkeypatch.setattr("headrace.projects.load", lambda *_, **__: pytest.fail("compiled"))
    result = sliced(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_skipped_unit_makes_the_slice_incomplete_and_explains_an_unknown_file():
    write({"my src/broken.c": "int f( {"})
    result = sliced("--at", "app.c:12", "--keep-going")
    assert result.exit_code == 2
    assert "Incomplete: Backward slice" in result.stdout
    assert sliced("--at", "broken.c:1", "--keep-going").stderr.startswith(result.stderr)


def test_bitcode_without_its_source_gives_numbers(app):
    subprocess.run([require_tool("clang-19"), "-g", "-c", "-emit-llvm", app, "-o", "app.bc"], check=True)
    app.unlink()
    result = run("slice", "app.bc", "--at", "app.c:12")
    assert result.exit_code == 0
    assert " * 11 |\n=> 12 |\n" in result.stdout
    assert "source is missing or has changed: my src/app.c" in result.stdout
