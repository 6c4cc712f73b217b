"""The cheapest realisable paths, for several searches of one graph that block different nodes."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.phases import Part, Phases
from headrace.analysis.paths.specialisation import Context, specialise
from headrace.analysis.paths.summaries import Summariser
from headrace.analysis.paths.supergraph import Edges, InterproceduralGraph
from headrace.analysis.paths.witnesses import Expander, Move, Step
from headrace.ops.arrays import NONE, Mask, Words, lookup, where
from headrace.ops.cheapest import cheapest_paths
from headrace.ops.relations import Multimap, group
from headrace.ops.tables import concatenated, rows_at


class Doubts(NamedTuple):
    """What a path should keep off, even inside the calls that it returns from."""

    nodes: Words
    is_site: Mask


class Costs(NamedTuple):
    """What a path pays beyond 1 for each edge."""

    doubt: int
    """For each doubt, and for each call that cannot be passed without one."""
    entering: Words | None = None
    jumping: Words | None = None
    """For each node, the cost of entering it, and that of being an end of a jump."""


class Entrance(NamedTuple):
    """A way into a sink's procedure, and on to the sink."""

    site: int
    node: int
    """In the caller."""
    steps: list[Step]
    """Those after `node`."""


class Network:
    """A part of a graph, with the summaries that all its searches share. Each may block some of the `blocked` nodes."""

    def __init__(
        self,
        graph: InterproceduralGraph,
        is_kept: Mask,
        blocked: Words,
        doubts: Doubts,
        device: hr.Device,
        contexts: Mapping[int, Context],
    ) -> None:
        """No path may start or end in a procedure that has a context."""
        whole, node_of, self.site_of = specialise(graph, len(doubts.is_site), contexts)
        self.part, self.device = Part(whole, is_kept[node_of]), device
        self.part.node_of = node_of[self.part.node_of]
        self.is_blocked, self.is_doubt = self.part.mask_of(blocked), self.part.mask_of(doubts.nodes)
        self.is_doubtful_site = is_late = doubts.is_site[self.site_of]
        self.summariser = Summariser(self.part.graph, where(self.is_blocked | self.is_doubt), is_late, device)

    def told(self, steps: list[Step]) -> list[Step]:
        """The same steps with the sites of the whole graph."""
        return [
            each if each.site is None else Step(each.node, each.move, self.site_of.item(each.site)) for each in steps
        ]


class Search:
    """The network without some blocked nodes. Its callers name nodes by their numbers in the whole graph."""

    def __init__(self, network: Network, blocked: Words) -> None:
        self.network, self.part = network, network.part
        self._is_closed = is_closed = self.part.mask_of(blocked)
        sure = network.summariser.opened(where(network.is_blocked & ~is_closed & ~network.is_doubt))
        summaries = sure.opened(where(network.is_doubt & ~is_closed), with_sites=True).summaries
        self._summaries, self._sure_rounds = rows_at(summaries, ~is_closed[summaries.target]), sure.rounds
        self._graph = self.part.graph.without_edges_into(is_closed)
        self.phases = Phases(self._graph, Edges(*self._summaries[:2]))

    def cheapest(self, sources: Words, initial: Words, costs: Costs) -> "Routes":
        """`initial` has what a path costs at each source."""
        graph, network, node_of, doubt = self._graph, self.network, self.part.node_of, np.uint32(costs.doubt)
        entering = network.is_doubt * doubt + np.uint32(1)
        if costs.entering is not None:
            entering += costs.entering[node_of]
        weights = {
            Move.SUMMARY: entering[self._summaries.target] + (self._summaries.round > self._sure_rounds) * doubt,
            Move.LOCAL: entering[graph.local.target],
            Move.CALL: entering[graph.calls.target] + network.is_doubtful_site[graph.calls.site] * doubt,
            Move.RETURN: entering[graph.returns.target] + network.is_doubtful_site[graph.returns.site] * doubt,
            Move.JUMP: entering[graph.jumps.target],
        }
        if costs.jumping is not None:
            weights[Move.JUMP] += (
                costs.jumping[node_of[graph.jumps.source]] + costs.jumping[node_of[graph.jumps.target]]
            )
        starts = self.part.renamed[sources]
        starts[lookup(self._is_closed, starts, False)] = NONE
        is_open = starts != NONE
        initial = initial[is_open] + entering[starts[is_open]]
        found = cheapest_paths(
            self._leaving, self.phases.edges.target, self.phases.by_edge(weights), starts[is_open], initial
        )
        return Routes(self, starts, *found, network.device)

    def entrances(self, sink: int) -> list[Entrance]:
        """The calls that lead to the sink. This walks in Python, so is for small procedures."""
        (within, arriving), calls, node_of = self._backward, self._graph.calls, self.part.node_of
        onward, found = {self.part.renamed.item(sink): NONE}, []
        for node in (nodes := list(onward)):
            for edge in within.of(node).tolist():
                if onward.setdefault(source := self._inner.source.item(edge), edge) == edge:
                    nodes.append(source)
            for call in arriving.of(node).tolist():
                steps, at = [Step(node_of.item(node), Move.CALL, calls.site.item(call))], node
                while (edge := onward[at]) != NONE:
                    self.expander.expand(edge, steps)
                    at = self._inner.target.item(edge)
                found.append(
                    Entrance(
                        self.network.site_of.item(calls.site[call]),
                        node_of.item(calls.source[call]),
                        self.network.told(steps),
                    )
                )
        return found

    @cached_property
    def expander(self) -> Expander:
        network = self.network
        opened_in = np.where(network.is_doubt, self._sure_rounds, network.is_blocked * network.summariser.rounds)
        return Expander(self._graph, self._summaries, self.part.node_of, opened_in.astype(np.uint32))

    @cached_property
    def _leaving(self) -> Multimap:
        return group(2 * self._graph.node_count, self.phases.edges.source)

    @cached_property
    def _inner(self) -> Edges:
        return concatenated([Edges(*self._summaries[:2]), self._graph.local])

    @cached_property
    def _backward(self) -> tuple[Multimap, Multimap]:
        """For each node, the inner edges and the call edges that lead to it."""
        count = self._graph.node_count
        return group(count, self._inner.target), group(count, self._graph.calls.target)


class Routes:
    """The cheapest path from any of some sources to each node."""

    def __init__(self, search: Search, sources: Words, costs: Words, arrival: Words, device: hr.Device) -> None:
        self._search, self._sources, self._costs, self._arrival, self._device = search, sources, costs, arrival, device

    def costs(self, nodes: Words) -> Words:
        """`NONE` for a node that is not reached."""
        return lookup(np.minimum(*np.split(self._costs, 2)), self._search.part.renamed[nodes], NONE)

    def start(self, node: int) -> int:
        """The source of its path."""
        at, sources = self._end(node), self._search.phases.edges.source
        while (edge := self._arrival.item(at)) != NONE:
            at = sources.item(edge)
        return int(self._search.part.node_of[at])

    def witness(self, node: int) -> list[Step]:
        search = self._search
        steps = search.phases.steps_to(self._end(node), self._arrival, search.expander, search.part.node_of)
        return search.network.told(steps)

    def pairs(self, nodes: Words) -> Words:
        """The indices of each source and of each of these nodes that it reaches, ordered by the latter."""
        ends = np.where(self.costs(nodes) == NONE, np.uint32(NONE), self._search.part.renamed[nodes])
        return self._search.phases.pairs(self._sources, ends, self._costs != NONE, self._device)

    def _end(self, node: int) -> int:
        return int(self._search.phases.better(self._costs, self._search.part.renamed[node : node + 1])[0])
