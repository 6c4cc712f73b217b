"""Results with one bitset per node."""

import numpy as np

from headrace.errors import InputError
from headrace.ops.arrays import Integers, Mask, Words, one_index, owners, starts_of, where


class BitRows:
    """A row of bits for each node of one graph or many. Bit `b` is bit `b % 32` of word `b // 32`; tail bits are zero.

    `graph` picks a graph of a batch, and may be left out when there is only one.
    """

    def __init__(self, words: Words, node_counts: Words, bit_counts: Words, device: str) -> None:
        self.device = device
        """The name of the device that computed them."""
        self._words = words
        self._node_counts = node_counts
        self._bit_counts = bit_counts
        self._widths = (bit_counts + 31) // 32
        self._starts = starts_of(node_counts * self._widths)

    def _index(self, graph: int | None) -> int:
        return graph_index(graph, len(self._node_counts))

    def words(self, *, graph: int | None = None) -> Words:
        """A `uint32` array with one row per node."""
        index = self._index(graph)
        flat = self._words[self._starts[index] : self._starts[index + 1]]
        return flat.reshape(self._node_counts[index], self._widths[index])

    def to_bool(self, *, graph: int | None = None) -> Mask:
        """A `bool` array of nodes by bits."""
        return self._unpack(self.words(graph=graph), graph)

    def bits_at(self, node: int, *, graph: int | None = None) -> Words:
        """The bits that are set at one node."""
        words = self.words(graph=graph)
        return where(self._unpack(words[[one_index(node, len(words), "`node`")]], graph)[0])

    def nodes_with(self, bit: int, *, graph: int | None = None) -> Words:
        """The nodes at which one bit is set."""
        checked = one_index(bit, self._bit_counts[self._index(graph)], "`bit`")
        return where(self.words(graph=graph)[:, checked // 32] >> checked % 32 & 1 != 0)

    def _unpack(self, words: Words, graph: int | None) -> Mask:
        count = int(self._bit_counts[self._index(graph)])
        return np.unpackbits(words.view(np.uint8), axis=1, count=count, bitorder="little").view(np.bool_)

    def __repr__(self) -> str:
        return f"BitRows({len(self._node_counts)} graph(s), {self._node_counts.sum()} nodes)"


def graph_index(graph: int | None, count: int) -> int:
    """Checks the `graph=` of a query, which may be left out when there is only one."""
    if graph is None and count != 1:
        raise InputError(f"This result belongs to {count} graphs. Pick one with `graph=`.")
    return one_index(graph or 0, count, "`graph`")


def _row_starts(rows: BitRows, graphs: Words, nodes: Words) -> Words:
    return rows._starts[graphs] + nodes * rows._widths[graphs]


def are_set(rows: BitRows, graphs: Words, nodes: Words, bits: Words) -> Mask:
    """Whether each bit is set at its node. Nodes and bits are numbered within their graphs, and are not checked."""
    is_set: Mask = rows._words[_row_starts(rows, graphs, nodes) + bits // 32] >> bits % 32 & 1 != 0
    return is_set


def set_between(rows: BitRows, graphs: Words, nodes: Words, first: Words, last: Words) -> tuple[Words, Words]:
    """The same for runs of bits, each from `first` up to `last`: (run, bit) for every one that is set."""
    starts = starts_of((last + 31) // 32 - first // 32, "words to search")
    run = owners(starts)
    column = np.arange(len(run), dtype=np.uint32) + (first // 32 - starts[:-1])[run]
    words = rows._words[_row_starts(rows, graphs, nodes)[run] + column]
    below, above = np.clip(np.stack([first, last]).astype(np.int64)[:, run] - 32 * column, 0, 32)
    words &= ((1 << above) - (1 << below)).astype(np.uint32)
    occupied = where(words != 0)
    word, bit = set_bits(words[occupied])
    return run[occupied[word]], 32 * column[occupied[word]] + bit


def set_bits(words: Words) -> tuple[Integers, Words]:
    """For each bit that is set: the position of its word, and its number in that word."""
    found = np.flatnonzero(np.unpackbits(np.ascontiguousarray(words).view(np.uint8), bitorder="little").view(np.bool_))
    return found >> 5, (found & 31).astype(np.uint32)
