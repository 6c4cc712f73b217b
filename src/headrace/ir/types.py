"""The types of values and buffers."""

import struct
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import NamedTuple

from headrace.ir.fields import conform

MAX_ELEMENTS = 1 << 31
"""The longest buffer and the largest launch. Up to here a negative `i32` index, read as `u32`, is out of bounds."""


class Location(NamedTuple):
    file: str
    line: int


class Scalar(StrEnum):
    """`U8` exists only in buffers, and `BOOL` never does."""

    BOOL = "bool"
    U8 = "u8"
    U32 = "u32"
    I32 = "i32"
    U64 = "u64"
    F32 = "f32"

    @property
    def bits(self) -> int:
        return _BITS[self]

    @property
    def is_integer(self) -> bool:
        return self is not Scalar.BOOL and self is not Scalar.F32

    @property
    def minimum(self) -> int:
        return -(1 << 31) if self is Scalar.I32 else 0

    @property
    def maximum(self) -> int:
        return self.minimum + (1 << self.bits) - 1

    def holds(self, value: object) -> bool:
        """Whether a Python value is one of this type, up to the rounding of `f32`."""
        if self is Scalar.BOOL or isinstance(value, bool):
            return self is Scalar.BOOL and isinstance(value, bool)
        if self is not Scalar.F32:
            return isinstance(value, int) and self.minimum <= value <= self.maximum
        try:
            return isinstance(value, int | float) and bool(struct.pack("<f", float(value)))
        except OverflowError:
            return False

    def to_bits(self, value: float) -> int:
        """The bits of a value that this type holds, as an unsigned integer."""
        if self is Scalar.F32:
            return int.from_bytes(struct.pack("<f", value), "little")
        return int(value) & ((1 << self.bits) - 1)


_BITS = {Scalar.BOOL: 1, Scalar.U8: 8, Scalar.U32: 32, Scalar.I32: 32, Scalar.U64: 64, Scalar.F32: 32}


class Access(Enum):
    IN = "In"
    """Read-only."""
    OUT = "Out"
    """Read-write."""


@dataclass(frozen=True, slots=True)
class Buffer:
    """A flat array whose length is known only at run time."""

    element: Scalar
    access: Access

    def __post_init__(self) -> None:
        conform(self)

    @property
    def value_type(self) -> Scalar:
        """What a load gives and a store takes. A `u8` store keeps the low byte."""
        return Scalar.U32 if self.element is Scalar.U8 else self.element

    def __str__(self) -> str:
        return f"{self.access.value}[{self.element}]"


Type = Scalar | Buffer
