"""The command, from C files to each format."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.c.projects import project, write  # noqa: F401
from tests.cli.running import run
from tests.tools import require_tool

pytestmark = pytest.mark.usefixtures("project")

APP = """#include <stdio.h>
#include <stdlib.h>
static void launch(const char *command) {
    system(command);
}
int main(void) {
    char *editor = getenv("EDITOR");
    launch(editor);
    return 0;
}
"""
RULES = """[[rule]]
id = "log-injection"
message = "a log entry"
[[sink]]
rules = ["log-injection"]
functions = ["audit"]
from = ["arg0"]
"""


@pytest.fixture(autouse=True)
def app(project):  # noqa: F811
    write({"src/app.c": APP})


def edit(old, new):
    text = Path("src/app.c").read_text()
    assert old in text
    write({"src/app.c": text.replace(old, new)})


def document(*arguments, status=1, form="json"):
    result = run("taint", "src", "--format", form, *arguments)
    assert result.exit_code == status, result.stderr
    return json.loads(result.stdout)


def test_text_shows_each_step_with_its_line():
    result = run("taint", "src")
    assert (result.exit_code, result.stderr) == (1, "")
    assert result.stdout.startswith("warning[command-injection]: input from ")
    head = "(CWE-78)\n  --> src/app.c:4:5 in launch\n      called from src/app.c:8:5 in main\n"
    assert f"{head}  1. src/app.c:7:20 in main: " in result.stdout
    assert "in main: passed to `launch`\n       launch(editor);\n       ^^^^^^\n" in result.stdout
    assert "\n1 finding in 2 functions; " in result.stdout


def test_a_clean_program_exits_with_0():
    edit("launch(editor)", 'launch("vi")')
    assert document(status=0)["findings"] == []
    assert document(status=0, form="sarif")["runs"][0]["results"] == []


def test_json_has_the_path_from_source_to_sink():
    report = document("--device", "cpu")
    (finding,) = report["findings"]
    place = [finding[key] for key in ("rule", "function", "file", "line", "column")]
    assert place == ["command-injection", "launch", "src/app.c", 4, 5]
    steps = [(step["function"], step["file"], step["line"]) for step in finding["path"]]
    assert steps == [("main", "src/app.c", 7), ("main", "src/app.c", 8), ("launch", "src/app.c", 4)]
    assert (report["schema"], report["stats"]["device"], report["stats"]["functions"]) == (1, "cpu", 2)


@pytest.mark.parametrize("broken", ["int main(void) {", "int declared(void);"])
def test_a_failed_run_has_the_same_keys_and_closes_no_alert(broken):
    good = document()
    write({"src/app.c": broken})
    failed = document(status=2)
    assert len(failed["errors"]) == 1
    assert [list(each) for each in (failed, failed["stats"], failed["stats"]["seconds"])] == [
        list(each) for each in (good, good["stats"], good["stats"]["seconds"])
    ]
    (failure,) = document(status=2, form="sarif")["runs"]
    assert ("results" in failure, failure["invocations"][0]["executionSuccessful"]) == (False, False)


def test_a_partial_run_shows_its_findings_and_exits_with_2():
    write({"src/broken.c": "int"})
    assert len(document("--keep-going", status=2)["findings"]) == 1
    assert "\nIncomplete: 1 finding" in run("taint", "src", "--keep-going").stdout
    run("taint", "src", "--keep-going", "-o", "known.sarif")
    Path("src/broken.c").unlink()
    assert "known.sarif is from an incomplete run" in document("--baseline", "known.sarif", status=0)["warnings"][0]


def test_unknown_externals_are_warned_of_until_a_rule_describes_them():
    edit("    launch(editor);", "    void audit(char *); audit(editor);")
    result = run("taint", "src")
    assert result.exit_code == 0
    assert "warning: taint is guessed through 1 external function with no model or rule: audit." in result.stderr
    write({"rules.toml": RULES})
    report = document("--rule-file", "rules.toml")
    assert [finding["rule"] for finding in report["findings"]] == ["log-injection"]
    assert report["warnings"] == report["unknown_externals"] == []


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("--rule-file", RULES.replace("functions", "funtions"), "funtions"),
        ("--rule-file", None, "cannot be read"),
        ("--baseline", "[1,", "is not JSON"),
        ("--baseline", None, "cannot be read"),
    ],
)
def test_a_bad_file_is_refused_before_the_program_is_loaded(monkeypatch, option, content, message):
    monkeypatch.delattr("headrace.projects.load")
    write({"given": content} if content else {})
    (error,) = document(option, "given", status=2)["errors"]
    assert error.startswith("given")
    assert message in error


@pytest.mark.parametrize(
    ("option", "value", "cure"),
    [
        ("--rule", "comand-injection", "Use `command-injection`."),
        ("--sources", "argv,net", "'net' is no kind of input. Use one or more of network,file,"),
        ("--min-severity", "high", "choose from"),
    ],
)
def test_a_wrong_value_is_refused_before_the_program_is_loaded(monkeypatch, option, value, cure):
    monkeypatch.delattr("headrace.projects.load")
    result = run("taint", "src", option, value)
    assert result.exit_code == 2
    assert cure in result.stderr


def test_only_what_is_shown_sets_the_exit_status():
    assert document("--min-severity", "error", status=0)["stats"]["not_shown"]["warning"] == 1


def test_a_narrowed_run_keeps_the_fingerprints_and_passes_its_baseline_on():
    more = "printf(line); // headrace: ignore[path-traversal]\nsystem(line);\n"
    edit("    return 0;", f"char *line = editor;\n{more}char read[9]; line = fgets(read, 9, stdin);\n{more}")
    run("taint", "src", "-o", "all.json")
    last = json.loads(Path("all.json").read_text())["findings"][-2]
    narrowed = "--rule", "format-string", "--sources", "file,stdin"
    report = document(*narrowed)
    assert (report["findings"][-1]["fingerprint"], report["warnings"]) == (last["fingerprint"], [])
    run("taint", "src", *narrowed, "--baseline", "all.json", "-o", "next.json")
    assert document("--baseline", "next.json", status=0)["stats"]["baselined"] == 5


@pytest.mark.parametrize("option", ["--rule-file", "--baseline"])
def test_the_output_overwrites_no_rule_file_or_baseline(option):
    write({"given.json": "mine"})
    result = run("taint", "src", option, "given.json", "-o", "./given.json")
    assert (result.exit_code, Path("given.json").read_text()) == (2, "mine")
    assert "would overwrite an input" in result.stderr


@pytest.mark.parametrize("suffix", ["json", "sarif"])
def test_a_baseline_survives_edits_elsewhere_and_a_moved_checkout(suffix, tmp_path, monkeypatch):
    assert run("taint", "src", "-o", f"known.{suffix}").exit_code == 1
    edit("    system(command);\n", "\n\tsystem( command ); // runs it\n    puts(command);\n")
    Path("src/app.c").write_bytes(b"\xef\xbb\xbf\r\n" + Path("src/app.c").read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "moved"))
    result = run("taint", "src", "--baseline", f"known.{suffix}")
    assert result.exit_code == 0
    assert result.stdout.startswith("0 findings in 2 functions, 1 hidden by the baseline; ")


@pytest.mark.parametrize("suffix", ["json", "sarif"])
@pytest.mark.parametrize("added", ["system(command);", 'popen(command, "r");'])
def test_a_new_finding_shows_and_that_report_is_the_next_baseline(suffix, added):
    run("taint", "src", "-o", "first.json")
    edit("    system(command);\n", f"    system(command);\n    {added}\n")
    report = document("--baseline", "first.json")
    assert ([finding["line"] for finding in report["findings"]], report["stats"]["baselined"]) == ([5], 1)
    run("taint", "src", "--baseline", "first.json", "-o", f"second.{suffix}")
    assert document("--baseline", f"second.{suffix}", status=0)["stats"]["baselined"] == 2


@pytest.mark.parametrize(
    ("comment", "is_suppressed", "warning"),
    [
        ("// headrace: ignore[command-injection] trusted", True, None),
        ("/* headrace: ignore[path-traversal, command-injection] */", True, None),
        ("// headrace: ignore[path-traversal]", False, None),
        ("\n// headrace: ignore[command-injection]", False, None),
        ('puts("// headrace: ignore[command-injection]");', False, None),
        ("// headrace: ignore[command-injection, no-shell]", True, None),
        ("// headrace: ignore[comand]", False, "the unknown rule `comand`"),
        ("// headrace: ignore", False, "no rule"),
    ],
)
def test_a_comment_suppresses_its_rules_on_its_line(comment, is_suppressed, warning):
    edit("system(command);", f"system(command); {comment}")
    report = document(status=0 if is_suppressed else 1)
    assert [finding["line"] for finding in report["suppressed"]] == [4] * is_suppressed
    assert report["stats"]["suppressed"] == is_suppressed
    warned = [text.partition(". ")[0] for text in report["warnings"]]
    assert warned == ([f"src/app.c:4: the comment names {warning}"] if warning else [])
    assert ("1 suppressed by a comment" in run("taint", "src").stdout) == is_suppressed


def test_sarif_has_escaped_uris_and_columns_in_characters():
    edit("    system(command);", "/* é€ */ system(command);")
    Path("src/app.c").rename("src/ä b#%.c")
    (sarif,) = document(form="sarif")["runs"]
    (result,) = sarif["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/%C3%A4%20b%23%25.c", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 4, "startColumn": 10, "endLine": 4, "endColumn": 16},
    }
    steps = result["codeFlows"][0]["threadFlows"][0]["locations"]
    lines = [(step["location"]["physicalLocation"]["region"]["startLine"], step["nestingLevel"]) for step in steps]
    assert lines == [(7, 0), (8, 0), (4, 1)]
    rule = sarif["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert (rule["id"], rule["properties"]["tags"]) == ("command-injection", ["security", "external/cwe/cwe-078"])


def test_ir_without_debug_information_is_reported_in_every_format():
    subprocess.run([require_tool("clang-19"), "-c", "-emit-llvm", "src/app.c", "-o", "app.bc"], check=True)
    outputs = {form: run("taint", "app.bc", "--format", form) for form in ("text", "json", "sarif", "html")}
    assert {each.exit_code for each in outputs.values()} == {1}
    assert "  --> (no line) in launch\n" in outputs["text"].stdout
    (result,) = json.loads(outputs["sarif"].stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "app.bc"


def test_the_demo_ends_with_a_path_through_its_own_source():
    write({"admin.c": "another file of that name\n" * 50})
    result = run("demo")
    *_, path, summary = result.stdout.split("\n\n")
    assert (result.exit_code, summary[:9]) == (0, "1 finding")
    assert 'getenv("QUERY_STRING")' in path
    assert path.endswith("return system(line);\n              ^^^^^^")


@pytest.mark.parametrize(
    ("name", "selector", "is_warned"), [("run", "arg1", True), ("run", "arg0", False), ("say", "arg1", False)]
)
def test_an_argument_past_the_last_is_warned_of(name, selector, is_warned):
    code = 'void run(char *), say(char *, ...);\nint main(void) { run("a"); say("%s", "b"); }\n'
    sink = f'[[sink]]\nfunctions = ["{name}"]\nrules = ["command-injection"]\nfrom = ["{selector}"]\n'
    write({"run.c": code, "run.toml": sink})
    done = run("taint", "run.c", "--rule-file", "run.toml")
    assert (done.exit_code, f"`{selector}` of `{name}`, which has no such" in done.stderr) == (0, is_warned)


@pytest.mark.parametrize(("name", "is_warned"), [("read_feild", True), ("read_field", False), ("receive", False)])
def test_a_name_much_like_a_functions_is_warned_of(name, is_warned):
    code = "char *read_field(void) { return 0; }\nint main(void) { return !read_field(); }\n"
    write({"field.c": code, "field.toml": f'[[source]]\nfunctions = ["{name}"]\nto = ["result"]\n'})
    done = run("taint", "field.c", "--rule-file", "field.toml")
    assert (done.exit_code, "meant to be `read_field`?" in done.stderr) == (0, is_warned)
