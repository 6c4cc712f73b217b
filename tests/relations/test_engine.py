"""What small random programs do not reach: wide launches, growth, plans made again, and the limits."""

import random
import signal
from collections import defaultdict
from contextlib import contextmanager
from itertools import pairwise
from unittest import mock

import numpy as np
import pytest

import headrace as hr
from headrace import relations
from headrace.relations.columns import Tuples
from headrace.relations.engine import evaluate, heap, ordering, runner, strata
from headrace.relations.engine.machine import Descriptor
from headrace.relations.reading import parse_rules
from tests.relations.random_programs import check

EDGE = ".decl edge(a: number, b: number) .input edge "
CLOSURE = (
    EDGE
    + """
    .decl path(a: number, b: number) .output path
    path(a, b) :- edge(a, b).
    path(a, c) :- path(a, b), edge(b, c).
"""
)
SAME_GENERATION = (
    EDGE
    + """
    .decl same(a: number, b: number) .output same
    same(x, y) :- edge(p, x), edge(p, y), x != y.
    same(x, y) :- edge(a, x), same(a, b), edge(b, y).
"""
)
POINTS_TO = """
    .decl address, copy, load, store, points_to(a: number, b: number)
    .input address, copy, load, store .output points_to
    points_to(p, o) :- address(p, o).
    points_to(t, o) :- copy(t, s), points_to(s, o).
    points_to(t, o) :- load(t, p), points_to(p, c), points_to(c, o).
    points_to(c, o) :- store(p, s), points_to(p, c), points_to(s, o).
"""


@contextmanager
def cramped():
    """Every join is suspended and shared, vectors move all the time, and plans are soon made again."""
    tuning = runner.Tuning(workers=3, candidate_words=40, batch=3, narrow_steps=12, launch_steps=150)
    with (
        mock.patch.object(runner, "tuning_for", lambda device, _: tuning._replace(launches_ahead=2 * device.is_gpu)),
        mock.patch.multiple(heap, _LEAST_HEAP_WORDS=16, _LEAST_ROOM=1, _SMALL_VECTOR_WORDS=32),
        mock.patch.object(ordering, "_TRIVIAL_PRODUCT", 0),
        mock.patch.multiple(strata, _GROWTH_BETWEEN_PLANS=2, _LEAST_TUPLES_BETWEEN_PLANS=1),
    ):
        yield


def pairs(rng, nodes, count):
    return [(rng.choice(nodes), rng.choice(nodes)) for _ in range(count)]


def grouped(rows):
    groups = defaultdict(set)
    for key, value in rows:
        groups[key].add(value)
    return groups


def saturated(start, step):
    known = set(start)
    while more := step(known) - known:
        known |= more
    return sorted(map(list, known))


def check_closure(edges, device):
    after = grouped(edges)
    expected = saturated(edges, lambda known: {(a, c) for a, b in known for c in after[b]})
    assert relations.solve(CLOSURE, {"edge": edges}, device=device)["path"].tolist() == expected


def check_same_generation(edges, device):
    after = grouped(edges)
    start = {(x, y) for children in after.values() for x in children for y in children if x != y}
    expected = saturated(start, lambda known: {(x, y) for a, b in known for x in after[a] for y in after[b]})
    assert relations.solve(SAME_GENERATION, {"edge": edges}, device=device)["same"].tolist() == expected


