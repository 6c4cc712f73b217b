"""A shard's bit matrix on its device: setting, reading and mapping its bits."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.graphs.rows import BitRows, set_bits
from headrace.graphs.shards import Bits, Columns, Facts, Relation, Shard, cell, has_column, shards
from headrace.ops.arrays import Mask, Words
from headrace.ops.graph import Edges, is_allowed
from headrace.ops.relations import group


@hr.kernel
def _paint(facts: Facts, columns: Columns, value: bool, words: hr.Out[hr.u32]) -> None:
    """One invocation sets or clears the bit of one fact."""
    bit = facts.bits[hr.global_id()]
    if has_column(columns, bit // 32):
        position = cell(columns, bit // 32, facts.nodes[hr.global_id()])
        if value:
            hr.atomic_or(words, position, 1 << bit)
        else:
            hr.atomic_and(words, position, ~(1 << bit))


@hr.kernel
def _paint_runs(facts: Facts, lengths: hr.In[hr.u32], columns: Columns, words: hr.Out[hr.u32]) -> None:
    """One invocation sets a run of bits, from that of one fact."""
    first = facts.bits[hr.global_id()]
    last = first + lengths[hr.global_id()] - 1
    for column in range(max(first // 32, columns.first), min(last // 32 + 1, columns.first + len(columns.origins))):
        from_first = 0xFFFFFFFF << (first if column == first // 32 else 0)
        to_last = 0xFFFFFFFF >> (31 - last % 32 if column == last // 32 else 0)
        hr.atomic_or(words, cell(columns, column, facts.nodes[hr.global_id()]), from_first & to_last)


@hr.func
def neighbours_word(edges: Edges, columns: Columns, words: hr.In[hr.u32], column: hr.u32, node: hr.u32) -> hr.u32:
    """The union of one column's words over a node's neighbours."""
    union = 0
    for edge in range(edges.starts[node], edges.starts[node + 1]):
        if is_allowed(edges, edge):
            union |= words[cell(columns, column, edges.targets[edge])]
    return union


@hr.kernel
def _test(
    facts: Facts, edges: Edges, at_neighbours: bool, columns: Columns, words: hr.In[hr.u32], answers: hr.Out[hr.u8]
) -> None:
    """One invocation reads the bit of one fact, at its node or else at that node's neighbours."""
    bit, node = facts.bits[hr.global_id()], facts.nodes[hr.global_id()]
    column = bit // 32
    if has_column(columns, column):
        word = (
            neighbours_word(edges, columns, words, column, node)
            if at_neighbours
            else words[cell(columns, column, node)]
        )
        answers[hr.global_id()] = word >> bit & 1


@hr.struct
class Rows:
    """For kernels in which one invocation takes one node's row."""

    graph_of: hr.In[hr.u32]
    column_starts: hr.In[hr.u32]
    first_graph: hr.u32
    first_node: hr.u32


@hr.func
def own_row(rows: Rows) -> tuple[hr.u32, hr.u32, hr.u32]:
    """The invocation's node, and the bounds of its columns."""
    node = rows.first_node + hr.global_id()
    member = rows.graph_of[node] - rows.first_graph
    return node, rows.column_starts[member], rows.column_starts[member + 1]


@hr.kernel
def _add_everywhere(rows: Rows, columns: Columns, masks: hr.In[hr.u32], words: hr.Out[hr.u32]) -> None:
    """One invocation sets the masks' bits in one row."""
    node, first, last = own_row(rows)
    for column in range(first, last):
        words[cell(columns, column, node)] |= masks[column - columns.first]


@hr.struct
class BitMap:
    """For each bit of one matrix, the (column, mask) words that it stands for in another."""

    starts: hr.In[hr.u32]
    columns: hr.In[hr.u32]
    masks: hr.In[hr.u32]


def bit_map(source: Bits, atoms: Words, columns: Words, masks: Words, device: hr.Device) -> BitMap:
    """Every one of the atoms must have a bit in `source`."""
    rows = group(32 * source.column_count, source.of_atom[atoms])
    arrays = rows.starts, columns[rows.values], masks[rows.values]
    return BitMap(*(device.array(each, copy=False) for each in arrays))


@hr.kernel
def _add_image(
    rows: Rows, source: Columns, image: BitMap, target: Columns, words: hr.Out[hr.u32], source_words: hr.In[hr.u32]
) -> None:
    """One invocation maps the set bits of one row."""
    node, first, last = own_row(rows)
    for column in range(first, last):
        remaining = source_words[cell(source, column, node)]
        while remaining != 0:
            bit = 32 * column + hr.trailing_zeros(remaining)
            remaining &= remaining - 1
            for entry in range(image.starts[bit], image.starts[bit + 1]):
                if has_column(target, image.columns[entry]):
                    words[cell(target, image.columns[entry], node)] |= image.masks[entry]


@hr.kernel
def _arrive(
    rows: Rows,
    columns: Columns,
    sources: Edges,
    is_full: hr.In[hr.u8],
    leaving: hr.In[hr.u32],
    arriving: hr.Out[hr.u32],
) -> None:
    """One invocation unites what flows into one node. Every bit does where `is_full`, which may be empty, says so."""
    node, first, last = own_row(rows)
    full = 0xFFFFFFFF if len(is_full) != 0 and is_full[hr.global_id()] != 0 else 0
    for column in range(first, last):
        arriving[cell(columns, column, node)] = full | neighbours_word(sources, columns, leaving, column, node)


