"""Call graphs built by hand."""

import random
from pathlib import Path

from headrace.checks.call_graph import Call, CallGraph, Function, NoTarget

SOURCES = {
    "app.c": """\
static void helper(void) { puts("app"); }
void on_open(void) { helper(); }
void on_close(void) {}
int compare(const void *a, const void *b) { return 0; }
int main(void) {
    handlers[0]();
    on_close();
    qsort(items, 2, 4, compare);
    mystery();
    hook();
}
""",
    "lib/old.c": """\
static void helper(void) { spare(); }
void orphan(void) { helper(); puts("old"); }
""",
}
MAIN, ON_OPEN, ON_CLOSE, COMPARE, HELPER, OLD_HELPER, ORPHAN, PUTS, QSORT, MYSTERY = range(10)


def call(caller, callees, file=None, line=None, column=None, *, indirect=False, via=None, external=False, why=None):
    return Call(caller, tuple(callees), bool(indirect or via or why), via, file, line, column, external, why)


def graph_of(places, calls=(), entries=(0,), unknown=()):
    """A place is (name, file, line), or only a name for an external function."""
    functions = [
        Function(id, each, None, None, True, each) if isinstance(each, str) else Function(id, *each, False, each[0])
        for id, each in enumerate(places)
    ]
    return CallGraph(functions, list(calls), list(entries), list(unknown), "cpu")


def sample():
    """The graph of `SOURCES`."""
    app = {"main": 5, "on_open": 2, "on_close": 3, "compare": 4, "helper": 1}
    places = [(name, "app.c", line) for name, line in app.items()]
    places += [("helper", "lib/old.c", 1), ("orphan", "lib/old.c", 2), "puts", "qsort", "mystery"]
    calls = [
        call(MAIN, [ON_OPEN, ON_CLOSE], "app.c", 6, 5, indirect=True, external=True),
        call(MAIN, [ON_CLOSE], "app.c", 7, 5),
        call(MAIN, [QSORT], "app.c", 8, 5),
        call(MAIN, [COMPARE], "app.c", 8, 5, via="qsort"),
        call(MAIN, [MYSTERY], "app.c", 9, 5),
        call(MAIN, [], "app.c", 10, 5, why=NoTarget.FILTERED),
        call(ON_OPEN, [HELPER], "app.c", 2, 22),
        call(HELPER, [PUTS], "app.c", 1, 28),
        call(OLD_HELPER, [], "lib/old.c", 1, 28, why=NoTarget.UNREACHABLE),
        call(ORPHAN, [OLD_HELPER], "lib/old.c", 2, 21),
        call(ORPHAN, [PUTS], "lib/old.c", 2, 31),
    ]
    return graph_of(places, calls, unknown=["mystery"])


def with_copies():
    """Two units each have their own `clamp` from one header, and only the first is reached."""
    places = [("main", "a.c", 1), ("clamp", "util.h", 1), ("spare", "b.c", 1), ("clamp", "util.h", 1)]
    return graph_of(places, [call(0, [1], "a.c", 2, 1), call(2, [3], "b.c", 2, 1)])


def random_graph(seed, function_count, call_count, most_targets=3):
    draw, ids = random.Random(seed), range(function_count)
    calls = [
        call(draw.choice(ids), sorted(draw.sample(ids, draw.randint(1, most_targets))), "big.c", line, 1, indirect=True)
        if line % 50 == 0
        else call(draw.choice(ids), [draw.choice(ids)], "big.c", line, 1)
        for line in range(1, call_count + 1)
    ]
    return graph_of([(f"step{id}", "big.c", id + 1) for id in ids], calls, entries=[0, 1])


def write_sources(folder):
    for name, text in SOURCES.items():
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_text(text)
