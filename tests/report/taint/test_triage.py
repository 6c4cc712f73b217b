import json
from pathlib import Path

import pytest

from headrace.checks.taint.findings import Severity
from headrace.report.baseline import read_baseline
from headrace.report.findings.comments import ignored_rules
from headrace.report.taint import as_json, as_sarif
from headrace.report.taint.triage import Selection
from tests.report.taint.reports import finding, report_of, step

WRAPPER = {"src/app.c": "system(command);\nsystem(command);"}
IGNORE = " // headrace: ignore[command-injection]"


def wrapped(*calls, baseline=None, files=WRAPPER, sinks=(1,)):
    """Each line of main.c that is not blank calls a wrapper, which has these lines as its sinks."""
    callers = [step("main.c", line) for line, text in enumerate(calls, 1) if text]
    ends = [step("src/app.c", line, function="launch") for line in sinks]
    findings = [finding(caller, end, caller=caller) for end in ends for caller in callers]
    return report_of(findings, files | {"main.c": "\n".join(calls)}, baseline)


def callers(findings):
    return [each.caller.line for each in findings]


@pytest.fixture(params=["json", "sarif"])
def saved(request, tmp_path):
    """Makes a baseline of a report."""

    def saved(report):
        blocks = as_json.render(report) if request.param == "json" else as_sarif.render(report, "a.c")
        (tmp_path / "known").write_bytes(b"".join(blocks))
        return read_baseline(tmp_path / "known")

    return saved


def fingerprint(line="system(command);", file="src/app.c", function="launch", rule="command-injection"):
    (mark,) = report_of([finding(step(file, 1, function=function), rule=rule)], {file: line}).findings
    return mark


def test_fingerprints_of_version_1_stay_as_users_have_stored_them():
    assert fingerprint() == fingerprint(file="../elsewhere/app.c") == "42710b2ab92e3370:1"


@pytest.mark.parametrize("name", ["baseline.json", "baseline.sarif"])
def test_a_stored_baseline_of_version_2_hides_its_callers_and_its_note(name):
    calls, sink = [step("main.c", 1), step("main.c", 2)], step("src/app.c", 1, function="launch")
    findings = [*(finding(call, sink, caller=call) for call in calls), finding(calls[0], severity=Severity.NOTE)]
    known = read_baseline(Path(__file__).parents[2] / "release/stored/2" / name)
    report = report_of(findings, WRAPPER | {"main.c": "launch(a);\nlaunch(b);"}, known)
    assert len(report.hidden) == 3


def test_a_baseline_hides_old_callers_wherever_they_move_and_no_new_one(saved):
    known = saved(wrapped("launch(a);", "launch(b);"))
    report = wrapped("launch(c);", "", "launch( b );", "launch(a);", "launch(a);", baseline=known)
    assert (callers(report.findings.values()), len(report.hidden)) == ([1, 5], 2)
    unwrapped = saved(report_of([finding(step("src/app.c", 1, function="launch"))], WRAPPER))
    assert callers(wrapped("launch(a);", baseline=unwrapped).findings.values()) == [1]


def test_a_baseline_of_version_1_hides_every_caller_until_it_is_made_again(saved, tmp_path):
    old = {"findings": [{"fingerprint": fingerprint()}], "baseline": {"version": 1, "hidden": []}, "errors": []}
    (tmp_path / "old.json").write_text(json.dumps(old))
    report = wrapped("launch(a);", "launch(b);", baseline=read_baseline(tmp_path / "old.json"), sinks=(1, 2))
    assert ([each.line for each in report.findings.values()], len(report.hidden)) == ([2, 2], 2)
    later = wrapped("launch(a);", "launch(b);", "launch(c);", baseline=saved(report), sinks=(1, 2))
    assert callers(later.findings.values()) == [3, 3]


def test_a_finding_too_mild_to_show_keeps_its_number_and_is_known_until_it_gets_worse(saved):
    def report(severity, *arguments):
        return report_of([finding(step("a.c", 1), severity=severity), finding(step("a.c", 2))], {}, *arguments)

    first, everything = report(Severity.NOTE), Selection(Severity.NOTE)
    assert list(first.findings) == list(report(Severity.NOTE, None, everything).findings)[1:]
    assert first.summary.startswith("1 finding, 1 note not shown (use --min-severity note); ")
    second = report(Severity.NOTE, saved(first), everything)
    assert (second.findings, len(second.hidden)) == ({}, 2)
    assert [each.line for each in report(Severity.WARNING, saved(second)).findings.values()] == [1]


def test_a_comment_suppresses_one_caller_or_all_of_them():
    report = wrapped("launch(a);" + IGNORE, "launch(b); // headrace: ignore")
    assert (callers(report.findings.values()), callers(report.suppressed)) == ([2], [1])
    assert report.outcome.warnings[0].startswith("main.c:2: the comment names no rule")
    assert callers(wrapped("launch(a);", "launch(b);", files={"src/app.c": IGNORE}).suppressed) == [1, 2]


def test_each_part_of_a_finding_tells_it_apart():
    changes = [
        {},
        {"line": 'system("//a");'},
        {"line": 'system("//b");'},
        {"file": "b.c"},
        {"function": "f"},
        {"rule": "r"},
    ]
    assert len({fingerprint(**change) for change in changes}) == len(changes)


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ('f(\'"\'); // headrace: ignore[a] says "Bob"', ["a"]),
        ("/* it's */ f(); /* headrace:ignore[ a,b ] isn't */ // headrace: ignore[c]", ["a", "b", "c"]),
        ("   headrace: ignore[a] */ f();", ["a"]),
        ('f("\\" /* headrace: ignore[a] */");', []),
        ("f(); // headrace: ignores this", []),
    ],
)
def test_only_comments_suppress(line, names):
    assert ignored_rules(line) == names
