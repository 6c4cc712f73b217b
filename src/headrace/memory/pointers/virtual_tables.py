"""Where C++ objects get their tables of virtual functions, and where `dynamic_cast` and `catch` lead.

The constructor of a base stores the base's table, which the derived class then replaces. An analysis that knows no
order would leave both. So the store moves to the calls that make a whole object, unless the constructor lets code
see the object before it is finished. A destructor's store only ever matters to such code.
"""

import numpy as np

from headrace.analysis.pointers.constraints import Access
from headrace.llvm.code import OPEN_ENDED, Op
from headrace.llvm.mangling import Language, structor
from headrace.llvm.source_types import DEEPEST_TYPE, TypeKind, Typing
from headrace.llvm.uses import anywhere_in, at
from headrace.memory.pointers.builder import Builder
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, holds, join


def add_virtual_tables(builder: Builder) -> Words:
    """Gives the stores that this has dealt with."""
    uses, values, code = builder.uses, builder.values, builder.uses.code
    if not (code.functions.language == Language.CXX).any():
        return uses.used[:0]
    _add_dynamic_casts(builder)
    is_table = lookup(np.array([each.startswith("_ZTV") for each in code.names], np.bool_), values.name, False)
    kinds = np.array(list(map(structor, code.functions.symbols)))
    is_structor = kinds.astype(np.bool_)
    stores = values.having(Op.STORE)
    stores = stores[is_table[uses.places(values.stored(stores)).base] & is_structor[values.function[stores]]]
    places = uses.places(values.address(stores))
    stores, places = stores[places.stride == 0], places[places.stride == 0]
    own = np.stack([places.base, places.offset.astype(np.uint32)])
    is_moved = (
        _is_this(builder, places.base) & ~_shows_unfinished(builder, stores, own, is_structor)[values.function[stores]]
    )

    calls, callees = values.direct_calls()
    store, calls = join(group(len(is_structor), values.function[stores[is_moved]], where(is_moved)), callees, calls)
    made = at(values.argument(calls, 0)).moved(places.offset[store])
    in_caller = uses.places(made.base).moved(places.offset[store])
    is_whole = ~holds(own, in_caller.base, in_caller.offset.astype(np.uint32))
    is_whole &= kinds[values.callee(calls)] == "constructor"
    builder.access(Access.STORE, made[is_whole], values.stored(stores[store[is_whole]]))
    moved: Words = stores[is_moved]
    return moved


def _is_this(builder: Builder, rows: Words) -> Mask:
    """Whether each is its function's first parameter, or is loaded from the variable that holds it."""
    values, functions, (accesses, variables) = (
        builder.values,
        builder.uses.code.functions,
        builder.uses.variable_accesses,
    )
    is_this = mask_of(functions.body_starts[functions.is_defined & (functions.parameter_count > 0)], len(values))
    is_store = values.op[accesses] == Op.STORE
    holders = mask_of(variables[is_store][is_this[values.stored(accesses[is_store])]], len(values))
    is_this[accesses[~is_store & holders[variables]]] = True
    return is_this[rows]


def _shows_unfinished(builder: Builder, stores: Words, own: Words, is_structor: Mask) -> Mask:
    """For each function, whether it uses a place where it stores a table, other than to construct or destroy a base."""
    uses, values = builder.uses, builder.values
    slots = where(lookup(mask_of(values.function[stores], len(is_structor)), values.function[uses.user], False))
    slots = slots[(uses.user_op[slots] != Op.ADDRESS) & ~(uses.is_first & (uses.user_op == Op.STORE))[slots]]
    places, users = uses.places(uses.used[slots]), uses.user[slots]
    is_call = values.op[users] == Op.CALL
    is_call[is_call] = lookup(is_structor, values.callee(users[is_call]), False) & (uses.position[slots[is_call]] == 1)
    return mask_of(
        values.function[users[holds(own, places.base, places.offset.astype(np.uint32)) & ~is_call]], len(is_structor)
    )


def _add_dynamic_casts(builder: Builder) -> None:
    """The last argument is where the source lies in the target, or negative if only a run can tell."""
    values, (calls, callees) = builder.values, builder.values.direct_calls()
    calls = calls[builder.uses.code.functions.named("__dynamic_cast")[callees]]
    calls = calls.compress(values.argument(calls, 3) != NONE)
    sources, offsets = values.argument(calls, 0), values.integer(values.argument(calls, 3), -1)
    builder.access(Access.SHIFT, at(sources).moved(-offsets)[offsets > 0], calls[offsets > 0])
    builder.access(Access.SHIFT, anywhere_in(sources[offsets < 0]), calls[offsets < 0])


def add_catches(builder: Builder, typing: Typing | None) -> None:
    """A handler gets a thrown pointer itself, and of a thrown object the base that it names. With no types, either."""
    calls, callees = builder.values.direct_calls()
    if not len(calls := calls[builder.uses.code.functions.named("__cxa_begin_catch")[callees]]):
        return
    if typing is None:
        builder.access(Access.LOAD, at(calls), calls)
        builder.access(Access.SHIFT, anywhere_in(calls), calls)
        return
    caught, members = typing.evidence.held[calls], typing.members
    by_value = calls[(typing.types.kind[caught] == TypeKind.POINTER) & ~typing.types.is_reference[caught]]
    builder.access(Access.LOAD, at(by_value), by_value)

    bases = where(lookup(np.array([not each for each in typing.names], np.bool_), members.name, False))
    places, as_base = typing.types.target[caught], group(len(typing.types.kind), members.type[bases], bases)
    offsets = np.zeros(len(calls), np.int64)
    for _ in range(DEEPEST_TYPE):
        member, which = join(as_base, places)
        calls, places, offsets = calls[which], members.owner[member], offsets[which] + members.bit_offset[member] // 8
        is_moved = (offsets > 0) & (offsets < OPEN_ENDED)
        builder.access(Access.SHIFT, at(calls[is_moved]).moved(offsets[is_moved]), calls[is_moved])
        if not len(calls):
            break
