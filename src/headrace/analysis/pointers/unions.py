"""Unites sets in a dense row, and remembers the results, as many nodes unite the same few."""

from headrace import lang as hr
from headrace.analysis.pointers.sets import END, HEADER, SIZE, digest_of, is_in_row

FEWEST_MEMOS, MOST_MEMOS = 509, 1 << 16


@hr.record
class Memo:
    """One place in two caches: of the unions of two sets, and of the sets that were made, by their digest."""

    one: hr.u32
    two: hr.u32
    union: hr.u32
    made: hr.u32


@hr.struct
class Store:
    sets: hr.Out[hr.u32]
    arena: hr.Vector[hr.u32]
    scratch: hr.Out[hr.u32]
    """For each invocation: a dense row, and the indices of its words that are not zero."""
    memos: hr.Out[Memo]
    width: hr.u32
    memo_count: hr.u32
    """For each invocation."""


@hr.func
def add_to_row(store: Store, worker: hr.u32, count: hr.u32, part: hr.u32) -> hr.u32:
    """Adds a set to the worker's row, which has `count` words that are not zero. Gives their new number."""
    row = 2 * store.width * worker
    for entry in range(part + HEADER, store.arena[part + END], 2):
        index = store.arena[entry]
        held = store.scratch[row + index]
        if held == 0:
            store.scratch[row + store.width + count] = index
            count += 1
        store.scratch[row + index] = held | store.arena[entry + 1]
    return count


@hr.func
def take_row(store: Store, worker: hr.u32, count: hr.u32, one: hr.u32, two: hr.u32) -> hr.u32:
    """Clears the row and names the set that it held. That is the first of these two subsets that equals it, if any."""
    row, size, digest = 2 * store.width * worker, 0, 0
    for listed in range(row + store.width, row + store.width + count):
        size += hr.popcount(store.scratch[row + store.scratch[listed]])
        digest += digest_of(store.scratch[listed], store.scratch[row + store.scratch[listed]])
    found, made = one if size == store.arena[one + SIZE] else two, 0
    if size != store.arena[found + SIZE]:
        memo = store.memos[worker * store.memo_count + digest % store.memo_count]
        if store.arena[memo.made + SIZE] == size and is_in_row(store.arena.items, memo.made, store.scratch, row):
            found = memo.made
        else:
            made = store.arena.atomic_reserve(HEADER + 2 * count)
            if made + HEADER + 2 * count > len(store.arena.items):
                # The wave will run again with more room. Until then no node may name a set that was cut short.
                made = 0
            else:
                store.arena[made + END], store.arena[made + SIZE] = made + HEADER + 2 * count, size
                found, memo.made = made, made
    for position in range(count):
        index = store.scratch[row + store.width + position]
        if made != 0:
            store.arena[made + HEADER + 2 * position] = index
            store.arena[made + HEADER + 2 * position + 1] = store.scratch[row + index]
        store.scratch[row + index] = 0
    return found


@hr.func
def unite(store: Store, worker: hr.u32, one: hr.u32, two: hr.u32) -> hr.u32:
    if one == two or two == 0 or (one == 0 and store.arena[two + SIZE] != 0):
        return max(one, two)
    memo = store.memos[worker * store.memo_count + (one * 0x9E3779B1 + two) % store.memo_count]
    if memo.one != one or memo.two != two:
        union = take_row(store, worker, add_to_row(store, worker, add_to_row(store, worker, 0, one), two), one, two)
        memo.one, memo.two, memo.union = one, two, union
    return memo.union
