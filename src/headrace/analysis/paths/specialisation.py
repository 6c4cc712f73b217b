"""Copies a procedure for the callers that are known to select one target of a call in it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from headrace.analysis.paths.supergraph import Edges, InterproceduralGraph, SiteEdges
from headrace.ops.arrays import NONE, Words
from headrace.ops.relations import group
from headrace.ops.tables import Table, rows_at


class Selection(NamedTuple):
    """When the procedure is entered from one of these sites, its own `site` calls only the `target`."""

    procedure: int
    callers: Words
    site: int
    target: int


class Specialised(NamedTuple):
    graph: InterproceduralGraph
    node_of: Words
    site_of: Words
    """For each node and site, the one that it is a copy of, or itself."""


def specialise(graph: InterproceduralGraph, site_count: int, selections: Iterable[Selection]) -> Specialised:
    """A copy has no callers but those of its selection. Of several for one caller, the first counts."""
    node_of, site_of = [np.arange(graph.node_count, dtype=np.uint32)], [np.arange(site_count, dtype=np.uint32)]
    if not (selections := list(selections)):
        return Specialised(graph, node_of[0], site_of[0])
    count = int(graph.procedure[graph.procedure != NONE].max(initial=0)) + 1
    owner, procedure = np.minimum(graph.procedure, count), [graph.procedure]
    nodes_of, local_of, jumps_of = (
        group(count + 1, owner[each]) for each in (node_of[0], graph.local.source, graph.jumps.source)
    )
    # A return is handled as the call that it would be if it went the other way.
    linked = [graph.calls, SiteEdges(graph.returns.target, graph.returns.source, graph.returns.site)]
    leaving, arriving = ([group(count + 1, owner[each[end]]) for each in linked] for end in (0, 1))
    inner, added = [each.target.copy() for each in linked], [Table(SiteEdges), Table(SiteEdges)]
    local, jumps, node_count, copy_of = Table(Edges), Table(Edges), graph.node_count, np.empty_like(node_of[0])
    for number, (function, callers, site, target) in enumerate(each for each in selections if each.procedure < count):
        nodes = nodes_of.of(function)
        copy_of[nodes], node_count = np.arange(len(nodes)) + node_count, node_count + len(nodes)
        node_of.append(nodes)
        procedure.append(np.full_like(nodes, count + number))
        local.add(*(copy_of[each] for each in rows_at(graph.local, local_of.of(function))))
        jumps.add(copy_of[graph.jumps.source[jumps_of.of(function)]], graph.jumps.target[jumps_of.of(function)])
        own = [rows_at(edges, by_caller.of(function)) for edges, by_caller in zip(linked, leaving, strict=True)]
        site_of.append(sites := np.unique(np.append(own[0].site, own[1].site)))
        for edges, outer, table, by_callee, ends in zip(linked, own, added, arriving, inner, strict=True):
            outer = rows_at(outer, (outer.site != site) | (owner[outer.target] == target))
            table.add(copy_of[outer.source], outer.target, sites.searchsorted(outer.site) + site_count)
            rows = by_callee.of(function)
            rows = rows[np.isin(edges.site[rows], callers) & (ends[rows] < graph.node_count)]
            ends[rows] = copy_of[ends[rows]]
        site_count += len(sites)
    for edges, table, ends in zip(linked, added, inner, strict=True):
        table.add(edges.source, ends, edges.site)
    local.add(*graph.local)
    jumps.add(*graph.jumps)
    returns = SiteEdges(added[1].rows.target, added[1].rows.source, added[1].rows.site)
    specialised = InterproceduralGraph(np.concatenate(procedure), local.rows, added[0].rows, returns, jumps.rows)
    return Specialised(specialised, np.concatenate(node_of), np.concatenate(site_of))
