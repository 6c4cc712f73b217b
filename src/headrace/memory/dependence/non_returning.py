"""Calls that may not return: those of `exit`, of `longjmp`, and of the functions that lead to one."""

import numpy as np

from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.ops.arrays import NONE, Mask, Words, mask_of
from headrace.ops.relations import distinct_values

_LONG_JUMPS = ("longjmp", "longjmp_chk", "setcontext")


def unreachable_after_calls(uses: Uses) -> Words:
    """The `unreachable` instructions that follow a call, which is how a compiler marks one that never returns."""
    values, (sources, _) = uses.values, uses.code.block_edges
    has_successor, rows = mask_of(sources, int(uses.code.functions.block_starts[-1])), values.having(Op.BRANCH)
    rows = rows[~has_successor[values.block[rows]]]
    return rows.compress((values.op[rows - 1] == Op.CALL) & (values.block[rows - 1] == values.block[rows]))


def long_jumps(uses: Uses) -> Mask:
    """For each function, whether it is one of the library's that resume a `setjmp`."""
    functions = uses.code.functions
    is_named = np.array([symbol.endswith(_LONG_JUMPS) for symbol in functions.symbols], np.bool_)
    return is_named & ~functions.is_defined


def throwers(uses: Uses) -> Mask:
    """For each function, whether it starts an exception of the program's own."""
    return uses.code.functions.named(
        "__cxa_throw", "__cxa_rethrow", "std::rethrow_exception", "std::panic::resume_unwind"
    )


def calls_to(calls: Calls, is_wanted: Mask) -> Words:
    """The instructions that may call one of these functions."""
    rows = distinct_values(calls.row[calls.targets.having(is_wanted)])
    return rows.compress(rows != NONE)
