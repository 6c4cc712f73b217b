import pytest

from headrace.report.findings.comments import ignored_rules
from tests.report.taint.reports import finding, report_of, step


def fingerprint(line="system(command);", file="src/app.c", function="launch", rule="command-injection"):
    (mark,) = report_of([finding(step(file, 1, function=function), rule=rule)], {file: line}).findings
    return mark


def test_fingerprints_of_version_1_stay_as_users_have_stored_them():
    assert fingerprint() == fingerprint(file="../elsewhere/app.c") == "42710b2ab92e3370:1"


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
