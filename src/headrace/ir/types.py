"""The types of values and buffers."""

import struct
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import NamedTuple

from headrace.ir.fields import conform

MAX_ELEMENTS = 1 << 31
"""The longest buffer and the largest launch. Up to here a negative `i32` index, read as `u32`, is out of bounds."""
MAX_RANK = 3
"""Of an array that is indexed by axis, and of a launch."""
SUBGROUP_SIZE = 32
"""A subgroup is this many consecutive invocations of a workgroup, on every device."""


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
    I64 = "i64"
    F32 = "f32"
    F64 = "f64"

    @property
    def bits(self) -> int:
        return 1 if self is Scalar.BOOL else int(self[1:])

    @property
    def is_float(self) -> bool:
        return self[0] == "f"

    @property
    def is_integer(self) -> bool:
        return self[0] in "ui"

    @property
    def is_signed(self) -> bool:
        """Whether it is a signed integer."""
        return self[0] == "i"

    @property
    def unsigned(self) -> "Scalar":
        """The unsigned integer of a number's width."""
        return Scalar(f"u{self.bits}")

    @property
    def minimum(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @property
    def maximum(self) -> int:
        return self.minimum + (1 << self.bits) - 1

    def holds(self, value: object) -> bool:
        """Whether a Python value is one of this type, up to the rounding of a float."""
        if self is Scalar.BOOL or isinstance(value, bool):
            return self is Scalar.BOOL and isinstance(value, bool)
        if not self.is_float:
            return isinstance(value, int) and self.minimum <= value <= self.maximum
        try:
            return isinstance(value, int | float) and self.to_bits(value) >= 0
        except OverflowError:
            return False

    def to_bits(self, value: float) -> int:
        """The bits of a value that this type holds, as an unsigned integer."""
        if self.is_float:
            return int.from_bytes(struct.pack("<f" if self is Scalar.F32 else "<d", float(value)), "little")
        return int(value) & ((1 << self.bits) - 1)


class Access(Enum):
    IN = "In"
    """Read-only."""
    OUT = "Out"
    """Read-write."""


@dataclass(frozen=True, slots=True)
class Buffer:
    """An array whose length, and shape if that is asked for, are known only at run time."""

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
