"""Immediate dominators, by Lengauer and Tarjan's algorithm with path halving, in O(m log n) on any graph.

The search starts at a virtual root with an edge to each real one, so several exits need no copy of the graph.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import lang as hr
from headrace.analysis.soundness import Bound, declares
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.components import tarjan
from headrace.graphs.graph import Direction, Graph, GraphBatch, PackedGraphs, Tasks, one_per_graph, own_graph, packed
from headrace.ops.arrays import NONE, Mask, Words, integers, mask_of, range_advice
from headrace.ops.relations import Lists, distinct, group, select

_UNSEEN = 0


@hr.record
class _Vertex:
    """Vertices lie in depth-first order. The position of one is its node's number, by which the fields refer to it."""

    node: hr.u32
    ancestor: hr.u32
    """At first the parent in the search. It moves up as paths are halved."""
    best: hr.u32
    """What has the least semidominator on the path from here up to, but without, the ancestor."""
    semidominator: hr.u32
    bucket: hr.u32
    """The head of the list of those that this one semidominates."""
    link: hr.u32
    """In turn: the next edge to search, the next in its bucket, and the dominator."""


@hr.struct
class _Search:
    numbers: hr.Out[hr.u32]
    """Of each node."""
    vertices: hr.Out[_Vertex]
    """Each graph has one for its virtual root, then one for each node."""


def _new_search(graphs: PackedGraphs, device: hr.Device) -> _Search:
    words = (graphs.node_count + graphs.graph_count) * len(_Vertex.__annotations__)
    return _Search(device.zeros(graphs.node_count), device.empty(words))


@hr.func
def _number_from(edges: Lists, search: _Search, root: hr.u32, virtual_root: hr.u32, unused: hr.u32) -> hr.u32:
    """Numbers what is new among all that `root` reaches, depth first, and gives the next unused number."""
    search.numbers[root] = unused
    search.vertices[unused] = _Vertex(root, virtual_root, unused, unused, NONE, edges.starts[root])
    current, new = unused, unused + 1
    while current != virtual_root:
        vertex = search.vertices[current]
        if vertex.link == edges.starts[vertex.node + 1]:
            current = vertex.ancestor
            continue
        target = edges.values[vertex.link]
        vertex.link += 1
        if search.numbers[target] == _UNSEEN:
            search.numbers[target] = new
            search.vertices[new] = _Vertex(target, current, new, new, NONE, edges.starts[target])
            current, new = new, new + 1
    return new


@hr.func
def _lesser(vertices: hr.Out[_Vertex], one: hr.u32, other: hr.u32) -> hr.u32:
    return other if vertices[other].semidominator < vertices[one].semidominator else one


@hr.func
def _least_above(vertices: hr.Out[_Vertex], start: hr.u32, limit: hr.u32) -> hr.u32:
    """What has the least semidominator among `start` and its ancestors that are numbered after `limit`."""
    least, current = start, start
    while current > limit:
        vertex = vertices[current]
        if vertex.ancestor > limit:
            vertex.best = _lesser(vertices, vertex.best, vertices[vertex.ancestor].best)
            vertex.ancestor = vertices[vertex.ancestor].ancestor
        least, current = _lesser(vertices, least, vertex.best), vertex.ancestor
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
        if is_root[node] != 0 and search.numbers[node] == _UNSEEN:
            end = _number_from(forward, search, node, virtual_root, end)

    for number in reversed(range(virtual_root + 1, end)):
        vertex = search.vertices[number]
        waiting = vertex.bucket
        while waiting != NONE:
            least, following = _least_above(search.vertices, waiting, number), search.vertices[waiting].link
            search.vertices[waiting].link = least if search.vertices[least].semidominator < number else number
            waiting = following
        node, parent = vertex.node, vertex.ancestor
        semidominator = virtual_root if is_root[node] != 0 else parent
        for edge in range(backward.starts[node], backward.starts[node + 1]):
            source = search.numbers[backward.values[edge]]
            if source != _UNSEEN:
                least = _least_above(search.vertices, source, number)
                semidominator = min(semidominator, search.vertices[least].semidominator)
        vertex.semidominator, vertex.link = semidominator, semidominator
        if virtual_root < semidominator < parent:
            vertex.link, search.vertices[semidominator].bucket = search.vertices[semidominator].bucket, number

    for number in range(virtual_root + 1, end):
        vertex = search.vertices[number]
        if vertex.link != vertex.semidominator:
            vertex.link = search.vertices[vertex.link].link
        result[vertex.node] = search.vertices[number if vertex.link == virtual_root else vertex.link].node


def _from_roots(graphs: PackedGraphs, is_root: Mask, direction: Direction, device: hr.Device) -> Words:
    edges = (graphs.resident_lists(each, device) for each in (direction, direction.opposite))
    tasks, result = one_per_graph(graphs.node_starts, device), device.empty(graphs.node_count)
    _lengauer_tarjan.launch(tasks, *edges, is_root, _new_search(graphs, device), result, threads=graphs.graph_count)
    return result.numpy(copy=False)


@hr.kernel
def _mark_last_found(
    tasks: Tasks, edges: Lists, is_closed: hr.In[hr.u8], search: _Search, is_exit: hr.Out[hr.u8]
) -> None:
    """One invocation searches each closed component of one graph."""
    graph, first, last = own_graph(tasks)
    for root in range(first, last):
        if is_closed[root] != 0 and search.numbers[root] == _UNSEEN:
            end = _number_from(edges, search, root, first + graph, first + graph + 1)
            is_exit[search.vertices[end - 1].node] = 1


def _exits(graphs: PackedGraphs, device: hr.Device) -> Mask:
    """The nodes that lead to the virtual exit: one in each strongly connected component that no edge leaves.

    Such a closed component is a node without successors, or an endless loop. Its exit is the last node that a
    depth-first search finds, from its lowest node and taking higher successors first. That is LLVM's choice for a loop
    that is entered at its lowest node. For other loops LLVM repeats the search from outside, in quadratic time.
    """
    count, successors = graphs.node_count, graphs.neighbours(Direction.FORWARD)
    component = tarjan(graphs.node_starts, successors, device)[0] + graphs.node_starts[graphs.graph_of]
    source, target = component.take(graphs.edges)
    is_closed, is_exit = ~mask_of(source[source != target], count).take(component), np.zeros(count, np.bool_)
    descending = group(count, *distinct(select(graphs.edges, is_closed.take(graphs.sources)))[:, ::-1].copy())
    tasks, edges = one_per_graph(graphs.node_starts, device), Lists(descending.starts, descending.values)
    _mark_last_found.launch(tasks, edges, is_closed, _new_search(graphs, device), is_exit, threads=graphs.graph_count)
    return is_exit


@hr.func
def parent_of(parents: hr.In[hr.u32], node: hr.u32) -> hr.u32:
    """`NONE` for a root, which may be given as its own parent."""
    return NONE if parents[node] == node else parents[node]


def immediate_dominators(graphs: PackedGraphs, entries: Words, device: hr.Device) -> Words:
    """An entry has itself, and an unreachable node `NONE`. There is one entry per graph; an empty one's is ignored."""
    is_entry = mask_of(entries[np.diff(graphs.node_starts) != 0], graphs.node_count)
    return _from_roots(graphs, is_entry, Direction.FORWARD, device)


def immediate_post_dominators(graphs: PackedGraphs, device: hr.Device) -> Words:
    """A node that only the virtual exit post-dominates has itself."""
    return _from_roots(graphs, _exits(graphs, device), Direction.BACKWARD, device)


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
