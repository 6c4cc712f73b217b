"""The kernels of a radix sort for a GPU, where a workgroup takes a tile."""

from typing import Any

from headrace import lang as hr
from headrace.ir.types import SUBGROUP_SIZE
from headrace.lang.generic import kernels
from headrace.lang.types import PerType
from headrace.ops.call import ELEMENTS
from headrace.ops.radix.digits import DIGITS, Pass, Rank, Rows, digit_of
from headrace.ops.tiles import tile_bounds, workgroup_scan

GROUP_SIZE = DIGITS // 2
LARGEST_BATCH = 2048
_SUBGROUPS = GROUP_SIZE // SUBGROUP_SIZE
_BATCH: Any = PerType(lambda kind: LARGEST_BATCH // 2 if kind.bits == 64 else LARGEST_BATCH)
"""The rows whose keys fill half of workgroup memory."""


@kernels(ELEMENTS, workgroup_size=GROUP_SIZE)
def count_digits(step: Pass, counts: hr.Out[hr.u32]) -> None:
    """One invocation counts the digits of one column of its workgroup's tile."""
    seen = hr.workgroup_array(hr.u32, DIGITS)
    first, last = tile_bounds(hr.group_id(), step.tile_size, len(step.keys))
    for row in range(first + hr.local_id(), last, GROUP_SIZE):
        hr.atomic_add(seen, digit_of(step.keys[row], step.shift), 1)
    hr.barrier()
    for digit in range(hr.local_id(), DIGITS, GROUP_SIZE):
        counts[digit * step.tile_count + hr.group_id()] = seen[digit]


@hr.func
def _count_earlier(digit: hr.u32, has_row: bool, seen: hr.Out[hr.u32], lanes_with: hr.Out[hr.u32]) -> hr.u32:
    """How often the digit was `seen` before, or is that of a lower thread. Adds all threads' digits to `seen`.

    A ballot for each bit would find the same lanes, but would cost WebGPU eight times the barriers.
    """
    subgroup, own_lane = hr.local_id() // SUBGROUP_SIZE, 1 << hr.local_id() % SUBGROUP_SIZE
    earlier, lower = 0, 0
    if has_row:
        hr.atomic_or(lanes_with, subgroup * DIGITS + digit, own_lane)
    hr.barrier()
    if has_row:
        lower = hr.popcount(lanes_with[subgroup * DIGITS + digit] & (own_lane - 1))
        for other in range(subgroup):
            lower += hr.popcount(lanes_with[other * DIGITS + digit])
        earlier = seen[digit] + lower
    hr.barrier()
    if has_row and lower == 0:
        total = earlier
        for other in range(_SUBGROUPS):
            total += hr.popcount(lanes_with[other * DIGITS + digit])
            lanes_with[other * DIGITS + digit] = 0
        seen[digit] = total
    hr.barrier()
    return earlier


@kernels(ELEMENTS, workgroup_size=GROUP_SIZE)
def move_rows(step: Pass, slots: hr.In[hr.u32], moved: Rows) -> None:
    """A workgroup sorts its tile in `staged`, a batch at a time, so that neighbours both read and write side by side.

    One invocation brings in a column of the batch, takes out a column of the sorted batch, and keeps two digits' slots.
    """
    staged = hr.workgroup_array(Rank, _BATCH)
    lanes_with = hr.workgroup_array(hr.u32, _SUBGROUPS * DIGITS)
    seen = hr.workgroup_array(hr.u32, DIGITS)
    slot_offsets = hr.workgroup_array(hr.u32, DIGITS)
    totals = hr.workgroup_array(hr.u32, _SUBGROUPS)
    places = hr.local_array(hr.u32, _BATCH // GROUP_SIZE)
    targets = hr.local_array(hr.u32, _BATCH // GROUP_SIZE)
    thread, even, odd = hr.local_id(), 2 * hr.local_id(), 2 * hr.local_id() + 1
    even_slot, odd_slot = slots[even * step.tile_count + hr.group_id()], slots[odd * step.tile_count + hr.group_id()]
    first, last = tile_bounds(hr.group_id(), step.tile_size, len(step.keys))
    for start in range(first, last, _BATCH):
        count = min(_BATCH, last - start)
        turns = (count + GROUP_SIZE - 1 - thread) // GROUP_SIZE
        for turn in range((count + GROUP_SIZE - 1) // GROUP_SIZE):
            digit = digit_of(step.keys[start + turn * GROUP_SIZE + thread], step.shift) if turn < turns else 0
            places[turn] = _count_earlier(digit, turn < turns, seen, lanes_with)
        # From here on `seen` has each digit's first place in the sorted batch.
        even_count, odd_count = seen[even], seen[odd]
        seen[even] = workgroup_scan(totals, even_count + odd_count)
        seen[odd] = seen[even] + even_count
        slot_offsets[even], slot_offsets[odd] = even_slot - seen[even], odd_slot - seen[odd]
        even_slot, odd_slot = even_slot + even_count, odd_slot + odd_count
        hr.barrier()
        for turn in range(turns):
            key = step.keys[start + turn * GROUP_SIZE + thread]
            places[turn] += seen[digit_of(key, step.shift)]
            staged[places[turn]] = key
        hr.barrier()
        seen[even], seen[odd] = 0, 0
        for turn in range(turns):
            place = turn * GROUP_SIZE + thread
            targets[turn] = slot_offsets[digit_of(staged[place], step.shift)] + place
            moved.keys[targets[turn]] = staged[place]
        if len(step.values) != 0:
            hr.barrier()
            for turn in range(turns):
                staged[places[turn]] = Rank(step.values[start + turn * GROUP_SIZE + thread])
            hr.barrier()
            for turn in range(turns):
                moved.values[targets[turn]] = hr.u32(staged[turn * GROUP_SIZE + thread])
