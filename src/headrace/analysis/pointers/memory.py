"""Turns loads, stores and shifts into copy edges as their pointers gain locations.

This numbers locations and cells as it meets them, which is sequential, so it runs on `cpu`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.analysis.pointers.constraints import (
    COLLAPSED,
    EMPTY,
    OPEN_ENDED,
    READ_ONLY,
    UNBOUNDED,
    WRITE_ONLY,
    Access,
    Constraints,
)
from headrace.analysis.pointers.sets import END, HEADER, SIZE, mark
from headrace.ops.arrays import NONE, Mask, Words, lookup


class Locations(NamedTuple):
    owner: Words
    """The object."""
    offset: Words
    stride: Words
    span: Words


@hr.record
class _Location:
    owner: hr.u32
    offset: hr.u32
    stride: hr.u32
    span: hr.u32
    cell: hr.u32
    """The node for its contents, or `NONE` if it has not been accessed."""
    sibling: hr.u32
    """The next location of the same object, or `NONE`."""


@hr.record
class _Edge:
    source: hr.u32
    target: hr.u32


@hr.record
class Group:
    """Accesses of one kind and step, whose pointers all grew from the set `before` to the set `after`."""

    kind: hr.u32
    offset: hr.u32
    stride: hr.u32
    span: hr.u32
    before: hr.u32
    after: hr.u32
    first: hr.u32
    last: hr.u32
    """The nodes that they load to, store from or shift to are `others[first:last]`."""
    shifted: hr.u32
    """For shifts, `resolve` puts the set of their new results here."""


@hr.record
class _Progress:
    groups_done: hr.u32
    groups_begun: hr.u32
    """A group that was interrupted is begun again, so this serves as a fresh mark each time."""


@hr.struct
class _Tables:
    """Location `o` is the start of object `o`, and heads the list of that object's locations."""

    flags: hr.Out[hr.u8]
    sizes: hr.Out[hr.u32]
    """How many locations each object has."""
    contents: hr.In[hr.u32]
    """For each object, the node that all its cells flow to. It is the cell of a collapsed object."""
    locations: hr.Vector[_Location]
    numbers: hr.HashMap
    """Finds the locations that are no starts: entry `e` is location `len(flags) + e`."""
    edges: hr.Vector[_Edge]
    marks: hr.Vector[hr.u32]
    """For each node, the mark of the group that last listed it as a cell."""
    width: hr.u32
    most_locations: hr.u32


@hr.func
def _gcd(first: hr.u32, second: hr.u32) -> hr.u32:
    while second != 0:
        first, second = second, first % second
    return first


@hr.func
def _new_node(tables: _Tables) -> hr.u32:
    tables.marks.append(0)
    return len(tables.marks) - 1


@hr.func
def _collapse(tables: _Tables, owner: hr.u32) -> None:
    tables.flags[owner] |= COLLAPSED
    location = owner
    while location != NONE:
        if tables.locations[location].cell != NONE:
            tables.edges.append(_Edge(tables.contents[owner], tables.locations[location].cell))
        location = tables.locations[location].sibling


@hr.func
def _take_step(tables: _Tables, location: hr.u32, offset: hr.u32, stride: hr.u32, span: hr.u32) -> hr.u32:
    """Where the step leads, in an object that is not collapsed. That is its start if the step collapses it."""
    origin = tables.locations[location]
    owner, offset, stride = origin.owner, offset + origin.offset, _gcd(stride, origin.stride)
    if span == UNBOUNDED or origin.span == UNBOUNDED:
        offset, span = hr.u32(hr.i32(offset) % hr.i32(stride)), UNBOUNDED
    else:
        span = min(span + origin.span, OPEN_ENDED)
    if offset == 0 and stride == 0:
        return owner

    digest = ((owner * 0x9E3779B1 + offset) * 0x85EBCA6B + stride) * 0x2C1B3C6D + span
    digest ^= digest >> 15
    entry = tables.numbers.first(digest)
    while entry != NONE:
        known = tables.locations[len(tables.flags) + entry]
        if known.owner == owner and known.offset == offset and known.stride == stride and known.span == span:
            return len(tables.flags) + entry
        entry = tables.numbers.next(entry)

    tables.sizes[owner] += 1
    if tables.sizes[owner] > tables.most_locations:
        _collapse(tables, owner)
        return owner
    start = tables.locations[owner]
    tables.locations.append(_Location(owner, offset, stride, span, NONE, start.sibling))
    start.sibling = len(tables.flags) + tables.numbers.add(digest)
    return start.sibling


