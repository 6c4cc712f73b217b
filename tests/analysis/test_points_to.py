from itertools import pairwise
from random import Random

import numpy as np
import pytest

import headrace as hr
from headrace.analysis.pointers.constraints import (
    COLLAPSED,
    EMPTY,
    OPEN_ENDED,
    READ_ONLY,
    UNBOUNDED,
    WRITE_ONLY,
    Access,
    Accesses,
    Callees,
    Constraints,
    Sites,
)
from headrace.analysis.pointers.sets import HEADER, compact, members
from headrace.analysis.pointers.solver import solve
from headrace.errors import LimitError
from headrace.ops.arrays import NONE
from headrace.ops.relations import Multimap
from tests.analysis import points_to_oracle as oracle
from tests.analysis.points_to_oracle import Answer, Callee, Location, Problem, Site

LOAD, STORE, INITIALIZE, SHIFT, CONTENTS = Access
HERE = (0, 0, 0)
FUNCTION = EMPTY | COLLAPSED


def words(values):
    return np.array([NONE if value is None else value % 2**32 for value in values], np.uint32)


def columns(rows, count):
    return np.stack([words(row[column] for row in rows) for column in range(count)])


def lists(rows):
    return Multimap(np.cumsum([0, *map(len, rows)]).astype(np.uint32), words(each for row in rows for each in row))


def constraints_of(problem):
    steps = columns([step for *_, step in problem.accesses], 3)
    accesses = Accesses(*columns(problem.accesses, 3), *steps, words(None for _ in problem.accesses))
    pointer, result, signature, allocation = columns([(each.pointer, *each[2:]) for each in problem.sites], 4)
    sites = Sites(pointer, signature, lists([each.arguments for each in problem.sites]), result, allocation)
    result, signature, rest, allocates = columns([each[1:] for each in problem.callees], 4)
    callees = Callees(signature, lists([each.parameters for each in problem.callees]), rest, result, allocates != 0)
    given = np.array(problem.flags, np.uint8), columns(problem.addresses, 2), columns(problem.copies, 2)
    return Constraints(problem.node_count, *given, accesses, sites, callees, problem.width, problem.most_locations)


def check(problem, device):
    """The solver's answer, once it has been found equal to the oracle's."""
    solution = solve(constraints_of(problem), device)
    names = np.concatenate([solution.sets, solution.contents])
    found = solution.locations(names)
    objects, offsets, strides, spans = solution.memory.describe(found.values)
    locations = list(map(Location, objects.tolist(), offsets.view(np.int32).tolist(), strides.tolist(), spans.tolist()))
    sets = [frozenset(locations[first:last]) for first, last in pairwise(found.starts.tolist())]
    collapsed, calls = (
        set(np.flatnonzero(solution.is_collapsed).tolist()),
        list(zip(*solution.calls.tolist(), strict=True)),
    )
    answer = Answer(sets[: problem.node_count], sets[problem.node_count :], collapsed, calls)

    assert answer == oracle.solve(problem)
    assert list(map(len, sets)) == found.counts.tolist(), "a location is listed twice"
    named = {(0, frozenset()), *zip(names.tolist(), sets, strict=True)}
    assert len(named) == len({held for _, held in named}), "equal sets have different names"
    odd = solution.objects(names, np.arange(len(solution.contents)) % 2 == 1)
    assert [sorted(odd.values[first:last]) for first, last in pairwise(odd.starts.tolist())] == [
        sorted({each[0] for each in held if each[0] % 2}) for held in sets
    ]
    return answer


def random_step(rng):
    offset = rng.choice([0, 0, 0, 8, 8, 16, 24, 4, 1, -8, -16])
    if rng.random() < 0.75:
        return offset, 0, 0
    stride = rng.choice([1, 4, 8, 16, 16, 24, 32, 48])
    return offset, stride, rng.choice([stride, 3 * stride, OPEN_ENDED, UNBOUNDED, UNBOUNDED])


