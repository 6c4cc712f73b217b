"""Which sources reach which nodes along realisable paths, on which every return matches its call.

Once summary edges stand for the matched pairs, such a path has two phases, as in Horwitz, Reps and Binkley's slicing.
It ascends, by returns from calls that it did not make. Then it descends, by calls that it does not return from. So it
is a plain path in two copies of the graph, one for each phase.
"""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from headrace import lang as hr
from headrace.analysis.paths.summaries import summarise
from headrace.analysis.paths.supergraph import (
    Edges,
    InterproceduralGraph,
    SiteEdges,
    Supergraph,
    contract_chains,
    levels_from,
)
from headrace.analysis.paths.witnesses import Expander, Move, Step
from headrace.analysis.soundness import Bound, declared, declares
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.graph import Graph, PackedGraphs
from headrace.graphs.reachability import reach
from headrace.ops.arrays import NONE, Mask, Words, indices, lookup, mask_of, where
from headrace.ops.tables import concatenated, rows_at

_SOURCES_AT_ONCE = 1024
_ASCENDING, _DESCENDING = 0, 1
_PHASES = (
    (Move.SUMMARY, _ASCENDING, _ASCENDING),
    (Move.SUMMARY, _DESCENDING, _DESCENDING),
    (Move.LOCAL, _ASCENDING, _ASCENDING),
    (Move.LOCAL, _DESCENDING, _DESCENDING),
    (Move.RETURN, _ASCENDING, _ASCENDING),
    (Move.CALL, _ASCENDING, _DESCENDING),
    (Move.CALL, _DESCENDING, _DESCENDING),
    (Move.JUMP, _ASCENDING, _ASCENDING),
    (Move.JUMP, _DESCENDING, _ASCENDING),
)
"""Each move, with the phases before and after it. Of equally short paths, a witness takes the earliest move here."""


def _two_phase_edges(graph: InterproceduralGraph, summaries: Edges) -> tuple[Edges, list[Edges | SiteEdges]]:
    """Node `n` is `n` while a path ascends, and `count + n` while it descends. Also gives each move's own table."""
    by_move: dict[Move, Edges | SiteEdges] = {
        Move.SUMMARY: summaries,
        Move.LOCAL: graph.local,
        Move.RETURN: graph.returns,
        Move.CALL: graph.calls,
        Move.JUMP: graph.jumps,
    }
    parts = [
        Edges(by_move[move].source + before * graph.node_count, by_move[move].target + after * graph.node_count)
        for move, before, after in _PHASES
    ]
    return concatenated(parts), [by_move[move] for move, _, _ in _PHASES]


