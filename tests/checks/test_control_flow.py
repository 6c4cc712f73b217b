import re
import runpy
from pathlib import Path

import pytest

from headrace import analysis, c
from headrace.memory import program
from tests.analysis.flow.dataflow_oracle import expected
from tests.analysis.flow.dataflow_samples import observed
from tests.c.projects import each_compiler, project, write  # noqa: F401

PAGE = Path(__file__).parents[2] / "docs" / "dataflow.md"
SOURCE = """\
#include <pthread.h>
#include <stdlib.h>
pthread_mutex_t mutex;
void fill(int *);
int leaks(int fails, _Bool unused) {
    pthread_mutex_lock(&mutex);
    if (fails) return -1;
    pthread_mutex_unlock(&mutex);
    return 0;
} // held
void balanced(int fails) {
    pthread_mutex_lock(&mutex);
    if (fails) abort();
    pthread_mutex_unlock(&mutex);
}
void retakes(void) { pthread_mutex_unlock(&mutex); pthread_mutex_lock(&mutex); } // held
int stores(int count) {
    int sum = 1; // dead
    int late, shared = 0;
    union { int whole; char part; } both;
    sum = 0;
    both.whole = 256;
    both.part = 1;
    fill(&shared);
    while (count--) { sum += count; late = sum; }
    count = late; // dead, unset
    return sum + both.whole;
}
int tangled(int n) {
    int a = 0;
    if (n) goto inside;
    for (;;) { a++; inside: switch (a + n) { case 1: return a; case 2: n--; } }
}
"""


def marked(word):
    return [number for number, line in enumerate(SOURCE.splitlines(), 1) if word in line.partition("//")[2]]


def examples():
    return re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


@pytest.fixture
def flow(each_compiler, monkeypatch):  # noqa: F811
    write({"app.c": SOURCE})
    monkeypatch.setattr(program, "lower", lambda *_, **__: pytest.fail("points-to ran"))
    return c.load("app.c").control_flow()


def test_the_documented_analyses_find_the_marked_lines(flow):
    write({"page.py": "\n".join(examples())})
    page = runpy.run_path("page.py")

    assert list(page["locks_held_at_return"]("app.c")) == [
        f"app.c:{line}: {name} may return after pthread_mutex_lock"
        for line, name in zip(marked("held"), ("leaks", "retakes"), strict=True)
    ]
    assert list(page["dead_stores"]("app.c")) == [
        f"app.c:{line}: the value stored in {name} is never read"
        for line, name in zip(marked("dead"), ("sum", "count"), strict=True)
    ]
    assert all(len(example.splitlines()) < 40 for example in examples())


def test_a_read_that_a_loop_may_skip_the_write_of_is_found(flow):
    rows = analysis.definitely_initialized(flow.graphs, flow.accesses).maybe_uninitialized_reads
    assert [(flow.sites[row].variable, flow.sites[row].line) for row in rows] == [("late", *marked("unset"))]


def test_variables_are_those_only_read_and_written_whole(flow):
    names = {function.name: own for function, own in zip(flow.functions, flow.variables, strict=True)}
    assert names["leaks"] == [None, "fails", "unused"]
    assert names["stores"] == ["count", "sum", "late"]
    assert names["retakes"] == []
    for site, node, variable in zip(flow.sites, flow.accesses.node, flow.accesses.variable, strict=True):
        assert site.variable == flow.variables[flow.blocks[node].graph][variable]


def test_arguments_and_calls_are_placed_in_the_source(flow):
    arguments = [(site.variable, site.line) for site in flow.sites if site.is_argument]
    assert arguments == [("fails", 5), ("unused", 5), ("fails", 11), ("count", 17), ("n", 29)]
    blocks = [block for block in flow.blocks if block.function.name == "balanced"]
    assert [
        (block.line, block.returns, [(call.callee.name, call.column) for call in block.calls]) for block in blocks
    ] == [
        (12, False, [("pthread_mutex_lock", 5)]),
        (13, False, [("abort", 16)]),
        (14, True, [("pthread_mutex_unlock", 5)]),
    ]


def test_results_on_c_are_those_of_searching_paths(flow):
    assert observed(flow.graphs, flow.accesses) == expected(flow.graphs, flow.accesses)


def test_ir_without_debug_information_has_no_names_or_lines(project):  # noqa: F811
    body = "%x = alloca i32\nstore i32 1, ptr %x\n%v = load i32, ptr %x\nret i32 %v"
    write({"bare.ll": f"define i32 @main() {{\n{body}\n}}\n"})
    flow = c.load("bare.ll").control_flow()
    assert (flow.variables, flow.blocks[0].line, flow.sites[1].file) == ([[None]], None, None)
    assert analysis.def_use_chains(flow.graphs, flow.accesses).pairs.tolist() == [[0, 1]]
