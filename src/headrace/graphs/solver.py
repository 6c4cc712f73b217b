"""The one gen/kill solver, for all of a shard's graphs in one launch."""

from dataclasses import dataclass
from enum import Enum
from functools import partial

import numpy as np

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.graphs.matrix import BitMatrix, Rows, collect, own_row
from headrace.graphs.rows import BitRows
from headrace.graphs.shards import Bits, Columns, Relation, Shard, Task, cell
from headrace.ops.arrays import Mask, Words
from headrace.ops.graph import Edges, is_allowed

_ONES = 0xFFFFFFFF
CORE_SECONDS_PER_WORD = 1e-8
"""About what one CPU core takes to solve a word of a matrix, by which `auto` judges the work."""

_MOST_SWEEPS, _MOST_TILED_SWEEPS = 4, 12
_TILE, _TILES = 32, 4
_STRETCH = _TILE * _TILES
_BOTTOM = 0xFFFFFFFE


class Meet(Enum):
    MAY = "may"
    """A bit holds if it does on some path."""
    MUST = "must"
    """A bit holds if it does on every path from the boundary: each graph's first node, or going backward its exits."""


@hr.struct
class Sweep:
    """What a kernel needs to sweep a shard's columns. Values come from `sources` and go to `targets`."""

    schedule: hr.In[Task]
    sources: Edges
    targets: Edges
    order: hr.In[hr.u32]
    backward: bool


def sweep_of(shard: Shard, direction: Direction, allowed: int | None = None) -> Sweep:
    graphs, device = shard.graphs, shard.device
    sources, targets = (graphs.resident_edges(each, device, allowed) for each in (direction.opposite, direction))
    order = graphs.resident(graphs.ordering.nodes, device)
    return Sweep(shard.schedule, sources, targets, order, direction is Direction.BACKWARD)


@hr.struct
class _Gate:
    """Bits enter a node where `words ^ flip` has them. Without words, all do."""

    words: hr.In[hr.u32]
    flip: hr.u32


@hr.func
def _absorb(gate: _Gate, words: hr.Out[hr.u32], position: hr.u32, incoming: hr.u32) -> bool:
    """Whether the word gained a bit."""
    gained = incoming & ~words[position]
    if gained != 0:
        if len(gate.words) != 0:
            gained &= gate.words[position] ^ gate.flip
        words[position] |= gained
    return gained != 0


@hr.func
def _drain(
    flow: Sweep, number: hr.u32, columns: Columns, gate: _Gate, words: hr.Out[hr.u32], links: hr.Out[hr.u32]
) -> None:
    """Finishes a task whose bits still move against the order, perhaps by one node a sweep.

    A worklist visits a node at most once per bit that it gains. It is a stack: a node's link is one more than the node
    below, and 0 when it is off.
    """
    task = flow.schedule[number]
    top = _BOTTOM
    origin, stride = columns.origins[task.column - columns.first], columns.strides[task.column - columns.first]
    for step in range(task.last - task.first):
        node = flow.order[task.first + step if flow.backward else task.last - 1 - step]
        links[origin + node * stride], top = top + 1, node
    while top != _BOTTOM:
        node = top
        top, links[origin + node * stride] = links[origin + node * stride] - 1, 0
        outgoing = words[origin + node * stride]
        for edge in range(flow.targets.starts[node], flow.targets.starts[node + 1]):
            target = flow.targets.targets[edge]
            position = origin + target * stride
            if is_allowed(flow.targets, edge) and _absorb(gate, words, position, outgoing) and links[position] == 0:
                links[position], top = top + 1, target


@hr.kernel
def _sweep(
    flow: Sweep,
    is_cyclic: hr.In[hr.u8],
    columns: Columns,
    gate: _Gate,
    words: hr.Out[hr.u32],
    links: hr.Out[hr.u32],
    first_task: hr.u32,
) -> None:
    """One invocation solves one column of one graph."""
    task = flow.schedule[first_task + hr.global_id()]
    column, first, last = task.column, task.first, task.last
    origin, stride = columns.origins[column - columns.first], columns.strides[column - columns.first]
    for _ in range(_MOST_SWEEPS):
        changed = False
        for step in range(last - first):
            node = flow.order[last - 1 - step if flow.backward else first + step]
            incoming = 0
            for edge in range(flow.sources.starts[node], flow.sources.starts[node + 1]):
                if is_allowed(flow.sources, edge):
                    incoming |= words[origin + flow.sources.targets[edge] * stride]
            changed |= _absorb(gate, words, origin + node * stride, incoming)
        if not changed or is_cyclic[task.graph] == 0:
            return
    _drain(flow, first_task + hr.global_id(), columns, gate, words, links)


