"""Sets of locations, stored sparsely and once each in an arena.

A set is named by where it starts in the arena: a header, then (word index, word) entries in no order. Set 0 is empty.
Work on a set goes through a dense row of scratch words, which is left zero.
"""

import numpy as np

from headrace import lang as hr
from headrace.ops.arrays import NONE, Words, starts_of
from headrace.ops.relations import Multimap

END, SIZE, MOVED_TO, HASH, HEADER = range(5)
"""A header holds where the entries end, the number of members, and two words that only `share` uses."""


def empty_arena() -> Words:
    return np.array([HEADER, 0, 0, 0], np.uint32)


def with_singletons(arena: Words, locations: Words) -> tuple[Words, Words]:
    """The arena with a set for each location, and those sets."""
    rows = np.zeros((len(locations), HEADER + 2), np.uint32)
    sets = len(arena) + rows.shape[1] * np.arange(len(locations), dtype=np.uint32)
    rows[:, END], rows[:, SIZE] = sets + rows.shape[1], 1
    rows[:, HEADER], rows[:, HEADER + 1] = locations // 32, 1 << locations % 32
    return np.concatenate([arena, rows.ravel()]), sets


@hr.func
def mark(arena: hr.In[hr.u32], chosen: hr.u32, row: hr.Out[hr.u32], keep: hr.u32) -> None:
    """Writes the set into the row, or with a `keep` of 0 wipes it."""
    for entry in range(chosen + HEADER, arena[chosen + END], 2):
        row[arena[entry]] = arena[entry + 1] & keep


@hr.kernel
def _list_members(
    arena: hr.In[hr.u32],
    sets: hr.In[hr.u32],
    without: hr.In[hr.u32],
    limit: hr.u32,
    row: hr.Out[hr.u32],
    counts: hr.Out[hr.u32],
    found: hr.Out[hr.u32],
) -> None:
    """With no room in `found` it only counts."""
    written = 0
    for index in range(len(sets)):
        before = written
        mark(arena, without[index], row, 0xFFFFFFFF)
        for entry in range(sets[index] + HEADER, arena[sets[index] + END], 2):
            word = arena[entry + 1] & ~row[arena[entry]]
            while word != 0:
                location = 32 * arena[entry] + hr.trailing_zeros(word)
                if location >= limit:
                    break
                word &= word - 1
                if len(found) != 0:
                    found[written] = location
                written += 1
        mark(arena, without[index], row, 0)
        counts[index] = written - before


def members(
    arena: Words, width: int, sets: Words, *, without: Words | None = None, below: int | None = None
) -> Multimap:
    """The locations of each set, in no order. `width` is the number of words in a dense row."""
    counts = np.empty(len(sets), np.uint32)
    without = np.zeros_like(sets) if without is None else without
    arguments = arena, sets, without, 32 * width if below is None else below, np.zeros(width, np.uint32), counts
    _list_members.launch(*arguments, np.empty(0, np.uint32), threads=1, device="cpu")
    starts = starts_of(counts, "members of points-to sets")
    found = np.empty(starts[-1], np.uint32)
    _list_members.launch(*arguments, found, threads=1, device="cpu")
    return Multimap(starts, found)


@hr.kernel
def _list_images(
    arena: hr.In[hr.u32],
    sets: hr.In[hr.u32],
    has_image: hr.In[hr.u32],
    image: hr.In[hr.u32],
    seen_by: hr.Out[hr.u32],
    counts: hr.Out[hr.u32],
    found: hr.Out[hr.u32],
) -> None:
    """With no room in `found` it only counts."""
    written = 0
    for index in range(len(sets)):
        before = written
        for entry in range(sets[index] + HEADER, arena[sets[index] + END], 2):
            word = arena[entry + 1] & has_image[arena[entry]]
            while word != 0:
                value = image[32 * arena[entry] + hr.trailing_zeros(word)]
                word &= word - 1
                if seen_by[value] != index + 1:
                    seen_by[value] = index + 1
                    if len(found) != 0:
                        found[written] = value
                    written += 1
        counts[index] = written - before


