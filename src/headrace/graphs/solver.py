"""The one gen/kill solver, for all of a shard's graphs in one launch."""

from enum import Enum

import numpy as np

from headrace import lang as hr
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.graphs.matrix import BitMatrix, Rows, own_row
from headrace.graphs.rows import BitRows
from headrace.graphs.shards import DEFAULT_SHARD_WORDS, Bits, Columns, cell, shards
from headrace.ops.arrays import Words, starts_of
from headrace.ops.graph import Edges, is_allowed

_ONES = 0xFFFFFFFF
_SWEEPS_IN_ORDER = 3


class Meet(Enum):
    MAY = "may"
    """A bit holds if it does on some path."""
    MUST = "must"
    """A bit holds if it does on every path from the boundary: each graph's first node, or going backward its exits."""


@hr.struct
class _Order:
    node_starts: hr.In[hr.u32]
    nodes: hr.In[hr.u32]
    is_cyclic: hr.In[hr.u8]
    backward: bool


@hr.kernel
def _sweep(
    schedule: hr.In[hr.u32],
    order: _Order,
    sources: Edges,
    columns: Columns,
    gate: hr.In[hr.u32],
    flip: hr.u32,
    words: hr.Out[hr.u32],
) -> None:
    """One invocation sweeps one column of one graph until nothing changes. A bit enters where `gate ^ flip` has it."""
    column, graph = schedule[2 * hr.global_id()], schedule[2 * hr.global_id() + 1]
    origin, stride = columns.origins[column - columns.first], columns.strides[column - columns.first]
    first, last = order.node_starts[graph], order.node_starts[graph + 1]
    sweeps = 0
    while True:
        # Bits that still move after a few sweeps are going against the order, as along a chain of two-way edges.
        descending = order.backward != (sweeps >= _SWEEPS_IN_ORDER and sweeps % 2 == 1)
        changed = 0
        for step in range(last - first):
            node = order.nodes[last - 1 - step if descending else first + step]
            incoming = 0
            for edge in range(sources.starts[node], sources.starts[node + 1]):
                if is_allowed(sources, edge):
                    incoming |= words[origin + sources.targets[edge] * stride]
            position = origin + node * stride
            if len(gate) != 0:
                incoming &= gate[position] ^ flip
            changed |= incoming & ~words[position]
            words[position] |= incoming
        if changed == 0 or order.is_cyclic[graph] == 0:
            return
        sweeps += 1


def propagate(
    bits: BitMatrix,
    direction: Direction,
    *,
    kill: BitMatrix | None = None,
    within: BitMatrix | None = None,
    allowed: int | None = None,
) -> BitMatrix:
    """Spreads bits along edges, in place. They do not enter nodes where `kill` has them, or where `within` does not."""
    # bits(B, Q) :- bits(B, P), edge(P, Q), !kill(B, Q).
    shard, gate = bits.shard, kill or within
    graphs, device = shard.graphs, shard.device
    node_starts, nodes, is_cyclic = (graphs.resident(each, device) for each in (graphs.node_starts, *graphs.ordering))
    _sweep.launch(
        shard.schedule,
        _Order(node_starts, nodes, is_cyclic, direction is Direction.BACKWARD),
        graphs.resident_edges(direction.opposite, device, allowed),
        shard.columns,
        gate.words if gate else device.empty(0),
        _ONES if kill else 0,
        bits.words,
        threads=len(shard.column_range),
        device=device,
    )
    return bits


@hr.kernel
def _seed_absence(
    rows: Rows, columns: Columns, is_boundary: hr.In[hr.u8], gen: hr.In[hr.u32], kill: hr.Out[hr.u32]
) -> None:
    """One invocation turns one row of `kill` into the bits that are certainly absent after that node."""
    node, first, last = own_row(rows)
    for column in range(first, last):
        position = cell(columns, column, node)
        kill[position] = (_ONES if is_boundary[hr.global_id()] != 0 else kill[position]) & ~gen[position]


@hr.kernel
def _complement(rows: Rows, columns: Columns, in_use: hr.In[hr.u32], words: hr.Out[hr.u32]) -> None:
    """One invocation flips the bits of one row, but for its unused tail."""
    node, first, last = own_row(rows)
    for column in range(first, last):
        position = cell(columns, column, node)
        words[position] = ~words[position] & in_use[column]


def _must(gen: BitMatrix, kill: BitMatrix, direction: Direction, allowed: int | None) -> BitMatrix:
    """A bit holds on every path exactly when its absence holds on none. This uses up `kill`."""
    shard = gen.shard
    graphs, device, rows = shard.graphs, shard.device, gen.rows()
    nodes = np.arange(shard.nodes.start, shard.nodes.stop)
    if direction is Direction.FORWARD:
        is_boundary = nodes == graphs.node_starts[graphs.graph_of[nodes]]
    else:
        starts = graphs.neighbours(Direction.FORWARD).starts
        is_boundary = starts[nodes] == starts[nodes + 1]
    _seed_absence.launch(rows, shard.columns, is_boundary, gen.words, kill.words, threads=len(nodes), device=device)
    absent = propagate(kill, direction, kill=gen, allowed=allowed)
    in_use = shard.bits.words(np.arange(len(shard.bits.of_atom), dtype=np.uint32))
    _complement.launch(rows, shard.columns, in_use, absent.words, threads=len(nodes), device=device)
    return absent


def solve(
    graphs: PackedGraphs,
    atom_starts: Words,
    gen: Words,
    kill: Words | None = None,
    *,
    direction: Direction,
    meet: Meet = Meet.MAY,
    allowed: int | None = None,
    device: hr.Device,
    shard_words: int = DEFAULT_SHARD_WORDS,
) -> BitRows:
    """The bits that hold as flow leaves each node: `gen | (meet of what flows in) & ~kill`.

    `gen` and `kill` are (atom, node) pairs grouped by graph, and graph `g` owns the atoms from `atom_starts[g]`.
    """
    bits = Bits.choose(atom_starts)
    node_counts, widths = np.diff(graphs.node_starts), np.diff(bits.column_starts)
    word_starts = starts_of(node_counts.astype(np.uint64) * widths, "words of results")
    words = np.empty(word_starts[-1], np.uint32)
    for shard in shards(graphs, bits, device, shard_words):
        generated = BitMatrix(shard, shard.facts(gen))
        killed = None if kill is None else BitMatrix(shard, shard.facts(kill))
        if meet is Meet.MUST:
            solution = _must(generated, killed or BitMatrix(shard), direction, allowed)
        else:
            solution = propagate(generated, direction, kill=killed, allowed=allowed)
        first, last = shard.members.start, shard.members.stop
        part = words[word_starts[first] : word_starts[last]]
        if len(part) == len(solution.words):
            device.read(solution.words, part)
        else:
            tile = solution.words.numpy(copy=False).reshape(len(shard.nodes), -1)
            offset = shard.column_range.start - int(bits.column_starts[first])
            part.reshape(len(shard.nodes), -1)[:, offset : offset + tile.shape[1]] = tile
    return BitRows(words, node_counts, bits.counts)
