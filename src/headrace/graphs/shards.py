"""Cuts the bit matrix of many graphs into shards that fit a budget.

Each graph has its own bits, 32 to a word. The word at one position of every row of a graph is a column. Columns are
numbered one graph after another, so bit `b` lies in column `b // 32`, and a shard is a run of columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.graphs.graph import PackedGraphs, longest_first
from headrace.ops.arrays import NONE, Mask, Words, owners, starts_of, where, whole_number

DEFAULT_SHARD_WORDS = 8 * 1024 * 1024
_MATRICES_AT_ONCE = 16
_LONG_COLUMN = 64

Relation = Words | tuple[Words, Words]
"""A column of atoms and a column of nodes. The rows are grouped by graph."""


@dataclass(frozen=True)
class Bits:
    """Gives bits to the atoms (loans, variables, queries) that are worth solving for."""

    of_atom: Words
    """`NONE` for an atom without a bit."""
    counts: Words
    column_starts: Words
    windows: tuple[Words, Words] | None = None
    """For each column, the range of reverse postorder in which it needs solving. By default, its whole graph."""

    @classmethod
    def choose(cls, atom_starts: Words, wanted: Mask | None = None) -> Self:
        """Graph `g` owns the atoms from `atom_starts[g]`. Those that are wanted, by default all, get bits in order."""
        chosen = np.arange(atom_starts[-1]) if wanted is None else np.flatnonzero(wanted)
        chosen_starts = np.searchsorted(chosen, atom_starts).astype(np.uint32)
        counts = np.diff(chosen_starts)
        bit_starts = starts_of((counts + 31) // 32 * 32, "bits")
        of_atom = np.full(atom_starts[-1], NONE, np.uint32)
        of_atom[chosen] = np.arange(len(chosen), dtype=np.uint32) + np.repeat((bit_starts - chosen_starts)[:-1], counts)
        return cls(of_atom, counts, bit_starts // 32)

    @property
    def column_count(self) -> int:
        return int(self.column_starts[-1])

    @cached_property
    def atom_of(self) -> Words:
        """The atom of each bit, or `NONE`."""
        atoms, chosen = np.full(32 * self.column_count, NONE, np.uint32), where(self.of_atom != NONE)
        atoms[self.of_atom[chosen]] = chosen
        return atoms

    def word_starts(self, graphs: PackedGraphs) -> Words:
        """Where each graph's rows start in the whole matrix."""
        sizes = np.diff(graphs.node_starts).astype(np.uint64) * np.diff(self.column_starts)
        return starts_of(sizes, "words of results")

    def words(self, atoms: Words) -> Words:
        """One word per column, with the bits of these atoms set."""
        bits = self.of_atom[atoms]
        is_set = np.zeros(32 * self.column_count, np.bool_)
        is_set[bits[bits != NONE]] = True
        return np.packbits(is_set, bitorder="little").view(np.uint32)


def windows(graphs: PackedGraphs, bits: Bits, atoms: Words, nodes: Words) -> tuple[Words, Words]:
    """Per column, the bounds in reverse postorder of all paths between the nodes that are given for its atoms.

    Without them, a function with many short-lived bits costs its bits times its nodes.
    """
    position = graphs.ordering.positions()
    # A path can leave a stretch and come back only if an edge leads backwards across one of its ends.
    sources, targets = position.take(graphs.edges)
    is_backward, size = targets < sources, graphs.node_count + 1
    opened, closed = (np.bincount(ends[is_backward] + 1, minlength=size) for ends in (targets, sources))
    cuts = where(np.cumsum(opened - closed) == 0)

    has_bit = bits.of_atom[atoms] != NONE
    columns, stretches = bits.of_atom[atoms[has_bit]] // 32, owners(cuts)[position[nodes[has_bit]]]
    first, last = np.full(bits.column_count, graphs.node_count, np.uint32), np.zeros(bits.column_count, np.uint32)
    np.minimum.at(first, columns, cuts[stretches])
    np.maximum.at(last, columns, cuts[stretches + 1])
    return np.minimum(first, last), last


@hr.struct
class Columns:
    """Where a shard's columns lie in its matrices. Each graph's rows follow one another, so neighbours are adjacent."""

    origins: hr.In[hr.u32]
    strides: hr.In[hr.u32]
    first: hr.u32


@hr.func
def has_column(columns: Columns, column: hr.u32) -> bool:
    return column - columns.first < len(columns.origins)


@hr.func
def cell(columns: Columns, column: hr.u32, node: hr.u32) -> hr.u32:
    return columns.origins[column - columns.first] + node * columns.strides[column - columns.first]


@hr.struct
class Facts:
    """Pairs of a bit and a node, on a device."""

    bits: hr.In[hr.u32]
    nodes: hr.In[hr.u32]


@hr.record
class Task:
    """What one invocation of a sweep solves: a column of a graph, from `first` up to `last` in reverse postorder."""

    column: hr.u32
    graph: hr.u32
    first: hr.u32
    last: hr.u32


