"""The parallel breadth-first search: rounds over a frontier whose buffers stay on the device.

It is for GPUs and for large graphs. Everything else takes the sequential search of `relations.py`.
"""

from collections.abc import Callable, Iterator

import numpy as np

from headrace import lang as hr
from headrace.ops.call import Call

_SEGMENT = 64
"""The most edges in one entry of the frontier, so that a hub is spread over many invocations."""
_NARROW_FRONTIER = 4096
_LONGEST_CHASE = 512
_WIDE_SHARE = 16
"""A frontier is wide past one in this many nodes."""
_PULLED_NODES = 1024
_COUNTERS = 3
"""A round reads one, adds to the next, and clears the last."""
_MOST_ROUNDS_AHEAD = 32
_THREADS_AHEAD = 1 << 16
"""For a round whose size the host has not seen."""


@hr.struct
class Edges:
    """A graph in CSR form. With no kinds every edge counts, and otherwise those with an allowed kind."""

    starts: hr.In[hr.u32]
    targets: hr.In[hr.u32]
    kinds: hr.In[hr.u32]
    allowed: hr.u32


@hr.func
def is_allowed(edges: Edges, edge: hr.u32) -> bool:
    return len(edges.kinds) == 0 or edges.kinds[edge] & edges.allowed != 0


@hr.record
class _Segment:
    node: hr.u32
    first_edge: hr.u32


@hr.struct
class _Frontier:
    entries: hr.Out[_Segment]
    state: hr.Out[hr.u32]
    """The numbers of entries of three rounds in turn; then, per node, the last round that it was queued for."""
    round: hr.u32


