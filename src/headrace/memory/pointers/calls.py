"""The constraints of calls and returns, and of the world outside the program."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.pointers.constraints import COLLAPSED, EMPTY, Access, Callees
from headrace.llvm.code import GlobalFlag, Kind, Op
from headrace.llvm.uses import Uses, anywhere_in, at
from headrace.memory.pointers.builder import Builder, Origin
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import Multimap

OUTSIDE_CALLEES = 2
"""Unknown code and the library's user follow the program's functions, as callees and as objects."""
_SECTION_BOUNDS = ("__start_", "__stop_", "section$")


@dataclass(frozen=True)
class World:
    """The nodes that stand for what lies outside the program."""

    unknown: Words
    """All that unknown code can hold."""
    user: Words
    """All that a library hands to its user."""
    library: Words
    """The C library's own memory."""


def add_functions(builder: Builder, uses: Uses, is_carrier: Mask) -> tuple[Callees, World]:
    """Makes the first objects, and the nodes through which each function is called."""
    values, functions = uses.values, uses.code.functions
    every = np.arange(len(functions), dtype=np.uint32)
    builder.new_objects(functions.value, NONE, COLLAPSED | EMPTY, Origin.FUNCTION, functions.value)
    outside = builder.new_nodes([NONE] * 3)
    builder.new_objects(outside, NONE, COLLAPSED, Origin.OUTSIDE, NONE)
    world = World(*outside[:, None])
    builder.access(Access.STORE, at(world.library), world.library)

    starts = starts_of(functions.parameter_count)
    owner = owners(starts)
    parameters = np.arange(len(owner), dtype=np.uint32)
    parameters += functions.body_starts[owner] - starts[owner]
    declared = ~functions.is_defined[owner]
    parameters[declared] = builder.new_nodes(owner[declared])

    results, rest = builder.new_nodes(every), builder.new_nodes(every)
    returned = (uses.user_op == Op.RETURN) & is_carrier[uses.used]
    builder.copies.add(uses.used[returned], results[values.function[uses.user[returned]]])
    callees = Callees(
        np.concatenate([functions.signature, np.full(OUTSIDE_CALLEES, NONE, np.uint32)]),
        Multimap(np.concatenate([starts, starts[-1:].repeat(OUTSIDE_CALLEES)]), parameters),
        np.concatenate([rest, world.unknown, world.user]),
        np.concatenate([results, world.unknown, world.user]),
        np.zeros(len(functions) + OUTSIDE_CALLEES, np.bool_),
    )
    return callees, world


def add_calls(builder: Builder, uses: Uses, is_carrier: Mask, callees: Callees) -> None:
    """Calls through pointers, and to functions that the program defines."""
    values, functions = uses.values, uses.code.functions
    calls = values.having(Op.CALL)
    callee, pointer = uses.values.callee(calls), values.operand(calls, 0)
    is_assembly = values.op[pointer] == Op.OTHER_CONSTANT
    _add_assembly(builder, uses, is_carrier, calls[is_assembly])
    starts_list = np.array([symbol.startswith("llvm.va_start") for symbol in functions.symbols] + [False])
    _add_variadic_lists(builder, uses, callees, calls[starts_list.take(callee, mode="clip")])

    is_own = ~is_assembly & np.append(functions.is_defined, True).take(callee, mode="clip")
    calls, callee, pointer = calls[is_own], callee[is_own], pointer[is_own]
    caller, is_direct = values.function[calls], callee != NONE
    result = np.where(is_carrier[calls], calls, np.uint32(NONE))
    allocation = np.full(len(calls), NONE, np.uint32)
    may_allocate = ~is_direct & is_carrier[calls]
    allocation[may_allocate] = builder.objects.add(caller[may_allocate], 0, Origin.HEAP, calls[may_allocate])
    pointer[is_direct] = NONE
    site_of = np.full(len(values), NONE, np.uint32)
    site_of[calls] = builder.sites.add(pointer, values.detail[calls], result, allocation, caller, calls, callee, NONE)

    slots = where((site_of[uses.user] != NONE) & ~uses.is_first & is_carrier[uses.used])
    call, passed = uses.user[slots], uses.used[slots]
    position = slots - values.operands.starts[call] - 1
    # The callee finds a struct among its variadic arguments, not a pointer to one.
    fixed = np.zeros(int(max(values.detail[calls].max(initial=0), functions.signature.max(initial=0))) + 1, np.uint32)
    fixed[functions.signature] = functions.parameter_count
    by_value = (values.number[call] >> np.minimum(position, 63) & 1 != 0) | (values.kind[passed] == Kind.AGGREGATE)
    spread = by_value & (position >= fixed[values.detail[call]])
    members = builder.new_nodes(values.function[call[spread]])
    builder.contents(passed[spread], members)
    passed[spread] = members
    builder.arguments.add(site_of[call], position, passed)


