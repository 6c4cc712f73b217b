"""Where the members of the solver's structs lie."""

from functools import cache
from typing import NamedTuple

import numpy as np

from headrace.llvm.code import OPEN_ENDED
from headrace.llvm.source_types import VOID, TypeKind
from headrace.memory.pointers.layouts import Layouts
from headrace.ops.arrays import Mask, Words
from headrace.ops.relations import Multimap, group

_MOST_OFFSETS, _MOST_ARRAYS = 4096, 64
"""Only so many are told apart in a struct inside another, since nested structs can double them at each level."""


class StructArrays(NamedTuple):
    """Members that are arrays of structs, in the order of `struct` and `start`. They do not overlap."""

    struct: Words
    start: Words
    end: Words
    element_size: Words


class StructMembers:
    def __init__(self, layouts: Layouts) -> None:
        self._layouts, self._model = layouts, layouts.model
        self._bounds, self._offsets = cache(self._find_bounds), cache(self._find_offsets)
        self._scalars = cache(self._find_scalars)

    def bounds(self, structs: Words) -> Multimap:
        """Where the scalars of these structs, and the arrays of them, start and end."""
        rows = [(each, at) for each in structs.tolist() for at in self._bounds(self._layouts.source_type(each))[0]]
        return group(len(self._layouts.sizes), *np.array(rows, np.uint32).reshape(-1, 2).T.copy())

    def arrays_of_structs(self, structs: Words) -> StructArrays:
        rows = [(each, *at) for each in structs.tolist() for at in self._bounds(self._layouts.source_type(each))[1]]
        return StructArrays(*np.array(rows, np.uint32).reshape(-1, len(StructArrays._fields)).T.copy())

    def offsets_of(self, struct: int, member: int) -> list[int]:
        """Where the struct has a scalar that may be accessed as this one of the source's types."""
        return self._offsets(self._layouts.source_type(struct), member)

    def pointers(self, structs: Words) -> tuple[Multimap, Multimap]:
        """Where these structs have a pointer, and where they have one that shares no union with anything else."""
        found = [(each, *self._scalars(self._layouts.source_type(each))) for each in structs.tolist()]
        some, only = (
            np.array(rows, np.uint32).reshape(-1, 2).T.copy()
            for rows in (
                [(each, at) for each, pointers, _ in found for at in pointers],
                [(each, at) for each, pointers, others in found for at in pointers - others],
            )
        )
        return group(len(self._layouts.sizes), *some), group(len(self._layouts.sizes), *only)

    def is_open(self, structs: Words) -> Mask:
        """Whether each ends in an array of no declared length, so that it is no element of an array itself."""
        last = [self._model.members(self._layouts.source_type(each))[-1:] for each in structs.tolist()]
        return np.array([any(each.end > 8 * OPEN_ENDED for each in members) for members in last], np.bool_)

    def _is_struct(self, part: int) -> bool:
        return self._model.kind[part] in (TypeKind.STRUCT, TypeKind.UNION) and self._model.size[part] != 0

    def _find_offsets(self, struct: int, wanted: int) -> list[int]:
        model, found = self._model, []
        for member in model.members(struct):
            element, start = model.element(member.type), min(member.start // 8, OPEN_ENDED)
            if self._is_struct(element):
                found += [min(start + each, OPEN_ENDED) for each in self._offsets(element, wanted)[:_MOST_OFFSETS]]
            elif self._may_be_used_as(element, wanted):
                found.append(start)
        return found

    def _find_scalars(self, struct: int) -> tuple[set[int], set[int]]:
        """The offsets of its pointers, and of its other scalars."""
        model, pointers, others = self._model, set[int](), set[int]()
        for member in model.members(struct):
            element, start = model.element(member.type), min(member.start // 8, OPEN_ENDED)
            is_pointer = model.kind[element] == TypeKind.POINTER
            inner = self._scalars(element) if self._is_struct(element) else ({0}, set()) if is_pointer else (set(), {0})
            for found, offsets in zip((pointers, others), inner, strict=True):
                found.update(min(start + each, OPEN_ENDED) for each in sorted(offsets)[:_MOST_OFFSETS])
        return pointers, others

    def _may_be_used_as(self, scalar: int, wanted: int) -> bool:
        model = self._model
        if (model.kind[scalar], model.size[scalar]) != (model.kind[wanted], model.size[wanted]):
            return False
        if model.kind[wanted] != TypeKind.POINTER or model.target[wanted] == VOID:
            return True
        return len(set(self._layouts.elements(np.array([scalar, wanted], np.uint32)))) == 1

    def _find_bounds(self, struct: int) -> tuple[list[int], list[tuple[int, int, int]]]:
        """The offsets and the arrays of one of the source's structs."""
        model, offsets, arrays = self._model, {min(self._model.size[struct], OPEN_ENDED)}, []
        for member in (members := model.members(struct)):
            start, element = min(member.start // 8, OPEN_ENDED), model.element(member.type)
            offsets.add(start)
            if not self._is_struct(element):
                continue
            inner, inside = self._bounds(element)
            offsets.update(min(start + each, OPEN_ENDED) for each in inner[:_MOST_OFFSETS])
            if element == member.type:
                arrays += [(start + at, min(start + end, OPEN_ENDED), size) for at, end, size in inside[:_MOST_ARRAYS]]
            else:
                is_open = member is members[-1] and model.size[member.type] <= model.size[element]
                arrays.append(
                    (start, min(OPEN_ENDED if is_open else -(-member.end // 8), OPEN_ENDED), model.size[element])
                )
        apart: list[tuple[int, int, int]] = []
        for each in sorted(arrays):
            if each[0] < each[1] <= OPEN_ENDED and each[2] < OPEN_ENDED and not (apart and each[0] < apart[-1][1]):
                apart.append(each)
        return sorted(offsets), apart
