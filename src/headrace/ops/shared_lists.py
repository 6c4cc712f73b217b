"""A multimap in which many keys have the same values, as the calls through one table have the same targets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import Multimap, distinct, group, join, number_rows, reachable


@dataclass(frozen=True)
class SharedLists:
    """The values of key `k` are `lists.of(which[k])`. It takes the sum of keys and values, not their product."""

    which: Words
    lists: Multimap

    @cached_property
    def counts(self) -> Words:
        return self.lists.counts[self.which]

    def expanded(self) -> Multimap:
        return Multimap(starts_of(self.counts), join(self.lists, self.which)[0])

    def pairs(self, keys: Words) -> Words:
        """Each of these keys, with each of its values."""
        return join(self.lists, self.which[keys], keys)[::-1]

    def having(self, is_wanted: Mask) -> Mask:
        """For each key, whether any of its values is wanted."""
        is_met = mask_of(owners(self.lists.starts)[is_wanted[self.lists.values]], len(self.lists.counts))
        return is_met[self.which]

    def mapped(self, image: Words) -> "SharedLists":
        """With each value's image in its place, unless that is `NONE`."""
        values = image[self.lists.values]
        kept = where(values != NONE)
        return SharedLists(self.which, group(len(self.lists.counts), owners(self.lists.starts)[kept], values[kept]))

    def reachable(self, node_count: int, nodes: Words, sources: Words) -> Mask:
        """In the graph that has an edge from the node of each key to each of its values."""
        first = np.uint32(node_count)
        edges = np.hstack([[nodes, self.which + first], [owners(self.lists.starts) + first, self.lists.values]])
        return reachable(group(node_count + len(self.lists.counts), *edges), sources)[:node_count]


def unite(key_count: int, pairs: Words, lists: Multimap, singles: Words | None = None) -> SharedLists:
    """Each key gets the values of the lists that `pairs` gives it, and its `singles`: distinct, in ascending order."""
    if singles is not None:
        number, (values,) = number_rows(singles[1:])
        pairs = np.hstack([pairs, [singles[0], number + np.uint32(len(lists.counts))]])
        lists = Multimap(starts_of(np.append(lists.counts, np.ones_like(values))), np.append(lists.values, values))
    parts = group(key_count, *distinct(pairs))
    # A key goes by its one list, or else by a number for its combination of lists.
    names, counts, combinations = np.full(key_count, NONE, np.uint32), parts.counts, dict[bytes, int]()
    names[counts == 1] = parts.values[parts.starts[:-1][counts == 1]]
    first = len(lists.counts)
    for key in where(counts > 1).tolist():
        names[key] = combinations.setdefault(parts.of(key).tobytes(), first + len(combinations))
    which, (kinds,) = number_rows(names[None])
    example = np.empty(len(kinds), np.uint32)
    example[which] = np.arange(key_count, dtype=np.uint32)
    values, kind = join(lists, *join(parts, example))
    return SharedLists(which, group(len(kinds), *distinct(np.stack([kind, values]))))
