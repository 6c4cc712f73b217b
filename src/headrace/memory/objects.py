"""What pointers point to, in the source's terms."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from headrace.analysis.pointers.solution import Solution
from headrace.errors import InputError
from headrace.llvm.code import UNBOUNDED, Numbers, Op
from headrace.llvm.listing import Listing
from headrace.memory.pointers.builder import Origin
from headrace.memory.pointers.lowering import Lowered
from headrace.ops.arrays import NONE, Words, where
from headrace.ops.relations import distinct_values, join
from headrace.ops.tables import concatenated, rows_at

ObjectKind = Literal["function", "global", "local", "heap", "outside", "temporary"]
KINDS: tuple[ObjectKind, ...] = get_args(ObjectKind)
"""By `Origin`. A view is shown as the memory under it."""


@dataclass(frozen=True, slots=True)
class MemoryObject:
    """A function, a variable, all that one call allocates, or memory that belongs to code outside the program."""

    id: int
    kind: ObjectKind
    name: str | None
    function: str | None
    """The function that declares the local, or makes the call."""
    file: str | None
    line: int | None


@dataclass(frozen=True, slots=True)
class Pointee:
    object: MemoryObject
    offset: int | None
    """In bytes, or None if it may vary."""


class _Locations(NamedTuple):
    object: Words
    offset: Numbers
    stride: Numbers
    span: Numbers


class Pointers:
    def __init__(self, listing: Listing, lowered: Lowered, solution: Solution) -> None:
        self._listing, self._lowered, self._solution = listing, lowered, solution

    def points_to(self, variable: str) -> list[Pointee]:
        held = self._held_by(variable)
        held = rows_at(held, self._lowered.object_origin[held.object] != Origin.VIEW)
        is_collapsed = self._solution.is_collapsed & (self._lowered.object_origin != Origin.FUNCTION)
        offsets = np.where((held.stride != 0) | is_collapsed[held.object], np.inf, held.offset)
        found = sorted(set(zip(held.object.tolist(), offsets.tolist(), strict=True)))
        objects = self._describe(np.array([each for each, _ in found], np.uint32))
        return [Pointee(each, None if at == np.inf else int(at)) for each, (_, at) in zip(objects, found, strict=True)]

    def may_alias(self, first: str, second: str) -> bool:
        ones, others = self._held_by(first), self._held_by(second)
        for common in np.intersect1d(ones.object, others.object):
            one, other = rows_at(ones, ones.object == common), rows_at(others, others.object == common)
            distance, period = one.offset[:, None] - other.offset, np.gcd(one.stride[:, None], other.stride)
            is_unbounded = (one.span[:, None] == UNBOUNDED) | (other.span == UNBOUNDED)
            in_range = is_unbounded | (distance <= other.span) & (-distance <= one.span[:, None])
            if (in_range & (distance % np.maximum(period, 1) == 0)).any():
                return True
        return False

    def escaping(self) -> list[MemoryObject]:
        lowered = self._lowered
        is_reached = self._solution.reachable(lowered.object_origin == Origin.GLOBAL, lowered.outside_nodes)
        return self._describe(where(is_reached & np.isin(lowered.object_origin, (Origin.LOCAL, Origin.HEAP))))

    def _held_by(self, variable: str) -> _Locations:
        lowered, solution = self._lowered, self._solution
        rows = self._declarations(variable)
        in_memory = np.isin(lowered.object_origin, (Origin.GLOBAL, Origin.LOCAL)) & np.isin(lowered.object_row, rows)
        nodes = lowered.node_of[np.setdiff1d(rows, lowered.object_row[in_memory])]
        sets = np.concatenate([solution.contents[in_memory], solution.sets[nodes[nodes != NONE]]])
        objects, offset, stride, span, _ = solution.memory.describe(distinct_values(solution.locations(sets).values))
        held = _Locations(objects, *(each.astype(np.int64) for each in (offset.view(np.int32), stride, span)))
        bases = distinct_values(join(solution.bases, objects[objects >= solution.memory.first_view])[0])
        anywhere = (np.full(len(bases), each, np.int64) for each in (0, 1, UNBOUNDED))
        return concatenated([held, _Locations(bases, *anywhere)])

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
