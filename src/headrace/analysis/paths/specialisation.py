"""Copies a procedure for the callers whose constant decides what it does."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from headrace.analysis.paths.supergraph import Edges, InterproceduralGraph, SiteEdges
from headrace.ops.arrays import NONE, Mask, Words, lookup, where
from headrace.ops.relations import group, join, number_rows, pair_keys
from headrace.ops.tables import concatenated, rows_at


class Context(NamedTuple):
    procedure: int
    callers: list[int]
    """The sites that enter it, wherever their own procedure was entered from."""
    nodes: Words
    """Those that may run."""
    onward: list[tuple[int, int]]
    """Its own sites, and the contexts that they enter from here."""
    targets: dict[int, int]
    """Its own sites that call only one procedure from here."""
    replaces: bool
    """Whether every call of the procedure enters one of its contexts."""


class Specialised(NamedTuple):
    graph: InterproceduralGraph
    node_of: Words
    site_of: Words
    """For each node and site, the one that it is a copy of, or itself."""


def specialise(graph: InterproceduralGraph, site_count: int, contexts: Mapping[int, Context]) -> Specialised:
    """Contexts are numbered from 1. Of several that one call may enter, one counts."""
    every, sites = np.arange(graph.node_count, dtype=np.uint32), np.arange(site_count, dtype=np.uint32)
    if not contexts:
        return Specialised(graph, every, sites)
    copies, count = _Copies(graph, contexts), int(graph.procedure[graph.procedure != NONE].max(initial=0)) + 1
    local, context = copies.at_sources(graph.local)
    local = local._replace(target=copies.find(context, local.target))
    leaving = concatenated([graph.jumps, copies.at_sources(graph.jumps)[0]])
    arriving = Edges(*copies.at_sources(Edges(*leaving[::-1]))[0][::-1])

    # A return is handled as the call that it would be if it went the other way.
    (calls, from_calls), (returns, from_returns) = (
        copies.linked(each) for each in (graph.calls, SiteEdges(*graph.returns[1::-1], graph.returns.site))
    )
    caller, site = np.append(from_calls, from_returns), np.append(calls.site, returns.site)
    number, (_, site_of) = number_rows(np.stack([caller, site])[:, caller != 0])
    site[caller != 0] = number + site_count
    specialised = InterproceduralGraph(
        np.append(graph.procedure, copies.context + np.uint32(count)),
        concatenated([graph.local, rows_at(local, local.target != NONE)]),
        calls._replace(site=site[: len(from_calls)]),
        SiteEdges(returns.target, returns.source, site[len(from_calls) :]),
        concatenated([leaving, arriving]),
    )
    # A path could jump into a procedure that nothing calls any more, and mix its cases.
    is_replaced = np.isin(specialised.procedure, [each.procedure for each in contexts.values() if each.replaces])
    return Specialised(
        specialised.without_edges_into(is_replaced), np.append(every, copies.node), np.append(sites, site_of)
    )


class _Copies:
    """Context 0 is that of the graph's own nodes."""

    def __init__(self, graph: InterproceduralGraph, contexts: Mapping[int, Context]) -> None:
        self._graph, numbers = graph, sorted(contexts)
        self.node = np.concatenate([np.sort(contexts[each].nodes) for each in numbers])
        self.context = np.repeat(np.array(numbers, np.uint32), [len(contexts[each].nodes) for each in numbers])
        self._keys, self._of_node = pair_keys(self.context, self.node), group(graph.node_count, self.node)
        self._entered = {(site, each.procedure): number for number, each in contexts.items() for site in each.callers}
        self._onward = {
            (number, site, contexts[inner].procedure): inner
            for number, each in contexts.items()
            for site, inner in each.onward
            if inner in contexts
        }
        self._targets = {(number, site): to for number, each in contexts.items() for site, to in each.targets.items()}

    def find(self, contexts: Words, nodes: Words) -> Words:
        """`NONE` for a node that does not run there."""
        keys = pair_keys(contexts, nodes)
        at = self._keys.searchsorted(keys)
        copy = np.where(at != self._keys.searchsorted(keys, "right"), at + self._graph.node_count, NONE)
        return np.where(contexts == 0, nodes, copy.astype(np.uint32))

    def at_sources(self, edges: Edges) -> tuple[Edges, Words]:
        """The edges from each copy of their sources, and the context of each."""
        copy, edge = join(self._of_node, edges.source)
        return Edges(copy + np.uint32(self._graph.node_count), edges.target[edge]), self.context[copy]

    def linked(self, calls: SiteEdges) -> tuple[SiteEdges, Words]:
        """All calls, each into the context that it enters, and the context of each one's caller."""
        copy, edge = join(self._of_node, calls.source)
        calls = concatenated([calls, rows_at(calls, edge)._replace(source=copy + np.uint32(self._graph.node_count))])
        caller = np.append(np.zeros(len(calls.site) - len(copy), np.uint32), self.context[copy])
        is_special: Mask = (caller != 0) | np.isin(calls.site, [site for site, _ in self._entered])
        chosen, callee = where(is_special), np.zeros_like(caller)
        kind, kinds = number_rows(np.stack([caller, calls.site, self._graph.procedure[calls.target]])[:, chosen])
        callee[chosen] = lookup(np.array([self._callee(*each) for each in kinds.T.tolist()], np.uint32), kind, 0)
        target = self.find(callee, calls.target)
        return rows_at(calls._replace(target=target), target != NONE), caller[target != NONE]

    def _callee(self, caller: int, site: int, procedure: int) -> int:
        if self._targets.get((caller, site), procedure) != procedure:
            return NONE
        return self._onward.get((caller, site, procedure), self._entered.get((site, procedure), 0))
