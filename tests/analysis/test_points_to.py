from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np
import pytest

import headrace as hr
from headrace.analysis.pointers import hubs
from headrace.analysis.pointers.constraints import (
    ANY_INSIDE,
    BYTES,
    COLLAPSED,
    EMPTY,
    ESCAPES,
    FIRST_STRUCT,
    FOREIGN,
    NARROWS,
    OF_COPY,
    OPEN_ENDED,
    PLAIN_DATA,
    READ_ONLY,
    UNBOUNDED,
    UNTYPED,
    WRITE_ONLY,
    Access,
    Accesses,
    Bounds,
    Callees,
    Constraints,
    Fits,
    Sites,
    Types,
)
from headrace.analysis.pointers.parts import OWN_OBJECTS
from headrace.analysis.pointers.sets import HEADER, compact, members
from headrace.analysis.pointers.solver import solve
from headrace.analysis.pointers.worklist import Worklist
from headrace.errors import LimitError
from headrace.ops.arrays import NONE
from headrace.ops.relations import Multimap
from tests.analysis import points_to_oracle as oracle
from tests.analysis.points_to_oracle import Answer, Callee, Class, Location, Operation, Problem, Shape, Site

LOAD, STORE, SHIFT, CAST = Access.LOAD, Access.STORE, Access.SHIFT, Access.CAST
UNTYPED_KINDS = [LOAD, STORE, Access.INITIALIZE, SHIFT, Access.CONTENTS]
FUNCTION = EMPTY | COLLAPSED
LITERAL = EMPTY | COLLAPSED | READ_ONLY

# struct inner { void *a, *b; };  struct outer { void *a; struct inner b; };  struct other { void *a, *b; };
INNER, OUTER, OTHER, POINTER = range(FIRST_STRUCT, FIRST_STRUCT + 4)
SIZES = {INNER: 16, OUTER: 24, OTHER: 16}
PARTS = [(struct, struct, 0) for struct in SIZES] + [(INNER, OUTER, 8)]
PARTS += [(POINTER, struct, offset) for struct, size in SIZES.items() for offset in range(0, size, 8)]
"""(part, whole, offset)"""


def words(values):
    return np.array([NONE if value is None else value % 2**32 for value in values], np.uint32)


def columns(rows, count):
    return np.stack([words(row[column] for row in rows) for column in range(count)])


def lists(rows):
    return Multimap(np.cumsum([0, *map(len, rows)]).astype(np.uint32), words(each for row in rows for each in row))


def types_of(problem):
    """The structs are left out of a problem that uses none."""
    is_typed = any(each.struct != UNTYPED for each in problem.accesses)
    sizes = words([0] * FIRST_STRUCT + list(SIZES.values()) * is_typed)
    rows = [(*each, 0, 0, None) for each in PARTS] * is_typed
    fits = Fits(*columns(sorted(each for each in rows if each[0] != POINTER), 6))
    parts = Fits(*columns(sorted(rows, key=lambda each: each[1]), 6))
    first_view = len(problem.flags)
    of_object = words(problem.types.get(number, UNTYPED) for number in range(first_view + OWN_OBJECTS * len(sizes)))
    classes = len(sizes), len(sizes), len(sizes) + 1
    return Types(
        of_object, np.zeros_like(of_object), sizes, fits, np.empty((2, 0), np.uint32), parts, first_view, *classes
    )


def bounds_of(problem, object_count):
    if not (problem.shapes or problem.classes):
        return None
    shapes = [problem.shapes.get(number, Shape()) for number in range(object_count)]
    classes, kinds = list(enumerate(problem.classes)), range(max(each.kind for each in shapes) + 1)
    return Bounds(
        *columns(shapes, 3),
        lists([[number for number, each in classes if kind in each.kinds] for kind in kinds]),
        words(each.size for each in problem.classes),
        next((number for number, each in classes if each.is_constant), NONE),
    )


