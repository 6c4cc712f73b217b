"""Names for expressions such as `request->length` or `strlen(name)`, equal wherever a function spells them alike."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.code import Op
from headrace.llvm.symbols import spellings
from headrace.llvm.uses import Uses
from headrace.memory.dependence.regions import Numbers
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where

Names = NDArray[np.uint64]

ADD, SUBTRACT, MULTIPLY, REMAINDER, SHIFT_LEFT, AND, OR, XOR = 0, 1, 2, 5, 7, 10, 11, 12
"""LLVM's binary codes."""
ZERO_EXTEND, POINTER_TO_INTEGER = 1, 9
"""LLVM's cast codes."""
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
        targets, stored = (uses.values.operand(self.stores, at) for at in (0, 1))
        self.only_value = np.full(len(uses.values) + 1, NONE, np.uint32)
        """For a plain variable that is assigned once, its value. The last is `NONE`."""
        self.only_value[targets] = np.where(np.bincount(targets)[targets] == 1, stored, np.uint32(NONE))

    @cached_property
    def is_distance(self) -> Mask:
        """For each row, whether it subtracts one pointer from another."""
        values = self._values
        is_address = (values.op == Op.CAST) & (values.detail == POINTER_TO_INTEGER)
        rows = where((values.op == Op.BINARY) & (values.detail == SUBTRACT))
        return mask_of(rows[is_address[values.operand(rows, 0)] & is_address[values.operand(rows, 1)]], len(values))

    @cached_property
    def just_stored(self) -> Words:
        """For a load of the variable that the previous instruction stored, that value. Otherwise `NONE`."""
        values, found = self._values, np.full(len(self._values), NONE, np.uint32)
        stores = self.stores[self.variables(self.stores + 1) == values.operand(self.stores, 0)]
        found[stores + 1] = values.operand(stores, 1)
        return found

    def calls_of(self, *names: str) -> Mask:
        """For each row, whether it calls one of these functions of the C library, with an argument."""
        functions, values = self._uses.code.functions, self._values
        external = where(~functions.is_defined).tolist()
        named = [each for each in external if spellings(functions.symbols[each])[-1] in names]
        calls = values.having(Op.CALL)
        calls = calls[mask_of(np.array(named, np.uint32), len(functions) + 1).take(self.callees(calls), mode="clip")]
        return mask_of(calls[self._uses.argument(calls, 0) != NONE], len(values))

    def callees(self, calls: Words) -> Words:
        return self._uses.values.callee(calls)

    def inner(self, rows: Words) -> Words:
        """What each is loaded from, is a part of, is the length of, or is the distance to. Otherwise `NONE`."""
        values, found = self._values, np.full(len(rows), NONE, np.uint32)
        is_fixed = (values.op[rows] == Op.ADDRESS) & ((values.stride[rows] == 0) | (values.detail[rows] != 0))
        is_step, is_length = is_fixed | (values.op[rows] == Op.LOAD) | (self.index(rows) != NONE), self.is_length[rows]
        found[is_step], found[is_length] = values.operand(rows[is_step], 0), values.operand(rows[is_length], 1)
        found[self.is_distance[rows]] = self.uncast(values.operand(rows[self.is_distance[rows]], 0))
        return found

    def index(self, rows: Words) -> Words:
        """Without its cast, the one index of each address, or where each distance starts. Otherwise `NONE`."""
        values, found = self._values, np.full(len(rows), NONE, np.uint32)
        starts = values.operands.starts
        is_indexed = (values.op[rows] == Op.ADDRESS) & (starts[rows + 1] - starts[rows] == 2) | self.is_distance[rows]
        found[is_indexed] = self.uncast(values.operand(rows[is_indexed], 1))
        return found

    def uncast(self, rows: Words) -> Words:
        rows, is_cast = rows.copy(), self._values.op[rows] == Op.CAST
        rows[is_cast] = self._values.operand(rows[is_cast], 0)
        return rows

    def assigned(self, rows: Words) -> Words:
        """A load of a variable that is assigned once becomes that value."""
        values = self.only_value.take(self.variables(rows), mode="clip")
        return np.where(values == NONE, rows, values)

    def names(self, rows: Words, depth: int = DEEPEST) -> Names:
        values, names, inner = self._values, _hashed(rows.astype(np.uint64) + np.uint64(1), 0), self.inner(rows)
        if depth and (is_step := inner != NONE).any():
            rows, within = rows[is_step], self.names(inner[is_step], depth - 1)
            if (is_indexed := (index := self.index(rows)) != NONE).any():
                scaled = _hashed(
                    self.names(index[is_indexed], depth - 1), values.stride[rows[is_indexed]].astype(np.int64)
                )
                within[is_indexed] = _hashed(within[is_indexed], 0) ^ _hashed(scaled, 0)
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

    def loads(self, addresses: Words, sizes: Words) -> Names:
        """The name of a load from each."""
        return _hashed(self.names(addresses, DEEPEST - 1), _LOADED + sizes.astype(np.int64))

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
