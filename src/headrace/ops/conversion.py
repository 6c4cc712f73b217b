"""Brings what a caller gave into a kernel's types, where that changes no value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.backends.device import DTYPES, Array
from headrace.errors import InputError
from headrace.ir.types import Scalar

Values = NDArray[Any] | Array

DTYPE_OF = DTYPES | {Scalar.BOOL: np.dtype(np.bool_)}
KIND_OF = {dtype: kind for kind, dtype in DTYPE_OF.items()}


def convert(given: Sequence[object], roles: Sequence[str], types: Sequence[Scalar]) -> tuple[Scalar, list[Values]]:
    """Arguments that must have one type: that of an array among them if it will do, else the first that holds all.

    Resident bytes and masks come back as they are, for the caller to widen on their device.
    """
    if typed_alike := _typed_alike(given, types):
        return typed_alike
    arrays = [_as_array(value, role) for value, role in zip(given, roles, strict=True)]
    is_typed = [isinstance(value, np.ndarray | np.generic | Array) for value in given]
    own = [KIND_OF.get(array.dtype) for array, typed in zip(arrays, is_typed, strict=True) if typed]
    own += [Scalar.BOOL] * all(array.dtype == np.bool_ for array in arrays)
    has_floats = any(array.dtype.kind == "f" and array.size for array in arrays)
    others = [kind for kind in types if (kind is Scalar.F32) == has_floats or len(types) == 1]
    if any(typed and array.dtype.kind == "i" for array, typed in zip(arrays, is_typed, strict=True)):
        # Whether a signed array stays signed should not depend on its values.
        others.sort(key=lambda kind: kind is not Scalar.I32)
    for kind in [kind for kind in types if kind in own] or others:
        converted = [_exactly(array, kind, may_round=not typed) for array, typed in zip(arrays, is_typed, strict=True)]
        if all(each is not None for each in converted):
            return kind, [each for each in converted if each is not None]
    found = ", ".join(f"{role} holds {array.dtype}" for role, array in zip(roles, arrays, strict=True))
    wanted = " or ".join(str(DTYPE_OF[kind]) for kind in types)
    if any(isinstance(array, Array) for array in arrays):
        wanted += " (a resident array is converted only from bool or uint8)"
    raise InputError(
        f"{found}, but the values must be{' all' * (len(arrays) > 1)} {wanted}, or fit that unchanged. Convert them."
    )


def _typed_alike(given: Sequence[Any], types: Sequence[Scalar]) -> tuple[Scalar, list[Values]] | None:
    """The usual case, which on a GPU would otherwise cost more than most kernels: plain arrays of one fitting type."""
    kinds = {
        KIND_OF.get(value.dtype) if type(value) is np.ndarray or isinstance(value, Array) else None for value in given
    }
    return (kind, list(given)) if len(kinds) == 1 and (kind := kinds.pop()) and kind in types else None


def _as_array(value: object, role: str) -> Values:
    if isinstance(value, Array):
        return value
    try:
        array = np.frombuffer(value, np.uint8) if isinstance(value, bytes | bytearray) else np.asarray(value)
        if isinstance(value, list | tuple) and array.dtype == np.float64:
            exact = np.array(value, object)
            # NumPy rounds a list of integers to floats if some need `uint64` and others do not.
            if all(isinstance(each, int | np.integer) for each in exact.flat):
                return exact.astype(np.uint64)
        return array
    except (ValueError, OverflowError):
        raise InputError(
            f"{role} is no array of numbers. Give rows of equal length, whose values fit one type."
        ) from None


def _exactly(array: Values, kind: Scalar, *, may_round: bool) -> Values | None:
    """A Python float may be rounded to `f32`, as a literal is; the values of an array may not."""
    if array.dtype == DTYPE_OF[kind] or (isinstance(array, Array) and array.dtype.itemsize == 1 and kind.bits >= 32):
        return array
    if isinstance(array, Array) or array.dtype.kind not in "biuf":
        return None
    if kind is Scalar.F32:
        with np.errstate(over="ignore"):
            rounded = array.astype(np.float32)
        return rounded if may_round or np.array_equal(rounded, array, equal_nan=True) else None
    fits = not array.size or (
        array.dtype.kind != "f" and kind.minimum <= int(array.min()) and int(array.max()) <= kind.maximum
    )
    return array.astype(DTYPE_OF[kind]) if fits else None