def images(arena: Words, sets: Words, image: Words) -> Multimap:
    """For each set, the distinct values that `image` has for its locations, but for `NONE`.

    Large sets mostly hold what a question is not about, so this gives far less than `members` does.
    """
    has_image = np.packbits(np.pad(image != NONE, (0, 32 - len(image) % 32)), bitorder="little").view(np.uint32)
    counts, found = np.empty(len(sets), np.uint32), np.empty(0, np.uint32)
    for is_counting in (True, False):
        seen_by = np.zeros(int(image.max(initial=0, where=image != NONE)) + 1, np.uint32)
        _list_images.launch(arena, sets, has_image, image, seen_by, counts, found, threads=1, device="cpu")
        starts = starts_of(counts, "members of points-to sets")
        found = np.empty(starts[-1], np.uint32) if is_counting else found
    return Multimap(starts, found)


@hr.struct
class _Retired:
    """The locations of collapsed objects, other than their starts."""

    words: hr.In[hr.u32]
    object_of: hr.In[hr.u32]


@hr.func
def _add(row: hr.Out[hr.u32], shared: hr.Out[hr.u32], end: hr.u32, index: hr.u32, word: hr.u32) -> hr.u32:
    """Adds to the row, and lists the index in the set under construction if it is new. Gives that set's end."""
    if row[index] == 0 and word != 0:
        shared[end] = index
        end += 2
    row[index] |= word
    return end


@hr.func
def _equals_row(shared: hr.Out[hr.u32], chosen: hr.u32, row: hr.Out[hr.u32], length: hr.u32) -> bool:
    if shared[chosen + END] - chosen != length:
        return False
    for entry in range(chosen + HEADER, chosen + length, 2):
        if row[shared[entry]] != shared[entry + 1]:
            return False
    return True


@hr.kernel
def _share(
    arena: hr.Out[hr.u32],
    retired: _Retired,
    sets: hr.Out[hr.u32],
    row: hr.Out[hr.u32],
    buckets: hr.Out[hr.u32],
    shared: hr.Out[hr.u32],
    used: hr.Out[hr.u32],
) -> None:
    """Moves each set to the new arena unless its equal is there. It stops, with `used` at 0, when out of room."""
    top = HEADER
    shared[END], shared[SIZE], shared[MOVED_TO] = HEADER, 0, 0
    for index in range(len(sets)):
        old = sets[index]
        if old != 0 and arena[old + MOVED_TO] == 0:
            if top + HEADER + 2 * len(row) > len(shared):
                return
            end = top + HEADER
            for entry in range(old + HEADER, arena[old + END], 2):
                stale = arena[entry + 1] & retired.words[arena[entry]]
                end = _add(row, shared, end, arena[entry], arena[entry + 1] ^ stale)
                while stale != 0:
                    start = retired.object_of[32 * arena[entry] + hr.trailing_zeros(stale)]
                    end = _add(row, shared, end, start // 32, 1 << start)
                    stale &= stale - 1
            digest, size = 0, 0
            for entry in range(top + HEADER, end, 2):
                word = row[shared[entry]]
                shared[entry + 1] = word
                size += hr.popcount(word)
                mixed = (word ^ word >> 15) * 0x2C1B3C6D + shared[entry] * 0x9E3779B1
                digest += (mixed ^ mixed >> 13) * 0x297A2D39
            bucket = (digest ^ digest >> 16) % len(buckets)
            while buckets[bucket] != 0 and not (
                shared[buckets[bucket] + HASH] == digest and _equals_row(shared, buckets[bucket], row, end - top)
            ):
                bucket = (bucket + 1) % len(buckets)
            for entry in range(top + HEADER, end, 2):
                row[shared[entry]] = 0
            if buckets[bucket] == 0:
                shared[top + END], shared[top + SIZE], shared[top + MOVED_TO], shared[top + HASH] = end, size, 0, digest
                buckets[bucket], top = top, end
            arena[old + MOVED_TO] = buckets[bucket]
        sets[index] = arena[old + MOVED_TO]
    used[0] = top


def share(arena: Words, sets: Words, retired: Words, object_of: Words) -> tuple[Words, Words]:
    """A new arena with only these sets, each once, and their new names. Retired locations become starts."""
    room = len(arena) + HEADER + 2 * len(retired)
    while True:
        renamed, used, shared = sets.copy(), np.zeros(1, np.uint32), np.empty(room, np.uint32)
        scratch = np.zeros_like(retired), np.zeros(2 * min(len(sets), len(arena) // HEADER) + 1, np.uint32)
        _share.launch(arena, _Retired(retired, object_of), renamed, *scratch, shared, used, threads=1, device="cpu")
        if used[0]:
            return shared[: used[0]], renamed
        arena[sets + MOVED_TO] = 0
        room *= 2
