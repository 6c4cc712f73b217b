"""Gives each direct call of an allocator's wrapper its own clone of the wrapper, and so its own heap object."""

from typing import Any, Generic

import numpy as np

from headrace.analysis.pointers.constraints import Access, Callees
from headrace.graphs.components import components_of
from headrace.memory.pointers.allocators import heap_addresses
from headrace.memory.pointers.builder import Builder, Origin
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, ranges, starts_of, where
from headrace.ops.relations import Multimap, group, is_among, join, reachable
from headrace.ops.tables import Rows, Table, rows_at

_MOST_CONSTRAINTS = 150
"""Of one wrapper, with those of the wrappers that it calls."""


def clone_wrappers(builder: Builder, callees: Callees, is_taken: Mask) -> tuple[Callees, Words]:
    """Binds calls to clones, which become further callees. Gives those, and for each node the union of its clones.

    `is_taken` marks the functions that may run other than by a direct call.
    """
    is_wrapper = _small_enough(builder, _may_return_new_object(builder, callees, is_taken))
    function, accesses, sites = builder.nodes.rows.function, builder.accesses.rows, builder.sites.rows
    nodes = _Template(builder.nodes, function, is_wrapper)
    objects = _Template(builder.objects, builder.objects.rows.function, is_wrapper)
    addresses = _Template(builder.addresses, function[builder.addresses.rows.node], is_wrapper)
    copies = _Template(builder.copies, _function_of(builder, *builder.copies.rows), is_wrapper)
    own_accesses = _Template(builder.accesses, _function_of(builder, accesses.pointer, accesses.other), is_wrapper)
    own_sites = _Template(builder.sites, sites.caller, is_wrapper)
    arguments = _Template(builder.arguments, sites.caller[builder.arguments.rows.site], is_wrapper)

    # A wrapper that only direct calls reach is replaced by its clones.
    is_replaced = is_wrapper & ~is_taken
    for template in (addresses, copies, own_accesses):
        template.table.keep(~lookup(is_replaced, template.function, False))
    is_dead = lookup(is_replaced, sites.caller, False)
    sites.pointer[is_dead] = sites.callee[is_dead] = NONE

    union_of = np.arange(builder.nodes.count, dtype=np.uint32)
    union_of[nodes.originals] = builder.nodes.add(function[nodes.originals])
    builder.copies.add(nodes.originals, union_of[nodes.originals])

    # Each round clones the wrappers that the previous round's clones call.
    pending = where(lookup(is_wrapper, sites.callee, False))
    outermost_call = sites.row[pending]
    while len(pending):
        wrappers = builder.sites.rows.callee[pending]
        builder.sites.rows.callee[pending] = len(callees.result) + np.arange(len(pending))
        new, old, _ = nodes.clone(wrappers)
        builder.copies.add(new, union_of[old])
        new, _, clone = objects.clone(wrappers)
        is_heap = builder.objects.rows.origin[new] == Origin.HEAP
        builder.objects.rows.row[new[is_heap]] = outermost_call[clone[is_heap]]
        addresses.clone(wrappers, node=nodes, object=objects)
        copies.clone(wrappers, source=nodes, target=nodes)
        own_accesses.clone(wrappers, pointer=nodes, other=nodes)
        new, _, clone = own_sites.clone(wrappers, pointer=nodes, result=nodes, allocation=objects)
        arguments.clone(wrappers, site=own_sites, node=nodes)
        callees = _with_clones(callees, wrappers, nodes)
        is_nested = lookup(is_wrapper, builder.sites.rows.callee[new], False)
        pending, outermost_call = new[is_nested], outermost_call[clone[is_nested]]
    return callees, union_of


class _Template(Generic[Rows]):
    """The rows of a table that belong to wrappers, as they stand before any cloning. `function` owns each row."""

    def __init__(self, table: Table[Rows], function: Words, is_wrapper: Mask) -> None:
        self.table, self.function = table, function
        own = where(lookup(is_wrapper, function, False))
        self._of_wrapper = group(len(is_wrapper), function[own], own)
        self.originals = self._of_wrapper.values
        self._rows, self._place = rows_at(table.rows, self.originals), np.zeros(len(function), np.uint32)
        self._place[self.originals] = np.arange(len(own))

    def clone(self, wrappers: Words, **renamed: "_Template[Any]") -> tuple[Words, Words, Words]:
        """Adds the rows of each wrapper again, with the named columns leading to the latest clones of other tables.

        Gives the new rows, their originals, and the index of each one's wrapper.
        """
        first, last = self._of_wrapper.starts[wrappers], self._of_wrapper.starts[wrappers + 1]
        self._wrappers, self._shift = wrappers, self.table.count + starts_of(last - first)[:-1] - first
        places, clone = ranges(first, last)
        columns = dict(zip(type(self._rows).__annotations__, rows_at(self._rows, places), strict=True))
        columns |= {name: other.renamed(columns[name], clone) for name, other in renamed.items()}
        return self.table.add(**columns), self.originals[places], clone

    def renamed(self, rows: Words, clone: Words) -> Words:
        """What each row is in that one of the latest clones. A row from outside the wrapper stays as it is."""
        own, rows = where(lookup(self.function, rows, NONE) == self._wrappers[clone]), rows.copy()
        rows[own] = self._shift[clone[own]] + self._place[rows[own]]
        return rows


