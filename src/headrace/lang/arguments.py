"""Checks the arguments of a launch against a kernel's parameters."""

import operator
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.backends.device import DTYPES, ELEMENTS, Array
from headrace.errors import InputError
from headrace.ir.nodes import Function
from headrace.ir.types import Access, Buffer, Scalar

Checked = Array | NDArray[Any] | int


def bind(
    entry: Function, arguments: Sequence[object], keywords: Mapping[str, object], *, in_place: bool
) -> list[Checked]:
    """One buffer, or the bits of one uniform, per parameter of the entry."""
    names = list(dict.fromkeys(parameter.name.partition(".")[0] for parameter in entry.parameters))
    given = dict(zip(names, arguments, strict=False)) | dict(keywords)
    if len(arguments) + len(keywords) != len(names) or given.keys() != set(names):
        raise InputError(
            f"`{entry.name}` takes ({', '.join(names)}), but got {len(arguments) + len(keywords)} argument(s). "
            "Give each of them once."
        )
    checked: list[Checked] = []
    buffers = []
    for parameter in entry.parameters:
        role = f"`{parameter.name}` of `{entry.name}`"
        name, _, field = parameter.name.partition(".")
        try:
            value = operator.attrgetter(field)(given[name]) if field else given[name]
        except AttributeError:
            raise InputError(f"{role} is missing from a {type(given[name]).__name__}. Pass the struct.") from None
        if isinstance(parameter.type, Buffer):
            checked.append(buffer := _buffer(value, parameter.type, role))
            buffers.append((parameter.name, parameter.type.access is Access.OUT, buffer))
        else:
            checked.append(_uniform(value, parameter.type, role))
    for (name, writes, first), (other, other_writes, second) in combinations(buffers, 2):
        if (writes or other_writes) and _overlap(first, second) and not (in_place and _identical(first, second)):
            raise InputError(f"`{name}` and `{other}` of `{entry.name}` share memory, and one is an Out. Pass a copy.")
    return checked


def _uniform(value: object, kind: Scalar, role: str) -> int:
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, int | float) or not kind.holds(plain):
        shown = repr(plain) if isinstance(plain, int | float) else f"a {type(plain).__name__}"
        raise InputError(f"{role} is a {kind}, which cannot hold {shown}. Pass a value of that type.")
    return kind.to_bits(plain)


def _buffer(value: object, kind: Buffer, role: str) -> Array | NDArray[Any]:
    wanted = DTYPES[kind.element]
    if not isinstance(value, Array | np.ndarray):
        raise InputError(f"{role} is a buffer, not a {type(value).__name__}. Pass a NumPy array of {wanted}.")
    if ELEMENTS.get(value.dtype) is not kind.element:
        raise InputError(f"{role} holds {wanted}, not {value.dtype}. Convert it with `.astype(np.{wanted})`.")
    memory = _memory(value)
    if kind.access is Access.OUT and isinstance(memory, np.ndarray):
        if not memory.flags.writeable:
            raise InputError(f"{role} is an Out, but the array is read-only. Pass a writable one.")
        if not (memory.flags.c_contiguous and memory.flags.aligned):
            raise InputError(f"{role} is an Out, but the array is strided or unaligned. Pass a contiguous one.")
    return value


def _memory(buffer: Array | NDArray[Any]) -> object:
    return buffer.storage if isinstance(buffer, Array) else buffer


def _overlap(first: Array | NDArray[Any], second: Array | NDArray[Any]) -> bool:
    one, other = _memory(first), _memory(second)
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.shares_memory(one, other)
    return one is other and first.size > 0


def _identical(first: Array | NDArray[Any], second: Array | NDArray[Any]) -> bool:
    one, other = _memory(first), _memory(second)
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return one.__array_interface__ == other.__array_interface__
    return one is other
