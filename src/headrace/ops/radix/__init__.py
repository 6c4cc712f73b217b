"""A stable radix sort, lowest byte first.

A pass cuts the rows into tiles and counts each tile's digits. The counts are laid out by digit and then by tile, so
their scan is the slot of each tile's first row of each digit.

Each such pass goes through main memory. So a CPU cuts many rows into buckets by their highest digit instead, and sorts
each bucket within its cache.
"""

import numpy as np

from headrace import lang as hr
from headrace.ir.types import Scalar
from headrace.lang.generic import kernels
from headrace.ops.call import ELEMENTS, Call, Kernels, bits_of
from headrace.ops.conversion import KIND_OF
from headrace.ops.radix import by_invocation, by_workgroup
from headrace.ops.radix.digits import DIGIT_BITS, DIGITS, Bits, Pass, Rows, rank
from headrace.ops.scan import SCAN_KERNELS, exclusive_scan
from headrace.ops.tiles import tile_count

_FEW_ROWS = 256
"""Up to here, comparing all pairs in one launch is quicker than three launches per byte."""
_MANY_ROWS = 1 << 19
"""From here on, a bucket has enough rows to repay the scan of its counts."""
_FEWEST_SHARES, _MOST_SHARES = 8, 32
"""How many invocations share the buckets. None can have less work than the largest bucket."""
_GPU_TILES, _LEAST_GPU_TILE = 8192, by_workgroup.LARGEST_BATCH
_CPU_TILES, _LEAST_CPU_TILE = 64, 1 << 16


@kernels(ELEMENTS)
def _move_by_comparing(keys: hr.In[Bits], values: hr.In[hr.u32], moved: Rows) -> None:
    """One invocation moves one row to just after all that precede it."""
    row, slot = hr.global_id(), 0
    own = rank(keys[row])
    for earlier in range(row):
        slot += hr.u32(rank(keys[earlier]) <= own)
    for later in range(row + 1, len(keys)):
        slot += hr.u32(rank(keys[later]) < own)
    moved.keys[slot] = keys[row]
    if len(values) != 0:
        moved.values[slot] = values[row]


@hr.kernel(workgroup_size=256)
def number_rows(numbers: hr.Out[hr.u32]) -> None:
    """One invocation writes its own number."""
    numbers[hr.global_id()] = hr.global_id()


RADIX_KERNELS: tuple[Kernels, ...] = (
    by_workgroup.count_digits,
    by_workgroup.move_rows,
    by_invocation.count_digits,
    by_invocation.move_rows,
    by_invocation.find_varying_bits,
    by_invocation.sort_buckets,
    _move_by_comparing,
    *(each[Scalar.U32] for each in SCAN_KERNELS),
)

_Columns = tuple[hr.Array, hr.Array]
"""The bits of the keys, and of their values, of which there may be none."""


class _Sort:
    """The tiles and the scratch memory that the passes of one sort share."""

    def __init__(self, call: Call, kind: Scalar, given: _Columns) -> None:
        self._call, self._kind, self._given = call, kind, given
        self._row_count = given[0].size
        self._count, self._move, group_size, most_tiles, least_tile = (
            (by_workgroup.count_digits, by_workgroup.move_rows, by_workgroup.GROUP_SIZE, _GPU_TILES, _LEAST_GPU_TILE)
            if call.device.is_gpu
            else (by_invocation.count_digits, by_invocation.move_rows, 1, _CPU_TILES, _LEAST_CPU_TILE)
        )
        self._tile_size = tile_count(self._row_count, most_tiles * least_tile) * least_tile
        self._tiles = tile_count(self._row_count, self._tile_size)
        self._threads = self._tiles * group_size
        self._counts, self._slots = call.scratch(DIGITS * self._tiles), call.scratch(DIGITS * self._tiles + 1)

    def varying_bits(self) -> int:
        """How many low bits it takes to tell the keys apart."""
        keys = self._given[0]
        varying = self._call.scratch(self._tiles, keys.dtype)
        kernel = by_invocation.find_varying_bits[self._kind]
        self._call.launch(kernel, keys, self._tile_size, varying, threads=self._tiles)
        return int(varying.numpy(copy=False).max()).bit_length()

    def by_buckets(self, key_bits: int, ordered: _Columns, spare: _Columns) -> bool:
        """Does nothing, and says so, if one bucket would be much of the work."""
        low_bits = key_bits - DIGIT_BITS
        step = self._find_slots(self._given, low_bits)
        largest = int(np.diff(self._slots.numpy(copy=False)[:: self._tiles]).max())
        if (shares := min(self._row_count // largest, _MOST_SHARES)) < _FEWEST_SHARES:
            return False
        self._move_rows(step, ordered)
        pairs = -(-low_bits // (2 * by_invocation.WIDEST_DIGIT_BITS))
        buckets = by_invocation.Buckets(self._slots, self._tiles, largest, -(-low_bits // (2 * pairs)), pairs)
        kernel = by_invocation.sort_buckets[self._kind]
        self._call.launch(kernel, buckets, shares, Rows(*ordered), Rows(*spare), threads=shares)
        return True

    def by_passes(self, key_bits: int, ordered: _Columns, spare: _Columns) -> None:
        shifts, source = range(0, max(key_bits, 1), DIGIT_BITS), self._given
        # The last pass must be the one that fills `ordered`.
        target, other = (ordered, spare) if len(shifts) % 2 else (spare, ordered)
        for shift in shifts:
            self._move_rows(self._find_slots(source, shift), target)
            source, target, other = target, other, target

    def _find_slots(self, source: _Columns, shift: int) -> Pass:
        step = Pass(*source, shift, self._tile_size, self._tiles)
        self._call.launch(self._count[self._kind], step, self._counts, threads=self._threads)
        exclusive_scan(self._call, self._counts, self._slots)
        return step

    def _move_rows(self, step: Pass, target: _Columns) -> None:
        self._call.launch(self._move[self._kind], step, self._slots, Rows(*target), threads=self._threads)


def _columns(call: Call, arrays: list[hr.Array]) -> _Columns:
    return bits_of(arrays[0]), bits_of(arrays[1]) if arrays[1:] else call.scratch(0)


def radix_sort(call: Call, given: list[hr.Array], ordered: list[hr.Array], *, key_bits: int | None = None) -> None:
    """Both lists hold keys, and perhaps 32-bit values after them. `key_bits` promises that keys need no more."""
    kind, row_count = KIND_OF[given[0].dtype], given[0].size
    source, target = _columns(call, given), _columns(call, ordered)
    if row_count <= _FEW_ROWS:
        call.launch(_move_by_comparing[kind], *source, Rows(*target), threads=row_count)
        return
    sort, key_bits = _Sort(call, kind, source), kind.bits if key_bits is None else key_bits
    spare = _columns(call, [call.scratch(row_count if key_bits > DIGIT_BITS else 0, each.dtype) for each in given])
    if not call.device.is_gpu and row_count >= _MANY_ROWS and key_bits > DIGIT_BITS:
        key_bits = sort.varying_bits()
        # Buckets take three passes at least.
        if key_bits > 2 * DIGIT_BITS and sort.by_buckets(key_bits, target, spare):
            return
    sort.by_passes(key_bits, target, spare)
