"""Many calls through one table cost the sum of the calls and their targets, or are refused."""

import pytest

from headrace import LimitError, c
from headrace.c.program import unwrap
from headrace.checks.slices import slicer
from tests.c.projects import project, write  # noqa: F401

pytestmark = pytest.mark.usefixtures("project")
COUNT = 30
MIXED = """\
#include <stdarg.h>
#include <stdlib.h>
struct pair { long low, high; };
int total;
struct pair add(int *out, int n, ...) {
    total += n;
    return (struct pair){n, 1};
}
struct pair store(int *out, int n, ...) {
    va_list list;
    va_start(list, n);
    *out = va_arg(list, int);
    return (struct pair){2, *out};
}
struct pair stop(int *out, int n, ...) {
    if (n > 9)
        exit(1);
    return (struct pair){3, 4};
}
struct pair (*table[])(int *, int, ...) = {add, store, stop};
int main(int count) {
    int first = 5;
    int second = 6;
    long low = table[count](&first, 7, first).low;
    long high = table[count](&second, count, 8).high;
    int sum = first + low;
    total += second;
    return high;
}
"""


def load_table(target, site):
    """Each of many functions calls through a table of as many others."""
    numbers = [str(each) for each in range(COUNT)]
    lines = ["#include <stdlib.h>", *(target.replace("$", each) for each in numbers)]
    lines.append(f"__typeof__(target0) *table[] = {{{', '.join('target' + each for each in numbers)}}};")
    write({"main.c": "\n".join([*lines, *(site.replace("$", each) for each in numbers)])})
    return c.load("main.c")


@pytest.fixture
def few_pairs(monkeypatch):
    monkeypatch.setattr("headrace.memory.calls.MOST_PAIRS", 5 * COUNT)
    monkeypatch.setattr("headrace.checks.call_graph.MOST_EDGES", 5 * COUNT)


@pytest.mark.usefixtures("few_pairs")
def test_taint_lists_no_pairs_that_pass_nothing():
    program = load_table('void target$(void) { system(getenv("A")); }', "void site$(int i) { table[i](); }")
    assert len(program.taint()) == COUNT


@pytest.mark.usefixtures("few_pairs")
def test_slices_and_paths_share_the_targets_and_what_must_list_them_is_refused():
    program = load_table("int target$(int n) { return n + $; }", "int site$(int i) { return table[i](i); }")
    functions = {each.function for each in program.slice("main.c", COUNT + 3)}
    assert {f"target{each}" for each in range(COUNT)} <= functions
    assert "site1" not in functions
    assert sum(len(each.source) for each in unwrap(program).cached(slicer._Slicer)._sdg.supergraph.tables[1:3]) < 400
    graph = program.call_graph()
    assert [each.name for each in graph.path("site3", "target7")] == ["site3", "target7"]
    with pytest.raises(LimitError, match="up to 900 edges"):
        graph.edges()
    with pytest.raises(LimitError, match="900 pairs of a call and a function"):
        program.taint()


def test_dispatchers_change_no_slice(monkeypatch):
    def slices(least_saving):
        monkeypatch.setattr("headrace.memory.dependence.dispatchers._LEAST_SAVING", least_saving)
        program = c.load("main.c")
        return [
            program.slice("main.c", line, forward=forward, thin=thin)
            for line in (6, 12, 17, 22, 24, 25, 26, 27, 28)
            for forward in (False, True)
            for thin in (False, True)
        ]

    write({"main.c": MIXED})
    assert slices(0) == slices(1000)
