"""A function that does nothing with a new object but return it gives that object up: each call makes one instead.

Unlike a copy of the function, this also works for calls through pointers.
"""

import numpy as np

from headrace.analysis.pointers.constraints import Callees
from headrace.memory.pointers.builder import CALLEE, CALLER, POINTER, RESULT, ROW, SIGNATURE, Builder, Origin
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import closure, distinct_values, group, select


def is_heap(builder: Builder) -> Mask:
    """For each address, whether it is that of a heap object."""
    found: Mask = builder.objects.rows[2][builder.addresses.rows[1]] == Origin.HEAP
    return found


def allocate_per_site(builder: Builder, callees: Callees) -> Words:
    """Gives the nodes that would have held the objects that were given up."""
    count, owner = builder.nodes.count, builder.nodes.rows[0]
    source, target = builder.copies.rows
    is_local = owner[source] == owner[target]
    flow = group(count, *select(builder.copies.rows, is_local))
    is_used = mask_of(
        np.concatenate([*builder.accesses.rows[1:3], builder.arguments.rows[2], source[~is_local]]), count
    )
    direct = select(builder.sites.rows, (builder.sites.rows[[CALLEE, RESULT]] != NONE).all(axis=0))

    emptied, rows = [np.empty(0, np.uint32)], where(is_heap(builder))
    while len(rows):
        fresh = builder.addresses.rows[0, rows]
        holders = closure(flow, fresh)
        allocation = owners(holders.starts)
        is_moved = mask_of(allocation[holders.values == callees.result[owner[holders.values]]], len(rows))
        is_moved[allocation[is_used[holders.values]]] = False
        emptied.append(holders.values[is_moved[allocation]])
        builder.addresses.keep(~mask_of(rows[is_moved], builder.addresses.count))

        is_new = mask_of(owner[fresh[is_moved]], len(callees.allocates)) & ~callees.allocates
        callees.allocates[is_new] = True
        result, caller, call = select(direct, is_new[direct[CALLEE]])[[RESULT, CALLER, ROW]]
        rows = builder.addresses.add(result, builder.objects.add(caller, 0, Origin.HEAP, call))
    return distinct_values(np.concatenate(emptied))


def with_allocations(
    builder: Builder, callees: Callees, is_taken: Mask, sites: Words, holders: Words, whole: Words
) -> Words:
    """`whole`, where each of the holders also has what the calls of its function give."""
    owner, whole = builder.nodes.rows[0][holders], whole.copy()
    views = builder.new_nodes(owner)
    builder.copies.add(whole[holders], views)
    whole[holders] = views

    sites, functions = select(sites, sites[RESULT] != NONE), distinct_values(owner)
    may_match = (sites[SIGNATURE] == callees.signature[functions, None]) | (sites[SIGNATURE] == NONE)
    may_match &= is_taken[functions, None]
    function, site = np.nonzero((sites[CALLEE] == functions[:, None]) | (sites[POINTER] != NONE) & may_match)
    given = builder.new_nodes(functions)
    builder.copies.add(whole[sites[RESULT, site]], given[function])
    builder.copies.add(given[np.searchsorted(functions, owner)], views)
    return whole
