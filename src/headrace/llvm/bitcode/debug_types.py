"""The types in a module's debug information. One that is damaged becomes `void`."""

import zlib
from collections.abc import Callable
from enum import IntEnum

import numpy as np

from headrace.llvm.bitcode.debug import Strings
from headrace.llvm.bitcode.nodes import Nodes
from headrace.llvm.bitcode.records import Tag
from headrace.llvm.code import Numbers
from headrace.llvm.columns import filtered, stacked
from headrace.llvm.source_types import DEEPEST_TYPE, VOID, Members, SourceTypes, TypeKind
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import distinct_values


class _Dwarf(IntEnum):
    """The tags of the DWARF standard."""

    ARRAY = 0x01
    CLASS = 0x02
    ENUM = 0x04
    MEMBER = 0x0D
    POINTER = 0x0F
    REFERENCE = 0x10
    STRUCT = 0x13
    TYPEDEF = 0x16
    UNION = 0x17
    INHERITANCE = 0x1C
    BASE = 0x24
    CONST = 0x26
    VARIANTS = 0x33
    VOLATILE = 0x35
    RESTRICT = 0x37
    RVALUE_REFERENCE = 0x42
    ATOMIC = 0x47


_KINDS = {
    _Dwarf.BASE: TypeKind.INTEGER,
    _Dwarf.ENUM: TypeKind.INTEGER,
    _Dwarf.POINTER: TypeKind.POINTER,
    _Dwarf.REFERENCE: TypeKind.POINTER,
    _Dwarf.RVALUE_REFERENCE: TypeKind.POINTER,
    _Dwarf.ARRAY: TypeKind.ARRAY,
    _Dwarf.STRUCT: TypeKind.STRUCT,
    _Dwarf.CLASS: TypeKind.STRUCT,
    _Dwarf.UNION: TypeKind.UNION,
}
_QUALIFIERS = (_Dwarf.CONST, _Dwarf.VOLATILE, _Dwarf.RESTRICT, _Dwarf.ATOMIC)
_FLOAT_ENCODINGS = (3, 4)
_DECLARATION, _STATIC, _BIT_FIELD = 1 << 2, 1 << 12, 1 << 19

# The positions of fields in the records of types, which LLVM's BitcodeWriter.cpp defines.
_DWARF_TAG, _NAME, _BASE, _SIZE, _OFFSET, _FLAGS, _ELEMENTS = 1, 2, 6, 7, 9, 10, 11
_BASIC_SIZE, _BASIC_ENCODING, _SIGNATURE = 3, 5, 2
_TEMPLATE_ARGUMENTS, _IDENTIFIER, _ARGUMENT_TYPE = 14, 15, 2
_VARIABLE_TYPES = {Tag.LOCAL_VARIABLE: 5, Tag.GLOBAL_VARIABLE: 6}


