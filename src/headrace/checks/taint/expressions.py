"""Value numbering for expressions such as `request->length` or `strlen(name)`.

The *name* of an expression is a hash, which is equal wherever a function spells the expression the same way.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.code import Numbers, Op
from headrace.llvm.opcodes import Binary, Cast
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where

Names = NDArray[np.uint64]

MAX_DEPTH = 6
"""Expressions are followed this many operations deep. One that is deeper equals no other."""
_LENGTH, _LOADED = 1 << 40, 1 << 41
"""These stand for `strlen` and for a load in a hash. They are larger than any offset."""


class Assignments(NamedTuple):
    """The stores to plain variables."""

    variable: Words
    value: Words


class Expressions:
    """Each array has an element for each value of the program. A plain variable is a local that nothing points to."""

    def __init__(self, uses: Uses) -> None:
        self.uses, self.values = uses, (values := uses.values)
        calls = values.having(Op.CALL)
        self._calls = calls[values.argument(calls, 0) != NONE]
        self._callees = values.callee(self._calls)

        stores, loads = values.having(Op.STORE), values.having(Op.LOAD)
        stores, plain_loads = (rows[uses.is_variable[values.address(rows)]] for rows in (stores, loads))
        self.assignments = variable, value = Assignments(values.address(stores), values.stored(stores))
        self.variable = self._column(plain_loads, values.address(plain_loads))
        """For a load of a plain variable, that variable. Otherwise `NONE`."""
        is_only = np.bincount(variable)[variable] == 1
        self._only_value = self._column(variable[is_only], value[is_only])

        binaries = values.having(Op.BINARY)
        differences = binaries[values.operator(binaries) == Binary.SUB]
        left, right = (values.cast(values.operand(differences, side)) for side in (0, 1))
        distances = differences[(left == Cast.PTRTOINT) & (right == Cast.PTRTOINT)]
        self.is_distance = mask_of(distances, len(values))
        """Whether it subtracts one pointer from another."""
        self.is_length = self.calls_of("strlen")

        addresses, lengths = values.having(Op.ADDRESS), where(self.is_length)
        is_indexed = values.operands.starts[addresses + 1] - values.operands.starts[addresses] == 2
        indexed = np.concatenate([addresses[is_indexed], distances])
        self.index = self._column(indexed, self.without_cast(values.operand(indexed, 1)))
        """The only index of an address, or the pointer that a distance starts at. Otherwise `NONE`."""
        is_fixed = (values.stride[addresses] == 0) | (values.decayed_size(addresses) != 0)
        based = np.concatenate([loads, addresses[is_indexed | is_fixed]])
        self.base = self._column(based, values.address(based))
        """The pointer that it loads from, moves, takes the length of, or measures the distance to. Otherwise `NONE`."""
        self.base[lengths] = values.argument(lengths, 0)
        self.base[distances] = self.without_cast(values.operand(distances, 0))

    def _column(self, rows: Words, found: Words) -> Words:
        column = np.full(len(self.values), NONE, np.uint32)
        column[rows] = found
        return column

    def calls_of(self, *names: str) -> Mask:
        """For each value, whether it calls one of these library functions with at least one argument."""
        functions = self.uses.code.functions
        is_wanted = functions.named(*names) & ~functions.is_defined
        return mask_of(self._calls[lookup(is_wanted, self._callees, False)], len(self.values))

    def only_value(self, rows: Words) -> Words:
        """For a load of a plain variable that is assigned just once, the assigned value. Otherwise `NONE`."""
        return lookup(self._only_value, self.variable[rows], NONE)

    def propagated(self, rows: Words) -> Words:
        """Each row's `only_value`, or else the row itself."""
        assigned = self.only_value(rows)
        return np.where(assigned == NONE, rows, assigned)

    def without_cast(self, rows: Words) -> Words:
        rows, is_cast = rows.copy(), self.values.op[rows] == Op.CAST
        rows[is_cast] = self.values.operand(rows[is_cast], 0)
        return rows

    def without_constants(self, rows: Words) -> Words:
        """Strips casts, and constants that are added or subtracted."""
        values, rows = self.values, rows.copy()
        pending = np.arange(len(rows))
        for _ in range(MAX_DEPTH):
            current = rows[pending]
            operator = values.operator(current)
            is_offset = (operator == Binary.ADD) | (operator == Binary.SUB)
            is_offset[is_offset] = values.op[values.operand(current[is_offset], 1)] == Op.INTEGER
            pending = pending[is_offset | (values.op[current] == Op.CAST)]
            if not len(pending):
                break
            rows[pending] = values.operand(rows[pending], 0)
        return rows

    def names(self, rows: Words, depth: int = MAX_DEPTH) -> Names:
        values, names = self.values, _hashed(rows.astype(np.uint64) + np.uint64(1), 0)
        if not depth or not len(compound := np.flatnonzero(self.base[rows] != NONE)):
            return names
        rows = rows[compound]
        bases = self.names(self.base[rows], depth - 1)
        if len(indexed := np.flatnonzero(self.index[rows] != NONE)):
            scaled = _hashed(self.names(self.index[rows[indexed]], depth - 1), values.stride[rows[indexed]])
            bases[indexed] = _hashed(bases[indexed], 0) ^ _hashed(scaled, 0)
        steps = np.where(values.op[rows] == Op.LOAD, _LOADED + values.size[rows].astype(np.int64), values.offset(rows))
        steps[self.is_length[rows]] = _LENGTH
        names[compound] = np.where(steps == 0, bases, _hashed(bases, steps))
        return names

    def load_names(self, addresses: Words, sizes: Words) -> Names:
        """The name that a load from each address would have."""
        return _hashed(self.names(addresses, MAX_DEPTH - 1), _LOADED + sizes.astype(np.int64))


def _hashed(names: Names, steps: Numbers | Words | int) -> Names:
    mixed = (names ^ names >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
    hashed: Names = (mixed ^ mixed >> np.uint64(32)) + np.asarray(steps).astype(np.uint64)
    return hashed