def random_problem(seed, scale=1):
    """From sparse ones, whose sets mostly differ, to dense ones, whose nodes and objects mostly collapse."""
    rng = Random(seed)
    node_count, callee_count = rng.randint(4, 24) * scale, rng.randint(0, 4) * scale
    # A large problem collapses at a lower density.
    density = rng.uniform(0.3, 1.2 if scale < 5 else 0.8)
    flags = rng.choices([FUNCTION, COLLAPSED], [4, 1], k=callee_count)
    flags += rng.choices(
        [0, COLLAPSED, READ_ONLY, READ_ONLY | COLLAPSED, FUNCTION, WRITE_ONLY], [12, 1, 2, 1, 1, 1], k=5 * scale
    )

    def some(share, make):
        return [make() for _ in range(round(share * density * node_count))]

    def node():
        return rng.randrange(node_count)

    def target():
        return rng.randrange(len(flags))

    def maybe(value):
        return value if rng.random() < 0.75 else None

    def ends():
        return tuple(maybe(node()) for _ in range(rng.randrange(4))), maybe(node()), maybe(rng.randrange(2))

    return Problem(
        node_count,
        flags,
        some(0.7, lambda: (node(), target())),
        some(0.6, lambda: (node(), node())),
        some(1.2, lambda: (rng.choices(list(Access), [5, 5, 1, 4, 1])[0], node(), node(), random_step(rng))),
        some(0.25, lambda: Site(node(), *ends(), maybe(target()))),
        [Callee(*ends(), maybe(node()), rng.random() < 0.3) for _ in range(callee_count)],
        width=rng.choice([4, 8, 8]),
        most_locations=rng.choice([1, 2, 3, 5, 12, 40]),
    )


def growing_chain(length):
    """Each node has a set of its own, so the sets take far more room than the constraints."""
    addresses = [(node, 37 * node % length) for node in range(length)]
    return Problem(length, [0] * length, addresses, list(pairwise(range(length))))


def many_fields(object_count, field_count, most_locations):
    """Node 0 points to all objects. Each of their fields gets an object of its own, and is read back and pointed to."""
    problem = Problem(1 + 3 * field_count, [0] * object_count, most_locations=most_locations)
    problem.addresses = [(0, target) for target in range(object_count)]
    for number in range(field_count):
        node, step = 1 + 3 * number, (8 * number, 0, 0)
        problem.addresses.append((node, number % object_count))
        problem.accesses += [(STORE, 0, node, step), (LOAD, 0, node + 1, step), (SHIFT, 0, node + 2, step)]
    return problem


@pytest.mark.parametrize("seed", range(12))
def test_random_constraints_on_every_device(device, seed):
    check(random_problem(seed, scale=1 + seed % 3), device)


@pytest.mark.parametrize(("scale", "count"), [(1, 400), (3, 60), (12, 20)])
def test_many_random_constraints(scale, count):
    answers = [check(random_problem(seed, scale), hr.device("cpu")) for seed in range(100, 100 + count)]
    locations = {location for answer in answers for held in answer.sets for location in held}
    assert any(answer.calls for answer in answers)
    assert any(location.offset < 0 for location in locations)
    assert {0, OPEN_ENDED, UNBOUNDED} < {location.span for location in locations}


@pytest.mark.parametrize(
    "problem",
    [
        Problem(0, []),
        Problem(3, [], copies=[(0, 1), (1, 0)], accesses=[(LOAD, 1, 2, HERE)], sites=[Site(2)]),
        Problem(0, [0, FUNCTION]),
        Problem(2, [FUNCTION], callees=[Callee((0,), 1)]),
    ],
)
def test_without_addresses_every_set_is_empty(device, problem):
    assert not any(check(problem, device).sets)


@pytest.mark.parametrize("length", [31, 32, 33, 64, 65, 200])
def test_sets_of_many_words(device, length):
    assert list(map(len, check(growing_chain(length), device).sets)) == list(range(1, length + 1))


def test_sets_that_outgrow_the_arena():
    check(growing_chain(1000), hr.device("cpu"))


def test_sets_that_outgrow_the_device(monkeypatch):
    device = hr.device("cpu")
    monkeypatch.setattr(device, "max_array_bytes", 50_000)
    with pytest.raises(LimitError, match="points-to sets need over 50,000 bytes"):
        solve(constraints_of(growing_chain(1000)), device)


@pytest.mark.parametrize(("objects", "fields", "most_locations"), [(400, 30, 30), (400, 30, 29), (3, 200, 200)])
def test_locations_that_outgrow_their_tables(objects, fields, most_locations):
    answer = check(many_fields(objects, fields, most_locations), hr.device("cpu"))
    assert len(answer.collapsed) == (objects if fields > most_locations else 0)