def constraints_of(problem):
    def column(rows, name):
        return words(getattr(each, name) for each in rows)

    def table(kind, rows, listed):
        fields = {name: column(rows, name) for name in kind.__annotations__ if name != listed}
        masks = {name: fields[name] != 0 for name in fields.keys() & {"takes_cast", "is_cast", "allocates"}}
        return kind(**fields | masks, **{listed: lists([getattr(each, listed) for each in rows])})

    rows = [(*each[:3], *each.step, each.struct, each.wanted, each.how) for each in problem.accesses]
    types = types_of(problem)
    return Constraints(
        problem.node_count,
        np.array(problem.flags + [0] * (len(types.of_object) - types.first_view), np.uint8),
        columns(problem.addresses, 2),
        columns(problem.copies, 2),
        Accesses(*columns(rows, 9)),
        table(Sites, problem.sites, "arguments"),
        table(Callees, problem.callees, "parameters"),
        types,
        problem.width,
        problem.most_locations,
        bounds_of(problem, len(types.of_object)),
    )


def sets_named(solution, names):
    found = solution.locations(names)
    at = solution.memory.describe(found.values)
    locations = list(map(Location, *(each.tolist() for each in (at.owner, at.offset.view("i4"), at.stride, at.span))))
    sets = [frozenset(locations[first:last]) for first, last in pairwise(found.starts.tolist())]
    assert list(map(len, sets)) == found.counts.tolist(), "a location is listed twice"
    return sets


def check(problem, device):
    """The solver's answer, once it has been found equal to the oracle's."""
    solution = solve(constraints_of(problem), device)
    names = np.concatenate([solution.sets, solution.contents[: len(problem.flags)]])
    sets, collapsed = sets_named(solution, names), set(np.flatnonzero(solution.is_collapsed).tolist())
    callees = solution.calls.expanded()
    calls = [(site, callee) for site in range(len(problem.sites)) for callee in callees.of(site).tolist()]
    answer = Answer(sets[: problem.node_count], sets[problem.node_count :], collapsed, calls)

    assert answer == oracle.solve(problem)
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
    kinds = [0, COLLAPSED, READ_ONLY, READ_ONLY | COLLAPSED, FUNCTION, WRITE_ONLY, LITERAL]
    flags += rng.choices(kinds, [12, 1, 2, 1, 1, 1, 4], k=6 * scale)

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

    def access():
        (kind,) = rng.choices(UNTYPED_KINDS, [5, 5, 1, 4, 1])
        how = rng.choice([0, ESCAPES]) if kind == Access.CONTENTS else 0
        return Operation(kind, node(), node(), random_step(rng), how)

    def callee():
        allocator = (True, maybe(node()), maybe(rng.randrange(2))) if rng.random() < 0.3 else ()
        return Callee(*ends(), maybe(node()), *allocator, is_cast=rng.random() < 0.3)

    return Problem(
        node_count,
        flags,
        some(0.7, lambda: (node(), target())),
        some(0.6, lambda: (node(), node())),
        some(1.2, access),
        some(0.25, lambda: Site(node(), *ends(), maybe(node()), takes_cast=rng.random() < 0.5)),
        [callee() for _ in range(callee_count)],
        {number: BYTES for number, each in enumerate(flags) if each == LITERAL},
        width=rng.choice([4, 8, 8]),
        most_locations=rng.choice([1, 2, 3, 5, 12, 40]),
    )


