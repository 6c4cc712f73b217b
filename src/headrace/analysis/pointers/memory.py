"""Turns loads, stores and shifts into copy edges as their pointers gain locations.

This numbers locations and cells as it meets them, which is sequential, so it runs on `cpu`.
"""

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import (
    COLLAPSED,
    EMPTY,
    OPEN_ENDED,
    READ_ONLY,
    UNBOUNDED,
    Access,
    Constraints,
)
from headrace.analysis.pointers.sets import END, HEADER, SIZE, mark
from headrace.ops.arrays import NONE, Words, check_count

_STORE, _INITIALIZE, _SHIFT, _CONTENTS = map(int, (Access.STORE, Access.INITIALIZE, Access.SHIFT, Access.CONTENTS))

_OFFSET, _STRIDE, _SPAN, _NEXT_IN_BUCKET, _NEXT_IN_OBJECT, _COLUMNS = range(6)
_LOCATIONS, _NODES, _EDGE_WORDS, _ARENA_WORDS, _GROUPS_DONE = range(5)


@hr.struct
class _Tables:
    """Location `o` is the start of object `o`, and heads the list of that object's locations."""

    flags: hr.Out[hr.u8]
    sizes: hr.Out[hr.u32]
    """How many locations each object has."""
    contents: hr.In[hr.u32]
    """For each object, the node that all its cells flow to. It is the cell of a collapsed object."""
    object_of: hr.Out[hr.u32]
    cells: hr.Out[hr.u32]
    locations: hr.Out[hr.u32]
    buckets: hr.Out[hr.u32]
    retired: hr.Out[hr.u32]
    edges: hr.Out[hr.u32]
    """Source and target by turns."""
    counts: hr.Out[hr.u32]
    width: hr.u32
    most_locations: hr.u32


@hr.struct
class _Groups:
    """Accesses that are alike, and whose pointers went from the same set to the same set."""

    steps: hr.In[hr.u32]
    """Kind, offset, stride and span of each group."""
    before: hr.In[hr.u32]
    after: hr.In[hr.u32]
    starts: hr.In[hr.u32]
    others: hr.In[hr.u32]


@hr.func
def _divisor(first: hr.u32, second: hr.u32) -> hr.u32:
    while second != 0:
        first, second = second, first % second
    return first


@hr.func
def _connect(tables: _Tables, source: hr.u32, target: hr.u32) -> None:
    at = tables.counts[_EDGE_WORDS]
    tables.edges[at], tables.edges[at + 1] = source, target
    tables.counts[_EDGE_WORDS] = at + 2


@hr.func
def _new_node(tables: _Tables) -> hr.u32:
    tables.counts[_NODES] += 1
    return tables.counts[_NODES] - 1


