"""The stretch of a graph's order outside which a column has nothing to do."""

import numpy as np

from headrace.graphs.graph import PackedGraphs
from headrace.graphs.shards import Bits
from headrace.ops.arrays import NONE, Words, owners, where


def windows(graphs: PackedGraphs, bits: Bits, *relations: Words) -> Words:
    """Per column, the bounds in reverse postorder of all paths between the nodes that its (atom, node) pairs name.

    Without them, a function with many short-lived bits costs its bits times its nodes.
    """
    position = np.empty(graphs.node_count, np.uint32)
    position[graphs.ordering[0]] = np.arange(graphs.node_count, dtype=np.uint32)
    # A path can leave a stretch and come back only if an edge leads backwards across one of its ends.
    sources, targets = position.take(graphs.edges)
    is_backward, size = targets < sources, graphs.node_count + 1
    opened, closed = (np.bincount(ends[is_backward] + 1, minlength=size) for ends in (targets, sources))
    cuts = where(np.cumsum(opened - closed) == 0)

    atoms, nodes = np.concatenate(relations, axis=1)
    has_bit = bits.of_atom[atoms] != NONE
    columns, stretches = bits.of_atom[atoms[has_bit]] // 32, owners(cuts)[position[nodes[has_bit]]]
    first, last = np.full(bits.column_count, graphs.node_count, np.uint32), np.zeros(bits.column_count, np.uint32)
    np.minimum.at(first, columns, cuts[stretches])
    np.maximum.at(last, columns, cuts[stretches + 1])
    return np.stack([np.minimum(first, last), last])
