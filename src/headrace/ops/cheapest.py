"""Dijkstra's search, on `cpu`."""

import numpy as np

from headrace import lang as hr
from headrace.ops.arrays import NONE, Words
from headrace.ops.relations import Lists, Multimap


@hr.struct
class _Queue:
    """A binary heap of nodes, the cheapest first."""

    costs: hr.Out[hr.u32]
    nodes: hr.Out[hr.u32]
    places: hr.Out[hr.u32]
    """Where each node is among `nodes`."""


@hr.func
def _put(queue: _Queue, place: hr.u32, node: hr.u32) -> None:
    queue.nodes[place], queue.places[node] = node, place


@hr.func
def _lower(queue: _Queue, count: hr.u32, node: hr.u32, cost: hr.u32) -> hr.u32:
    """Gives the number of nodes in the queue afterwards."""
    is_new = queue.costs[node] == NONE
    place = count if is_new else queue.places[node]
    queue.costs[node] = cost
    while place > 0 and queue.costs[queue.nodes[(place - 1) // 2]] > cost:
        _put(queue, place, queue.nodes[(place - 1) // 2])
        place = (place - 1) // 2
    _put(queue, place, node)
    return count + hr.u32(is_new)


@hr.func
def _replace_first(queue: _Queue, count: hr.u32, node: hr.u32) -> None:
    place = 0
    while 2 * place + 1 < count:
        child = 2 * place + 1
        if child + 1 < count and queue.costs[queue.nodes[child + 1]] < queue.costs[queue.nodes[child]]:
            child += 1
        if queue.costs[queue.nodes[child]] >= queue.costs[node]:
            break
        _put(queue, place, queue.nodes[child])
        place = child
    _put(queue, place, node)


@hr.kernel
def _search(
    leaving: Lists,
    targets: hr.In[hr.u32],
    weights: hr.In[hr.u32],
    sources: hr.In[hr.u32],
    initial: hr.In[hr.u32],
    queue: _Queue,
    arrival: hr.Out[hr.u32],
) -> None:
    """One invocation searches from all the sources together."""
    count = 0
    for row in range(len(sources)):
        if initial[row] < queue.costs[sources[row]]:
            count = _lower(queue, count, sources[row], initial[row])
    while count > 0:
        node = queue.nodes[0]
        count -= 1
        _replace_first(queue, count, queue.nodes[count])
        for slot in range(leaving.starts[node], leaving.starts[node + 1]):
            edge = leaving.values[slot]
            cost = queue.costs[node] + min(weights[edge], NONE - 1 - queue.costs[node])
            if cost < queue.costs[targets[edge]]:
                count, arrival[targets[edge]] = _lower(queue, count, targets[edge], cost), edge


def cheapest_paths(
    leaving: Multimap, target: Words, weights: Words, starts: Words, initial: Words
) -> tuple[Words, Words]:
    """For each node, the least cost of a path from a start, and the last edge of that path. Either may be `NONE`.

    `leaving` has the edges of each node. A path costs what `initial` has for its start, plus its weights.
    A sum that does not fit stays just below `NONE`.
    """
    costs, arrival = np.full((2, len(leaving.starts) - 1), NONE, np.uint32)
    queue = _Queue(costs, np.empty_like(costs), np.empty_like(costs))
    arguments = Lists(leaving.starts, leaving.values), target, weights, starts, initial, queue, arrival
    _search.launch(*arguments, threads=1, device="cpu")
    return costs, arrival
