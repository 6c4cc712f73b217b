"""What text, JSON and SARIF each make of the same findings."""

import json

from headrace.checks.taint.findings import Severity, SourceKind
from headrace.report.taint import as_json, as_sarif, as_text
from tests.report.taint.reports import finding, report_of, step

SINK = step("b.c", 9, function="launch")
FIRST, SECOND = step("a.c", 3), step("a.c", 4, is_guessed=True)
MANY = [step("many.c", line) for line in range(1, 2000)]
REPORT = report_of(
    [
        finding(step("a.c", 1), rule="format-string", source_kind=SourceKind.ARGV, others=MANY),
        finding(step("a.c", 2), severity=Severity.NOTE),
        finding(FIRST, SINK, caller=FIRST),
        finding(SECOND, SINK, caller=SECOND, severity=Severity.ERROR, source_kind=SourceKind.NETWORK),
    ],
    {},
)


def test_text_has_the_worst_first_and_tells_callers_apart():
    worst, second, last, _ = as_text.render(REPORT).split("\n\n")
    assert worst.splitlines()[:4] == [
        "error[command-injection]: input reaches `system` (CWE-78)",
        "  --> b.c:9:1 in launch",
        "      called from a.c:4:1 in main (one of 2 calls shown)",
        "  1. a.c:4:1 in main: goes on (guessed)",
    ]
    assert second.startswith("warning[command-injection]")
    assert last.endswith("many.c:3:1 in main and 1,996 more.")


def test_json_is_by_place_and_then_the_worst_first():
    document = json.loads(b"".join(as_json.render(REPORT)))
    first, worst, last = document["findings"]
    assert (first["caller"], len(first["sources"]), first["source_count"]) == (None, 100, 2000)
    assert (worst["severity"], worst["source_kind"], last["severity"]) == ("error", "network", "warning")
    assert (worst["caller"]["line"], [each["guessed"] for each in worst["path"]]) == (4, [True, False])
    assert document["stats"]["not_shown"] == {"warning": 0, "note": 1}


def test_sarif_ranks_results_and_scores_a_rule_by_its_worst():
    (run,) = json.loads(b"".join(as_sarif.render(REPORT, "a.c")))["runs"]
    worst, _, last = results = run["results"]
    assert [(each["level"], each["rank"]) for each in results] == [("error", 98), ("warning", 60), ("warning", 45)]
    assert [rule["properties"]["security-severity"] for rule in run["tool"]["driver"]["rules"]] == ["8.0", "5.0"]
    assert "by way of a call in `main`. The path has a guessed step. See [a.c:4](1)" in worst["message"]["text"]
    assert worst["codeFlows"][0]["threadFlows"][0]["locations"][0]["location"]["message"]["text"] == "goes on (guessed)"
    assert len(last["relatedLocations"]) == 100
