"""Sets of locations as sparse bit vectors, in an arena that holds each distinct set once.

A set is named by where it starts in the arena: a header, then (word index, word) entries in no order. Set 0 is empty.
Work on a set goes through a dense row of scratch words, which is left zero.
"""

import numpy as np

from headrace import lang as hr
from headrace.ops.arrays import NONE, Mask, Words
from headrace.ops.relations import Multimap

END, SIZE, HEADER = range(3)
"""A header holds where the entries end, and the number of members."""


def new_arena(capacity: int) -> hr.Vector[hr.u32]:
    arena = hr.Vector(hr.u32, capacity, "points-to sets")
    arena.extend(np.array([HEADER, 0], np.uint32))
    return arena


def add_singletons(arena: hr.Vector[hr.u32], locations: Words) -> Words:
    """A new set for each location."""
    rows = np.empty((len(locations), HEADER + 2), np.uint32)
    sets = len(arena) + rows.shape[1] * np.arange(len(locations), dtype=np.uint32)
    rows[:, END], rows[:, SIZE] = sets + rows.shape[1], 1
    rows[:, HEADER], rows[:, HEADER + 1] = locations // 32, 1 << locations % 32
    arena.extend(rows.ravel())
    return sets


def dense_row(is_member: Mask) -> Words:
    words = np.zeros(len(is_member) // 32 + 1, np.uint32)
    words.view(np.uint8)[: (len(is_member) + 7) // 8] = np.packbits(is_member, bitorder="little")
    return words


@hr.func
def mark(arena: hr.In[hr.u32], chosen: hr.u32, row: hr.Out[hr.u32], keep: hr.u32) -> None:
    """Writes the set into the row, or with a `keep` of 0 wipes it."""
    for entry in range(chosen + HEADER, arena[chosen + END], 2):
        row[arena[entry]] = arena[entry + 1] & keep


@hr.func
def is_in_row(arena: hr.In[hr.u32], chosen: hr.u32, rows: hr.In[hr.u32], start: hr.u32) -> bool:
    """Whether the row that starts there has each of the set's words."""
    for entry in range(chosen + HEADER, arena[chosen + END], 2):
        if rows[start + arena[entry]] != arena[entry + 1]:
            return False
    return True


@hr.func
def digest_of(index: hr.u32, word: hr.u32) -> hr.u32:
    """Of one entry. A set's digest is the sum of its entries', so their order does not matter."""
    mixed = (word ^ word >> 15) * 0x2C1B3C6D + index * 0x9E3779B1
    return (mixed ^ mixed >> 13) * 0x297A2D39


@hr.struct
class _Selection:
    wanted: hr.In[hr.u32]
    """A dense row of the locations to list."""
    image: hr.In[hr.u32]
    """The value to list for each location. If this is empty, the location itself is listed."""
    without: hr.In[hr.u32]
    """For each set, another whose members are left out."""


@hr.kernel
def _list_members(
    arena: hr.In[hr.u32],
    sets: hr.In[hr.u32],
    selection: _Selection,
    row: hr.Out[hr.u32],
    seen_by: hr.Out[hr.u32],
    starts: hr.Out[hr.u32],
    found: hr.Vector[hr.u32],
) -> None:
    for index in range(len(sets)):
        mark(arena, selection.without[index], row, 0xFFFFFFFF)
        for entry in range(sets[index] + HEADER, arena[sets[index] + END], 2):
            word = arena[entry + 1] & selection.wanted[arena[entry]] & ~row[arena[entry]]
            while word != 0:
                location = 32 * arena[entry] + hr.trailing_zeros(word)
                word &= word - 1
                if len(selection.image) == 0:
                    found.append(location)
                elif seen_by[selection.image[location]] != index + 1:
                    seen_by[selection.image[location]] = index + 1
                    found.append(selection.image[location])
        mark(arena, selection.without[index], row, 0)
        starts[index + 1] = len(found)


def members(
    arena: Words, sets: Words, is_wanted: Mask, *, without: Words | None = None, image: Words | None = None
) -> Multimap:
    """The wanted locations of each set, in no order. With an `image`, the distinct values that it has for them."""
    wanted, image = dense_row(is_wanted), sets[:0] if image is None else image
    selection = _Selection(wanted, image, np.zeros_like(sets) if without is None else without)
    value_count = int(image.max(initial=0, where=image != NONE)) + 1
    starts, found = np.zeros(len(sets) + 1, np.uint32), hr.Vector(hr.u32, 16 * len(sets) + 65536, "members of sets")
    for _ in hr.retrying(found):
        scratch = np.zeros_like(wanted), np.zeros(value_count, np.uint32)
        _list_members.launch(arena, sets, selection, *scratch, starts, found, threads=1, device="cpu")
    return Multimap(starts, found.numpy())


@hr.struct
class _Compacted:
    arena: hr.Vector[hr.u32]
    table: hr.HashMap
    sets: hr.Vector[hr.u32]
    """The set of each entry of the table."""
    moved: hr.Out[hr.u32]
    """The new name of the old set `s`, at `s // 4` as no two sets with members start closer; 0 if it has none yet."""


@hr.func
def _add(row: hr.Out[hr.u32], arena: hr.Out[hr.u32], end: hr.u32, index: hr.u32, word: hr.u32) -> hr.u32:
    """Adds to the row, and lists the index in the set under construction if it is new. Gives that set's end."""
    if row[index] == 0 and word != 0:
        arena[end] = index
        end += 2
    row[index] |= word
    return end


@hr.func
def _intern(new: _Compacted, end: hr.u32, row: hr.Out[hr.u32]) -> hr.u32:
    """The name of the set in the row, whose word indices lie past the arena's last set, up to `end`."""
    start, digest, size = len(new.arena), 0, 0
    for entry in range(start + HEADER, end, 2):
        word = row[new.arena[entry]]
        new.arena[entry + 1] = word
        size += hr.popcount(word)
        digest += digest_of(new.arena[entry], word)
    digest ^= digest >> 16
    found = new.table.first(digest)
    while found != NONE and not (
        new.arena[new.sets[found] + SIZE] == size and is_in_row(new.arena.items, new.sets[found], row, 0)
    ):
        found = new.table.next(found)
    for entry in range(start + HEADER, end, 2):
        row[new.arena[entry]] = 0
    if found == NONE:
        found = new.table.add(digest)
        new.sets.append(new.arena.reserve(end - start))
        new.arena[start + END], new.arena[start + SIZE] = end, size
    return new.sets[found]


@hr.kernel
def _compact(
    arena: hr.In[hr.u32],
    stale: hr.In[hr.u32],
    replacement: hr.In[hr.u32],
    sets: hr.In[hr.u32],
    row: hr.Out[hr.u32],
    new: _Compacted,
    renamed: hr.Out[hr.u32],
) -> None:
    """Moves each set to the new arena unless its equal is there. It can resume after it has stopped for room."""
    for index in range(len(sets)):
        old = sets[index]
        if old != 0 and new.moved[old // 4] == 0:
            if not new.arena.has_room(HEADER + 2 * len(row)):
                return
            end = len(new.arena) + HEADER
            for entry in range(old + HEADER, arena[old + END], 2):
                replaced = arena[entry + 1] & stale[arena[entry]]
                end = _add(row, new.arena.items, end, arena[entry], arena[entry + 1] ^ replaced)
                while replaced != 0:
                    start = replacement[32 * arena[entry] + hr.trailing_zeros(replaced)]
                    if start != NONE:
                        end = _add(row, new.arena.items, end, start // 32, 1 << start)
                    replaced &= replaced - 1
            new.moved[old // 4] = 0 if end == len(new.arena) + HEADER else _intern(new, end, row)
        renamed[index] = 0 if old == 0 else new.moved[old // 4]


def compact(arena: Words, sets: Words, is_stale: Mask, replacement: Words) -> tuple[hr.Vector[hr.u32], Words]:
    """A new arena with only these sets, each once, and their new names. A stale location is replaced, or with
    `NONE` dropped.
    """
    stale, renamed, most = dense_row(is_stale), np.empty_like(sets), min(len(sets), len(arena) // 4)
    moved = np.zeros(len(arena) // 4 + 1, np.uint32)
    new = _Compacted(new_arena(len(arena) + HEADER + 2 * len(stale)), hr.HashMap(most), hr.Vector(hr.u32, most), moved)
    for _ in hr.retrying(new.arena):
        _compact.launch(arena, stale, replacement, sets, np.zeros_like(stale), new, renamed, threads=1, device="cpu")
    return new.arena, renamed