@hr.func
def _carry_own_bit(
    sources: hr.Out[hr.u32],
    seeds: hr.Out[hr.u32],
    gates: hr.Out[hr.u32],
    holders: hr.Out[hr.u32],
    first_tile: hr.u32,
    last_tile: hr.u32,
) -> None:
    """Finds the holders of one bit in these tiles of a stretch. What other nodes give must be in the seeds.

    A word of `sources` or `holders` is a set of one tile's nodes. For each tile, `sources` has those with an edge to
    each node of the stretch, and `holders` those that have each bit.
    """
    bit = hr.local_id()
    for tile in range(first_tile, last_tile):
        entering, held = 0, 0
        for earlier in range(first_tile, tile):
            givers = holders[earlier * _TILE + bit]
            for each in range(_TILE):
                entering |= hr.u32(sources[earlier * _STRETCH + tile * _TILE + each] & givers != 0) << each
        for each in range(_TILE):
            node = tile * _TILE + each
            arrives = hr.u32(sources[tile * _STRETCH + node] & held != 0) | entering >> each
            held |= ((seeds[node] >> bit | arrives & gates[node] >> bit) & 1) << each
        holders[tile * _TILE + bit] = held


@hr.func
def _held_by(holders: hr.Out[hr.u32], node: hr.u32) -> hr.u32:
    bits = 0
    for bit in range(_TILE):
        bits |= (holders[node // _TILE * _TILE + bit] >> node % _TILE & 1) << bit
    return bits


@hr.kernel(workgroup_size=_STRETCH)
def _sweep_by_workgroup(
    flow: Sweep, is_cyclic: hr.In[hr.u8], columns: Columns, gate: _Gate, words: hr.Out[hr.u32], links: hr.Out[hr.u32]
) -> None:
    """A workgroup solves one column, a stretch at a time, so that a GPU waits for memory once per stretch.

    One invocation loads and stores one node, whose link is meanwhile one more than its place in the stretch. Most
    stretches gain nothing. In the others, 32 invocations each carry one bit onward from the first tile that gains.
    """
    sources = hr.workgroup_array(hr.u32, _TILES * _STRETCH)
    seeds = hr.workgroup_array(hr.u32, _STRETCH)
    gates = hr.workgroup_array(hr.u32, _STRETCH)
    holders = hr.workgroup_array(hr.u32, _STRETCH)
    # Tiles are counted down from each turn's own number, so the maximum is the latest turn's first tile to gain.
    last_gain = hr.workgroup_array(hr.u32, 1)
    task = flow.schedule[hr.group_id()]
    own, turn, is_moving = hr.local_id(), 0, True
    origin, stride = columns.origins[task.column - columns.first], columns.strides[task.column - columns.first]
    count = task.last - task.first
    for _ in range(_MOST_TILED_SWEEPS if is_cyclic[task.graph] != 0 else 1):
        turn_before = turn
        for start in range(0, count, _STRETCH):
            step, turn = start + own, turn + _TILES
            is_busy, node = is_moving and step < count, 0
            if is_busy:
                node = flow.order[task.last - 1 - step if flow.backward else task.first + step]
                links[origin + node * stride] = own + 1
            position = origin + node * stride
            hr.barrier()
            seeds[own] = 0
            for tile in range(_TILES):
                sources[tile * _STRETCH + own] = 0
            if is_busy:
                word, allowed = words[position], gate.words[position] ^ gate.flip if len(gate.words) != 0 else _ONES
                incoming = 0
                for edge in range(flow.sources.starts[node], flow.sources.starts[node + 1]):
                    if is_allowed(flow.sources, edge):
                        source = origin + flow.sources.targets[edge] * stride
                        incoming, link = incoming | words[source], links[source]
                        if link != 0:
                            sources[(link - 1) // _TILE * _STRETCH + own] |= 1 << (link - 1) % _TILE
                seeds[own], gates[own] = word | incoming & allowed, allowed
                if incoming & allowed & ~word != 0:
                    hr.atomic_max(last_gain, 0, turn - own // _TILE)
            hr.barrier()
            first_tile, last_tile = turn - last_gain[0], min((count - start + _TILE - 1) // _TILE, _TILES)
            if is_busy:
                links[position] = 0
            if own < _TILE:
                _carry_own_bit(sources, seeds, gates, holders, first_tile, last_tile)
            hr.barrier()
            if is_busy and own // _TILE >= first_tile:
                words[position] = _held_by(holders, own)
        is_moving = last_gain[0] > turn_before
    hr.barrier()
    if is_moving and is_cyclic[task.graph] != 0 and own == 0:
        _drain(flow, hr.group_id(), columns, gate, words, links)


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
    shard, device, limit = bits.shard, bits.shard.device, kill or within
    gate = _Gate(limit.words if limit else device.empty(0), _ONES if kill else 0)
    flow = sweep_of(shard, direction, allowed), shard.graphs.resident(shard.graphs.ordering.is_cyclic, device)
    arguments, long = (*flow, shard.columns, gate, bits.words, shard.links), shard.long_column_count
    if long:
        _sweep_by_workgroup.launch(*arguments, threads=long * _STRETCH, device=device)
    _sweep.launch(*arguments, long, threads=len(shard.column_range) - long, device=device)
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


def boundary(graphs: PackedGraphs, nodes: range, direction: Direction) -> Mask:
    """Which of these nodes flow starts at: each graph's first, or going backward those without a successor."""
    numbers = np.arange(nodes.start, nodes.stop)
    if direction is Direction.FORWARD:
        return np.equal(numbers, graphs.node_starts[graphs.graph_of[numbers]])
    starts = graphs.neighbours(Direction.FORWARD).starts
    return np.equal(starts[numbers], starts[numbers + 1])


@dataclass(frozen=True)
class Problem:
    """The bits that leave a node are `gen | (meet of what flows in) & ~kill`.

    Graph `g` owns the atoms from `atom_starts[g]`.
    """

    graphs: PackedGraphs
    atom_starts: Words
    gen: Relation
    kill: Relation | None
    direction: Direction
    meet: Meet = Meet.MAY
    allowed: int | None = None
    kill_lengths: Words | None = None
    """If given, each pair of `kill` stands for that many atoms from its own."""

    def leaving(self, device: hr.DeviceLike, shard_words: int | None = None) -> BitRows:
        """The bits that hold as flow leaves each node."""
        return self._solve(device, shard_words, both_sides=False)[0]

    def entry_and_exit(self, device: hr.DeviceLike, shard_words: int | None = None) -> tuple[BitRows, BitRows]:
        """The bits that hold before and after each node runs, whichever way they flow."""
        leaving, arriving = self._solve(device, shard_words, both_sides=True)
        return (arriving, leaving) if self.direction is Direction.FORWARD else (leaving, arriving)

    def _solve(self, device: hr.DeviceLike, shard_words: int | None, *, both_sides: bool) -> list[BitRows]:
        bits = Bits.choose(self.atom_starts)
        target = device_for(device, core_seconds=CORE_SECONDS_PER_WORD * int(bits.word_starts(self.graphs)[-1]))
        solve = partial(self._solve_shard, both_sides=both_sides)
        return collect(self.graphs, bits, solve, 1 + both_sides, target, shard_words)

    def _solve_shard(self, shard: Shard, *, both_sides: bool) -> list[BitMatrix]:
        """What leaves each node and then, if asked, what arrives."""
        gen, kill, is_boundary = BitMatrix(shard, self.gen), self._killed(shard), None
        if self.meet is Meet.MUST:
            # A bit holds on every path exactly when its absence holds on none.
            absent, is_boundary = kill or BitMatrix(shard), boundary(self.graphs, shard.nodes, self.direction)
            absent.launch_by_row(_seed_absence, is_boundary, gen.words)
            gen, kill = absent, gen
        leaving = propagate(gen, self.direction, kill=kill, allowed=self.allowed)
        sides = [leaving, leaving.arriving(self.direction, self.allowed, is_boundary)] if both_sides else [leaving]
        if self.meet is Meet.MUST:
            in_use = shard.bits.words(np.arange(len(shard.bits.of_atom), dtype=np.uint32))
            for side in sides:
                side.launch_by_row(_complement, in_use)
        return sides

    def _killed(self, shard: Shard) -> BitMatrix | None:
        if self.kill is None:
            return None
        if self.kill_lengths is None:
            return BitMatrix(shard, self.kill)
        matrix, (atoms, nodes) = BitMatrix(shard), self.kill
        matrix.add_runs(atoms, nodes, self.kill_lengths)
        return matrix
