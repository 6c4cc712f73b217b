"""Gives each direct call of an allocator's wrapper its own clone of the wrapper, and so its own heap object."""

from typing import Any, Generic, NamedTuple

import numpy as np

from headrace.analysis.pointers.constraints import Callees
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.contexts import choose_clones
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, ranges, starts_of, where
from headrace.ops.relations import Multimap, group, join
from headrace.ops.tables import Rows, Table, rows_at


class Clones(NamedTuple):
    """The values of cloned functions, each with its node in the clone for one call."""

    value: Words
    call: Words
    node: Words
    is_replaced: Words
    """Whether the function runs only as its clones."""


def clone_wrappers(builder: Builder, callees: Callees, is_taken: Mask) -> tuple[Callees, Words, Clones]:
    """Binds calls to clones, which become further callees. Gives those, and for each node the union of its clones.

    `is_taken` marks the functions that may run other than by a direct call.
    """
    is_wrapper = choose_clones(builder, callees, is_taken)
    function, accesses, sites = builder.nodes.rows.function, builder.accesses.rows, builder.sites.rows
    of_calls = sites.pointer, sites.result, sites.allocation, builder.arguments.rows.node
    of_callees = callees.parameters.values, callees.rest, callees.result
    used = [builder.addresses.rows.node, *builder.copies.rows, accesses.pointer, accesses.other, *of_calls, *of_callees]
    is_used = mask_of(np.minimum(np.concatenate(used), len(function)), len(function) + 1)[:-1]
    nodes = _Template(builder.nodes, np.where(is_used, function, np.uint32(NONE)), is_wrapper)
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
    pending, clones = where(lookup(is_wrapper, sites.callee, False)), Table(Clones)
    outermost_call = sites.row[pending]
    while len(pending):
        wrappers = builder.sites.rows.callee[pending]
        builder.sites.rows.callee[pending] = len(callees.result) + np.arange(len(pending))
        new, old, clone = nodes.clone(wrappers)
        builder.copies.add(new, union_of[old])
        clones.add(old, builder.sites.rows.row[pending[clone]], new, is_replaced[wrappers[clone]])
        new, _, clone = objects.clone(wrappers)
        is_heap = builder.objects.rows.origin[new] == Origin.HEAP
        builder.objects.rows.row[new[is_heap]] = outermost_call[clone[is_heap]]
        addresses.clone(wrappers, node=nodes, object=objects)
        copies.clone(wrappers, source=nodes, target=nodes)
        own_accesses.clone(wrappers, pointer=nodes, other=nodes)
        new, _, clone = own_sites.clone(wrappers, pointer=nodes, result=nodes, allocation=nodes)
        arguments.clone(wrappers, site=own_sites, node=nodes)
        callees = _with_clones(callees, wrappers, nodes)
        is_nested = lookup(is_wrapper, builder.sites.rows.callee[new], False)
        pending, outermost_call = new[is_nested], outermost_call[clone[is_nested]]
    return callees, union_of, rows_at(clones.rows, clones.rows.value < len(builder.values))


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
        np.concatenate([old.is_cast, old.is_cast[wrappers]]),
        Multimap(starts_of(np.concatenate([counts, counts[wrappers]])), parameters),
        np.concatenate([old.rest, nodes.renamed(old.rest[wrappers], every)]),
        np.concatenate([old.result, nodes.renamed(old.result[wrappers], every)]),
        np.concatenate([old.allocates, old.allocates[wrappers]]),
        np.concatenate([old.allocated, old.allocated[wrappers]]),
        np.concatenate([old.resized, old.resized[wrappers]]),
    )


def _function_of(builder: Builder, first: Words, second: Words) -> Words:
    """The function of each constraint between two nodes, which is that of either node that has one."""
    function = builder.nodes.rows.function
    return np.minimum(function[first], function[second])
