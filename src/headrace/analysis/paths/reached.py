"""All that any source reaches along realisable paths, for those who need no witness and no source's name."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.flows import Flows
from headrace.analysis.paths.supergraph import Supergraph, distances
from headrace.ops.arrays import Mask, Words, where
from headrace.ops.relations import select


def reached_from(graph: Supergraph, sources: Words, device: hr.Device) -> Mask:
    """A node that is reached with no call pending is as good as a source, so no summary need pass through it.

    One plain search finds many of those, and in a large program that spares most of the summaries.
    """
    count = np.uint32(graph.node_count)
    # As in `Flows`, a node has a second copy for paths that are inside a call.
    down, up = np.array([[0], [count]], np.uint32), np.array([[count], [0]], np.uint32)
    outside = [graph._local, graph._returns[:2], graph._jumps, graph._calls[:2] + down]
    inside = [graph._local + count, graph._calls[:2] + count, graph._jumps + up]
    is_source = distances(2 * int(count), np.hstack(outside + inside), sources, device)[:count] >= 0
    relations = (graph._local, graph._calls, graph._returns, graph._jumps)
    rest = Supergraph(graph._procedure, *(select(edges, ~is_source[edges[1]]) for edges in relations))
    return Flows(rest, where(is_source), None, None, device).is_reached