@hr.func
def _overlap(tables: _Tables, first: hr.u32, second: hr.u32) -> bool:
    one = tables.locations[first]
    two = tables.locations[second]
    distance = hr.i32(one.offset - two.offset)
    if max(one.span, two.span) != UNBOUNDED and (
        distance >= hr.i32(two.span + tables.width) or -distance >= hr.i32(one.span + tables.width)
    ):
        return False
    period = _gcd(one.stride, two.stride)
    phase = hr.u32(distance % hr.i32(period))
    return phase < tables.width or period - phase < tables.width


@hr.func
def _cell(tables: _Tables, location: hr.u32) -> hr.u32:
    accessed = tables.locations[location]
    owner = accessed.owner
    if accessed.span == UNBOUNDED and accessed.stride <= tables.width:
        _collapse(tables, owner)
    if tables.flags[owner] & COLLAPSED != 0:
        return tables.contents[owner]
    if accessed.cell == NONE:
        cell, other = NONE, owner
        while other != NONE:
            other_cell = tables.locations[other].cell
            if other_cell != NONE and other_cell != cell and _overlap(tables, location, other):
                if cell == NONE:
                    cell = other_cell
                else:
                    tables.edges.append(_Edge(cell, other_cell))
                    tables.edges.append(_Edge(other_cell, cell))
            other = tables.locations[other].sibling
        if cell == NONE:
            cell = _new_node(tables)
            tables.edges.append(_Edge(cell, tables.contents[owner]))
        accessed.cell = cell
    return accessed.cell


@hr.func
def _connect(tables: _Tables, cell: hr.u32, other: hr.u32, is_store: bool) -> None:
    tables.edges.append(_Edge(other if is_store else cell, cell if is_store else other))


@hr.kernel
def _resolve(
    groups: hr.Out[Group],
    others: hr.In[hr.u32],
    arena: hr.Vector[hr.u32],
    tables: _Tables,
    row: hr.Out[hr.u32],
    cells: hr.Out[hr.u32],
    progress: hr.Out[_Progress],
) -> None:
    """One invocation takes the groups in turn. If it stops for room within a group, it starts that group again."""
    for number in range(progress[0].groups_done, len(groups)):
        group = groups[number]
        kind, size, accesses = group.kind, arena[group.after + SIZE], group.last - group.first
        if not (
            tables.locations.has_room(size)
            and tables.numbers.has_room(size)
            and tables.marks.has_room(size + 1)
            and arena.has_room(HEADER + 2 * size)
        ):
            return
        progress[0].groups_begun += 1
        skipped = 0 if kind == Access.SHIFT else EMPTY | READ_ONLY if kind == Access.STORE else EMPTY
        if kind == Access.LOAD:
            skipped |= WRITE_ONLY
        # A load or store lists its new cells. A shift builds its set past the end of the arena.
        count, start, end = 0, len(arena), len(arena) + HEADER
        mark(arena.items, group.before, row, 0xFFFFFFFF)
        for entry in range(group.after + HEADER, arena[group.after + END], 2):
            word = arena[entry + 1] & ~row[arena[entry]]
            if not tables.edges.has_room(128 * tables.most_locations + size + accesses):
                return
            while word != 0:
                location = 32 * arena[entry] + hr.trailing_zeros(word)
                word &= word - 1
                owner = tables.locations[location].owner
                if tables.flags[owner] & skipped != 0:
                    continue
                is_collapsed = tables.flags[owner] & COLLAPSED != 0 or kind == Access.CONTENTS
                location = (
                    owner if is_collapsed else _take_step(tables, location, group.offset, group.stride, group.span)
                )
                if kind == Access.SHIFT:
                    if end == start + HEADER or arena[end - 2] != location // 32:
                        arena[end], arena[end + 1] = location // 32, 0
                        end += 2
                    arena[end - 1] |= 1 << location
                    continue
                cell = tables.contents[owner] if is_collapsed else _cell(tables, location)
                if tables.marks[cell] != progress[0].groups_begun:
                    tables.marks[cell], cells[count] = progress[0].groups_begun, cell
                    count += 1
        mark(arena.items, group.before, row, 0)
        if end != start + HEADER:
            # An entry may repeat here, so the size is left 0: the set is then never mistaken for a union.
            arena[start + END], arena[start + SIZE] = end, 0
            group.shifted = arena.reserve(end - start)

        is_store = kind == Access.STORE or kind == Access.INITIALIZE
        if count > 1 and accesses > 1:
            # A node between the cells and the accesses makes the edges their sum, not their product.
            between = _new_node(tables)
            for index in range(count):
                _connect(tables, cells[index], between, is_store)
            cells[0], count = between, 1
        for index in range(count):
            for access in range(group.first, group.last):
                _connect(tables, cells[index], others[access], is_store)
        progress[0].groups_done = number + 1


