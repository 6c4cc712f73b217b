"""Finds the program's own allocators: functions that do nothing with a new object but return it.

Each call of one gets an object of its own. Unlike cloning the function, this also works for calls through pointers.
"""

import numpy as np

from headrace.analysis.pointers.constraints import Callees
from headrace.memory.pointers.builder import Builder, CallSites, Origin
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import closure, distinct_values, group
from headrace.ops.tables import rows_at


def heap_addresses(builder: Builder) -> Words:
    """The rows of `builder.addresses` whose object is on the heap."""
    return where(builder.objects.rows.origin[builder.addresses.rows.object] == Origin.HEAP)


def allocate_per_site(builder: Builder, callees: Callees) -> Words:
    """Moves the allocators' objects to their callers. Gives the nodes in the allocators that held those objects."""
    count, function = builder.nodes.count, builder.nodes.rows.function
    copies, accesses, sites = builder.copies.rows, builder.accesses.rows, builder.sites.rows
    is_local = function[copies.source] == function[copies.target]
    local_flow = group(count, *rows_at(copies, is_local))
    used = accesses.pointer, accesses.other, builder.arguments.rows.node, copies.source[~is_local]
    is_used = mask_of(np.concatenate(used), count)
    direct = rows_at(sites, (sites.callee != NONE) & (sites.result != NONE))

    # holds(A, N) :- heap_address(A, N).     holds(A, M) :- holds(A, N), local_flow(N, M).
    # moved(A, F) :- holds(A, N), result(F, N), !(holds(A, M), used(M)).
    # Each round moves objects up by one call, after which the caller may prove to be an allocator too.
    emptied, addresses = [np.empty(0, np.uint32)], heap_addresses(builder)
    while len(addresses):
        fresh = builder.addresses.rows.node[addresses]
        holders = closure(local_flow, fresh)
        address, holder = owners(holders.starts), holders.values
        is_moved = mask_of(address[holder == callees.result[function[holder]]], len(addresses))
        is_moved[address[is_used[holder]]] = False
        emptied.append(holder[is_moved[address]])
        builder.addresses.keep(~mask_of(addresses[is_moved], builder.addresses.count))

        is_new = mask_of(function[fresh[is_moved]], len(callees.allocates)) & ~callees.allocates
        callees.allocates[is_new] = True
        calls = rows_at(direct, is_new[direct.callee])
        addresses = builder.addresses.add(calls.result, builder.objects.add(calls.caller, 0, Origin.HEAP, calls.row))
    return distinct_values(np.concatenate(emptied))


def show_allocations(
    builder: Builder, callees: Callees, is_taken: Mask, sites: CallSites, emptied: Words, node_of: Words
) -> None:
    """Changes `node_of` so that a query about an emptied node finds what the calls of its allocator give."""
    function = builder.nodes.rows.function[emptied]
    shown = builder.nodes.add(function)
    builder.copies.add(node_of[emptied], shown)
    node_of[emptied] = shown

    # may_call(S, F) :- callee(S, F).     may_call(S, F) :- indirect(S), address_taken(F), signatures_match(S, F).
    sites, allocators = rows_at(sites, sites.result != NONE), distinct_values(function)
    matches = (sites.signature == callees.signature[allocators, None]) | (sites.signature == NONE)
    may_call = (sites.callee == allocators[:, None]) | (sites.pointer != NONE) & is_taken[allocators, None] & matches
    allocator, site = np.nonzero(may_call)
    results = builder.nodes.add(allocators)
    builder.copies.add(node_of[sites.result[site]], results[allocator])
    builder.copies.add(results[np.searchsorted(allocators, function)], shown)
