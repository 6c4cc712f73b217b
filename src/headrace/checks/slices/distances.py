"""How many dependences between lines lie between a slice's criteria and each of its lines."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.supergraph import InterproceduralGraph
from headrace.ops.arrays import NONE, Mask, Words
from headrace.ops.relations import Lists, Search, add_source, group, new_search


@hr.kernel
def _search_by_line(edges: Lists, sources: hr.In[hr.u32], line_count: hr.u32, search: Search) -> None:
    """One invocation searches breadth first over the lines, which are the first nodes. A step to any other is free.

    The lines wait at the front of the queue. The free nodes that one of them leads to are a stack behind those.
    """
    tail = 0
    for row in range(len(sources)):
        tail = add_source(search, tail, sources[row])
    head, top = 0, line_count
    while head < tail or top > line_count:
        node = search.queue[top - 1 if top > line_count else head]
        if top > line_count:
            top -= 1
        else:
            head += 1
        for edge in range(edges.starts[node], edges.starts[node + 1]):
            target = edges.values[edge]
            if search.levels[target] != NONE:
                continue
            if target < line_count:
                search.levels[target], search.queue[tail] = search.levels[node] + 1, target
                tail += 1
            else:
                search.levels[target], search.queue[top] = search.levels[node], target
                top += 1


def line_distances(
    graph: InterproceduralGraph, is_kept: Mask, line_of: Words, criteria: Words, line_count: int
) -> tuple[Words, Words]:
    """The distance of each line, and of each node that `line_of` gives no line. It is `NONE` outside the slice.

    The kept nodes of a line count as one, as a reader sees them. So the argument of a call is one step from its result.
    """
    count = line_count + graph.node_count
    merged = np.where(line_of != NONE, line_of, np.arange(line_count, count, dtype=np.uint32))
    source, target = np.hstack([edges[:2] for edges in graph.tables])
    is_inside = is_kept.take(source) & is_kept.take(target)
    edges, search = group(count, merged[source[is_inside]], merged[target[is_inside]]), new_search(count)
    _search_by_line.launch(Lists(edges.starts, edges.values), criteria, line_count, search, threads=1, device="cpu")
    levels = np.asarray(search.levels)
    return levels[:line_count], levels[line_count:]
