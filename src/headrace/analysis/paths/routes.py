"""Chooses among the paths of a flow: by source, by what they avoid, and by the call through which they arrive."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

from headrace.analysis.paths.flows import Flows
from headrace.analysis.paths.supergraph import Edges
from headrace.analysis.paths.witnesses import Move, Step
from headrace.ops.arrays import NONE, Mask, Words
from headrace.ops.relations import Multimap, group
from headrace.ops.tables import concatenated


class Entrance(NamedTuple):
    """A way into a sink's procedure, and on to the sink."""

    site: int
    node: int
    """In the caller."""
    steps: list[Step]
    """Those after `node`."""


class Routes(Flows):
    def witnesses_from(self, sources: Words, sinks: Words, avoided: Sequence[Mask] = ()) -> dict[int, list[Step]]:
        return self._witnesses_from(sources, sinks, avoided)

    def with_sinks(self, sinks: Words) -> "Routes":
        """These must lie on paths to the present ones."""
        routes = copy(self)
        routes._sinks = self._renamed[sinks]
        return routes

    def entrances(self, sink: int) -> list[Entrance]:
        """The calls through which a source reaches the sink. This walks in Python, so is for small procedures."""
        (within, arriving), calls, summaries = self._backward, self._graph.calls, len(self._summaries.source)
        onward, found = {self._sinks.item(sink): NONE}, []
        for node in (nodes := list(onward)):
            for edge in within.of(node).tolist():
                if onward.setdefault(source := self._inner.source.item(edge), edge) == edge:
                    nodes.append(source)
            for call in arriving.of(node).tolist():
                steps, at = [Step(self._node_of.item(node), Move.CALL, calls.site.item(call))], node
                while (edge := onward[at]) != NONE:
                    at = self._inner.target.item(edge)
                    if edge < summaries:
                        self._expander.expand(edge, steps)
                    else:
                        steps.append(Step(self._node_of.item(at), Move.LOCAL))
                found.append(Entrance(calls.site.item(call), self._node_of.item(calls.source[call]), steps))
        return found

    @cached_property
    def _inner(self) -> Edges:
        return concatenated([Edges(self._summaries.source, self._summaries.target), self._graph.local])

    @cached_property
    def _backward(self) -> tuple[Multimap, Multimap]:
        """For each node, the inner edges and the call edges that lead to it."""
        return group(self._graph.node_count, self._inner.target), group(
            self._graph.node_count, self._graph.calls.target
        )
