"""Which values the points-to analysis tracks: those that may hold a pointer, or a piece of one.

A value that is as wide as a pointer may, whatever its type. To track every narrower one would cost all precision, so
those count only where the code visibly takes a pointer apart.
"""

import numpy as np

from headrace.graphs.components import components_of
from headrace.llvm.code import Kind, Op
from headrace.llvm.opcodes import Binary, Cast
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import group, is_among, join, reachable


def tracked_values(uses: Uses) -> Mask:
    values = uses.values
    is_tracked: Mask = (values.size >= uses.code.pointer_size) | (values.kind == Kind.AGGREGATE.value)
    # Optimised code keeps a table of addresses as short distances from the table.
    casts = values.having(Op.CAST)
    is_tracked[casts[values.block[casts] == NONE]] = True
    is_tracked[_halves_of_pointers(uses)] = True
    is_tracked[values.having(Op.INTEGER)] = is_tracked[values.having(Op.OTHER_CONSTANT)] = False
    return is_tracked


def copied_pieces(uses: Uses) -> tuple[Mask, Words, Words]:
    """The narrow values on their way from memory to memory, as in a hand-written `memcpy` or swap.

    Also gives the sources and the targets of the flows between them.
    """
    values, (block, successor) = uses.values, uses.code.block_edges
    blocks = int(uses.code.functions.block_starts[-1])
    component, _ = components_of(group(blocks, block, successor))
    is_in_loop = mask_of(component[block[component[block] == component[successor]]], blocks)[component]
    # Optimising leaves no plain variable, and may have unrolled the loop.
    is_optimised = ~mask_of(values.function[where(uses.is_variable)], len(uses.code.functions))

    def bytewise(accesses: Words, moved: Words) -> Words:
        """Those of the loaded or stored values that look like one step of a longer copy."""
        is_short = (values.size[moved] < uses.code.pointer_size) | (values.kind[moved] == Kind.VECTOR.value)
        accesses, moved = accesses.compress(is_short), moved.compress(is_short)
        address = values.address(accesses)
        is_unnamed = ((values.field[address] == NONE) | (values.stride[address] != 0)) & ~uses.is_variable[address]
        # `*result = *given` is far more often a number than a piece of a pointer.
        is_repeated = is_in_loop[values.block[accesses]] | is_optimised[values.function[accesses]]
        return moved.compress(is_unnamed & (is_repeated | (values.size[moved] == 1)))

    # from_memory(V) :- bytewise_load(V).     from_memory(W) :- from_memory(V), flow(V, W).
    # piece(V) :- bytewise_store(V), from_memory(V).     piece(V) :- piece(W), flow(V, W), from_memory(V).
    loads, stores = values.having(Op.LOAD), values.having(Op.STORE)
    source, target = _flow(uses, Op.MIX)
    is_piece = reachable(group(len(values), source, target), bytewise(loads, loads))
    flows = where(is_piece[source])
    source, target = source[flows], target[flows]
    is_piece &= reachable(group(len(values), target, source), bytewise(stores, values.stored(stores)))
    return is_piece, source[is_piece[target]], target[is_piece[target]]


def _halves_of_pointers(uses: Uses) -> Words:
    """The values that come from a pointer, or become one, in the functions that shift half of it out or in."""
    values = uses.values
    binaries, casts = values.having(Op.BINARY), values.having(Op.CAST)
    by_half = binaries[values.integer(values.operand(binaries, 1)) == 8 * uses.code.pointer_size // 2]
    operator, cast = values.operator(by_half), values.cast(casts)
    splits = by_half[(operator == Binary.LSHR) | (operator == Binary.ASHR)], casts[cast == Cast.PTRTOINT]
    merges = by_half[operator == Binary.SHL], casts[cast == Cast.INTTOPTR]

    # half(V) :- reached(V), function(V, F), reached(Shift), shifts_by_half(Shift), function(Shift, F).
    halves, flow = [by_half[:0]], None
    for (shifts, starts), direction in ((splits, 1), (merges, -1)):
        if len(shifts) and len(starts):
            flow = flow or _flow(uses, Op.BINARY)
            is_reached = reachable(group(len(values), *flow[::direction]), starts)
            reached = where(is_reached)
            halves.append(reached[is_among(values.function[reached], values.function[shifts[is_reached[shifts]]])])
    return np.concatenate(halves)


def _flow(uses: Uses, op: Op) -> tuple[Words, Words]:
    """Sources and targets: into and out of plain variables, and from operands to casts, phis, selects and `op`."""
    values = uses.values
    rows = np.concatenate([values.having(each) for each in (Op.CAST, Op.PHI, Op.SELECT, op)])
    operands, users = join(values.operands, rows, rows)
    accesses, variables = uses.variable_accesses
    loads, stores = (where(values.op[accesses] == each.value) for each in (Op.LOAD, Op.STORE))
    source = np.concatenate([operands, variables[loads], values.stored(accesses[stores])])
    target = np.concatenate([users, accesses[loads], variables[stores]])
    is_computed = values.op[source] != Op.INTEGER.value
    return source.compress(is_computed), target.compress(is_computed)
