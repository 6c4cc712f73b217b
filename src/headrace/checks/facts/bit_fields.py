"""Which bits of a word a load or store is for, from the shifts and masks that the compiler puts around a bit-field."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.code import Numbers, Op
from headrace.llvm.opcodes import Binary
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where


@dataclass(frozen=True)
class UsedBits:
    """For each value. Both ends are 0 unless it is a load or store of only some bits, counted from the lowest."""

    first: Numbers
    end: Numbers
    only_keeps: Mask
    """Whether it is the load that fetches the neighbours of the bits that a store changes."""


def used_bits(uses: Uses) -> UsedBits:
    values, count = uses.values, len(uses.values)
    masks = np.zeros(count, np.uint64)
    only_user = np.arange(count, dtype=np.uint32)
    is_only = uses.is_first & (np.bincount(uses.used, minlength=count) == 1)[uses.used]
    only_user[uses.used[is_only]] = uses.user[is_only]

    def with_constant(rows: Words, *operators: Binary) -> tuple[Mask, Numbers]:
        """Whether each is such an operation with a constant on its right, and that constant or else 0."""
        is_such, right = np.isin(values.operator(rows), operators), np.full(len(rows), NONE, np.uint32)
        right[is_such] = values.operand(rows[is_such], 1)
        return lookup(values.op, right, Op.OTHER_CONSTANT) == Op.INTEGER, values.integer(right)

    # A read is `word >> right & mask`, or with a sign `word << left >> right`. Any of the steps may be missing.
    loads = where((values.op == Op.LOAD) & (values.size <= 8))
    shifts_left, left = with_constant(only_user[loads], Binary.SHL)
    rows = np.where(shifts_left, only_user[loads], loads)
    shifts_right, right = with_constant(only_user[rows], Binary.LSHR, Binary.ASHR)
    is_masked, mask = with_constant(only_user[np.where(shifts_right, only_user[rows], rows)], Binary.AND)
    kept = np.where(is_masked, mask, -1).view(np.uint64) << right.astype(np.uint64) & _ones(values.size[loads])
    masks[loads] = np.where(shifts_right | is_masked, kept >> left.astype(np.uint64), 0)

    # A write stores `word & mask | bits` where the word came from. The masks have 64 bits, which rules cannot hold.
    # update(i, word, mask) :- store(i, address, v), (v = c ; or(v, c, _)), and(c, word, mask), load(word, address).
    stores = values.having(Op.STORE)
    cleared = values.stored(stores)
    adds_bits = values.operator(cleared) == Binary.OR
    cleared[adds_bits] = values.operand(cleared[adds_bits], 0)
    is_masked, mask = with_constant(cleared, Binary.AND)
    stores, words, mask = stores[is_masked], values.operand(cleared[is_masked], 0), mask[is_masked]
    is_update = (values.op[words] == Op.LOAD) & (values.size[words] <= 8)
    is_update[is_update] = values.address(words[is_update]) == values.address(stores[is_update])
    stores, words = stores[is_update], words[is_update]
    masks[stores] = masks[words] = ~mask[is_update].view(np.uint64) & _ones(values.size[words])

    rows = where(masks != 0)
    bits = np.unpackbits(masks[rows].astype("<u8").view(np.uint8).reshape(-1, 8), axis=1, bitorder="little")
    first, end = np.zeros((2, count), np.int64)
    first[rows], end[rows] = bits.argmax(axis=1), 64 - bits[:, ::-1].argmax(axis=1)
    return UsedBits(first, end, mask_of(words, count))


def _ones(sizes: Words) -> NDArray[np.uint64]:
    return ~np.uint64(0) >> (64 - 8 * sizes).astype(np.uint64)
