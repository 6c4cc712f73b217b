"""A stable radix sort, lowest byte first.

A pass cuts the rows into tiles and counts each tile's digits. The counts are laid out by digit and then by tile, so
their scan is the slot of each tile's first row of each digit.
"""

from typing import TYPE_CHECKING

from headrace import lang as hr
from headrace.ir.types import Scalar
from headrace.lang.generic import IS_FLOAT, IS_SIGNED, kernels
from headrace.lang.types import PerType, class_of
from headrace.ops.call import ELEMENTS, Call, Kernels, bits_of
from headrace.ops.conversion import KIND_OF
from headrace.ops.scan import SCAN_KERNELS, exclusive_scan
from headrace.ops.tiles import tile_bounds

_DIGIT_BITS = 8
_DIGITS = 1 << _DIGIT_BITS
_GROUP_BITS = _DIGIT_BITS - 1
_GROUP_SIZE = 1 << _GROUP_BITS
_BATCH = 2048
_MASK_WORDS = _GROUP_SIZE // 32
_SIGN = 0x80000000
_INFINITY = 0x7F800000

_FEW_ROWS = 256
"""Up to here, comparing all pairs in one launch is quicker than three launches per byte."""
_GPU_TILES, _LEAST_GPU_TILE = 8192, 2 * _GROUP_SIZE
_CPU_TILES, _LEAST_CPU_TILE = 64, 1 << 16

if TYPE_CHECKING:
    Bits = int
    Rank = int
else:
    Bits = PerType(lambda kind: class_of(Scalar.U32 if kind.bits == 32 else kind))
    """How a key is held. A float moves as its bits, since a GPU may alter a NaN or a denormal that it loads."""
    Rank = PerType(lambda kind: hr.u64 if kind is Scalar.U64 else hr.u32)


@hr.func
def rank(key: Rank) -> Rank:
    """An unsigned number that is ordered as the key is. The zeros share one, and all NaNs the highest."""
    if IS_FLOAT:
        magnitude = key & (_SIGN - 1)
        ranked = _SIGN + magnitude if key < _SIGN else _SIGN - magnitude
        return 0xFFFFFFFF if magnitude > _INFINITY else ranked
    if IS_SIGNED:
        return key ^ _SIGN
    return key


@hr.struct
class _Pass:
    keys: hr.In[Bits]
    shift: hr.u32
    tile_size: hr.u32
    tile_count: hr.u32


@hr.struct
class _Moves:
    values: hr.In[hr.u32]
    """Empty if only keys are sorted."""
    moved_keys: hr.Out[Bits]
    moved_values: hr.Out[hr.u32]


@hr.func
def _digit(step: _Pass, row: hr.u32) -> hr.u32:
    return hr.u32(rank(step.keys[row]) >> Rank(step.shift)) % _DIGITS


@hr.func
def _move(keys: hr.In[Bits], moves: _Moves, row: hr.u32, slot: hr.u32) -> None:
    moves.moved_keys[slot] = keys[row]
    if len(moves.values) != 0:
        moves.moved_values[slot] = moves.values[row]


@kernels(ELEMENTS)
def _move_by_comparing(keys: hr.In[Bits], moves: _Moves) -> None:
    """One invocation moves one row to just after all that precede it."""
    row, slot = hr.global_id(), 0
    own = rank(keys[row])
    for earlier in range(row):
        slot += hr.u32(rank(keys[earlier]) <= own)
    for later in range(row + 1, len(keys)):
        slot += hr.u32(rank(keys[later]) < own)
    _move(keys, moves, row, slot)


@kernels(ELEMENTS, workgroup_size=1)
def _count_by_invocation(step: _Pass, counts: hr.Out[hr.u32]) -> None:
    """One invocation counts the digits of one tile."""
    seen = hr.workgroup_array(hr.u32, _DIGITS)
    first, last = tile_bounds(hr.group_id(), step.tile_size, len(step.keys))
    for row in range(first, last):
        seen[_digit(step, row)] += 1
    for digit in range(_DIGITS):
        counts[digit * step.tile_count + hr.group_id()] = seen[digit]


