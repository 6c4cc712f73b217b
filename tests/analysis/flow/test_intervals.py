import contextlib
import re

import numpy as np
import pytest

import headrace as hr
from headrace.analysis.flow.intervals.language import Comparison, Operation, literal
from headrace.analysis.flow.intervals.result import IndexVerdict
from headrace.analysis.flow.intervals.solver import integer_intervals
from headrace.analysis.soundness import Bound
from headrace.graphs import Graph, GraphBatch
from tests.analysis.flow.interval_oracle import GREATEST, LEAST, Programs

ROW, COLUMN, LIMIT, OTHER = range(4)
OPPOSITE = {
    Comparison.LESS: Comparison.GREATER_EQUAL,
    Comparison.LESS_EQUAL: Comparison.GREATER,
    Comparison.NOT_EQUAL: Comparison.EQUAL,
}
OPPOSITE |= {second: first for first, second in OPPOSITE.items()}


def check(programs, device, **options):
    found = integer_intervals(programs.batch, programs.assignments, programs.conditions, device=device, **options)
    points, results = programs.observe()
    node, after, variable, value = np.array(points).T
    low, high = found.bounds(node, variable, after=after).T
    assert [points[row] for row in np.flatnonzero((value < low) | (value > high))] == []
    assert all(found.assigned[row, 0] <= value <= found.assigned[row, 1] for row, value in results)
    return found


class Function:
    """Builds structured code. `node` is the one being filled."""

    def __init__(self):
        self.node, self.count, self.edges, self.assignments, self.conditions = 0, 1, [], [], []

    def assign(self, target, operation, left, right=0):
        self.assignments.append((self.node, target, operation, left, right))

    def jump(self, source, condition=None, target=None):
        if target is None:
            target, self.count = self.count, self.count + 1
        if condition:
            self.conditions.append((len(self.edges), *condition))
        self.edges.append((source, target))
        self.node = target
        return target

    @contextlib.contextmanager
    def loop(self, counter, start, comparison, end, step=1):
        self.assign(counter, Operation.COPY, start)
        head = self.jump(self.node)
        yield self.jump(head, (counter, comparison, end))
        self.assign(counter, Operation.ADD, counter, literal(step))
        self.jump(self.node, target=head)
        self.jump(head, (counter, OPPOSITE[comparison], end))

    def solve(self):
        return integer_intervals(Graph.from_edges(self.count, self.edges), self.assignments, self.conditions)


def counted_loop():
    function = Function()
    with function.loop(ROW, literal(0), Comparison.LESS, literal(10)) as body:
        pass
    return function, body


def test_every_device_bounds_the_values_of_runs_alike(device):
    found, expected = check(Programs(0), device, shard_words=150), check(Programs(0), "cpu")
    assert found.assigned.tolist() == expected.assigned.tolist()
    assert found.reachable.tolist() == expected.reachable.tolist()


@pytest.mark.parametrize("seed", range(1, 30))
def test_bounds_hold_the_values_of_random_runs(seed):
    check(Programs(seed), "cpu", shard_words=[1, 100, 1 << 20][seed % 3])


def test_index_verdicts_in_a_counted_loop():
    function, body = counted_loop()
    dead = function.jump(function.node, (ROW, Comparison.NOT_EQUAL, literal(10)))
    found = function.solve()
    assert found.index_in_range(body, ROW, literal(10)) is IndexVerdict.IN_RANGE
    assert found.index_in_range(body, ROW, literal(10), after=1) is IndexVerdict.UNKNOWN
    assert found.index_in_range([body, dead - 1, dead], ROW, literal([9, 10, 10])).tolist() == [
        IndexVerdict.UNKNOWN,
        IndexVerdict.OUT_OF_RANGE,
        IndexVerdict.UNREACHABLE,
    ]
    assert found.index_in_range(body, literal(-1), ROW) is IndexVerdict.OUT_OF_RANGE
    assert found.index_in_range(body, OTHER, literal(0)) is IndexVerdict.OUT_OF_RANGE
    assert found.index_in_range(body, literal(0), ROW, after=1) is IndexVerdict.IN_RANGE
    assert [found.constants(node) for node in (body, dead - 1, dead)] == [{}, {ROW: 10}, {}]
    assert found.soundness.bound == Bound.OVER


@pytest.mark.parametrize(
    ("start", "comparison", "end", "step", "inside"),
    [
        (0, Comparison.LESS_EQUAL, 99, 1, [0, 99]),
        (0, Comparison.NOT_EQUAL, 1000, 1, [0, 999]),
        (99, Comparison.GREATER_EQUAL, 0, -1, [0, 99]),
        (50, Comparison.NOT_EQUAL, -50, -1, [-49, 50]),
        (0, Comparison.LESS, 100, 7, [0, 99]),
        (0, Comparison.LESS, GREATEST, 1, [0, GREATEST - 1]),
        (0, Comparison.LESS_EQUAL, GREATEST, 1, [LEAST, GREATEST]),
    ],
)
@pytest.mark.parametrize("through_variable", [False, True])
def test_a_counter_stays_between_its_ends_unless_it_wraps(start, comparison, end, step, inside, through_variable):
    function = Function()
    function.assign(LIMIT, Operation.COPY, literal(end))
    with function.loop(ROW, literal(start), comparison, LIMIT if through_variable else literal(end), step) as body:
        pass
    assert function.solve().bounds(body, ROW).tolist() == inside


