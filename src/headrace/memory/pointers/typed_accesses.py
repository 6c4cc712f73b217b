"""Gives the constraints their types: the struct of each access, the class of what it moves, and each object's type."""

import numpy as np

from headrace.analysis.pointers.constraints import (
    ALLOCATED,
    BY_OFFSET,
    FIRST_STRUCT,
    SCALARS,
    UNBOUNDED,
    UNTYPED,
    Access,
    Callees,
    Types,
)
from headrace.analysis.pointers.parts import OWN_OBJECTS
from headrace.llvm.code import Kind, Op
from headrace.llvm.source_types import VOID
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.casts import add_casts
from headrace.memory.pointers.layouts import Layouts
from headrace.ops.arrays import NONE, Words, lookup, mask_of, where


def add_types(builder: Builder, callees: Callees, layouts: Layouts, value_of: Words) -> Types:
    """`value_of` gives the value that each node is, or is a clone of, or `NONE`. The direct calls must be copies."""
    if builder.addressing.conversions.is_typed:
        accesses = builder.accesses.rows
        accesses.struct[:] = layouts.number(lookup(builder.addressing.type, value_of[accesses.pointer], NONE))
        _classify_moves(builder, layouts, value_of)
        _type_shifts(builder, layouts, value_of)
        add_casts(builder, callees, layouts, value_of)
        _convert_at_offsets(builder, layouts)
    return _add_own_objects(builder, layouts)


def _classify_moves(builder: Builder, layouts: Layouts, value_of: Words) -> None:
    """Finds the class of what each load and store moves, unless it names a member, whose class the solver knows."""
    addressing, conversions, accesses = builder.addressing, builder.addressing.conversions, builder.accesses.rows
    is_move = (accesses.kind == Access.LOAD) | (accesses.kind == Access.STORE)
    moves = where(is_move & ((accesses.struct < FIRST_STRUCT) | (accesses.stride == 1)))
    # What a library keeps for itself has no class.
    moves = moves[
        (value_of[accesses.pointer[moves]] != NONE) | (builder.nodes.rows.function[accesses.pointer[moves]] != NONE)
    ]
    rows, pointers = value_of[accesses.other[moves]], value_of[accesses.pointer[moves]]
    declared, used_as = (lookup(each, rows, NONE) for each in (conversions.pointee, conversions.used_as))
    is_declared = (used_as == NONE) | ~accesses.is_store[moves] & (declared != NONE) & (declared != VOID)
    pointee = np.where(is_declared, declared, used_as)
    # Where the value does not say, the address may.
    of_address = layouts.elements(lookup(addressing.type, pointers, NONE))
    moved = np.where(pointee == NONE, of_address, layouts.pointer_to(pointee * (pointee != NONE)))
    # What is called is a function, whatever its place is declared to hold.
    moved[
        lookup(mask_of(builder.values.called(builder.values.having(Op.CALL)), len(builder.values)), rows, False)
        & ~lookup(conversions.is_function, pointee, False)
    ] = UNTYPED
    is_number = (lookup(builder.values.kind, rows, Kind.POINTER) != Kind.POINTER) | (moved == SCALARS)
    accesses.moved[moves] = np.where(is_number, SCALARS, moved * layouts.is_class(moved))


def _type_shifts(builder: Builder, layouts: Layouts, value_of: Words) -> None:
    values, conversions, accesses = builder.values, builder.addressing.conversions, builder.accesses.rows
    is_shift, results = accesses.kind == Access.SHIFT, value_of[accesses.other]
    if len(layouts.sizes) > FIRST_STRUCT:
        # With no type to go by, a computed pointer that is moved at all may be anywhere in its struct.
        is_lost = is_shift & (accesses.struct == UNTYPED) & (accesses.offset != 0)
        is_lost &= (lookup(values.function, results, NONE) != NONE) & (lookup(values.op, results, 0) != Op.BINARY)
        is_lost &= ~np.isin(lookup(values.op, value_of[accesses.pointer], Op.LOAD), (Op.LOCAL, Op.GLOBAL))
        accesses.offset[is_lost], accesses.stride[is_lost], accesses.span[is_lost] = 0, 1, UNBOUNDED
    is_to_struct = lookup(conversions.is_struct, lookup(conversions.pointee, results, NONE), False)
    accesses.kind[is_shift & is_to_struct] = Access.SHIFT_TO_STRUCT


def _convert_at_offsets(builder: Builder, layouts: Layouts) -> None:
    """In `*(T **)(bytes + offset)` the conversion is folded into the access, so it gets a node of its own here."""
    accesses = builder.accesses.rows
    is_move = (accesses.kind == Access.LOAD) | (accesses.kind == Access.STORE)
    is_at_offset = (accesses.stride == 1) & (accesses.span == UNBOUNDED) & (accesses.struct < FIRST_STRUCT)
    moves = where(is_move & is_at_offset & layouts.is_class(accesses.moved))
    pointers = accesses.pointer[moves]
    members = builder.nodes.add(builder.nodes.rows.function[pointers])
    accesses.pointer[moves], accesses.struct[moves] = members, SCALARS
    builder.accesses.add(Access.GUESS, pointers, members, 0, 0, 0, SCALARS, accesses.moved[moves], BY_OFFSET)


def _add_own_objects(builder: Builder, layouts: Layouts) -> Types:
    objects, first_view, own = (
        builder.objects.rows,
        builder.objects.count,
        np.full(OWN_OBJECTS * len(layouts.sizes), NONE, np.uint32),
    )
    objects.flags[objects.origin == Origin.HEAP] |= ALLOCATED
    is_variable = (objects.origin == Origin.GLOBAL) | (objects.origin == Origin.LOCAL)
    declared = lookup(builder.addressing.conversions.pointee, objects.row, NONE)
    declared, parts = np.append(np.where(is_variable, declared, np.uint32(NONE)), own), layouts.parts()
    builder.objects.add(own, 0, Origin.VIEW, NONE, NONE)
    return Types(
        layouts.of_objects(declared),
        layouts.elements(declared),
        layouts.sizes.astype(np.uint32),
        layouts.fits(parts),
        layouts.downcasts,
        parts,
        first_view,
        layouts.first_loose,
        layouts.first_generic,
        layouts.class_count,
    )
