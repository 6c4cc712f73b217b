"""Sorts the source's types into the classes that references are narrowed by."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.constraints import PLAIN_DATA
from headrace.llvm.code import OPEN_ENDED, Code
from headrace.llvm.mangling import Language, source_name
from headrace.llvm.source_types import DEEPEST_TYPE, VOID, TypeKind
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import group, reachable, select

POINTER, FUNCTION = range(PLAIN_DATA + 1, PLAIN_DATA + 3)
"""The classes of a pointer of any type, and of code."""
_MOST_UNIONS = 1 << 14
_EXACT = ("Vec<", "RawVec<", "VecDeque<", "Option<", "Result<", "RawTable<", "HashMap<", "BTreeMap<", "IntoIter<", "(")
"""Other generic types are one class whatever their arguments, since unsafe code casts between their instances."""
_CLOSURE = re.compile(r"(?<![\w:{}#])[\w:{}#]*_env#\d+\}")
_TAGGED = ("AtomicUsize", "Atomic<usize>")
"""Lock-free code keeps tagged pointers in these."""
_TEXTS = ("Path", "OsStr", "CStr")
_STORAGE = ("__aligned_membuf<", "__aligned_buffer<")
"""These of libstdc++ are bytes that hold their argument."""


class Referents(NamedTuple):
    target: Words
    held: Words
    """Its class."""


class Classes:
    """The arrays have an element for each type. Only a struct with pointers has a class: plain data is freely cast."""

    def __init__(self, code: Code) -> None:
        self.types, self.members = types, members = code.typing.types, code.typing.members
        self.count, self._width = len(types.kind), code.pointer_size
        self.is_struct = np.isin(types.kind, (TypeKind.STRUCT, TypeKind.UNION))
        self.names = [""] * self.count
        for struct, name in zip(where(self.is_struct).tolist(), types.name[self.is_struct].tolist(), strict=True):
            self.names[struct] = code.typing.names[name]

        is_storage, is_array = self.starting(*_STORAGE), types.kind == TypeKind.ARRAY
        fields, holders = where((self.is_struct & ~is_storage)[members.owner]), where(is_array | is_storage)
        self.parts = np.hstack([[members.owner[fields], members.type[fields]], [holders, types.target[holders]]])
        """Types, and those that they directly hold."""
        # A class of C++ whose members no unit lists may have pointers, and as a base it may have further bases.
        is_undefined = self.is_struct & (types.size == 0) & (Language.CXX in code.typing.languages)
        self.has_pointer = self._around(
            (types.kind == TypeKind.POINTER) | is_undefined | self.starting(*_TAGGED), self.parts
        )
        self.is_bytes = is_array & ~self.has_pointer
        is_base = np.array([not each for each in code.typing.names], np.bool_)[members.name[fields]]
        is_open = self.is_bytes & (types.size >= self._width)
        is_open[members.owner[fields[is_base & is_undefined[members.type[fields]]]]] = True
        is_past = np.append(members.bit_offset[fields] != 0, np.zeros(len(holders), np.bool_))
        is_shared = ~self.starting("basic_string<")[self.parts[0]]
        self.has_buffer = self._around(is_open, select(self.parts, is_shared))
        self.starts_with_buffer = self._around(is_open, select(self.parts, is_shared & ~is_past))
        """Objects of any type may be built in a buffer."""
        if Language.RUST in code.typing.languages:
            # Rust declares a struct of C again, under any name.
            self.starts_with_buffer |= self._around(self.is_struct & (types.identity == 0), self.parts)

        self._numbers: dict[str, int] = defaultdict(lambda: len(self._numbers) + FUNCTION + 1)
        self.of_type, classed = (
            np.full(self.count, NONE, np.uint32),
            where(self.has_pointer & self.is_struct & (types.size != 0)),
        )
        self.erased = self.of_type.copy()
        """What an object of the type may also be taken for, by a reference that does not know its closures."""
        for each, identity in zip(classed.tolist(), types.identity[classed].tolist(), strict=True):
            name = self.names[each]
            erased = name if name.startswith(_EXACT) else name.partition("<")[0]
            # A closure or a future has no name of its own, and unsafe code casts none to another.
            closures = [str(identity)] if name.startswith("{") else sorted(set(_CLOSURE.findall(name)))
            self.erased[each], self.of_type[each] = self._numbers[erased], self._numbers[" ".join([erased, *closures])]
        self.of_type[(types.kind == TypeKind.POINTER) | self.starting(*_TAGGED)] = POINTER
        self.unions: dict[frozenset[int], int] = {}
        """The classes that stand for any of several, such as those of a word that the variants of an enum share."""
        self.first_union = len(self._numbers) + FUNCTION + 1
        self.table = self.first_union + _MOST_UNIONS
        self._traits = {"": self.table}
        """The class of any table of Rust's virtual functions. Those of the traits follow it."""

    def _around(self, is_so: Mask, parts: Words) -> Mask:
        return reachable(group(self.count, *parts[::-1]), where(is_so))

    def starting(self, *prefixes: str) -> Mask:
        return np.array([each.startswith(prefixes) for each in self.names], np.bool_)

    def of_trait(self, path: str) -> int:
        """That of the tables that have the trait's methods."""
        return self._traits.setdefault(path, self.table + len(self._traits))

    def of_any(self, members: Iterable[int]) -> int:
        """`NONE` if one of them is."""
        inner = list(self.unions)
        plain = frozenset().union(
            *(inner[each - self.first_union] if self.first_union <= each < self.table else [each] for each in members)
        )
        if max(plain) == NONE or (plain not in self.unions and len(self.unions) == _MOST_UNIONS):
            return NONE
        return min(plain) if len(plain) == 1 else self.unions.setdefault(plain, self.first_union + len(self.unions))

    def sizes(self) -> Words:
        """The least of each class."""
        sizes, classed = np.zeros(self.table + len(self._traits), np.uint32), where(self.of_type != NONE)
        sizes[self.of_type[classed]] = OPEN_ENDED
        np.minimum.at(sizes, self.of_type[classed], self.types.size[classed].clip(0, OPEN_ENDED).astype(np.uint32))
        return sizes

    @cached_property
    def _cores(self) -> Words:
        """What is left of each type without its transparent wrappers and its dimensions."""
        types, core = self.types, np.arange(self.count, dtype=np.uint32)
        whole, part = select(self.parts, types.size[self.parts[1]] != 0)
        is_wrapper = (np.bincount(whole, minlength=self.count)[whole] == 1) & (types.size[whole] == types.size[part])
        is_peeled = is_wrapper | (types.kind[whole] == TypeKind.ARRAY)
        core[whole[is_peeled]] = part[is_peeled]
        for _ in range(DEEPEST_TYPE.bit_length()):
            core = core[core]
        return core

    @cached_property
    def of_rust_type(self) -> Words:
        """Rust turns a reference into one to a transparent wrapper, and one pointer into any other."""
        is_word = self.has_pointer & (self.types.size[self._cores] <= self._width)
        return np.where(is_word, np.uint32(POINTER), self.of_type[self._cores])

    @cached_property
    def rust_referents(self) -> "Referents":
        """For a pointer, a wide one or a wrapper of either, what it leads to."""
        types, members, pointer = self.types, self.members, self._cores.copy()
        is_wide = self.starting("&", "*", "alloc::boxed::Box<")[pointer] & np.isin(pointer, members.owner)
        pointer[is_wide] = members.type[members.owner.searchsorted(pointer[is_wide])]
        is_pointer = (types.kind[pointer] == TypeKind.POINTER) & (types.size <= self._width * (1 + is_wide))
        target = types.target[pointer] * is_pointer
        is_slice = is_wide & ~self.starting("*")[self._cores] & (types.kind[self._cores[target]] == TypeKind.INTEGER)
        is_slice |= is_wide & np.array([each in _TEXTS for each in self.names], np.bool_)[target]
        return Referents(target, np.where(is_slice, np.uint32(PLAIN_DATA), self.of_rust_type[target]))

    def mentions(self) -> Words:
        """What a pointer, a signature or a generic type is made of: its members, and its target or first argument."""
        types, parts, targets = (
            self.types,
            np.stack([self.members.owner, self.members.type]),
            where(self.types.target != VOID),
        )
        is_built = (types.target != VOID) | (types.kind == TypeKind.FUNCTION) | self.starting("(", "&", "*")
        return np.hstack([[targets, types.target[targets]], select(parts, is_built[parts[0]])])


def having_path(code: Code, pattern: re.Pattern[str]) -> Mask:
    """For each function, whether it is the library's and its path starts so."""
    symbols, found = code.functions.symbols, np.zeros(len(code.functions), np.bool_)
    for function in where(code.functions.is_library).tolist():
        found[function] = bool((name := source_name(symbols[function])) and pattern.match(name.paths[0]))
    return found
