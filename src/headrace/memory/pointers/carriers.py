"""Which values may hold a pointer, or a piece of one.

A value that is as wide as a pointer may, whatever its type. To follow every narrower one would cost all precision, so
those count only where the code visibly takes a pointer apart.
"""

import numpy as np

from headrace.graphs.components import components_of
from headrace.llvm.code import Kind, Op
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import closure, group, select

POINTER_TO_INTEGER, _INTEGER_TO_POINTER = 9, 10
_SHIFT_LEFT, _SHIFTS_RIGHT = (7,), (8, 9)


def carriers(uses: Uses) -> Mask:
    values = uses.values
    is_wide = (values.size >= uses.code.pointer_size) | (values.kind == Kind.AGGREGATE)
    # Optimised code keeps a table of addresses as short distances from the table.
    is_relative = (values.op == Op.CAST) & (values.block == NONE)
    is_plain = (values.op == Op.INTEGER) | (values.op == Op.OTHER_CONSTANT)
    is_carrier: Mask = (is_wide | is_relative | _shifted_parts(uses)) & ~is_plain
    return is_carrier


def copied_pieces(uses: Uses) -> tuple[Mask, Words]:
    """The narrow values on their way from memory to memory, as in a hand-written `memcpy` or swap, and their flow."""
    values, block_edges = uses.values, uses.code.block_edges
    blocks = int(uses.code.functions.block_starts[-1])
    component, _ = components_of(group(blocks, *block_edges))
    source, target = component[block_edges]
    is_in_loop = mask_of(source[source == target], blocks)[component]
    # Optimising leaves no plain variable, and may have unrolled the loop.
    is_optimised = ~mask_of(values.function[uses.is_variable], len(uses.code.functions))

    def ends(rows: Words, moved: Words) -> Words:
        address, size = values.operand(rows, 0), values.size[moved]
        is_loose = ((values.field[address] == NONE) | (values.stride[address] != 0)) & ~uses.is_variable[address]
        # `*result = *given` is far more often a number than a piece of a pointer.
        is_repeated = (size == 1) | is_in_loop[values.block[rows]] | is_optimised[values.function[rows]]
        is_short = (size < uses.code.pointer_size) | (values.kind[moved] == Kind.VECTOR)
        return moved.compress(is_loose & is_short & is_repeated)

    loads, stores = values.having(Op.LOAD), values.having(Op.STORE)
    flow = _flow(uses, (Op.CAST, Op.PHI, Op.SELECT, Op.MIX))
    is_piece = _reached(flow, ends(loads, loads), len(values))
    flow = select(flow, is_piece[flow[0]])
    is_piece &= _reached(flow[::-1], ends(stores, values.operand(stores, 1)), len(values))
    return is_piece, select(flow, is_piece[flow[1]])


def _shifted_parts(uses: Uses) -> Mask:
    """The parts of a pointer, in the functions that shift half of one out or in."""
    values, half = uses.values, uses.code.pointer_size // 2
    binaries, casts = values.having(Op.BINARY), values.having(Op.CAST)
    by_half = binaries[uses.constant(values.operand(binaries, 1)) == 8 * half]
    is_part = np.zeros(len(values), np.bool_)
    for codes, cast, way in ((_SHIFTS_RIGHT, POINTER_TO_INTEGER, 1), (_SHIFT_LEFT, _INTEGER_TO_POINTER, -1)):
        shifts = by_half[np.isin(values.detail[by_half], codes)]
        starts = casts[values.detail[casts] == cast]
        if len(starts) and len(shifts):
            is_reached = _reached(_flow(uses, (Op.CAST, Op.PHI, Op.SELECT, Op.BINARY))[::way], starts, len(values))
            is_part |= is_reached & np.isin(values.function, values.function[shifts[is_reached[shifts]]])
    return is_part


def _flow(uses: Uses, ops: tuple[Op, ...]) -> Words:
    """From operands to these instructions, and into and out of plain variables."""
    values = uses.values
    slots = where(np.isin(uses.user_op, ops) | uses.is_access & uses.is_variable[uses.used])
    is_store = uses.user_op[slots] == Op.STORE
    stores, others = slots[is_store], slots[~is_store]
    flow = np.hstack([[uses.used[others], uses.user[others]], [uses.used[stores + 1], uses.used[stores]]])
    return select(flow, values.op[flow[0]] != Op.INTEGER)


def _reached(flow: Words, starts: Words, count: int) -> Mask:
    edges = group(count + 1, *np.hstack([flow, [np.full_like(starts, count), starts]]))
    return mask_of(closure(edges, np.array([count], np.uint32)).values, count + 1)[:count]
