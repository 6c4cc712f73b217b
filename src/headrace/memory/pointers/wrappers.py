"""Gives each direct call of an allocator's wrapper its own clone of the wrapper, and so its own heap object."""

import numpy as np

from headrace.analysis.pointers.constraints import Access, Callees
from headrace.graphs.components import components_of
from headrace.memory.pointers.allocators import heap_addresses
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.calls import by_position
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, starts_of, where
from headrace.ops.relations import Multimap, group, join, reachable
from headrace.ops.tables import rows_at

_MOST_CONSTRAINTS = 150
"""Of one wrapper, with those of the wrappers that it calls."""


def clone_wrappers(builder: Builder, callees: Callees, is_taken: Mask) -> tuple[Callees, Words]:
    """Binds calls to clones, which become further callees. Gives those, and for each node the union of its clones.

    `is_taken` marks the functions that may run other than by a direct call.
    """
    is_wrapper = _small_enough(builder, _may_return_new_object(builder, callees, is_taken))
    cloner = _Cloner(builder, callees, is_wrapper, is_taken)
    cloner.clone_at_each_call()
    return cloner.callees, cloner.union_of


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
    is_hook = (sites.allocation != NONE) & np.isin(sites.signature, callees.signature[:count][is_allocator & is_taken])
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
        called = calls.values[calls.starts[function] : calls.starts[function + 1]]
        cost[function] += sum(cost[each] for each in called[is_wrapper[called]])
        is_wrapper[function] = cost[function] <= _MOST_CONSTRAINTS
    return is_wrapper


class _Members:
    """The rows of a table that belong to each wrapper."""

    def __init__(self, function: Words, is_wrapper: Mask) -> None:
        rows = where(lookup(is_wrapper, function, False))
        self.function, self.of_wrapper = function, group(len(is_wrapper), function[rows], rows)
        self.rank = np.zeros(len(function), np.uint32)
        """The place of each row among those of its wrapper."""
        starts, members = self.of_wrapper.starts, self.of_wrapper.values
        self.rank[members] = np.arange(len(members)) - starts[owners(starts)]

    def of(self, wrappers: Words) -> tuple[Words, Words]:
        """The rows of each of these in turn, and the index of each row's wrapper."""
        index, _, rows = by_position(self.of_wrapper, wrappers)
        return rows, index


class _Renaming:
    """From the nodes or objects of wrappers to those of their clones, which are numbered one clone after another."""

    def __init__(self, members: _Members, wrappers: Words, first: int) -> None:
        self.members, self.wrappers = members, wrappers
        self.starts = first + starts_of(members.of_wrapper.counts[wrappers])

    def __call__(self, originals: Words, clone: Words) -> Words:
        own = where(lookup(self.members.function, originals, NONE) == self.wrappers[clone])
        renamed = originals.copy()
        renamed[own] = self.starts[clone[own]] + self.members.rank[originals[own]]
        return renamed