def check_points_to(rng, nodes, device):
    given = {name: pairs(rng, nodes, len(nodes) // 2) for name in ("address", "copy", "load", "store")}

    def step(known):
        held = grouped(known)
        edges = {(t, c) for t, p in given["load"] for c in held[p]} | {
            (c, s) for p, s in given["store"] for c in held[p]
        }
        return {(target, each) for target, source in [*edges, *given["copy"]] for each in held[source]}

    assert relations.solve(POINTS_TO, given, device=device)["points_to"].tolist() == saturated(given["address"], step)


def check_cramped(seed, device):
    rng = random.Random(seed)
    nodes = rng.sample(range(-40, 60), 9)
    with cramped():
        check_same_generation(pairs(rng, nodes, 20), device)
        check_points_to(rng, nodes, device)


def test_suspended_joins_and_moving_vectors_change_no_result(device):
    check_cramped(1, device)


def test_random_programs_agree_with_the_oracle_when_cramped():
    with cramped():
        for seed in range(200, 206):
            check(seed, "cpu")


@pytest.mark.parametrize("spread", [1, 1_000_003])
def test_results_large_enough_for_all_cores(spread):
    rng, nodes = random.Random(spread), [spread * each for each in range(-150, 150)]
    check_closure(pairs(rng, nodes, 420), "cpu")
    check_same_generation(pairs(rng, nodes[:120], 400), "cpu")
    check_points_to(rng, nodes, "cpu")


@contextmanager
def counting():
    """The launches of the machine and its steps, which stand for time."""
    work, advance = {"launches": 0, "steps": 0}, hr.device("cpu").launch

    def launch(program, *arguments):
        work["launches"] += program.signature.name == "advance"
        advance(program, *arguments)

    def costs(self):
        work["steps"] = int(self._heap.control[self._unprofiled + Descriptor.STEPS])
        return []

    with mock.patch.object(hr.device("cpu"), "launch", launch), mock.patch.object(runner.Runner, "costs", costs):
        yield work


def test_many_narrow_rounds_take_few_launches():
    text = EDGE + ".decl reached(a: number) .output reached reached(0). reached(b) :- reached(a), edge(a, b)."
    with counting() as work:
        result = relations.solve(text, {"edge": list(pairwise(range(50_000)))}, device="cpu")
    assert len(result["reached"]) == 50_000
    assert 0 < work["launches"] < 100


COUNT = 3000
TRAPS = {
    "a cross product first": "out(a, d) :- edge(a, b), edge(c, d), edge(b, c).",
    "a crowded key first": "out(a, c) :- kind(a, k), kind(c, k), edge(a, b), edge(b, c).",
    "a count for each member of a group": "out(a, n) :- kind(a, k), n = count : { kind(_, k) }.",
    "an extreme of all for each row": "out(a, m) :- kind(a, _), m = max b : { edge(_, b) }.",
    "a column that nothing reads": "out(a, k) :- kind(a, k), kind(_, k).",
    "atoms that only need to hold": "out(a, k) :- kind(a, k), edge(b, c), kind(c, _), b != 0.",
    "atoms that only need to hold, in a recursion": "out(0, 0). out(b, 0) :- out(a, 0), edge(a, b), kind(c, k), c > k.",
    "offsets on both sides": "out(a, c) :- edge(a, b), edge(c, d), b + 1 = 1 - (1009 - d).",
    "an offset in the recursive atom": "out(3025991, 0). out(a, 0) :- out(a + 1009, 0), edge(a, _).",
    "a hub in the middle": "out(a, a) :- kind(a, k), kind(b, k), edge(b, c), kind(c, l), kind(d, l), edge(d, _).",
}


@pytest.mark.parametrize("rule", TRAPS.values(), ids=TRAPS)
def test_a_body_that_is_quadratic_as_written_takes_linear_work(rule):
    nodes = [each * 1009 for each in range(COUNT)]
    given = {"edge": list(pairwise(nodes)), "kind": [(each, each % 2) for each in nodes]}
    text = f"{EDGE} .decl kind, out(a: number, b: number) .input kind .output out {rule}"
    with counting() as work:
        result = relations.solve(text, given, device="cpu")
    assert COUNT - 5 < len(result["out"]) <= COUNT
    assert COUNT < work["steps"] < 300 * COUNT


@pytest.mark.parametrize(
    "rules",
    [
        ".decl huge(a: number, b: number) huge(a, b) :- edge(a, _), edge(b, _).",
        ".decl huge(a: number) huge(0). huge(a + 32) :- huge(a).",
        '.decl huge(a: symbol) huge("a"). huge(cat(a, "a")) :- huge(a).',
    ],
)
def test_a_relation_past_the_budget_is_named(rules):
    given = {"edge": [(each * 40, each) for each in range(2000)]}
    with pytest.raises(hr.LimitError, match=r"`huge` would pass the memory budget of 1 MiB\. .*--memory-budget"):
        relations.solve(f"{EDGE} {rules} .printsize huge .output edge", given, device="cpu", memory_budget=1 << 20)


def test_symbols_are_ordered_without_a_request_for_each_pair():
    text = """
        .decl name, least(a: symbol) .decl next(a: symbol, b: symbol) .input name .output next, least
        next(a, b) :- name(a), name(b), a < b, count : { name(c), a < c, c < b } = 0, strlen(a) = 1.
        least(a) :- name(a), count : { name(b), b <= a } = 1.
    """
    names = [f"{each:x}" for each in range(700)]
    result = relations.solve(text, {"name": [[each] for each in names]}, device="cpu", memory_budget=4 << 20)
    assert result["next"].tolist() == [[a, b] for a, b in pairwise(sorted(names)) if len(a) == 1]
    assert result["least"].tolist() == [["0"]]


def test_an_output_counts_in_full_although_its_table_is_packed():
    text = f"{EDGE} .decl pair(a: number, b: number) pair(a, b) :- edge(a, _), edge(b, _)."
    given = {"edge": Tuples(1000, [np.arange(1000), np.arange(1000)])}
    options = {"device": "cpu", "memory_budget": 4 << 20}
    assert evaluate(parse_rules(f"{text} .printsize pair"), given, **options).sizes == {"pair": 1_000_000}
    with pytest.raises(hr.LimitError, match="`pair` would pass"):
        evaluate(parse_rules(f"{text} .output pair"), given, **options)


def test_an_interrupt_ends_a_recursion_that_would_not():
    """The timer counts only this process's own time, so the signal comes in the middle of the work."""
    relations.solve(CLOSURE, {"edge": [(1, 2)]}, device="cpu")
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            relations.solve(".decl n(a: number) .output n n(0). n(a + 1) :- n(a).", device="cpu")
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    check_closure([(1, 2), (2, 3)], "cpu")


def test_the_profile_gives_each_rule_the_tuples_that_it_added():
    """The engine's own relations, for the count and for the edges of the split rule, add none."""
    text = (
        POINTS_TO
        + ".decl size(p: number, n: number) .output size\nsize(p, n) :- address(p, _), n = count : points_to(p, _)."
    )
    rows = {"address": [(1, 2), (2, 3), (2, 4)], "copy": [(5, 1)], "load": [(6, 5)], "store": [(6, 1)]}
    given = {name: Tuples(len(each), list(np.array(each).T)) for name, each in rows.items()}
    costs = evaluate(parse_rules(text), given, device="cpu", profile=True).costs
    assert {each.clause.line: each.tuples for each in costs if each.clause} == {4: 3, 5: 1, 6: 2, 7: 2, 9: 2}
    assert all(each.seconds > 0 for each in costs if each.clause)