def bounded_problem(seed, scale=1):
    """A random problem whose objects have shapes, and some of whose pointers are narrowed."""
    problem, rng = random_problem(seed, scale), Random(f"bounds {seed}")
    for number in range(7):
        kinds = frozenset(kind for kind in range(1, 4) if rng.random() < 0.5)
        problem.classes.append(Class(rng.choice([0, 8, 16, 32]) * (number > PLAIN_DATA), kinds, number >= 5))
    for number, flags in enumerate(problem.flags):
        if flags != LITERAL:
            problem.shapes[number] = Shape(rng.choice([0, 8, 16, 24, 64]), rng.choice([0, 0, 8, 16]), rng.randrange(4))
            problem.flags[number] |= FOREIGN * (rng.random() < 0.1)
    for index, each in enumerate(problem.accesses):
        if each.kind in (LOAD, STORE) and rng.random() < 0.2:
            problem.accesses[index] = each._replace(how=OF_COPY)
    for _ in range(problem.node_count // 3):
        ends = rng.choices(range(problem.node_count), k=2)
        problem.accesses.append(narrowing(*ends, rng.randrange(PLAIN_DATA, len(problem.classes))))
    return problem


def narrowing(pointer, result, wanted):
    return Operation(SHIFT, pointer, result, how=NARROWS, wanted=wanted)


def late_chain(length, fan):
    """After the first wave, a load gives an object to a chain of layers, with a copy between any two of their nodes."""
    layers = [range(4 + step * fan, 4 + (step + 1) * fan) for step in range(length)]
    copies = [(source, target) for one, two in pairwise([[2], *layers]) for source in one for target in two]
    addresses = [(0, 0), (1, 1), *((node, node) for layer in layers for node in layer)]
    accesses = [Operation(STORE, 0, 1), Operation(LOAD, 0, 2), Operation(LOAD, layers[-1][0], 3)]
    return Problem(layers[-1].stop, [0] * layers[-1].stop, addresses, copies, accesses)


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
        problem.accesses += [Operation(kind, 0, node + index, step) for index, kind in enumerate((STORE, LOAD, SHIFT))]
    return problem


@pytest.mark.parametrize("seed", range(6))
def test_random_constraints_on_every_device(device, seed):
    check(random_problem(seed, scale=1 + seed % 3), device)


@pytest.mark.parametrize(("scale", "count"), [(1, 250), (3, 60), (12, 20)])
def test_many_random_constraints(scale, count):
    answers = [check(random_problem(seed, scale), hr.device("cpu")) for seed in range(100, 100 + count)]
    locations = {location for answer in answers for held in answer.sets for location in held}
    assert any(answer.calls for answer in answers)
    assert any(location.offset < 0 for location in locations)
    assert {0, OPEN_ENDED, UNBOUNDED} < {location.span for location in locations}


@pytest.mark.parametrize(("scale", "count"), [(1, 150), (4, 25)])
def test_many_random_constraints_with_bounds(scale, count):
    changed = 0
    for seed in range(count):
        answer = check(problem := bounded_problem(seed, scale), hr.device("cpu"))
        changed += answer != oracle.solve(replace(problem, shapes={}))
    assert changed > count // 2


@pytest.mark.parametrize(
    "problem",
    [
        Problem(0, []),
        Problem(3, [], copies=[(0, 1), (1, 0)], accesses=[Operation(LOAD, 1, 2)], sites=[Site(2)]),
        Problem(0, [0, FUNCTION]),
        Problem(2, [FUNCTION], callees=[Callee((0,), 1)]),
    ],
)
def test_without_addresses_every_set_is_empty(device, problem):
    assert not any(check(problem, device).sets)


@pytest.mark.parametrize("length", [32, 33, 200])
def test_sets_of_many_words(device, length):
    assert list(map(len, check(growing_chain(length), device).sets)) == list(range(1, length + 1))


def test_sets_that_outgrow_the_arena():
    check(growing_chain(1000), hr.device("cpu"))


def test_sets_that_outgrow_the_device(monkeypatch):
    device = hr.device("cpu")
    # Only a GPU has an arena of its own.
    monkeypatch.setattr(device, "is_gpu", True)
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
    accesses = [Operation(STORE, 0, 1), Operation(LOAD, 0, 2)]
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
        ((0, 1, 11), (12, 0, 0), False),
        ((8, 16, OPEN_ENDED), (-8, 0, 0), False),
        ((8, 16, UNBOUNDED), (-8, 0, 0), True),
        ((0, 32, UNBOUNDED), (8, 48, UNBOUNDED), False),
        ((0, 32, UNBOUNDED), (16, 48, UNBOUNDED), True),
    ],
)
def test_load_sees_the_stores_that_it_may_overlap(stored, loaded, is_seen):
    accesses = [Operation(STORE, 0, 1, stored), Operation(LOAD, 0, 2, loaded)]
    problem = Problem(3, [0, 0], [(0, 0), (1, 1)], accesses=accesses)
    assert check(problem, hr.device("cpu")).sets[2] == ({Location(1)} if is_seen else set())


