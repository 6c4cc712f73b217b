"""The constraints of everything but calls.

A struct that is held as a value is modelled as a pointer to memory with its members, which to a flow-insensitive
analysis is the same.
"""

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import COLLAPSED, EMPTY, READ_ONLY, Access
from headrace.llvm.code import GlobalFlag, Kind, Op
from headrace.llvm.uses import Places, Uses, anywhere_in, at
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.carriers import POINTER_TO_INTEGER, copied_pieces
from headrace.memory.versions import link_versions
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import select

_ADD, _SUBTRACT, _MULTIPLY, _UNSIGNED_REMAINDER, _SIGNED_REMAINDER, _AND, _OR, _XOR = 0, 1, 2, 5, 6, 10, 11, 12
_FLOAT_CONVERSIONS = range(3, 9)
_EXCHANGE = 0
_LARGEST_FLAG_MASK = 0xFFFF


def add_instructions(builder: Builder, uses: Uses, is_carrier: Mask, device: hr.Device) -> None:
    _add_objects(builder, uses)
    _add_initializers(builder, uses)
    is_piece, flow = copied_pieces(uses)
    builder.copies.add(*flow)
    is_moved = (is_carrier | is_piece) & (uses.values.kind != Kind.AGGREGATE)
    _add_loads_and_stores(builder, uses, is_moved)
    _add_variables(builder, uses, is_moved, device)
    _add_aggregates(builder, uses, is_carrier)
    _add_atomics(builder, uses, is_carrier)
    _add_shifts(builder, uses)
    _add_copies(builder, uses, is_carrier)
    _add_arithmetic(builder, uses, is_carrier)


def _add_objects(builder: Builder, uses: Uses) -> None:
    values = uses.values
    rows = values.having(Op.GLOBAL)
    is_constant = values.detail[rows] & GlobalFlag.CONSTANT != 0
    is_defined = values.detail[rows] & GlobalFlag.DEFINED != 0
    holds_none = ~mask_of(uses.code.initializers.owner, len(values))[rows]
    flags = np.where(is_constant & is_defined, np.where(holds_none, COLLAPSED | EMPTY, READ_ONLY), 0)
    builder.new_objects(rows, NONE, flags, Origin.GLOBAL, rows)

    rows = where((values.op == Op.LOCAL) & ~uses.is_variable)
    is_narrow = (values.number[rows] > 0) & (values.number[rows] < builder.width)
    builder.new_objects(rows, values.function[rows], np.where(is_narrow, COLLAPSED | EMPTY, 0), Origin.LOCAL, rows)

    rows = where((values.op == Op.INSERT) | (values.op == Op.AGGREGATE) & (values.kind == Kind.AGGREGATE))
    builder.new_objects(rows, values.function[rows], 0, Origin.TEMPORARY, rows)


def _add_initializers(builder: Builder, uses: Uses) -> None:
    given = uses.code.initializers
    in_vector = uses.values.kind[given.owner] == Kind.VECTOR
    builder.copies.add(given.value[in_vector], given.owner[in_vector])
    places = at(given.owner).moved(given.offset, given.stride, given.span)
    builder.access(Access.INITIALIZE, places[~in_vector], given.value[~in_vector], given.field[~in_vector])


