"""Puts a constraint wherever a pointer changes its type, of a kind that says how far that type can be believed."""

import numpy as np

from headrace.analysis.pointers.constraints import (
    BY_OFFSET,
    FIRST_STRUCT,
    OF_MEMBER,
    OF_PARAMETER,
    SCALARS,
    TO_TEXT,
    UNTYPED,
    Access,
    Callees,
)
from headrace.llvm.code import Op
from headrace.llvm.source_types import VOID
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.layouts import Layouts
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, join


def add_casts(builder: Builder, callees: Callees, layouts: Layouts, value_of: Words) -> None:
    """`value_of` gives the value that each node is, or is a clone of, or `NONE`."""
    _add_casts_of_constants(builder, layouts, value_of)
    changes = _Changes(builder, callees, layouts)
    nodes = where(lookup(changes.is_changed, value_of, False))
    rows = value_of[nodes]
    source, target, kind = changes.source[rows], changes.target[rows], changes.kinds(rows)
    struct = np.where(target != UNTYPED, target, source)
    # A struct that leaves its type must be there up to its last byte.
    offset = np.where((source >= FIRST_STRUCT) & (target == UNTYPED), layouts.sizes[source] - 1, 0)
    moved, how = changes.of_scalars(rows, kind)
    moved, how = moved * (struct == SCALARS), np.where(struct == SCALARS, how, OF_MEMBER * changes.is_member[rows])
    builder.accesses.add(kind, split_nodes(builder, callees, nodes), nodes, offset, 0, 0, struct, moved, how)


def split_nodes(builder: Builder, callees: Callees, nodes: Words) -> Words:
    """A new node for each of these, which gets all that flowed into it."""
    before = np.arange(builder.nodes.count, dtype=np.uint32)
    before[nodes] = added = builder.nodes.add(builder.nodes.rows.function[nodes])
    accesses, sites = builder.accesses.rows, builder.sites.rows
    accesses.other[~accesses.is_store] = before[accesses.other[~accesses.is_store]]
    for column in (builder.copies.rows.target, builder.addresses.rows.node, sites.result, callees.parameters.values):
        column[:] = lookup(before, column, NONE)
    return added


