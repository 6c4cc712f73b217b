"""Array types, and the checks that public functions make on arrays."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace.errors import InputError, LimitError
from headrace.ir.types import MAX_ELEMENTS

Words = NDArray[np.uint32]
Mask = NDArray[np.bool_]
Integers = NDArray[np.integer[Any]]
Element = TypeVar("Element", bound=np.generic)

NONE = 0xFFFFFFFF
"""In an array of indices: no index."""


def integers(values: object, role: str, *, columns: int | None = None) -> Integers:
    """A list or array of integers as a flat array, or as one with that many columns."""
    shape = "a flat list of integers" if columns is None else f"a list of rows of {columns} integers"
    try:
        array = np.asarray(list(values) if isinstance(values, set | frozenset) else values)
    except ValueError:
        raise InputError(f"{role} has rows of different lengths. Give {shape}.") from None
    tail = () if columns is None else (columns,)
    if array.ndim and not len(array):
        return np.empty((0, *tail), np.uint32)
    if not array.ndim or array.shape[1:] != tail or array.dtype.kind not in "iu":
        raise InputError(f"{role} holds {array.dtype} values in the shape {array.shape}. Give {shape}.")
    return array


def indices(values: object, limit: int, role: str, *, columns: int | None = None) -> Words:
    """Integers from 0 up to `limit`, as `uint32`."""
    array = integers(values, role, columns=columns)
    if array.size and ((array.dtype.kind == "i" and array.min() < 0) or array.max() >= limit):
        place = np.argwhere((array < 0) | (array >= limit))[0]
        raise InputError(f"{role}, row {place[0]}: {array[tuple(place)]} is out of range. {range_advice(limit)}")
    return array.astype(np.uint32, copy=False)


def one_index(value: object, limit: int, role: str) -> int:
    return int(indices([value], limit, role)[0])


def range_advice(limit: int) -> str:
    return f"Use a value from 0 to {limit - 1}." if limit else "There is nothing to refer to, so remove it."


def whole_number(value: object, role: str, *, least: int = 0) -> int:
    if not isinstance(value, int | np.integer) or isinstance(value, bool) or value < least:
        raise InputError(f"{role} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def check_count(count: int, what: str) -> None:
    if count >= MAX_ELEMENTS:
        raise LimitError(f"{count:,} {what} are past the limit of {MAX_ELEMENTS - 1:,}. Split the input.")


def starts_of(counts: ArrayLike, what: str = "rows") -> Words:
    """Where each of several consecutive runs starts, and last of all where they end."""
    counts = np.asarray(counts)
    check_count(int(counts.sum(dtype=np.float64)), what)
    starts = np.zeros(len(counts) + 1, np.uint32)
    np.cumsum(counts, dtype=np.uint32, out=starts[1:])
    return starts


def owners(starts: Words) -> Words:
    """The run that each element belongs to."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.uint32), np.diff(starts))


def ranges(first: Integers, last: Integers, what: str = "rows") -> tuple[Words, Words]:
    """Every number from each `first` up to its `last`, and the index of its range."""
    counts = np.maximum(last, first) - first
    starts = starts_of(counts, what)
    which = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
    return (first.astype(np.uint32) - starts[:-1]).take(which) + np.arange(len(which), dtype=np.uint32), which


def mask_of(members: Integers, count: int) -> Mask:
    mask = np.zeros(count, np.bool_)
    mask[members] = True
    return mask


def where(mask: Mask) -> Words:
    return np.flatnonzero(mask).astype(np.uint32)


def lookup(column: NDArray[Element], rows: Words, default: float) -> NDArray[Element]:
    """`column[rows]`, with `default` where a row is `NONE`. Any other row outside the column is an `IndexError`."""
    is_none = rows == NONE
    if not is_none.any():
        return column.take(rows)
    if is_none.all():
        return np.full(rows.shape, default, column.dtype)
    found: NDArray[Element] = column.take(rows * ~is_none)
    np.putmask(found, is_none, column.dtype.type(default))
    return found
