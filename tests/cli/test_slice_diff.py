"""`headrace slice --diff`, with diffs as the tools write them and as people save them."""

import io
import json
import subprocess
from pathlib import Path

import pytest

from headrace import c
from tests.c.projects import project, write  # noqa: F401
from tests.cli.running import run
from tests.tools import require_tool

NEW = """\
#define STEP 2
int sizes[] = {
    1,
    2,
};
int main(void) {
    int a = 5;

    int b = sizes[1];
    // Twice.
    int c = a * STEP;
    return c;
}
"""
OLD = NEW.replace("a = 5", "a = 4")
PLAIN = """\
--- a/src/app.c
+++ b/src/app.c
@@ -6,3 +6,3 @@
 int main(void) {
-    int a = 4;
+    int a = 5;
\x20
"""
AFFECTED = [7, 11, 12]


@pytest.fixture(autouse=True)
def app(project):  # noqa: F811
    write({"src/app.c": NEW})


def sliced(diff, *arguments):
    Path("change.diff").write_bytes(diff if isinstance(diff, bytes) else diff.encode())
    result = run("slice", "src", "--diff", "change.diff", "--format", "json", *arguments)
    assert result.exit_code == 0, result.stderr
    document = json.loads(result.stdout)
    return [each["line"] for each in document["lines"]], document["warnings"]


def diff_from(old, *options):
    write({"old/app.c": old})
    return subprocess.run(
        [require_tool("diff"), *(options or ["-u"]), "old/app.c", "src/app.c"], capture_output=True
    ).stdout


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        PLAIN.rstrip(),
        PLAIN.replace("a/", "").replace("b/", ""),
        PLAIN.replace("b/src", "w/src"),
        PLAIN.replace("b/src", "/home/other/copy/src"),
        PLAIN.replace("b/src/app.c", "src/app.c.new\t2024-01-01 10:00:00"),
        PLAIN.replace("b/src/app.c", r'"b/src/\141pp.c"'),
        PLAIN.replace("-6,3 +6,3", "-2,3 +2,3"),
        "".join(f"\x1b[1m{line}\x1b[m\n" for line in PLAIN.splitlines()),
        f"From 0 Mon\nSubject: Five\n\n--- a note\n---\n src/app.c | 2 +-\n\n{PLAIN}-- \n2.39.5\n",
        "diff --git a/was.c b/src/app.c\nrename from was.c\nrename to src/app.c\n"
        + PLAIN.replace("a/src/app", "a/was"),
        "--- a/src/app.c\n+++ b/src/app.c\n@@@ -7,1 -7,1 +7,1 @@@\n- int a = 3;\n -int a = 4;\n++    int a = 5;\n",
        "--- a/notes.md\n+++ b/notes.md\n@@ -1 +1 @@\n--- a/x.c\n+++ b/x.c\n\\ No newline at end of file\n" + PLAIN,
    ],
    ids=range(15),
)
def test_a_diff_is_read_however_it_was_saved(saved):
    assert sliced(saved) == (AFFECTED, [])


@pytest.mark.parametrize("option", ["-u", "-U0"])
def test_the_slice_is_forward_unless_asked_otherwise(option):
    diff = diff_from(NEW.replace("a * STEP", "a"), option)
    assert sliced(diff) == ([11, 12], [])
    assert sliced(diff, "--backward") == ([7, 11], [])
    assert sliced(diff, "--at", "app.c:9", "--depth", 0) == ([9, 11], [])


def test_stdin_and_python_take_a_diff_too(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PLAIN.encode())))
    assert "Forward slice of src/app.c:7: 3 lines" in run("slice", "src", "--diff", "-").stdout
    assert [each.line for each in c.load("src").slice_diff(PLAIN)] == AFFECTED


def test_a_new_file_is_all_criteria():
    assert sliced(diff_from(""), "--depth", 0)[0] == [2, 7, 9, 11, 12]


def test_a_row_of_a_table_counts_as_its_variable():
    assert sliced(diff_from(NEW.replace("    2,\n", ""))) == ([2, 9], [])


@pytest.mark.parametrize(
    ("old", "warning"),
    [
        (
            NEW.replace("STEP 2", "STEP 3"),
            "no code, so the slice does not show what they affect: src/app.c:1.",
        ),
        (NEW.replace("    return", "    c++;\n    return"), "gone from src/app.c:12"),
    ],
)
def test_a_change_that_no_line_of_code_stands_for_is_a_warning(old, warning):
    lines, (given,) = sliced(diff_from(old))
    assert lines == []
    assert warning in given


def test_a_diff_between_two_other_trees_is_matched_by_its_text():
    write({"before/app.c": OLD, "after/app.c": NEW})
    assert sliced(PLAIN.replace("a/src", "before").replace("b/src", "after")) == (AFFECTED, [])


def test_comments_and_empty_diffs_affect_nothing():
    for diff in (diff_from(NEW.replace("Twice", "Once")), "", "diff --git a/x b/y\nrename from x\nrename to y\n"):
        assert sliced(diff) == ([], [])
    assert "adds or changes no code" in run("slice", "src", "--diff", "change.diff").stdout


def test_other_and_deleted_files_are_named_and_a_namesake_is_not_mistaken():
    write({"tests/app.c": NEW})
    deleted = "--- a/gone.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-int gone;\n"
    lines, (outside, gone) = sliced(PLAIN.replace("src/", "tests/") + deleted)
    assert (lines, "tests/app.c" in outside, "gone.c" in gone) == ([], True, True)


@pytest.mark.parametrize(
    ("source", "warning"), [(OLD, "is not applied"), (NEW.replace("= 5", "= 6"), "does not match")]
)
def test_a_diff_of_another_version_says_so(source, warning):
    write({"src/app.c": source})
    lines, (given,) = sliced(PLAIN)
    assert (lines, warning in given) == (AFFECTED, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"7c7\n< a\n---\n> b\n", "is not a unified diff"),
        (bytes(range(256)), "is not a unified diff"),
        (PLAIN.partition("+    int")[0].encode(), "change.diff:3: this hunk has fewer lines"),
        (None, "change.diff cannot be read"),
    ],
)
def test_a_bad_diff_is_refused_before_compiling(monkeypatch, content, message):
    monkeypatch.setattr("headrace.projects.load", lambda *_, **__: pytest.fail("compiled"))
    if content is not None:
        Path("change.diff").write_bytes(content)
    result = run("slice", "src", "--diff", "change.diff")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
