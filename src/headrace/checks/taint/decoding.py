"""Finds where a number becomes text again, as in a decoder of `%2f` or of base64."""

import numpy as np

from headrace.checks.taint.expressions import SHIFT_LEFT
from headrace.llvm.code import Kind, Op
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import closure, group, select


class Decoding:
    def __init__(self, uses: Uses) -> None:
        values, self._count, self._edges = uses.values, len(uses.values), _made_from(uses)
        stores = values.having(Op.STORE)
        stored = values.operand(stores, 1)
        is_byte = (values.size[stored] == 1) & (values.kind[stored] == Kind.INTEGER)
        self.becomes_text = self._parts_of(stored[is_byte & ~uses.is_variable[values.operand(stores, 0)]])
        """For each number, and each variable, whether a byte that is written to memory is computed from it."""

        # An encoder stores what it finds in its table as it is. A decoder shifts that into place.
        shifts = where(self.becomes_text & (values.op == Op.BINARY) & (values.detail == SHIFT_LEFT))
        loads = where(self._parts_of(values.operand(shifts, 0)) & (values.op == Op.LOAD))
        addresses = values.operand(loads, 0)
        self.is_table = mask_of(addresses[values.op[uses.places(addresses).base] == Op.GLOBAL], self._count)
        """For each address, whether it is in a table that gives the value of a digit."""

    def _parts_of(self, rows: Words) -> Mask:
        root = self._count
        edges = np.hstack([self._edges, [np.full_like(rows, root), rows]])
        return mask_of(closure(group(root + 1, *edges), np.array([root], np.uint32)).values, root + 1)[:-1]


def _made_from(uses: Uses) -> Words:
    """Edges from each integer to those that it is computed from, through locals and the results of direct calls."""
    values, functions, op = uses.values, uses.code.functions, uses.user_op
    is_operand = np.isin(op, (Op.CAST, Op.BINARY, Op.PHI)) | (op == Op.SELECT) & ~uses.is_first
    is_operand |= (op == Op.LOAD) & (values.op[uses.used] == Op.LOCAL)
    is_operand &= values.kind[uses.user] == Kind.INTEGER
    stores, calls = values.having(Op.STORE), values.having(Op.CALL)
    stores = stores[values.op[values.operand(stores, 0)] == Op.LOCAL]
    calls = calls[(values.kind[calls] == Kind.INTEGER) & (uses.values.callee(calls) != NONE)]
    returns = where(op == Op.RETURN)
    return np.hstack(
        [
            select(np.stack([uses.user, uses.used]), is_operand),
            [values.operand(stores, 0), values.operand(stores, 1)],
            [calls, values.operand(calls, 0)],
            [functions.value[values.function[uses.user[returns]]], uses.used[returns]],
        ]
    )