def test_nested_loops_keep_both_counters():
    function = Function()
    function.assign(LIMIT, Operation.AND, LIMIT, literal(31))
    with (
        function.loop(ROW, literal(0), Comparison.LESS, LIMIT),
        function.loop(COLUMN, literal(0), Comparison.LESS_EQUAL, ROW) as body,
    ):
        function.assign(OTHER, Operation.MULTIPLY, ROW, literal(31))
        function.assign(OTHER, Operation.ADD, OTHER, COLUMN)
    found = function.solve()
    assert found.bounds(body, [ROW, COLUMN, OTHER], after=2).tolist() == [[0, 30], [0, 30], [0, 960]]


def test_narrowing_reaches_through_a_later_loop():
    function = Function()
    function.assign(LIMIT, Operation.MULTIPLY, literal(6), literal(7))
    with function.loop(ROW, literal(0), Comparison.LESS, LIMIT):
        pass
    with function.loop(COLUMN, literal(0), Comparison.LESS, ROW):
        pass
    assert function.solve().constants(function.node) == {ROW: 42, COLUMN: 42, LIMIT: 42}


def test_a_test_at_the_bottom_of_a_self_loop_bounds_its_top():
    assignments = [(0, ROW, Operation.COPY, literal(0), 0), (1, ROW, Operation.ADD, ROW, literal(2))]
    assignments.append((0, LIMIT, Operation.AND, LIMIT, literal(255)))
    found = integer_intervals(Graph.from_edges(2, [(0, 1), (1, 1)]), assignments, [(1, ROW, Comparison.LESS, LIMIT)])
    assert found.bounds(1, ROW).tolist() == [0, 254]


def test_a_loop_with_two_entries_is_bounded():
    graph = Graph.from_edges(3, [(0, 1), (0, 2), (1, 2), (2, 1)])
    assignments = [(0, ROW, Operation.COPY, literal(0), 0), (1, ROW, Operation.ADD, ROW, literal(1))]
    found = integer_intervals(graph, assignments, [(3, ROW, Comparison.LESS, literal(500))])
    assert found.bounds([1, 2], ROW).tolist() == [[0, 499], [0, 500]]


def test_repeated_edges_keep_their_own_conditions():
    conditions = [(0, ROW, Comparison.EQUAL, literal(3)), (1, literal(8), Comparison.EQUAL, ROW)]
    assert integer_intervals(Graph.from_edges(2, [(0, 1), (0, 1)]), [], conditions).bounds(1, ROW).tolist() == [3, 8]


def test_a_constant_survives_a_branch_that_is_never_taken():
    graph = Graph.from_edges(4, [(0, 1), (1, 2), (2, 1), (1, 1), (3, 1)])
    assignments = [(node, ROW, Operation.COPY, literal(node), 0) for node in (0, 2, 3)]
    found = integer_intervals(graph, assignments, [(1, ROW, Comparison.GREATER, literal(0))])
    assert (found.constants(1), found.reachable.tolist()) == ({ROW: 0}, [True, True, False, False])
    assert found.assigned.tolist() == [[0, 0], [GREATEST, LEAST], [GREATEST, LEAST]]


@pytest.mark.parametrize("sizes", [[], [0], [0, 2]])
def test_graphs_need_no_nodes_or_variables(sizes, device):
    found = integer_intervals(GraphBatch.from_edges(sizes, []), [], device=device)
    assert found.reachable.tolist() == [True, False][: sum(sizes)]
    assert found.bounds([], []).shape == found.assigned.shape == (0, 2)


def test_a_drawing_shows_what_is_known():
    batch = GraphBatch([Graph.from_edges(1, []), Graph.from_edges(3, [(0, 1)])])
    found = integer_intervals(batch, [(1, 0, Operation.AND, 2, literal(7)), (1, 1, Operation.COPY, literal(-4), 0)])
    labels = re.findall(r'label="(.*)"', found.to_dot(graph=1))
    assert labels == ["0", r"1\nx0 in [0, 7]\nx1 = -4", r"2\nunreachable"]


@pytest.mark.parametrize(
    ("assignments", "conditions", "message"),
    [
        ([(2, 0, Operation.COPY, 0, 0)], [], "nodes of `assignments`, row 0: 2 is out of range"),
        ([(0, literal(1), Operation.COPY, 0, 0)], [], "targets of `assignments`, row 0"),
        ([(0, 0, 99, 0, 0)], [], "operations of `assignments`, row 0: 99"),
        ([(0, 0, Operation.ADD, 0, -1)], [], r"-1 is no variable. For a constant, write `literal\(value\)`"),
        ([(0, 0, Operation.COPY, 0)], [], "rows of 5 integers"),
        ([], [(1, 0, Comparison.LESS, 0)], "edges of `conditions`, row 0: 1 is out of range"),
        ([], [(0, 0, 6, 0)], "comparisons of `conditions`, row 0: 6"),
    ],
)
def test_bad_facts_are_refused(assignments, conditions, message):
    with pytest.raises(hr.InputError, match=message):
        integer_intervals(Graph.from_edges(2, [(0, 1)]), assignments, conditions)


def test_bad_queries_are_refused():
    function, body = counted_loop()
    found = function.solve()
    with pytest.raises(hr.InputError, match="from 0 to 1, the number of assignments of node 2"):
        found.bounds(body, ROW, after=2)
    with pytest.raises(hr.InputError, match="`node` has 2, `operand` has 3"):
        found.bounds([0, 1], [0, 0, 0])
    with pytest.raises(hr.InputError, match="`node`, row 0: 9 is out of range"):
        found.constants(9)
    with pytest.raises(hr.InputError, match="does not fit 32 signed bits"):
        literal(2**31)


def test_states_too_large_for_the_device_are_refused_before_they_are_made():
    with pytest.raises(hr.LimitError, match=r"Graph 0 needs .* 1,000,000,001 variables"):
        integer_intervals(Graph.from_edges(2, []), [(0, 10**9, Operation.UNKNOWN, 0, 0)])