def _with_clones(old: Callees, wrappers: Words, nodes: _Template[Any]) -> Callees:
    every, counts = np.arange(len(wrappers), dtype=np.uint32), old.parameters.counts
    parameters = np.concatenate([old.parameters.values, nodes.renamed(*join(old.parameters, wrappers))])
    return Callees(
        np.concatenate([old.signature, old.signature[wrappers]]),
        Multimap(starts_of(np.concatenate([counts, counts[wrappers]])), parameters),
        np.concatenate([old.rest, nodes.renamed(old.rest[wrappers], every)]),
        np.concatenate([old.result, nodes.renamed(old.result[wrappers], every)]),
        np.concatenate([old.allocates, old.allocates[wrappers]]),
    )


def _function_of(builder: Builder, first: Words, second: Words) -> Words:
    """The function of each constraint between two nodes, which is that of either node that has one."""
    function = builder.nodes.rows.function
    return np.minimum(function[first], function[second])


def _may_return_new_object(builder: Builder, callees: Callees, is_taken: Mask) -> Mask:
    count, function = len(is_taken), builder.nodes.rows.function
    copies, accesses, sites = builder.copies.rows, builder.accesses.rows, builder.sites.rows

    # returned(N) :- result(_, N).     returned(N) :- returned(M), copy_or_shift(N, M), function(N, F), function(M, F).
    shifts = where(accesses.kind == Access.SHIFT.value)
    source = np.concatenate([copies.source, accesses.pointer[shifts]])
    target = np.concatenate([copies.target, accesses.other[shifts]])
    local = where((function[source] == function[target]) & (function[source] != NONE))
    is_returned = reachable(group(builder.nodes.count, target[local], source[local]), callees.result[:count])

    # allocates(F) :- allocator(F).
    # allocates(F) :- heap_address(_, N), returned(N), function(N, F).
    # allocates(F) :- returns_call(F, S), indirect(S), signatures_match(S, G), allocator(G), address_taken(G).
    # allocates(F) :- returns_call(F, S), callee(S, G), allocates(G).
    is_allocator, fresh = callees.allocates[:count], builder.addresses.rows.node[heap_addresses(builder)]
    sites = rows_at(sites, lookup(is_returned, sites.result, False) & (sites.caller != NONE))
    is_hook = (sites.allocation != NONE) & is_among(sites.signature, callees.signature[:count][is_allocator & is_taken])
    direct = rows_at(sites, sites.callee != NONE)
    first = np.concatenate([where(is_allocator), function[fresh[is_returned[fresh]]], sites.caller[is_hook]])
    return reachable(group(count, direct.callee, direct.caller), first)


def _small_enough(builder: Builder, allocates: Mask) -> Mask:
    """Those of the functions that are called directly, are in no recursion, and are cheap to clone."""
    count, accesses, sites = len(allocates), builder.accesses.rows, builder.sites.rows
    owned = np.concatenate([_function_of(builder, accesses.pointer, accesses.other), sites.caller])
    cost = np.bincount(owned[owned != NONE], minlength=count).tolist()
    sites = rows_at(sites, lookup(allocates, sites.callee, False))
    calls = group(count, sites.caller, sites.callee)
    component, _ = components_of(calls)
    is_recursive = mask_of(sites.caller[component[sites.caller] == component[sites.callee]], count)
    candidates = where(mask_of(sites.callee, count) & ~is_recursive)

    is_wrapper = np.zeros(count, np.bool_)
    # The order of the components puts callees before their callers.
    for function in candidates[np.argsort(component[candidates])].tolist():
        called = calls.of(function)
        cost[function] += sum(cost[each] for each in called[is_wrapper[called]])
        is_wrapper[function] = cost[function] <= _MOST_CONSTRAINTS
    return is_wrapper
