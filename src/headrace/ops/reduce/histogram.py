"""Histograms. Counting into private bins first keeps a frequent value from serialising the atomics."""

import numpy as np

from headrace import lang as hr
from headrace.ops.arrays import Words, whole_number
from headrace.ops.call import Call, Input
from headrace.ops.conversion import Values
from headrace.ops.declaration import array_op
from headrace.ops.samples import Draw
from headrace.ops.tiles import GROUP_SIZE, tile_bounds, tile_count

_SLOTS = 2048
_TILE = GROUP_SIZE * 32
_SMALLEST_CHUNK = 1 << 16
_MOST_CHUNKS = 32


@hr.kernel(workgroup_size=GROUP_SIZE)
def _tally_by_workgroup(values: hr.In[hr.u32], counts: hr.Out[hr.u32]) -> None:
    """One invocation counts one column of its workgroup's tile. The first bin to claim a slot is counted there."""
    owners = hr.workgroup_array(hr.u32, _SLOTS)
    tallies = hr.workgroup_array(hr.u32, _SLOTS)
    start, end = tile_bounds(hr.group_id(), _TILE, len(values))
    for index in range(start + hr.local_id(), end, GROUP_SIZE):
        value = values[index]
        # A slot holds its bin plus one, since it starts at zero.
        owner = hr.atomic_load(owners, value % _SLOTS)
        if owner == 0:
            owner = hr.atomic_compare_exchange(owners, value % _SLOTS, 0, value + 1)
        if owner == 0 or owner == value + 1:
            hr.atomic_add(tallies, value % _SLOTS, 1)
        else:
            hr.atomic_add(counts, value, 1)
    hr.barrier()
    for slot in range(hr.local_id(), _SLOTS, GROUP_SIZE):
        if owners[slot] != 0:
            hr.atomic_add(counts, owners[slot] - 1, tallies[slot])


@hr.kernel
def _tally_by_invocation(values: hr.In[hr.u32], size: hr.u32, bin_count: hr.u32, rows: hr.Out[hr.u32]) -> None:
    """One invocation counts one chunk into its own row of bins."""
    start, end = tile_bounds(hr.global_id(), size, len(values))
    row = hr.global_id() * bin_count
    for index in range(start, end):
        rows[row + values[index]] += 1


@hr.kernel
def _add_rows(rows: hr.In[hr.u32], counts: hr.Out[hr.u32]) -> None:
    """One invocation totals one bin."""
    total = 0
    for index in range(hr.global_id(), len(rows), len(counts)):
        total += rows[index]
    counts[hr.global_id()] = total


def _sample(draw: Draw) -> tuple[Words, int]:
    bin_count = int(draw.rng.choice([1, 40, 3 * _SLOTS]))
    return draw.indices(bin_count), bin_count


@array_op(
    "reduce.histogram",
    "(values: u32[], bin_count: u32) -> (counts: u32[])",
    reference=lambda values, bin_count: np.bincount(values, minlength=bin_count),
    kernels=[_tally_by_workgroup, _tally_by_invocation, _add_rows],
    sample=_sample,
    limits="Refuses a value that is not below `bin_count`.",
)
def histogram(values: Input, bin_count: int, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """How often each of the numbers below `bin_count` occurs."""
    bin_count = whole_number(bin_count, "`bin_count`")
    call = Call(device, values, out=out)
    counts = call.output(bin_count, np.uint32, out)
    given = call.indices(values, bin_count, "`values`")
    if call.device.is_gpu:
        call.fill(counts, 0)
        call.launch(_tally_by_workgroup, given, counts, threads=tile_count(given.size, _TILE) * GROUP_SIZE)
    else:
        # A chunk is no shorter than its row, so clearing and adding rows costs no more than counting.
        size = max(_SMALLEST_CHUNK, bin_count, tile_count(given.size, _MOST_CHUNKS))
        chunks = tile_count(given.size, size)
        rows = call.scratch(chunks * bin_count, fill=0)
        call.launch(_tally_by_invocation, given, size, bin_count, rows, threads=chunks)
        call.launch(_add_rows, rows, counts, threads=bin_count)
    return call.result(counts)
