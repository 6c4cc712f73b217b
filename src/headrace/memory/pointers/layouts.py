"""Says where each struct may be found in each type of object: as a part of it, or by a cast that the program makes."""

from collections import defaultdict
from functools import cache, cached_property
from itertools import permutations, takewhile
from math import gcd
from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.constraints import BYTES, FIRST_STRUCT, OPEN_ENDED, SCALARS, UNTYPED, Fits
from headrace.graphs.components import components_of
from headrace.llvm.conversions import Conversions
from headrace.llvm.source_types import VOID, TypeKind
from headrace.llvm.type_model import Member, TypeModel
from headrace.ops.arrays import NONE, Mask, Words, lookup, where
from headrace.ops.relations import distinct, group, join, number_rows
from headrace.ops.tables import Table, distinct_rows, rows_at

_DEEPEST_POINTER = 5
_MOST_PARTS = 64
"""More parts of one type are listed as a single range, since nested structs can double them at each level."""


class _Part(NamedTuple):
    type: int
    offset: int = 0
    stride: int = 0
    span: int = 0


class Layouts:
    """The solver numbers the structs apart from the source's other types."""

    def __init__(self, model: TypeModel, conversions: Conversions, width: int) -> None:
        self._width = width
        self.model, self._structs = model, where(conversions.is_struct)
        kind = model.typing.types.kind
        self._number = np.where(np.isin(kind, (TypeKind.INTEGER, TypeKind.FLOAT, TypeKind.POINTER)), SCALARS, UNTYPED)
        self._number = self._number.astype(np.uint32)
        self._number[self._structs] = FIRST_STRUCT + np.arange(len(self._structs))
        self.sizes = np.append([0] * FIRST_STRUCT, model.typing.types.size[self._structs].clip(1, OPEN_ENDED))
        # A pointer has a class for each type that it may point to, but all functions share one.
        types = model.typing.types
        is_generic = kind == TypeKind.VOID
        for _ in range(_DEEPEST_POINTER):
            is_generic |= (kind == TypeKind.POINTER) & is_generic[types.target]
        ranks = np.select([is_generic, self._number == SCALARS], [2, 1]).astype(np.uint32)
        targets = np.where(kind == TypeKind.FUNCTION, (kind == TypeKind.FUNCTION).argmax(), np.arange(len(kind)))
        classes, (rank, _) = number_rows(np.stack([ranks, targets.astype(np.uint32)]))
        self._pointer = classes + np.uint32(len(self.sizes))
        self.first_loose, self.first_generic, self.class_count = (
            len(self.sizes) + rank.searchsorted([1, 2, 3])
        ).tolist()
        self._parts = cache(self._find_parts)

        self._casts = conversions.struct_casts
        casts = conversions.struct_casts.T.tolist()
        casts = [(one, other) for one, other in casts if _Part(other) not in self._parts(one)]
        self.downcasts = self.number(
            np.array([each for each in casts if self._is_base(*each)], np.uint32).reshape(-1, 2).T
        )
        self._puns = [each for each in casts if not (self._is_base(*each) or self._is_base(*each[::-1]))]

    def number(self, types: Words) -> Words:
        """The solver's type for each of the source's, or for `NONE`."""
        return lookup(self._number, types, UNTYPED)

    def source_type(self, struct: int) -> int:
        """The way back from `number`, for a struct."""
        return int(self._structs[struct - FIRST_STRUCT])

    def of_objects(self, types: Words) -> Words:
        """Like `number`, but tells bytes from other scalars."""
        number, size = self.number(types), lookup(self.model.typing.types.size, types, 0)
        return np.where((number == SCALARS) & (size < self._width), np.uint32(BYTES), number)

    def elements(self, types: Words) -> Words:
        """Like `of_objects`, but gives the class of a pointer."""
        table = self.model.typing.types
        is_pointer = lookup(table.kind, types, TypeKind.VOID) == TypeKind.POINTER
        return np.where(is_pointer, self._pointer[lookup(table.target, types, VOID)], self.of_objects(types))

    def is_class(self, types: Words) -> Mask:
        """Whether each of the solver's types is a class of pointers."""
        return types >= len(self.sizes)

    def pointer_to(self, targets: Words) -> Words:
        """The solver's type for a pointer to each of the source's."""
        return self._pointer[targets]

    def parts(self) -> Fits:
        rows = [(part.type, whole, *part[1:], NONE) for whole in self._structs.tolist() for part in self._parts(whole)]
        parts = Fits(*np.array(rows, np.uint32).reshape(-1, len(Fits._fields)).T.copy())
        types, number = self.model.typing.types, self.number(parts.struct)
        pointers = self._pointer[
            np.where(types.kind[parts.struct] == TypeKind.POINTER, types.target[parts.struct], VOID)
        ]
        return parts._replace(struct=np.where(number == SCALARS, pointers, number), whole=self.number(parts.whole))

    @cached_property
    def related(self) -> Words:
        """The pairs of structs of which one holds the other, or holds one that the program casts to it."""
        cast = [(one, other, NONE) for each in self._casts.T.tolist() for one, other in (each, each[::-1])]
        fits = self._fits(self.parts(), cast)
        return distinct(np.hstack([[fits.struct, fits.whole], [fits.whole, fits.struct]]))

    def fits(self, parts: Fits) -> Fits:
        return self._fits(
            parts, [(one, other, limit) for (one, other), limit in self._common_initial_sequences().items()]
        )

    def _fits(self, parts: Fits, alike: list[tuple[int, int, int]]) -> Fits:
        # fit(Whole, Struct, At) :- part(Whole, Struct, At).
        # fit(Whole, Struct, At + Inner) :- part(Whole, Part, At), alias(Part, Other), part(Other, Struct, Inner).
        count, fits = len(self.sizes), Table(Fits)
        fits.add(*(parts := rows_at(parts, parts.struct < count)))

        one, other, limit = self._aliases(alike)
        alias, row = join(group(count, one), parts.struct)
        outer = rows_at(parts, row)._replace(struct=other[alias], limit=limit[alias])
        inner, row = join(group(count, parts.whole), outer.struct)
        inner, outer = rows_at(parts, inner), rows_at(outer, row)
        is_there = inner.offset < outer.limit
        inner, outer = rows_at(inner, is_there), rows_at(outer, is_there)
        limit = np.where(outer.limit == NONE, outer.limit, outer.limit - inner.offset)
        stride, span = np.gcd(outer.stride, inner.stride), np.minimum(outer.span + inner.span, OPEN_ENDED)
        fits.add(inner.struct, outer.whole, outer.offset + inner.offset, stride, span, limit)
        return distinct_rows(fits.rows)

    def _aliases(self, pairs: list[tuple[int, int, int]]) -> Words:
        """These and all further pairs of structs of which one may be used as the other, and for how many bytes."""
        # A struct that is cast to an unrelated one, as an address is to `struct sockaddr`, may be cast on to a third.
        source, target = np.array(self._puns + [each[::-1] for each in self._puns], np.uint32).reshape(-1, 2).T.copy()
        component, count = components_of(group(len(self._number), source, target))
        others, ones = join(group(count, component), component[source], source)
        one, other, limit = np.array(pairs, np.uint32).reshape(-1, 3).T
        one, other = self.number(np.append(one, ones)), self.number(np.append(other, others))
        return distinct(np.stack([one, other, np.append(limit, np.full_like(ones, NONE))])[:, one != other])

    def _common_initial_sequences(self) -> dict[tuple[int, int], int]:
        """C lets two structs share their first members. They do if those have equal names, or are all of one struct."""
        model, alike = self.model, defaultdict(list)
        structs = [
            each for each in self._structs.tolist() if model.kind[each] == TypeKind.STRUCT and model.members(each)
        ]
        shapes = {
            each: tuple((member.start, member.end, member.type) for member in model.members(each)) for each in structs
        }
        with_shape = defaultdict(list)
        for each in structs:
            alike[_named(model.members(each)[0])].append(each)
            # No pointer can be cast to a struct that has only the name of its member.
            if "." not in model.name(each):
                with_shape[shapes[each]].append(each)
        found = {}
        for members in alike.values():
            for one, other in permutations(members, 2):
                found[one, other] = self._shared_bytes(one, other)
        lengths = sorted(set(map(len, with_shape)))
        for each, shape in shapes.items():
            for length in takewhile(len(shape).__ge__, lengths):
                for base in with_shape.get(shape[:length], ()):
                    found[each, base], found[base, each] = NONE, min(model.size[base], NONE)
        return found

    def _shared_bytes(self, one: int, other: int) -> int:
        pairs = zip(self.model.members(one), self.model.members(other), strict=False)
        *_, (last, _) = takewhile(lambda pair: _named(pair[0]) == _named(pair[1]), pairs)
        return min(-(-last.end // 8), NONE)

    def _is_base(self, base: int, derived: int) -> bool:
        """Whether `derived` begins with `base`, or with all of its members."""
        first, second = (
            [(each.start, each.end, each.type) for each in self.model.members(struct)] for struct in (base, derived)
        )
        return _Part(base) in self._parts(derived) or first == second[: len(first)]

    def _find_parts(self, struct: int) -> list[_Part]:
        """Itself, and the structs and pointers inside it."""
        model, by_type = self.model, defaultdict(list)
        members = model.members(struct)
        for member in members:
            element = model.element(member.type)
            if self._number[element] < FIRST_STRUCT and model.kind[element] != TypeKind.POINTER:
                continue
            stride = span = 0
            if element != member.type:
                stride = min(model.size[element], OPEN_ENDED)
                span = OPEN_ENDED if member is members[-1] else max(model.size[member.type] - stride, 0)
            for each in self._parts(element):
                offset, reach = min(member.start // 8 + each.offset, OPEN_ENDED), min(span + each.span, OPEN_ENDED)
                by_type[each.type].append(_Part(each.type, offset, gcd(stride, each.stride), reach))
        parts = [_Part(struct)]
        for part, found in by_type.items():
            parts += dict.fromkeys(found) if len(found) <= _MOST_PARTS else [_Part(part, 0, 1, OPEN_ENDED)]
        return parts


def _named(member: Member) -> tuple[str, int, int]:
    return member.name, member.start, member.end
