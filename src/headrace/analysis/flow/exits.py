"""The nodes that lead to a graph's virtual exit: those without successors, and one in each endless loop.

An endless loop is a strongly connected component that has a cycle and that no edge leaves. Its exit is the last node
that a depth-first search finds, from its lowest node and taking higher successors first. That is LLVM's choice for a
loop that is entered at its lowest node. For other loops LLVM repeats the search from outside, in quadratic time.
"""

import numpy as np

from headrace import lang as hr
from headrace.graphs.components import tarjan
from headrace.graphs.graph import Direction, PackedGraphs, Tasks, one_per_graph, own_graph
from headrace.ops.arrays import Mask, mask_of, owners
from headrace.ops.relations import Lists, group


@hr.kernel
def _last_found(
    tasks: Tasks,
    ascending: Lists,
    pending: hr.Out[hr.u8],
    parent: hr.Out[hr.u32],
    taken: hr.Out[hr.u32],
    is_exit: hr.Out[hr.u8],
) -> None:
    """One invocation searches one graph's closed components, whose nodes are `pending`."""
    _, first, last = own_graph(tasks)
    for root in range(first, last):
        if pending[root] == 0:
            continue
        pending[root] = 0
        node, newest = root, root
        while True:
            edge = ascending.starts[node + 1] - taken[node]
            if edge > ascending.starts[node]:
                taken[node] += 1
                target = ascending.values[edge - 1]
                if pending[target] != 0:
                    pending[target], parent[target] = 0, node
                    node, newest = target, target
            elif node == root:
                break
            else:
                node = parent[node]
        is_exit[newest] = 1


def exits(graphs: PackedGraphs, device: hr.Device) -> Mask:
    """A node without successors is a closed component too, and its own last node."""
    count, predecessors = graphs.node_count, graphs.neighbours(Direction.BACKWARD)
    ascending = group(count, predecessors.values, owners(predecessors.starts))
    component = tarjan(graphs.node_starts, ascending, device)[0] + graphs.node_starts[graphs.graph_of]
    source, target = component[graphs.edges]
    is_closed = ~mask_of(source[source != target], count)[component]
    tasks, edges = one_per_graph(graphs.node_starts, device), Lists(ascending.starts, ascending.values)
    scratch, is_exit = (device.empty(count), device.zeros(count)), np.zeros(count, np.bool_)
    _last_found.launch(tasks, edges, is_closed, *scratch, is_exit, threads=graphs.graph_count)
    return is_exit
