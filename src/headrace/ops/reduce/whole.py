"""Reductions of a whole array to one Python number. Their names hide Python's own in this module."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.errors import InputError
from headrace.ir.types import Scalar
from headrace.lang.generic import NUMBERS, T, kernels
from headrace.ops.call import ELEMENTS, Call, Input, copy_rows, for_every_type
from headrace.ops.declaration import array_op
from headrace.ops.samples import Draw
from headrace.ops.scan import addends, exact_dtype
from headrace.ops.selection import COUNT_KERNELS, count_tiles
from headrace.ops.tiles import GROUP_SIZE, MAX, MIN, SUM, fold_kernels, fold_tiles, tile_bounds, tile_count

_TILE = GROUP_SIZE * 64
_FEW = 4096
_GPU_RUN, _CPU_RUN = 8, 1 << 18
_MOST_UNSHARED_BYTES = 1 << 23
"""One core searches this much in about the time that it takes to wake another and to wait for it."""
_BLOCK = 1 << 15
_ON_HOST: dict[int, np.ufunc] = {SUM: np.add, MIN: np.minimum, MAX: np.maximum}
_TRUTHS = (Scalar.BOOL, *ELEMENTS)
_COUNTING_KERNELS = (*COUNT_KERNELS, *(dict.fromkeys(ELEMENTS, each[Scalar.U32]) for each in fold_kernels(SUM)))
_EXTREME_LIMITS = "Refuses an empty array. A NaN among the values is the result."


def _finish(call: Call, totals: hr.Array, operation: int) -> Any:
    """Folds until few totals are left. Reading those back then costs less than another launch."""
    while totals.size > _FEW:
        totals = fold_tiles(call, totals, _TILE, operation)
    with np.errstate(all="ignore"):
        return _ON_HOST[operation].reduce(totals.numpy(copy=False), dtype=totals.dtype).item()


def _nonempty(call: Call, values: Input) -> hr.Array:
    if not (given := call.input(values, "`values`", NUMBERS)).size:
        raise InputError("`values` is empty, so it has no smallest or largest value. Give at least one.")
    return given


def _fold(values: Input, operation: int, device: hr.DeviceLike) -> Any:
    call = Call(device, values)
    given = call.input(values, "`values`", NUMBERS) if operation == SUM else _nonempty(call, values)
    return _finish(call, fold_tiles(call, given, _TILE, operation), operation)


def _cpu_run(values: hr.Array) -> int:
    return _MOST_UNSHARED_BYTES if values.nbytes <= _MOST_UNSHARED_BYTES else _CPU_RUN


@kernels(ELEMENTS, workgroup_size=GROUP_SIZE)
def _look_for(values: hr.In[T], truth: bool, size: hr.u32, found: hr.Out[hr.u32]) -> None:
    """One invocation searches one run for a value that is true, or false, until it or another has found one."""
    start, end = tile_bounds(hr.global_id(), size, len(values))
    while start < end and hr.atomic_load(found, 0) == 0:
        stop, is_here = start + _BLOCK if end - start > _BLOCK else end, False
        # On bytes, two loops are faster than one that compares with `truth`.
        if truth:
            for index in range(start, stop):
                is_here |= values[index] != 0
        else:
            for index in range(start, stop):
                is_here |= values[index] == 0
        if is_here:
            hr.atomic_or(found, 0, 1)
        start = stop


def _has(values: Input, truth: bool, device: hr.DeviceLike) -> bool:
    call = Call(device, values)
    given, found = call.input(values, "`values`", _TRUTHS), call.device.zeros(1)
    size = _GPU_RUN if call.device.is_gpu else _cpu_run(given)
    call.launch(_look_for, given, truth, size, found, threads=tile_count(given.size, size))
    return bool(found.numpy(copy=False)[0])


def _some_values(draw: Draw) -> tuple[NDArray[Any]]:
    return (draw.values(size=draw.size or 2),)


def _nearly_constant(draw: Draw) -> tuple[NDArray[Any]]:
    """Random values would nearly always give one answer."""
    truths = np.full(draw.size, draw.rng.random() < 0.5)
    truths[draw.indices(draw.size, int(draw.rng.integers(2)))] ^= True
    return (truths.astype(draw.values(size=0).dtype),)


@array_op(
    "reduce.sum",
    "(values: T[]) -> (total: T)",
    types=NUMBERS,
    reference=lambda values: values.sum(dtype=exact_dtype(values)),
    kernels=fold_kernels(SUM),
    sample=addends,
    tolerance=1e-5,
    limits="Integers wrap. Floats are added as a tree, the same on every device; the tolerance is for one sign.",
)
def sum(values: Input, *, device: hr.DeviceLike = None) -> Any:
    """The total, in the type of the values; 0 if there are none."""
    return _fold(values, SUM, device)


@array_op(
    "reduce.min",
    "(values: T[]) -> (smallest: T)",
    types=NUMBERS,
    reference=np.min,
    kernels=fold_kernels(MIN),
    sample=_some_values,
    limits=_EXTREME_LIMITS,
)
def min(values: Input, *, device: hr.DeviceLike = None) -> Any:
    """The smallest value."""
    return _fold(values, MIN, device)


@array_op(
    "reduce.max",
    "(values: T[]) -> (largest: T)",
    types=NUMBERS,
    reference=np.max,
    kernels=fold_kernels(MAX),
    sample=_some_values,
    limits=_EXTREME_LIMITS,
)
def max(values: Input, *, device: hr.DeviceLike = None) -> Any:
    """The largest value."""
    return _fold(values, MAX, device)


@array_op(
    "reduce.argmax",
    "(values: T[]) -> (index: u32)",
    types=NUMBERS,
    reference=np.argmax,
    kernels=[*fold_kernels(MAX), for_every_type(copy_rows)],
    sample=_some_values,
    limits="Refuses an empty array. A NaN counts as the largest value.",
)
def argmax(values: Input, *, device: hr.DeviceLike = None) -> int:
    """The first index of the largest value."""
    call = Call(device, values)
    given = _nonempty(call, values)
    # The first tile with the largest maximum is the only one to search.
    start = _TILE * int(fold_tiles(call, given, _TILE, MAX).numpy(copy=False).argmax())
    tile = call.scratch(_TILE if given.size - start > _TILE else given.size - start, given.dtype)
    call.copy(given, tile, start=start)
    return start + int(tile.numpy(copy=False).argmax())


@array_op(
    "reduce.count",
    "(values: T[]) -> (count: u32)",
    types=_TRUTHS,
    reference=np.count_nonzero,
    kernels=_COUNTING_KERNELS,
    limits="NaN is not zero.",
)
def count(values: Input, *, device: hr.DeviceLike = None) -> int:
    """How many values are true, or not zero."""
    call = Call(device, values)
    given = call.input(values, "`values`", _TRUTHS)
    return int(_finish(call, count_tiles(call, given, _cpu_run(given)), SUM))


@array_op(
    "reduce.any",
    "(values: T[]) -> (result: bool)",
    types=_TRUTHS,
    reference=np.any,
    kernels=[_look_for],
    sample=_nearly_constant,
    limits="False for an empty array. NaN is not zero.",
)
def any(values: Input, *, device: hr.DeviceLike = None) -> bool:
    """Whether some value is true, or not zero."""
    return _has(values, True, device)


@array_op(
    "reduce.all",
    "(values: T[]) -> (result: bool)",
    types=_TRUTHS,
    reference=np.all,
    kernels=[_look_for],
    sample=_nearly_constant,
    limits="True for an empty array. NaN is not zero.",
)
def all(values: Input, *, device: hr.DeviceLike = None) -> bool:
    """Whether every value is true, or not zero."""
    return not _has(values, False, device)
