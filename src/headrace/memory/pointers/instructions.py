"""The constraints of everything but calls.

A struct that is held as a value is modelled as a pointer to memory with its members, which to a flow-insensitive
analysis is the same.
"""

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import COLLAPSED, EMPTY, READ_ONLY, Access
from headrace.llvm.code import UNBOUNDED, GlobalFlag, Kind, Op
from headrace.llvm.columns import filtered
from headrace.llvm.mangling import Language
from headrace.llvm.opcodes import FLOAT_CASTS, Atomic, Binary, Cast
from headrace.llvm.uses import Places, anywhere_in, at
from headrace.memory.pointers.builder import Builder, Origin
from headrace.memory.pointers.virtual_tables import add_virtual_tables
from headrace.memory.versions import link_versions
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, starts_of, where
from headrace.ops.relations import join

_LARGEST_FLAG_MASK = 0xFFFF


def add_instructions(builder: Builder, device: hr.Device) -> None:
    _add_objects(builder)
    _add_initializers(builder)
    is_moved = builder.is_tracked & (builder.values.kind != Kind.AGGREGATE.value)
    _add_loads_and_stores(builder, is_moved, add_virtual_tables(builder))
    _add_variables(builder, is_moved, device)
    _add_aggregates(builder)
    _add_atomics(builder)
    _add_variadic_reads(builder)
    _add_shifts(builder)
    _add_copies(builder)
    _add_arithmetic(builder)


def _tracked(builder: Builder, op: Op) -> Words:
    rows = builder.values.having(op)
    return rows.compress(builder.is_tracked[rows])


def _add_objects(builder: Builder) -> None:
    uses, values = builder.uses, builder.values
    rows = values.having(Op.GLOBAL)
    is_constant = values.has_flag(rows, GlobalFlag.CONSTANT) & values.has_flag(rows, GlobalFlag.DEFINED)
    holds_address = mask_of(uses.code.initializers.owner, len(values))[rows]
    flags = np.where(is_constant, np.where(holds_address, READ_ONLY, COLLAPSED | EMPTY), 0)
    flags |= READ_ONLY * (is_constant & (values.name[rows] == NONE))
    builder.new_objects(rows, NONE, flags, Origin.GLOBAL, rows)

    rows = values.having(Op.LOCAL)
    rows = rows.compress(~uses.is_variable[rows])
    size = values.variable_size(rows)
    flags = np.where((size > 0) & (size < builder.width), COLLAPSED | EMPTY, 0)
    builder.new_objects(rows, values.function[rows], flags, Origin.LOCAL, rows)

    constants = values.having(Op.AGGREGATE)
    rows = np.sort(np.concatenate([values.having(Op.INSERT), constants[values.kind[constants] == Kind.AGGREGATE]]))
    builder.new_objects(rows, values.function[rows], 0, Origin.TEMPORARY, rows)


def _add_initializers(builder: Builder) -> None:
    given, functions = builder.uses.code.initializers, builder.uses.code.functions
    # A slot that holds one of these is never called.
    is_trap = mask_of(
        functions.value[functions.named("__cxa_pure_virtual", "__cxa_deleted_virtual")], len(builder.values)
    )
    given = filtered(given, where(~is_trap[given.value]))
    in_vector = builder.values.kind[given.owner] == Kind.VECTOR
    builder.copies.add(given.value[in_vector], given.owner[in_vector])
    places = at(given.owner).moved(given.offset, given.stride, given.span)
    builder.access(Access.INITIALIZE, places[~in_vector], given.value[~in_vector])


