"""Collapses the cycles of the copy graph, and plans a wave over what is left."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.propagation import Wave
from headrace.graphs.components import components_of
from headrace.ops.arrays import NONE, Words, starts_of, where
from headrace.ops.relations import Lists, group, join, select


@hr.kernel
def _simplify(
    sources: Lists, levels: hr.Out[hr.u32], seen_by: hr.Out[hr.u32], kept: hr.Out[hr.u32], count: hr.Out[hr.u32]
) -> None:
    """Drops loops and repeated edges, and puts each node a level below those of its sources that have one."""
    written, half = 0, len(kept) // 2
    for node in range(len(levels)):
        seen_by[node] = node
        for edge in range(sources.starts[node], sources.starts[node + 1]):
            source = sources.values[edge]
            if seen_by[source] != node:
                seen_by[source] = node
                kept[written], kept[half + written] = source, node
                written += 1
                if levels[source] != 0:
                    levels[node] = max(levels[node], levels[source] + 1)
    count[0] = written


def condense(node_count: int, edges: Words) -> tuple[Words, int]:
    """The node that each becomes, and their number. Edges then lead to higher nodes, or are loops."""
    return components_of(group(node_count, edges[1], edges[0]))


def plan(node_count: int, edges: Words, receivers: Words) -> tuple[Words, Wave]:
    """The edges without repeats, and the wave from the receivers. Receiver `i` also reads slot `node_count + i`."""
    sources = group(node_count, edges[1], edges[0])
    levels, kept, count = np.zeros(node_count, np.uint32), np.empty_like(edges), np.zeros(1, np.uint32)
    levels[receivers] = 1
    seen_by = np.full(node_count, NONE, np.uint32)
    _simplify.launch(Lists(sources.starts, sources.values), levels, seen_by, kept, count, threads=1, device="cpu")
    edges = kept[:, : count[0]]

    moving = where(levels != 0)
    by_level = group(int(levels.max(initial=0)), levels[moving] - 1, moving)
    slots = node_count + np.arange(len(receivers), dtype=np.uint32)
    source, target = np.hstack([select(edges, levels[edges[0]] != 0), [slots, receivers]])
    reads = group(node_count, target, source)
    starts = starts_of(reads.counts[by_level.values])
    return edges, Wave(by_level.values, starts, join(reads, by_level.values)[0], by_level.starts)
