import pytest

from headrace.report.taint import as_text
from tests.report.taint.reports import finding, report_of, step


@pytest.mark.parametrize(
    ("before", "shown", "cells"),
    [
        ("\t\tx =\t", "x = ", 4),
        ("/*漢e\u0301*/", "/*漢e\u0301*/", 7),
        ("/*\x1b[2J*/", "/*\\x1b[2J*/", 11),
        pytest.param("-" * 5000, "..." + "-" * 100, 103, id="long"),
    ],
)
def test_the_mark_stands_under_its_word(before, shown, cells):
    report = report_of([finding(step("a.c", 1, len(before.encode()) + 1))], {"a.c": f"{before}system(x);"})
    assert as_text.render(report).splitlines()[3:5] == [f"       {shown}system(x);", " " * (7 + cells) + "^^^^^^"]


def test_a_step_stands_without_its_source_and_other_sources_are_counted():
    others = [step("a.c", line) for line in range(5, 10)]
    path = step("a.c", 1, None), step("a.c", 99), step(None, None, None, function=None)
    assert as_text.render(report_of([finding(*path, others=others)], {"a.c": "  f();"})).splitlines()[2:7] == [
        "  1. a.c:1 in main: goes on",
        "       f();",
        "  2. a.c:99:1 in main: goes on",
        "  3. (no line): goes on",
        "  Input also comes from a.c:5:1 in main, a.c:6:1 in main, a.c:7:1 in main and 2 more.",
    ]
