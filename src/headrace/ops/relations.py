"""Joins and closures over relations on the host.

A relation is an array with one row per column, so `keys, values = relation`. These kernels append to their output in
order, which is sequential by nature, so each runs as one invocation on `cpu`. The sorts are NumPy's, which is
quicker than `ops.sort` on the short relations that need one.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.ops.arrays import NONE, Element, Mask, Words, mask_of
from headrace.ops.counting import counting_sort


@dataclass(frozen=True)
class Multimap:
    """The values of key `k` are `values[starts[k] : starts[k + 1]]`."""

    starts: Words
    values: Words

    @property
    def counts(self) -> Words:
        return np.diff(self.starts)

    def of(self, key: int) -> Words:
        return self.values[self.starts[key] : self.starts[key + 1]]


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
def _join(lists: Lists, keys: hr.In[hr.u32], payload: hr.In[hr.u32], joined: hr.Vector[hr.u32]) -> None:
    """One invocation puts the values in the first half of `joined`, and their payloads in the second."""
    total = hr.u64(0)
    for row in range(len(keys)):
        total += hr.u64(lists.starts[keys[row] + 1] - lists.starts[keys[row]])
    half = hr.u32(min(total, 1 << 30))
    if not joined.has_room(2 * half):
        return
    position = joined.reserve(2 * half)
    for row in range(len(keys)):
        first, last = lists.starts[keys[row]], lists.starts[keys[row] + 1]
        for slot in range(last - first):
            joined[position + slot] = lists.values[first + slot]
            joined[half + position + slot] = payload[row] if len(payload) != 0 else row
        position += last - first


def join(multimap: Multimap, keys: Words, payload: Words | None = None) -> Words:
    """(value, payload) for each value of each row's key, in row order. The default payload is the row's number."""
    arguments = (Lists(multimap.starts, multimap.values), keys, keys[:0] if payload is None else payload)
    joined = hr.Vector(hr.u32, 2 * (len(keys) + len(multimap.values)) + 4096)
    for _ in hr.retrying(joined):
        _join.launch(*arguments, joined, threads=1, device="cpu")
    return joined.numpy().reshape(2, -1)


@hr.struct
class Search:
    """The state of a breadth-first search. Each array has room for every node."""

    levels: hr.Out[hr.u32]
    """Each node's distance from the sources, and `NONE` until it is reached."""
    queue: hr.Out[hr.u32]
    arrival: hr.Out[hr.u32]
    """The position in the edge lists of the edge that first reached each node. Only a search for a goal fills it."""


def new_search(node_count: int, *, with_paths: bool = False) -> Search:
    arrival = np.empty(node_count if with_paths else 0, np.uint32)
    return Search(np.full(node_count, NONE, np.uint32), np.empty(node_count, np.uint32), arrival)


@hr.func
def add_source(search: Search, count: hr.u32, node: hr.u32) -> hr.u32:
    """Puts a node after the `count` that are in the queue, and gives the new count."""
    if search.levels[node] != NONE:
        return count
    search.levels[node], search.queue[count] = 0, node
    return count + 1


@hr.func
def breadth_first(
    edges: Lists, search: Search, count: hr.u32, goal: hr.u32, ranks: hr.In[hr.u32], rank_limit: hr.u32
) -> hr.u32:
    """Searches from the `count` sources in the queue, and gives the number of nodes reached, which the queue lists.

    It stops at `goal`, and follows only edges whose `ranks` are below `rank_limit`. Either may be `NONE`, and as a
    constant then costs nothing. Without a limit, `ranks` may be any array.
    """
    head, tail = 0, count
    while head < tail and (goal == NONE or search.levels[goal] == NONE):
        node = search.queue[head]
        head += 1
        for edge in range(edges.starts[node], edges.starts[node + 1]):
            target = edges.values[edge]
            if search.levels[target] == NONE and (rank_limit == NONE or ranks[edge] < rank_limit):
                search.levels[target], search.queue[tail] = search.levels[node] + 1, target
                tail += 1
                if goal != NONE:
                    search.arrival[target] = edge
    return tail


@hr.func
def clear_search(search: Search, count: hr.u32) -> None:
    """Makes ready for the next search, in time that depends only on the `count` of nodes that were reached."""
    for position in range(count):
        search.levels[search.queue[position]] = NONE