def test_walking_pointer_collapses_its_object(device):
    answer = check(Problem(1, [0], [(0, 0)], accesses=[Operation(SHIFT, 0, 0, (8, 0, 0))], most_locations=4), device)
    assert (answer.sets, answer.collapsed) == ([{Location(0)}], {0})


def test_pointer_that_walks_an_array_stays_in_it():
    accesses = [Operation(SHIFT, 0, 1, (16, 8, 24)), Operation(SHIFT, 1, 1, (8, 0, 0))]
    assert check(Problem(2, [0], [(0, 0)], accesses=accesses), hr.device("cpu")).sets[1] == {Location(0, 16, 8, 24)}


@pytest.mark.parametrize(("fan", "runs_out"), [(1, False), (6, True)])
def test_late_object_reaches_the_end_of_a_chain_whether_or_not_the_worklist_runs_out(monkeypatch, fan, runs_out):
    spread, unfinished = Worklist.spread, []

    def noting(*arguments):
        unfinished.append(len(nodes := spread(*arguments)))
        return nodes

    monkeypatch.setattr(Worklist, "spread", noting)
    assert Location(1) in check(late_chain(30, fan), hr.device("cpu")).sets[-1]
    assert unfinished
    assert any(unfinished) == runs_out


@pytest.mark.parametrize("unions_per_seed", [0, 8])
def test_answer_is_the_same_when_one_kernel_takes_every_narrow_round(monkeypatch, unions_per_seed):
    monkeypatch.setattr("headrace.analysis.pointers.solver._NARROW_IN_A_ROW", 0)
    monkeypatch.setattr("headrace.analysis.pointers.solver._UNIONS_PER_SEED", unions_per_seed)
    for seed in range(25):
        check(random_problem(seed, scale=3), hr.device("cpu"))
    check(late_chain(30, 6), hr.device("cpu"))


def test_long_chain_of_shifts_takes_few_rounds_on_the_host(monkeypatch):
    spread, rounds, length = Worklist.spread, [], 2000
    monkeypatch.setattr(Worklist, "spread", lambda *arguments: rounds.append(1) or spread(*arguments))
    shifts = [Operation(SHIFT, node, node + 1, (8, 8, UNBOUNDED)) for node in range(length)]
    solution = solve(constraints_of(Problem(length + 1, [0], [(0, 0)], accesses=shifts)), hr.device("cpu"))
    assert sets_named(solution, solution.sets[length : length + 1]) == [{Location(0, 0, 8, UNBOUNDED)}]
    assert len(rounds) < length // 5


@pytest.mark.parametrize("unions_per_seed", [0, 1 << 30])
def test_answer_is_the_same_with_a_worklist_always_or_never(monkeypatch, unions_per_seed):
    monkeypatch.setattr("headrace.analysis.pointers.solver._UNIONS_PER_SEED", unions_per_seed)
    for seed in range(25):
        check(random_problem(seed, scale=3), hr.device("cpu"))


@pytest.mark.parametrize(
    ("start", "kind", "step", "is_taken"),
    [
        ((0, 0, 0), STORE, (24, 0, 0), True),
        ((0, 0, 0), STORE, (32, 0, 0), False),
        ((0, 0, 0), SHIFT, (32, 0, 0), True),
        ((0, 0, 0), SHIFT, (40, 0, 0), False),
        ((0, 0, 0), SHIFT, (-8, 0, 0), False),
        ((8, 0, 0), SHIFT, (-8, 0, 0), True),
        ((0, 0, 0), SHIFT, (-8, 8, 8), True),
        ((0, 8, 8), SHIFT, (-16, 8, 8), True),
        ((0, 8, OPEN_ENDED), SHIFT, (0, 8, OPEN_ENDED), True),
        ((0, 8, OPEN_ENDED), STORE, (0, 8, OPEN_ENDED), True),
        ((0, 0, 0), SHIFT, (64, 32, UNBOUNDED), True),
        ((0, 0, 0), SHIFT, (0, 48, UNBOUNDED), False),
    ],
)
def test_step_is_taken_only_if_it_may_stay_in_the_extent(start, kind, step, is_taken):
    accesses = [Operation(SHIFT, 0, 1, start), Operation(kind, 1, 2 if kind == SHIFT else 0, step)]
    answer = check(Problem(3, [0], [(0, 0)], accesses=accesses, shapes={0: Shape(extent=32)}), hr.device("cpu"))
    assert bool(answer.sets[2] or answer.contents[0]) == is_taken


