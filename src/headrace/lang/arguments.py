"""Checks the arguments of a launch against a kernel's parameters."""

import struct
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from headrace.backends import dlpack
from headrace.backends.device import DTYPES, ELEMENTS, Array, Span
from headrace.errors import InputError
from headrace.ir.types import Access, Buffer, Scalar, Type
from headrace.ir.validation import Signature
from headrace.lang.records import as_numbers

T = TypeVar("T")
Checked = Array | NDArray[Any] | int

_BUFFERS = (Array, np.ndarray)


class _Parameter(NamedTuple):
    name: str
    type: Type
    argument: int
    """The position of the argument that holds it, which for a field is the struct."""
    field: Callable[[object], object] | None
    role: str
    dtype: np.dtype[Any] | None
    """Of a buffer."""
    bits_of: Callable[[object], int] | None
    """Of a uniform."""


class Binder:
    """All that does not depend on the arguments is worked out once per kernel."""

    def __init__(self, entry: Signature) -> None:
        self._name = entry.name
        self._positions: dict[str, int] = {}
        self._parameters: list[_Parameter] = []
        for declared, kind in entry.parameters.items():
            name, _, field = declared.partition(".")
            position = self._positions.setdefault(name, len(self._positions))
            getter, role = attrgetter(field) if field else None, f"`{declared}` of `{entry.name}`"
            dtype = DTYPES[kind.element] if isinstance(kind, Buffer) else None
            bits_of = _encoder(kind, role) if isinstance(kind, Scalar) else None
            self._parameters.append(_Parameter(declared, kind, position, getter, role, dtype, bits_of))
        buffers = {at: each.type for at, each in enumerate(self._parameters) if isinstance(each.type, Buffer)}
        self.outputs = frozenset(position for position, kind in buffers.items() if kind.access is Access.OUT)
        """The positions of the `Out` buffers among the parameters."""

    def bind(self, arguments: Sequence[object], keywords: Mapping[str, object], *, in_place: bool) -> list[Checked]:
        """One buffer, or the bits of one uniform, per parameter of the entry."""
        if keywords or len(arguments) != len(self._positions):
            arguments = self._in_order(arguments, keywords)
        checked: list[Checked] = []
        memories: dict[int, object] = {}
        for position, (_, kind, argument, field, role, dtype, bits_of) in enumerate(self._parameters):
            value = arguments[argument]
            try:
                value = field(value) if field else value
            except AttributeError:
                raise InputError(f"{role} is missing from a {type(value).__name__}. Pass the struct.") from None
            if bits_of:
                checked.append(bits_of(value))
            elif isinstance(kind, Buffer):
                buffer = value if isinstance(value, _BUFFERS) and value.dtype is dtype else _buffer(value, kind, role)
                checked.append(buffer)
                memory = buffer.storage if isinstance(buffer, Array) else buffer
                if position in self.outputs and _is_read_only(memory):
                    raise InputError(f"{role} is an Out, but the array is read-only. Pass a writable one.")
                if buffer.size:
                    memories[position] = memory
        self._check_overlap(memories, in_place)
        return checked

    def _in_order(self, arguments: Sequence[object], keywords: Mapping[str, object]) -> list[object]:
        names = list(self._positions)
        if len(arguments) > len(names) or keywords.keys() != set(names[len(arguments) :]):
            got = ", ".join([f"{len(arguments)} positional argument(s)", *(f"`{name}`" for name in keywords)])
            raise InputError(f"`{self._name}` takes ({', '.join(names)}), but got {got}. Give each of them once.")
        return [*arguments, *(keywords[name] for name in names[len(arguments) :])]

    def _check_overlap(self, memories: dict[int, object], in_place: bool) -> None:
        if len(memories) < 2:
            return
        distinct = set(map(_owner, memories.values()))
        if len(distinct) == len(memories) and None not in distinct:
            return
        if None not in distinct:
            owners = {position: _owner(memory) for position, memory in memories.items()}
            counts = list(owners.values()).count
            memories = {position: memory for position, memory in memories.items() if counts(owners[position]) > 1}
        for (first, one), (second, other) in combinations(memories.items(), 2):
            writers = (first in self.outputs) + (second in self.outputs)
            if writers and overlap(one, other) and not (in_place and writers == 1 and identical(one, other)):
                names = f"`{self._parameters[first].name}` and {self._parameters[second].role}"
                raise InputError(f"{names} share memory, and one is an Out. Pass a copy.")


def adopt(value: T) -> T | Array | NDArray[Any]:
    """Another library's array in the same memory: a NumPy array on the host, or an `Array` on its GPU."""
    if value is None or isinstance(value, _BUFFERS):
        return value
    if dlpack.is_on_cuda(value):
        from headrace.backends.cuda import device

        return device.adopt(value)
    return dlpack.on_host(value) if hasattr(value, "__dlpack_device__") else value


def _encoder(kind: Scalar, role: str) -> Callable[[object], int]:
    """`_uniform` for one parameter, with a short cut for the plain Python values that are sure to fit."""
    if kind is Scalar.BOOL:
        return lambda value: int(value) if type(value) is bool else _uniform(value, kind, role)
    if kind.is_float:
        pack, largest = struct.Struct("<f" if kind is Scalar.F32 else "<d").pack, float(np.finfo(DTYPES[kind]).max)
        return lambda value: (
            int.from_bytes(pack(value), "little")
            if type(value) is float and abs(value) <= largest
            else _uniform(value, kind, role)
        )
    least, most, mask = kind.minimum, kind.maximum, (1 << kind.bits) - 1
    return lambda value: value & mask if type(value) is int and least <= value <= most else _uniform(value, kind, role)


def _uniform(value: object, kind: Scalar, role: str) -> int:
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, int | float) or not kind.holds(plain):
        shown = repr(plain) if isinstance(plain, int | float) else f"a {type(plain).__name__}"
        raise InputError(f"{role} is a {kind}, which cannot hold {shown}. Pass a value of that type.")
    return kind.to_bits(plain)


def _buffer(value: object, kind: Buffer, role: str) -> Array | NDArray[Any]:
    if isinstance(value, _BUFFERS) and ELEMENTS.get(value.dtype) is kind.element:
        return value
    if (adopted := as_numbers(value) if isinstance(value, np.ndarray) else adopt(value)) is not value:
        return _buffer(adopted, kind, role)
    wanted = DTYPES[kind.element]
    if not isinstance(value, _BUFFERS):
        raise InputError(f"{role} is a buffer, not a {type(value).__name__}. Pass a NumPy array of {wanted}.")
    raise InputError(f"{role} holds {wanted}, not {value.dtype}. Convert it with `.astype(np.{wanted})`.")


def _is_read_only(memory: object) -> bool:
    if isinstance(memory, np.ndarray):
        return not memory.flags.writeable
    return isinstance(memory, Span) and not memory.writeable


def _owner(memory: object) -> int | None:
    """Identifies the allocation, where that is known. Buffers in different allocations cannot overlap."""
    if isinstance(memory, Span):
        return None if memory.is_view else id(memory)
    if not isinstance(memory, np.ndarray):
        return id(memory)
    base = memory if memory.base is None else memory.base
    return id(base) if isinstance(base, np.ndarray) and base.flags.owndata else None


def overlap(one: object, other: object) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.shares_memory(one, other)
    if isinstance(one, Span) and isinstance(other, Span):
        return one.overlaps(other)
    return one is other


def identical(one: object, other: object) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return one.__array_interface__ == other.__array_interface__
    if isinstance(one, Span) and isinstance(other, Span):
        return (one.address, one.nbytes) == (other.address, other.nbytes)
    return one is other