@hr.func
def _enqueue(edges: Edges, frontier: _Frontier, node: hr.u32) -> None:
    first, last = edges.starts[node], edges.starts[node + 1]
    if hr.atomic_exchange(frontier.state, _COUNTERS + node, frontier.round) == frontier.round or first == last:
        return
    slot = hr.atomic_add(frontier.state, frontier.round % _COUNTERS, (last - first + _SEGMENT - 1) // _SEGMENT)
    for edge in range(first, last, _SEGMENT):
        frontier.entries[slot] = _Segment(node, edge)
        slot += 1


@hr.func
def _clear_next_counter(frontier: _Frontier) -> None:
    if hr.global_id() == 0:
        hr.atomic_exchange(frontier.state, (frontier.round + 1) % _COUNTERS, 0)


@hr.kernel
def _seed(
    edges: Edges, queries: hr.In[hr.u32], nodes: hr.In[hr.u32], width: hr.u32, rows: hr.Out[hr.u32], frontier: _Frontier
) -> None:
    """One invocation takes one source of one query."""
    query, node = queries[hr.global_id()], nodes[hr.global_id()]
    hr.atomic_or(rows, node * width + query // 32, 1 << query)
    _enqueue(edges, frontier, node)


@hr.func
def _push_segment(
    edges: Edges, node: hr.u32, first: hr.u32, width: hr.u32, chase: hr.u32, rows: hr.Out[hr.u32], frontier: _Frontier
) -> None:
    """Pushes a node's bits along one segment, then follows one changed node up to `chase` times."""
    for step in range(chase + 1):
        followed = node
        for edge in range(first, min(first + _SEGMENT, edges.starts[node + 1])):
            if not is_allowed(edges, edge):
                continue
            target = edges.targets[edge]
            changed = False
            for word in range(width):
                bits = hr.atomic_load(rows, node * width + word)
                if bits & ~hr.atomic_load(rows, target * width + word) != 0:
                    changed |= bits & ~hr.atomic_or(rows, target * width + word, bits) != 0
            if not changed:
                continue
            if step < chase and followed == node and 0 < edges.starts[target + 1] - edges.starts[target] <= _SEGMENT:
                followed = target
            else:
                _enqueue(edges, frontier, target)
        if followed == node:
            return
        node, first = followed, edges.starts[followed]


@hr.kernel
def _push(
    edges: Edges,
    current: hr.In[_Segment],
    stride: hr.u32,
    width: hr.u32,
    chase: hr.u32,
    rows: hr.Out[hr.u32],
    frontier: _Frontier,
) -> None:
    """One of `stride` invocations takes every such entry."""
    _clear_next_counter(frontier)
    for entry in range(hr.global_id(), hr.atomic_load(frontier.state, (frontier.round - 1) % _COUNTERS), stride):
        _push_segment(edges, current[entry].node, current[entry].first_edge, width, chase, rows, frontier)


@hr.kernel
def _pull(against: Edges, width: hr.u32, rows: hr.Out[hr.u32], changed: hr.Out[hr.u8], count: hr.Out[hr.u32]) -> None:
    """One invocation gathers the bits of a run of nodes from their predecessors."""
    first, total = hr.global_id() * _PULLED_NODES, 0
    for node in range(first, min(first + _PULLED_NODES, len(changed))):
        gained = 0
        for word in range(width):
            bits = 0
            for edge in range(against.starts[node], against.starts[node + 1]):
                if is_allowed(against, edge):
                    bits |= hr.atomic_load(rows, against.targets[edge] * width + word)
            if bits & ~hr.atomic_load(rows, node * width + word) != 0:
                hr.atomic_or(rows, node * width + word, bits)
                gained = 1
        changed[node] = gained
        total += gained
    hr.atomic_add(count, 0, total)


@hr.kernel
def _enqueue_changed(edges: Edges, changed: hr.In[hr.u8], frontier: _Frontier) -> None:
    """One invocation takes one node."""
    _clear_next_counter(frontier)
    if changed[hr.global_id()] != 0:
        _enqueue(edges, frontier, hr.global_id())


@hr.kernel
def _rounds_to_levels(state: hr.In[hr.u32], levels: hr.Out[hr.u32]) -> None:
    """One invocation takes one node. Sources are queued for round 1, and a node that never was gets `NONE`."""
    levels[hr.global_id()] = state[_COUNTERS + hr.global_id()] - 1


REACH_KERNELS = (_seed, _push)
LEVEL_KERNELS = (*REACH_KERNELS, _rounds_to_levels)


def _rounds(
    call: Call, edges: Edges, queries: hr.Array, nodes: hr.Array, rows: hr.Array, state: hr.Array
) -> Iterator[tuple[hr.Array, int, _Frontier, int]]:
    """For each round: its entries, threads for them, the frontier that the caller fills, and the last size seen."""
    node_count, width = rows.shape
    current, following = (call.scratch(2 * (node_count + len(edges.targets) // _SEGMENT)) for _ in range(2))
    call.launch(_seed, edges, queries, nodes, width, rows, _Frontier(current, state, 1), threads=len(nodes))
    number = 1
    while size := int(call.read(state, _COUNTERS)[number % _COUNTERS]):
        # A GPU finishes a narrow round sooner than it can report. Rounds past the last do nothing, and stay a fraction.
        ahead = min(number // 4, _MOST_ROUNDS_AHEAD) if call.device.is_gpu and size < _NARROW_FRONTIER else 0
        for threads in (size, *[min(_THREADS_AHEAD, current.size // 2)] * ahead):
            number += 1
            yield current, threads, _Frontier(following, state, number), size
            current, following = following, current


def frontier_levels(call: Call, edges: Edges, sources: hr.Array, levels: hr.Array) -> None:
    """Gives each node its distance from the sources, or `NONE`."""
    # With one bit and no chasing, a node is queued just once: in the round after its nearest predecessor.
    seen, state = call.scratch(levels.size, fill=0), call.scratch(_COUNTERS + levels.size, fill=0)
    one_query = call.scratch(sources.size, fill=0)
    for entries, threads, frontier, _ in _rounds(call, edges, one_query, sources, seen.view((levels.size, 1)), state):
        call.launch(_push, edges, entries, threads, 1, 0, seen, frontier, threads=threads)
    call.launch(_rounds_to_levels, state, levels, threads=levels.size)


def frontier_reach(
    call: Call,
    edges: Edges,
    queries: hr.Array,
    nodes: hr.Array,
    rows: hr.Array,
    against: Callable[[], Edges] | None = None,
) -> None:
    """`rows` starts as zeros, with a row per node. Sets bit `queries[i]` wherever `nodes[i]` reaches.

    `against` gives the transposed graph, and is asked only if that will pay.
    """
    node_count, width = rows.shape
    state = call.scratch(_COUNTERS + node_count, fill=0)
    for entries, threads, frontier, size in _rounds(call, edges, queries, nodes, rows, state):
        # A core stalls on each push's branches and atomics, but overlaps the loads of a pull. A GPU hides those
        # stalls, and would instead wait for the one thread that pulls for a hub.
        if against and size > node_count // _WIDE_SHARE and not call.device.is_gpu:
            changed = _pull_while_wide(call, against(), rows)
            call.launch(_enqueue_changed, edges, changed, frontier, threads=node_count)
        else:
            # A deep graph would otherwise pay for a launch per level. Early rounds are narrow in shallow graphs too.
            chase = min(frontier.round // 8 * 8, _LONGEST_CHASE) if size < _NARROW_FRONTIER else 0
            call.launch(_push, edges, entries, threads, width, chase, rows, frontier, threads=threads)


def _pull_while_wide(call: Call, against: Edges, rows: hr.Array) -> hr.Array:
    """Gives the nodes that the last round changed. Only their edges can still carry anything."""
    node_count, width = rows.shape
    changed, count = call.scratch(node_count, np.uint8), call.scratch(1)
    while True:
        call.fill(count, 0)
        call.launch(_pull, against, width, rows, changed, count, threads=-(-node_count // _PULLED_NODES))
        if call.read(count)[0] <= node_count // _WIDE_SHARE:
            return changed