class _Changes:
    """The arrays have an element for each value. `source` and `target` hold the solver's types."""

    def __init__(self, builder: Builder, callees: Callees, layouts: Layouts) -> None:
        self._builder, self._layouts = builder, layouts
        addressing, conversions, values = builder.addressing, builder.addressing.conversions, builder.values
        self.source, self.target = layouts.number(addressing.declared), layouts.number(conversions.used_as)
        self.source[conversions.is_chosen | (values.op == Op.ADDRESS) | (values.op == Op.PARAMETER)] = UNTYPED
        loads = values.having(Op.LOAD)
        self._is_loaded = mask_of(loads[~builder.uses.is_variable[values.address(loads)]], len(values))
        # A library's result is like what is read from its memory.
        calls, callees_named = values.direct_calls()
        calls = calls[~builder.uses.code.functions.is_defined[callees_named]]
        is_lent = mask_of(calls[self.source[calls] >= FIRST_STRUCT], len(values))
        self.is_member = mask_of(loads[values.field[values.address(loads)] != NONE], len(values))
        self._may_be_loaded = self._untyped_from_memory(callees)

        self._is_loaded |= is_lent
        is_explicit = addressing.is_converted | (self.source != UNTYPED) & (conversions.used_as == VOID)
        # Memory may have been written as any type, so what a load gives is narrowed to what it declares.
        is_narrowed = self._is_loaded & (self.source != UNTYPED) & ~is_explicit
        self.target[is_narrowed] = self.source[is_narrowed]
        # What is allocated as a string is never converted to one, and so is given that type here.
        allocations = builder.objects.rows.row[builder.objects.rows.origin == Origin.HEAP]
        is_new = mask_of(allocations[allocations != NONE], len(values)) & (self.source == SCALARS) & ~is_explicit
        self.target[is_new], self.source[is_new] = SCALARS, UNTYPED
        self._scalars = layouts.elements(np.where(is_new, conversions.pointee, conversions.used_as))
        self._is_by_offset = addressing.is_by_offset & (values.op == Op.ADDRESS) & layouts.is_class(self._scalars)
        self.is_changed: Mask = is_explicit | is_narrowed | is_new

    def _untyped_from_memory(self, callees: Callees) -> Mask:
        """The values that may be a `void *` from memory, or from a call through a pointer."""
        builder, addressing, values = self._builder, self._builder.addressing, self._builder.values
        calls, parameters = values.having(Op.CALL), values.having(Op.PARAMETER)
        given = parameters[builder.uses.is_address_taken[values.function[parameters]]]
        origins = np.concatenate([where(self._is_loaded), calls[values.callee(calls) == NONE], given])
        is_untyped = (self.source == UNTYPED) | addressing.is_from_void & (self.source == SCALARS)
        # What an allocator returns is new, wherever it takes the memory from.
        is_new = lookup(callees.allocates & (callees.resized == NONE), values.function, False)
        origins = origins[self._layouts.number(addressing.conversions.pointee[origins]) == UNTYPED]
        return builder.flow.leading_from(origins, is_untyped & ~is_new)

    def kinds(self, rows: Words) -> Words:
        addressing, source, target = self._builder.addressing, self.source[rows], self.target[rows]
        from_struct, to_struct = source >= FIRST_STRUCT, target >= FIRST_STRUCT
        is_chosen = addressing.conversions.is_chosen[rows] | (self._builder.values.op[rows] == Op.PARAMETER)
        is_guessed = self._may_be_loaded[rows] & ((source == UNTYPED) | (source == SCALARS) & to_struct)
        kinds = {
            Access.CAST_INSIDE: addressing.is_in_struct[rows] & to_struct,
            Access.RELOAD: self._is_loaded[rows] & (source != UNTYPED) & ((source == target) | (target == UNTYPED)),
            Access.CHOOSE: is_chosen | from_struct & to_struct,
            Access.GUESS: (is_guessed | self._is_by_offset[rows]) & ~self._is_sized(rows),
            Access.VIEW: (source != UNTYPED) & ~to_struct & ~(from_struct & (target == SCALARS)),
            Access.CAST_SCALARS: source == SCALARS,
        }
        return np.select(list(kinds.values()), list(kinds), Access.CAST).astype(np.uint32)

    def _is_sized(self, rows: Words) -> Mask:
        """Whether each value is the result of a call that is given the size of the struct which it is converted to."""
        builder, values = self._builder, self._builder.values
        calls = where(values.op[rows] == Op.CALL)
        arguments, index = join(values.operands, rows[calls], calls)
        sizes = lookup(builder.uses.code.typing.types.size, builder.addressing.struct[rows[index]], 0)
        return mask_of(index[(sizes != 0) & (values.integer(arguments) == sizes)], len(rows))

    def of_scalars(self, rows: Words, kind: Words) -> tuple[Words, Words]:
        """The columns `moved` and `how`, for those of the values that become pointers to scalars."""
        addressing, conversions = self._builder.addressing, self._builder.addressing.conversions
        pointee = np.where(kind == Access.RELOAD, conversions.pointee[rows], conversions.used_as[rows])
        is_text = lookup(self._builder.uses.code.typing.types.size, pointee, 0) == 1
        # A pointer to bytes that is only moved on says nothing of what its memory holds.
        moved = self._scalars[rows] * (addressing.is_kept[rows] | ~is_text)
        is_given = addressing.is_given[rows] & (moved != UNTYPED) & ~self._layouts.is_class(moved)
        return moved, TO_TEXT * is_text + OF_PARAMETER * is_given + BY_OFFSET * self._is_by_offset[rows]


def _add_casts_of_constants(builder: Builder, layouts: Layouts, value_of: Words) -> None:
    """The address of a variable has many uses, so it stands for all the types that they give it at once."""
    conversions, sizes = builder.addressing.conversions, builder.uses.code.typing.types.size
    rows, wanted = conversions.changes
    own, types = layouts.number(conversions.pointee[rows]), layouts.number(wanted)
    is_other = ~builder.addressing.is_converted[rows] & (types != UNTYPED) & (own != UNTYPED)
    changes, nodes = where(is_other & ((own == SCALARS) != (types == SCALARS))), where(value_of != NONE)
    change, nodes = join(group(len(builder.values), rows[changes], changes), value_of[nodes], nodes)
    builder.accesses.add(Access.CAST, nodes, nodes, 0, 0, 0, types[change], SCALARS, 0)

    # As a constant, the address of a first member is that of its struct.
    length = conversions.leading_bytes(conversions.pointee[rows[change]], wanted[change])
    is_member = (length != 0) & (types[change] == SCALARS) & (builder.values.block[rows[change]] == NONE)
    change, nodes, size = change[is_member], nodes[is_member], sizes[wanted[change[is_member]]]
    span = length[is_member] - size
    builder.accesses.add(Access.SHIFT, nodes, nodes, 0, size * (span != 0), span, own[change], UNTYPED, 0)
