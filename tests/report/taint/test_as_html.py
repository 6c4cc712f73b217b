from pathlib import Path

import pytest
from playwright.sync_api import expect

from headrace.c import example
from headrace.checks.taint.findings import Severity, SourceKind
from headrace.report.taint import as_html
from tests.browser import browser, open_page  # noqa: F401
from tests.c.projects import project, write  # noqa: F401
from tests.cli.running import run
from tests.report.taint.reports import finding, report_of, step

FILES = {name: "".join(f"{name[0]}{line}();\n" for line in range(1, 501)) for name in ("a.c", "b.c")}
FINDINGS = [
    finding(step("a.c", 2), step("a.c", 150), step("b.c", 400), others=[step("b.c", 7)], severity=Severity.ERROR),
    finding(step("b.c", 1), step("b.c", 9), rule="format-string"),
]


@pytest.fixture
def show(open_page):  # noqa: F811
    return lambda findings=FINDINGS, files=FILES: open_page(as_html.render(report_of(findings, files)))


def expect_line(page, text):
    expect(page.locator(".current code")).to_have_text(text)
    expect(page.locator(".current")).to_be_in_viewport()
    expect(page.locator(".steps [aria-current] .source")).to_have_text(text)


def test_clicking_along_a_real_path_shows_each_line(project, open_page):  # noqa: F811
    write({"admin.c": example.source()})
    assert run("taint", "admin.c", "-o", "taint.html").exit_code == 1
    page = open_page(Path("taint.html").read_text(encoding="utf-8"))
    expect(page.locator(".current mark")).to_have_text("getenv")
    page.get_by_role("list", name="Path").get_by_role("link", name="passed to ping_host").click()
    expect_line(page, "return command->run(request);")
    page.get_by_role("list", name="Path").get_by_role("link").last.click()
    expect_line(page, "return system(line);")
    page.go_back()
    page.reload()
    expect_line(page, "return command->run(request);")


def test_buttons_and_the_numbers_beside_the_source_move_along(show):
    page = show()
    expect(page.get_by_role("button", name="Previous step")).to_be_disabled()
    page.get_by_role("region", name="Source").get_by_role("link", name="Step 2").click()
    expect_line(page, "a150();")
    page.get_by_role("button", name="Next step").click()
    page.keyboard.press("ArrowRight")
    expect_line(page, "b400();")
    expect(page.get_by_role("button", name="Next step")).to_be_disabled()
    expect(page.locator("#source h2")).to_have_text("b.c:400 in main")
    page.get_by_role("list", name="Other sources").get_by_role("link").click()
    expect_line(page, "b7();")


def test_the_keyboard_alone_steps_filters_and_changes_findings(show):
    page = show()
    for key, line in [("ArrowLeft", "a2"), ("ArrowRight", "a150"), ("n", "b1"), ("n", "b1"), ("p", "a2")]:
        page.keyboard.press(key)
        expect_line(page, f"{line}();")
    page.keyboard.type("/FORMAT b.c:9")
    expect(page.get_by_role("status")).to_have_text("1 finding")
    for key in ("Enter", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect_line(page, "b9();")


def test_menus_filter_findings_that_are_grouped_by_route_with_the_worst_first(show):
    source, call = step("a.c", 1), step("a.c", 8, is_guessed=True)
    worst = {"severity": Severity.ERROR, "source_kind": SourceKind.NETWORK, "caller": call}
    many = [step("b.c", line) for line in range(1, 150)]
    page = show(
        [
            finding(source, step("a.c", 2)),
            finding(step("a.c", 3), step("a.c", 4), source_kind=SourceKind.ARGV),
            finding(source, step("a.c", 5), rule="format-string"),
            finding(step("a.c", 7), call, step("b.c", 9, function="launch"), others=many, **worst),
        ]
    )
    entries = page.locator("#findings a")
    expect(entries).to_contain_text(["called from a.c:8", "a.c:2 ", "a.c:5 ", "a.c:4 "])
    expect(page.locator("#findings h2")).to_contain_text(["2 findings on one route"])
    expect(page.get_by_role("status")).to_have_text("4 findings on 3 routes")
    expect(page.locator(".steps .guessed")).to_contain_text(["2. goes on guessed"])
    expect(page.locator("main")).to_contain_text("And 50 more.")
    for count in (3, 4):
        page.get_by_role("button", name="2 findings on one route").click()
        expect(entries).to_have_count(count)
    for menu, value, count in [("Severity", "warning", 3), ("Source kind", "file", 2), ("Rule", "format-string", 1)]:
        page.get_by_role("combobox", name=menu).select_option(value)
        expect(entries).to_have_count(count)
    expect(page.locator("#findings [aria-current]")).to_contain_text("a.c:5 ")


def test_a_link_reaches_any_of_many_findings_and_a_stale_one_the_first(show):
    findings = [finding(step("a.c", 1), step("a.c", line)) for line in range(1, 500)]
    page = show(findings)
    base = page.url
    page.goto(f"{base}#{list(report_of(findings, FILES).findings)[450]}/2")
    expect_line(page, "a451();")
    expect(page.locator("#findings [aria-current]")).to_be_in_viewport()
    for stale in ("gone:1/2", f"{next(iter(report_of(findings, FILES).findings))}/x"):
        page.goto(f"{base}#{stale}")
        expect(page.locator("#findings [aria-current]")).to_contain_text("a.c:1 ")


def test_users_text_stays_text(show):
    text = "😀</script><img src=x onerror=alert(1)><!--<script>&amp;{{ 1 }}"
    only = step(text, 1, len(text.encode()) + 2, message=text, function=text)
    page = show([finding(only, rule=text, message=text)], {text: f"{text} system(x);"})
    expect_line(page, f"{text} system(x);")
    expect(page.locator(".current mark")).to_have_text("system")
    expect(page.locator("h1")).to_have_text(text)
    expect(page.locator("#source h2")).to_have_text(f"{text}:1 in {text}")
    expect(page.locator("img")).to_have_count(0)


def test_the_page_says_when_there_is_no_source_or_no_finding(show):
    page = show([finding(step("a.c", 999), step(None, None, None))])
    expect(page.locator("#source")).to_contain_text("could not be read")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#source")).to_contain_text("has no source line")
    expect(show([]).locator("h1")).to_have_text("No findings to show")
