"""Names for expressions such as `request->length` or `strlen(name)`, equal wherever a function spells them alike."""

import numpy as np
from numpy.typing import NDArray

from headrace.c.code import Op
from headrace.c.dependence.regions import Numbers
from headrace.c.models import spellings
from headrace.c.pointers.calls import direct_callees
from headrace.c.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where

Names = NDArray[np.uint64]

ADD, SUBTRACT, MULTIPLY, AND, OR = 0, 1, 2, 10, 11
"""LLVM's binary codes."""
ZERO_EXTEND = 1
"""LLVM's cast code."""
DEEPEST = 6
"""An expression of more steps than this is spelled like no other."""
_LENGTH, _LOADED = 1 << 40, 1 << 41
"""Beyond every offset."""


def _hashed(names: Names, steps: Numbers | int) -> Names:
    mixed = (names ^ names >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
    hashed: Names = (mixed ^ mixed >> np.uint64(32)) + np.asarray(steps).astype(np.uint64)
    return hashed


class Expressions:
    def __init__(self, uses: Uses) -> None:
        self._uses, self._values = uses, uses.values
        self.is_length = self.calls_of("strlen")
        stores = uses.values.having(Op.STORE)
        self.stores = stores[uses.is_variable[uses.values.operand(stores, 0)]]
        """To plain variables."""

    def calls_of(self, *names: str) -> Mask:
        """For each row, whether it calls one of these functions of the C library, with an argument."""
        functions, values = self._uses.code.functions, self._values
        external = where(~functions.is_defined).tolist()
        named = [each for each in external if spellings(functions.symbols[each])[-1] in names]
        calls = values.having(Op.CALL)
        calls = calls[mask_of(np.array(named, np.uint32), len(functions) + 1).take(self.callees(calls), mode="clip")]
        return mask_of(calls[self._uses.argument(calls, 0) != NONE], len(values))

    def callees(self, calls: Words) -> Words:
        return direct_callees(self._uses, calls)

    def inner(self, rows: Words) -> Words:
        """What each is loaded from, is a fixed part of, or is the length of. Otherwise `NONE`."""
        values, found = self._values, np.full(len(rows), NONE, np.uint32)
        is_fixed = (values.op[rows] == Op.ADDRESS) & ((values.stride[rows] == 0) | (values.detail[rows] != 0))
        is_step, is_length = is_fixed | (values.op[rows] == Op.LOAD), self.is_length[rows]
        found[is_step], found[is_length] = values.operand(rows[is_step], 0), values.operand(rows[is_length], 1)
        return found

    def names(self, rows: Words, depth: int = DEEPEST) -> Names:
        values, names, inner = self._values, _hashed(rows.astype(np.uint64) + np.uint64(1), 0), self.inner(rows)
        if depth and (is_step := inner != NONE).any():
            rows, within = rows[is_step], self.names(inner[is_step], depth - 1)
            steps = np.select(
                [self.is_length[rows], values.op[rows] == Op.LOAD],
                [_LENGTH, _LOADED + values.size[rows].astype(np.int64)],
                values.number[rows],
            )
            names[is_step] = np.where(steps == 0, within, _hashed(within, steps))
        return names

    def lengths(self, pointers: Words) -> Names:
        """The name of `strlen` of each."""
        return _hashed(self.names(pointers, DEEPEST - 1), _LENGTH)

    def bare(self, rows: Words) -> Words:
        """Without widening, and without constants that are added or subtracted."""
        values, rows = self._values, rows.copy()
        for _ in range(DEEPEST):
            is_shift = (values.op[rows] == Op.BINARY) & (values.detail[rows] <= SUBTRACT)
            is_shift[is_shift] = values.op[values.operand(rows[is_shift], 1)] == Op.INTEGER
            is_wrapped = is_shift | (values.op[rows] == Op.CAST)
            rows[is_wrapped] = values.operand(rows[is_wrapped], 0)
        return rows

    def variables(self, rows: Words) -> Words:
        """The plain variable that each loads, or `NONE`."""
        found, is_load = np.full(len(rows), NONE, np.uint32), self._values.op[rows] == Op.LOAD
        addresses = self._values.operand(rows[is_load], 0)
        found[is_load] = np.where(self._uses.is_variable[addresses], addresses, np.uint32(NONE))
        return found