class Memory:
    """The locations and cells that the analysis has met."""

    def __init__(self, constraints: Constraints, contents: Words) -> None:
        count = len(contents)
        self.flags = constraints.object_flags.copy()
        self.contents = contents
        self._limits = constraints.width, constraints.most_locations
        self._sizes = np.ones(count, np.uint32)
        self._numbers = hr.HashMap(16 * count, "locations")
        self._locations = hr.Vector(_Location, 17 * count, "locations")
        self._locations.extend(hr.records(_Location, owner=np.arange(count), cell=NONE, sibling=NONE))
        self.object_of = np.arange(count, dtype=np.uint32)
        """Of each location."""

    @property
    def count(self) -> int:
        return len(self.object_of)

    @property
    def width(self) -> int:
        """The words in a dense row of locations."""
        return self.count // 32 + 1

    def is_stale(self) -> Mask:
        """For each location, whether its object has collapsed, so that the object's start must take its place."""
        is_stale: Mask = (self.flags & COLLAPSED != 0).take(self.object_of)
        is_stale[: len(self.flags)] = False
        return is_stale

    def describe(self, locations: Words) -> Locations:
        return Locations(*(self._locations.numpy()[name][locations] for name in Locations._fields))

    def rename_nodes(self, renamed: Words) -> None:
        self.contents = renamed[self.contents]
        cells = self._locations.numpy()["cell"]
        cells[:] = lookup(renamed, cells, NONE)

    def resolve(
        self, groups: NDArray[Any], others: Words, arena: hr.Vector[hr.u32], node_count: int
    ) -> tuple[Words, int]:
        """The new edges, and the new number of nodes. The results of shifts go to the arena and the groups."""
        largest = int(arena.numpy()[groups["after"] + SIZE].max(initial=0))
        room = 4 * (largest + len(others)) + 512 * self._limits[1]
        edges, marks = hr.Vector(_Edge, room, "copy edges"), hr.Vector(hr.u32, node_count + room, "nodes")
        marks.extend(np.zeros(node_count, np.uint32))
        tables = _Tables(
            self.flags, self._sizes, self.contents, self._locations, self._numbers, edges, marks, *self._limits
        )
        cells, progress = np.empty(largest, np.uint32), np.zeros(1, _Progress)
        for _ in hr.retrying(arena, self._locations, self._numbers, edges, marks):
            row = np.zeros(self.width, np.uint32)
            _resolve.launch(groups, others, arena, tables, row, cells, progress, threads=1, device="cpu")
        self.object_of = self._locations.numpy()["owner"].copy()
        return edges.numpy().view(np.uint32).reshape(-1, 2).T, len(marks)
