import json
import os

import pytest

from headrace.report import sarif
from headrace.report.sarif import Location, Result, Rule

RULES = [
    Rule("first", "A title", "More", "Help"),
    Rule("E0499", "Two loans", "More", "Help", help_uri="https://a.test"),
]


def run_of(*results, **options):
    log = json.loads(b"".join(sarif.render(RULES, results, **options)))
    assert (log["version"], len(log["runs"])) == ("2.1.0", 1)
    return log["runs"][0]


def rendered(location=None, message="Wrong.", **fields):
    return run_of(Result("E0499", message, location or Location("a.rs", 1), "f:1", **fields))["results"][0]


def test_a_plain_result_has_what_github_needs_and_no_empty_members():
    assert rendered(Location("src/a.rs", 3, 5, 4, 2), level="note") == {
        "ruleId": "E0499",
        "ruleIndex": 1,
        "level": "note",
        "message": {"text": "Wrong."},
        "locations": [
            {
                "physicalLocation": {
                    "artifactLocation": {"uri": "src/a.rs", "uriBaseId": "%SRCROOT%"},
                    "region": {"startLine": 3, "startColumn": 5, "endLine": 4, "endColumn": 2},
                }
            }
        ],
        "partialFingerprints": {"primaryLocationLineHash": "f:1"},
    }
    assert [rule.get("helpUri") for rule in run_of()["tool"]["driver"]["rules"]] == [None, "https://a.test"]


@pytest.mark.parametrize(
    ("file", "uri"),
    [("c:d?.c", "c%3Ad%3F.c"), ("../x/[a]\\.c", "../x/%5Ba%5D%5C.c"), (os.fsdecode(b"\xff.c"), "%FF.c")],
)
def test_any_file_name_gives_a_relative_uri(file, uri):
    assert rendered(Location(file))["locations"] == [
        {"physicalLocation": {"artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"}}}
    ]


def test_users_text_makes_no_link_or_placeholder():
    result = rendered(message="table[0](1) and {0}, a[i].", related=[Location(None), Location("x/[a].c", 2)])
    assert result["message"]["text"] == r"table\[0\](1) and {{0}}, a[i]. See [\[a\].c:2](1)."
    assert [each["id"] for each in result["relatedLocations"]] == [1]


def test_a_long_flow_keeps_both_ends_and_has_no_negative_level():
    steps = [Location("a.c", line, depth=-line) for line in range(1, 1201)]
    result = rendered(flow=steps, related=steps)
    (flow,) = result["codeFlows"]
    kept = flow["threadFlows"][0]["locations"]
    lines = [step["location"]["physicalLocation"]["region"]["startLine"] for step in kept]
    assert lines == [*range(1, 501), *range(701, 1201)]
    assert (kept[0]["nestingLevel"], kept[-1]["nestingLevel"]) == (1199, 0)
    assert (flow["message"]["text"], len(result["relatedLocations"])) == ("200 steps in the middle are left out.", 100)


def test_errors_fail_the_run_and_warnings_do_not():
    assert run_of(warnings=["odd"])["invocations"][0]["executionSuccessful"] is True
    assert run_of(errors=["bad"], warnings=["odd"])["invocations"] == [
        {
            "executionSuccessful": False,
            "toolExecutionNotifications": [
                {"level": "error", "message": {"text": "bad"}},
                {"level": "warning", "message": {"text": "odd"}},
            ],
        }
    ]
