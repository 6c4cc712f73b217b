"""Moves the values that a mask selects to the front, in order: count them per tile, scan the counts, then place."""

from headrace import lang as hr
from headrace.ir.types import SUBGROUP_SIZE, Scalar
from headrace.lang.generic import T, kernels
from headrace.ops.call import ELEMENTS, WIDTHS, Call, Kernels, bits_of, copy_rows, for_every_type
from headrace.ops.scan import SCAN_KERNELS, exclusive_scan
from headrace.ops.tiles import (
    GROUP_SIZE,
    SUBGROUPS,
    SUM,
    launch_tiles,
    sum_of_earlier_subgroups,
    tile_bounds,
    tile_count,
    workgroup_fold,
)

_RUN = 7
_TILE = GROUP_SIZE * _RUN
_CHUNK = 1 << 16
_BLOCK = 256


@kernels(ELEMENTS, workgroup_size=GROUP_SIZE)
def _count_by_workgroup(values: hr.In[T], size: hr.u32, counts: hr.Out[hr.u32]) -> None:
    """One invocation counts in one column of its workgroup's tile."""
    partial = hr.workgroup_array(hr.u32, GROUP_SIZE)
    start, end = tile_bounds(hr.group_id(), size, len(values))
    count = 0
    for index in range(start + hr.local_id(), end, GROUP_SIZE):
        count += hr.u32(values[index] != 0)
    count = workgroup_fold(SUM, partial, count)
    if hr.local_id() == 0:
        counts[hr.group_id()] = count


@kernels(ELEMENTS)
def _count_by_invocation(values: hr.In[T], size: hr.u32, counts: hr.Out[hr.u32]) -> None:
    """One invocation counts in one chunk."""
    start, end = tile_bounds(hr.global_id(), size, len(values))
    count = 0
    for index in range(start, end):
        count += hr.u32(values[index] != 0)
    counts[hr.global_id()] = count


@hr.func
def _count_run(mask: hr.In[hr.u8], start: hr.u32, end: hr.u32) -> hr.u32:
    count = 0
    for index in range(start, end):
        count += hr.u32(mask[index] != 0)
    return count


@kernels(WIDTHS, workgroup_size=GROUP_SIZE)
def _place_by_workgroup(
    values: hr.In[T], mask: hr.In[hr.u8], starts: hr.In[hr.u32], keeps_rest: bool, out: hr.Out[T]
) -> None:
    """A subgroup moves a consecutive part of its workgroup's tile, and one invocation a column of that."""
    totals = hr.workgroup_array(hr.u32, SUBGROUPS)
    ballots = hr.local_array(hr.u32, _RUN)
    lane, count = hr.local_id() % SUBGROUP_SIZE, 0
    first = hr.group_id() * _TILE + (hr.local_id() - lane) * _RUN + lane
    for step in range(_RUN):
        index = first + step * SUBGROUP_SIZE
        ballots[step] = hr.subgroup_ballot(index < len(values) and mask[index] != 0)
        count += hr.popcount(ballots[step])
    earlier = starts[hr.group_id()] + sum_of_earlier_subgroups(totals, count)
    for step in range(_RUN):
        index, rank = first + step * SUBGROUP_SIZE, earlier + hr.popcount(ballots[step] & ((1 << lane) - 1))
        if ballots[step] >> lane & 1 != 0:
            out[rank] = values[index]
        elif keeps_rest and index < len(values):
            out[starts[len(starts) - 1] + index - rank] = values[index]
        earlier += hr.popcount(ballots[step])


@kernels(WIDTHS)
def _place_by_invocation(
    values: hr.In[T], mask: hr.In[hr.u8], starts: hr.In[hr.u32], keeps_rest: bool, out: hr.Out[T]
) -> None:
    """One invocation moves one chunk, with no branch on a single flag."""
    start, end = tile_bounds(hr.global_id(), _CHUNK, len(values))
    rank, total = starts[hr.global_id()], starts[len(starts) - 1]
    if keeps_rest:
        for index in range(start, end):
            is_selected = mask[index] != 0
            out[rank if is_selected else total + index - rank] = values[index]
            rank += hr.u32(is_selected)
        return
    for first in range(start, end, _BLOCK):
        count = _count_run(mask, first, min(first + _BLOCK, end))
        if count == _BLOCK:
            for step in range(_BLOCK):
                out[rank + step] = values[first + step]
        else:
            # A value that is not selected is overwritten by the next one that is.
            index, place = first, rank
            while place < rank + count:
                out[place] = values[index]
                place += hr.u32(mask[index] != 0)
                index += 1
        rank += count


COUNT_KERNELS = (_count_by_workgroup, _count_by_invocation)
SELECTION_KERNELS: tuple[Kernels, ...] = (
    for_every_type(_place_by_workgroup),
    for_every_type(_place_by_invocation),
    *(each[Scalar.U8] for each in COUNT_KERNELS),
    *(each[Scalar.U32] for each in SCAN_KERNELS),
    copy_rows[Scalar.U32],
)


def count_tiles(call: Call, values: hr.Array, chunk: int) -> hr.Array:
    """How many values of each tile are not zero. On a CPU a tile has `chunk` of them."""
    size = _TILE if call.device.is_gpu else chunk
    counts = call.scratch(tile_count(values.size, size))
    launch_tiles(call, *COUNT_KERNELS, values, size, counts, tiles=counts.size)
    return counts


class Selection:
    """The `count` places where a `bool` or `u8` mask is not zero. One selection can move several arrays."""

    def __init__(self, call: Call, mask: hr.Array) -> None:
        counts = count_tiles(call, mask, _CHUNK)
        self._call, self._mask, self._starts = call, mask, call.scratch(counts.size + 1)
        exclusive_scan(call, counts, self._starts)
        self.count = call.last(self._starts)

    def move(self, values: hr.Array, out: hr.Array, *, keeps_rest: bool = False) -> None:
        """Writes the selected values to the start of `out`, and with `keeps_rest` the others after them."""
        arguments = bits_of(values), self._mask, self._starts, keeps_rest, bits_of(out)
        launch_tiles(self._call, _place_by_workgroup, _place_by_invocation, *arguments, tiles=self._starts.size - 1)
