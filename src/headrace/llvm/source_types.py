"""The types of the source, as the debug information gives them, and the evidence for the type of each value.

LLVM's own types are not enough: pointers have none, and a linker merges structs that have the same layout.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from headrace.llvm.code import Bytes, Kind, Numbers
from headrace.llvm.mangling import Language
from headrace.ops.arrays import Mask, Words

VOID = 0
"""The row of the type `void`, which also stands for a type that is missing or damaged."""
DEEPEST_TYPE = 64
"""A type that nests more structs, unions and arrays than this is `void`. So no type contains itself."""


class TypeKind(IntEnum):
    VOID = 0
    INTEGER = 1
    """Or an enum, or `_Bool`."""
    FLOAT = 2
    POINTER = 3
    ARRAY = 4
    """All of its dimensions at once."""
    STRUCT = 5
    UNION = 6
    FUNCTION = 7


@dataclass(frozen=True)
class SourceTypes:
    """One row per type, with typedefs and qualifiers looked through. After linking, no two are equal."""

    kind: Bytes
    name: Words
    """Of a struct or union, into `Typing.names`: its tag, else its typedef, else what declares it.

    That is a variable's name, or `outer.member`. The type of a member with no name has that of the outer struct.
    """
    size: Numbers
    """In bytes. It is 0 for an incomplete struct, and for an array of unknown length."""
    target: Words
    """What a pointer points to, an array holds, or a function returns. Of a generic struct, its first argument."""
    is_reference: Mask
    """Whether it is a pointer that the language keeps from being cast, or Rust's reference to a slice."""
    identity: Numbers
    """A digest of what C++ and Rust call a struct, with its scope and all that it is an instance of. Else 0."""


@dataclass(frozen=True)
class Members:
    """One row per member of a struct or union, in the order of owners and then of offsets.

    The members of a function type are its fixed parameters, each with its position as its offset.
    """

    owner: Words
    name: Words
    """Into `Typing.names`. An anonymous struct or union has the empty name."""
    type: Words
    bit_offset: Numbers
    bit_width: Numbers
    """Of a bit-field, else 0."""


class Layout(NamedTuple):
    """An LLVM type, as far as it can be compared with a type of the source."""

    size: int
    element_size: int
    """Of an array's innermost elements, else the same as `size`."""
    is_array: bool
    name: str | None
    """Of a struct or union that the compiler named: the tag or typedef, or `anon`."""
    members: frozenset[tuple[int, int, Kind]]
    """The offset, size and kind of each."""
    is_merged: bool
    """Its module came from a linker, so the name may be that of another struct with this layout."""


@dataclass(frozen=True)
class Evidence:
    """One row per row of `Code.values`."""

    declared: Words
    """The type of the function, or of the variable, that the value is the address of. Else `VOID`."""
    held: Words
    """In optimised code, the type of a variable that holds the value. Else `VOID`."""
    layout: Words
    """Into `Typing.layouts`: the LLVM type that a `LOCAL` holds or an `ADDRESS` indexes. Else `NONE`."""
    index_count: Words
    """Of an `ADDRESS`, with the constant ones."""
    unit: Words
    """The compile unit of a function's body, for each row of that body. Else `NONE`."""


@dataclass(frozen=True)
class Casts:
    """One row per struct or union that an explicit cast in a compile unit leads to."""

    unit: Words
    struct: Words


@dataclass(frozen=True)
class Typing:
    types: SourceTypes
    members: Members
    names: list[str]
    layouts: list[Layout]
    evidence: Evidence
    casts: Casts
    languages: list[Language]
    """Of each compile unit."""
    is_big_endian: bool

    def erased(self) -> "Typing":
        """The same rows with every type `void`, as in a program that has no debug information."""
        types = replace(self.types, kind=self.types.kind * 0, size=self.types.size * 0)
        evidence = replace(self.evidence, declared=self.evidence.declared * 0, held=self.evidence.held * 0)
        return replace(self, types=types, evidence=evidence)
