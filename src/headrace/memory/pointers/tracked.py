"""Which values the points-to analysis tracks: those that may hold a pointer, or a piece of one.

A value that is as wide as a pointer may, whatever its type, as long as it is only moved. To follow every narrower one,
or all arithmetic, would cost all precision. So those count only on their way back to a pointer, or from one memory
to another.
"""

from typing import NamedTuple

import numpy as np

from headrace.graphs.components import components_of
from headrace.llvm.code import Kind, Op
from headrace.llvm.conversions import Conversions
from headrace.llvm.mangling import Language
from headrace.llvm.opcodes import Binary, Cast, Opcode
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, ranges, where
from headrace.ops.relations import group, is_among, join, number_rows, reachable, select


class Tracked(NamedTuple):
    is_tracked: Mask
    is_address: Mask
    """For each value, whether it is a number whose arithmetic may be on an address."""
    is_rebuilt: Mask
    """Whether it is on a way from a pointer back to one, so that even a distance between two pointers counts."""
    is_copied: Mask
    """Whether it is a number on its way from memory to memory, and so may be any part of what is there."""


def tracked_values(uses: Uses, conversions: Conversions) -> Tracked:
    values = uses.values
    is_number, casts = (values.kind != Kind.POINTER) & (values.op != Op.INTEGER), values.having(Op.CAST)
    from_pointer, to_pointer = (casts[values.cast(casts) == each] for each in (Cast.PTRTOINT, Cast.INTTOPTR))
    # `(char *)0 + n` turns an integer back into a pointer too.
    addresses = values.having(Op.ADDRESS)
    rebuilding = np.concatenate([to_pointer, addresses[values.op[values.address(addresses)] == Op.INTEGER]])
    moves, calls = _moves(uses, is_number), _through_calls(uses, is_number)
    local = np.hstack([moves, _into_users(uses, is_number, Op.BINARY)])
    is_address = reachable(group(len(values), *local), from_pointer)
    memory, count = _through_memory(uses, is_number)
    source, target = np.hstack([local, calls, memory])
    ends, is_named = join(values.operands, rebuilding)[0], (source != len(values)) & (target != len(values))
    source, target = source[is_named], target[is_named]
    is_wanted = reachable(group(count, target, source), ends)[: len(values)]
    differences = values.having(Op.BINARY)
    differences = differences[(values.operator(differences) == Binary.SUB) & is_address[values.operand(differences, 1)]]
    is_kept = ~mask_of(differences, count)[target]
    is_carried = reachable(group(count, source[is_kept], target[is_kept]), from_pointer)[: len(values)]
    # A distance that has been in memory is a length, or an offset from a pointer to the same object.
    near = np.hstack([local, calls])
    is_rebuilt = reachable(group(len(values), *near), from_pointer) & reachable(group(len(values), *near[::-1]), ends)
    stores = values.having(Op.STORE)
    spelled = values.stored(stores[values.field[values.address(stores)] == NONE])
    is_spelled = reachable(group(len(values), *local[::-1]), spelled[(values.size[spelled] == 1) & is_address[spelled]])
    is_spelled &= is_address
    is_rebuilt |= (is_wanted | is_spelled) & is_carried

    is_tracked: Mask = (values.size >= uses.code.pointer_size) | (values.kind == Kind.AGGREGATE.value)
    if conversions.is_typed:
        is_tracked &= (values.kind >= Kind.POINTER) | is_carried | is_wanted | _coerced(uses, conversions)
    is_rust = uses.code.written_in(Language.RUST)
    if not uses.code.is_plain_c:
        # A pointer is in a number only if it is visibly converted or, outside Rust, in a union or a member pointer.
        is_pointer = np.isin(values.kind, (Kind.POINTER, Kind.AGGREGATE)) | is_carried | is_wanted
        is_tracked &= is_pointer | np.where(is_rust, _passed_as_numbers(uses), _in_local_structs(uses))
    is_tracked |= is_rebuilt
    # Optimised code keeps a table of addresses as short distances from the table.
    is_tracked[casts[values.block[casts] == NONE]] = True
    swaps = _into_users(uses, is_number, Op.BINARY)
    swaps = select(swaps, values.operator(swaps[1]) == Binary.XOR)
    is_copied = _copied_pieces(uses, np.hstack([moves, calls]))
    is_copied |= _copied_pieces(uses, np.hstack([moves, swaps])) & (values.size == uses.code.pointer_size)
    is_copied &= ~(is_rust | uses.code.written_in(Language.CXX))
    is_tracked |= is_copied
    is_tracked[values.having(Op.INTEGER)] = is_tracked[values.having(Op.OTHER_CONSTANT)] = False
    return Tracked(is_tracked, is_address | is_wanted, is_rebuilt, is_copied)


