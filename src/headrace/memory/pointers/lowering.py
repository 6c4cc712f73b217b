"""Puts the constraints of a program together, and keeps what leads from a solution back to the program."""

from dataclasses import dataclass, replace

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import (
    COLLAPSED,
    EMPTY,
    SCALARS,
    UNTYPED,
    Access,
    Bounds,
    Callees,
    Constraints,
    Sites,
    Types,
    bind,
)
from headrace.graphs.components import components_of
from headrace.llvm.address_types import AddressTypes
from headrace.llvm.code import EVERY, GlobalFlag
from headrace.llvm.conversions import Conversions
from headrace.llvm.uses import Uses, anywhere_in
from headrace.memory.holdings import Holdings
from headrace.memory.models import Models
from headrace.memory.pointers.addressing import Addressing
from headrace.memory.pointers.allocators import Allocator, find_allocators
from headrace.memory.pointers.builder import Builder, CallSites, Origin
from headrace.memory.pointers.calls import add_callees, add_calls
from headrace.memory.pointers.casts import split_nodes
from headrace.memory.pointers.externals import Externals, add_externals
from headrace.memory.pointers.instructions import add_instructions
from headrace.memory.pointers.layouts import Layouts
from headrace.memory.pointers.outside import add_outside_memory, add_user
from headrace.memory.pointers.shortcuts import add_shortcuts
from headrace.memory.pointers.typed_accesses import add_types
from headrace.memory.pointers.virtual_tables import add_catches
from headrace.memory.pointers.wrappers import Clones, clone_wrappers
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, starts_of, where
from headrace.ops.relations import Multimap, distinct_values, group, join
from headrace.ops.tables import rows_at

_MOST_BOUNDED = 600
"""The locations of an object, where its extent limits them too."""


@dataclass(frozen=True)
class Entries:
    main: Words
    """`main` and the constructors, which the C library calls."""
    exported: Words
    """The functions that the user of a library calls."""
    is_library: bool


@dataclass(frozen=True)
class Lowered:
    constraints: Constraints
    node_of: Words
    """For each value, the node with all that it may hold, or `NONE`. For a plain variable, what the variable holds.

    The nodes that `externals` names follow the values.
    """
    clones: Clones
    object_origin: Words
    object_row: Words
    """The value that declares or allocates each object, or `NONE`."""
    object_function: Words
    """The function that makes each object, or `NONE`."""
    sites: CallSites
    """Where in the program the sites of the constraints are."""
    outside_nodes: Words
    """The nodes outside any function and any value: what the C library, unknown code and a user hold."""
    externals: Externals
    addressing: Addressing
    layouts: Layouts
    struct_of: Words
    """For each value, the solver's number for the struct that it is used as."""


