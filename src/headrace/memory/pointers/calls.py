"""The constraints of calls and returns."""

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.pointers.constraints import COLLAPSED, Access, Callees
from headrace.llvm.code import Kind, Op
from headrace.llvm.uses import anywhere_in, at
from headrace.memory.pointers.allocators import Allocator
from headrace.memory.pointers.builder import Arguments, Builder, Origin
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, ranges, starts_of, where
from headrace.ops.relations import Multimap, join
from headrace.ops.tables import rows_at


def add_callees(builder: Builder, outside: Words, is_cast: Mask, allocators: dict[int, Allocator]) -> Callees:
    """The nodes through which each function is called.

    After the program's functions comes a callee for each `outside` node, which takes any argument and is the result.
    """
    values, functions = builder.values, builder.uses.code.functions
    starts = starts_of(functions.parameter_count)
    function = owners(starts)
    parameters = np.arange(len(function), dtype=np.uint32) + functions.body_starts[function] - starts[function]
    is_declared = ~functions.is_defined[function]
    parameters[is_declared] = builder.nodes.add(function[is_declared])

    results, rest = (builder.nodes.add(np.arange(len(functions))) for _ in range(2))
    returns = values.having(Op.RETURN)
    returned, function = join(values.operands, returns, values.function[returns])
    count, listed = len(functions) + len(outside), np.array(list(allocators), np.uint32)
    allocates, allocated, resized = mask_of(listed, count), *np.full((2, count), NONE, np.uint32)
    allocated[listed], resized[listed] = builder.nodes.add(listed), [each.resized for each in allocators.values()]
    builder.copies.add(builder.node_of(returned[~allocates[function]]), results[function[~allocates[function]]])
    return Callees(
        np.concatenate([functions.signature, np.full_like(outside, NONE)]),
        np.append(is_cast, np.zeros(len(outside), np.bool_)),
        Multimap(np.concatenate([starts, starts[-1:].repeat(len(outside))]), parameters),
        np.concatenate([rest, outside]),
        np.concatenate([results, outside]),
        allocates,
        allocated,
        resized,
    )


def by_position(lists: Multimap, keys: Words) -> Arguments:
    """The members of these lists. A member's `site` is the index of its key."""
    slots, index = ranges(lists.starts[keys], lists.starts[keys + 1])
    return Arguments(index, slots - lists.starts[keys[index]], lists.values[slots])


def arguments_of(builder: Builder, calls: Words) -> Arguments:
    """The arguments that may hold a pointer. An argument's `site` is the index of its call."""
    operands = by_position(builder.values.operands, calls)
    site, position, node = rows_at(operands, (operands.position > 0) & builder.is_tracked[operands.node])
    return Arguments(site, position - 1, node)


def add_calls(builder: Builder, callees: Callees, allocators: dict[int, Allocator]) -> None:
    """All calls but the direct ones of external functions, which `add_externals` takes."""
    values, functions = builder.values, builder.uses.code.functions
    calls = values.having(Op.CALL)
    callee, is_assembly = values.callee(calls), values.is_assembly(calls)
    _add_assembly(builder, calls[is_assembly])
    is_va_start = np.array([symbol.startswith("llvm.va_start") for symbol in functions.symbols], np.bool_)
    _add_variadic_lists(builder, callees, calls[lookup(is_va_start, callee, False)])
    # What a wrapper gets is only ever the object of its own caller.
    wrapped = np.array([row for each in allocators.values() if not each.is_pool for row in each.holders], np.uint32)
    _add_sites(builder, callees, calls[~is_assembly & lookup(functions.is_defined, callee, True)], wrapped)


def _add_sites(builder: Builder, callees: Callees, calls: Words, wrapped: Words) -> None:
    values, functions = builder.values, builder.uses.code.functions
    caller, callee, signature = values.function[calls], values.callee(calls), values.signature(calls)
    pointer = np.where(callee == NONE, values.called(calls), np.uint32(NONE))
    allocation = np.full_like(calls, NONE)
    may_allocate = lookup(callees.allocates, callee, True) & builder.is_tracked[calls] & ~np.isin(calls, wrapped)
    allocation[may_allocate] = builder.allocations(caller[may_allocate], calls[may_allocate])
    sites = builder.sites.add(pointer, signature, builder.node_of(calls), allocation, caller, calls, callee, NONE)

    # Among its variadic arguments the callee finds the members of a struct, not a pointer to it.
    call, position, passed = arguments_of(builder, calls)
    fixed_count = np.zeros(int(max(signature.max(initial=0), functions.signature.max(initial=0))) + 1, np.uint32)
    fixed_count[functions.signature] = functions.parameter_count
    variadic = where(position >= fixed_count[signature[call]])
    is_struct = values.kind[passed[variadic]] == Kind.AGGREGATE
    structs = variadic[is_struct | values.is_by_value(calls[call[variadic]], position[variadic])]
    if not builder.uses.code.is_plain_c:
        # A function of C takes the members of a struct that Rust passes whole.
        callee, whole = values.callee(calls[call]), where(lookup(values.kind, passed, Kind.VOID) == Kind.AGGREGATE)
        whole = whole[lookup(functions.parameter_count * functions.is_defined, callee[whole], 0) > position[whole]]
        is_split = values.kind[functions.body_starts[callee[whole]] + position[whole]] != Kind.AGGREGATE
        structs = np.union1d(structs, whole[is_split])
    members = builder.nodes.add(caller[call[structs]])
    builder.contents(passed[structs], members)
    passed[structs] = members
    builder.arguments.add(sites[call], position, passed)


def _add_assembly(builder: Builder, calls: Words) -> None:
    """Inline assembly may give back any of its operands."""
    given = arguments_of(builder, calls)
    builder.copies.add(given.node, builder.results_of(calls)[given.site])


def _add_variadic_lists(builder: Builder, callees: Callees, calls: Words) -> None:
    """`va_start` points every member of the list at one object with all the variadic arguments."""
    function = builder.values.function[calls]
    areas = builder.nodes.add(function)
    builder.new_objects(areas, function, COLLAPSED, Origin.TEMPORARY, calls)
    builder.access(Access.STORE, at(areas), callees.rest[function])
    builder.access(Access.STORE, anywhere_in(builder.values.argument(calls, 0)), areas)


def add_callback(
    builder: Builder, caller: ArrayLike, rows: ArrayLike, via: ArrayLike, pointers: Words, arguments: list[Words]
) -> Words:
    """Calls that outside code makes, whatever the callee's signature. Gives the nodes of their results."""
    function = np.broadcast_to(caller, pointers.shape)
    results, allocations = builder.nodes.add(function), builder.allocations(function, rows)
    sites = builder.sites.add(pointers, NONE, results, allocations, caller, rows, NONE, via)
    for position, nodes in enumerate(arguments):
        builder.arguments.add(sites, position, nodes)
    return results
