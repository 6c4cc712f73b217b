"""Launches in which one invocation takes one whole graph."""

import numpy as np

from headrace import lang as hr
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.ops.arrays import Words
from headrace.ops.relations import Lists


@hr.struct
class Tasks:
    node_starts: hr.In[hr.u32]
    graphs: hr.In[hr.u32]
    """The graph of each invocation. If empty, they are taken in order."""


@hr.func
def own_graph(tasks: Tasks) -> tuple[hr.u32, hr.u32, hr.u32]:
    """This invocation's graph, and where its nodes start and end."""
    graph = tasks.graphs[hr.global_id()] if len(tasks.graphs) != 0 else hr.global_id()
    return graph, tasks.node_starts[graph], tasks.node_starts[graph + 1]


def one_per_graph(node_starts: Words, device: hr.Device) -> Tasks:
    # Lanes in lockstep should have like work, and the longest should not start last.
    order = np.argsort(~np.diff(node_starts), kind="stable").astype(np.uint32) if device.is_gpu else node_starts[:0]
    return Tasks(device.array(node_starts, copy=False), device.array(order, copy=False))


def neighbour_lists(graphs: PackedGraphs, direction: Direction, device: hr.Device) -> Lists:
    neighbours = graphs.neighbours(direction)
    return Lists(graphs.resident(neighbours.starts, device), graphs.resident(neighbours.values, device))
