"""Reductions of a whole array to one Python number. Their names hide Python's own in this module."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.errors import InputError
from headrace.ir.types import Scalar
from headrace.lang.generic import T, kernels
from headrace.ops.arrays import NONE
from headrace.ops.call import ELEMENTS, NUMBERS, Call, Input
from headrace.ops.conversion import KIND_OF
from headrace.ops.declaration import array_op
from headrace.ops.samples import Draw
from headrace.ops.scan import addends, exact_dtype
from headrace.ops.selection import COUNT_KERNELS, count_tiles
from headrace.ops.tiles import LANES, MAX, MIN, SUM, fold_kernels, fold_tiles, is_unordered

_TILE = LANES * 64
_TRUTHS = (Scalar.BOOL, *ELEMENTS)
_COUNTING_KERNELS = (*COUNT_KERNELS, *(dict.fromkeys(ELEMENTS, each[Scalar.U32]) for each in fold_kernels(SUM)))
_EXTREME_LIMITS = "Refuses an empty array. A NaN among the values is the result."


@kernels(NUMBERS, workgroup_size=LANES)
def _find_in_tile(values: hr.In[T], wanted: hr.In[T], tile: hr.In[hr.u32], first: hr.Out[hr.u32]) -> None:
    """One invocation tests one value of the tile."""
    index = tile[0] * _TILE + hr.global_id()
    if index < len(values) and index < hr.atomic_load(first, 0):
        value = values[index]
        if is_unordered(value) if is_unordered(wanted[0]) else value == wanted[0]:
            hr.atomic_min(first, 0, index)


def _levels(call: Call, values: hr.Array, operation: int) -> list[hr.Array]:
    """The values, the folds of their tiles, the folds of those, and so on up to one value."""
    levels = [values, fold_tiles(call, values, _TILE, operation)]
    while levels[-1].size > 1:
        levels.append(fold_tiles(call, levels[-1], _TILE, operation))
    return levels


def _fold(call: Call, values: hr.Array, operation: int) -> Any:
    return call.read(_levels(call, values, operation)[-1]).item()


def _nonempty(call: Call, values: Input) -> hr.Array:
    if not (given := call.input(values, "`values`", NUMBERS)).size:
        raise InputError("`values` is empty, so it has no smallest or largest value. Give at least one.")
    return given


def _nonzero(call: Call, values: hr.Array) -> int:
    return int(_fold(call, count_tiles(call, values), SUM))


def _has(values: Input, truth: bool, device: hr.DeviceLike) -> bool:
    """The start of an array usually settles it, so a long one is tried there first."""
    call = Call(device, values)
    given = call.input(values, "`values`", _TRUTHS)
    for part in [given.view((_TILE,)), given] if given.size > _TILE else [given]:
        if _nonzero(call, part) != (0 if truth else part.size):
            return True
    return False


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
    call = Call(device, values)
    return _fold(call, call.input(values, "`values`", NUMBERS), SUM)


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
    call = Call(device, values)
    return _fold(call, _nonempty(call, values), MIN)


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
    call = Call(device, values)
    return _fold(call, _nonempty(call, values), MAX)


@array_op(
    "reduce.argmax",
    "(values: T[]) -> (index: u32)",
    types=NUMBERS,
    reference=np.argmax,
    kernels=[*fold_kernels(MAX), _find_in_tile],
    sample=_some_values,
    limits="Refuses an empty array. A NaN counts as the largest value.",
)
def argmax(values: Input, *, device: hr.DeviceLike = None) -> int:
    """The first index of the largest value."""
    call = Call(device, values)
    *levels, largest = _levels(call, _nonempty(call, values), MAX)
    # Where the largest value first stands in one level names the only tile to search in the level below.
    first, find = call.scratch(1, fill=0), _find_in_tile[KIND_OF[largest.dtype]]
    for level in reversed(levels):
        tile, first = first, call.scratch(1, fill=NONE)
        call.launch(find, level, largest, tile, first, threads=_TILE if level.size > _TILE else level.size)
    return int(call.read(first)[0])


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
    return _nonzero(call, call.input(values, "`values`", _TRUTHS))


@array_op(
    "reduce.any",
    "(values: T[]) -> (result: bool)",
    types=_TRUTHS,
    reference=np.any,
    kernels=_COUNTING_KERNELS,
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
    kernels=_COUNTING_KERNELS,
    sample=_nearly_constant,
    limits="True for an empty array. NaN is not zero.",
)
def all(values: Input, *, device: hr.DeviceLike = None) -> bool:
    """Whether every value is true, or not zero."""
    return not _has(values, False, device)
