"""From a table's rows to its tuples in ascending order, on the host."""

from collections.abc import Sequence

import numpy as np

from headrace import lang as hr
from headrace.ops.arrays import Words, mask_of, where
from headrace.relations.columns import Column, Symbols, Tuples
from headrace.relations.engine.machine import LANES, SIGN_BIT
from headrace.relations.rules import Type

_GROUPS_PER_INVOCATION = 4096


@hr.struct
class _Rows:
    words: hr.In[hr.u32]
    stride: hr.u32
    positions: hr.In[hr.u32]
    """Where a row has each column. The packed one is last, and the mask comes after it."""
    packed: hr.u32
    order: hr.In[hr.u32]


@hr.kernel(workgroup_size=1)
def _unpack(rows: _Rows, groups: hr.In[hr.u32], starts: hr.In[hr.u32], columns: hr.Out[hr.u32]) -> None:
    """One invocation unpacks some groups, which are runs of rows that agree up to the packed column.

    Within a group the tuples go lane by lane, so this is a counting sort. `starts` has each group's first tuple.
    """
    places = hr.workgroup_array(hr.u32, LANES)
    arity, first = len(rows.positions), hr.global_id() * _GROUPS_PER_INVOCATION
    count = len(columns) // arity
    for group in range(first, min(first + _GROUPS_PER_INVOCATION, len(groups) - 1)):
        used = 0
        for each in range(groups[group], groups[group + 1]):
            mask = rows.words[rows.order[each] * rows.stride + arity]
            while mask != 0:
                lane = hr.trailing_zeros(mask)
                places[lane] = places[lane] * (used >> lane & 1) + 1
                used |= 1 << lane
                mask &= mask - 1
        place = starts[group]
        while used != 0:
            lane = hr.trailing_zeros(used)
            places[lane], place = place, place + places[lane]
            used &= used - 1
        for each in range(groups[group], groups[group + 1]):
            row = rows.order[each] * rows.stride
            mask = rows.words[row + arity]
            while mask != 0:
                lane = hr.trailing_zeros(mask)
                for column in range(arity):
                    word = rows.words[row + rows.positions[column]]
                    columns[column * count + places[lane]] = word + (lane if column == rows.packed else 0)
                places[lane] += 1
                mask &= mask - 1


def sorted_tuples(rows: Words, columns: Sequence[int], types: Sequence[Type], texts: Sequence[str]) -> Tuples:
    """`columns` are the table's. Sorting its rows is enough for numbers, and takes up to 32 times less."""
    if not columns:
        return Tuples(len(rows), [])
    positions = np.argsort(columns).astype(np.uint32)
    keys = [_ordered(rows[:, position], kind) for position, kind in zip(positions, types, strict=True)]
    order = _sorting_order(keys)
    is_first = np.zeros(len(rows) + 1, np.bool_)
    is_first[[0, -1]] = True
    for key in keys[: columns[-1] + 1]:
        is_first[1:-1] |= np.diff(key[order]) != 0
    del keys
    groups = where(is_first)
    starts = np.append(np.uint32(0), _popcount(rows[:, len(columns)])[order].cumsum(dtype=np.uint32))[groups]
    words = np.empty((len(columns), starts[-1]), np.uint32)
    packed = _Rows(rows, rows.shape[1], positions, columns[-1], order)
    _unpack.launch(packed, groups, starts, words, threads=len(groups) // _GROUPS_PER_INVOCATION + 1, device="cpu")

    found: list[Column] = [
        _alphabetical(each, texts) if kind is Type.SYMBOL else each.view(np.int32 if kind is Type.NUMBER else np.uint32)
        for each, kind in zip(words, types, strict=True)
    ]
    if Type.SYMBOL in types:
        order = _sorting_order([_ordered(each, kind) for each, kind in zip(words, types, strict=True)])
        for column in words:
            column[:] = column[order]
    return Tuples(words.shape[1], found)


def _ordered(words: Words, kind: Type) -> Words:
    """Unsigned numbers in the same order."""
    return words ^ np.uint32(SIGN_BIT * (kind is Type.NUMBER))


def _popcount(masks: Words) -> Words:
    masks = masks - (masks >> 1 & 0x55555555)
    masks = (masks & 0x33333333) + (masks >> 2 & 0x33333333)
    return ((masks + (masks >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24).astype(np.uint32)


def _alphabetical(words: Words, texts: Sequence[str]) -> Symbols:
    """Renumbers the symbols in place, in the order of their texts."""
    used = sorted(where(mask_of(words, len(texts))).tolist(), key=texts.__getitem__)
    ranks = np.zeros(len(texts), np.uint32)
    ranks[used] = np.arange(len(used))
    words[:] = ranks[words]
    return Symbols(words, [texts[each] for each in used])


def _sorting_order(keys: Sequence[Words]) -> Words:
    """Like `np.lexsort` with the first key foremost, but several times quicker.

    The keys' bits are taken from the last on, as many at a time as fit a 64-bit number beside a row's place so far.
    """
    count = len(keys[0])
    order, place_bits = np.arange(count, dtype=np.uint32), max(count - 1, 1).bit_length()
    waiting = [(key, key.min(), int(np.ptp(key)).bit_length()) for key in keys if count]
    while waiting:
        numbers, bits = np.arange(count, dtype=np.uint64), place_bits
        while waiting and bits + waiting[-1][2] <= 64:
            key, least, width = waiting.pop()
            numbers |= (key[order] - least).astype(np.uint64) << np.uint64(bits)
            bits += width
        numbers.sort()
        order = order[numbers.astype(np.uint32) & np.uint32((1 << place_bits) - 1)]
    return order
