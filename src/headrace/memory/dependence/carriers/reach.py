"""The states that each pointer can be in, as bits. To list the edges between all states would cost far more."""

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.ops.arrays import Words
from headrace.ops.relations import Lists, group

States = NDArray[np.uint64]
MOST_STATES = 64


@hr.struct
class _Graph:
    arcs: Lists
    """The arcs from each node."""
    target: hr.In[hr.u32]
    label: hr.In[hr.u32]
    steps: hr.In[hr.u64]
    """For each label and state, the states that follow."""
    allowed: hr.In[hr.u64]


@hr.kernel
def _spread(graph: _Graph, held: hr.Out[hr.u64], fresh: hr.Out[hr.u64], stack: hr.Out[hr.u32]) -> None:
    """One invocation. A node is on the stack while it has fresh states."""
    top = 0
    for node in range(len(held)):
        if fresh[node] != 0:
            stack[top] = node
            top += 1
    while top != 0:
        top -= 1
        node = stack[top]
        states, fresh[node] = fresh[node], 0
        for index in range(graph.arcs.starts[node], graph.arcs.starts[node + 1]):
            arc, left, gained = graph.arcs.values[index], states, hr.u64(0)
            while left != 0:
                gained |= graph.steps[MOST_STATES * graph.label[arc] + hr.u32(hr.trailing_zeros(left))]
                left &= left - 1
            target = graph.target[arc]
            gained &= graph.allowed[target] & ~held[target]
            if gained != 0 and fresh[target] == 0:
                stack[top] = target
                top += 1
            held[target] |= gained
            fresh[target] |= gained


def reached_states(arcs: Words, steps: NDArray[np.bool_], allowed: States, starts: States) -> States:
    """`arcs` has sources, targets and labels. `steps[label, before, after]` is whether an arc can change a state so."""
    (source, target, label), held = arcs, starts & allowed
    by_source, table = group(len(held), source), np.packbits(steps, axis=2, bitorder="little").view(np.uint64).ravel()
    graph = _Graph(Lists(by_source.starts, by_source.values), target, label, table, allowed)
    _spread.launch(graph, held, held.copy(), np.empty(len(held), np.uint32), threads=1, device="cpu")
    return held
