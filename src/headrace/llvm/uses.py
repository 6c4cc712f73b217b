"""How the values of a program are used: which locals are plain variables, and where addresses lead."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, Code, Kind, Op
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where

_LONGEST_CHAIN = 64
_FARTHEST = 1 << 22
"""An offset past this stands for any, so that sums of offsets fit 32 bits."""


@dataclass(frozen=True)
class Places:
    """Each is the value `base`, moved by a step: rows of offsets, strides and spans."""

    base: Words
    steps: NDArray[np.int64]

    def __getitem__(self, chosen: Words | Mask) -> "Places":
        return Places(self.base[chosen], self.steps[:, chosen])

    def moved(self, offset: ArrayLike, stride: ArrayLike = 0, span: ArrayLike = 0) -> "Places":
        offsets, strides, spans = self.steps
        is_unbounded = (spans == UNBOUNDED) | np.equal(span, UNBOUNDED)
        reach = np.where(is_unbounded, UNBOUNDED, np.minimum(spans + span, OPEN_ENDED))
        steps = np.stack([offsets + offset, np.gcd(strides, stride), reach])
        steps[:, (np.abs(steps[0]) > _FARTHEST) | (steps[1] > _FARTHEST)] = ANYWHERE
        steps[2, steps[1] == 0] = 0
        return Places(self.base, steps)


ANYWHERE = np.array([[0], [1], [UNBOUNDED]])


def at(base: Words) -> Places:
    return Places(base, np.zeros((3, len(base)), np.int64))


def anywhere_in(base: Words) -> Places:
    return at(base).moved(*ANYWHERE)


class Uses:
    def __init__(self, code: Code) -> None:
        self.code, self.values = code, code.values
        self.user = owners(code.values.operands.starts)
        """For each operand, the row that has it."""
        self.used = code.values.operands.values
        self.is_first = mask_of(code.values.operands.starts, len(self.used) + 1)[:-1]
        self.user_op = code.values.op.take(self.user)

    @cached_property
    def position(self) -> Words:
        """For each operand, its number among those of its user."""
        return np.arange(len(self.user), dtype=np.uint32) - self.values.operands.starts.take(self.user)

    @cached_property
    def is_access(self) -> Mask:
        """For each operand, whether it is the address of a load or store of something other than a struct."""
        values, is_access = self.values, np.zeros(len(self.used), np.bool_)
        loads, stores = values.having(Op.LOAD), values.having(Op.STORE)
        for rows, moved in ((loads, loads), (stores, values.stored(stores))):
            is_access[values.operands.starts.take(rows)] = values.kind.take(moved) != Kind.AGGREGATE
        return is_access

    @cached_property
    def is_variable(self) -> Mask:
        """For each row, whether it is a local that is only loaded and stored, so that no pointer leads to it."""
        is_variable: Mask = (self.values.op == Op.LOCAL) & ~mask_of(self.used[~self.is_access], len(self.values))
        return is_variable

    @cached_property
    def variable_accesses(self) -> tuple[Words, Words]:
        """The loads and stores of those variables in program order, and the local of each."""
        slots = np.flatnonzero(self.is_access & self.is_variable.take(self.used))
        return self.user.take(slots), self.used.take(slots)

    @cached_property
    def is_passed_on(self) -> Mask:
        """For each row, whether it is used as a value, not only as the address of an access or the base of one."""
        is_base = self.is_first & (self.user_op == Op.ADDRESS)
        passed = np.concatenate([self.used[~self.is_access & ~is_base], self.code.initializers.value])
        return mask_of(passed, len(self.values))

    @cached_property
    def open_fields(self) -> Words:
        """The `field_key`s of the members whose address is taken, so that any pointer may access them."""
        fields = self.values.field
        return fields.compress((self.values.op == Op.ADDRESS) & self.is_passed_on & (fields != NONE))

    def places(self, addresses: Words) -> Places:
        """The addresses with their chains of `ADDRESS` rows folded in."""
        values, places = self.values, at(addresses.copy())
        pending = where(values.op[addresses] == Op.ADDRESS)
        for _ in range(_LONGEST_CHAIN):
            if not len(pending):
                break
            rows = places.base[pending]
            places.steps[:, pending] = (
                places[pending].moved(values.number[rows], values.stride[rows], values.span[rows]).steps
            )
            places.base[pending] = values.operand(rows, 0)
            pending = pending[values.op[places.base[pending]] == Op.ADDRESS]
        return places

    def argument(self, calls: Words, position: int) -> Words:
        """`NONE` where a call has too few."""
        starts = self.values.operands.starts
        slots = starts[calls] + position + 1
        return np.where(slots < starts[calls + 1], self.used.take(slots, mode="clip"), np.uint32(NONE))

    def constant(self, rows: Words) -> NDArray[np.int64]:
        """The value of each integer constant, and 0 for anything else, `NONE` included."""
        is_integer = (rows != NONE) & (self.values.op.take(rows, mode="clip") == Op.INTEGER)
        return np.where(is_integer, self.values.number.take(rows, mode="clip"), 0)