class _Cloner:
    """Clones are made from the constraints as they stand at the start."""

    def __init__(self, builder: Builder, callees: Callees, is_wrapper: Mask, is_taken: Mask) -> None:
        self.builder, self.callees, self.is_wrapper = builder, callees, is_wrapper
        self.objects, self.addresses, self.copies = builder.objects.rows, builder.addresses.rows, builder.copies.rows
        self.accesses, self.arguments = builder.accesses.rows, builder.arguments.rows
        sites = builder.sites.rows
        self.sites = sites._replace(pointer=sites.pointer.copy(), callee=sites.callee.copy())
        self.arguments_of = group(builder.sites.count, self.arguments.site)

        function = builder.nodes.rows.function
        self.own_nodes = _Members(function, is_wrapper)
        self.own_objects = _Members(self.objects.function, is_wrapper)
        self.own_sites = _Members(sites.caller, is_wrapper)
        self.own_addresses = _Members(function[self.addresses.node], is_wrapper)
        self.own_copies = _Members(_function_of(builder, *self.copies), is_wrapper)
        self.own_accesses = _Members(_function_of(builder, self.accesses.pointer, self.accesses.other), is_wrapper)

        # A wrapper that only direct calls reach is replaced by its clones.
        is_replaced = is_wrapper & ~is_taken
        builder.addresses.keep(~lookup(is_replaced, self.own_addresses.function, False))
        builder.copies.keep(~lookup(is_replaced, self.own_copies.function, False))
        builder.accesses.keep(~lookup(is_replaced, self.own_accesses.function, False))
        is_dead = lookup(is_replaced, sites.caller, False)
        sites.pointer[is_dead] = sites.callee[is_dead] = NONE

        cloned = self.own_nodes.of_wrapper.values
        self.union_of = np.arange(builder.nodes.count, dtype=np.uint32)
        self.union_of[cloned] = builder.nodes.add(function[cloned])
        builder.copies.add(cloned, self.union_of[cloned])

    def clone_at_each_call(self) -> None:
        """Each round clones the wrappers that the previous round's clones call."""
        sites = self.builder.sites
        pending = where(lookup(self.is_wrapper, sites.rows.callee, False))
        outermost_calls = sites.rows.row[pending]
        while len(pending):
            wrappers = sites.rows.callee[pending]
            sites.rows.callee[pending] = len(self.callees.result) + np.arange(len(pending))
            new_sites, clone = self._clone(wrappers, outermost_calls)
            is_nested = lookup(self.is_wrapper, sites.rows.callee[new_sites], False)
            pending, outermost_calls = new_sites[is_nested], outermost_calls[clone[is_nested]]

    def _clone(self, wrappers: Words, outermost_calls: Words) -> tuple[Words, Words]:
        """Makes a clone of each, with its heap objects placed at the call. Gives the new sites, and their clones."""
        builder = self.builder
        nodes = _Renaming(self.own_nodes, wrappers, builder.nodes.count)
        rows, _ = self.own_nodes.of(wrappers)
        builder.copies.add(builder.nodes.add(self.own_nodes.function[rows]), self.union_of[rows])

        objects = _Renaming(self.own_objects, wrappers, builder.objects.count)
        rows, clone = self.own_objects.of(wrappers)
        function, flags, origin, row = rows_at(self.objects, rows)
        builder.objects.add(function, flags, origin, np.where(origin == Origin.HEAP, outermost_calls[clone], row))

        rows, clone = self.own_addresses.of(wrappers)
        builder.addresses.add(nodes(self.addresses.node[rows], clone), objects(self.addresses.object[rows], clone))
        rows, clone = self.own_copies.of(wrappers)
        builder.copies.add(nodes(self.copies.source[rows], clone), nodes(self.copies.target[rows], clone))
        rows, clone = self.own_accesses.of(wrappers)
        old = rows_at(self.accesses, rows)
        builder.accesses.add(*old._replace(pointer=nodes(old.pointer, clone), other=nodes(old.other, clone)))

        self._add_callees(wrappers, nodes)
        return self._clone_sites(wrappers, nodes, objects)

    def _clone_sites(self, wrappers: Words, nodes: _Renaming, objects: _Renaming) -> tuple[Words, Words]:
        originals, clone = self.own_sites.of(wrappers)
        old = rows_at(self.sites, originals)
        new = old._replace(pointer=nodes(old.pointer, clone), result=nodes(old.result, clone))
        sites = self.builder.sites.add(*new._replace(allocation=objects(old.allocation, clone)))
        rows, site = join(self.arguments_of, originals)
        passed = nodes(self.arguments.node[rows], clone[site])
        self.builder.arguments.add(sites[site], self.arguments.position[rows], passed)
        return sites, clone

    def _add_callees(self, wrappers: Words, nodes: _Renaming) -> None:
        old, every = self.callees, np.arange(len(wrappers), dtype=np.uint32)
        counts = old.parameters.counts
        parameters = np.concatenate([old.parameters.values, nodes(*join(old.parameters, wrappers))])
        self.callees = Callees(
            np.concatenate([old.signature, old.signature[wrappers]]),
            Multimap(starts_of(np.concatenate([counts, counts[wrappers]])), parameters),
            np.concatenate([old.rest, nodes(old.rest[wrappers], every)]),
            np.concatenate([old.result, nodes(old.result[wrappers], every)]),
            np.concatenate([old.allocates, old.allocates[wrappers]]),
        )
