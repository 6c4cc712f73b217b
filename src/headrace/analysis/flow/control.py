"""Control dependence, which is the dominance frontier of the reversed graph."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.dominance import immediate_post_dominators
from headrace.analysis.flow.frontiers import frontier_pairs
from headrace.analysis.flow.node_results import NodeRelation, ascending_values, listed
from headrace.analysis.soundness import Bound, declared, declares
from headrace.backends.selection import device_for
from headrace.graphs.graph import Direction, Graph, GraphBatch, PackedGraphs, packed
from headrace.ops.arrays import Words, owners
from headrace.ops.relations import group


def control_pairs(graphs: PackedGraphs, device: hr.Device) -> Words:
    """Branching nodes in ascending order, then the nodes that depend on them, each pair once.

    The exit of an endless loop counts as a branch, even if it has one successor.
    """
    # depends(B, N) :- edge(B, S), post_dominates(N, S), !strictly_post_dominates(N, B).
    return frontier_pairs(graphs, immediate_post_dominators(graphs, device), device, Direction.BACKWARD)[::-1].copy()


class ControlDependence(NodeRelation):
    def __init__(self, given: Graph | GraphBatch, relation: Words, device: hr.Device) -> None:
        super().__init__(given, declared(control_dependence), device.name)
        count, (branch, node) = self._graphs.node_count, relation
        self._branches = group(count, node, branch)
        self._dependents = group(count, self._branches.values, owners(self._branches.starts))
        self.pairs: Words = np.stack([branch, self._dependents.values], axis=1)
        """(branching node, node that depends on it) rows, in ascending order."""

    def branches(self, node: int) -> Words:
        """The nodes that directly decide whether this one runs."""
        return ascending_values(self._branches, self._node(node))

    def dependents(self, branch: int) -> Words:
        return ascending_values(self._dependents, self._node(branch, "`branch`"))

    def _note(self, node: int, name_of: dict[int, str]) -> str:
        return listed("depends on", self.branches(node), name_of)


@declares(Bound.EXACT, "the control dependences in the graph, once each endless loop has an exit")
def control_dependence(graph_or_batch: Graph | GraphBatch, *, device: hr.DeviceLike = None) -> ControlDependence:
    """A node depends on a branch if it post-dominates one of the branch's successors, but not strictly the branch."""
    target = device_for(device)
    return ControlDependence(graph_or_batch, control_pairs(packed(graph_or_batch), target), target)
