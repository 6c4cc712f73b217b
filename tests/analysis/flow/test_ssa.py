import itertools

import numpy as np
import pytest

from headrace.analysis.flow.accesses import Accesses
from headrace.analysis.flow.ssa import static_single_assignment
from headrace.analysis.soundness import Bound, Soundness
from headrace.errors import InputError
from headrace.graphs import Graph, GraphBatch, shards

READ, WRITE = False, True


class Programs:
    """A batch of graphs with any edges at all, and accesses in no order."""

    def __init__(self, seed, sizes=(0, 1, 2, 3, 5, 0, 7, 9, 12, 16, 0), variables=4):
        rng = np.random.default_rng(seed)
        self.edges, self.rows, self.entries = [], [], []
        for size, last in zip(sizes, itertools.accumulate(sizes), strict=True):
            if size:
                first = last - size
                self.entries.append(first)
                self.edges += [(node, node + 1) for node in range(first, last - 1) if rng.random() < 0.85]
                self.edges += map(tuple, rng.integers(first, last, (rng.integers(size + 2), 2)).tolist())
                for _ in range(rng.integers(size * variables)):
                    self.rows.append((int(rng.integers(first, last)), int(rng.integers(variables)), rng.random() < 0.4))
        self.rows = [self.rows[row] for row in rng.permutation(len(self.rows))]
        self.batch = GraphBatch.from_edges(sizes, self.edges)
        self.successors = {node: [b for a, b in self.edges if a == node] for node in range(sum(sizes))}
        self.at = {node: [row for row, each in enumerate(self.rows) if each[0] == node] for node in self.successors}

    def convert(self, device):
        return static_single_assignment(self.batch, Accesses(*zip(*self.rows, strict=True)), device=device)

    def reached(self, start, without=None):
        seen, pending = set(), [start]
        while pending:
            if (node := pending.pop()) not in seen and node != without:
                seen.add(node)
                pending += self.successors[node]
        return seen

    def is_live(self, variable, start):
        seen, pending = set(), [start]
        while pending:
            if (node := pending.pop()) not in seen:
                seen.add(node)
                kinds = [self.rows[row][2] for row in self.at[node] if self.rows[row][1] == variable]
                if not kinds:
                    pending += self.successors[node]
                elif kinds[0] == READ:
                    return True
        return False

    def textbook_phis(self):
        """The iterated dominance frontier of each variable's writes, where it is live."""
        phis = set()
        for entry in self.entries:
            nodes = self.reached(entry)
            dominated = {node: nodes - self.reached(entry, without=node) for node in nodes}
            frontier = {
                node: {after for each in own for after in self.successors[each]} - (own - {node})
                for node, own in dominated.items()
            }
            for variable in {row[1] for row in self.rows}:
                writers = {node for node, own, kind in self.rows if (own, kind) == (variable, WRITE)} & nodes
                joins = set()
                while (grown := set().union(*(frontier[node] for node in writers | joins))) != joins:
                    joins = grown
                phis |= {(node, variable) for node in joins if self.is_live(variable, node)}
        return sorted(phis)

    def run_both_forms(self, ssa, entry, rng):
        """Every write stores a number of its own, so a read can agree only by seeing the same execution of it."""
        operand = {(phi, source): value for phi, source, value in ssa.operands.tolist()}
        variables, values, fresh = {}, {-1: None}, itertools.count()
        previous, node = None, entry
        for _ in range(40):
            values |= {
                len(self.rows) + phi: None if previous is None else values[operand[phi, previous]]
                for phi in ssa.phis_at(node)
            }
            for row in self.at[node]:
                _, variable, kind = self.rows[row]
                if kind == WRITE:
                    variables[variable] = values[ssa.value[row]] = next(fresh)
                else:
                    assert values[ssa.value[row]] == variables.get(variable)
            if not self.successors[node]:
                return
            previous, node = node, self.successors[node][rng.integers(len(self.successors[node]))]

    def check(self, device):
        ssa, rng = self.convert(device), np.random.default_rng(0)
        phis = self.textbook_phis()
        assert list(zip(ssa.phi_node.tolist(), ssa.phi_variable.tolist(), strict=True)) == phis
        reached = set().union(*map(self.reached, self.entries))
        assert ssa.operands[:, :2].tolist() == [
            [phi, source]
            for phi, (node, _) in enumerate(phis)
            for source in sorted(reached)
            if node in self.successors[source]
        ]
        for row, (node, _, kind) in enumerate(self.rows):
            if kind == WRITE or node not in reached:
                assert ssa.value[row] == (row if kind == WRITE else -1)
        for entry in self.entries * 8:
            self.run_both_forms(ssa, entry, rng)


