import itertools
import random

import pytest

from headrace.analysis.flow.intervals.language import Comparison, Operation, literal
from headrace.analysis.flow.intervals.solver import integer_intervals
from headrace.graphs import GraphBatch
from tests.analysis.flow.interval_oracle import EXTREMES, GREATEST, LEAST, MEANINGS, TESTS, compute

X, Y, Z = range(3)
ANY = (LEAST, GREATEST)


def solve(cases, device="cpu"):
    """A graph for each (operation or comparison, bounds of X, bounds of Y), with the outcome at its second node."""
    assignments, conditions = [], []
    for graph, (code, *sides) in enumerate(cases):
        for variable, (low, high) in enumerate(sides):
            conditions += [(graph, variable, Comparison.GREATER_EQUAL, literal(low))]
            conditions += [(graph, variable, Comparison.LESS_EQUAL, literal(high))]
        if isinstance(code, Operation):
            assignments.append((2 * graph + 1, Z, code, X, Y))
        else:
            conditions.append((graph, X, code, Y))
    batch = GraphBatch.from_edges([2] * len(cases), [(2 * graph, 2 * graph + 1) for graph in range(len(cases))])
    return integer_intervals(batch, assignments, conditions, device=device)


def random_bounds(rng, is_narrow=False):
    first = rng.choice(EXTREMES) if rng.random() < 0.4 else rng.randint(-9, 9)
    far = rng.random() < 0.4 and not is_narrow
    second = rng.choice(EXTREMES) if far else min(max(first + rng.choice([0, rng.randint(-7, 7)]), LEAST), GREATEST)
    return min(first, second), max(first, second)


def members(rng, low, high):
    near = [*range(low, low + 5), *range(high - 4, high + 1), -1, 0, 1, 31, *(rng.randint(low, high) for _ in range(4))]
    return {value for value in near if low <= value <= high}


def check_operations(operations, count, device):
    rng = random.Random(0)
    cases = [(operation, random_bounds(rng), random_bounds(rng)) for operation in operations for _ in range(count)]
    for (operation, left, right), (low, high) in zip(cases, solve(cases, device).assigned.tolist(), strict=True):
        pairs = list(itertools.product(members(rng, *left), members(rng, *right)))
        results = {compute(operation, *pair) for pair in pairs} - {None}
        assert all(low <= result <= high for result in results), (operation, left, right)
        if len(pairs) == len(results) == 1:
            assert low == high, (operation, left, right)


def test_every_device_bounds_every_operation(device):
    check_operations(MEANINGS, 12, device)


@pytest.mark.parametrize("operation", MEANINGS, ids=lambda each: each.name)
def test_bounds_hold_every_result_and_constants_fold(operation):
    check_operations([operation], 600, "cpu")


@pytest.mark.parametrize("comparison", Comparison, ids=lambda each: each.name)
def test_a_comparison_leaves_each_side_its_tightest_bounds(comparison):
    rng = random.Random(1)
    cases = [(comparison, random_bounds(rng, True), random_bounds(rng, True)) for _ in range(300)]
    cases += [(comparison, (edge, edge), (edge, edge)) for edge in ANY]
    found = solve(cases)
    for graph, (_, (a, b), (c, d)) in enumerate(cases):
        pairs = [pair for pair in itertools.product(range(a, b + 1), range(c, d + 1)) if TESTS[comparison](*pair)]
        expected = [[min(side), max(side)] for side in zip(*pairs, strict=True)] or [[GREATEST, LEAST]] * 2
        assert found.bounds(2 * graph + 1, [X, Y]).tolist() == expected


@pytest.mark.parametrize(
    ("operation", "left", "right", "expected"),
    [
        (Operation.NEGATE, (-2, 5), ANY, (-5, 2)),
        (Operation.ADD, (GREATEST - 1, GREATEST), (2, 3), (LEAST, LEAST + 2)),
        (Operation.ADD, (0, GREATEST), (1, 1), ANY),
        (Operation.SUBTRACT, (-5, -1), (LEAST, LEAST + 1), (GREATEST - 5, GREATEST)),
        (Operation.MULTIPLY, (-2, 3), (-5, 4), (-15, 12)),
        (Operation.DIVIDE, (-7, 20), (0, 2), (-7, 20)),
        (Operation.DIVIDE, (-7, 21), (2, 2), (-3, 10)),
        (Operation.REMAINDER, (0, GREATEST), (10, 10), (0, 9)),
        (Operation.REMAINDER, ANY, (-10, 4), (-9, 9)),
        (Operation.REMAINDER, (12, 14), (10, 10), (2, 4)),
        (Operation.AND, ANY, (0, 10), (0, 10)),
        (Operation.OR, (0, 7), (16, 16), (16, 23)),
        (Operation.XOR, (0, 200), (3, 9), (0, 255)),
        (Operation.SHIFT_LEFT, (1, 3), (33, 36), (2, 48)),
        (Operation.SHIFT_RIGHT, ANY, (24, 24), (-128, 127)),
        (Operation.MINIMUM, ANY, (3, 9), (LEAST, 9)),
        (Operation.MAXIMUM, ANY, (3, 9), (3, GREATEST)),
        (Operation.UNKNOWN, (0, 0), (0, 0), ANY),
    ],
)
def test_common_forms_are_tight(operation, left, right, expected):
    assert tuple(solve([(operation, left, right)]).assigned[0]) == expected
