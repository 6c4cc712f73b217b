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
from headrace.ops.graph import LEVEL_KERNELS, REACH_KERNELS, Edges, frontier_levels, frontier_reach
from headrace.ops.radix import number_rows
from headrace.ops.relations import Lists, Search, search_from_all
from headrace.ops.samples import Draw

_LIMITS = f"{CSR_RULE} Targets and sources must be nodes."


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
    kernels=[search_from_all, *LEVEL_KERNELS, find_bad_start],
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
    levels = result.view(dtype=np.uint32)
    if call.device.is_gpu:
        frontier_levels(call, Edges(bounds, ends, call.scratch(0), 0), seeds, levels)
    else:
        call.fill(levels, NONE)
        search = Search(levels, call.scratch(levels.size), call.scratch(0))
        call.launch(search_from_all, Lists(bounds, ends), seeds, search, threads=1)
    return call.result(result)


@array_op(
    "graph.reachability",
    "(starts: u32[], targets: u32[], sources: u32[]) -> (rows: u32[,])",
    reference=_reached,
    kernels=[*REACH_KERNELS, number_rows, find_bad_start],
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
    frontier_reach(call, Edges(bounds, ends, call.scratch(0), 0), queries, seeds, rows)
    return call.result(rows)
