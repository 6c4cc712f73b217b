"""Tells which calls through pointers are too doubtful to count as a source or a sink.

In a large program most pointers may reach the same objects, and so the functions that those hold. A table of system
calls with `unlink` in it then makes every callback of the same type a call of `unlink`.
"""

import numpy as np

from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import holds


def are_stray(uses: Uses, calls: Words, callees: Words) -> Mask:
    """Whether each function is only ever put in members of structs, and the call reads its pointer from no such one."""
    values, initializers = uses.values, uses.code.initializers
    functions, pointers = uses.code.functions.value[callees], values.operand(calls, 0)
    is_wanted = mask_of(functions, len(values))
    slots = where(is_wanted[uses.used] & ~(uses.is_first & (uses.user_op == Op.CALL)) & (uses.user_op != Op.COMPARE))
    members = np.where(uses.user_op[slots] == Op.STORE, values.field[values.operand(uses.user[slots], 0)], NONE)
    kept_in = np.hstack([[uses.used[slots], members], [initializers.value, initializers.field]]).astype(np.uint32)
    is_loose = mask_of(kept_in[0, kept_in[1] == NONE], len(values))

    member, is_load = np.full(len(calls), NONE, np.uint32), values.op[pointers] == Op.LOAD
    member[is_load] = values.field[values.operand(pointers[is_load], 0)]
    is_stray: Mask = (pointers != functions) & ~is_loose[functions] & ~holds(kept_in[::-1], member, functions)
    return is_stray
