"""Carries a few new members along the copy edges, at a cost that depends on those and not on the whole graph."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.sets import HEADER
from headrace.analysis.pointers.unions import MOST_MEMOS, Store, unite
from headrace.ops.arrays import NONE, Words, where
from headrace.ops.relations import group


@hr.struct
class _Graph:
    starts: hr.In[hr.u32]
    targets: hr.In[hr.u32]
    """The edges of the last condensation, by their source."""
    last_added: hr.Out[hr.u32]
    """For each node, the last edge from it since then, or `NONE`."""
    added: hr.Vector[hr.u32]
    """For each such edge: its target, and the one before it."""
    pending: hr.Out[hr.u32]
    """A dense row of the nodes whose successors may lack some of their members."""
    budget: hr.Out[hr.i32]


@hr.kernel
def _link(graph: _Graph, sources: hr.In[hr.u32], targets: hr.In[hr.u32]) -> None:
    for edge in range(len(sources)):
        graph.added.append(targets[edge])
        graph.added.append(graph.last_added[sources[edge]])
        graph.last_added[sources[edge]] = len(graph.added) - 2


@hr.func
def _give(graph: _Graph, store: Store, node: hr.u32, given: hr.u32) -> bool:
    """False if room is short."""
    if not store.arena.has_room(HEADER + 2 * store.width):
        return False
    union = unite(store, 0, store.sets[node], given)
    graph.budget[0] -= 1
    if union != store.sets[node]:
        store.sets[node] = union
        graph.pending[node // 32] |= 1 << node
    return True


@hr.func
def _pass_on(graph: _Graph, store: Store, node: hr.u32) -> bool:
    if node + 1 < len(graph.starts):
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            if not _give(graph, store, graph.targets[edge], store.sets[node]):
                return False
    added = graph.last_added[node]
    while added != NONE:
        if not _give(graph, store, graph.added[added], store.sets[node]):
            return False
        added = graph.added[added + 1]
    return True


@hr.kernel
def _spread(graph: _Graph, store: Store, receivers: hr.In[hr.u32], given: hr.In[hr.u32]) -> None:
    """One invocation sweeps the nodes in their order, which is topological but for the added edges."""
    for seed in range(len(receivers)):
        if not _give(graph, store, receivers[seed], given[seed]):
            return
    has_changed = True
    while has_changed:
        has_changed = False
        for index in range(len(graph.pending)):
            while graph.pending[index] != 0:
                node, has_changed = 32 * index + hr.trailing_zeros(graph.pending[index]), True
                if graph.budget[0] < 0 or not _pass_on(graph, store, node):
                    return
                graph.pending[index] ^= 1 << node


class Worklist:
    """Serves between two condensations. New cycles stay unmerged, so it gives up after `budget` unions."""

    def __init__(self, node_count: int, edges: Words, budget: int) -> None:
        self._successors = group(node_count, *edges)
        self._last_added, self._added = np.empty(0, np.uint32), hr.Vector(hr.u32, 0, "copy edges")
        self._budget = np.array([budget], np.int32)

    @property
    def budget(self) -> int:
        return int(self._budget[0])

    def spread(self, sets: Words, new_edges: Words, seeds: Words, arena: hr.Vector[hr.u32], width: int) -> Words:
        """Grows the sets in place. Gives the nodes that have not passed theirs on, if the budget has run out."""
        if len(self._last_added) < len(sets):
            self._last_added = np.append(self._last_added, np.full(len(sets), NONE, np.uint32))
        pending, known = np.zeros(len(sets) // 32 + 1, np.uint32), self._successors
        graph = _Graph(known.starts, known.values, self._last_added, self._added, pending, self._budget)
        self._added.make_room(new_edges.size)
        _link.launch(graph, *new_edges, threads=1, device="cpu")
        memo_count = MOST_MEMOS // 8 | 1
        store = Store(
            sets, arena, np.zeros(2 * width, np.uint32), np.zeros(4 * memo_count, np.uint32), width, memo_count
        )
        for _ in hr.retrying(arena):
            _spread.launch(graph, store, *seeds, threads=1, device="cpu")
        if not pending.any():
            return np.empty(0, np.uint32)
        return where(np.unpackbits(pending.view(np.uint8), bitorder="little") != 0)