class Flows:
    """The answer of `realizable_flows`. Sources and sinks are named by their places in the lists that were given."""

    def __init__(
        self,
        graph: InterproceduralGraph,
        sources: Words,
        sinks: Words | None,
        blocked: Mask | None,
        device: hr.Device,
    ) -> None:
        self.soundness = declared(realizable_flows)
        self._device = device
        kept = where(graph.between(sources, sinks, device, blocked))
        self._node_of = kept[np.argsort(graph.procedure[kept], kind="stable")]
        """For each node of `_graph`, its number in the graph that was given."""
        self._graph = graph.subgraph(self._node_of)
        self._renamed = renamed = np.full(graph.node_count, NONE, np.uint32)
        renamed[self._node_of] = np.arange(len(kept))
        self._sources, self._sinks = renamed[sources], renamed if sinks is None else renamed[sinks]
        self._summaries = summarise(self._graph, device)
        self._edges, self._tables = _two_phase_edges(self._graph, Edges(self._summaries.source, self._summaries.target))
        self._levels = levels_from(self._sources[self._sources != NONE], self._edges, 2 * len(kept), device)

    @property
    def is_reached(self) -> Mask:
        """For each sink, whether any source reaches it."""
        return lookup(np.minimum(*np.split(self._levels, 2)) != NONE, self._sinks, False)

    def pairs(self) -> Words:
        """Every (source, sink) row with a path between them, ordered by sink."""
        sources, sinks, count = where(self._sources != NONE), where(self.is_reached), self._graph.node_count
        if not len(sinks):
            return np.empty((0, 2), np.uint32)
        edges = rows_at(self._edges, self._levels.take(self._edges.source) != NONE)
        head_of, is_head, edges = contract_chains(edges, 2 * count, self._sources[sources])
        graph = Graph(PackedGraphs(np.array([0, is_head.sum()], np.uint32), np.stack(edges)))
        found = []
        for first in range(0, len(sources), _SOURCES_AT_ONCE):
            batch = sources[first : first + _SOURCES_AT_ONCE]
            rows = reach(graph, head_of[self._sources[batch]], device=self._device).words()
            words = rows[head_of[self._sinks[sinks]]] | rows[head_of[self._sinks[sinks] + count]]
            sink, bit = np.nonzero(np.unpackbits(words.view(np.uint8), axis=1, bitorder="little"))
            found.append(np.stack([batch[bit], sinks[sink]], axis=1))
        pairs = np.concatenate(found)
        return pairs[np.lexsort(pairs.T)]

    @cached_property
    def witnesses(self) -> dict[int, list[Step]]:
        """For each sink that is reached, a path to it from the nearest source."""
        return self._witnesses_from(np.arange(len(self._sources), dtype=np.uint32), where(self.is_reached))

    def _witnesses_from(self, sources: Words, sinks: Words, avoided: Sequence[Mask] = ()) -> dict[int, list[Step]]:
        """The same for some of the sources and sinks.

        A path keeps off the first of `avoided` that it can, except inside calls that it returns from.
        """
        starts, waiting, witnesses = self._sources[sources], sinks[self._sinks[sinks] != NONE], {}
        for nodes in (*avoided, None):
            if not len(waiting):
                break
            levels = self._levels_avoiding(starts[starts != NONE], nodes)
            ascending, descending = self._sinks[waiting], self._sinks[waiting] + self._graph.node_count
            ends = np.where(levels[descending] < levels[ascending], descending, ascending)
            is_found = levels[ends] != NONE
            if is_found.any():
                arrival = self._arrivals(levels)
                for sink, end in zip(waiting[is_found].tolist(), ends[is_found].tolist(), strict=True):
                    witnesses[sink] = self._steps_to(end, arrival)
            waiting = waiting[~is_found]
        return dict(sorted(witnesses.items()))

    def _levels_avoiding(self, sources: Words, avoided: Mask | None) -> Words:
        if avoided is None:
            return levels_from(sources, self._edges, len(self._levels), self._device)
        is_open = np.tile(~avoided[self._node_of], 2)
        open_edges = rows_at(self._edges, is_open.take(self._edges.target))
        return levels_from(sources[is_open[sources]], open_edges, len(is_open), self._device)

    def _arrivals(self, levels: Words) -> Words:
        """For each node, the first edge that ends a shortest path to it, or `NONE` at a source."""
        before, arrival = levels.take(self._edges.source), np.full(len(levels), NONE, np.uint32)
        onward = where((before != NONE) & (before + 1 == levels.take(self._edges.target)))
        np.minimum.at(arrival, self._edges.target[onward], onward)
        return arrival

    def _steps_to(self, node: int, arrival: Words) -> list[Step]:
        path, starts = [], [0, *accumulate(len(table.source) for table in self._tables)]
        while (edge := arrival.item(node)) != NONE:
            path.append(edge)
            node = self._edges.source.item(edge)
        steps = [Step(self._node_of.item(node), Move.START)]
        for edge in reversed(path):
            part = bisect_right(starts, edge) - 1
            (move, _, _), table, row = _PHASES[part], self._tables[part], edge - starts[part]
            if move is Move.SUMMARY:
                self._expander.expand(row, steps)
            else:
                site = table.site.item(row) if isinstance(table, SiteEdges) else None
                steps.append(Step(self._node_of.item(table.target[row]), move, site))
        return steps

    @cached_property
    def _expander(self) -> Expander:
        return Expander(self._graph, self._summaries, self._node_of)


def reached_from(graph: InterproceduralGraph, sources: Words, device: hr.Device) -> Mask:
    """For each node, whether any source reaches it. Quicker than `Flows`, which can also say which source, and how.

    A node that is reached while ascending is as good as a source, so no summary need pass through it. A search without
    summaries finds many of those, and in a large program that spares most of the summaries.
    """
    count, edges = graph.node_count, _two_phase_edges(graph, Edges(sources[:0], sources[:0]))[0]
    is_source: Mask = levels_from(sources, edges, 2 * count, device)[:count] != NONE
    rest = graph.without_edges_into(is_source)
    starts = np.concatenate([edges.source for edges in rest.tables])
    return is_source | Flows(rest, starts[is_source[starts]], None, None, device).is_reached


@declares(Bound.EXACT, "the paths of the graph on which returns match calls")
def realizable_flows(
    graph: Supergraph,
    sources: ArrayLike,
    sinks: ArrayLike | None = None,
    *,
    blocked: ArrayLike = (),
    device: hr.DeviceLike = None,
) -> Flows:
    """Which sources reach which sinks, by paths that avoid the `blocked` nodes. By default every node is a sink.

    A path may start inside a procedure and return to any of its callers.
    """
    if not isinstance(graph, Supergraph):
        raise InputError(f"A {type(graph).__name__} is no `Supergraph`. Start with `Supergraph.from_edges`.")
    count = graph.node_count
    ends = None if sinks is None else indices(sinks, count, "`sinks`")
    is_blocked = mask_of(indices(blocked, count, "`blocked`"), count)
    return Flows(graph._graph, indices(sources, count, "`sources`"), ends, is_blocked, device_for(device))