class Cells(NamedTuple):
    """Words of a matrix."""

    node: Words
    column: Words
    word: Words


class BitMatrix:
    """It starts with only the given (atom, node) pairs set. Every method ignores the pairs outside the shard."""

    def __init__(self, shard: Shard, initial: Relation | Facts | None = None) -> None:
        self.shard = shard
        self.words = shard.device.zeros(int(shard.word_starts[-1]))
        if initial is not None:
            self._paint(initial, True)

    def add(self, relation: Relation) -> None:
        self._paint(relation, True)

    def remove(self, relation: Relation) -> None:
        self._paint(relation, False)

    def _paint(self, given: Relation | Facts, value: bool) -> None:
        facts = given if isinstance(given, Facts) else self.shard.facts(given)
        _paint.launch(facts, self.shard.columns, value, self.words, threads=len(facts.bits), device=self.shard.device)

    def add_runs(self, atoms: Words, nodes: Words, lengths: Words) -> None:
        """Each pair stands for that many atoms, at least one, from its own."""
        shard = self.shard
        facts, own = shard.facts((atoms, nodes)), shard.upload(lengths[shard.span(nodes)])
        _paint_runs.launch(facts, own, shard.columns, self.words, threads=len(own), device=shard.device)

    def launch_by_row(self, kernel: hr.Kernel, *arguments: object) -> None:
        """Runs a kernel once for each node. It takes `Rows` and `Columns`, the arguments, and then these words."""
        shard = self.shard
        graph_of = shard.graphs.resident(shard.graphs.graph_of, shard.device)
        rows = Rows(graph_of, shard.upload(shard.column_starts), shard.members.start, shard.nodes.start)
        kernel.launch(rows, shard.columns, *arguments, self.words, threads=len(shard.nodes), device=shard.device)

    def add_everywhere(self, masks: Words) -> None:
        """Sets bits in every row. `masks` has a word for every column, in this shard or not."""
        own = self.shard.column_range
        self.launch_by_row(_add_everywhere, self.shard.upload(masks[own.start : own.stop]))

    def add_image(self, source: "BitMatrix", image: BitMap) -> None:
        """In each row, sets what the source's bits stand for. The source's shard is split from this one."""
        source.launch_by_row(_add_image, image, self.shard.columns, self.words)

    def arriving(self, direction: Direction, allowed: int | None = None, is_full: Mask | None = None) -> "BitMatrix":
        """The bits that reach each node by one step in that direction. All do at the nodes of `is_full`."""
        result = BitMatrix(self.shard)
        sources = self.shard.graphs.resident_edges(direction.opposite, self.shard.device, allowed)
        result.launch_by_row(_arrive, sources, np.empty(0, np.bool_) if is_full is None else is_full, self.words)
        return result

    def contains(self, relation: Relation) -> Mask:
        """Whether each pair is set."""
        return self._test(relation, Direction.FORWARD, at_neighbours=False)

    def flows_into(self, relation: Relation, direction: Direction) -> Mask:
        """Whether each pair's atom is set at a node from which one step in that direction leads to the pair's node."""
        return self._test(relation, direction.opposite, at_neighbours=True)

    def _test(self, relation: Relation, direction: Direction, *, at_neighbours: bool) -> Mask:
        shard, device, (_, nodes) = self.shard, self.shard.device, relation
        answers = np.zeros(len(nodes), np.bool_)
        own, edges = answers[shard.span(nodes)], shard.graphs.resident_edges(direction, device)
        arguments = shard.facts(relation), edges, at_neighbours, shard.columns, self.words, own
        _test.launch(*arguments, threads=len(own), device=device)
        return answers

    def nonzero(self) -> Cells:
        """Ordered by node."""
        shard, words = self.shard, self.words.numpy(copy=False)
        cells = np.flatnonzero(words != 0).astype(np.uint32)
        counts = np.diff(np.searchsorted(cells, shard.word_starts))
        rows, columns = np.divmod(cells - np.repeat(shard.word_starts[:-1], counts), np.repeat(shard.widths, counts))
        nodes = rows + np.repeat(shard.node_starts[:-1], counts)
        return Cells(nodes, columns + np.repeat(shard.column_starts[:-1], counts), words.take(cells))

    def pairs(self) -> tuple[Words, Words]:
        """The atoms and the nodes of all bits that are set, ordered by node."""
        cells = self.nonzero()
        rows, bits = set_bits(cells.word)
        return self.shard.bits.atom_of[32 * cells.column[rows] + bits], cells.node[rows]


def collect(
    graphs: PackedGraphs,
    bits: Bits,
    solve: Callable[[Shard], Sequence[BitMatrix]],
    count: int,
    device: hr.Device,
    shard_words: int | None = None,
) -> list[BitRows]:
    """`solve` gives `count` matrices for each shard. This joins them into as many results on the host."""
    word_starts = bits.word_starts(graphs)
    results = np.empty((count, word_starts[-1]), np.uint32)
    for shard in shards(graphs, bits, device, shard_words):
        for matrix, words in zip(solve(shard), results, strict=True):
            shard.download(matrix.words, words, word_starts)
    return [BitRows(words, np.diff(graphs.node_starts), bits.counts, device.name) for words in results]