def lower(
    uses: Uses,
    types: AddressTypes,
    models: Models,
    entries: Entries,
    device: hr.Device,
    *,
    by_signature: bool,
    holdings: Holdings | None = None,
) -> Lowered:
    values, functions, conversions = uses.values, uses.code.functions, Conversions(uses, types)
    builder, is_taken = (
        Builder(uses, Addressing(uses, types, conversions), holdings.slots if holdings else None),
        _address_taken(uses, entries),
    )
    builder.new_objects(functions.value, NONE, COLLAPSED | EMPTY, Origin.FUNCTION, functions.value)
    outside, allocators = add_outside_memory(builder), find_allocators(uses, conversions, models, is_taken)
    callees = add_callees(
        builder,
        np.concatenate([outside.unknown, outside.user, outside.plug_in, builder.nodes.add(NONE)]),
        conversions.is_cast_function,
        allocators,
    )
    builder.copies.add(outside.library, join(callees.parameters, entries.main)[0])

    add_instructions(builder, device)
    add_catches(builder, holdings.typing if holdings else None)
    add_calls(builder, callees, allocators)
    externals = add_externals(builder, callees, outside, models, is_taken)
    if len(entries.exported) or entries.is_library:
        add_user(builder, outside, entries.exported, entries.is_library)
    builder.drop_incomplete()
    outside_nodes = len(values) + where(builder.nodes.rows.function[len(values) :] == NONE)
    outside_nodes = np.setdiff1d(outside_nodes, distinct_values(builder.sites.rows.allocation), assume_unique=True)

    with_clones, node_of, clones = clone_wrappers(builder, callees, is_taken)
    value_of = np.full(builder.nodes.count, NONE, np.uint32)
    value_of[: len(values)], value_of[clones.node] = np.arange(len(values)), clones.value
    with_clones, value_of = add_shortcuts(builder, with_clones, value_of)
    _bind_direct_calls(builder, with_clones)
    layouts = Layouts(types.model, conversions, builder.width)
    typing = add_types(builder, callees, layouts, value_of)
    bounds = holdings and _add_bounds(builder, callees, holdings, value_of)
    _show_allocations(builder, callees, allocators, node_of)

    sites = builder.sites.rows
    if not by_signature:
        sites.signature[:] = NONE
    indirect = rows_at(sites, sites.pointer != NONE)
    takes_cast = indirect.via != NONE
    is_call = (indirect.via == NONE) & (indirect.row != NONE)
    takes_cast[is_call] = ~conversions.is_cast_call(indirect.row[is_call])
    constraints, renamed = _constraints(builder, callees, takes_cast, typing)
    _widen_cyclic_shifts(constraints)
    return Lowered(
        constraints=replace(constraints, bounds=bounds, most_locations=_MOST_BOUNDED) if bounds else constraints,
        node_of=renamed[node_of],
        clones=clones._replace(node=renamed[clones.node]),
        object_origin=builder.objects.rows.origin,
        object_row=builder.objects.rows.row,
        object_function=builder.objects.rows.function,
        sites=indirect,
        outside_nodes=renamed[outside_nodes],
        externals=externals,
        addressing=builder.addressing,
        layouts=layouts,
        struct_of=layouts.number(builder.addressing.type),
    )


def _add_bounds(builder: Builder, callees: Callees, holdings: Holdings, value_of: Words) -> Bounds:
    nodes = where(lookup(holdings.narrowed, value_of, NONE) != NONE)
    builder.narrow(split_nodes(builder, callees, nodes), nodes, holdings.narrowed[value_of[nodes]])
    objects, bounds = builder.objects.rows, holdings.bounds()
    rows = np.where(objects.origin <= Origin.HEAP, objects.inner_row, np.uint32(NONE))
    # A variable that is only declared may have been given no length, and a section's is one of an array.
    is_sized = (objects.origin != Origin.GLOBAL) | lookup(
        builder.values.has_flag(EVERY, GlobalFlag.DEFINED), rows, False
    )
    is_sized &= ~np.isin(rows, [*builder.uses.code.sections])
    extent, period, kind = (lookup(each, rows, 0) for each in (bounds.extent, bounds.period, bounds.kind))
    objects.flags[holdings.has_no_pointers(bounds)[kind] & (objects.origin == Origin.HEAP)] |= EMPTY
    return bounds._replace(extent=extent * is_sized, period=period, kind=kind)


def _show_allocations(builder: Builder, callees: Callees, allocators: dict[int, Allocator], node_of: Words) -> None:
    """Changes `node_of` so that a pointer inside an allocator also leads to the objects that its callers get."""
    for function, allocator in allocators.items():
        holders, objects = np.array(allocator.holders, np.uint32), callees.allocated[function : function + 1]
        builder.copies.add(objects, callees.allocated[list(allocator.callees)])
        if allocator.is_shifted:
            # A header lies outside the struct, as the bytes that follow it do.
            moved, converted = builder.nodes.add([function, function])[:, None]
            builder.access(Access.SHIFT, anywhere_in(objects), moved)
            builder.accesses.add(Access.CAST, objects, converted, 0, 0, 0, SCALARS, UNTYPED, 0)
            builder.accesses.add(Access.GUESS, converted, moved, 0, 0, 0, SCALARS, UNTYPED, 0)
            objects = moved
        shown = builder.nodes.add(np.full_like(holders, function))
        if allocator.is_pool or allocator.resized != NONE:
            builder.copies.add(node_of[holders], shown)
        builder.copies.add(objects, shown)
        node_of[holders] = shown


