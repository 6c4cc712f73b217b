"""Prefix sums: total the tiles, scan the totals, then scan each tile from what precedes it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.ir.types import SUBGROUP_SIZE, Scalar
from headrace.lang.generic import INTEGERS, NUMBERS, T, kernels
from headrace.lang.types import PerType
from headrace.ops.call import ELEMENTS, Call, Input
from headrace.ops.conversion import Values
from headrace.ops.declaration import array_op
from headrace.ops.samples import Draw
from headrace.ops.tiles import (
    GROUP_SIZE,
    SUBGROUP_BITS,
    SUBGROUPS,
    SUM,
    fold_kernels,
    fold_tiles,
    launch_tiles,
    tile_bounds,
    tile_count,
    workgroup_scan,
)


def _run_length(bits: int) -> int:
    """The elements that one thread scans. An odd number spreads the threads over the memory banks."""
    return 5 if bits == 64 else 7


_RUN: Any = PerType(lambda kind: _run_length(kind.bits))
_TILE: Any = PerType(lambda kind: GROUP_SIZE * _run_length(kind.bits))
_CHUNK = 1 << 16


@kernels(NUMBERS, workgroup_size=GROUP_SIZE)
def _scan_by_workgroup(values: hr.In[T], carries: hr.In[T], shift: hr.u32, sums: hr.Out[T]) -> None:
    """One invocation moves one column of its workgroup's tile, and scans one run of it."""
    tile = hr.workgroup_array(T, _TILE)
    totals = hr.workgroup_array(T, SUBGROUPS)
    group, thread = hr.group_id(), hr.local_id()
    start, end = tile_bounds(group, _TILE, len(values))
    for index in range(start + thread, end, GROUP_SIZE):
        tile[index - start] = values[index]
    hr.barrier()
    total = T(0)
    for step in range(_RUN):
        total += tile[thread * _RUN + step]
    total = workgroup_scan(totals, total) + (carries[group - 1] if group > 0 else 0)
    for step in range(_RUN):
        total += tile[thread * _RUN + step]
        tile[thread * _RUN + step] = total
    hr.barrier()
    for index in range(start + thread, end, GROUP_SIZE):
        sums[index + shift] = tile[index - start]
    if hr.global_id() < shift:
        sums[0] = 0


@kernels(INTEGERS)
def _scan_by_invocation(values: hr.In[T], carries: hr.In[T], shift: hr.u32, sums: hr.Out[T]) -> None:
    """One invocation scans one chunk."""
    chunk = hr.global_id()
    start, end = tile_bounds(chunk, _CHUNK, len(values))
    total = carries[chunk - 1] if chunk > 0 else 0
    for index in range(start, end):
        total += values[index]
        sums[index + shift] = total
    if chunk < shift:
        sums[0] = 0


@kernels([Scalar.F32], workgroup_size=1)
def _scan_floats(values: hr.In[hr.f32], carries: hr.In[hr.f32], shift: hr.u32, sums: hr.Out[hr.f32]) -> None:
    """One invocation scans one tile in a workgroup's order, so that floats round alike on every device."""
    partial = hr.workgroup_array(hr.f32, GROUP_SIZE * (SUBGROUP_BITS + 1))
    tile = hr.global_id()
    start, end = tile_bounds(tile, _TILE, len(values))
    for thread in range((end - start) // _RUN):
        first, total = start + thread * _RUN, 0.0
        for step in range(_RUN):
            total += values[first + step]
        partial[thread] = total
    for level in range(SUBGROUP_BITS):
        below, above, distance = level * GROUP_SIZE, level * GROUP_SIZE + GROUP_SIZE, 1 << level
        for thread in range(distance):
            partial[above + thread] = partial[below + thread]
        for thread in range(GROUP_SIZE - distance):
            own, lower = partial[below + distance + thread], partial[below + thread]
            partial[above + distance + thread] = own + lower if (distance + thread) % SUBGROUP_SIZE >= distance else own
    carry, earlier = carries[tile - 1] if tile > 0 else 0.0, 0.0
    for thread in range((end - start + _RUN - 1) // _RUN):
        before = partial[SUBGROUP_BITS * GROUP_SIZE + thread - 1] if thread > 0 else 0.0
        if thread % SUBGROUP_SIZE == 0:
            earlier, before = earlier + before, 0.0
        first, total = start + thread * _RUN, earlier + before + carry
        for step in range(_RUN):
            if first + step < end:
                total += values[first + step]
                sums[first + step + shift] = total


_SCAN_ON_CPU = _scan_by_invocation | _scan_floats
SCAN_KERNELS = (_scan_by_workgroup, _SCAN_ON_CPU, *fold_kernels(SUM))


def _scan(call: Call, values: hr.Array, sums: hr.Array, shift: int = 0) -> None:
    has_runs = call.device.is_gpu or values.dtype == np.float32
    size = GROUP_SIZE * _run_length(8 * values.dtype.itemsize) if has_runs else _CHUNK
    # The first tile reads no carry.
    carries, tiles = values, tile_count(values.size, size)
    if tiles > 1:
        _scan(call, fold_tiles(call, values, size, SUM), carries := call.scratch(tiles, values.dtype))
    launch_tiles(call, _scan_by_workgroup, _SCAN_ON_CPU, values, carries, shift, sums, tiles=tiles)


def exclusive_scan(call: Call, counts: hr.Array, starts: hr.Array) -> None:
    """Writes where each run starts, and last the total, so `starts` is one longer than `counts`."""
    _scan(call, counts, starts, shift=1)


def addends(draw: Draw) -> tuple[NDArray[Any]]:
    """Floats of one sign, since cancellation leaves no bound on the relative error."""
    return (np.abs(draw.values()) if draw.kind is Scalar.F32 else draw.values(),)


def exact_dtype(values: NDArray[Any]) -> np.dtype[Any]:
    """What a reference adds in: integers wrap, and floats keep more digits than the op does."""
    return np.dtype(np.float64) if values.dtype == np.float32 else values.dtype


@hr.kernel(workgroup_size=GROUP_SIZE)
def _low_bytes(words: hr.In[hr.u32], low: hr.Out[hr.u8]) -> None:
    """One invocation narrows one word."""
    low[hr.global_id()] = words[hr.global_id()]


@array_op(
    "scan.prefix_sum",
    "(values: T[]) -> (sums: T[])",
    types=ELEMENTS,
    reference=lambda values: np.cumsum(values, dtype=exact_dtype(values)),
    kernels=[*SCAN_KERNELS, {Scalar.U8: _low_bytes}],
    sample=addends,
    tolerance=1e-5,
    limits="Integers wrap. Floats are added as a tree, the same on every device; the tolerance is for one sign.",
)
def prefix_sum(values: Input, *, out: Values | None = None, device: hr.DeviceLike = None) -> Values:
    """The inclusive running sums, in the type of the values."""
    call = Call(device, values, out=out)
    given = call.input(values, "`values`", ELEMENTS)
    sums = call.output(given.size, given.dtype, out)
    if given.dtype == np.uint8:
        _scan(call, call.input(given, "`values`", [Scalar.U32]), wide := call.scratch(given.size))
        call.launch(_low_bytes, wide, sums, threads=given.size)
    else:
        _scan(call, given, sums)
    return call.result(sums)
