"""Which sources reach which nodes along realisable paths, on which every return matches its call.

Once summary edges stand for the matched pairs, such a path has two phases, as in Horwitz, Reps and Binkley's slicing.
It ascends, by returns from calls that it did not make. Then it descends, by calls that it does not return from. So it
is a plain path in two copies of the graph, one for each phase.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
from headrace.ops.arrays import NONE, Mask, Words, indices, lookup, mask_of, starts_of, where
from headrace.ops.tables import rows_at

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

_Moves = list[tuple[Move, int]]
"""A path, with each edge as a move and a row of that move's table."""


class _TwoPhaseGraph:
    """Node `n` of the graph is `n` while a path ascends, and `count + n` while it descends."""

    def __init__(self, graph: InterproceduralGraph, summaries: Edges) -> None:
        self.count = count = graph.node_count
        self.by_move: dict[Move, Edges | SiteEdges] = {
            Move.SUMMARY: summaries,
            Move.LOCAL: graph.local,
            Move.RETURN: graph.returns,
            Move.CALL: graph.calls,
            Move.JUMP: graph.jumps,
        }
        sources = [self.by_move[move].source + before * count for move, before, _ in _PHASES]
        targets = [self.by_move[move].target + after * count for move, _, after in _PHASES]
        self.edges = Edges(np.concatenate(sources), np.concatenate(targets))
        self._starts = starts_of(list(map(len, sources)))

    def shortest_paths(self, levels: NDArray[np.int32], ends: Words) -> list[tuple[int, _Moves]]:
        """For each end, the node at which a path to it starts, and its edges."""
        source, target = self.edges
        before = levels.take(source)
        onward = where((before >= 0) & (before + 1 == levels.take(target)))
        arrival = np.full(len(levels), NONE, np.uint32)
        np.minimum.at(arrival, target[onward], onward)
        paths = []
        for end in ends.tolist():
            node, backward = end, []
            while (edge := arrival.item(node)) != NONE:
                backward.append(edge)
                node = source.item(edge)
            edges = np.array(backward[::-1], np.uint32)
            parts = np.searchsorted(self._starts, edges, "right") - 1
            moves = (_PHASES[part][0] for part in parts.tolist())
            paths.append((node, list(zip(moves, (edges - self._starts[parts]).tolist(), strict=True))))
        return paths


class Flows:
    """The answer of `realizable_flows`. Sources and sinks are named by their places in the lists that were given."""

    def __init__(
        self,
        graph: InterproceduralGraph,
        sources: Words,
        sinks: Words | None,
        blocked: Mask | None,
        device: hr.Device,
        avoided: Sequence[Mask] = (),
    ) -> None:
        """A witness keeps off the first of `avoided` that it can, except inside calls that it returns from."""
        self.soundness = declared(realizable_flows)
        self._device, self._avoided = device, avoided
        kept = where(graph.between(sources, sinks, device, blocked))
        self._node_of = kept[np.argsort(graph.procedure[kept], kind="stable")]
        """For each node of `_graph`, its number in the graph that was given."""
        self._graph = graph.subgraph(self._node_of)
        renamed = np.full(graph.node_count, NONE, np.uint32)
        renamed[self._node_of] = np.arange(len(kept))
        self._sources, self._sinks = renamed[sources], renamed if sinks is None else renamed[sinks]
        self._summaries = summarise(self._graph, device)
        self._phases = _TwoPhaseGraph(self._graph, Edges(self._summaries.source, self._summaries.target))
        self._levels = levels_from(self._sources[self._sources != NONE], self._phases.edges, 2 * len(kept), device)

    @property
    def is_reached(self) -> Mask:
        """For each sink, whether any source reaches it."""
        ascending, descending = np.split(self._levels, 2)
        return lookup((ascending >= 0) | (descending >= 0), self._sinks, False)

    def pairs(self) -> Words:
        """Every (source, sink) row with a path between them, ordered by sink."""
        sources, sinks, count = where(self._sources != NONE), where(self.is_reached), self._phases.count
        if len(sources) <= 1 or not len(sinks):
            return np.stack([np.resize(sources, len(sinks)), sinks], axis=1)
        edges = rows_at(self._phases.edges, self._levels.take(self._phases.edges.source) >= 0)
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
        waiting = where(self.is_reached)
        paths: dict[int, tuple[int, _Moves]] = {}
        for avoided in (*self._avoided, None):
            if not len(waiting):
                break
            levels = self._levels if avoided is None else self._levels_avoiding(avoided)
            # As an unsigned number, the -1 of a phase that is not reached is the greater level.
            phase = np.argmin(levels.view(np.uint32).reshape(2, -1)[:, self._sinks[waiting]], axis=0)
            ends = self._sinks[waiting] + self._phases.count * phase.astype(np.uint32)
            is_found = levels[ends] >= 0
            if is_found.any():
                found = self._phases.shortest_paths(levels, ends[is_found])
                paths.update(zip(waiting[is_found].tolist(), found, strict=True))
            waiting = waiting[~is_found]

        used = [row for _, path in paths.values() for move, row in path if move is Move.SUMMARY]
        expander = Expander(self._graph, self._summaries, np.array(used, np.uint32), self._node_of)
        return {sink: self._steps(start, path, expander) for sink, (start, path) in sorted(paths.items())}

    def _levels_avoiding(self, avoided: Mask) -> NDArray[np.int32]:
        is_open, edges = np.tile(~avoided[self._node_of], 2), self._phases.edges
        sources = self._sources[self._sources != NONE]
        open_edges = rows_at(edges, is_open.take(edges.target))
        return levels_from(sources[is_open[sources]], open_edges, len(is_open), self._device)

    def _steps(self, start: int, path: _Moves, expander: Expander) -> list[Step]:
        steps = [Step(self._node_of.item(start), Move.START)]
        for move, row in path:
            if move is Move.SUMMARY:
                expander.expand(row, steps)
            else:
                edges = self._phases.by_move[move]
                site = edges.site.item(row) if isinstance(edges, SiteEdges) else None
                steps.append(Step(self._node_of.item(edges.target[row]), move, site))
        return steps


def reached_from(graph: InterproceduralGraph, sources: Words, device: hr.Device) -> Mask:
    """For each node, whether any source reaches it. Quicker than `Flows`, which can also say which source, and how.

    A node that is reached while ascending is as good as a source, so no summary need pass through it. A search without
    summaries finds many of those, and in a large program that spares most of the summaries.
    """
    count, edges = graph.node_count, _TwoPhaseGraph(graph, Edges(sources[:0], sources[:0])).edges
    is_source = levels_from(sources, edges, 2 * count, device)[:count] >= 0
    rest = graph.without_edges_into(is_source)
    starts = np.concatenate([rest.local.source, rest.calls.source, rest.returns.source, rest.jumps.source])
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
