"""Sets as `uint32` words: member `v` is bit `v % 32` of word `v // 32`, and unused tail bits are zero."""

from collections.abc import Callable
from typing import Any

import numpy as np

from headrace import lang as hr
from headrace.errors import InputError
from headrace.ir.types import Scalar
from headrace.ops.arrays import Words, check_count, whole_number
from headrace.ops.call import Call, Input, copy_rows
from headrace.ops.conversion import Values
from headrace.ops.declaration import array_op
from headrace.ops.laws import Law
from headrace.ops.samples import Draw
from headrace.ops.scan import SCAN_KERNELS, exclusive_scan
from headrace.ops.tiles import GROUP_SIZE, SUM, launch_tiles, tile_bounds, tile_count, workgroup_fold

_WORDS = (Scalar.U32,)
_AND, _OR, _AND_NOT = range(3)
_TILE = 1 << 14
"""Small enough that the set bits of a tile fit a word."""

_BINARY = "(a: u32[], b: u32[]) -> (words: u32[])"
_EQUAL_LENGTHS = "Both have the same number of words. `out` may be one of them."
_LATTICE = (Law.commutative(), Law.associative(), Law.idempotent())


def _members(words: Words) -> set[int]:
    return {32 * row + bit for row, word in enumerate(words.tolist()) for bit in range(32) if word >> bit & 1}


