import pytest
from playwright.sync_api import expect

from headrace.c import Line
from headrace.report.calls import answers, as_html
from headrace.report.outcome import Outcome
from tests.browser import browser, open_page  # noqa: F401
from tests.checks.call_graphs import call, graph_of, random_graph, sample, write_sources


@pytest.fixture
def show(open_page, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    write_sources(tmp_path)

    def show(graph, answer=None, errors=(), **options):
        report = answers.CallReport(graph, answer or answers.everything(graph), Outcome(errors, device=graph.device))
        return open_page(as_html.render(report), **options)

    return show


def region(page, name):
    return page.get_by_role("region", name=name)


def go_to(page, query):
    page.keyboard.press("/")
    page.keyboard.type(query)
    page.keyboard.press("Enter")


def test_walking_shows_source_lines_and_back_retraces_it(show):
    page = show(sample())
    region(page, "Entries").get_by_role("link", name="main").click()
    region(page, "Callees").get_by_role("link", name="on_open").click()
    expect(page.locator("h1")).to_have_text("on_open")
    expect(region(page, "Callers").locator("code")).to_have_text("handlers[0]();")
    expect(region(page, "Callers")).to_contain_text("through a pointer · 2 targets")
    expect(region(page, "Callees").locator("mark")).to_have_text("helper")
    page.go_back()
    expect(page.locator("h1")).to_have_text("main")
    expect(page.locator(":focus")).to_have_text("on_open")
    page.go_forward()
    page.reload()
    expect(page.locator("h1")).to_have_text("on_open")


def test_the_keyboard_alone_searches_and_walks(show):
    page = show(sample())
    page.keyboard.type("/HELP")
    expect(page.locator("#results a")).to_have_count(2)
    for key in ["ArrowDown", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("main")).to_contain_text("lib/old.c:1")
    expect(page.locator("h1")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("orphan")
    go_to(page, "app.c:helper")
    expect(region(page, "Callers").get_by_role("link")).to_have_text(["on_open"])


def test_the_way_of_each_target_shows_its_source_lines(show):
    graph, lines = sample(), [Line("app.c", 2, "on_open", False), Line("app.c", 6, "main", False)]
    page = show(graph, answers.why(graph, lines[1:], {graph.find("on_open"): lines, graph.find("on_close"): []}))
    expect(page.locator("h1")).to_have_text("app.c:6 may call 2 functions")
    steps = region(page, "How on_open gets there").locator("code")
    expect(steps).to_have_text(["void on_open(void) { helper(); }", "handlers[0]();"])
    expect(region(page, "How on_close gets there")).to_contain_text("outside the program")


def test_the_overview_explains_what_is_missing(show):
    page = show(sample(), errors=["broken.c does not compile"])
    expect(region(page, "type filter")).to_contain_text("--no-type-filter")
    expect(region(page, "type filter").locator("code")).to_have_text("hook();")
    expect(region(page, "no model").get_by_role("link")).to_have_text(["mystery"])
    expect(region(page, "Functions that no entry").get_by_role("link")).to_have_text(["lib/old.c:helper", "orphan"])
    page.get_by_text("this result is incomplete").click()
    expect(page.get_by_text("broken.c does not compile")).to_be_visible()


@pytest.mark.parametrize(
    ("question", "names", "links"),
    [
        (answers.callers, ["puts"], ["app.c:helper", "puts", "orphan", "puts"]),
        (answers.callees, ["on_open"], ["on_open", "app.c:helper"]),
        (answers.path, ["main", "app.c:helper"], ["main", "on_open", "on_open", "app.c:helper"]),
        (answers.path, ["main", "orphan"], ["main", "orphan"]),
        (answers.unreachable, [], ["lib/old.c:helper", "orphan"]),
    ],
)
def test_the_page_opens_on_the_answer(show, question, names, links):
    graph = sample()
    answer = question(graph, *names)
    page = show(graph, answer)
    expect(page.locator("h1")).to_have_text(answer.headline)
    expect(page.locator("main a.name")).to_have_text(links)
    page.get_by_role("link", name="Overview").click()
    expect(region(page, "Entries")).to_be_visible()


def test_markup_in_names_and_source_stays_text(show, tmp_path):
    name, file = "</script><img src=x onerror=alert(1)>{{7*7}}", "<b>\"&amp;'\udcff.c"
    line = 'puts("😀<!--<script></script><i>&lt;"); größe();'
    (tmp_path / file).write_bytes(f"{line}\r\n".encode())
    calls = [call(0, [1], file, 1, line.encode().index(b"gr") + 1, via=name)]
    page = show(graph_of([(name, file, 1), ("__proto__", file, 1)], calls), errors=[name + file])
    region(page, "Entries").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text(name)
    expect(region(page, "Callees").locator("code")).to_have_text(line)
    expect(page.locator("mark")).to_have_text("größe")
    expect(page.locator("details pre")).to_contain_text(name)
    expect(page.locator("img, b, i")).to_have_count(0)


def test_a_large_graph_is_drawn_a_part_at_a_time(show):
    graph = random_graph(0, 2700, 20_000, most_targets=60)
    graph.calls.extend(call(caller, [27], "big.c", 1, 1) for caller in range(2700))
    page = show(graph)
    assert page.locator("*").count() < 2000
    go_to(page, "step27")
    expect(page.locator("h1")).to_have_text("step27")
    callers = region(page, "Callers")
    expect(callers.get_by_role("link")).to_have_count(50)
    expect(callers).to_contain_text("could not be read")
    callers.get_by_role("button").click()
    expect(callers.get_by_role("link")).to_have_count(200)


def test_the_page_follows_the_colour_scheme_and_fits_a_phone(show):
    page = show(sample(), viewport={"width": 360, "height": 700}, color_scheme="light")
    go_to(page, "main")
    expect(region(page, "Callees")).to_be_visible()
    assert page.evaluate("[main, document.documentElement].every(each => each.scrollWidth <= 360)")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
