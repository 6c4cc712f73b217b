"""Records: rows with named fields, which lie side by side in an ordinary buffer."""

import inspect
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace.backends.device import DTYPES
from headrace.errors import InputError
from headrace.ir.types import Scalar
from headrace.lang.types import RECORD, Record, scalar_of

T = TypeVar("T")


@dataclass_transform()
def record(cls: type[T]) -> type[T]:
    """Declares the element of an `In`, `Out` or `Vector`. The class also serves as a structured NumPy dtype."""
    fields = inspect.get_annotations(cls, eval_str=True)
    element, *others = {scalar_of(each) for each in fields.values()} or {None}
    if others or element is None or element is Scalar.BOOL:
        raise InputError(f"The fields of `{cls.__name__}` need one type of number. Make each `hr.u32`, for instance.")
    setattr(cls, RECORD, Record(cls.__name__, element, tuple(fields)))
    cls.dtype = np.dtype([(name, DTYPES[element]) for name in fields])  # type: ignore[attr-defined]
    return cls


def records(cls: type, /, **columns: ArrayLike) -> NDArray[Any]:
    """An array of records with these columns. A number fills its column, and any other field is zero."""
    rows: NDArray[Any] = np.zeros(np.broadcast(*columns.values()).shape or 1, cls)
    for name, column in columns.items():
        rows[name] = column
    return rows


def as_numbers(array: NDArray[Any]) -> NDArray[Any]:
    """An array of records as a matrix in the same memory, with a column for each field. Any other array as it is."""
    dtype = array.dtype
    if not dtype.names or any(dtype[name] != dtype[0] for name in dtype.names):
        return array
    return (
        array.view((dtype[0], (len(dtype.names),))) if len(dtype.names) * dtype[0].itemsize == dtype.itemsize else array
    )
