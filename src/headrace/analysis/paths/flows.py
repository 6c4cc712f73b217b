"""Which sources reach which nodes along realisable paths.

Such a path first returns from calls that it did not make, and then makes calls that it does not return from; all the
others are summary edges. So it is a plain path in two copies of the graph: one with returns, and one with calls.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import lang as hr
from headrace.analysis.paths.summaries import summarise
from headrace.analysis.paths.supergraph import Supergraph, between, distances
from headrace.analysis.paths.witnesses import Expander, Move, Step, walk_back
from headrace.analysis.soundness import Bound, declared, declares
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.graph import Graph, PackedGraphs
from headrace.graphs.reachability import reach
from headrace.ops.arrays import NONE, Mask, Words, indices, mask_of, where
from headrace.ops.relations import select

_SOURCES_AT_ONCE = 1024


class Flows:
    """The answer of `realizable_flows`. Sources and sinks are named by their places in the lists that were given."""

    def __init__(
        self,
        graph: Supergraph,
        sources: Words,
        sinks: Words | None,
        blocked: Mask | None,
        device: hr.Device,
        avoided: Sequence[Mask] = (),
    ) -> None:
        """A witness keeps off the first of `avoided` that it can, except inside calls that it returns from."""
        self.soundness = declared(realizable_flows)
        self._device, self._avoided = device, avoided
        self._graph, self._node_of = between(graph, sources, sinks, blocked, device)
        self._count = count = np.uint32(self._graph.node_count)
        renamed = np.full(graph.node_count, NONE, np.uint32)
        renamed[self._node_of] = np.arange(count)
        self._sources, self._sinks = renamed[sources], renamed if sinks is None else renamed[sinks]
        self._summaries = summarise(self._graph, device)

        inner, rising, falling = self._graph, np.zeros((2, 1), np.uint32), np.full((2, 1), count)
        down, up = np.array([[0], [count]], np.uint32), np.array([[count], [0]], np.uint32)
        self._parts = [
            (Move.SUMMARY, self._summaries, (rising, falling)),
            (Move.LOCAL, inner._local, (rising, falling)),
            (Move.RETURN, inner._returns, (rising,)),
            (Move.CALL, inner._calls, (down, falling)),
            (Move.JUMP, inner._jumps, (rising, up)),
        ]
        self._edges = np.hstack([edges[:2] + shift for _, edges, shifts in self._parts for shift in shifts])
        self._levels = distances(2 * int(count), self._edges, self._sources[self._sources != NONE], device)

    @property
    def is_reached(self) -> Mask:
        """For each sink, whether any source reaches it."""
        return np.append((self._levels >= 0).reshape(2, -1).any(axis=0), False).take(self._sinks, mode="clip")

    def pairs(self) -> Words:
        """Every (source, sink) row with a path between them, ordered by sink."""
        doubled = Graph(PackedGraphs(np.array([0, 2 * self._count], np.uint32), self._edges))
        sources, sinks = where(self._sources != NONE), where(self.is_reached)
        found = [np.empty((0, 2), np.uint32)]
        for first in range(0, len(sources), _SOURCES_AT_ONCE):
            batch = sources[first : first + _SOURCES_AT_ONCE]
            rows = reach(doubled, self._sources[batch], device=self._device).words()
            words = rows[self._sinks[sinks]] | rows[self._sinks[sinks] + self._count]
            sink, bit = np.nonzero(np.unpackbits(words.view(np.uint8), axis=1, bitorder="little"))
            found.append(np.stack([batch[bit], sinks[sink]], axis=1))
        pairs = np.concatenate(found)
        return pairs[np.lexsort(pairs.T)]

    @cached_property
    def witnesses(self) -> dict[int, list[Step]]:
        """For each sink that is reached, a path to it from the nearest source."""
        sinks = where(self.is_reached)
        found: dict[int, tuple[int, list[int]]] = {}
        for avoided in self._avoided:
            is_open = np.tile(~avoided[self._node_of], 2)
            sources = self._sources[self._sources != NONE]
            edges = select(self._edges, is_open[self._edges[1]])
            levels = distances(len(is_open), edges, sources[is_open[sources]], self._device)
            found |= self._shortest(levels, np.array([each for each in sinks.tolist() if each not in found], np.uint32))
        found |= self._shortest(
            self._levels, np.array([each for each in sinks.tolist() if each not in found], np.uint32)
        )

        summary_count = self._summaries.shape[1]
        used = np.array(
            [edge % summary_count for _, path in found.values() for edge in path if edge < 2 * summary_count], np.uint32
        )
        expander = Expander(self._graph, self._summaries, used, self._node_of)
        witnesses = {}
        for sink, (start, path) in sorted(found.items()):
            steps = [Step(int(self._node_of[start % self._count]), Move.START)]
            for edge in path:
                self._add_step(edge, steps, expander)
            witnesses[sink] = steps
        return witnesses

    def _shortest(self, levels: NDArray[np.int32], sinks: Words) -> dict[int, tuple[int, list[int]]]:
        """For those of the sinks that have a level: where the path starts, and its edges."""
        source, target = self._edges
        onward = where((levels[source] >= 0) & (levels[source] + 1 == levels[target]))
        arrival = np.full(len(levels), NONE, np.uint32)
        np.minimum.at(arrival, target[onward], onward)
        ends = self._sinks[sinks]
        ends += self._count * np.argmin(levels.view(np.uint32).reshape(2, -1)[:, ends], axis=0).astype(np.uint32)
        sinks, ends = sinks[levels[ends] >= 0], ends[levels[ends] >= 0]
        paths = zip(sinks.tolist(), ends.tolist(), walk_back(arrival, source, ends), strict=True)
        return {sink: (int(source[path[0]]) if path else end, path) for sink, end, path in paths}

    def _add_step(self, edge: int, steps: list[Step], expander: Expander) -> None:
        for move, edges, shifts in self._parts:
            if edge < edges.shape[1] * len(shifts):
                row = edge % edges.shape[1]
                if move is Move.SUMMARY:
                    expander.expand(row, steps)
                else:
                    site = int(edges[2, row]) if len(edges) > 2 else None
                    steps.append(Step(int(self._node_of[edges[1, row]]), move, site))
                return
            edge -= edges.shape[1] * len(shifts)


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
    return Flows(graph, indices(sources, count, "`sources`"), ends, is_blocked, device_for(device))
