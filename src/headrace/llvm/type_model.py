"""Where in a typed object an address points, and which members an access there touches.

Each function takes one address. A program has few distinct ones, so this is plain Python with caches.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from headrace.llvm.code import Kind
from headrace.llvm.source_types import Layout, TypeKind, Typing

MOST_PLACES = 256
"""An address into nested unions is read in at most this many ways."""
_ENDLESS = 1 << 60
_ARRAY, _STRUCT, _UNION = TypeKind.ARRAY.value, TypeKind.STRUCT.value, TypeKind.UNION.value
_LLVM_KINDS: dict[int, tuple[Kind, ...]] = {
    TypeKind.INTEGER: (Kind.INTEGER,),
    TypeKind.POINTER: (Kind.POINTER,),
    # A complex number is a struct to LLVM.
    TypeKind.FLOAT: (Kind.FLOAT, Kind.AGGREGATE),
}


class Member(NamedTuple):
    struct: str
    name: str
    owner: int
    type: int
    start: int
    end: int
    """Both in bits. An array that ends its struct is endless if it has no elements."""
    is_bit_field: bool


class Place(NamedTuple):
    """`offset` bytes into an object of some type, which the address reached through the members of `path`."""

    type: int
    offset: int = 0
    path: tuple[Member, ...] = ()


class Access(NamedTuple):
    size: int
    """In bytes, or 0 if only a run can tell."""
    kind: int
    """A `Kind`. A copy has `AGGREGATE`."""
    first_bit: int
    end_bit: int
    """The bits that the instructions around it use or change, which tell the bit-fields of one word apart."""
    is_folded: bool
    """The address is a constant, into which the compiler folds the steps to a member."""


class Touched(NamedTuple):
    members: frozenset[Member]
    fits: bool
    """The access is just what naming one of those members compiles to."""


_NOTHING = Touched(frozenset(), False)


class TypeModel:
    """Answers questions about the members and elements of the source's types."""

    def __init__(self, typing: Typing) -> None:
        self.typing = typing
        self.kind: list[int] = typing.types.kind.tolist()
        self.size: list[int] = typing.types.size.tolist()
        self.target: list[int] = typing.types.target.tolist()
        self._member_starts = np.searchsorted(typing.members.owner, np.arange(len(self.kind) + 1))
        self.members = cache(self._members)
        self.has_layout = cache(self._has_layout)
        self._within = cache(self._touched_within)

    def name(self, struct: int) -> str:
        return self.typing.names[int(self.typing.types.name[struct])]

    def element(self, outer: int) -> int:
        """The innermost element of an array. Any other type is its own."""
        while self.kind[outer] == _ARRAY:
            outer = self.target[outer]
        return outer

    def parameters(self, function: int) -> list[int]:
        types: list[int] = self.typing.members.type[slice(*self._member_starts[function : function + 2])].tolist()
        return types

    def overlapping(self, struct: int, start: int, end: int) -> list[Member]:
        """The members with a bit in this range."""
        members = self.members(struct)
        if self.kind[struct] == _STRUCT:
            first = max(bisect_right(members, start, key=_start) - 1, 0)
            first = bisect_left(members, members[first].start, key=_start) if members else 0
            members = members[first : bisect_left(members, end, key=_start)]
        return [each for each in members if max(each.start, start) < min(each.end, end)]

    def enter(self, place: Place) -> list[Place]:
        """The same address, as a place in an element or a member. A bit-field has no address."""
        kind, start = self.kind[place.type], 8 * place.offset
        if kind == _ARRAY:
            element, size = self.target[place.type], self.size[place.type]
            is_inside = self.size[element] and (place.offset < size or not size)
            return [Place(element, place.offset % self.size[element], place.path)] if is_inside else []
        if kind not in (_STRUCT, _UNION):
            return []
        members = [each for each in self.overlapping(place.type, start, start + 1) if not each.is_bit_field]
        return [Place(each.type, place.offset - each.start // 8, (*place.path, each)) for each in members]

    def starting_at(self, place: Place) -> list[Place]:
        """The objects that start at the address, each before its parts."""
        return [each for each in islice(self._around(place), MOST_PLACES) if each.offset == 0]

    def arrays_around(self, place: Place) -> list[Place]:
        """The arrays that hold the address, each before those in its elements."""
        return [each for each in islice(self._around(place), MOST_PLACES) if self.kind[each.type] == _ARRAY]

    def is_in_array(self, place: Place) -> bool:
        """Whether the last member on its path is an array."""
        return bool(place.path) and self.kind[place.path[-1].type] == _ARRAY

    def addressed(self, place: Place, *, is_folded: bool) -> frozenset[Member]:
        """The members that the address is in. Only as a constant is a struct's address also its first member's."""
        while place.offset and len(inner := self.enter(place)) == 1:
            place = inner[0]
        return frozenset(place.path).union(*(each.path for each in (self.starting_at(place) if is_folded else ())))

    def touched(self, place: Place, access: Access) -> Touched:
        if not access.size:
            # `memcpy(global.text, ...)` shows only the global's address, but an array is where such lengths belong.
            if access.is_folded and (arrays := self.arrays_around(place)):
                place = arrays[0]
            access = access._replace(size=_ENDLESS)
        else:
            # A copy may start at one member and run on over the next.
            while place.path and place.offset + access.size > self.size[place.type] and not self.is_in_array(place):
                last = place.path[-1]
                place = Place(last.owner, place.offset + last.start // 8, place.path[:-1])
        inner = self._within(place.type, place.offset, access)
        return Touched(inner.members.union(place.path), inner.fits)

    def _around(self, place: Place) -> Iterator[Place]:
        yield place
        for inner in self.enter(place):
            yield from self._around(inner)

    def _touched_within(self, outer: int, offset: int, access: Access) -> Touched:
        """`offset` is negative if the access starts before the object."""
        kind, size = self.kind[outer], self.size[outer]
        if kind == _ARRAY:
            element = self.target[outer]
            if not (step := self.size[element]):
                return _NOTHING
            start = offset % step if offset > 0 else offset
            first = self._within(element, start, access)
            reaches_next = start + access.size > step and not 0 < size <= offset - start + step
            rest = self._within(element, start - step, access) if reaches_next else _NOTHING
            return Touched(first.members | rest.members, first.fits and access.is_folded)
        if kind not in (_STRUCT, _UNION):
            return Touched(frozenset(), (offset, size, self._llvm_kinds(outer)[0]) == (0, access.size, access.kind))

        parts, start = [], 8 * offset
        for member in self.overlapping(outer, start, start + 8 * access.size):
            if not member.is_bit_field:
                inner = self._within(member.type, offset - member.start // 8, access)
                # Outside a constant, naming a member of a struct leaves an address computation.
                parts.append(Touched(inner.members | {member}, inner.fits and (kind == _UNION or access.is_folded)))
            elif not access.end_bit:
                parts.append(Touched(frozenset([member]), False))
            elif member.start < start + access.end_bit and start + access.first_bit < member.end:
                fits = (member.start, member.end) == (start + access.first_bit, start + access.end_bit)
                parts.append(Touched(frozenset([member]), fits))
        return best_of(parts) if kind == _UNION else _all_of(parts)

    def _members(self, struct: int) -> list[Member]:
        table, names, name = self.typing.members, self.typing.names, self.name(struct)
        rows = slice(self._member_starts[struct], self._member_starts[struct + 1])
        columns = (table.name, table.type, table.bit_offset, table.bit_width)
        members = [
            Member(name, names[text], struct, part, start, start + (width or 8 * self.size[part]), width != 0)
            for text, part, start, width in zip(*(column[rows].tolist() for column in columns), strict=True)
        ]
        if members and self.kind[(last := members[-1]).type] == _ARRAY and last.start == last.end:
            members[-1] = last._replace(end=_ENDLESS)
        return members

    def _has_layout(self, struct: int, layout: Layout) -> bool:
        """Whether the compiler may have made this LLVM type of that struct."""
        return (self.kind[struct], self.size[struct]) == (_STRUCT, layout.size) and all(
            any((each.start // 8, self.size[each.type], kind) in layout.members for kind in self._llvm_kinds(each.type))
            for each in self.members(struct)
            if not each.is_bit_field and self.size[each.type]
        )

    def _llvm_kinds(self, part: int) -> tuple[Kind, ...]:
        return _LLVM_KINDS.get(self.kind[part], (Kind.AGGREGATE, Kind.VECTOR))


def _start(member: Member) -> int:
    return member.start


def best_of(choices: list[Touched]) -> Touched:
    """Of several ways to read one access: those that fit it, or all if none does."""
    return _all_of([each for each in choices if each.fits] or choices)


def _all_of(parts: list[Touched]) -> Touched:
    return Touched(frozenset().union(*(each.members for each in parts)), any(each.fits for each in parts))
