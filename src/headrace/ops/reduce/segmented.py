"""Reductions of consecutive runs, as range queries on a pyramid.

Each level holds the folds of the whole blocks of the level below. A segment folds its two partial blocks and leaves the
rest to the next level, so its cost grows with the logarithm of its length.
"""

import itertools
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.errors import InputError
from headrace.ir.types import Scalar
from headrace.lang.generic import INTEGERS, NUMBERS, T, kernels
from headrace.ops.arrays import Words
from headrace.ops.call import Call, Input
from headrace.ops.conversion import Values
from headrace.ops.csr import find_bad_start
from headrace.ops.declaration import array_op
from headrace.ops.samples import Draw
from headrace.ops.scan import addends, exact_dtype
from headrace.ops.tiles import GROUP_SIZE, MAX, MIN, SUM, fold_run, identity

_BLOCK = 32
_OPERATIONS = {"sum": SUM, "min": MIN, "max": MAX}


@hr.func
def _fold_ends(
    operation: hr.u32, total: T, level: hr.In[T], offset: hr.u32, start: hr.u32, end: hr.u32
) -> tuple[T, hr.u32, hr.u32]:
    """Also gives the range of the blocks in between."""
    if end - start < 2 * _BLOCK:
        return fold_run(operation, total, level, offset + start, offset + end), 0, 0
    first, last = (start + _BLOCK - 1) // _BLOCK, end // _BLOCK
    total = fold_run(operation, total, level, offset + start, offset + first * _BLOCK)
    return fold_run(operation, total, level, offset + last * _BLOCK, offset + end), first, last


@kernels(NUMBERS, workgroup_size=GROUP_SIZE)
def _fold_blocks(values: hr.In[T], operation: hr.u32, below: hr.u32, offset: hr.u32, pyramid: hr.Out[T]) -> None:
    """One invocation folds one block into the level at `offset`. The level at 0 folds the values themselves."""
    start, total = below + hr.global_id() * _BLOCK, identity(operation)
    if offset == 0:
        total = fold_run(operation, total, values, start, start + _BLOCK)
    else:
        total = fold_run(operation, total, pyramid, start, start + _BLOCK)
    pyramid[offset + hr.global_id()] = total


@kernels(NUMBERS)
def _fold_segments(
    values: hr.In[T], pyramid: hr.In[T], starts: hr.In[hr.u32], operation: hr.u32, totals: hr.Out[T]
) -> None:
    """One invocation climbs the pyramid for one segment."""
    segment = hr.global_id()
    total, start, end = _fold_ends(operation, identity(operation), values, 0, starts[segment], starts[segment + 1])
    offset, length = 0, len(values) // _BLOCK
    while start < end:
        total, start, end = _fold_ends(operation, total, pyramid, offset, start, end)
        offset, length = offset + length, length // _BLOCK
    totals[segment] = total


@kernels(INTEGERS)
def _fold_directly(values: hr.In[T], starts: hr.In[hr.u32], operation: hr.u32, totals: hr.Out[T]) -> None:
    """One invocation folds all of one segment."""
    segment = hr.global_id()
    totals[segment] = fold_run(operation, identity(operation), values, starts[segment], starts[segment + 1])


def _checked_starts(call: Call, starts: Input, length: int) -> hr.Array:
    given = call.indices(starts, length + 1, "`starts`")
    if (row := call.first_bad_row(find_bad_start, given, length, threads=given.size)) is not None or not given.size:
        fault = f"goes wrong at row {row}" if given.size else "is empty"
        raise InputError(f"`starts` {fault}. Give offsets that begin with 0, never fall, and end with {length}.")
    return given


def _pyramid(call: Call, values: hr.Array, operation: int) -> hr.Array:
    # The levels' lengths are a geometric series.
    pyramid = call.scratch(values.size // (_BLOCK - 1), values.dtype)
    below, offset, length = 0, 0, values.size // _BLOCK
    while length > 1:
        call.launch(_fold_blocks, values, operation, below, offset, pyramid, threads=length)
        below, offset, length = offset, offset + length, length // _BLOCK
    return pyramid


def _reference(values: NDArray[Any], starts: Words, operation: str, kind: Scalar) -> NDArray[Any]:
    lowest, highest = (-np.inf, np.inf) if kind is Scalar.F32 else (kind.minimum, kind.maximum)
    initial, dtype = {"sum": 0, "min": highest, "max": lowest}[operation], exact_dtype(values)
    segments = (values[start:end].astype(dtype) for start, end in itertools.pairwise(starts))
    return np.array([getattr(each, operation)(initial=initial) for each in segments]).astype(dtype)


def _sample(draw: Draw) -> tuple[NDArray[Any], Words, str]:
    """Short and empty segments, then a long one."""
    cuts = np.sort(draw.indices(draw.size // 4, draw.size // 16))
    starts = np.array([0, *cuts, draw.size], np.uint32)
    return addends(draw)[0], starts, str(draw.rng.choice(list(_OPERATIONS)))


@array_op(
    "reduce.segmented",
    "(values: T[], starts: u32[]) -> (totals: T[])",
    types=NUMBERS,
    reference=_reference,
    kernels=[_fold_blocks, _fold_segments, _fold_directly, find_bad_start],
    sample=_sample,
    tolerance=1e-5,
    limits="`starts` begins with 0, never falls, and ends with the number of values. An empty segment gives 0 for "
    "`sum`, the highest value of the type for `min` and the lowest for `max`, which are infinite for `f32`. "
    "Integers wrap, a NaN is its segment's result, and the tolerance is for floats of one sign.",
)
def segmented_reduce(
    values: Input,
    starts: Input,
    operation: Literal["sum", "min", "max"] = "sum",
    *,
    out: Values | None = None,
    device: hr.DeviceLike = None,
) -> Values:
    """The `sum`, or with `operation=` the `min` or `max`, of each `values[starts[i] : starts[i + 1]]`."""
    if not isinstance(operation, str) or operation not in _OPERATIONS:
        raise InputError(f"`operation` is {operation!r}. Give 'sum', 'min' or 'max'.")
    call, code = Call(device, values, starts, out=out), _OPERATIONS[operation]
    given = call.input(values, "`values`", NUMBERS)
    bounds = _checked_starts(call, starts, given.size)
    totals = call.output(bounds.size - 1, given.dtype, out)
    # A CPU folds integers directly in less time than it builds the pyramid. Floats need it, to round as on a GPU.
    if given.dtype == np.float32 or call.device.is_gpu:
        call.launch(_fold_segments, given, _pyramid(call, given, code), bounds, code, totals, threads=totals.size)
    else:
        call.launch(_fold_directly, given, bounds, code, totals, threads=totals.size)
    return call.result(totals)