@kernels(ELEMENTS, workgroup_size=1)
def _move_by_invocation(step: _Pass, slots: hr.In[hr.u32], moves: _Moves) -> None:
    """One invocation moves the rows of one tile."""
    next_slot = hr.workgroup_array(hr.u32, _DIGITS)
    for digit in range(_DIGITS):
        next_slot[digit] = slots[digit * step.tile_count + hr.group_id()]
    first, last = tile_bounds(hr.group_id(), step.tile_size, len(step.keys))
    for row in range(first, last):
        digit = _digit(step, row)
        slot = next_slot[digit]
        next_slot[digit] = slot + 1
        _move(step.keys, moves, row, slot)


@kernels(ELEMENTS, workgroup_size=_GROUP_SIZE)
def _count_by_workgroup(step: _Pass, counts: hr.Out[hr.u32]) -> None:
    """One invocation counts the digits of one column of its workgroup's tile."""
    seen = hr.workgroup_array(hr.u32, _DIGITS)
    first, last = tile_bounds(hr.group_id(), step.tile_size, len(step.keys))
    for row in range(first + hr.local_id(), last, _GROUP_SIZE):
        hr.atomic_add(seen, _digit(step, row), 1)
    hr.barrier()
    for digit in range(hr.local_id(), _DIGITS, _GROUP_SIZE):
        counts[digit * step.tile_count + hr.group_id()] = seen[digit]


