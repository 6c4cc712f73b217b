"""The page of `borrowck --explain`, in a browser."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from headrace.report import borrows
from headrace.rust import Report
from headrace.rust.example import check_example
from headrace.rust.explanation import Explanation, Link, LiveRange, Reason, Row
from tests.browser import browser, open_page  # noqa: F401
from tests.report.test_borrows import STATS

HOSTILE = "</script><img src=x onerror=alert(1)>"
FIRST = Link(("'?2", "'?3"), "this assignment", "1", "&a")
REASONS = (
    Reason(("2",), (FIRST,), "'?3 is in the type of `near`", "2"),
    Reason(("3", "4"), (FIRST, Link(("'?3", "'?4"), "this call", "2", HOSTILE)), "'?4 is in the type of `far`", "4"),
)
LOANS = (
    LiveRange("bw0", "'?2", "`a` is borrowed", "1", ("2", "3", "4"), (), REASONS),
    LiveRange("bw1", "'?5", f"`{HOSTILE}` is borrowed", "2", (), (), ()),
)
BODY = Explanation(HOSTILE, None, "mill.rs", tuple(Row(str(line), HOSTILE) for line in range(1, 6)), LOANS, 0)


@pytest.fixture
def page(open_page):  # noqa: F811
    return open_page(borrows.as_html(Report([], [], [], [], STATS, explanations=[BODY])))


def test_a_bar_lies_beside_exactly_the_lines_of_its_range(page):
    for line, row in enumerate(page.locator("tr").all(), 1):
        expect(row.get_by_label("bw0 is")).to_have_count(int(line <= 4))
    bar, text = page.get_by_label("bw0 is live at line 3").bounding_box(), page.locator(".text").nth(2).bounding_box()
    assert (bar["y"], bar["height"]) == pytest.approx((text["y"], text["height"]), abs=1)
    assert bar["x"] + bar["width"] <= text["x"]


def test_choosing_a_part_of_a_bar_shows_the_chain_for_that_line(page):
    expect(page.locator(".chain .name")).to_have_text(["'?2: '?3", "'?3: '?4"])
    page.get_by_label("bw0 is live at line 2").click()
    expect(page.locator(".chain .name")).to_have_text(["'?2: '?3"])
    expect(page.locator(".conclusion")).to_have_text("'?3 is in the type of near, at line 2")
    expect(page.locator("tr.use th")).to_have_text(["2"])


def test_the_keyboard_chooses_a_loan(page):
    page.locator(".loans button").last.press("Enter")
    expect(page.locator(".account")).to_contain_text("never live")
    expect(page.locator(".loans button").last).to_have_attribute("aria-pressed", "true")


def test_the_users_text_stays_text(page):
    expect(page.locator("h1 .name")).to_have_text(HOSTILE)
    expect(page.locator(".text").first).to_have_text(HOSTILE)
    expect(page.locator("img")).to_have_count(0)


def test_a_conflict_is_chosen_first_and_its_finding_is_shown_on_a_phone_too(open_page):  # noqa: F811
    page = open_page(borrows.as_html(check_example(explain="raise_level")), viewport={"width": 380, "height": 700})
    expect(page.locator("tr.invalid")).to_contain_text("level = 2;")
    expect(page.locator("tr.use")).to_contain_text("*gauge")
    expect(page.locator(".finding").first).to_contain_text("error[E0506]")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_function_without_loans_shows_its_source(open_page):  # noqa: F811
    page = open_page(borrows.as_html(Report([], [], [], [], STATS, explanations=[replace(BODY, loans=())])))
    expect(page.locator("tr")).to_have_count(5)
    expect(page.locator("h1")).to_contain_text("0 loans")
