"""Calls that control may never come back from: `exit`, `longjmp`, and the functions that lead to one."""

import numpy as np

from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import closure, distinct_values, group, select

_LONG_JUMPS = ("longjmp", "longjmp_chk", "setcontext")


def dead_ends(uses: Uses) -> Words:
    """The `unreachable` instructions that follow a call, which is how a compiler marks one that never returns."""
    values, code = uses.values, uses.code
    rows = values.having(Op.BRANCH)
    rows = rows[~mask_of(code.block_edges[0], int(code.functions.block_starts[-1]))[values.block[rows]]]
    return rows.compress((values.op[rows - 1] == Op.CALL) & (values.block[rows - 1] == values.block[rows]))


def long_jumps(uses: Uses) -> Mask:
    """For each function, whether it is one of the library's that resume a `setjmp`."""
    functions = uses.code.functions
    is_named = np.array([symbol.endswith(_LONG_JUMPS) for symbol in functions.symbols], np.bool_)
    return is_named & ~functions.is_defined


def calls_to(calls: Calls, is_wanted: Mask) -> Words:
    """The instructions that may call one of these functions."""
    entry, callee = calls.edges
    rows = distinct_values(calls.row[entry[is_wanted[callee]]])
    return rows.compress(rows != NONE)


def leading_to(calls: Calls, is_wanted: Mask) -> Mask:
    """These functions, and those that may call one through any number of others."""
    count, wanted, (entry, callee) = len(is_wanted), where(is_wanted), calls.edges
    upward = select(np.stack([callee, calls.caller[entry]]), calls.caller[entry] != NONE)
    edges = np.hstack([upward, [np.full_like(wanted, count), wanted]])
    return mask_of(closure(group(count + 1, *edges), np.array([count], np.uint32)).values, count + 1)[:-1]