@hr.func
def _collapse(tables: _Tables, owner: hr.u32) -> None:
    tables.flags[owner] |= COLLAPSED
    location = owner
    while location != NONE:
        if tables.cells[location] != NONE:
            _connect(tables, tables.contents[owner], tables.cells[location])
        if location != owner:
            tables.retired[location // 32] |= 1 << location
        location = tables.locations[_COLUMNS * location + _NEXT_IN_OBJECT]


@hr.func
def _take_step(tables: _Tables, location: hr.u32, offset: hr.u32, stride: hr.u32, span: hr.u32) -> hr.u32:
    """Where the step leads, in an object that is not collapsed. That is its start if the step collapses it."""
    owner, row = tables.object_of[location], _COLUMNS * location
    offset += tables.locations[row + _OFFSET]
    stride = _divisor(stride, tables.locations[row + _STRIDE])
    if span == UNBOUNDED or tables.locations[row + _SPAN] == UNBOUNDED:
        offset, span = hr.u32(hr.i32(offset) % hr.i32(stride)), UNBOUNDED
    else:
        span = min(span + tables.locations[row + _SPAN], OPEN_ENDED)
    if offset == 0 and stride == 0:
        return owner

    digest = ((owner * 0x9E3779B1 + offset) * 0x85EBCA6B + stride) * 0x2C1B3C6D + span
    bucket = (digest ^ digest >> 15) & (len(tables.buckets) - 1)
    found = tables.buckets[bucket]
    while found != NONE:
        row = _COLUMNS * found
        if (
            tables.object_of[found] == owner
            and tables.locations[row + _OFFSET] == offset
            and tables.locations[row + _STRIDE] == stride
            and tables.locations[row + _SPAN] == span
        ):
            return found
        found = tables.locations[row + _NEXT_IN_BUCKET]

    tables.sizes[owner] += 1
    if tables.sizes[owner] > tables.most_locations:
        _collapse(tables, owner)
        return owner
    found = tables.counts[_LOCATIONS]
    tables.counts[_LOCATIONS] = found + 1
    row, head = _COLUMNS * found, _COLUMNS * owner + _NEXT_IN_OBJECT
    tables.object_of[found], tables.cells[found] = owner, NONE
    tables.locations[row + _OFFSET], tables.locations[row + _STRIDE] = offset, stride
    tables.locations[row + _SPAN] = span
    tables.locations[row + _NEXT_IN_BUCKET], tables.buckets[bucket] = tables.buckets[bucket], found
    tables.locations[row + _NEXT_IN_OBJECT], tables.locations[head] = tables.locations[head], found
    return found


@hr.func
def _overlap(tables: _Tables, first: hr.u32, second: hr.u32) -> bool:
    one, two = _COLUMNS * first, _COLUMNS * second
    distance = hr.i32(tables.locations[one + _OFFSET] - tables.locations[two + _OFFSET])
    span_one, span_two = tables.locations[one + _SPAN], tables.locations[two + _SPAN]
    if max(span_one, span_two) != UNBOUNDED and (
        distance >= hr.i32(span_two + tables.width) or -distance >= hr.i32(span_one + tables.width)
    ):
        return False
    period = _divisor(tables.locations[one + _STRIDE], tables.locations[two + _STRIDE])
    phase = hr.u32(distance % hr.i32(period))
    return phase < tables.width or period - phase < tables.width


@hr.func
def _cell(tables: _Tables, location: hr.u32) -> hr.u32:
    owner, row = tables.object_of[location], _COLUMNS * location
    if tables.locations[row + _SPAN] == UNBOUNDED and tables.locations[row + _STRIDE] <= tables.width:
        _collapse(tables, owner)
    if tables.flags[owner] & COLLAPSED != 0:
        return tables.contents[owner]
    if tables.cells[location] == NONE:
        cell, other = NONE, owner
        while other != NONE:
            if tables.cells[other] != NONE and tables.cells[other] != cell and _overlap(tables, location, other):
                if cell == NONE:
                    cell = tables.cells[other]
                else:
                    _connect(tables, cell, tables.cells[other])
                    _connect(tables, tables.cells[other], cell)
            other = tables.locations[_COLUMNS * other + _NEXT_IN_OBJECT]
        if cell == NONE:
            cell = _new_node(tables)
            _connect(tables, cell, tables.contents[owner])
        tables.cells[location] = cell
    return tables.cells[location]


@hr.func
def _link(tables: _Tables, groups: _Groups, group: hr.u32, cells: hr.Out[hr.u32], count: hr.u32) -> None:
    """Joins the cells to the group's other nodes, through a node between them where that takes fewer edges."""
    kind, first, last = groups.steps[4 * group], groups.starts[group], groups.starts[group + 1]
    is_store = kind == _STORE or kind == _INITIALIZE
    if count > 1 and last - first > 1:
        between = _new_node(tables)
        for index in range(count):
            _connect(tables, between if is_store else cells[index], cells[index] if is_store else between)
        cells[0], count = between, 1
    for index in range(count):
        for member in range(first, last):
            other = groups.others[member]
            _connect(tables, other if is_store else cells[index], cells[index] if is_store else other)


@hr.kernel
def _resolve(
    groups: _Groups,
    arena: hr.In[hr.u32],
    tables: _Tables,
    row: hr.Out[hr.u32],
    seen_by: hr.Out[hr.u32],
    cells: hr.Out[hr.u32],
    shifted: hr.Out[hr.u32],
    results: hr.Out[hr.u32],
) -> None:
    """Takes the groups in turn, and stops early when a table runs short. A group can be taken twice.

    The set that a shift gives goes to `shifted`, which will follow the arena, and its name to `results`.
    """
    for group in range(tables.counts[_GROUPS_DONE], len(groups.after)):
        kind, after = groups.steps[4 * group], groups.after[group]
        size, members = arena[after + SIZE], groups.starts[group + 1] - groups.starts[group]
        made = tables.counts[_ARENA_WORDS]
        if (
            tables.counts[_LOCATIONS] + size > len(tables.cells)
            or tables.counts[_NODES] + size >= len(seen_by)
            or made + HEADER + 2 * size > len(shifted)
        ):
            return
        skipped = 0 if kind == _SHIFT else EMPTY | READ_ONLY if kind == _STORE else EMPTY
        count, end = 0, made + HEADER
        mark(arena, groups.before[group], row, 0xFFFFFFFF)
        for entry in range(after + HEADER, arena[after + END], 2):
            if tables.counts[_EDGE_WORDS] + 256 * tables.most_locations + 2 * (size + members) > len(tables.edges):
                return
            word = arena[entry + 1] & ~row[arena[entry]]
            while word != 0:
                location = 32 * arena[entry] + hr.trailing_zeros(word)
                word &= word - 1
                owner = tables.object_of[location]
                if tables.flags[owner] & skipped != 0:
                    continue
                is_collapsed = tables.flags[owner] & COLLAPSED != 0 or kind == _CONTENTS
                if is_collapsed:
                    location = owner
                else:
                    step = 4 * group + 1
                    location = _take_step(
                        tables, location, groups.steps[step], groups.steps[step + 1], groups.steps[step + 2]
                    )
                if kind == _SHIFT:
                    if end == made + HEADER or shifted[end - 2] != location // 32:
                        shifted[end], shifted[end + 1] = location // 32, 0
                        end += 2
                    shifted[end - 1] |= 1 << location
                    continue
                cell = tables.contents[owner] if is_collapsed else _cell(tables, location)
                if seen_by[cell] != group:
                    seen_by[cell], cells[count] = group, cell
                    count += 1
        mark(arena, groups.before[group], row, 0)
        if end != made + HEADER:
            # An entry may repeat here, so the size is left 0: the set is then never mistaken for a union.
            for field in range(HEADER):
                shifted[made + field] = 0
            shifted[made + END] = len(arena) + end
            results[group], tables.counts[_ARENA_WORDS] = len(arena) + made, end
        _link(tables, groups, group, cells, count)
        tables.counts[_GROUPS_DONE] = group + 1


class Memory:
    """The locations and cells that the analysis has met."""

    def __init__(self, constraints: Constraints, contents: Words) -> None:
        count = self.count = len(contents)
        self.flags = constraints.object_flags.copy()
        self.contents = contents
        self.object_of = np.arange(count, dtype=np.uint32)
        self._limits = constraints.width, constraints.most_locations
        self._sizes = np.ones(count, np.uint32)
        self._cells = np.full(count, NONE, np.uint32)
        self._locations = np.tile(np.array([0, 0, 0, NONE, NONE], np.uint32), count)
        self._buckets = np.full(1 << min(count.bit_length() + 5, 26), NONE, np.uint32)
        self._retired = np.zeros(count // 32 + 1, np.uint32)

    @property
    def width(self) -> int:
        """The words in a dense row of locations."""
        return self.count // 32 + 1

    @property
    def retired(self) -> Words:
        return self._retired[: self.width]

    def describe(self, locations: Words) -> Words:
        """Rows of objects, offsets, strides and spans."""
        return np.vstack([self.object_of[locations], self._locations.reshape(-1, _COLUMNS)[locations, :3].T])

    def rename_nodes(self, renamed: Words) -> None:
        self.contents = renamed[self.contents]
        cells = self._cells[: self.count]
        cells[:] = np.append(renamed, np.uint32(NONE)).take(cells, mode="clip")

    def resolve(
        self, steps: Words, before: Words, after: Words, starts: Words, others: Words, arena: Words, node_count: int
    ) -> tuple[Words, Words, Words, int]:
        """The new edges, the arena with the shifts' sets, each group's set or 0, and the new number of nodes."""
        groups = _Groups(steps, before, after, starts, others)
        counts = np.array([self.count, node_count, 0, 0, 0], np.uint32)
        edges, shifted, results = np.empty(0, np.uint32), np.empty(0, np.uint32), np.zeros(len(after), np.uint32)
        largest = int(arena[after + SIZE].max(initial=0))
        room = 4 * (largest + len(others)) + 512 * self._limits[1]
        while counts[_GROUPS_DONE] < len(after):
            check_count(_COLUMNS * (self.count + room), "words of locations")
            if self.count + room > len(self._cells):
                capacity = self.count + 2 * room
                self.object_of, self._cells = _grown(self.object_of, capacity), _grown(self._cells, capacity)
                self._locations = _grown(self._locations, _COLUMNS * capacity)
                self._retired = _grown(self._retired, capacity // 32 + 1)
            edges, shifted = _grown(edges, len(edges) + room), _grown(shifted, len(shifted) + room)
            own = self.flags, self._sizes, self.contents, self.object_of, self._cells, self._locations, self._buckets
            tables = _Tables(*own, self._retired, edges, counts, *self._limits)
            seen_by = np.full(int(counts[_NODES]) + room, NONE, np.uint32)
            scratch = np.zeros(self.width, np.uint32), seen_by, np.empty(largest, np.uint32)
            _resolve.launch(groups, arena, tables, *scratch, shifted, results, threads=1, device="cpu")
            self.count = int(counts[_LOCATIONS])
            room *= 2
        arena = np.concatenate([arena, shifted[: counts[_ARENA_WORDS]]])
        return edges[: counts[_EDGE_WORDS]].reshape(-1, 2).T, arena, results, int(counts[_NODES])


def _grown(table: Words, length: int) -> Words:
    grown = np.zeros(length, np.uint32)
    grown[: len(table)] = table
    return grown