def _coerced(uses: Uses, conversions: Conversions) -> Mask:
    """The numbers that may stand for a union in a call, or for a pointer in an atomic operation."""
    values = uses.values
    calls, returns = values.having(Op.CALL), values.having(Op.RETURN)
    rows = np.append(
        calls[conversions.passes_struct(calls)], returns[conversions.takes_struct(values.function[returns])]
    )
    is_coerced: Mask = mask_of(np.append(rows, join(values.operands, rows)[0]), len(values)) | (values.op == Op.EXTRACT)
    parameters = values.having(Op.PARAMETER)
    is_coerced[parameters] |= conversions.takes_struct(values.function[parameters])
    # The compiler moves the pointers of an atomic operation through temporaries, as numbers.
    accesses = np.concatenate([values.having(op) for op in (Op.EXCHANGE, Op.COMPARE_EXCHANGE, Op.LOAD, Op.STORE)])
    moved, addresses = accesses.copy(), values.address(accesses)
    moved[values.op[accesses] == Op.STORE] = values.stored(values.having(Op.STORE))
    is_unnamed = (values.op[addresses] == Op.LOCAL) & (values.name[addresses] == NONE)
    is_atomic = np.isin(values.op[accesses], (Op.EXCHANGE, Op.COMPARE_EXCHANGE))
    is_coerced[moved[is_unnamed | is_atomic | conversions.may_hold_pointer(addresses)]] = True
    is_coerced[join(values.operands, accesses[is_atomic])[0]] = True
    return is_coerced


def _passed_as_numbers(uses: Uses) -> Mask:
    """Rust passes a small array or struct as an integer, by way of a local that it also copies or uses as a pointer."""
    values, slots = uses.values, where(uses.values.op[uses.used] == Op.LOCAL)
    local, moved, is_access = uses.used[slots], uses.user[slots], uses.is_access[slots]
    is_store = values.op[moved] == Op.STORE
    moved[is_store] = values.stored(moved[is_store])
    is_number = is_access & (values.kind[moved] == Kind.INTEGER) & (values.size[moved] == values.variable_size(local))
    is_handed = mask_of(uses.used[np.isin(uses.user_op, (Op.CALL, Op.RETURN))], len(values))
    is_passed = np.where(is_store, np.isin(values.op[moved], (Op.PARAMETER, Op.CALL)), is_handed[moved])
    is_copied = lookup(uses.code.functions.named("llvm.memcpy"), values.callee(uses.user[slots]), False)
    is_other = is_copied & (values.op[uses.user[slots]] == Op.CALL) | is_access & (values.kind[moved] == Kind.POINTER)
    return mask_of(moved[is_number & is_passed & mask_of(local[is_other], len(values))[local]], len(values))


def _in_local_structs(uses: Uses) -> Mask:
    """The values that go into or come out of a struct on the stack or in registers, or an atomic operation."""
    values, slots = uses.values, where(uses.is_access & ~uses.is_variable[uses.used])
    moved = uses.user[slots[values.op[uses.places(uses.used[slots]).base] == Op.LOCAL]]
    is_store = values.op[moved] == Op.STORE
    moved[is_store] = values.stored(moved[is_store])
    is_atomic = np.isin(values.opcode, (Opcode.ATOMIC_LOAD, Opcode.ATOMIC_STORE, Opcode.ATOMICRMW, Opcode.CMPXCHG))
    moved = np.concatenate([moved, where(is_atomic), uses.used[is_atomic[uses.user]], values.having(Op.EXTRACT)])
    # The compiler moves the operands of an atomic operation through temporaries.
    accesses, variables = uses.variable_accesses
    is_kept = mask_of(np.append(moved, accesses[values.name[variables] == NONE]), len(values))
    is_kept[uses.used[is_kept[uses.user] & (uses.user_op == Op.STORE)]] = True
    return is_kept


def _copied_pieces(uses: Uses, flow: Words) -> Mask:
    """The narrow values on their way from memory to memory, as in a hand-written `memcpy` or swap."""
    values, (block, successor) = uses.values, uses.code.block_edges
    blocks = int(uses.code.functions.block_starts[-1])
    component, _ = components_of(group(blocks, block, successor))
    is_in_loop = mask_of(component[block[component[block] == component[successor]]], blocks)[component]
    # Optimising leaves no plain variable, and may have unrolled the loop.
    is_optimised = ~mask_of(values.function[where(uses.is_variable)], len(uses.code.functions))

    def bytewise(accesses: Words, moved: Words) -> Words:
        """Those of the loaded or stored values that look like one step of a longer copy."""
        is_short = values.kind[moved] != Kind.POINTER.value
        accesses, moved = accesses.compress(is_short), moved.compress(is_short)
        address = values.address(accesses)
        is_unnamed = ((values.field[address] == NONE) | (values.stride[address] != 0)) & ~uses.is_variable[address]
        # `*result = *given` is far more often a number than a piece of a pointer.
        is_repeated = is_in_loop[values.block[accesses]] | is_optimised[values.function[accesses]]
        return moved.compress(is_unnamed & (is_repeated | (values.size[moved] == 1)))

    # from_memory(V) :- bytewise_load(V).     from_memory(W) :- from_memory(V), flow(V, W).
    # piece(V) :- bytewise_store(V), from_memory(V).     piece(V) :- piece(W), flow(V, W), from_memory(V).
    loads, stores = values.having(Op.LOAD), values.having(Op.STORE)
    is_piece = reachable(group(len(values), *flow), bytewise(loads, loads))
    source, target = select(flow, is_piece[flow[0]])
    is_piece &= reachable(group(len(values), target, source), bytewise(stores, values.stored(stores)))
    return is_piece


