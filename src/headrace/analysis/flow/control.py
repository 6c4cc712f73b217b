"""Control dependence, which is the dominance frontier of the reversed graph."""

from headrace import lang as hr
from headrace.analysis.flow.dominance import immediate_post_dominators
from headrace.analysis.flow.frontiers import frontier_pairs
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.ops.arrays import Words


def control_pairs(graphs: PackedGraphs, device: hr.Device) -> Words:
    """Branching nodes in ascending order, then the nodes that depend on them, each pair once.

    The exit of an endless loop counts as a branch, even if it has one successor.
    """
    # depends(B, N) :- edge(B, S), post_dominates(N, S), !strictly_post_dominates(N, B).
    return frontier_pairs(graphs, immediate_post_dominators(graphs, device), device, Direction.BACKWARD)[::-1].copy()
