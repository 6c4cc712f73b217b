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
from headrace.graphs.graph import Direction, Graph, GraphBatch, PackedGraphs, packed
from headrace.graphs.tasks import Tasks, neighbour_lists, one_per_graph, own_graph
from headrace.ops.arrays import NONE, Mask, Words, integers, mask_of, range_advice
from headrace.ops.relations import Lists

_UNSEEN = 0


@hr.struct
class _Search:
    """`number` is a node's place in depth-first order. The rest are indexed by such numbers, and hold them."""

    number: hr.Out[hr.u32]
    node: hr.Out[hr.u32]
    ancestor: hr.Out[hr.u32]
    """At first the parent in the search. It moves up as paths are halved."""
    best: hr.Out[hr.u32]
    """What has the least semidominator on the path from here up to, but without, the ancestor."""
    semidominator: hr.Out[hr.u32]
    bucket: hr.Out[hr.u32]
    """The head of the list of those that this one semidominates."""
    link: hr.Out[hr.u32]
    """In turn: the next edge to search, the next in its bucket, and the dominator."""


@hr.func
def _visit(search: _Search, edges: Lists, node: hr.u32, number: hr.u32, parent: hr.u32) -> None:
    search.number[node], search.node[number], search.ancestor[number] = number, node, parent
    search.best[number], search.semidominator[number] = number, number
    search.bucket[number], search.link[number] = NONE, edges.starts[node]


@hr.func
def _number_from(search: _Search, edges: Lists, root: hr.u32, virtual_root: hr.u32, unused: hr.u32) -> hr.u32:
    """Numbers what is new among all that `root` reaches, and gives the next unused number."""
    _visit(search, edges, root, unused, virtual_root)
    current, following = unused, unused + 1
    while current != virtual_root:
        edge = search.link[current]
        if edge == edges.starts[search.node[current] + 1]:
            current = search.ancestor[current]
            continue
        search.link[current] = edge + 1
        if search.number[edges.values[edge]] == _UNSEEN:
            _visit(search, edges, edges.values[edge], following, current)
            current, following = following, following + 1
    return following


@hr.func
def _least_above(search: _Search, start: hr.u32, limit: hr.u32) -> hr.u32:
    """What has the least semidominator among `start` and its ancestors that are numbered after `limit`."""
    least, current = start, start
    while current > limit:
        above = search.ancestor[current]
        if above > limit:
            if search.semidominator[search.best[above]] < search.semidominator[search.best[current]]:
                search.best[current] = search.best[above]
            search.ancestor[current] = search.ancestor[above]
        if search.semidominator[search.best[current]] < search.semidominator[least]:
            least = search.best[current]
        current = search.ancestor[current]
    return least


@hr.kernel
def _lengauer_tarjan(
    tasks: Tasks, forward: Lists, backward: Lists, is_root: hr.In[hr.u8], search: _Search, result: hr.Out[hr.u32]
) -> None:
    """One invocation takes one graph."""
    graph, first, last = own_graph(tasks)
    virtual_root = first + graph
    end = virtual_root + 1
    for node in range(first, last):
        result[node] = NONE
        if is_root[node] != 0 and search.number[node] == _UNSEEN:
            end = _number_from(search, forward, node, virtual_root, end)

    for number in reversed(range(virtual_root + 1, end)):
        waiting = search.bucket[number]
        while waiting != NONE:
            least, following = _least_above(search, waiting, number), search.link[waiting]
            search.link[waiting] = least if search.semidominator[least] < number else number
            waiting = following
        node = search.node[number]
        semidominator = virtual_root if is_root[node] != 0 else search.ancestor[number]
        for edge in range(backward.starts[node], backward.starts[node + 1]):
            source = search.number[backward.values[edge]]
            if source != _UNSEEN:
                semidominator = min(semidominator, search.semidominator[_least_above(search, source, number)])
        search.semidominator[number] = semidominator
        if semidominator == virtual_root or semidominator == search.ancestor[number]:
            search.link[number] = semidominator
        else:
            search.link[number], search.bucket[semidominator] = search.bucket[semidominator], number

    for number in range(virtual_root + 1, end):
        if search.link[number] != search.semidominator[number]:
            search.link[number] = search.link[search.link[number]]
        dominator = search.link[number]
        result[search.node[number]] = search.node[number if dominator == virtual_root else dominator]


def _from_roots(graphs: PackedGraphs, is_root: Mask, direction: Direction, device: hr.Device) -> Words:
    numbers = graphs.node_count + graphs.graph_count
    search = _Search(device.zeros(graphs.node_count), *(device.empty(numbers) for _ in range(6)))
    edges = (neighbour_lists(graphs, each, device) for each in (direction, direction.opposite))
    tasks, result = one_per_graph(graphs.node_starts, device), device.empty(graphs.node_count)
    _lengauer_tarjan.launch(tasks, *edges, is_root, search, result, threads=graphs.graph_count)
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
