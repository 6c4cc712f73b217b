"""The lengths of copies that fit by the way they are computed, with no test."""

import numpy as np

from headrace.checks.taint.buffers import Buffers
from headrace.checks.taint.expressions import ADD, AND, DEEPEST, MULTIPLY, REMAINDER, SUBTRACT, ZERO_EXTEND, Expressions
from headrace.checks.taint.guards import SOME
from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.dependence.regions import Numbers
from headrace.ops.arrays import NONE, Mask, Words


class Lengths:
    def __init__(self, uses: Uses, expressions: Expressions, buffers: Buffers) -> None:
        self._values, self._uses, self._expressions, self._buffers = uses.values, uses, expressions, buffers

    def most(self, rows: Words, depth: int = DEEPEST) -> Numbers:
        """An upper limit of each, which is then not negative either, or `SOME` if none is plain."""
        values, most = self._values, np.full(len(rows), SOME, np.int64)
        if not depth or not len(rows):
            return most
        rows = self._expressions.assigned(rows)
        op, code = values.op[rows], values.detail[rows]
        is_constant, is_length = (op == Op.INTEGER) & (values.number[rows] >= 0), self._expressions.is_length[rows]
        most[is_constant] = values.number[rows[is_constant]]
        most[is_length] = self._buffers.longest(values.operand(rows[is_length], 1))

        is_cast = op == Op.CAST
        inner = values.operand(rows[is_cast], 0)
        is_narrow = (code[is_cast] == ZERO_EXTEND) & (values.size[inner] <= 2)
        widest = np.where(is_narrow, np.where(values.size[inner] == 1, 0xFF, 0xFFFF), SOME)
        # A number that is cut to a `char` or a `short` may turn negative.
        most[is_cast] = np.where(values.size[rows[is_cast]] < 4, SOME, np.minimum(self.most(inner, depth - 1), widest))

        is_binary = op == Op.BINARY
        code = code[is_binary]
        left, right = (self.most(values.operand(rows[is_binary], side), depth - 1) for side in (0, 1))
        most[is_binary] = np.select(
            [code == ADD, code == MULTIPLY, code == AND, (code == REMAINDER) & (right < SOME)],
            [left + right, left * right, np.minimum(left, right), np.maximum(right - 1, 0)],
            SOME,
        )
        return np.minimum(most, SOME)

    def are_room_left(self, rows: Words, buffers: Words) -> Mask:
        """As in `strncat(line, text, sizeof line - strlen(line) - 1)`, or the same size for `line + strlen(line)`."""
        values, expressions, constant = self._values, self._expressions, self._uses.constant
        rows, spare = self._plain(rows), np.zeros(len(rows), np.int64)
        is_less = self._subtracts(rows)
        spare[is_less] = constant(values.operand(rows[is_less], 1))
        rows[spare > 0] = values.operand(rows[spare > 0], 0)

        is_left = self._subtracts(rows)
        rows, buffers, spare = rows[is_left], buffers[is_left], spare[is_left]
        used, index = expressions.names(self._plain(values.operand(rows, 1))), expressions.index(buffers)
        is_appended = index != NONE
        buffers[is_appended] = values.operand(buffers[is_appended], 0)
        is_used = used == expressions.lengths(buffers)
        is_used[is_appended] &= expressions.names(self._plain(index[is_appended])) == used[is_appended]
        # `strncat` writes a terminator beyond its limit.
        size, room = constant(values.operand(rows, 0)), self._buffers.room(buffers)
        is_left[is_left.copy()] = is_used & (size > 0) & ((size - spare + ~is_appended <= room) | (room == 0))
        return is_left

    def _plain(self, rows: Words) -> Words:
        return self._expressions.uncast(self._expressions.assigned(self._expressions.uncast(rows)))

    def _subtracts(self, rows: Words) -> Mask:
        subtracts: Mask = (self._values.op[rows] == Op.BINARY) & (self._values.detail[rows] == SUBTRACT)
        return subtracts
