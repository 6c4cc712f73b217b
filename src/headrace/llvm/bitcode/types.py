"""A module's types, laid out in memory. A module has few, so Python reads them, and kernels get them as arrays."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.llvm.bitcode.layout import DataLayout, natural_alignment
from headrace.llvm.bitcode.records import CODE_BITS, END, Block, Records, Tag, UnreadableError, as_text
from headrace.llvm.code import Kind, field_key, signature_key
from headrace.ops.arrays import NONE

_COUNT, _VOID, _LABEL, _OPAQUE, _INTEGER, _ARRAY, _VECTOR, _METADATA = 1, 2, 5, 6, 7, 11, 12, 16
_LITERAL_STRUCT, _NAME, _STRUCT, _FUNCTION, _TOKEN, _POINTER, _TARGET = 18, 19, 20, 21, 22, 25, 26
_FLOAT_BITS = {3: 32, 4: 64, 10: 16, 13: 80, 14: 128, 15: 128, 23: 16}
_REGISTER_BITS = {17: 64, 24: 8192}
_LARGEST = 0xFFFFFFFF


class Shape(IntEnum):
    VOID = 0
    SCALAR = 1
    METADATA = 2
    """Or a label: an argument that is no value."""
    FUNCTION = 3
    VECTOR = 4
    ARRAY = 5
    STRUCT = 6
    UNION = 7
    SPLIT_ARRAY = 8
    """The packed struct that clang makes of an array to give it a tail of zeros."""


@hr.record
class Type:
    shape: hr.u32
    stride: hr.u32
    """The size with padding, as in an array."""
    count: hr.u32
    """Of elements, members or fixed parameters."""
    element: hr.u32
    """Or the first member, or a function's result."""
    field: hr.u32
    """The `field_key` of the scalar at its start, `NONE` in a union, and `NO_STRUCT` if it has no struct there."""
    key: hr.u32
    """The `field_key` of a struct's own member at offset 0."""
    first_member: hr.u32
    scalar_kind: hr.u32
    """The `Kind` of a vector's elements, or else its own."""


@hr.record
class Member:
    """Or a parameter."""

    type: hr.u32
    offset: hr.u32


@hr.struct
class TypeTable:
    all: hr.In[Type]
    members: hr.In[Member]
    pointer: hr.u32
    boolean: hr.u32
    void: hr.u32


NO_STRUCT = NONE - 1


class _Type(NamedTuple):
    shape: int
    kind: int
    identity: int
    """A hash of the structure, which is the same in every unit."""
    size: int = 0
    stride: int = 0
    alignment: int = 1
    bits: int = 0
    length: int = 0
    element: int = 0
    field: int = NO_STRUCT
    first_member: int = 0