def _words_of(members: set[int], count: int) -> Words:
    words = [0] * count
    for member in members:
        words[member // 32] |= 1 << member % 32
    return np.array(words, np.uint32)


def _as_sets(rule: Callable[[set[int], set[int]], set[int]]) -> Callable[[Words, Words], Words]:
    return lambda a, b: _words_of(rule(_members(a), _members(b)), len(a))


@hr.kernel(workgroup_size=256)
def _combine(a: hr.In[hr.u32], b: hr.In[hr.u32], operation: hr.u32, out: hr.Out[hr.u32]) -> None:
    """One invocation takes one word."""
    word = hr.global_id()
    left, right = a[word], b[word]
    out[word] = left | right if operation == _OR else left & (right if operation == _AND else ~right)


def _elementwise(a: Input, b: Input, operation: int, out: Values | None, device: hr.DeviceLike) -> Values:
    call = Call(device, a, b, out=out)
    left, right = call.input(a, "`a`", _WORDS), call.input(b, "`b`", _WORDS)
    words = call.output(call.same_length(a=left, b=right), np.uint32, out, in_place=True)
    call.launch(_combine, left, right, operation, words, threads=words.size, in_place=True)
    return call.result(words)


@array_op(
    "bitset.and",
    _BINARY,
    reference=_as_sets(set.intersection),
    kernels=[_combine],
    laws=[
        *_LATTICE,
        Law.absorbing(0),
        Law.distributive("bitset.or"),
        Law.de_morgan("primitive.bitwise.not", "bitset.or"),
    ],
    limits=_EQUAL_LENGTHS,
)
def bitset_and(a: Input, b: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The intersection."""
    return _elementwise(a, b, _AND, out, device)


@array_op(
    "bitset.or",
    _BINARY,
    reference=_as_sets(set.union),
    kernels=[_combine],
    laws=[*_LATTICE, Law.identity(0), Law.distributive("bitset.and")],
    limits=_EQUAL_LENGTHS,
)
def bitset_or(a: Input, b: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The union."""
    return _elementwise(a, b, _OR, out, device)


@array_op(
    "bitset.and_not",
    _BINARY,
    reference=_as_sets(set.difference),
    kernels=[_combine],
    laws=[Law.identity(0)],
    limits=_EQUAL_LENGTHS,
)
def bitset_and_not(a: Input, b: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The members of `a` that are not in `b`."""
    return _elementwise(a, b, _AND_NOT, out, device)


@hr.func
def _count_outside(a: hr.In[hr.u32], b: hr.In[hr.u32], word: hr.u32) -> hr.u32:
    return hr.popcount(a[word] & ~b[word] if len(b) != 0 else a[word])


@hr.kernel(workgroup_size=GROUP_SIZE)
def _count_by_workgroup(a: hr.In[hr.u32], b: hr.In[hr.u32], counts: hr.Out[hr.u32]) -> None:
    """One invocation counts in one column of its workgroup's tile."""
    partial = hr.workgroup_array(hr.u32, GROUP_SIZE)
    start, end = tile_bounds(hr.group_id(), _TILE, len(a))
    count = 0
    for word in range(start + hr.local_id(), end, GROUP_SIZE):
        count += _count_outside(a, b, word)
    count = workgroup_fold(SUM, partial, count)
    if hr.local_id() == 0:
        counts[hr.group_id()] = count


@hr.kernel
def _count_by_invocation(a: hr.In[hr.u32], b: hr.In[hr.u32], counts: hr.Out[hr.u32]) -> None:
    """One invocation counts in one tile."""
    start, end = tile_bounds(hr.global_id(), _TILE, len(a))
    count = 0
    for word in range(start, end):
        count += _count_outside(a, b, word)
    counts[hr.global_id()] = count


_COUNT_KERNELS = (_count_by_workgroup, _count_by_invocation)


def _member_count(call: Call, a: hr.Array, b: hr.Array | None = None) -> int:
    """Those of `a` that are not in `b`. The total may not fit a word, so the host adds up the tiles."""
    counts = call.scratch(tile_count(a.size, _TILE))
    launch_tiles(call, *_COUNT_KERNELS, a, call.scratch(0) if b is None else b, counts, tiles=counts.size)
    return int(call.read(counts, counts.size).sum(dtype=np.uint64))


@array_op(
    "bitset.popcount",
    "(words: u32[]) -> (count: u64)",
    reference=lambda words: len(_members(words)),
    kernels=_COUNT_KERNELS,
    limits="The count is a Python integer, and never wraps.",
)
def bitset_popcount(words: Input, *, device: hr.DeviceLike = None) -> int:
    """The number of members."""
    call = Call(device, words)
    return _member_count(call, call.input(words, "`words`", _WORDS))


def _nearly_nested(draw: Draw) -> list[Words]:
    inner, outer = draw.values(), draw.values()
    return [inner & outer | (np.arange(draw.size) == draw.size - 1 - draw.size % 3) * ~outer, outer]


@array_op(
    "bitset.subset",
    "(a: u32[], b: u32[]) -> (is_subset: bool)",
    reference=lambda a, b: _members(a) <= _members(b),
    kernels=_COUNT_KERNELS,
    sample=_nearly_nested,
    limits="Both have the same number of words.",
)
def bitset_subset(a: Input, b: Input, *, device: hr.DeviceLike = None) -> bool:
    """Whether every member of `a` is in `b`."""
    call = Call(device, a, b)
    left, right = call.input(a, "`a`", _WORDS), call.input(b, "`b`", _WORDS)
    call.same_length(a=left, b=right)
    return not _member_count(call, left, right)


@hr.kernel(workgroup_size=256)
def _count_bits(words: hr.In[hr.u32], counts: hr.Out[hr.u32]) -> None:
    """One invocation takes one word."""
    counts[hr.global_id()] = hr.popcount(words[hr.global_id()])


@hr.kernel(workgroup_size=256)
def _list_members(words: hr.In[hr.u32], starts: hr.In[hr.u32], members: hr.Out[hr.u32]) -> None:
    """One invocation lists the members in one word."""
    word, remaining = hr.global_id(), words[hr.global_id()]
    for slot in range(starts[word], starts[word + 1]):
        members[slot] = 32 * word + hr.trailing_zeros(remaining)
        remaining &= remaining - 1


@array_op(
    "bitset.to_indices",
    "(words: u32[]) -> (members: u32[])",
    reference=lambda words: np.array(sorted(_members(words)), np.uint32),
    kernels=[_count_bits, _list_members, *SCAN_KERNELS, copy_rows],
    limits="Fewer than 2³¹ bits.",
)
def bitset_to_indices(words: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The members, in ascending order."""
    call = Call(device, words, out=out)
    given = call.input(words, "`words`", _WORDS)
    check_count(32 * given.size, "bits")
    call.launch(_count_bits, given, counts := call.scratch(given.size), threads=given.size)
    exclusive_scan(call, counts, starts := call.scratch(given.size + 1))
    members = call.output(call.last(starts), np.uint32, out)
    call.launch(_list_members, given, starts, members, threads=given.size)
    return call.result(members)


@hr.kernel(workgroup_size=256)
def _set_members(members: hr.In[hr.u32], words: hr.Out[hr.u32]) -> None:
    """One invocation sets one bit."""
    member = members[hr.global_id()]
    hr.atomic_or(words, member // 32, 1 << member)


def _members_and_bound(draw: Draw) -> list[Any]:
    return [draw.indices(3 * draw.size), 3 * draw.size]


@array_op(
    "bitset.from_indices",
    "(members: u32[], bit_count: u32) -> (words: u32[])",
    reference=lambda members, bit_count: _words_of(set(members.tolist()), -(-bit_count // 32)),
    kernels=[_set_members],
    sample=_members_and_bound,
    limits="Every member is below `bit_count`, which is below 2³¹.",
)
def bitset_from_indices(
    members: Input, bit_count: int, *, out: Values | None = None, device: hr.DeviceLike = None
) -> Values:
    """The set of these members, which may repeat and come in any order."""
    check_count(bit_count := whole_number(bit_count, "`bit_count`"), "bits")
    call = Call(device, members, out=out)
    given, words = call.indices(members, bit_count, "`members`"), call.output(-(-bit_count // 32), np.uint32, out)
    call.fill(words, 0)
    call.launch(_set_members, given, words, threads=given.size)
    return call.result(words)


def checked_bitset(call: Call, given: Input, bit_count: int, role: str) -> hr.Array:
    """Refuses a wrong number of words, and a set tail bit."""
    words, count = call.input(given, role, _WORDS), -(-bit_count // 32)
    if words.size != count:
        raise InputError(f"{role} has {words.size} words, but {bit_count} nodes take {count} word(s). Give that many.")
    if bit_count % 32 and (tail := call.last(words) >> bit_count % 32):
        bit = bit_count + (tail & -tail).bit_length() - 1
        raise InputError(f"{role} has bit {bit} set, but there are only {bit_count} nodes. Clear the tail bits.")
    return words
