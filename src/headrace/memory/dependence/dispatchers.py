"""Joins many sites to the many callees that they share, with the sum of their edges in place of the product.

A *dispatcher* is a procedure of the graph alone, which those sites call and which calls their targets. A path must
leave a callee by the site that it came from, so every call and return edge of such a site goes through its dispatcher.
"""

from typing import NamedTuple

import numpy as np

from headrace.memory.calls import Calls
from headrace.memory.dependence.graph import GraphBuilder
from headrace.ops.arrays import NONE, Mask, Words
from headrace.ops.relations import number_rows
from headrace.ops.tables import concatenated, rows_at

_LEAST_SAVING = 4
"""How many times fewer edges a dispatcher must give to be worth its nodes. It changes no result."""


class Ends(NamedTuple):
    """The callers' ends of call or return edges. Those with one key lead to the same node of a callee."""

    node: Words
    site: Words
    key: Words


def sites_to_dispatch(calls: Calls) -> Mask:
    which, called = calls.targets.which, calls.targets.lists.counts.astype(np.int64)
    callers = np.bincount(which[calls.via == NONE], minlength=len(called))
    is_dispatched: Mask = (callers * called > _LEAST_SAVING * (callers + called))[which] & (calls.via == NONE)
    return is_dispatched


def with_callees(
    graph: GraphBuilder, calls: Calls, ends: Ends, is_wanted: Mask, *, is_return: bool = False
) -> tuple[Ends, Words]:
    """Each end, or the one that its dispatcher has for it, once for each wanted callee. Also gives those callees."""
    ends, sites = _dispatched(graph, calls, ends, is_return)
    callee, end = calls.callees_of(sites, is_wanted)
    return rows_at(ends, end), callee


def add_single_edges(graph: GraphBuilder, calls: Calls, ends: Ends, *, is_return: bool = False) -> None:
    """Joins each end to the one node of a callee that its key is."""
    (outer, site, inner), _ = _dispatched(graph, calls, ends, is_return)
    _add(graph, outer, inner, site, is_return)


def _dispatched(graph: GraphBuilder, calls: Calls, ends: Ends, is_return: bool) -> tuple[Ends, Words]:
    """Joins the ends at dispatched sites to a new one for each dispatcher and key, which takes their place.

    Also gives for each end a site of the program that has its targets. Dispatchers are numbered after the functions,
    and their sites after the program's.
    """
    if graph.is_dispatched is None:
        return ends, ends.site
    is_dispatched = graph.is_dispatched[ends.site]
    shared, apart = rows_at(ends, is_dispatched), rows_at(ends, ~is_dispatched)
    number, (dispatcher, key) = number_rows(np.stack([calls.targets.which[shared.site], shared.key]))
    nodes, example = graph.function_nodes(dispatcher + np.uint32(calls.function_count)), np.empty_like(key)
    example[number] = shared.site
    _add(graph, shared.node, nodes[number], shared.site, is_return)
    onward = Ends(nodes, dispatcher + np.uint32(len(calls.row)), key)
    return concatenated([apart, onward]), np.append(apart.site, example)


def _add(graph: GraphBuilder, outer: Words, inner: Words, sites: Words, is_return: bool) -> None:
    if is_return:
        graph.return_edges.add(inner, outer, sites)
    else:
        graph.call_edges.add(outer, inner, sites)