@hr.func
def _rank_within_digits(
    marks: hr.Out[hr.u32], count: hr.u32, seen: hr.Out[hr.u32], threads_with: hr.Out[hr.u32]
) -> None:
    """Adds to each digit in `marks` how many equal ones precede it, and leaves the totals in `seen`."""
    thread = hr.local_id()
    for start in range(0, count, _GROUP_SIZE):
        row, digit, earlier, lower = start + thread, 0, 0, 0
        if row < count:
            digit = marks[row]
            hr.atomic_or(threads_with, thread // 32 * _DIGITS + digit, 1 << thread)
        hr.barrier()
        if row < count:
            lower = hr.popcount(threads_with[thread // 32 * _DIGITS + digit] & ((1 << thread) - 1))
            for word in range(thread // 32):
                lower += hr.popcount(threads_with[word * _DIGITS + digit])
            earlier = seen[digit] + lower
            marks[row] = earlier << _DIGIT_BITS | digit
        hr.barrier()
        if row < count and lower == 0:
            for word in range(_MASK_WORDS):
                earlier += hr.popcount(threads_with[word * _DIGITS + digit])
                threads_with[word * _DIGITS + digit] = 0
            seen[digit] = earlier
        hr.barrier()


@kernels(ELEMENTS, workgroup_size=_GROUP_SIZE)
def _move_by_workgroup(step: _Pass, slots: hr.In[hr.u32], moves: _Moves) -> None:
    """A workgroup sorts its tile a batch at a time before it moves the rows, so that neighbours write side by side.

    A row's mark has its digit, then its rank within that, then the row that comes to its place in the sorted batch.
    """
    marks = hr.workgroup_array(hr.u32, _BATCH)
    threads_with = hr.workgroup_array(hr.u32, _MASK_WORDS * _DIGITS)
    seen = hr.workgroup_array(hr.u32, _DIGITS)
    starts = hr.workgroup_array(hr.u32, _DIGITS)
    next_slot = hr.workgroup_array(hr.u32, _DIGITS)
    thread = hr.local_id()
    for digit in range(thread, _DIGITS, _GROUP_SIZE):
        next_slot[digit] = slots[digit * step.tile_count + hr.group_id()]
    first, last = tile_bounds(hr.group_id(), step.tile_size, len(step.keys))
    for start in range(first, last, _BATCH):
        count = min(_BATCH, last - start)
        for row in range(thread, count, _GROUP_SIZE):
            marks[row] = _digit(step, start + row)
        _rank_within_digits(marks, count, seen, threads_with)
        # Each invocation scans the counts of two digits.
        total = seen[2 * thread] + seen[2 * thread + 1]
        for level in range(_GROUP_BITS):
            starts[level % 2 * _GROUP_SIZE + thread] = total
            hr.barrier()
            total += starts[level % 2 * _GROUP_SIZE + thread - (1 << level)] if thread >= 1 << level else 0
        hr.barrier()
        starts[2 * thread + 1] = total - seen[2 * thread + 1]
        starts[2 * thread] = starts[2 * thread + 1] - seen[2 * thread]
        hr.barrier()
        for row in range(thread, count, _GROUP_SIZE):
            mark = hr.atomic_load(marks, row)
            hr.atomic_or(marks, starts[mark % _DIGITS] + (mark >> _DIGIT_BITS) % _BATCH, row * _BATCH * _DIGITS)
        hr.barrier()
        for place in range(thread, count, _GROUP_SIZE):
            row = marks[place] // (_BATCH * _DIGITS)
            digit = marks[row] % _DIGITS
            _move(step.keys, moves, start + row, next_slot[digit] + place - starts[digit])
        hr.barrier()
        for digit in range(thread, _DIGITS, _GROUP_SIZE):
            next_slot[digit], seen[digit] = next_slot[digit] + seen[digit], 0


@hr.kernel(workgroup_size=256)
def number_rows(numbers: hr.Out[hr.u32]) -> None:
    """One invocation writes its own number."""
    numbers[hr.global_id()] = hr.global_id()


RADIX_KERNELS: tuple[Kernels, ...] = (
    _count_by_workgroup,
    _move_by_workgroup,
    _count_by_invocation,
    _move_by_invocation,
    _move_by_comparing,
    *(each[Scalar.U32] for each in SCAN_KERNELS),
)


def radix_sort(call: Call, given: list[hr.Array], ordered: list[hr.Array], *, key_bits: int | None = None) -> None:
    """Both lists hold keys, and perhaps 32-bit values after them. `key_bits` promises that keys need no more."""
    kind, row_count = KIND_OF[given[0].dtype], given[0].size
    no_values = call.scratch(0), call.scratch(0)

    def moves(source: list[hr.Array], target: list[hr.Array]) -> _Moves:
        values, moved_values = map(bits_of, (*source[1:], *target[1:]) or no_values)
        return _Moves(values, bits_of(target[0]), moved_values)

    if row_count <= _FEW_ROWS:
        call.launch(_move_by_comparing[kind], bits_of(given[0]), moves(given, ordered), threads=row_count)
        return
    count, move, group_size, most_tiles, least_tile = (
        (_count_by_workgroup, _move_by_workgroup, _GROUP_SIZE, _GPU_TILES, _LEAST_GPU_TILE)
        if call.device.is_gpu
        else (_count_by_invocation, _move_by_invocation, 1, _CPU_TILES, _LEAST_CPU_TILE)
    )
    tile_size = -(-row_count // (most_tiles * least_tile)) * least_tile
    tile_count = -(-row_count // tile_size)
    counts, slots = call.scratch(_DIGITS * tile_count), call.scratch(_DIGITS * tile_count + 1)
    shifts = range(0, kind.bits if key_bits is None else max(key_bits, 1), _DIGIT_BITS)
    spare = [call.scratch(row_count, each.dtype) for each in given if len(shifts) > 1]
    # The last pass must be the one that fills `ordered`.
    target, other = (ordered, spare) if len(shifts) % 2 else (spare, ordered)
    for shift in shifts:
        step = _Pass(bits_of(given[0]), shift, tile_size, tile_count)
        call.launch(count[kind], step, counts, threads=tile_count * group_size)
        exclusive_scan(call, counts, slots)
        call.launch(move[kind], step, slots, moves(given, target), threads=tile_count * group_size)
        given, target, other = target, other, target