def _round_up(size: int, alignment: int) -> int:
    return min(-(-size // alignment) * alignment, _LARGEST)


def _sized(shape: Shape, kind: Kind, identity: int, bits: int, alignment: int) -> _Type:
    size = min((bits + 7) // 8, _LARGEST)
    return _Type(shape, kind, identity, size, _round_up(size, alignment), alignment, bits)


class Types:
    def __init__(self, records: Records) -> None:
        self.layout = DataLayout("".join(records.texts(Tag.DATA_LAYOUT)))
        self.entries: list[_Type] = []
        self.members: list[tuple[int, int]] = []
        """The fields of each `Member`."""
        self.names: dict[int, str] = {}
        """Of the structs that have one, by their numbers."""
        try:
            self._read(records)
        except IndexError:
            raise UnreadableError("its table of types is damaged") from None
        pointer, boolean, void = self._find(_POINTER, [0]), self._find(_INTEGER, [1]), self._find(_VOID, [])
        columns = _Type._make(zip(*self.entries, strict=True))
        self.kind, self.size = np.array(columns.kind, np.uint8), np.array(columns.size, np.uint32)
        rows = hr.records(
            Type,
            shape=columns.shape,
            stride=columns.stride,
            count=columns.length,
            element=columns.element,
            field=columns.field,
            key=[field_key(each.identity, 0) for each in self.entries],
            first_member=columns.first_member,
            scalar_kind=np.where(np.equal(columns.shape, Shape.VECTOR), self.kind.take(columns.element), self.kind),
        )
        self.table = TypeTable(rows, np.array(self.members, Member), pointer, boolean, void)

    def function(self, number: int) -> _Type:
        if number >= len(self.entries) or self.entries[number].shape != Shape.FUNCTION:
            raise UnreadableError("a function has no function type")
        return self.entries[number]

    def _read(self, records: Records) -> None:
        """A type names only earlier ones, or an `IndexError` says that it is damaged. So none contains itself."""
        chosen, name = records.tags >> CODE_BITS == Block.TYPES.value, ""
        for code, fields in zip((records.tags[chosen] & END).tolist(), records.lists(chosen), strict=True):
            if code == _NAME:
                name = as_text(fields)
            elif code not in (_COUNT, END):
                if code == _STRUCT and name:
                    self.names[len(self.entries)] = name
                self.entries.append(self._make(code, fields, name))
                name = ""

    def _make(self, code: int, fields: list[int], name: str) -> _Type:
        layout = self.layout
        if code == _FUNCTION:
            return self._function(fields[1], fields[2:])
        if code == _ARRAY:
            length, element = min(fields[0], _LARGEST), self.entries[fields[1]]
            size, identity = min(length * element.stride, _LARGEST), hash((code, length, element.identity))
            shape, kind = Shape.ARRAY, Kind.AGGREGATE
            return _Type(shape, kind, identity, size, size, element.alignment, 0, length, fields[1], element.field)
        if code in (_STRUCT, _LITERAL_STRUCT):
            return self._struct(self._struct_shape(code, fields, name), bool(fields[0]), fields[1:])
        if code == _INTEGER:
            bits = fields[0]
            return _sized(Shape.SCALAR, Kind.INTEGER, hash((code, bits)), bits, layout.integer_alignment(bits))
        if code == _POINTER:
            size, alignment = layout.pointer(fields[0])
            return _sized(Shape.SCALAR, Kind.POINTER, code, 8 * size, alignment)
        if code == _VECTOR:
            length, element = min(fields[0], _LARGEST), self.entries[fields[1]]
            bits, identity = min(length * element.bits, _LARGEST), hash((code, length, element.identity))
            vector = _sized(
                Shape.VECTOR, Kind.VECTOR, identity, bits, layout.vectors.get(bits, natural_alignment(bits))
            )
            return vector._replace(length=length, element=fields[1])
        if bits := _FLOAT_BITS.get(code, 0):
            return _sized(Shape.SCALAR, Kind.FLOAT, code, bits, layout.floats.get(bits, natural_alignment(bits)))
        if bits := _REGISTER_BITS.get(code, 0):
            return _sized(Shape.SCALAR, Kind.VECTOR, code, bits, min(bits // 8, 64))
        if code in (_OPAQUE, _TOKEN, _TARGET):
            return _Type(Shape.SCALAR, Kind.AGGREGATE, code)
        if code in (_VOID, _LABEL, _METADATA):
            return _Type(Shape.VOID if code == _VOID else Shape.METADATA, Kind.VOID, code)
        raise UnreadableError(f"it has a type record of the unknown kind {code}")

    def _function(self, result: int, parameters: list[int]) -> _Type:
        identity = signature_key((self.entries[each].kind, self.entries[each].size) for each in (result, *parameters))
        first = len(self.members)
        self.members += [(each, 0) for each in parameters]
        return _Type(Shape.FUNCTION, Kind.VOID, identity, 0, 0, 1, 0, len(parameters), result, NONE, first)

    def _struct_shape(self, code: int, fields: list[int], name: str) -> Shape:
        if code == _STRUCT:
            return Shape.UNION if name.startswith("union.") else Shape.STRUCT
        if fields[0] and len(fields) > 2 and (tail := self.entries[fields[-1]]).shape == Shape.ARRAY:
            head = self.entries[fields[1]]
            is_two_arrays = len(fields) == 3 and head.shape == Shape.ARRAY and head.element == tail.element
            if is_two_arrays or set(fields[1:-1]) == {tail.element}:
                return Shape.SPLIT_ARRAY
        return Shape.STRUCT

    def _struct(self, shape: Shape, is_packed: bool, members: list[int]) -> _Type:
        first, size, alignment = len(self.members), 0, 1
        parts = [self.entries[each] for each in members]
        for member, part in zip(members, parts, strict=True):
            if not is_packed:
                size, alignment = _round_up(size, part.alignment), max(alignment, part.alignment)
            self.members.append((member, size))
            size = min(size + part.stride, _LARGEST)
        size = _round_up(size, alignment)
        alignment = 1 if is_packed else max(alignment, self.layout.struct_alignment)
        stride = _round_up(size, alignment)
        field = parts[0].field if parts and shape != Shape.UNION else NONE
        identity = hash((_STRUCT, is_packed, *[part.identity for part in parts]))
        if shape == Shape.SPLIT_ARRAY:
            item = self.entries[parts[-1].element]
            identity = hash((_ARRAY, size // max(item.stride, 1), item.identity))
        if field == NO_STRUCT and shape == Shape.STRUCT:
            field = field_key(identity, 0)
        element = members[0] if members else 0
        return _Type(shape, Kind.AGGREGATE, identity, size, stride, alignment, 0, len(members), element, field, first)

    def _find(self, code: int, fields: list[int]) -> int:
        """A type that instructions give without naming it. It is added if the module has none."""
        wanted = self._make(code, fields, "")
        if wanted not in self.entries:
            self.entries.append(wanted)
        return self.entries.index(wanted)
