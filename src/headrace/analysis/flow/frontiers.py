"""Dominance frontiers, and control dependence, which is the dominance frontier of the reversed graph.

Both take time that is linear in the edges and the pairs found.
"""

import numpy as np
from numpy.typing import ArrayLike

from headrace import lang as hr
from headrace.analysis.flow.dominance import checked_entries, immediate_dominators, immediate_post_dominators, parent_of
from headrace.analysis.flow.results import NamedResult
from headrace.analysis.soundness import Bound, declared, declares
from headrace.backends.selection import device_for
from headrace.errors import LimitError
from headrace.graphs.graph import Direction, Graph, GraphBatch, PackedGraphs, Tasks, one_per_graph, own_graph, packed
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import NONE, Words, owners, starts_of
from headrace.ops.relations import Lists, group


@hr.struct
class _Pairs:
    """The nodes whose frontier holds `m` go to `nodes[starts[m]:]`. With no room there, they are only counted."""

    counts: hr.Out[hr.u32]
    starts: hr.In[hr.u32]
    nodes: hr.Out[hr.u32]
    most: hr.u32


@hr.kernel
def _climb(tasks: Tasks, sources: Lists, dominators: hr.In[hr.u32], seen_by: hr.Out[hr.u32], pairs: _Pairs) -> None:
    """One invocation takes one graph, and gives up once it has too many pairs."""
    # frontier(N, M) :- edge(P, M), dominates(N, P), !strictly_dominates(N, M).
    _, first, last = own_graph(tasks)
    total = 0
    for member in range(first, last):
        count, stop = 0, parent_of(dominators, member)
        for edge in range(sources.starts[member], sources.starts[member + 1]):
            node = sources.values[edge]
            while node != stop and dominators[node] != NONE and seen_by[node] != member + 1:
                seen_by[node] = member + 1
                if len(pairs.nodes) != 0:
                    pairs.nodes[pairs.starts[member] + count] = node
                count += 1
                node = parent_of(dominators, node)
        pairs.counts[member] = count
        total += count
        if total > pairs.most:
            return


def frontier_pairs(
    graphs: PackedGraphs, dominators: Words, device: hr.Device, direction: Direction = Direction.FORWARD
) -> Words:
    """Nodes, then members of their frontiers: each pair once, ordered by member. Backward takes post-dominators."""
    tasks, sources = one_per_graph(graphs.node_starts, device), graphs.resident_lists(direction.opposite, device)
    tree, counts = device.array(dominators, copy=False), device.zeros(graphs.node_count)
    most = min(device.max_array_bytes // 4, MAX_ELEMENTS // 2)

    def climb(starts: Words, room: int) -> Words:
        nodes, seen_by = device.empty(room), device.zeros(graphs.node_count)
        _climb.launch(tasks, sources, tree, seen_by, _Pairs(counts, starts, nodes, most), threads=graphs.graph_count)
        return nodes.numpy(copy=False)

    climb(dominators[:0], 0)
    found = counts.numpy()
    if found.sum(dtype=np.uint64) > most:
        raise LimitError(f"The frontiers hold more than {most:,} pairs, the limit on {device.name}. Split the input.")
    starts = starts_of(found)
    return np.stack([climb(starts, int(starts[-1])), owners(starts)])


def _listed(title: str, nodes: Words, name_of: dict[int, str]) -> str:
    return f"{title} {', '.join(name_of[node] for node in nodes.tolist())}" if len(nodes) else ""


class Frontiers(NamedResult):
    def __init__(self, given: Graph | GraphBatch, relation: Words, device: hr.Device) -> None:
        super().__init__(given, declared(dominance_frontiers), device.name)
        self._members = group(self._graphs.node_count, *relation)
        self.pairs: Words = np.stack([owners(self._members.starts), self._members.values], axis=1)
        """(node, member of its frontier) rows, in ascending order."""

    def of(self, node: int) -> Words:
        return self._members.of(self._node(node)).copy()

    def _note(self, node: int, name_of: dict[int, str]) -> str:
        return _listed("frontier", self.of(node), name_of)


@declares(Bound.EXACT, "the dominance frontiers in the graph")
def dominance_frontiers(
    graph_or_batch: Graph | GraphBatch, entry: ArrayLike = 0, *, device: hr.DeviceLike = None
) -> Frontiers:
    """For each node, the nodes that it does not strictly dominate, but one of whose predecessors it dominates."""
    graphs, target = packed(graph_or_batch), device_for(device)
    dominators = immediate_dominators(graphs, checked_entries(graphs, entry), target)
    return Frontiers(graph_or_batch, frontier_pairs(graphs, dominators, target), target)


def control_pairs(graphs: PackedGraphs, device: hr.Device) -> Words:
    """Branching nodes in ascending order, then the nodes that depend on them, each pair once.

    The exit of an endless loop counts as a branch, even if it has one successor.
    """
    # depends(B, N) :- edge(B, S), post_dominates(N, S), !strictly_post_dominates(N, B).
    return frontier_pairs(graphs, immediate_post_dominators(graphs, device), device, Direction.BACKWARD)[::-1].copy()


class ControlDependence(NamedResult):
    def __init__(self, given: Graph | GraphBatch, relation: Words, device: hr.Device) -> None:
        super().__init__(given, declared(control_dependence), device.name)
        count, (branch, node) = self._graphs.node_count, relation
        self._branches = group(count, node, branch)
        self._dependents = group(count, self._branches.values, owners(self._branches.starts))
        self.pairs: Words = np.stack([branch, self._dependents.values], axis=1)
        """(branching node, node that depends on it) rows, in ascending order."""

    def branches(self, node: int) -> Words:
        """The nodes that directly decide whether this one runs."""
        return self._branches.of(self._node(node)).copy()

    def dependents(self, branch: int) -> Words:
        return self._dependents.of(self._node(branch, "`branch`")).copy()

    def _note(self, node: int, name_of: dict[int, str]) -> str:
        return _listed("depends on", self.branches(node), name_of)


@declares(Bound.EXACT, "the control dependences in the graph, once each endless loop has an exit")
def control_dependence(graph_or_batch: Graph | GraphBatch, *, device: hr.DeviceLike = None) -> ControlDependence:
    """A node depends on a branch if it post-dominates one of the branch's successors, but not strictly the branch."""
    target = device_for(device)
    return ControlDependence(graph_or_batch, control_pairs(packed(graph_or_batch), target), target)
