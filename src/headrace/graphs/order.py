"""Reverse postorder, in which a forward sweep crosses every edge but those that close a loop."""

from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.ops.arrays import Mask, Words, mask_of
from headrace.ops.relations import Lists, Multimap

_UNSEEN, _OPEN, _FINISHED = range(3)


class Ordering(NamedTuple):
    nodes: Words
    """Those of each graph in reverse postorder."""
    is_cyclic: Mask
    """For each graph."""

    def positions(self) -> Words:
        """Each node's place in `nodes`."""
        positions = np.empty_like(self.nodes)
        positions[self.nodes] = np.arange(len(positions), dtype=np.uint32)
        return positions


@hr.kernel
def _depth_first(
    node_starts: hr.In[hr.u32],
    edges: Lists,
    has_predecessor: hr.In[hr.u8],
    state: hr.Out[hr.u8],
    next_edge: hr.Out[hr.u32],
    order: hr.Out[hr.u32],
    is_cyclic: hr.Out[hr.u8],
) -> None:
    """One invocation orders one graph. In its part of `order`, the stack grows up and the result down."""
    graph = hr.global_id()
    first, last = node_starts[graph], node_starts[graph + 1]
    top, placed = first, last
    # Start from nodes without predecessors; only then from what is left, which lies on cycles or after them.
    for any_node in range(2):
        for root in range(first, last):
            if state[root] != _UNSEEN or has_predecessor[root] > any_node:
                continue
            node, edge = root, edges.starts[root]
            state[root] = _OPEN
            while True:
                if edge < edges.starts[node + 1]:
                    target = edges.values[edge]
                    edge += 1
                    if state[target] == _OPEN:
                        is_cyclic[graph] = 1
                    elif state[target] == _UNSEEN:
                        state[target] = _OPEN
                        order[top], next_edge[top] = node, edge
                        top += 1
                        node, edge = target, edges.starts[target]
                else:
                    state[node] = _FINISHED
                    placed -= 1
                    order[placed] = node
                    if top == first:
                        break
                    top -= 1
                    node, edge = order[top], next_edge[top]


def reverse_postorder(node_starts: Words, successors: Multimap) -> Ordering:
    node_count, graph_count = int(node_starts[-1]), len(node_starts) - 1
    order, is_cyclic = np.empty(node_count, np.uint32), np.zeros(graph_count, np.bool_)
    edges = Lists(successors.starts, successors.values)
    scratch = np.zeros(node_count, np.uint8), np.empty(node_count, np.uint32)
    has_predecessor = mask_of(successors.values, node_count)
    _depth_first.launch(
        node_starts, edges, has_predecessor, *scratch, order, is_cyclic, threads=graph_count, device="cpu"
    )
    return Ordering(order, is_cyclic)
