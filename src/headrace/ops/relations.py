"""Joins and closures over relations on the host.

A relation is an array with one row per column, so `keys, values = relation`. These kernels append to their output in
order, which is sequential by nature, so each runs as one invocation on `cpu`. The sorts are NumPy's, which is
quicker than `ops.sort` on the short relations that need one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.ops.arrays import Mask, Words, starts_of
from headrace.ops.csr import counting_sort


@dataclass(frozen=True)
class Multimap:
    """The values of key `k` are `values[starts[k] : starts[k + 1]]`."""

    starts: Words
    values: Words

    @property
    def counts(self) -> Words:
        return np.diff(self.starts)


@hr.struct
class Lists:
    starts: hr.In[hr.u32]
    values: hr.In[hr.u32]


def group(key_count: int, keys: Words, values: Words | None = None) -> Multimap:
    """The values of each key in their given order; without values, the numbers of its rows.

    This is `ops.csr_build` on `cpu`, for keys that need no check and values that need not be keys.
    """
    grouped = Multimap(np.zeros(key_count + 1, np.uint32), np.empty(len(keys), np.uint32))
    given = keys[:0] if values is None else values
    counting_sort.launch(keys, given, grouped.starts, grouped.values, threads=1, device="cpu")
    return grouped


@hr.kernel
def _join(
    lists: Lists, keys: hr.In[hr.u32], payload: hr.In[hr.u32], joined: hr.Out[hr.u32], total: hr.Out[hr.u64]
) -> None:
    """With no room in `joined` it only counts."""
    count = hr.u64(0)
    half = len(joined) // 2
    for row in range(len(keys)):
        first, last = lists.starts[keys[row]], lists.starts[keys[row] + 1]
        if half != 0:
            for slot in range(first, last):
                position = hr.u32(count) + slot - first
                joined[position] = lists.values[slot]
                joined[half + position] = payload[row] if len(payload) != 0 else row
        count += hr.u64(last - first)
    total[0] = count


def join(multimap: Multimap, keys: Words, payload: Words | None = None) -> Words:
    """(value, payload) for each value of each row's key, in row order. The default payload is the row's number."""
    arguments = (Lists(multimap.starts, multimap.values), keys, keys[:0] if payload is None else payload)
    total = np.zeros(1, np.uint64)
    _join.launch(*arguments, np.empty(0, np.uint32), total, threads=1, device="cpu")
    joined = np.empty((2, starts_of(2 * total)[-1] // 2), np.uint32)
    _join.launch(*arguments, joined, total, threads=1, device="cpu")
    return joined


@hr.kernel
def _closure(
    edges: Lists,
    sources: hr.In[hr.u32],
    seen_by: hr.Out[hr.u32],
    queue: hr.Out[hr.u32],
    counts: hr.Out[hr.u32],
    reached: hr.Out[hr.u32],
) -> None:
    """Searches breadth first from each source in turn. With no room in `reached` it only counts."""
    written = 0
    for query in range(len(sources)):
        queue[0] = sources[query]
        seen_by[sources[query]] = query + 1
        head, tail = 0, 1
        while head < tail:
            node = queue[head]
            head += 1
            if len(reached) != 0:
                reached[written] = node
                written += 1
            for edge in range(edges.starts[node], edges.starts[node + 1]):
                if seen_by[edges.values[edge]] != query + 1:
                    seen_by[edges.values[edge]] = query + 1
                    queue[tail] = edges.values[edge]
                    tail += 1
        counts[query] = tail


def closure(edges: Multimap, sources: Words) -> Multimap:
    """Each source, then all it reaches. This suits many small sets, and `graphs.reach` large ones."""
    node_count = len(edges.starts) - 1
    queue, counts = np.empty(node_count, np.uint32), np.empty(len(sources), np.uint32)

    def search(room: int) -> Words:
        seen_by, reached = np.zeros(node_count, np.uint32), np.empty(room, np.uint32)
        lists = Lists(edges.starts, edges.values)
        _closure.launch(lists, sources, seen_by, queue, counts, reached, threads=1, device="cpu")
        return reached

    search(0)
    starts = starts_of(counts, "pairs in a transitive closure")
    return Multimap(starts, search(int(starts[-1])))


def select(relation: Words, keep: Mask) -> Words:
    return relation.take(np.flatnonzero(keep), axis=1)


def pair_keys(first: Words, second: Words) -> NDArray[np.uint64]:
    """One number per pair, ordered as the pairs are."""
    return first.astype(np.uint64) << np.uint64(32) | second


def count_in(relation: Words, first: Words, second: Words) -> Words:
    """How often the relation holds each of these pairs. Quick when they are few."""
    if not len(first):
        return np.empty(0, np.uint32)
    wanted = np.zeros(int(second.max()) + 2, np.bool_)
    wanted[second] = True
    held = np.sort(pair_keys(*select(relation, wanted.take(relation[1], mode="clip"))))
    keys = pair_keys(first, second)
    return (np.searchsorted(held, keys, "right") - np.searchsorted(held, keys, "left")).astype(np.uint32)


def holds(relation: Words, first: Words, second: Words) -> Mask:
    return count_in(relation, first, second) > 0


def distinct_values(values: Words) -> Words:
    """Like `np.unique`, whose first call imports a module that takes longer than most of our solves."""
    ordered = np.sort(values)
    return ordered.compress(np.diff(ordered, prepend=~ordered[:1]) != 0)


def distinct(relation: Words) -> Words:
    """The tuples in ascending order, each once."""
    if len(relation) == 2:
        keys = np.sort(pair_keys(*relation))
        keys = keys.compress(np.diff(keys, prepend=~keys[:1]) != 0)
        return np.stack([keys >> np.uint64(32), keys]).astype(np.uint32)
    return number_rows(relation)[1]


def number_rows(relation: Words) -> tuple[Words, Words]:
    """Each tuple's place among the distinct ones, and those in ascending order."""
    order = np.argsort(pair_keys(*relation)) if len(relation) == 2 else np.lexsort(relation[::-1])
    ordered = relation.take(order, axis=1)
    is_new = np.ones(ordered.shape[1], np.bool_)
    is_new[1:] = (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)
    numbers = np.empty(len(order), np.uint32)
    numbers[order] = np.cumsum(is_new, dtype=np.uint32) - 1
    return numbers, select(ordered, is_new)
