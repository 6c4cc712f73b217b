"""A shard's bit matrix on its device: setting, reading and mapping its bits."""

import numpy as np

from headrace import lang as hr
from headrace.graphs.graph import Direction
from headrace.graphs.shards import Bits, Columns, Facts, Shard, cell, has_column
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
def _test(facts: Facts, columns: Columns, words: hr.In[hr.u32], answers: hr.Out[hr.u8]) -> None:
    """One invocation reads the bit of one fact."""
    bit = facts.bits[hr.global_id()]
    if has_column(columns, bit // 32):
        answers[hr.global_id()] = words[cell(columns, bit // 32, facts.nodes[hr.global_id()])] >> bit & 1


@hr.kernel
def _test_neighbours(
    facts: Facts, edges: Edges, columns: Columns, words: hr.In[hr.u32], answers: hr.Out[hr.u8]
) -> None:
    """One invocation reads the bit of one fact at its node's neighbours."""
    bit = facts.bits[hr.global_id()]
    if has_column(columns, bit // 32):
        answers[hr.global_id()] = (
            neighbours_word(edges, columns, words, bit // 32, facts.nodes[hr.global_id()]) >> bit & 1
        )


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
    starts, columns_, masks_ = (
        device.array(each, copy=False) for each in (rows.starts, columns[rows.values], masks[rows.values])
    )
    return BitMap(starts, columns_, masks_)


@hr.kernel
def _add_image(
    rows: Rows, source: Columns, source_words: hr.In[hr.u32], image: BitMap, target: Columns, words: hr.Out[hr.u32]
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


class BitMatrix:
    """It starts with only the given facts set."""

    def __init__(self, shard: Shard, *facts: Facts) -> None:
        self.shard = shard
        self.words = shard.device.zeros(int(shard.word_starts[-1]))
        for each in facts:
            self.add(each)

    def add(self, facts: Facts) -> None:
        _paint.launch(facts, self.shard.columns, True, self.words, threads=len(facts.bits), device=self.shard.device)

    def add_runs(self, facts: Facts, lengths: Words) -> None:
        """Each fact stands for that many bits, at least one, from its own."""
        shard = self.shard
        runs = facts, shard.upload(lengths)
        _paint_runs.launch(*runs, shard.columns, self.words, threads=len(lengths), device=shard.device)

    def remove(self, facts: Facts) -> None:
        _paint.launch(facts, self.shard.columns, False, self.words, threads=len(facts.bits), device=self.shard.device)

    def rows(self) -> Rows:
        shard = self.shard
        graph_of = shard.graphs.resident(shard.graphs.graph_of, shard.device)
        return Rows(graph_of, shard.upload(shard.column_starts), shard.members.start, shard.nodes.start)

    def add_everywhere(self, masks: Words) -> None:
        """Sets bits in every row. `masks` has a word for every column, in this shard or not."""
        shard = self.shard
        own = shard.upload(masks[shard.column_range.start : shard.column_range.stop])
        _add_everywhere.launch(
            self.rows(), shard.columns, own, self.words, threads=len(shard.nodes), device=shard.device
        )

    def add_image(self, source: "BitMatrix", image: BitMap) -> None:
        """In each row, sets what the source's bits stand for. The source's shard is split from this one."""
        mapped = (source.rows(), source.shard.columns, source.words, image, self.shard.columns, self.words)
        _add_image.launch(*mapped, threads=len(source.shard.nodes), device=self.shard.device)

    def contains(self, facts: Facts) -> Mask:
        """False for a bit outside the shard."""
        return self._ask(_test, facts)

    def flows_into(self, facts: Facts, direction: Direction) -> Mask:
        """Whether each fact's bit is set at a node from which one step in that direction leads to the fact's node."""
        return self._ask(
            _test_neighbours, facts, self.shard.graphs.resident_edges(direction.opposite, self.shard.device)
        )

    def _ask(self, kernel: hr.Kernel, facts: Facts, *edges: Edges) -> Mask:
        device = self.shard.device
        answers = device.zeros(len(facts.bits), np.bool_)
        kernel.launch(facts, *edges, self.shard.columns, self.words, answers, threads=len(answers), device=device)
        return answers.numpy(copy=False)

    def nonzero(self) -> Words:
        """(node, column, word) for every word that is not zero."""
        shard, words = self.shard, self.words.numpy(copy=False)
        cells = np.flatnonzero(words != 0).astype(np.uint32)
        counts = np.diff(np.searchsorted(cells, shard.word_starts))
        rows, columns = np.divmod(cells - np.repeat(shard.word_starts[:-1], counts), np.repeat(shard.widths, counts))
        nodes = rows + np.repeat(shard.node_starts[:-1], counts)
        return np.stack([nodes, columns + np.repeat(shard.column_starts[:-1], counts), words.take(cells)])