def convert(node_count, edges, rows):
    return static_single_assignment(Graph.from_edges(node_count, edges), Accesses(*zip(*rows, strict=True)))


DIAMOND = [(0, 1), (0, 2), (1, 3), (2, 3)]


def test_every_device_agrees_with_the_oracles(device):
    Programs(0).check(device)


@pytest.mark.parametrize("seed", range(1, 25))
def test_random_programs_keep_their_meaning_with_the_fewest_phis(seed):
    Programs(seed).check("cpu")


@pytest.mark.parametrize("budget", [1, 40, 1000])
def test_any_budget_gives_the_same_form(budget, monkeypatch):
    monkeypatch.setattr(shards, "DEFAULT_SHARD_WORDS", budget)
    Programs(3, sizes=(6, 14, 0, 9), variables=100).check("cpu")


def test_only_a_live_variable_gets_a_phi():
    ssa = convert(4, DIAMOND, [(1, 0, WRITE), (1, 1, WRITE), (2, 1, WRITE), (3, 1, WRITE), (3, 0, READ), (3, 1, READ)])
    assert ssa.value.tolist() == [0, 1, 2, 3, 6, 3]
    assert (list(ssa.phis_at(3)), list(ssa.phis_at(2)), ssa.phi_variable.tolist()) == ([0], [], [0])
    assert ssa.operands_of(0).tolist() == [[1, 0], [2, -1]]
    assert (ssa.reads_of(6).tolist(), ssa.reads_of(3).tolist(), ssa.reads_of(0).tolist()) == ([4], [5], [])


def test_an_entry_in_a_loop_gets_a_phi():
    ssa = convert(1, [(0, 0), (0, 0)], [(0, 0, READ), (0, 0, WRITE)])
    assert (ssa.value.tolist(), ssa.operands.tolist()) == ([2, 1], [[0, 0, 1]])


def test_unreachable_writes_make_no_phi():
    ssa = convert(3, [(0, 1), (2, 1)], [(0, 0, WRITE), (2, 0, WRITE), (2, 0, READ), (1, 0, READ)])
    assert (ssa.value.tolist(), len(ssa.phi_node), ssa.reads_of(-1).tolist()) == ([0, 1, -1, 0], 0, [2])


@pytest.mark.parametrize("sizes", [[], [0], [0, 2]])
def test_nothing_in_gives_nothing_out(sizes, device):
    ssa = static_single_assignment(GraphBatch.from_edges(sizes, []), Accesses([], [], []), device=device)
    assert (ssa.value.shape, ssa.phi_node.shape, ssa.operands.shape) == ((0,), (0,), (0, 3))


def test_a_drawing_uses_the_node_numbers_of_its_graph():
    batch = GraphBatch([Graph.from_edges(2, []), Graph.from_edges(4, DIAMOND)])
    ssa = static_single_assignment(batch, Accesses([0, 3, 5], [0, 0, 0], [WRITE, WRITE, READ]))
    dot = ssa.to_dot(graph=1)
    assert "x0.3 = phi(1: x0.1, 2: x0.undefined)" in dot
    assert "read x0.3" in dot
    with pytest.raises(InputError, match="Pick one with `graph=`"):
        ssa.to_dot()


def test_the_promise_follows_the_accesses():
    accesses = Accesses([0], [0], [READ], Soundness(Bound.OVER, "the accesses"))
    assert static_single_assignment(Graph.from_edges(1, []), accesses).soundness.bound == Bound.OVER


@pytest.mark.parametrize("query", ["phis_at", "operands_of", "reads_of"])
def test_a_query_out_of_range_is_refused(query):
    with pytest.raises(InputError, match="9 is out of range"):
        getattr(convert(4, DIAMOND, [(0, 0, READ)]), query)(9)
