"""How the values of a program are used: which locals are plain variables, and where addresses lead."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, Code, Kind, Numbers, Op
from headrace.ops.arrays import Mask, Words, mask_of, owners, where

LONGEST_CHAIN = 64
_FARTHEST = 1 << 22
"""An offset past this stands for any, so that sums of offsets fit 32 bits."""


@dataclass(frozen=True)
class Places:
    """Addresses. Each is the value `base`, plus `offset`, plus some multiple of `stride` up to `span`."""

    base: Words
    offset: Numbers
    stride: Numbers
    span: Numbers

    def __getitem__(self, chosen: Words | Mask) -> "Places":
        return Places(self.base[chosen], self.offset[chosen], self.stride[chosen], self.span[chosen])

    @property
    def is_moved(self) -> Mask:
        return (self.offset | self.stride).astype(np.bool_)

    def moved(self, offset: ArrayLike, stride: ArrayLike = 0, span: ArrayLike = 0) -> "Places":
        offsets, strides = np.add(self.offset, offset), np.gcd(self.stride, stride)
        spans = np.minimum(np.add(self.span, span), OPEN_ENDED)
        spans[(self.span == UNBOUNDED) | np.equal(span, UNBOUNDED)] = UNBOUNDED
        is_far = (np.abs(offsets) > _FARTHEST) | (strides > _FARTHEST)
        offsets[is_far], strides[is_far], spans[is_far] = 0, 1, UNBOUNDED
        spans[strides == 0] = 0
        return Places(self.base, offsets, strides, spans)


def at(base: Words) -> Places:
    return Places(base, *np.zeros((3, len(base)), np.int64))


def anywhere_in(base: Words) -> Places:
    return at(base).moved(0, 1, UNBOUNDED)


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
    def is_address_taken(self) -> Mask:
        """For each function, whether the program does anything with it but call it."""
        others = np.concatenate([self.used[~self.is_first | (self.user_op != Op.CALL)], self.code.initializers.value])
        return mask_of(others, len(self.values))[self.code.functions.value]

    def places(self, addresses: Words) -> Places:
        """The addresses with their chains of `ADDRESS` rows folded in."""
        values, places = self.values, at(addresses.copy())
        pending = where(values.op[addresses] == Op.ADDRESS)
        for _ in range(LONGEST_CHAIN):
            if not len(pending):
                break
            rows = places.base[pending]
            moved = places[pending].moved(values.offset(rows), values.stride[rows], values.span[rows])
            places.base[pending], places.offset[pending] = values.address(rows), moved.offset
            places.stride[pending], places.span[pending] = moved.stride, moved.span
            pending = pending[values.op[places.base[pending]] == Op.ADDRESS]
        return places
