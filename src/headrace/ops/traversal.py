"""Searches of one graph in CSR form."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.ops.arrays import NONE, Words
from headrace.ops.call import Call, Input
from headrace.ops.conversion import Values
from headrace.ops.csr import CSR_RULE, checked_csr, find_bad_start, sample_csr
from headrace.ops.declaration import array_op
from headrace.ops.graph import FRONTIER_KERNELS, Edges, spread_queries
from headrace.ops.radix import number_rows
from headrace.ops.samples import Draw

_SEGMENT = 32
"""The most edges in one entry of the queue, so that a hub is spread over many invocations."""
_LIMITS = f"{CSR_RULE} Targets and sources must be nodes."


@hr.struct
class _Search:
    starts: hr.In[hr.u32]
    targets: hr.In[hr.u32]
    levels: hr.Out[hr.u32]
    queue: hr.Out[hr.u32]
    """Pairs of a node and the first edge of a segment. A node joins once, so one level's entries follow another's."""
    tail: hr.Out[hr.u32]


@hr.func
def _visit(search: _Search, node: hr.u32, level: hr.u32) -> None:
    if hr.atomic_load(search.levels, node) != NONE or hr.atomic_min(search.levels, node, level) != NONE:
        return
    first, last = search.starts[node], search.starts[node + 1]
    slot = hr.atomic_add(search.tail, 0, (last - first + _SEGMENT - 1) // _SEGMENT)
    for edge in range(first, last, _SEGMENT):
        search.queue[2 * slot] = node
        search.queue[2 * slot + 1] = edge
        slot += 1


@hr.kernel
def _visit_sources(search: _Search, sources: hr.In[hr.u32]) -> None:
    """One invocation takes one source."""
    _visit(search, sources[hr.global_id()], 0)


@hr.kernel
def _visit_level(search: _Search, head: hr.u32, level: hr.u32) -> None:
    """One invocation follows the edges of one entry of the queue."""
    entry = 2 * (head + hr.global_id())
    node, first = search.queue[entry], search.queue[entry + 1]
    for edge in range(first, min(first + _SEGMENT, search.starts[node + 1])):
        _visit(search, search.targets[edge], level)


@hr.kernel
def _visit_in_order(
    starts: hr.In[hr.u32], targets: hr.In[hr.u32], sources: hr.In[hr.u32], levels: hr.Out[hr.u32], queue: hr.Out[hr.u32]
) -> None:
    """One invocation searches the whole graph, with no atomics and no launch per level."""
    head, tail = 0, 0
    for row in range(len(sources)):
        if levels[sources[row]] == NONE:
            levels[sources[row]] = 0
            queue[tail] = sources[row]
            tail += 1
    while head < tail:
        node = queue[head]
        head += 1
        for edge in range(starts[node], starts[node + 1]):
            if levels[targets[edge]] == NONE:
                levels[targets[edge]] = levels[node] + 1
                queue[tail] = targets[edge]
                tail += 1


def _visit_by_levels(call: Call, starts: hr.Array, targets: hr.Array, sources: hr.Array, levels: hr.Array) -> None:
    count = call.scratch(1, fill=0)
    search = _Search(starts, targets, levels, call.scratch(2 * (levels.size + targets.size // _SEGMENT)), count)
    call.launch(_visit_sources, search, sources, threads=sources.size)
    head, level = 0, 1
    while (tail := int(call.read(count)[0])) > head:
        call.launch(_visit_level, search, head, level, threads=tail - head)
        head, level = tail, level + 1


def _levels(starts: Words, targets: Words, sources: Words) -> NDArray[np.int32]:
    levels, queue = np.full(len(starts) - 1, -1, np.int32), deque((source, 0) for source in sources.tolist())
    while queue:
        node, level = queue.popleft()
        if levels[node] < 0:
            levels[node] = level
            queue.extend((target, level + 1) for target in targets[starts[node] : starts[node + 1]].tolist())
    return levels


def _reached(starts: Words, targets: Words, sources: Words) -> Words:
    rows = np.zeros((len(starts) - 1, -(-len(sources) // 32)), np.uint32)
    for query in range(len(sources)):
        rows[_levels(starts, targets, sources[query : query + 1]) >= 0, query // 32] |= 1 << query % 32
    return rows


def _sample_search(draw: Draw, source_count: int) -> tuple[Words, Words, Words]:
    starts, targets = sample_csr(draw)
    return starts, targets, draw.indices(len(starts) - 1, source_count)


@array_op(
    "graph.bfs_levels",
    "(starts: u32[], targets: u32[], sources: u32[]) -> (levels: i32[])",
    reference=_levels,
    kernels=[_visit_in_order, _visit_sources, _visit_level, find_bad_start],
    sample=lambda draw: _sample_search(draw, 4),
    limits=f"{_LIMITS} A GPU takes a launch per level.",
)
def bfs_levels(
    starts: Input, targets: Input, sources: Input, *, out: Values | None = None, device: hr.DeviceLike = None
) -> Values:
    """For each node of a CSR graph, the fewest edges on a path from any of the sources; -1 if there is no path."""
    call = Call(device, starts, targets, sources, out=out)
    bounds, ends = checked_csr(call, starts, targets)
    seeds = call.indices(sources, bounds.size - 1, "`sources`")
    result = call.output(bounds.size - 1, np.int32, out)
    call.fill(levels := result.view(dtype=np.uint32), NONE)
    if call.device.is_gpu:
        _visit_by_levels(call, bounds, ends, seeds, levels)
    else:
        call.launch(_visit_in_order, bounds, ends, seeds, levels, call.scratch(levels.size), threads=1)
    return call.result(result)


@array_op(
    "graph.reachability",
    "(starts: u32[], targets: u32[], sources: u32[]) -> (rows: u32[,])",
    reference=_reached,
    kernels=[*FRONTIER_KERNELS, number_rows, find_bad_start],
    sample=lambda draw: _sample_search(draw, 35),
    limits=f"{_LIMITS} The result takes a word per node for each 32 sources, and must fit one array of the device.",
)
def reachability(
    starts: Input, targets: Input, sources: Input, *, out: Values | None = None, device: hr.DeviceLike = None
) -> Values:
    """A bitset per node of a CSR graph, with bit `q` set if `sources[q]` reaches it. A node reaches itself."""
    call = Call(device, starts, targets, sources, out=out)
    bounds, ends = checked_csr(call, starts, targets)
    seeds = call.indices(sources, bounds.size - 1, "`sources`")
    rows, queries = call.output((bounds.size - 1, -(-seeds.size // 32)), np.uint32, out), call.scratch(seeds.size)
    call.launch(number_rows, queries, threads=queries.size)
    call.fill(rows, 0)
    spread_queries(call, Edges(bounds, ends, call.scratch(0), 0), queries, seeds, rows)
    return call.result(rows)
