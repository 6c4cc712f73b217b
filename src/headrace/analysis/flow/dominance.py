"""Immediate dominators, by Lengauer and Tarjan's algorithm with path halving, in O(m log n) on any graph.

The search starts at a virtual root with an edge to each real one, so several exits need no copy of the graph.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import lang as hr
from headrace.analysis.flow.exits import exits
from headrace.analysis.soundness import Bound, declares
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.graph import Direction, Graph, GraphBatch, PackedGraphs, Tasks, one_per_graph, own_graph, packed
from headrace.ops.arrays import NONE, Mask, Words, integers, mask_of, range_advice
from headrace.ops.relations import Lists

_UNSEEN = 0

# Each node has a record of these fields. Records lie in depth-first order, and the offset of one is its node's number.
_NODE = 0
_ANCESTOR = 1
"""At first the parent in the search. It moves up as paths are halved."""
_BEST = 2
"""What has the least semidominator on the path from here up to, but without, the ancestor."""
_SEMIDOMINATOR = 3
_BUCKET = 4
"""The head of the list of those that this one semidominates."""
_LINK = 5
"""In turn: the next edge to search, the next in its bucket, and the dominator."""
_FIELDS = 6


@hr.func
def _visit(
    edges: Lists, numbers: hr.Out[hr.u32], records: hr.Out[hr.u32], node: hr.u32, number: hr.u32, parent: hr.u32
) -> None:
    numbers[node] = number
    records[number + _NODE], records[number + _ANCESTOR] = node, parent
    records[number + _BEST], records[number + _SEMIDOMINATOR] = number, number
    records[number + _BUCKET], records[number + _LINK] = NONE, edges.starts[node]


@hr.func
def _number_from(
    edges: Lists, numbers: hr.Out[hr.u32], records: hr.Out[hr.u32], root: hr.u32, virtual_root: hr.u32, unused: hr.u32
) -> hr.u32:
    """Numbers what is new among all that `root` reaches, and gives the next unused number."""
    _visit(edges, numbers, records, root, unused, virtual_root)
    current, following = unused, unused + _FIELDS
    while current != virtual_root:
        edge = records[current + _LINK]
        if edge == edges.starts[records[current + _NODE] + 1]:
            current = records[current + _ANCESTOR]
            continue
        records[current + _LINK] = edge + 1
        if numbers[edges.values[edge]] == _UNSEEN:
            _visit(edges, numbers, records, edges.values[edge], following, current)
            current, following = following, following + _FIELDS
    return following


@hr.func
def _lesser(records: hr.Out[hr.u32], one: hr.u32, other: hr.u32) -> hr.u32:
    return other if records[other + _SEMIDOMINATOR] < records[one + _SEMIDOMINATOR] else one


@hr.func
def _least_above(records: hr.Out[hr.u32], start: hr.u32, limit: hr.u32) -> hr.u32:
    """What has the least semidominator among `start` and its ancestors that are numbered after `limit`."""
    least, current = start, start
    while current > limit:
        above = records[current + _ANCESTOR]
        if above > limit:
            records[current + _BEST] = _lesser(records, records[current + _BEST], records[above + _BEST])
            records[current + _ANCESTOR] = records[above + _ANCESTOR]
        least, current = _lesser(records, least, records[current + _BEST]), records[current + _ANCESTOR]
    return least


@hr.kernel
def _lengauer_tarjan(
    tasks: Tasks,
    forward: Lists,
    backward: Lists,
    is_root: hr.In[hr.u8],
    numbers: hr.Out[hr.u32],
    records: hr.Out[hr.u32],
    result: hr.Out[hr.u32],
) -> None:
    """One invocation takes one graph."""
    graph, first, last = own_graph(tasks)
    virtual_root = (first + graph) * _FIELDS
    end = virtual_root + _FIELDS
    for node in range(first, last):
        result[node] = NONE
        if is_root[node] != 0 and numbers[node] == _UNSEEN:
            end = _number_from(forward, numbers, records, node, virtual_root, end)

    for number in reversed(range(virtual_root + _FIELDS, end, _FIELDS)):
        waiting = records[number + _BUCKET]
        while waiting != NONE:
            least, following = _least_above(records, waiting, number), records[waiting + _LINK]
            records[waiting + _LINK] = least if records[least + _SEMIDOMINATOR] < number else number
            waiting = following
        node, parent = records[number + _NODE], records[number + _ANCESTOR]
        semidominator = virtual_root if is_root[node] != 0 else parent
        for edge in range(backward.starts[node], backward.starts[node + 1]):
            source = numbers[backward.values[edge]]
            if source != _UNSEEN:
                semidominator = min(semidominator, records[_least_above(records, source, number) + _SEMIDOMINATOR])
        records[number + _SEMIDOMINATOR] = records[number + _LINK] = semidominator
        if virtual_root < semidominator < parent:
            records[number + _LINK], records[semidominator + _BUCKET] = records[semidominator + _BUCKET], number

    for number in range(virtual_root + _FIELDS, end, _FIELDS):
        dominator = records[number + _LINK]
        if dominator != records[number + _SEMIDOMINATOR]:
            dominator = records[number + _LINK] = records[dominator + _LINK]
        result[records[number + _NODE]] = records[(number if dominator == virtual_root else dominator) + _NODE]


def _from_roots(graphs: PackedGraphs, is_root: Mask, direction: Direction, device: hr.Device) -> Words:
    numbers, records = device.zeros(graphs.node_count), device.empty((graphs.node_count + graphs.graph_count) * _FIELDS)
    edges = (graphs.resident_lists(each, device) for each in (direction, direction.opposite))
    tasks, result = one_per_graph(graphs.node_starts, device), device.empty(graphs.node_count)
    _lengauer_tarjan.launch(tasks, *edges, is_root, numbers, records, result, threads=graphs.graph_count)
    return result.numpy(copy=False)


def immediate_dominators(graphs: PackedGraphs, entries: Words, device: hr.Device) -> Words:
    """An entry has itself, and an unreachable node `NONE`. There is one entry per graph; an empty one's is ignored."""
    is_entry = mask_of(entries[np.diff(graphs.node_starts) != 0], graphs.node_count)
    return _from_roots(graphs, is_entry, Direction.FORWARD, device)