class DebugTypes:
    """Row 0 of each column here is the null record, and the others are the records of types, typedefs and members."""

    def __init__(self, nodes: Nodes, constants: Numbers, strings: Strings) -> None:
        """`constants` has the number of each row of the module."""
        self._nodes, self._constants = nodes, constants
        found = nodes.having(Tag.BASIC_TYPE, Tag.DERIVED_TYPE, Tag.COMPOSITE_TYPE, Tag.FUNCTION_TYPE)
        self._records = records = np.append(np.uint32(nodes.null), found)
        self._row_of = np.zeros(len(nodes.tags), np.uint32)
        self._row_of[records] = np.arange(len(records))
        is_basic, is_function = (nodes.tags[records] == each.value for each in (Tag.BASIC_TYPE, Tag.FUNCTION_TYPE))
        self._dwarf = np.where(is_function, 0, nodes.field(records, _DWARF_TAG))
        self._base = np.where(is_basic, 0, self._row_of[nodes.reference(records, _BASE)])
        signatures = nodes.reference(records[is_function], _SIGNATURE)
        self._base[is_function] = self._row_of[nodes.reference(signatures, 0)]

        kind = np.select([self._dwarf == tag for tag in _KINDS], list(_KINDS.values())).astype(np.uint8)
        kind[is_basic & np.isin(nodes.field(records, _BASIC_ENCODING), _FLOAT_ENCODINGS)] = TypeKind.FLOAT
        kind[is_function] = TypeKind.FUNCTION
        rows = np.append(np.uint32(0), where(kind != TypeKind.VOID))
        self._type_of = np.zeros(len(records), np.uint32)
        self._type_of[rows] = np.arange(len(rows))
        self._type_of = self._type_of[self._through(_Dwarf.TYPEDEF)]

        self._is_struct = (kind == TypeKind.STRUCT) | (kind == TypeKind.UNION)
        structs = where(self._is_struct)
        owners, members = self._elements(structs, structs)
        # An enum of Rust is a union of its variants.
        is_enum = self._dwarf[members] == _Dwarf.VARIANTS
        kind[owners[is_enum]] = TypeKind.UNION
        owners, members = np.hstack([[owners, members], self._elements(owners[is_enum], members[is_enum])])
        is_member = np.isin(self._dwarf[members], (_Dwarf.MEMBER, _Dwarf.INHERITANCE))
        is_member &= nodes.field(records[members], _FLAGS) & _STATIC == 0
        owners, members = owners[is_member], members[is_member]
        first = nodes.reference(nodes.reference(records[structs], _TEMPLATE_ARGUMENTS), 0)
        is_type = nodes.tags[first] == Tag.TEMPLATE_TYPE.value
        self._base[structs] = self._row_of[nodes.reference(first, _ARGUMENT_TYPE)] * is_type
        offsets = self._bits(records[members], _OFFSET)
        order = np.lexsort([offsets, owners])
        owners, members, offsets = owners[order], members[order], offsets[order]

        self.names, name = self._names(owners, members, strings.decoded)
        bits = self._bits(records, np.where(is_basic, _BASIC_SIZE, _SIZE).astype(np.uint32))
        # A class of C++ may have its size even where another unit defines it.
        bits[structs[nodes.field(records[structs], _FLAGS) & _DECLARATION != 0]] = 0
        widths = np.where(nodes.field(records[members], _FLAGS) & _BIT_FIELD != 0, bits[members], 0)
        # Only Rust names its pointers: `*const T`, `&T` or `Box<T>`. A reference to a slice is a struct.
        initial = strings.initials(nodes.string(records, _NAME))
        is_reference = np.isin(self._dwarf, (_Dwarf.REFERENCE, _Dwarf.RVALUE_REFERENCE)) | (initial == ord("&"))
        is_reference |= (self._dwarf == _Dwarf.POINTER) & (initial == ord("a"))
        targets = self._type_of[self._base[rows]]
        identity, identifiers = np.zeros(len(records), np.int64), nodes.string(records[structs], _IDENTIFIER)
        identity[structs[identifiers != NONE]] = list(map(zlib.crc32, strings.raw(identifiers[identifiers != NONE])))
        self.types = SourceTypes(kind[rows], name[rows], bits[rows] // 8, targets, is_reference[rows], identity[rows])
        named = Members(self._type_of[owners], name[members], self._type_of[self._base[members]], offsets, widths)
        every = stacked([named, self._parameters(where(is_function), signatures)])
        self.members = filtered(every, np.argsort(every.owner, kind="stable"))
        self.types.kind[_nests_too_deeply(self.types, self.members)] = TypeKind.VOID

    def of_variables(self, records: Words) -> Words:
        """The type of each variable, or of each function."""
        return self._type_of[self._row_of[self._declared_types(records)]]

    def struct_under(self, records: Words) -> Words:
        """The struct or union that each type is made from by pointers and arrays, or `VOID`."""
        rows = self._through(_Dwarf.TYPEDEF, _Dwarf.POINTER, _Dwarf.ARRAY)[self._row_of[records]]
        return np.where(self._is_struct[rows], self._type_of[rows], np.uint32(VOID))

    def _elements(self, owners: Words, composites: Words) -> Words:
        """The rows of the elements of each composite, after that of its owner."""
        position, items = self._nodes.items(self._nodes.reference(self._records[composites], _ELEMENTS))
        return np.stack([owners[position], self._row_of[items]])

    def _parameters(self, functions: Words, signatures: Words) -> Members:
        """A signature lists the result, then the parameters, and for `...` a null."""
        function, items = self._nodes.items(signatures)
        position = np.arange(len(items)) - np.searchsorted(function, function) - 1
        chosen = np.flatnonzero((position >= 0) & (items != self._nodes.null))
        owner, types = self._type_of[functions[function[chosen]]], self._type_of[self._row_of[items[chosen]]]
        return Members(owner, np.full_like(owner, NONE), types, position[chosen], np.zeros_like(chosen))

    def _declared_types(self, records: Words) -> Words:
        is_local = self._nodes.tags[records] == Tag.LOCAL_VARIABLE.value
        # A function's record has its type where a global variable's has.
        local, other = _VARIABLE_TYPES.values()
        return self._nodes.reference(records, np.where(is_local, local, other).astype(np.uint32))

    def _through(self, *tags: _Dwarf) -> Words:
        """For each row, the first in its chain of base types that is no qualifier and has none of these tags."""
        is_passed = np.isin(self._dwarf, (*_QUALIFIERS, *tags))
        rows = np.where(is_passed, self._base, np.arange(len(is_passed), dtype=np.uint32))
        for _ in range(len(rows).bit_length()):
            rows = rows[rows]
        return np.where(is_passed[rows], np.uint32(0), rows)

    def _bits(self, records: Words, position: int | Words) -> Numbers:
        """A size or an offset. From LLVM 21 on, a flag in the first field says that it is a constant in a node."""
        nodes = self._nodes
        flag = np.where(nodes.tags[records] == Tag.COMPOSITE_TYPE.value, 4, 2)
        wrapped = nodes.reference(records, position)
        row = nodes.field(wrapped, 1)
        is_constant = (nodes.tags[wrapped] == Tag.WRAPPED_VALUE.value) & (row < len(self._constants))
        in_node = np.where(is_constant, self._constants[row * is_constant], 0).clip(0, 1 << 48)
        return np.where(nodes.field(records, 0) & flag != 0, in_node, nodes.field(records, position))

    def _names(self, owners: Words, members: Words, texts: Callable[[Words], list[str]]) -> tuple[list[str], Words]:
        """The names, and that of each row of a struct or a member."""
        nodes, base = self._nodes, self._base
        strings = np.full(len(base), NONE, np.uint32)
        named = np.concatenate([where(self._is_struct), members])
        strings[named] = nodes.string(self._records[named], _NAME)
        used = distinct_values(strings)
        names, name = texts(used), np.searchsorted(used, strings).astype(np.uint32)

        # A struct with no tag takes the name of the first of these that leads to it.
        is_untagged = self._is_struct & (strings == NONE)
        plain, indirect = self._through(), self._through(_Dwarf.POINTER, _Dwarf.ARRAY)
        typedefs, variables = where(self._dwarf == _Dwarf.TYPEDEF), nodes.having(*_VARIABLE_TYPES)
        namers: dict[int, tuple[str, int | None]] = {}
        for records, structs, outer in (
            (self._records[typedefs], plain[base[typedefs]], None),
            (self._records[typedefs], indirect[base[typedefs]], None),
            (self._records[members], indirect[base[members]], owners),
            (variables, indirect[self._row_of[self._declared_types(variables)]], None),
        ):
            chosen = where(is_untagged[structs])
            for each, text in zip(chosen.tolist(), texts(nodes.string(records[chosen], _NAME)), strict=True):
                namers.setdefault(int(structs[each]), (text, None if outer is None else int(outer[each])))

        def full_name(struct: int | None) -> str:
            parts: list[str] = []
            while struct is not None and len(parts) < DEEPEST_TYPE:
                text, struct = namers.get(struct) or (names[name[struct]], None)
                parts.append(text)
            return ".".join(filter(None, reversed(parts)))

        made = list(map(full_name, namers))
        name[list(namers)] = len(names) + np.arange(len(made))
        return names + made, name


def _nests_too_deeply(types: SourceTypes, members: Members) -> Mask:
    arrays = where(types.kind == TypeKind.ARRAY)
    outer, inner = np.append(members.owner, arrays), np.append(members.type, types.target[arrays])
    # After each round, the pairs that are left are those whose inner type nests one level more.
    for _ in range(DEEPEST_TYPE):
        is_left = mask_of(outer, len(types.kind))[inner]
        outer, inner = outer[is_left], inner[is_left]
        if not len(outer):
            break
    return mask_of(outer, len(types.kind))
