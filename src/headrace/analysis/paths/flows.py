"""Which sources reach which nodes along realisable paths, on which every return matches its call."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from headrace import lang as hr
from headrace.analysis.paths.phases import Part, Phases
from headrace.analysis.paths.summaries import Summariser
from headrace.analysis.paths.supergraph import Edges, InterproceduralGraph, Supergraph, levels_from
from headrace.analysis.paths.witnesses import Expander, Step
from headrace.analysis.soundness import Bound, declared, declares
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.ops.arrays import NONE, Mask, Words, indices, lookup, mask_of, where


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
        self._device, self._part = device, (part := Part(graph, graph.between(sources, sinks, blocked)))
        self._sources, self._sinks = part.renamed[sources], part.renamed if sinks is None else part.renamed[sinks]
        self._summaries = Summariser(part.graph, sources[:0], None, device).summaries
        self._phases, starts = Phases(part.graph, Edges(*self._summaries[:2])), self._sources[self._sources != NONE]
        self._levels = levels_from(starts, self._phases.edges, 2 * part.graph.node_count)

    @property
    def is_reached(self) -> Mask:
        """For each sink, whether any source reaches it."""
        return lookup(np.minimum(*np.split(self._levels, 2)) != NONE, self._sinks, False)

    def pairs(self) -> Words:
        """Every (source, sink) row with a path between them, ordered by sink."""
        sinks = np.where(self.is_reached, self._sinks, np.uint32(NONE))
        return self._phases.pairs(self._sources, sinks, self._levels != NONE, self._device)

    @cached_property
    def witnesses(self) -> dict[int, list[Step]]:
        """For each sink that is reached, a path to it from the nearest source."""
        part, levels, edges, sinks = self._part, self._levels, self._phases.edges, where(self.is_reached)
        before, arrival = levels.take(edges.source), np.full(len(levels), NONE, np.uint32)
        onward = where((before != NONE) & (before + 1 == levels.take(edges.target)))
        np.minimum.at(arrival, edges.target[onward], onward)
        expander = Expander(part.graph, self._summaries, part.node_of, np.zeros_like(part.node_of))
        ends = zip(sinks.tolist(), self._phases.better(levels, self._sinks[sinks]).tolist(), strict=True)
        return {sink: self._phases.steps_to(end, arrival, expander, part.node_of) for sink, end in ends}


def reached_from(graph: InterproceduralGraph, sources: Words, device: hr.Device) -> Mask:
    """For each node, whether any source reaches it. Quicker than `Flows`, which can also say which source, and how.

    A node that is reached while ascending is as good as a source, so no summary need pass through it. A search without
    summaries finds many of those, and in a large program that spares most of the summaries.
    """
    count, edges = graph.node_count, Phases(graph, Edges(sources[:0], sources[:0])).edges
    is_source: Mask = levels_from(sources, edges, 2 * count)[:count] != NONE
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