def immediate_post_dominators(graphs: PackedGraphs, device: hr.Device) -> Words:
    """A node that only the virtual exit post-dominates has itself."""
    return _from_roots(graphs, exits(graphs, device), Direction.BACKWARD, device)


def checked_entries(graphs: PackedGraphs, entry: ArrayLike) -> Words:
    """The batch-wide entries, from one for all graphs or one for each, in their own numbers."""
    is_shared = np.isscalar(entry) or getattr(entry, "ndim", None) == 0
    given = integers([entry] if is_shared else entry, "`entry`")
    if not is_shared and len(given) != graphs.graph_count:
        raise InputError(
            f"`entry` has {len(given)} nodes for {graphs.graph_count} graphs. Give one node, or one for each graph."
        )
    counts = np.diff(graphs.node_starts)
    own = np.broadcast_to(given, counts.shape)
    for graph in np.flatnonzero(((own < 0) | (own >= counts)) & (counts != 0))[:1]:
        raise InputError(
            f"`entry` of graph {graph}: node {own[graph]} is out of range. {range_advice(int(counts[graph]))}"
        )
    return graphs.node_starts[:-1] + own.astype(np.uint32)


@declares(Bound.EXACT, "the dominators in the graph")
def dominators(
    graph_or_batch: Graph | GraphBatch, entry: ArrayLike = 0, *, device: hr.DeviceLike = None
) -> NDArray[np.int32]:
    """Each node's immediate dominator. The entry has itself, and a node that it does not reach has -1.

    A batch takes one entry for all graphs or one for each, and gives one flat array. Entries and dominators are in each
    graph's own node numbers.
    """
    graphs = packed(graph_or_batch)
    found = immediate_dominators(graphs, checked_entries(graphs, entry), device_for(device))
    return np.where(found == NONE, found, found - graphs.node_starts[graphs.graph_of]).view(np.int32)