def _access_words(builder: Builder, kind: Access, places: Places, moved: Words) -> None:
    """A value that is wider than a pointer is in each of the words that it covers."""
    if not len(moved):
        return
    starts = starts_of(np.maximum(builder.values.size[moved] // builder.width, 1))
    access = owners(starts)
    offsets = (np.arange(len(access)) - starts[access]) * builder.width
    builder.access(kind, places[access].moved(offsets), moved[access])


def _add_loads_and_stores(builder: Builder, is_moved: Mask, done: Words) -> None:
    uses, values = builder.uses, builder.values
    loads, stores = values.having(Op.LOAD), where((values.op == Op.STORE) & ~mask_of(done, len(values)))
    for kind, of_pieces, rows, moved in (
        (Access.LOAD, Access.COPY_OUT, loads, loads),
        (Access.STORE, Access.COPY_IN, stores, values.stored(stores)),
    ):
        addresses = values.address(rows)
        is_wanted = is_moved[moved] & ~uses.is_variable[addresses]
        addresses, moved = addresses.compress(is_wanted), moved.compress(is_wanted)
        is_piece = (values.size[moved] < builder.width) & ~builder.is_rebuilt[moved] | (
            values.kind[moved] == Kind.VECTOR
        )
        is_piece &= builder.addressing.conversions.is_typed
        _access_words(builder, kind, at(addresses[~is_piece]), moved[~is_piece])
        is_piece |= builder.is_copied[moved] & builder.addressing.conversions.is_typed
        _access_words(builder, of_pieces, at(addresses[is_piece]), moved[is_piece])


def _add_variables(builder: Builder, is_moved: Mask, device: hr.Device) -> None:
    """A read of a plain variable gets only the assignments that reach it. The variable's own node gets them all."""
    uses, values = builder.uses, builder.values
    rows, variables = uses.variable_accesses
    is_write = values.op[rows] == Op.STORE.value
    wanted = where(mask_of(variables.compress(is_moved[rows] & ~is_write), len(values))[variables])
    links, phi_function = link_versions(uses, rows[wanted], variables[wanted], is_write[wanted], device)
    builder.copies.add(*np.concatenate([rows[wanted], builder.nodes.add(phi_function)])[links])

    stores = rows.compress(is_write)
    stores = stores.compress(is_moved[values.stored(stores)])
    builder.copies.add(values.stored(stores), stores)
    builder.copies.add(values.stored(stores), values.address(stores))


def _add_aggregates(builder: Builder) -> None:
    values = builder.values
    is_struct = values.kind == Kind.AGGREGATE.value

    def copy(rows: Words, targets: Places, sources: Words) -> None:
        builder.copy_memory(values.function[rows], targets, at(sources), values.size[sources].astype(np.int64))

    loads, stores = values.having(Op.LOAD), values.having(Op.STORE)
    loads = loads.compress(is_struct[loads])
    builder.copies.add(values.address(loads), loads)
    stores = stores.compress((is_struct & builder.is_tracked)[values.stored(stores)])
    copy(stores, at(values.address(stores)), values.stored(stores))

    rows = _tracked(builder, Op.EXTRACT)
    places, is_nested = at(values.operand(rows, 0)).moved(values.offset(rows)), is_struct[rows]
    builder.access(Access.SHIFT, places[is_nested], rows[is_nested])
    _access_words(builder, Access.LOAD, places[~is_nested], rows[~is_nested])

    rows = values.having(Op.INSERT)
    copy(rows, at(rows), values.operand(rows, 0))
    rows = rows[builder.is_tracked[values.operand(rows, 1)]]
    places, member = at(rows).moved(values.offset(rows)), values.operand(rows, 1)
    is_nested = is_struct[member]
    copy(rows[is_nested], places[is_nested], member[is_nested])
    _access_words(builder, Access.STORE, places[~is_nested], member[~is_nested])


def _add_atomics(builder: Builder) -> None:
    values = builder.values
    rows = _tracked(builder, Op.EXCHANGE)
    places = at(values.address(rows))
    _access_words(builder, Access.LOAD, places, rows)
    _access_words(builder, Access.STORE, places, values.operand(rows, 1))
    computes = values.atomic_operation(rows) != Atomic.XCHG
    computed = builder.nodes.add(values.function[rows[computes]])
    builder.access(Access.SHIFT, anywhere_in(rows[computes]), computed)
    builder.access(Access.STORE, places[computes], computed)

    # The result is a struct that starts with the old value, so it can point to the memory itself.
    rows = values.having(Op.COMPARE_EXCHANGE)
    builder.copies.add(values.address(rows), rows)
    rows = rows[builder.is_tracked[values.operand(rows, 2)]]
    _access_words(builder, Access.STORE, at(values.address(rows)), values.operand(rows, 2))


def _add_variadic_reads(builder: Builder) -> None:
    rows = _tracked(builder, Op.NEXT_ARGUMENT)
    areas = builder.nodes.add(builder.values.function[rows])
    builder.contents(builder.values.address(rows), areas)
    builder.contents(areas, rows)


def _add_shifts(builder: Builder) -> None:
    """An address needs a node only if it is passed on. One that is only accessed is folded into the access."""
    uses, values = builder.uses, builder.values
    addresses = values.having(Op.ADDRESS)
    places = builder.addressing.folded(at(addresses), is_passed_on=True)
    bases = np.concatenate([places.base, builder.accesses.rows.pointer])
    is_needed = (
        uses.is_passed_on | builder.addressing.is_converted | mask_of(bases[bases < len(values)], len(values))
    )[addresses]
    rows, places = addresses[is_needed], places[is_needed]

    # A pointer that is moved by bytes, or moved and put back into its member, would visit one offset after another.
    stores, offset = values.having(Op.STORE), places.offset
    stored_to = np.full(len(values), NONE, np.uint32)
    stored_to[values.stored(stores)] = values.field[values.address(stores)]
    advances = (values.op[places.base] == Op.LOAD) & (stored_to[rows] != NONE) & (values.field[rows] == NONE)
    advances[advances] = values.field[values.address(places.base[advances])] == stored_to[rows[advances]]
    is_text = (builder.addressing.type[places.base] != NONE) & (builder.addressing.struct[places.base] == NONE)
    is_odd = ((offset % 4 != 0) | is_text & (offset > 0)) & (values.field[rows] == NONE)
    stride = np.where(is_odd, 1, np.abs(offset) * advances) * (places.stride == 0)
    # The C++ library uses a member as an array of one, such as a table's only bucket. Indexing stays in it.
    is_library = uses.code.functions.is_library & (uses.code.functions.language == Language.CXX)
    is_single = (
        lookup(is_library, values.function[rows], False) & (values.room[rows] == builder.width) & (places.stride == 0)
    )
    span = np.where((stride != 0) & ~is_single, UNBOUNDED, 0)
    builder.access(Access.SHIFT, places.moved(0, np.where(is_single, builder.width, stride), span), rows)

    # `(char *)0 + n` turns an integer back into a pointer.
    from_null = addresses.compress(values.op[values.address(addresses)] == Op.INTEGER.value)
    operand, null = join(values.operands, from_null, values.address(from_null))
    builder.copies.add(operand[operand != null], null[operand != null])


def _add_copies(builder: Builder) -> None:
    casts = _tracked(builder, Op.CAST)
    rows = [casts[~np.isin(builder.values.cast(casts), FLOAT_CASTS)]]
    users = np.concatenate(rows + [_tracked(builder, op) for op in (Op.PHI, Op.SELECT, Op.MIX)])
    operands, users = join(builder.values.operands, users, users)
    builder.copies.add(builder.node_of(operands), users)


def _add_arithmetic(builder: Builder) -> None:
    """An integer keeps the objects of its operands, and their offsets too where it adds a constant or sets a tag."""
    values = builder.values
    rows = _tracked(builder, Op.BINARY)
    rows = rows[values.kind[rows] != Kind.FLOAT]
    operator, left, right = values.operator(rows), values.operand(rows, 0), values.operand(rows, 1)
    adds, subtracts, masks = operator == Binary.ADD, operator == Binary.SUB, operator == Binary.AND
    is_bitwise = masks | (operator == Binary.OR) | (operator == Binary.XOR)
    is_rust = builder.uses.code.written_in(Language.RUST)[rows]
    is_negation = subtracts & np.isin(values.integer(left, 1), (0, -1))
    for operand, other, applies in (
        (left, right, (operator != Binary.UREM) & (operator != Binary.SREM)),
        (right, left, adds | (operator == Binary.MUL) | is_bitwise | is_negation),
    ):
        constant, is_constant = values.integer(other), values.op[other] == Op.INTEGER
        is_distance = subtracts & (values.cast(other) == Cast.PTRTOINT) & (values.block[rows] != NONE)
        reads_flags = masks & is_constant & (constant >= 0) & (constant <= _LARGEST_FLAG_MASK)
        changes_tag = is_bitwise & (np.where(masks, ~constant, constant) & -builder.width == 0)
        offset = np.select([adds, subtracts], [constant, -constant], 0)
        # What is less than a word may be a tag, which a mask takes off again.
        is_exact = is_constant & (changes_tag | (adds | subtracts) & (offset % builder.width == 0))
        # Rust computes the masks of its tags at run time.
        is_exact |= is_bitwise & is_rust
        places = at(operand).moved(np.where(is_exact, offset, 0), ~is_exact * 1, np.where(is_exact, 0, UNBOUNDED))
        flows = (
            applies
            & builder.is_tracked[operand]
            & (builder.is_address[rows] | builder.is_copied[rows] | is_bitwise & is_exact)
        )
        flows &= builder.is_rebuilt[rows] | ~(is_distance | reads_flags)
        builder.access(Access.SHIFT, places[flows], rows[flows])