@hr.kernel
def search_from_all(edges: Lists, sources: hr.In[hr.u32], search: Search) -> None:
    """One invocation searches from all the sources together."""
    count = 0
    for row in range(len(sources)):
        count = add_source(search, count, sources[row])
    breadth_first(edges, search, count, NONE, edges.values, NONE)


def distances(edges: Multimap, sources: Words) -> Words:
    """For each node, the fewest edges on a path from any of the sources, or `NONE`."""
    search = new_search(len(edges.starts) - 1)
    search_from_all.launch(Lists(edges.starts, edges.values), sources, search, threads=1, device="cpu")
    return np.asarray(search.levels)


def reachable(edges: Multimap, sources: Words) -> Mask:
    """For each node, whether it is one of the sources or is reached from one."""
    return np.not_equal(distances(edges, sources), NONE)


@hr.kernel
def _search_from_each(
    edges: Lists, sources: hr.In[hr.u32], search: Search, starts: hr.Out[hr.u32], reached: hr.Vector[hr.u32]
) -> None:
    """One invocation searches from each source in turn."""
    for query in range(len(sources)):
        count = breadth_first(edges, search, add_source(search, 0, sources[query]), NONE, edges.values, NONE)
        first = reached.reserve(count)
        for position in range(count):
            reached[first + position] = search.queue[position]
        starts[query + 1] = len(reached)
        clear_search(search, count)


def closure(edges: Multimap, sources: Words) -> Multimap:
    """Each source, then all it reaches. This suits many small sets, and `graphs.reach` large ones."""
    starts = np.zeros(len(sources) + 1, np.uint32)
    reached = hr.Vector(hr.u32, 16 * (len(sources) + len(edges.values)), "pairs in a transitive closure")
    arguments = Lists(edges.starts, edges.values), sources, new_search(len(edges.starts) - 1)
    for _ in hr.retrying(reached):
        _search_from_each.launch(*arguments, starts, reached, threads=1, device="cpu")
    return Multimap(starts, reached.numpy())


def select(relation: Words, keep: Mask) -> Words:
    return relation.take(np.flatnonzero(keep), axis=1)


def pair_keys(first: Words, second: Words) -> NDArray[np.uint64]:
    """One number per pair, ordered as the pairs are."""
    return first.astype(np.uint64) << np.uint64(32) | second


class PairSet:
    """A set of pairs that grows in batches, for the rounds of a fixed point."""

    def __init__(self) -> None:
        self._keys = np.empty(0, np.uint64)

    def add(self, first: Words, second: Words) -> NDArray[np.intp]:
        """Gives the first row of each pair that is new, in ascending order of the pairs."""
        keys = pair_keys(first, second)
        rows = np.argsort(keys, kind="stable")
        keys = keys.take(rows)
        places = self._keys.searchsorted(keys)
        is_new = (np.diff(keys, prepend=~keys[:1]) != 0) & (places == self._keys.searchsorted(keys, "right"))
        self._keys = np.insert(self._keys, places[is_new], keys[is_new])
        return rows[np.flatnonzero(is_new)]

    def holds(self, first: Words, second: Words) -> Mask:
        keys = pair_keys(first, second)
        return np.not_equal(self._keys.searchsorted(keys), self._keys.searchsorted(keys, "right"))


def count_in(relation: Words | tuple[Words, Words], first: Words, second: Words) -> Words:
    """How often the relation holds each of these pairs. Quick when they are few."""
    if not len(first):
        return np.empty(0, np.uint32)
    wanted = mask_of(second, int(second.max()) + 2)
    firsts, seconds = relation
    rows = np.flatnonzero(wanted.take(np.minimum(seconds, len(wanted) - 1)))
    held = np.sort(pair_keys(firsts[rows], seconds[rows]))
    keys = pair_keys(first, second)
    return (np.searchsorted(held, keys, "right") - np.searchsorted(held, keys, "left")).astype(np.uint32)


def holds(relation: Words | tuple[Words, Words], first: Words, second: Words) -> Mask:
    return count_in(relation, first, second) > 0


def is_among(values: Words, wanted: Words) -> Mask:
    """Like `np.isin`, which on a wide range of values calls `np.unique`; see `distinct_values`."""
    ordered = np.sort(wanted)
    return np.not_equal(np.searchsorted(ordered, values), np.searchsorted(ordered, values, "right"))


def distinct_values(values: NDArray[Element]) -> NDArray[Element]:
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