def test_pointer_that_walks_an_array_of_known_elements_keeps_their_members_apart():
    accesses = [Operation(SHIFT, 0, 0, (16, 0, 0)), Operation(STORE, 0, 1, (8, 0, 0))]
    accesses += [Operation(LOAD, 0, 2), Operation(LOAD, 0, 3, (8, 0, 0))]
    problem = Problem(4, [0, 0], [(0, 0), (1, 1)], [], accesses, shapes={0: Shape(period=16)}, most_locations=8)
    answer = check(problem, hr.device("cpu"))
    assert (answer.sets[2:], answer.collapsed) == ([set(), {Location(1)}], set())


def test_narrowing_keeps_the_objects_that_can_hold_the_class():
    classes = [Class(), Class(), Class(16, frozenset([1])), Class(is_constant=True)]
    shapes = {0: Shape(16, kind=1), 1: Shape(16, kind=2), 2: Shape(8), 3: Shape(), 4: Shape()}
    accesses = [narrowing(0, 1, 2), narrowing(0, 2, 3), narrowing(0, 3, PLAIN_DATA)]
    problem = Problem(4, [0, 0, 0, 0, READ_ONLY], [(0, each) for each in shapes], [], accesses)
    answer = check(replace(problem, shapes=shapes, classes=classes), hr.device("cpu"))
    assert [{each.object for each in held} for held in answer.sets[1:]] == [{0, 3, 4}, {4}, {2, 3}]


@pytest.mark.parametrize("access", [Operation(SHIFT, 2, 1, (-8, 0, 0)), narrowing(2, 1, 2)], ids=["back", "narrowed"])
def test_start_that_the_bounds_refused_counts_once_its_object_has_collapsed(access):
    """Rounds later, node 2 gets a pointer to offset 8, which collapses the object. The start then stands for that."""
    accesses = [access, Operation(STORE, 3, 0), Operation(LOAD, 3, 4), Operation(SHIFT, 4, 2, (8, 0, 0))]
    problem = Problem(5, [0, 0], [(0, 0), (2, 0), (3, 1)], [], accesses, most_locations=1)
    problem.shapes, problem.classes = {0: Shape(64, kind=1)}, [Class(), Class(), Class(8)]
    problem.classes[ANY_INSIDE] = Class(kinds=frozenset([1]))
    assert check(problem, hr.device("cpu")).sets[1] == {Location(0)}


def test_offset_that_was_too_late_for_a_class_does_not_count_once_its_object_has_collapsed():
    check(bounded_problem(484, scale=2), hr.device("cpu"))


def test_read_only_object_keeps_only_its_initializer(device):
    accesses = [Operation(Access.INITIALIZE, 0, 1), Operation(STORE, 0, 2)]
    problem = Problem(3, [READ_ONLY, FUNCTION, 0], [(0, 0), (0, 1), (1, 1), (2, 2)], accesses=accesses)
    assert check(problem, device).contents == [{Location(1)}, set(), set()]


def test_call_binds_only_callees_of_its_signature(device):
    callees = [Callee((3,), signature=7, rest=4, allocates=True), Callee((5,), signature=8), Callee(result=1)]
    site = Site(0, arguments=(1, 2), result=6, signature=7, allocation=7)
    addresses = [(0, 0), (0, 1), (0, 2), (1, 3), (2, 4), (7, 5)]
    answer = check(Problem(8, [FUNCTION] * 3 + [0] * 3, addresses, sites=[site], callees=callees), device)
    assert answer.calls == [(0, 0), (0, 2)]
    assert answer.sets[3:7] == [{Location(3)}, {Location(4)}, set(), {Location(3), Location(5)}]