def _into_users(uses: Uses, is_number: Mask, *ops: Op) -> Words:
    """This and the next three give the sources and the targets of flows between numbers."""
    slots = where(mask_of(np.array(ops), len(Op))[uses.user_op] & is_number[uses.used])
    return np.stack([uses.used[slots], uses.user[slots]])


def _moves(uses: Uses, is_number: Mask) -> Words:
    """Those within a function that leave a number as it is."""
    values, (accesses, variables) = uses.values, uses.variable_accesses
    loads = where((values.op[accesses] == Op.LOAD.value) & is_number[accesses])
    stores = where(values.op[accesses] == Op.STORE.value)
    stores = stores.compress(is_number[values.stored(accesses[stores])])
    into_users = _into_users(uses, is_number, Op.CAST, Op.PHI, Op.SELECT, Op.MIX, Op.EXTRACT, Op.INSERT)
    return np.hstack(
        [into_users, [variables[loads], accesses[loads]], [values.stored(accesses[stores]), variables[stores]]]
    )


def _through_calls(uses: Uses, is_number: Mask) -> Words:
    values, functions = uses.values, uses.code.functions
    calls, callees = values.direct_calls()
    calls, callees = calls[functions.is_defined[callees]], callees[functions.is_defined[callees]]
    first = values.operands.starts[calls] + 1
    slots, call = ranges(
        first, np.minimum(values.operands.starts[calls + 1], first + functions.parameter_count[callees])
    )
    passed = np.stack([uses.used[slots], functions.body_starts[callees[call]] + slots - first[call]])
    returned, returns = _into_users(uses, is_number, Op.RETURN)
    # A function's own row stands for its result.
    results = (
        [returned, functions.value[values.function[returns]]],
        select(np.stack([functions.value[callees], calls]), is_number[calls]),
    )
    return np.hstack([select(passed, is_number[passed[0]]), *results])


def _through_memory(uses: Uses, is_number: Mask) -> tuple[Words, int]:
    """By the names of variables and members, since pointers are not yet known. Also gives the number of nodes.

    One further node stands for all memory that is reached without a name, and for what calls through pointers pass.
    """
    values, unnamed = uses.values, np.uint32(len(uses.values))
    slots = where(uses.is_access & ~uses.is_variable[uses.used])
    rows, addresses = uses.user[slots], uses.used[slots]
    moved, is_store = rows.copy(), values.op[rows] == Op.STORE
    moved[is_store] = values.stored(rows[is_store])
    moved, addresses, is_store = (each[is_number[moved]] for each in (moved, addresses, is_store))

    passed = where(uses.is_passed_on & ((values.op == Op.ADDRESS) | (values.op == Op.LOCAL) | (values.op == Op.GLOBAL)))
    base, field = uses.places(addresses).base, values.field[addresses]
    is_variable = (values.op[base] == Op.LOCAL) | (values.op[base] == Op.GLOBAL)
    member, (fields,) = number_rows(field[None])
    is_open = np.where(field != NONE, is_among(field, values.field[passed]), ~is_variable | uses.is_passed_on[base])
    places = [(base, is_variable), (unnamed + 1 + member, field != NONE), (np.full_like(base, unnamed), is_open)]
    flows = [select(np.where(is_store, [moved, place], [place, moved]), is_chosen) for place, is_chosen in places]

    calls = values.having(Op.CALL)
    calls = calls.compress(values.callee(calls) == NONE)
    is_taken = uses.is_address_taken
    parameters = where((values.op == Op.PARAMETER) & is_number & lookup(is_taken, values.function, False))
    given = np.concatenate([join(values.operands, calls)[0], uses.code.functions.value[is_taken]])
    given, taken = (
        given[is_number[given] | (values.op[given] == Op.FUNCTION)],
        np.append(parameters, calls[is_number[calls]]),
    )
    flows += [np.stack([given, np.full_like(given, unnamed)]), np.stack([np.full_like(taken, unnamed), taken])]
    return np.hstack(flows), len(values) + 1 + len(fields)
