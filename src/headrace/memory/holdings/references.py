"""Which values are sure to point to what they are declared to."""

import re
from dataclasses import replace

import numpy as np

from headrace.analysis.pointers.constraints import PLAIN_DATA
from headrace.llvm.address_types import AddressTypes
from headrace.llvm.code import UNBOUNDED, Code, Kind, Op
from headrace.llvm.mangling import Language, structor
from headrace.llvm.opcodes import Opcode
from headrace.llvm.source_types import VOID, TypeKind
from headrace.llvm.uses import Uses
from headrace.memory.holdings.classes import Classes, having_path
from headrace.memory.holdings.slots import Slots
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, reachable

_RAW = re.compile(r"\*|core::(ptr|mem|intrinsics|sync::atomic)::")
"""These of Rust's functions handle whatever pointers unsafe code gives them."""
_SLICES = re.compile(r"&?(core::(slice|str)::|alloc::(vec|string|str)::|str::|\[)")
"""These of Rust's functions add bytes to a pointer only in a slice of bytes."""


def with_references(code: Code) -> Code:
    """Notes as `held` the type of the variable that each pointer is put in as soon as it is there.

    In Rust that is a reference, what `drop_in_place` is given, or any pointer in the library's containers. Both halves
    of a trait object have its type.
    """
    uses, values, typing, stores = Uses(code), code.values, code.typing, code.values.having(Op.STORE)
    places, value, function = uses.places(values.address(stores)), values.stored(stores), values.function[stores]
    declared, language = typing.evidence.declared[places.base], code.functions.language[function]
    is_trusted = (language == Language.CXX) | code.functions.named("core::ptr::drop_in_place")[function]
    is_chosen = typing.types.is_reference[declared] | is_trusted & (typing.types.kind[declared] == TypeKind.POINTER)
    is_classed = np.zeros_like(is_chosen)
    if Language.RUST in typing.languages:
        is_classed = Classes(code).rust_referents.held[declared] != NONE
        is_container = (code.functions.language == Language.RUST) & code.functions.is_library & ~having_path(code, _RAW)
        is_chosen |= is_classed & is_container[function] & (places.offset == 0)
    is_chosen &= (values.op[places.base] == Op.LOCAL) & (language != Language.C)
    # Past a branch, it may be what one variant of an enum takes the value for.
    is_parameter = values.op[value] == Op.PARAMETER
    is_at_once = (
        np.where(is_parameter, code.functions.block_starts[function], values.block[value]) == values.block[stores]
    )
    is_chosen &= (is_at_once | (values.opcode[value] == Opcode.INVOKE)) & (values.op[value] != Op.LOCAL)
    is_chosen &= (values.kind[value] == Kind.POINTER) & (values.function[value] != NONE)
    held, (calls, callees) = typing.evidence.held.copy(), values.direct_calls()
    results = typing.types.target[typing.evidence.declared[code.functions.value]][callees]
    is_rust = (code.functions.language[callees] == Language.RUST) & (values.kind[calls] == Kind.POINTER)
    held[calls] = np.where(is_rust & typing.types.is_reference[results], results, held[calls])
    for each in is_chosen, is_chosen & is_classed:
        held[value[each]] = declared[each]
    return replace(code, typing=replace(typing, evidence=replace(typing.evidence, held=held)))


def with_plain_member_pointers(code: Code) -> Code:
    """A call through a member pointer adds a number to `this`, which is 0 unless the class has a base further in."""
    uses, values, members = Uses(code), code.values, code.typing.members
    rows = where(
        (values.op == Op.ADDRESS) & (values.stride == 1) & (values.operands.counts == 2) & code.written_in(Language.CXX)
    )
    amounts = values.operand(rows, 1)
    if not len(rows := rows[(values.op[amounts] == Op.EXTRACT) & (values.offset(amounts) == code.pointer_size)]):
        return code
    is_inside = lookup(mask_of(values.function[rows], len(code.functions)), values.function, False)
    types = AddressTypes(uses, is_inside | mask_of(uses.used[is_inside[uses.user]], len(values)))
    bases = where(lookup(np.array([not each for each in code.typing.names], np.bool_), members.name, False))
    derived = group(len(types.model.kind), members.type[bases], members.owner[bases])
    is_moved = reachable(derived, members.owner[bases[members.bit_offset[bases] != 0]])
    places = (types.places[each] for each in types.number[values.address(rows)].tolist())
    is_plain = mask_of(
        rows[[bool(each) and not any(is_moved[place.type] for place in each) for each in places]], len(values)
    )
    return replace(code, values=replace(values, stride=values.stride * ~is_plain, span=values.span * ~is_plain))


def narrowed_values(uses: Uses, classes: Classes, slots: Slots | None) -> Words:
    code, values, held, types = uses.code, uses.values, uses.code.typing.evidence.held, classes.types
    functions, narrowed, is_rust = code.functions, np.full(len(values), NONE, np.uint32), code.written_in(Language.RUST)

    # A struct with no constructor may be C's, which is cast to any that begins like it.
    rows, firsts = where((held != VOID) & code.written_in(Language.CXX)), functions.body_starts[functions.is_defined]
    is_constructor = np.array([structor(each) == "constructor" for each in functions.symbols], np.bool_)
    constructed = classes.of_type[types.target[held[firsts[is_constructor[functions.is_defined]]]]]
    found = np.where(
        classes.is_struct[types.target[held[rows]]], classes.of_type[types.target[held[rows]]], np.uint32(NONE)
    )
    # The library passes the header of a tree or a list as a node, but calls no member on it.
    is_sure = ~functions.is_library[values.function[rows]] | _is_this(uses)[rows]
    narrowed[rows] = np.where(is_sure & (np.isin(found, constructed) | _is_this(uses)[rows]), found, np.uint32(NONE))

    if slots:
        own = classes.rust_referents.held[held]
        narrowed[is_rust] = np.where(own == NONE, slots.of_load, own)[is_rust]
        is_of_slices = having_path(code, _SLICES)
        is_bytewise = (values.op == Op.ADDRESS) & (values.stride == 1) & (values.span == UNBOUNDED)
        narrowed[is_bytewise & lookup(is_of_slices, values.function, False)] = PLAIN_DATA
        _add_tables(uses, classes, slots, narrowed)
    return narrowed


def _is_this(uses: Uses) -> Mask:
    values, stores = uses.values, uses.values.having(Op.STORE)
    is_named = lookup(
        np.array([each == "this" for each in uses.code.names], np.bool_), values.name[values.address(stores)], False
    )
    return mask_of(values.stored(stores[is_named]), len(values))


def _add_tables(uses: Uses, classes: Classes, slots: Slots, narrowed: Words) -> None:
    """rustc marks the loads from a table as invariant. Where the pointer's type shows, the table is its trait's."""
    values, typing = uses.values, uses.code.typing
    loads = where(values.is_invariant() & uses.code.written_in(Language.RUST))
    tables = np.unique(uses.places(values.address(loads)).base)
    tables = tables.compress(values.function[tables] != NONE)
    wide, extracts = typing.evidence.held[tables], where(values.op[tables] == Op.EXTRACT)
    calls = values.operand(tables[extracts], 0)
    extracts, calls = extracts[values.op[calls] == Op.CALL], calls[values.op[calls] == Op.CALL]
    wide[extracts] = typing.types.target[typing.evidence.declared[values.called(calls)]]
    loaded = slots.of_load[tables]
    is_loaded = (loaded != NONE) & (loaded > classes.table)
    narrowed[tables] = np.where(is_loaded, loaded, np.array(list(map(slots.of_table, wide.tolist())), np.uint32))
