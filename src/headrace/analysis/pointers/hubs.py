"""Binds many sites to the many callees that they share, with the sum of their edges in place of the product."""

from dataclasses import replace

import numpy as np

from headrace.analysis.pointers.constraints import Callees, Sites, bind, present
from headrace.ops.arrays import NONE, Words, owners, starts_of, where
from headrace.ops.relations import Multimap, group, join, select

_LEAST_SAVING = 4
"""How many times fewer edges a hub must give to be worth its nodes. It changes no result."""


def bind_groups(
    sites: Sites, callees: Callees, members: Words, targets: Multimap, first_node: int
) -> tuple[Words, int]:
    """The copies for each (site, group) of `members` calling the group's `targets`, and how many nodes those add.

    A hub stands for all sites of a group: it has a node for each argument, and one for the result.
    """
    site, of_site = members
    count, of_target = len(targets.counts), owners(targets.starts)
    callers, called = np.bincount(of_site, minlength=count), targets.counts.astype(np.int64)
    has_hub = callers * called > _LEAST_SAVING * (callers + called)
    if not has_hub.any():
        return bind(sites, callees, join(targets, of_site, site)[::-1]), 0
    # What an allocator returns depends on the site.
    is_shared = has_hub[of_target] & ~callees.allocates[targets.values] & (callees.resized[targets.values] == NONE)
    apart = group(count, of_target[~is_shared], targets.values[~is_shared])

    site, hub = select(members, has_hub[of_site])
    widths = np.zeros(count, np.uint32)
    np.maximum.at(widths, hub, sites.arguments.counts[site])
    starts, results = starts_of(widths), np.full(count, NONE, np.uint32)
    nodes = np.arange(first_node, first_node + int(starts[-1]) + int(has_hub.sum()), dtype=np.uint32)
    arguments, results[where(has_hub)] = Multimap(starts, nodes[: starts[-1]]), nodes[starts[-1] :]
    hubs = replace(sites, arguments=arguments, result=results, allocation=np.full(count, NONE, np.uint32))

    given, call = join(sites.arguments, site)
    position = np.arange(len(given), dtype=np.uint32) - starts_of(sites.arguments.counts[site])[call]
    copies = [
        bind(sites, callees, join(apart, members[1], members[0])[::-1]),
        bind(hubs, callees, np.stack([of_target[is_shared], targets.values[is_shared]])),
        present(np.stack([given, arguments.values[starts[hub[call]] + position]])),
        present(np.stack([results[hub], sites.result[site]])),
    ]
    return np.hstack(copies), len(nodes)