class Shard:
    """Either whole graphs, or some columns of a single graph."""

    def __init__(
        self, graphs: PackedGraphs, bits: Bits, members: range, columns: range, budget: int, device: hr.Device
    ) -> None:
        self.graphs, self.bits, self.members, self.device = graphs, bits, members, device
        self.column_range = columns
        self._budget = budget
        self.node_starts = graphs.node_starts[members.start : members.stop + 1]
        self.nodes = range(self.node_starts[0], self.node_starts[-1])
        self.column_starts = bits.column_starts[members.start : members.stop + 1].clip(columns.start, columns.stop)
        self.widths = np.diff(self.column_starts)
        self.word_starts = starts_of(np.diff(self.node_starts).astype(np.uint64) * self.widths, "words")
        self._member_of_column = owners(self.column_starts)
        self._column_numbers = np.arange(columns.start, columns.stop, dtype=np.uint32)

    @cached_property
    def columns(self) -> Columns:
        member = self._member_of_column
        # These wrap below zero, and wrap back when a node's offset is added.
        graph_origins = self.word_starts[:-1] - self.node_starts[:-1] * self.widths - self.column_starts[:-1]
        origins = graph_origins[member] + self._column_numbers
        return Columns(self.upload(origins), self.upload(self.widths[member]), self.column_range.start)

    @cached_property
    def _windows(self) -> tuple[Words, Words]:
        if self.bits.windows is None:
            return self.node_starts[self._member_of_column], self.node_starts[self._member_of_column + 1]
        first, last = (bounds[self.column_range.start : self.column_range.stop] for bounds in self.bits.windows)
        return first, last

    @cached_property
    def long_column_count(self) -> int:
        """How many of the first tasks are too long for one of a GPU's invocations."""
        first, last = self._windows
        return int(np.count_nonzero(last - first > _LONG_COLUMN)) if self.device.is_gpu else 0

    @cached_property
    def schedule(self) -> hr.Array:
        """A `Task` for each column."""
        member, (first, last) = self._member_of_column, self._windows
        tasks = hr.records(Task, column=self._column_numbers, graph=member + self.members.start, first=first, last=last)
        return self.upload((tasks[longest_first(last - first)] if self.device.is_gpu else tasks).view(np.uint32))

    @cached_property
    def links(self) -> hr.Array:
        """Scratch for the solver, which leaves it zero."""
        return self.device.zeros(int(self.word_starts[-1]))

    def upload(self, values: Words) -> hr.Array:
        return self.device.array(values, copy=False)

    def download(self, matrix: hr.Array, whole: NDArray[Any], word_starts: Words) -> None:
        """Copies one of this shard's matrices to its place in the matrix of all graphs and columns."""
        part = whole[word_starts[self.members.start] : word_starts[self.members.stop]]
        if len(part) == len(matrix):
            self.device.read(matrix, part)
        else:
            tile = matrix.numpy(copy=False).reshape(len(self.nodes), -1)
            offset = self.column_range.start - int(self.bits.column_starts[self.members.start])
            part.reshape(len(self.nodes), -1)[:, offset : offset + tile.shape[1]] = tile

    def span(self, nodes: Words) -> slice:
        """The part of a list, grouped by graph, that belongs to this shard's graphs."""
        return slice(*np.searchsorted(nodes, self.node_starts[[0, -1]]))

    def facts(self, relation: Relation) -> Facts:
        """This shard's part of the relation."""
        atoms, nodes = relation
        own = self.span(nodes)
        return Facts(self.upload(self.bits.of_atom.take(atoms[own])), self.upload(nodes[own]))

    def split(self, bits: Bits) -> Iterator["Shard"]:
        """Shards of the same graphs, for other bits."""
        return _plan(self.graphs, bits, self.members, self._budget, self.device)


def most_words(device: hr.Device) -> int:
    """The size of the largest matrix on this device."""
    return min(device.max_array_bytes // 4, 1 << 30)


def shards(graphs: PackedGraphs, bits: Bits, device: hr.Device, shard_words: int | None = None) -> Iterator[Shard]:
    """Packs graphs greedily. A graph past the budget is tiled by columns, at least one to a shard."""
    most = most_words(device)
    # Every launch waits for its longest graph, so a GPU gets as few as its memory allows.
    default = max(DEFAULT_SHARD_WORDS, most // _MATRICES_AT_ONCE) if device.is_gpu else DEFAULT_SHARD_WORDS
    budget = default if shard_words is None else whole_number(shard_words, "`shard_words`", least=1)
    return _plan(graphs, bits, range(graphs.graph_count), min(budget, most), device)


def pack_greedily(totals: NDArray[np.int64], budget: int) -> Iterator[tuple[int, int]]:
    """Cuts items with these running totals of size into runs within the budget. A larger item is a run by itself."""
    first = 0
    while first < len(totals) - 1:
        last = max(first + 1, int(np.searchsorted(totals, totals[first] + budget, "right")) - 1)
        yield first, last
        first = last


def _plan(graphs: PackedGraphs, bits: Bits, members: range, budget: int, device: hr.Device) -> Iterator[Shard]:
    column_starts = bits.column_starts[members.start : members.stop + 1]
    node_counts = np.diff(graphs.node_starts[members.start : members.stop + 1]).astype(np.int64)
    word_starts = np.concatenate([[0], np.cumsum(node_counts * np.diff(column_starts))])
    for first, last in pack_greedily(word_starts, budget):
        columns = range(column_starts[first], column_starts[last])
        fits = word_starts[last] - word_starts[first] <= budget
        step = max(1, len(columns) if fits else budget // int(node_counts[first]))
        for start in range(0, len(columns), step):
            yield Shard(graphs, bits, members[first:last], columns[start : start + step], budget, device)
