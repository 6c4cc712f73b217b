"""Carries a few new members along the copy edges, at a cost that depends on those and not on the whole graph."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.sets import HEADER
from headrace.analysis.pointers.unions import MOST_MEMOS, Store, unite
from headrace.ops.arrays import NONE, Words, where
from headrace.ops.relations import group


@hr.struct
class CopyGraph:
    starts: hr.In[hr.u32]
    targets: hr.In[hr.u32]
    """The edges of the last condensation, by their source."""
    last_added: hr.Out[hr.u32]
    """For each node, the last edge from it since then, or `NONE`."""
    added: hr.Vector[hr.u32]
    """For each such edge: its target, and the one before it."""
    pending: hr.Out[hr.u32]
    """A dense row of the nodes whose successors may lack some of their members."""
    changed: hr.Out[hr.u32]
    """A dense row of the nodes whose sets have grown."""
    budget: hr.Out[hr.i32]


@hr.func
def link(graph: CopyGraph, source: hr.u32, target: hr.u32) -> None:
    graph.added.append(target)
    graph.added.append(graph.last_added[source])
    graph.last_added[source] = len(graph.added) - 2


@hr.kernel
def _link_all(graph: CopyGraph, sources: hr.In[hr.u32], targets: hr.In[hr.u32]) -> None:
    for edge in range(len(sources)):
        link(graph, sources[edge], targets[edge])


@hr.func
def give(graph: CopyGraph, store: Store, node: hr.u32, given: hr.u32) -> bool:
    """False if room is short."""
    if not store.arena.has_room(HEADER + 2 * store.width):
        return False
    union = unite(store, 0, store.sets[node], given)
    graph.budget[0] -= 1
    if union != store.sets[node]:
        store.sets[node] = union
        graph.pending[node // 32] |= 1 << node
        graph.changed[node // 32] |= 1 << node
    return True


@hr.func
def _pass_on(graph: CopyGraph, store: Store, node: hr.u32) -> bool:
    if node + 1 < len(graph.starts):
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            if not give(graph, store, graph.targets[edge], store.sets[node]):
                return False
    added = graph.last_added[node]
    while added != NONE:
        if not give(graph, store, graph.added[added], store.sets[node]):
            return False
        added = graph.added[added + 1]
    return True


@hr.func
def sweep(graph: CopyGraph, store: Store) -> bool:
    """Takes the nodes in order, which is topological but for the added edges. False if room or budget is short."""
    has_changed = True
    while has_changed:
        has_changed = False
        for index in range(len(graph.pending)):
            while graph.pending[index] != 0:
                node, has_changed = 32 * index + hr.trailing_zeros(graph.pending[index]), True
                if graph.budget[0] < 0 or not _pass_on(graph, store, node):
                    return False
                graph.pending[index] ^= 1 << node
    return True


@hr.kernel
def _spread(graph: CopyGraph, store: Store, receivers: hr.In[hr.u32], given: hr.In[hr.u32]) -> None:
    """One invocation takes all the seeds."""
    for seed in range(len(receivers)):
        if not give(graph, store, receivers[seed], given[seed]):
            return
    sweep(graph, store)


def new_store(sets: Words, arena: hr.Vector[hr.u32], width: int) -> Store:
    """For one invocation."""
    memo_count = MOST_MEMOS // 8 | 1
    return Store(sets, arena, np.zeros(2 * width, np.uint32), np.zeros(4 * memo_count, np.uint32), width, memo_count)


def unfinished_nodes(graph: CopyGraph) -> Words:
    """Those that have not passed their sets on."""
    pending = np.asarray(graph.pending)
    if not pending.any():
        return np.empty(0, np.uint32)
    return where(np.unpackbits(pending.view(np.uint8), bitorder="little") != 0)


class Worklist:
    """Serves between two condensations. New cycles stay unmerged, so it gives up after `budget` unions."""

    def __init__(self, node_count: int, edges: Words, budget: int) -> None:
        self._successors = group(node_count, *edges)
        self._last_added, self._added = np.empty(0, np.uint32), hr.Vector(hr.u32, 0, "copy edges")
        self._budget = np.array([budget], np.int32)

    @property
    def budget(self) -> int:
        return int(self._budget[0])

    def graph(self, node_count: int, edge_room: int) -> CopyGraph:
        """With no node pending, and room for this many more edges."""
        if len(self._last_added) < node_count:
            self._last_added = np.append(self._last_added, np.full(node_count, NONE, np.uint32))
        self._added.make_room(2 * edge_room)
        pending, known = np.zeros(node_count // 32 + 1, np.uint32), self._successors
        return CopyGraph(
            known.starts, known.values, self._last_added, self._added, pending, pending.copy(), self._budget
        )

    def spread(self, sets: Words, new_edges: Words, seeds: Words, arena: hr.Vector[hr.u32], width: int) -> Words:
        """Grows the sets in place. Gives the nodes that have not passed theirs on, if the budget has run out."""
        graph, store = self.graph(len(sets), new_edges.shape[1]), new_store(sets, arena, width)
        _link_all.launch(graph, *new_edges, threads=1, device="cpu")
        for _ in hr.retrying(arena):
            _spread.launch(graph, store, *seeds, threads=1, device="cpu")
        return unfinished_nodes(graph)
