"""A module's variables, functions, aliases and ifuncs. They are its first values, in the order of their records."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.bitcode.records import Records, Tag, UnreadableError
from headrace.llvm.code import Promise
from headrace.ops.arrays import NONE

VARIABLE, FUNCTION, ALIAS, IFUNC = Tag.VARIABLE.value, Tag.FUNCTION.value, Tag.ALIAS.value, Tag.IFUNC.value

_CONSTRUCTOR_LISTS = ("llvm.global_ctors", "llvm.global_dtors")
_CONSTRUCTOR_SECTIONS = (".init_array", ".preinit_array", ".fini_array", ".ctors", ".dtors")
_HIDDEN = 1
_PRIVATE = (9, 13, 14)
_BY_VALUE, _NO_ALIAS, _STRUCT_RETURN, _MEMORY = 3, 9, 29, 86
_OF_RESULT, _OF_FUNCTION = 0, 0xFFFFFFFF
_MODIFIES = 0xAAAA
"""In the value of `memory`, the bit for writing of each kind of location."""


class Binding(IntEnum):
    """How a symbol links. From `WEAK_REFERENCE` on, a later one overrides an earlier one."""

    LOCAL = 0
    LIST = 1
    """An array that is addressed to the code generator, such as `llvm.used`."""
    WEAK_REFERENCE = 2
    REFERENCE = 3
    INLINE_COPY = 4
    """`available_externally`: a body that stands in for the one that some other unit or library has."""
    WEAK = 5
    COMMON = 6
    STRONG = 7


_BINDINGS = {
    **dict.fromkeys((3, *_PRIVATE), Binding.LOCAL),
    **dict.fromkeys((1, 4, 10, 11, 16, 17, 18, 19), Binding.WEAK),
    2: Binding.LIST,
    7: Binding.WEAK_REFERENCE,
    8: Binding.COMMON,
    12: Binding.INLINE_COPY,
}


class Symbol(NamedTuple):
    name: str
    tag: int
    binding: Binding
    type: int
    target: int
    """The value of a variable's initializer, of an alias or of an ifunc's resolver. Else `NONE`."""
    is_defined: bool
    is_exported: bool
    is_constant: bool
    is_anonymous: bool
    """The compiler made it up."""
    lists_constructors: bool
    attributes: int
    """Of a function, the number of its attribute list."""
    section: str
    """Of a variable that is defined, and names one."""

    @property
    def is_function(self) -> bool:
        return self.tag in (FUNCTION, IFUNC)

    @property
    def is_virtual_table(self) -> bool:
        """Of C++, by the Itanium ABI: a class's own, one for constructing a base, or a table of those."""
        return self.name.startswith(("_ZTV", "_ZTC", "_ZTT"))


def read_symbols(records: Records, content: bytes) -> list[Symbol]:
    tables = records.lists(records.tags == Tag.STRING_TABLE.value)
    if not tables or len(tables[0]) != 2:
        raise UnreadableError("it is cut short")
    strings = content[tables[0][0] : sum(tables[0])]
    sections = dict(enumerate(records.texts(Tag.SECTION), start=1))
    run_sections = {number for number, name in sections.items() if name.startswith(_CONSTRUCTOR_SECTIONS)}
    # This byte marks a name as the object file's own, to which Apple's systems and 32-bit Windows add an underscore.
    has_underscore = not {"m:o", "m:x"}.isdisjoint("".join(records.texts(Tag.DATA_LAYOUT)).split("-"))
    prefix = b"\x01_" if has_underscore else b"\x01"
    tags = records.tags
    chosen = (tags == VARIABLE) | (tags == FUNCTION) | (tags == ALIAS) | (tags == IFUNC)
    symbols = []
    for tag, fields in zip(tags[chosen].tolist(), records.lists(chosen), strict=True):
        if len(fields) < 7 or fields[0] + fields[1] > len(strings):
            raise UnreadableError("its table of symbols is damaged")
        # A variable's record ends early when the rest is zero.
        start, size, value_type, flags, link, linkage, seventh, section, ninth, tenth = (*fields, 0, 0, 0)[:10]
        name = (
            strings[start : start + size].removeprefix(prefix).removeprefix(b"\x01").decode(errors="backslashreplace")
        )
        if tag == VARIABLE:
            target, is_defined, visibility = link - 1 if link else NONE, link != 0, ninth
        elif tag == FUNCTION:
            target, is_defined, visibility = NONE, link == 0, tenth
        else:
            target, is_defined, visibility = link, True, seventh
        binding = _BINDINGS.get(linkage, Binding.STRONG if is_defined else Binding.REFERENCE)
        if binding == Binding.LIST and tag != VARIABLE:
            raise UnreadableError("its table of symbols is damaged")
        symbols.append(
            Symbol(
                name,
                tag,
                binding,
                value_type,
                target,
                is_defined,
                binding not in (Binding.LOCAL, Binding.INLINE_COPY) and visibility != _HIDDEN,
                tag == VARIABLE and bool(flags & 1),
                not name or (tag == VARIABLE and (linkage in _PRIVATE or name.startswith("."))),
                tag == VARIABLE and (name in _CONSTRUCTOR_LISTS or section in run_sections),
                seventh if tag == FUNCTION else 0,
                sections.get(section, "") if tag == VARIABLE and is_defined else "",
            )
        )
    return symbols


def by_value_masks(records: Records) -> NDArray[np.uint64]:
    """For each attribute list, counted from 1: bit `i` is set if it makes argument `i` `byval`."""
    return _by_list(records, lambda owner, held: (1 <= owner <= 64 and _BY_VALUE in held) and 1 << owner - 1)


def promises(records: Records) -> NDArray[np.uint64]:
    """For each attribute list, the `Promise`s that it makes."""

    def made(owner: int, held: dict[int, int]) -> int:
        if owner == _OF_FUNCTION:
            return Promise.WRITES_NOTHING * (not held.get(_MEMORY, _MODIFIES) & _MODIFIES)
        if owner == _OF_RESULT:
            return Promise.ALLOCATES * (_NO_ALIAS in held)
        return Promise.RETURNS_IN_MEMORY * (owner == 1 and _STRUCT_RETURN in held)

    return _by_list(records, made)


def _by_list(records: Records, bits_of: Callable[[int, dict[int, int]], int]) -> NDArray[np.uint64]:
    """Unites the bits of each list's groups. A group describes the function, its result or a parameter."""
    groups = (each for each in records.lists(records.tags == Tag.ATTRIBUTE_GROUP.value) if len(each) > 3)
    bits = {fields[0]: found for fields in groups if (found := bits_of(fields[1], _attributes(fields)))}
    is_list = records.tags == Tag.ATTRIBUTE_LIST.value
    if not bits:
        return np.zeros(np.count_nonzero(is_list) + 1, np.uint64)
    return np.array([0, *(sum({bits.get(group, 0) for group in each}) for each in records.lists(is_list))], np.uint64)


def _attributes(fields: list[int]) -> dict[int, int]:
    """A group lists its flags (form 0), types (form 6) and numbers (form 1) before any other form of attribute."""
    position, found = 2, {}
    while position + 1 < len(fields) and fields[position] in (0, 1, 6):
        found[fields[position + 1]] = sum(fields[position + 2 : position + 3]) if fields[position] else 0
        position += 3 if fields[position] else 2
    return found
