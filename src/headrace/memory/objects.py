"""What pointers point to, in the source's terms."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from headrace.analysis.pointers.solver import Solution
from headrace.errors import InputError
from headrace.llvm.code import Op
from headrace.llvm.listing import Listing
from headrace.memory.pointers.builder import Origin
from headrace.memory.pointers.lowering import Lowered
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import distinct_values

ObjectKind = Literal["function", "global", "local", "heap", "outside", "temporary"]
KINDS: tuple[ObjectKind, ...] = ("function", "global", "local", "heap", "outside", "temporary")


@dataclass(frozen=True, slots=True)
class MemoryObject:
    """A function, a variable, all that one call allocates, or memory that belongs to code outside the program."""

    id: int
    kind: ObjectKind
    name: str | None
    function: str | None
    """That declares the local, or makes the call."""
    file: str | None
    line: int | None


@dataclass(frozen=True, slots=True)
class Pointee:
    object: MemoryObject
    offset: int | None
    """In bytes, or None if it may vary."""


class Pointers:
    def __init__(self, listing: Listing, lowered: Lowered, solution: Solution) -> None:
        self._listing, self._lowered, self._solution = listing, lowered, solution

    def points_to(self, variable: str) -> list[Pointee]:
        owner, offset, stride, _ = self._held_by(variable)
        offsets = np.where((stride != 0) | self._has_lost_offsets(owner), np.inf, offset.view(np.int32))
        found = sorted(set(zip(owner.tolist(), offsets.tolist(), strict=True)))
        objects = self._describe(np.array([each for each, _ in found], np.uint32))
        return [Pointee(each, None if at == np.inf else int(at)) for each, (_, at) in zip(objects, found, strict=True)]

    def may_alias(self, first: str, second: str) -> bool:
        one, two = self._held_by(first), self._held_by(second)
        for owner in np.intersect1d(one[0], two[0]):
            (_, offset, stride, span), (_, offsets, strides, spans) = (
                each[:, each[0] == owner].view(np.int32).astype(np.int64) for each in (one, two)
            )
            distance, period = offset[:, None] - offsets, np.gcd(stride[:, None], strides)
            is_open = (span[:, None] < 0) | (spans < 0)
            in_range = is_open | (distance <= spans) & (-distance <= span[:, None])
            if (in_range & (distance % np.maximum(period, 1) == 0)).any():
                return True
        return False

    def escaping(self) -> list[MemoryObject]:
        lowered = self._lowered
        is_reached = self._solution.reachable(lowered.object_origin == Origin.GLOBAL, lowered.outside_nodes)
        return self._describe(where(is_reached & np.isin(lowered.object_origin, (Origin.LOCAL, Origin.HEAP))))

    def _has_lost_offsets(self, objects: Words) -> Mask:
        is_lost: Mask = self._solution.is_collapsed & (self._lowered.object_origin != Origin.FUNCTION)
        return is_lost[objects]

    def _held_by(self, variable: str) -> Words:
        """Objects, offsets, strides and spans."""
        lowered, solution = self._lowered, self._solution
        rows = self._declarations(variable)
        in_memory = np.isin(lowered.object_origin, (Origin.GLOBAL, Origin.LOCAL)) & np.isin(lowered.object_row, rows)
        nodes = lowered.node_of[np.setdiff1d(rows, lowered.object_row[in_memory])]
        sets = np.concatenate([solution.contents[in_memory], solution.sets[nodes[nodes != NONE]]])
        return solution.memory.describe(distinct_values(solution.locations(sets).values))

    def _declarations(self, variable: str) -> Words:
        code, values = self._listing.code, self._listing.code.values
        scope, _, name = variable.rpartition(".")
        rows = where(np.isin(values.name, [index for index, each in enumerate(code.names) if each == name]))
        rows = rows.compress(values.op[rows] == (Op.LOCAL if scope else Op.GLOBAL))
        if scope:
            rows = rows.compress(np.isin(values.function[rows], self._listing.find(scope)))
        if not len(rows):
            raise InputError(
                f"There is no variable `{variable}`. Name a global or static one as `name`, and a local one as "
                "`function.name` or `file.c:function.name`."
            )
        return rows

    def _describe(self, objects: Words) -> list[MemoryObject]:
        listing, values = self._listing, self._listing.code.values
        rows, found = self._lowered.object_row[objects], []
        for each, row, (file, line, _) in zip(objects.tolist(), rows.tolist(), listing.places(rows), strict=True):
            name, owner = (None, NONE) if row == NONE else (listing.name(row), int(values.function[row]))
            function = None if owner == NONE else listing.function_name(owner)
            found.append(MemoryObject(each, KINDS[self._lowered.object_origin[each]], name, function, file, line))
        return found