def _add_assembly(builder: Builder, uses: Uses, is_carrier: Mask, calls: Words) -> None:
    """Inline assembly may give back any of its operands."""
    result = np.full(len(uses.values), NONE, np.uint32)
    result[calls] = builder.results_of(calls, is_carrier)
    flows = (result[uses.user] != NONE) & is_carrier[uses.used]
    builder.copies.add(uses.used[flows], result[uses.user[flows]])


def _add_variadic_lists(builder: Builder, uses: Uses, callees: Callees, calls: Words) -> None:
    """`va_start` points every member of the list at one object with all the variadic arguments."""
    owner = uses.values.function[calls]
    areas = builder.new_nodes(owner)
    builder.new_objects(areas, owner, COLLAPSED, Origin.TEMPORARY, calls)
    builder.access(Access.STORE, at(areas), callees.rest[owner])
    builder.access(Access.STORE, anywhere_in(uses.argument(calls, 0)), areas)


def add_callback(
    builder: Builder, caller: ArrayLike, rows: ArrayLike, via: ArrayLike, pointers: Words, arguments: list[Words]
) -> Words:
    """Calls that outside code makes, whatever the callee's signature. Gives the nodes of their results."""
    owner = np.broadcast_to(caller, pointers.shape)
    results, allocations = builder.new_nodes(owner), builder.objects.add(owner, 0, Origin.HEAP, rows)
    sites = builder.sites.add(pointers, NONE, results, allocations, caller, rows, NONE, via)
    for position, nodes in enumerate(arguments):
        builder.arguments.add(sites, position, nodes)
    return results


def reachable_from(builder: Builder, owner: ArrayLike, roots: Words) -> Words:
    """Nodes that hold the roots and all that lies behind them."""
    closure = builder.new_nodes(np.broadcast_to(owner, roots.shape))
    builder.copies.add(roots, closure)
    builder.contents(closure, closure)
    return closure


def add_world(
    builder: Builder, uses: Uses, world: World, entries: Words, is_library: bool, known_variables: frozenset[str]
) -> None:
    """`entries` are called by the library's user. `main` is not among them."""
    values, code = uses.values, uses.code
    most = int(code.functions.parameter_count.max(initial=0)) + 1

    # Unknown code reads, writes and calls all that it can reach.
    builder.contents(world.unknown, world.unknown)
    builder.access(Access.STORE, anywhere_in(world.unknown), world.unknown)
    builder.copies.add(add_callback(builder, NONE, NONE, NONE, world.unknown, [world.unknown] * most), world.unknown)

    rows = values.having(Op.GLOBAL)
    declared = rows[values.detail[rows] & GlobalFlag.DEFINED == 0]
    names = ["" if name == NONE else code.names[name] for name in values.name[declared]]
    is_known = np.array([name in known_variables for name in names], np.bool_)
    is_bound = np.array([name.startswith(_SECTION_BOUNDS) for name in names], np.bool_)
    builder.access(Access.STORE, anywhere_in(declared[is_known]), world.library)
    builder.copies.add(declared[~is_known & ~is_bound], world.unknown)

    # The linker makes an array of a section's variables. Those are the ones that nothing names.
    unnamed = rows[~mask_of(np.concatenate([uses.used, code.initializers.value, declared]), len(values))[rows]]
    builder.copies.add(np.tile(unnamed, is_bound.sum()), declared[is_bound].repeat(len(unnamed)))

    # The user calls the entries and the functions that it is handed, and keeps what it gets in its own memory.
    if len(entries) or is_library:
        own = builder.new_nodes([NONE])
        builder.addresses.add(own, len(code.functions) + 1)
        builder.access(Access.STORE, at(own), world.user)
        builder.contents(own, world.user)
        called = reachable_from(builder, NONE, world.user)
        builder.copies.add(code.functions.value[entries], called)
        builder.copies.add(add_callback(builder, NONE, NONE, NONE, called, [world.user] * most), world.user)
    if is_library:
        exported = rows[values.detail[rows] & GlobalFlag.EXPORTED != 0]
        builder.copies.add(exported, world.user)
        builder.contents(exported, world.user)
        builder.access(Access.STORE, anywhere_in(exported[values.detail[exported] & GlobalFlag.CONSTANT == 0]), own)
