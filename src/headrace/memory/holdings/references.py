"""Which values are sure to point to what they are declared to."""

import re
from dataclasses import replace

import numpy as np

from headrace.llvm.address_types import AddressTypes
from headrace.llvm.code import UNBOUNDED, Code, Kind, Op
from headrace.llvm.mangling import Language, structor
from headrace.llvm.opcodes import Opcode
from headrace.llvm.source_types import VOID, TypeKind
from headrace.llvm.type_model import Place, TypeModel
from headrace.llvm.uses import Uses
from headrace.memory.holdings.classes import BYTES, Classes, having_path
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, reachable

_TRAIT = re.compile(r"\(?dyn ([\w:]+)")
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
        is_classed = Classes(code).of_rust_referent[declared] != NONE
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
    held = typing.evidence.held.copy()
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
    types = _types_around(uses, rows)
    bases = where(lookup(np.array([not each for each in code.typing.names], np.bool_), members.name, False))
    derived = group(len(types.model.kind), members.type[bases], members.owner[bases])
    is_moved = reachable(derived, members.owner[bases[members.bit_offset[bases] != 0]])
    places = (types.places[each] for each in types.number[values.address(rows)].tolist())
    is_plain = mask_of(
        rows[[bool(each) and not any(is_moved[place.type] for place in each) for each in places]], len(values)
    )
    return replace(code, values=replace(values, stride=values.stride * ~is_plain, span=values.span * ~is_plain))


def _types_around(uses: Uses, rows: Words) -> AddressTypes:
    """Of the pointers in the functions that have these rows."""
    values = uses.values
    is_inside = lookup(mask_of(values.function[rows], len(uses.code.functions)), values.function, False)
    return AddressTypes(uses, is_inside | mask_of(uses.used[is_inside[uses.user]], len(values)))


def narrowed_values(uses: Uses, classes: Classes) -> Words:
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

    if is_rust.any():
        rows = where((held != VOID) & is_rust)
        narrowed[rows] = classes.of_rust_referent[held[rows]]
        is_of_slices = having_path(code, _SLICES)
        is_bytewise = (values.op == Op.ADDRESS) & (values.stride == 1) & (values.span == UNBOUNDED)
        narrowed[is_bytewise & lookup(is_of_slices, values.function, False)] = BYTES
        _add_tables(uses, classes, narrowed, is_rust)
    return narrowed


def _is_this(uses: Uses) -> Mask:
    values, stores = uses.values, uses.values.having(Op.STORE)
    is_named = lookup(
        np.array([each == "this" for each in uses.code.names], np.bool_), values.name[values.address(stores)], False
    )
    return mask_of(values.stored(stores[is_named]), len(values))


def _add_tables(uses: Uses, classes: Classes, narrowed: Words, is_rust: Mask) -> None:
    """rustc marks the loads from a table as invariant. Where the pointer's type shows, the table is its trait's."""
    values, held = uses.values, uses.code.typing.evidence.held
    tables = np.unique(uses.places(values.address(where(values.is_invariant() & is_rust))).base)
    if not len(tables := tables.compress(values.function[tables] != NONE)):
        return
    types = _types_around(uses, tables)
    model = types.model
    for table in tables.tolist():
        wide, source = {held.item(table)} - {VOID}, values.operands.of(table)[:1]
        if not wide and values.op[table] == Op.LOAD:
            places = (each for place in types.places[types.number[source[0]]] for each in model.starting_at(place))
            wide = {each.path[-1].owner for each in places if each.path and each.path[-1].name == "vtable"}
        elif not wide and values.op[table] == Op.EXTRACT and values.op[source[0]] == Op.CALL:
            wide = {model.target[uses.code.typing.evidence.declared[values.called(source)].item()]}
        traits = {_trait_of(model, each) for each in wide}
        narrowed[table] = classes.of_trait(trait) if len(traits) == 1 and (trait := traits.pop()) else classes.table


def _trait_of(model: TypeModel, wide: int) -> str | None:
    """A wide pointer leads to the trait object, or to a struct that ends in it."""
    if [each.name for each in model.members(wide)] != ["pointer", "vtable"]:
        return None
    tail = model.target[model.enter(Place(wide))[0].type]
    while model.kind[tail] == TypeKind.STRUCT and (members := model.members(tail)):
        tail = members[-1].type
    found = model.kind[tail] == TypeKind.STRUCT and _TRAIT.match(model.name(tail))
    return found[1] if found else None
