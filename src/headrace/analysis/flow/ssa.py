"""Pruned static single assignment: where values merge, and which value each read sees."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.analysis.flow.accesses import Accesses, OrderedAccesses
from headrace.analysis.flow.dominance import immediate_dominators
from headrace.analysis.flow.frontiers import frontier_pairs
from headrace.analysis.flow.results import NamedResult
from headrace.analysis.soundness import Bound, Soundness, declared, declares
from headrace.backends.selection import device_for
from headrace.graphs.graph import Direction, Graph, GraphBatch, PackedGraphs, packed
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.shards import Bits, shards
from headrace.graphs.solver import CORE_SECONDS_PER_WORD, propagate
from headrace.ops.arrays import NONE, Words, check_count, mask_of, one_index, where
from headrace.ops.relations import Lists, distinct, group, join, select
from headrace.ops.tables import Table, distinct_rows

Numbers = NDArray[np.int32]


class _Phis(NamedTuple):
    node: Words
    variable: Words


class Ssa(NamedResult):
    """A value is the row of a write in the accesses, or their count plus the number of a phi, or -1 for undefined."""

    def __init__(
        self,
        graphs: Graph | GraphBatch,
        accesses: OrderedAccesses,
        phis: _Phis,
        value: Words,
        operands: Words,
        soundness: Soundness,
        device: hr.Device,
    ) -> None:
        super().__init__(graphs, soundness, device.name)
        self.value: Numbers = value.view(np.int32)
        """For each access: the value that a read sees, or a write's own. A read in unreachable code has -1."""
        self.phi_node: Numbers = phis.node.view(np.int32)
        """Phis are ordered by node, then by variable."""
        first_variables = accesses.variable_starts[self._graphs.graph_of[phis.node]]
        self.phi_variable: Numbers = (phis.variable - first_variables).view(np.int32)
        self.operands: Numbers = operands.view(np.int32)
        """Ascending (phi, predecessor, value) rows, one for each reachable predecessor.

        Control that enters a graph comes from no node, so a phi at the entry has no row for it. It is undefined then.
        """
        self._accesses = accesses

    def phis_at(self, node: int) -> range:
        """The numbers of a node's phis."""
        return _run(self.phi_node, node, self._accesses.graphs.node_count, "`node`")

    def operands_of(self, phi: int) -> Numbers:
        """(predecessor, value) rows."""
        rows = _run(self.operands[:, 0], phi, len(self.phi_node), "`phi`")
        return self.operands[rows.start : rows.stop, 1:]

    def reads_of(self, value: int) -> Words:
        """The rows of the reads that see this value directly. With -1, those that no write can reach."""
        if value != -1:
            one_index(value, len(self.value) + len(self.phi_node), "`value`")
        rows = where(self.value == value)
        return rows.compress(rows != value)

    def _note(self, node: int, name_of: dict[int, str]) -> str:
        """`x2.7` is variable 2 holding value 7."""
        accesses, (graph, own), lines = self._accesses, self._locate(node), []

        def version(variable: int, value: int) -> str:
            return f"x{variable}.{'undefined' if value < 0 else value}"

        for phi in self.phis_at(node):
            variable, first = self.phi_variable[phi], node - own
            merged = [f"{source - first}: {version(variable, value)}" for source, value in self.operands_of(phi)]
            lines.append(f"{version(variable, len(self.value) + phi)} = phi({', '.join(merged)})")
        for access in range(accesses.starts[node], accesses.starts[node + 1]):
            variable = accesses.variable[access] - accesses.variable_starts[graph]
            verb = "write" if accesses.is_write[access] else "read"
            lines.append(f"{verb} {version(variable, self.value[accesses.row[access]])}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"Ssa({len(self.value)} accesses, {len(self.phi_node)} phis)"


def _run(ascending: Numbers, key: int, limit: int, role: str) -> range:
    checked = np.int32(one_index(key, limit, role))
    return range(ascending.searchsorted(checked, "left"), ascending.searchsorted(checked, "right"))


@declares(Bound.EXACT, "the writes that reach each read along some path, directly or through phis")
def static_single_assignment(
    graph_or_batch: Graph | GraphBatch, accesses: Accesses, *, device: hr.DeviceLike = None
) -> Ssa:
    """Gives each read one value. A phi stands wherever two values of a live variable first meet, and nowhere else.

    Control enters each graph at its first node, with every variable undefined.
    """
    graphs = packed(graph_or_batch)
    ordered = OrderedAccesses(graphs, accesses)
    soundness = declared(static_single_assignment).built_from(accesses.soundness)
    node_counts = np.diff(graphs.node_starts)
    words = float(node_counts @ (np.diff(ordered.variable_starts) / 32))
    target = device_for(device, core_seconds=2 * CORE_SECONDS_PER_WORD * words)
    entries = graphs.node_starts[:-1][node_counts != 0]
    dominators = immediate_dominators(graphs, graphs.node_starts[:-1], target)
    phis = _place_phis(ordered, PackedGraphs(graphs.node_starts, frontier_pairs(graphs, dominators, target)), target)
    return Ssa(graph_or_batch, ordered, phis, *_rename(ordered, phis, entries, dominators, target), soundness, target)


def _place_phis(accesses: OrderedAccesses, frontiers: PackedGraphs, device: hr.Device) -> _Phis:
    """Ordered by node, then by variable."""
    # live(V, P) :- exposed_read(V, P).
    # live(V, P) :- live(V, Q), edge(P, Q), !write(V, P).
    # defines(V, P) :- write(V, P); phi(V, P).
    # phi(V, Q) :- defines(V, P), frontier(P, Q), live(V, Q).
    reads, writes = accesses.pairs(accesses.is_exposed_read), accesses.pairs(accesses.is_write)
    (read, _), (written, write_nodes) = reads, writes

    # Most variables of compiled code live inside one node, or are written only where they dominate all that follows.
    count = int(accesses.variable_starts[-1])
    has_frontier = mask_of(frontiers.sources, frontiers.node_count)
    wanted = mask_of(read, count) & mask_of(written[has_frontier[write_nodes]], count)
    bits = Bits.choose(accesses.variable_starts, wanted)

    phis = Table(_Phis)
    # Both kinds of graph have the same nodes and bits, so their shards have the same layout.
    for shard, twin in zip(shards(accesses.graphs, bits, device), shards(frontiers, bits, device), strict=True):
        own_writes = shard.facts(writes)
        live = propagate(BitMatrix(shard, reads), Direction.BACKWARD, kill=BitMatrix(shard, own_writes))
        defines = propagate(BitMatrix(twin, own_writes), Direction.FORWARD, within=live)
        variables, nodes = asked = defines.pairs()
        is_phi = live.contains(asked) & defines.flows_into(asked, Direction.FORWARD)
        phis.add(nodes[is_phi], variables[is_phi])
    return distinct_rows(phis.rows)


@hr.struct
class _Events:
    """What each node does to variables: its phis, its accesses, then the reads of its successors' phis."""

    starts: hr.In[hr.u32]
    variable: hr.In[hr.u32]
    written: hr.In[hr.u32]
    """One more than the value, and 0 for a read."""


@hr.record
class _WayBack:
    parent: hr.u32
    next_child: hr.u32


@hr.kernel
def _walk_dominator_tree(
    entries: hr.In[hr.u32],
    children: Lists,
    events: _Events,
    way_back: hr.Out[_WayBack],
    current: hr.Out[hr.u32],
    seen: hr.Out[hr.u32],
) -> None:
    """One invocation renames one graph. `seen` gets the value before each event, which later undoes a write."""
    entry = entries[hr.global_id()]
    node, child, is_new = entry, 0, True
    while True:
        if is_new:
            for event in range(events.starts[node], events.starts[node + 1]):
                seen[event] = current[events.variable[event]]
                if events.written[event] != 0:
                    current[events.variable[event]] = events.written[event]
            child = children.starts[node]
        is_new = child < children.starts[node + 1]
        if is_new:
            below = children.values[child]
            way_back[below] = _WayBack(node, child + 1)
            node = below
        elif node == entry:
            return
        else:
            for event in reversed(range(events.starts[node], events.starts[node + 1])):
                current[events.variable[event]] = seen[event]
            node, child = way_back[node].parent, way_back[node].next_child


def _rename(
    accesses: OrderedAccesses, phis: _Phis, entries: Words, dominators: Words, device: hr.Device
) -> tuple[Words, Words]:
    """The value of each access as given, and the rows of operands."""
    graphs, (phi_node, phi_variable) = accesses.graphs, phis
    access_count, value_count = len(accesses.row), len(accesses.row) + len(phi_node)
    targets, sources = distinct(select(graphs.edges, dominators[graphs.sources] != NONE)[::-1])
    predecessor, phi = join(group(graphs.node_count, targets, sources), phi_node)
    check_count(value_count + len(phi), "accesses, phis and operands")

    by_node = group(graphs.node_count, np.concatenate([phi_node, accesses.node, predecessor]))
    variable = np.concatenate([phi_variable, accesses.variable, phi_variable[phi]])
    phi_values = np.arange(access_count, value_count, dtype=np.uint32)
    written = np.concatenate([phi_values + 1, (accesses.row + 1) * accesses.is_write, np.zeros_like(phi)])
    below = where((dominators != NONE) & ~mask_of(entries, graphs.node_count))
    children = group(graphs.node_count, dominators[below], below)

    events = _Events(by_node.starts, variable[by_node.values], written[by_node.values])
    scratch = device.empty(2 * graphs.node_count), device.zeros(int(accesses.variable_starts[-1]))
    seen, tree = np.zeros_like(variable), Lists(children.starts, children.values)
    _walk_dominator_tree.launch(entries, tree, events, *scratch, seen, threads=len(entries), device=device)

    of_event, value = np.empty_like(seen), np.empty(access_count, np.uint32)
    of_event[by_node.values] = seen - 1
    value[accesses.row] = np.where(accesses.is_write, accesses.row, of_event[len(phi_node) : value_count])
    return value, np.stack([phi, predecessor, of_event[value_count:]], axis=1)