def test_cast_function_is_called_with_another_signature_only_where_the_site_takes_casts():
    callees = [Callee(signature=1, is_cast=True), Callee(signature=1)]
    sites = [Site(0, signature=2, takes_cast=True), Site(0, signature=2)]
    problem = Problem(1, [FUNCTION] * 2, [(0, 0), (0, 1)], sites=sites, callees=callees)
    assert check(problem, hr.device("cpu")).calls == [(0, 0)]


def test_function_that_is_only_returned_gets_its_arguments():
    sites, callees = [Site(0, result=2), Site(2, arguments=(3,))], [Callee(result=1), Callee(parameters=(4,))]
    problem = Problem(5, [FUNCTION, FUNCTION, 0], [(0, 0), (1, 1), (3, 2)], sites=sites, callees=callees)
    assert check(problem, hr.device("cpu")).sets[4] == {Location(2)}


def test_literals_stay_apart_through_memory_and_shifts(device):
    accesses = [Operation(STORE, 0, 1), Operation(STORE, 0, 2, (8, 0, 0))]
    accesses += [Operation(LOAD, 0, 3), Operation(LOAD, 0, 4, (8, 0, 0)), Operation(SHIFT, 4, 5, (1, 0, 0))]
    problem = Problem(6, [0, LITERAL, LITERAL], [(0, 0), (1, 1), (2, 2)], [], accesses, types={1: BYTES, 2: BYTES})
    assert check(problem, device).sets[3:] == [{Location(1)}, {Location(2)}, {Location(2)}]


def typed_sets(types, accesses):
    """Of nodes 0 to 9. Node `i` points to object `i`, which has `types[i]`."""
    addresses = [(number, number) for number in range(len(types))]
    problem = Problem(10, [0] * len(types), addresses, accesses=accesses, types=dict(enumerate(types)))
    solution = solve(constraints_of(problem), hr.device("cpu"))
    return sets_named(solution, solution.sets)


def test_pointer_that_fits_reaches_the_members_of_the_struct_around_it():
    accesses = [
        Operation(Access.SHIFT_TO_STRUCT, 0, 2, (8, 0, 0), struct=OUTER),
        Operation(STORE, 2, 1, (8, 0, 0), struct=INNER),
        Operation(LOAD, 0, 3, (16, 0, 0), struct=OUTER),
        Operation(LOAD, 0, 4, (8, 0, 0), struct=OUTER),
    ]
    assert typed_sets([OUTER, UNTYPED], accesses)[2:5] == [{Location(0, 8)}, {Location(1)}, set()]


def test_views_of_a_pool_are_shared_by_one_struct_and_apart_from_another():
    accesses = [
        Operation(CAST, 0, 2, struct=INNER),
        Operation(SHIFT, 0, 3, (0, 1, UNBOUNDED)),
        Operation(CAST, 3, 4, struct=INNER),
        Operation(CAST, 3, 5, struct=OTHER),
        Operation(STORE, 2, 1, (8, 0, 0), struct=INNER),
        Operation(LOAD, 4, 6, (8, 0, 0), struct=INNER),
        Operation(LOAD, 4, 7, struct=INNER),
        Operation(LOAD, 5, 8, (8, 0, 0), struct=OTHER),
    ]
    assert typed_sets([BYTES, UNTYPED], accesses)[6:9] == [{Location(1)}, set(), set()]


def test_stray_pointers_meet_each_other_and_leave_their_objects_alone():
    accesses = [
        Operation(STORE, 0, 2, struct=INNER),
        Operation(LOAD, 1, 3, struct=INNER),
        Operation(LOAD, 0, 4, struct=OTHER),
    ]
    assert typed_sets([OTHER, OTHER, UNTYPED], accesses)[3:5] == [{Location(2)}, set()]


@pytest.mark.parametrize("seed", range(30))
def test_hubs_between_sites_and_callees_change_no_answer(seed, monkeypatch):
    monkeypatch.setattr(hubs, "_LEAST_SAVING", 0)
    check(random_problem(seed, scale=3), hr.device("cpu"))