def test_sets_that_take_more_room_once_their_objects_collapse():
    # Each location of word 32 belongs to an object in a word of its own, and set `i` holds the first `i + 1` of them.
    object_of, is_stale = words([*range(1024), *range(0, 1024, 32)]), np.arange(1056) >= 1024
    names, arena = HEADER + 4 * words(range(32)), [HEADER, 0]
    for number in range(32):
        arena += [len(arena) + 4, number + 1, 32, 2 ** (number + 1) - 1]
    arena, names = compact(words(arena), names, is_stale, object_of)
    found = members(arena.numpy(), names, np.ones_like(is_stale))
    assert [sorted(found.values[first:last]) for first, last in pairwise(found.starts)] == [
        list(range(0, 32 * (number + 1), 32)) for number in range(32)
    ]


def test_cycle_through_memory_joins_sets_that_were_already_passed_on(device):
    accesses = [(STORE, 0, 1, HERE), (LOAD, 0, 2, HERE)]
    problem = Problem(6, [0] * 3, [(0, 0), (1, 1), (2, 2), (4, 0), (5, 0)], [(2, 1), (1, 4), (2, 5)], accesses)
    assert check(problem, device).sets[5] == {Location(0), Location(1), Location(2)}


@pytest.mark.parametrize(
    ("stored", "loaded", "is_seen"),
    [
        ((8, 0, 0), (8, 0, 0), True),
        ((8, 0, 0), (16, 0, 0), False),
        ((8, 0, 0), (15, 0, 0), True),
        ((-8, 0, 0), (0, 0, 0), False),
        ((0, 16, 32), (32, 0, 0), True),
        ((0, 16, 32), (48, 0, 0), False),
        ((0, 16, 32), (8, 0, 0), False),
        ((8, 16, OPEN_ENDED), (-8, 0, 0), False),
        ((8, 16, UNBOUNDED), (-8, 0, 0), True),
        ((0, 32, UNBOUNDED), (8, 48, UNBOUNDED), False),
        ((0, 32, UNBOUNDED), (16, 48, UNBOUNDED), True),
    ],
)
def test_load_sees_the_stores_that_it_may_overlap(stored, loaded, is_seen):
    problem = Problem(3, [0, 0], [(0, 0), (1, 1)], accesses=[(STORE, 0, 1, stored), (LOAD, 0, 2, loaded)])
    assert check(problem, hr.device("cpu")).sets[2] == ({Location(1)} if is_seen else set())


def test_walking_pointer_collapses_its_object(device):
    answer = check(Problem(1, [0], [(0, 0)], accesses=[(SHIFT, 0, 0, (8, 0, 0))], most_locations=4), device)
    assert (answer.sets, answer.collapsed) == ([{Location(0)}], {0})


@pytest.mark.parametrize(("kind", "collapsed"), [(SHIFT, set()), (CONTENTS, set()), (LOAD, {0}), (STORE, {0})])
def test_byte_pointer_collapses_its_object_only_with_a_cell(kind, collapsed):
    problem = Problem(2, [0], [(0, 0)], accesses=[(kind, 0, 1, (0, 1, UNBOUNDED))])
    assert check(problem, hr.device("cpu")).collapsed == collapsed


def test_read_only_object_keeps_only_its_initializer(device):
    accesses = [(INITIALIZE, 0, 1, HERE), (STORE, 0, 2, HERE)]
    problem = Problem(3, [READ_ONLY, FUNCTION, 0], [(0, 0), (0, 1), (1, 1), (2, 2)], accesses=accesses)
    assert check(problem, device).contents == [{Location(1)}, set(), set()]


def test_call_binds_only_callees_of_its_signature(device):
    callees = [Callee((3,), signature=7, rest=4, allocates=True), Callee((5,), signature=8), Callee(result=1)]
    site = Site(0, arguments=(1, 2), result=6, signature=7, allocation=5)
    addresses = [(0, 0), (0, 1), (0, 2), (1, 3), (2, 4)]
    answer = check(Problem(7, [FUNCTION] * 3 + [0] * 3, addresses, sites=[site], callees=callees), device)
    assert answer.calls == [(0, 0), (0, 2)]
    assert answer.sets[3:] == [{Location(3)}, {Location(4)}, set(), {Location(3), Location(5)}]