def _access_words(
    builder: Builder, uses: Uses, kind: Access, places: Places, moved: Words, fields: Words | int = NONE
) -> None:
    """A value that is wider than a pointer is in each of the words that it covers."""
    starts = starts_of(np.maximum(uses.values.size[moved] // builder.width, 1))
    access = owners(starts)
    offsets = (np.arange(len(access)) - starts[access]) * builder.width
    builder.access(kind, places[access].moved(offsets), moved[access], np.broadcast_to(fields, moved.shape)[access])


def _add_loads_and_stores(builder: Builder, uses: Uses, is_moved: Mask) -> None:
    values = uses.values
    loads, stores = values.having(Op.LOAD), values.having(Op.STORE)
    for kind, rows, moved in ((Access.LOAD, loads, loads), (Access.STORE, stores, values.operand(stores, 1))):
        addresses = values.operand(rows, 0)
        addresses, moved = select(np.stack([addresses, moved]), is_moved[moved] & ~uses.is_variable[addresses])
        fields = np.where(values.size[moved] == builder.width, values.field[addresses], np.uint32(NONE))
        if kind is Access.LOAD:
            fields[np.isin(fields, uses.open_fields)] = NONE
        _access_words(builder, uses, kind, uses.places(addresses), moved, fields)


def _add_variables(builder: Builder, uses: Uses, is_moved: Mask, device: hr.Device) -> None:
    """A read of a plain variable gets only the assignments that reach it. The variable's own node gets them all."""
    values = uses.values
    slots = where(uses.is_access & uses.is_variable[uses.used])
    rows, variables, is_write = uses.user[slots], uses.used[slots], uses.user_op[slots] == Op.STORE
    moved = np.where(is_write, uses.used.take(slots + 1, mode="clip"), rows)
    is_followed = mask_of(variables[is_moved[moved] & ~is_write], len(values))[variables]
    links, phi_function = link_versions(uses, rows[is_followed], variables[is_followed], is_write[is_followed], device)
    builder.copies.add(*np.concatenate([rows[is_followed], builder.new_nodes(phi_function)])[links])
    stores = is_write & is_moved[moved]
    builder.copies.add(moved[stores], rows[stores])
    builder.copies.add(moved[stores], variables[stores])


def _add_aggregates(builder: Builder, uses: Uses, is_carrier: Mask) -> None:
    values = uses.values
    is_struct = values.kind == Kind.AGGREGATE

    def copy(rows: Words, targets: Words, offsets: Words | int, sources: Words) -> None:
        size = values.size[sources].astype(np.int64)
        builder.copy_memory(values.function[rows], at(targets).moved(offsets), at(sources), size)

    loads = where((values.op == Op.LOAD) & is_struct)
    builder.copies.add(values.operand(loads, 0), loads)
    stores = values.having(Op.STORE)
    stores = stores[(is_struct & is_carrier)[values.operand(stores, 1)]]
    copy(stores, values.operand(stores, 0), 0, values.operand(stores, 1))

    rows = where((values.op == Op.EXTRACT) & is_carrier)
    places, nested = at(values.operand(rows, 0)).moved(values.number[rows]), is_struct[rows]
    builder.access(Access.SHIFT, places[nested], rows[nested])
    _access_words(builder, uses, Access.LOAD, places[~nested], rows[~nested])

    rows = values.having(Op.INSERT)
    copy(rows, rows, 0, values.operand(rows, 0))
    rows = rows[is_carrier[values.operand(rows, 1)]]
    member, offsets = values.operand(rows, 1), values.number[rows].astype(np.uint32)
    nested = is_struct[member]
    copy(rows[nested], rows[nested], offsets[nested], member[nested])
    _access_words(builder, uses, Access.STORE, at(rows).moved(offsets)[~nested], member[~nested])


def _add_atomics(builder: Builder, uses: Uses, is_carrier: Mask) -> None:
    values = uses.values
    rows = where((values.op == Op.EXCHANGE) & is_carrier)
    places = uses.places(values.operand(rows, 0))
    _access_words(builder, uses, Access.LOAD, places, rows)
    _access_words(builder, uses, Access.STORE, places, values.operand(rows, 1))
    computes = values.detail[rows] != _EXCHANGE
    computed = builder.new_nodes(values.function[rows[computes]])
    builder.access(Access.SHIFT, anywhere_in(rows[computes]), computed)
    builder.access(Access.STORE, places[computes], computed)

    rows = values.having(Op.COMPARE_EXCHANGE)
    builder.copies.add(values.operand(rows, 0), rows)
    rows = rows[is_carrier[values.operand(rows, 2)]]
    _access_words(builder, uses, Access.STORE, uses.places(values.operand(rows, 0)), values.operand(rows, 2))

    rows = where((values.op == Op.NEXT_ARGUMENT) & is_carrier)
    areas = builder.new_nodes(values.function[rows])
    builder.contents(values.operand(rows, 0), areas)
    builder.contents(areas, rows)


def _add_shifts(builder: Builder, uses: Uses) -> None:
    values = uses.values
    rows = values.having(Op.ADDRESS)
    places = uses.places(rows)
    is_needed = (uses.is_passed_on | mask_of(places.base, len(values)))[rows]

    # A pointer that is moved by bytes, or moved and put back into its member, would visit one offset after another.
    stores = values.having(Op.STORE)
    home = np.full(len(values), NONE, np.uint32)
    home[values.operand(stores, 1)] = values.field[values.operand(stores, 0)]
    advances = (values.op[places.base] == Op.LOAD) & (home[rows] != NONE) & (values.field[rows] == NONE)
    advances[advances] = values.field[values.operand(places.base[advances], 0)] == home[rows[advances]]
    is_odd = (places.steps[0] % 4 != 0) & (values.field[rows] == NONE) & (values.stride[rows] == 0)
    stride = np.where(advances, np.abs(places.steps[0]), is_odd)
    builder.access(Access.SHIFT, places.moved(0, stride, np.where(stride != 0, NONE, 0))[is_needed], rows[is_needed])

    # `(char *)0 + n` turns an integer back into a pointer.
    from_null = (uses.user_op == Op.ADDRESS) & ~uses.is_first
    from_null[from_null] = values.op[values.operand(uses.user[from_null], 0)] == Op.INTEGER
    builder.copies.add(uses.used[from_null], values.operand(uses.user[from_null], 0))


def _add_copies(builder: Builder, uses: Uses, is_carrier: Mask) -> None:
    values = uses.values
    keeps_bits = (values.op == Op.CAST) & ~np.isin(values.detail, _FLOAT_CONVERSIONS)
    passes = is_carrier & (keeps_bits | np.isin(values.op, (Op.PHI, Op.SELECT, Op.MIX)))
    flows = passes[uses.user] & is_carrier[uses.used]
    builder.copies.add(uses.used[flows], uses.user[flows])


def _add_arithmetic(builder: Builder, uses: Uses, is_carrier: Mask) -> None:
    values = uses.values
    rows = where((values.op == Op.BINARY) & is_carrier & (values.kind != Kind.FLOAT))
    code, left, right = values.detail[rows], values.operand(rows, 0), values.operand(rows, 1)
    is_address = (values.op == Op.CAST) & (values.detail == POINTER_TO_INTEGER)
    is_negation = (code == _SUBTRACT) & (values.op[left] == Op.INTEGER) & np.isin(values.number[left], (0, -1))
    for operand, other, applies in (
        (left, right, ~np.isin(code, (_UNSIGNED_REMAINDER, _SIGNED_REMAINDER))),
        (right, left, np.isin(code, (_ADD, _MULTIPLY, _AND, _OR, _XOR)) | is_negation),
    ):
        constant, is_constant = uses.constant(other), values.op[other] == Op.INTEGER
        is_distance = (code == _SUBTRACT) & is_address[other] & (values.block[rows] != NONE)
        reads_flags = (code == _AND) & is_constant & (constant >= 0) & (constant <= _LARGEST_FLAG_MASK)
        changes_tag = (code >= _AND) & (np.where(code == _AND, ~constant, constant) & -builder.width == 0)
        offset = np.select([code == _ADD, code == _SUBTRACT], [constant, -constant], 0)
        is_exact = is_constant & (changes_tag | (code <= _SUBTRACT) & (offset % 4 == 0))
        places = at(operand).moved(np.where(is_exact, offset, 0), ~is_exact * 1, np.where(is_exact, 0, NONE))
        flows = applies & is_carrier[operand] & ~is_distance & ~reads_flags
        builder.access(Access.SHIFT, places[flows], rows[flows])