def _address_taken(uses: Uses, entries: Entries) -> Mask:
    """For each function, whether it may run other than by a direct call."""
    is_taken = uses.is_address_taken.copy()
    is_taken[entries.main] = is_taken[entries.exported] = True
    return is_taken


def _sites(builder: Builder, chosen: Words, takes_cast: Mask) -> Sites:
    sites, (site, position, node) = rows_at(builder.sites.rows, chosen), builder.arguments.rows
    counts = np.zeros(builder.sites.count, np.uint32)
    np.maximum.at(counts, site, position + 1)
    arguments = Multimap(starts_of(counts), np.full(counts.sum(), NONE, np.uint32))
    arguments.values[arguments.starts[site] + position] = node
    arguments = Multimap(starts_of(counts[chosen]), join(arguments, chosen)[0])
    return Sites(sites.pointer, sites.signature, takes_cast, arguments, sites.result, sites.allocation)


def _bind_direct_calls(builder: Builder, callees: Callees) -> None:
    """They become copies, so the solver sees only the indirect ones."""
    direct = where(builder.sites.rows.callee != NONE)
    calls = np.stack([np.arange(len(direct), dtype=np.uint32), builder.sites.rows.callee[direct]])
    builder.copies.add(*bind(_sites(builder, direct, np.zeros(len(direct), np.bool_)), callees, calls))


def _constraints(builder: Builder, callees: Callees, takes_cast: Mask, types: Types) -> tuple[Constraints, Words]:
    """Also gives each node's new number."""
    accesses, addresses, copies = builder.accesses.rows, builder.addresses.rows, np.stack(builder.copies.rows)
    sites = _sites(builder, where(builder.sites.rows.pointer != NONE), takes_cast)
    of_sites = sites.pointer, sites.arguments.values, sites.result, sites.allocation
    of_callees = callees.parameters.values, callees.rest, callees.result, callees.allocated
    nodes = [addresses.node, *copies, accesses.pointer, accesses.other, *of_sites, *of_callees]
    count, renamed = _compact(nodes, builder.nodes.count)
    flags = builder.objects.rows.flags.astype(np.uint8)
    return Constraints(
        count, flags, np.stack(addresses), copies, accesses, sites, callees, types, builder.width
    ), renamed


def _compact(columns: list[Words], node_count: int) -> tuple[int, Words]:
    """Renumbers these nodes in place, since most values are not among them.

    Gives their count, and the new number of each node or `NONE`.
    """
    kept = where(mask_of(np.minimum(np.concatenate(columns), node_count), node_count + 1)[:node_count])
    renamed = np.full(node_count, NONE, np.uint32)
    renamed[kept] = np.arange(len(kept))
    for column in columns:
        column[:] = lookup(renamed, column, NONE)
    return len(kept), renamed


def _widen_cyclic_shifts(constraints: Constraints) -> None:
    """A shift on a cycle, as in `p += 8`, may be taken any number of times. A stride says so in one round."""
    accesses = constraints.accesses
    shifts = where((accesses.kind == Access.SHIFT) | (accesses.kind == Access.SHIFT_TO_STRUCT))
    source, target = accesses.pointer[shifts], accesses.other[shifts]
    casts = rows_at(
        accesses,
        np.isin(
            accesses.kind, (Access.CAST, Access.CAST_SCALARS, Access.VIEW, Access.CHOOSE, Access.RELOAD, Access.GUESS)
        ),
    )
    edges = np.hstack([constraints.copies, [source, target], [casts.pointer, casts.other]])
    component, _ = components_of(group(constraints.node_count, *edges))
    looping = shifts[component[source] == component[target]]
    period = np.gcd(accesses.offset[looping].view(np.int32), accesses.stride[looping].view(np.int32))
    accesses.stride[looping], accesses.span[looping] = period, np.where(period != 0, NONE, 0)
