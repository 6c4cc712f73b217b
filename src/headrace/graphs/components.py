"""Strongly connected components, by Tarjan's search. It is sequential within a graph."""

import numpy as np

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.graphs.graph import Tasks, one_per_graph, own_graph
from headrace.ops.arrays import NONE, Words
from headrace.ops.relations import Lists, Multimap


@hr.struct
class _Search:
    """A graph uses its own nodes' part of each. `lowest` is 0 for an unseen node, and `NONE` for a finished one."""

    lowest: hr.Out[hr.u32]
    stacks: hr.Out[hr.u32]
    """The path grows up, and the nodes that wait for their component grow down. No node is in both."""
    next_edge: hr.Out[hr.u32]
    arrival: hr.Out[hr.u32]


@hr.kernel
def _tarjan(tasks: Tasks, edges: Lists, search: _Search, component: hr.Out[hr.u32], counts: hr.Out[hr.u32]) -> None:
    """One invocation searches one graph."""
    graph, first, last = own_graph(tasks)
    depth, waiting, clock, found = first, last, 0, 0
    for root in range(first, last):
        if search.lowest[root] != 0:
            continue
        clock += 1
        node, edge, arrival = root, edges.starts[root], clock
        search.lowest[root] = clock
        while True:
            if edge < edges.starts[node + 1]:
                target = edges.values[edge]
                if search.lowest[target] != 0:
                    search.lowest[node] = min(search.lowest[node], search.lowest[target])
                    edge += 1
                    continue
                # The edge is taken again on the way back, to pass on what the target found.
                search.stacks[depth], search.next_edge[depth], search.arrival[depth] = node, edge, arrival
                depth += 1
                clock += 1
                node, edge, arrival = target, edges.starts[target], clock
                search.lowest[node] = clock
                continue
            waiting -= 1
            search.stacks[waiting] = node
            if search.lowest[node] == arrival:
                while waiting < last and search.lowest[search.stacks[waiting]] >= arrival:
                    search.lowest[search.stacks[waiting]] = NONE
                    component[search.stacks[waiting]] = found
                    waiting += 1
                found += 1
            if depth == first:
                break
            depth -= 1
            node, edge, arrival = search.stacks[depth], search.next_edge[depth], search.arrival[depth]
    counts[graph] = found


def tarjan(node_starts: Words, neighbours: Multimap, device: hr.Device) -> tuple[Words, Words]:
    """Each node's component within its graph, and each graph's count. No edge leads to a higher component."""
    node_count, graph_count = int(node_starts[-1]), len(node_starts) - 1
    search = _Search(device.zeros(node_count), *(device.empty(node_count) for _ in range(3)))
    component, counts = device.empty(node_count), device.empty(graph_count)
    edges = Lists(device.array(neighbours.starts, copy=False), device.array(neighbours.values, copy=False))
    _tarjan.launch(one_per_graph(node_starts, device), edges, search, component, counts, threads=graph_count)
    return component.numpy(copy=False), counts.numpy(copy=False)


def components_of(neighbours: Multimap) -> tuple[Words, int]:
    """The same for one graph, on `cpu`."""
    component, counts = tarjan(np.array([0, len(neighbours.starts) - 1], np.uint32), neighbours, device_for("cpu"))
    return component, int(counts[0])
