from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import headrace as hr
from headrace.analysis import BorrowFacts, Conflict, ConflictKind, LoanKind, loan_conflicts
from tests.graphs.samples import flipped, random_edges, random_pairs, reachable

SHARED, MUT = LoanKind.SHARED, LoanKind.MUT


def oracle(facts):
    live = []
    for loan, issue in enumerate(facts.loan_issued_at):
        uses, kills = (
            {point for each, point in rows if each == loan} for rows in (facts.loan_used_at, facts.loan_killed_at)
        )
        live.append(reachable(facts.cfg_edges, [issue], kills) & reachable(flipped(facts.cfg_edges), uses, kills))
    conflicts = []
    for pair in combinations(range(len(live)), 2):
        first, second = sorted(pair, key=lambda loan: facts.loan_issued_at[loan])
        kinds = {facts.loan_kind[loan] for loan in pair}
        overlap = facts.loan_issued_at[second] in live[first] or facts.loan_issued_at[first] in live[second]
        if facts.loan_place[first] == facts.loan_place[second] and MUT in kinds and overlap:
            kind = ConflictKind.MUTABLE_AND_SHARED if SHARED in kinds else ConflictKind.TWO_MUTABLE
            conflicts.append(Conflict(first, second, facts.loan_offset[second], kind))
    return conflicts


def random_function(rng):
    points = int(rng.integers(0, 25))
    loans = int(rng.choice([0, 1, 4, 9, 33, 80])) if points else 0
    return BorrowFacts(
        point_count=points,
        cfg_edges=random_edges(rng, points),
        loan_place=rng.integers(0, rng.choice([1, 3, 30]), loans).tolist(),
        loan_kind=[MUT if rng.random() < 0.4 else SHARED for _ in range(loans)],
        loan_issued_at=rng.integers(0, max(points, 1), loans).tolist(),
        loan_offset=rng.integers(0, 10_000, loans).tolist(),
        loan_used_at=random_pairs(rng, loans, points, 2 * loans),
        loan_killed_at=random_pairs(rng, loans, points, 2 * loans),
    )


def two_loans(kinds=(MUT, MUT), places=(7, 7), uses=((0, 2), (1, 3)), edges=((0, 1), (1, 2), (2, 3)), issues=(0, 1)):
    return BorrowFacts(4, edges, places, kinds, issues, [100, 200], uses)


@pytest.mark.parametrize(("seed", "budget"), [(0, 1), (1, 40), (2, 100), *((seed, 1 << 23) for seed in range(3, 7))])
def test_conflicts_match_the_definition_at_any_budget(device, seed, budget):
    rng = np.random.default_rng(seed)
    functions = [random_function(rng) for _ in range(10)]
    expected = [oracle(function) for function in functions]
    assert any(expected)
    assert loan_conflicts(functions, shard_words=budget, device=device) == expected


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        (two_loans(), [Conflict(0, 1, 200, ConflictKind.TWO_MUTABLE)]),
        (two_loans(kinds=(SHARED, MUT)), [Conflict(0, 1, 200, ConflictKind.MUTABLE_AND_SHARED)]),
        (two_loans(issues=(1, 0)), [Conflict(1, 0, 100, ConflictKind.TWO_MUTABLE)]),
        (two_loans(issues=(2, 2), edges=()), [Conflict(0, 1, 200, ConflictKind.TWO_MUTABLE)]),
        (two_loans(kinds=(SHARED, SHARED)), []),
        (two_loans(places=(7, 2**40 + 7)), []),
        (two_loans(uses=((0, 0), (1, 3))), []),
        (two_loans(edges=((0, 1), (0, 2), (1, 3))), []),
    ],
)
def test_small_functions(device, facts, expected):
    assert loan_conflicts([facts], device=device) == [expected]


def test_kills_keep_a_loop_from_giving_a_false_conflict(device):
    loop = two_loans(edges=((0, 1), (1, 2), (2, 3), (3, 0)), issues=(0, 2), uses=((0, 1), (1, 3)))
    found = loan_conflicts([loop, replace(loop, loan_killed_at=[(0, 0), (1, 2)])], device=device)
    assert [len(conflicts) for conflicts in found] == [1, 0]


def test_arrays_of_any_integer_type_work_like_lists(device):
    facts = two_loans()
    for dtype in (np.uint8, np.int32, np.uint64):
        fields = {
            name: np.array(value, dtype) for name, value in vars(facts).items() if isinstance(value, list | tuple)
        }
        assert loan_conflicts([replace(facts, **fields)], device=device) == [
            [Conflict(0, 1, 200, ConflictKind.TWO_MUTABLE)]
        ]


def test_nothing_to_check_gives_empty_lists(device):
    assert loan_conflicts([], device=device) == []
    assert loan_conflicts([BorrowFacts(0, [], [], [], [], [], [])], device=device) == [[]]


class Counting:
    def __init__(self, inner):
        self.inner, self.launches = inner, 0

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def launch(self, *arguments):
        self.launches += 1
        self.inner.launch(*arguments)


def test_launches_per_shard_do_not_depend_on_the_functions(device):
    def launches(count, budget):
        counting = Counting(device)
        loan_conflicts([two_loans()] * count, shard_words=budget, device=counting)
        return counting.launches

    assert launches(1, 4) == launches(60, 240) > 0
    assert launches(60, 80) == 3 * launches(1, 4)


def test_many_loans_of_different_places_are_not_paired():
    count = 200_000
    everywhere = np.stack([np.arange(count), np.ones(count, int)], axis=1)
    places = np.arange(count) // 2
    facts = BorrowFacts(2, [(0, 1)], places, np.full(count, MUT), np.zeros(count, int), np.arange(count), everywhere)
    (found,) = loan_conflicts([facts], device="cpu")
    assert [(each.first, each.second) for each in found] == [(loan, loan + 1) for loan in range(0, count, 2)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cfg_edges": [(0, 1), (1, 4)]}, "`cfg_edges`, row 1: point 4"),
        ({"cfg_edges": [(0, 1, 2)]}, "`cfg_edges` holds"),
        ({"loan_issued_at": [0, -1]}, "`loan_issued_at`, row 1: point -1"),
        ({"loan_used_at": [(2, 0)]}, "`loan_used_at`, row 0: loan 2"),
        ({"loan_killed_at": [(0, 0), (0, 0), (1, 9)]}, "`loan_killed_at`, row 2: point 9"),
        ({"loan_kind": [MUT, 2]}, "`loan_kind`, row 1: kind 2"),
        ({"loan_offset": [1]}, "`loan_offset`, row 1: it has 1 rows"),
        ({"loan_place": ["x", "x"]}, "`loan_place` holds"),
        ({"point_count": -1}, "`point_count` is -1"),
    ],
)
def test_bad_facts_name_the_function_and_the_row(change, message):
    with pytest.raises(hr.InputError, match=f"Function 1, {message}"):
        loan_conflicts([two_loans(), replace(two_loans(), **change)])


def test_a_budget_must_be_positive():
    with pytest.raises(hr.InputError, match="shard_words"):
        loan_conflicts([], shard_words=0)
