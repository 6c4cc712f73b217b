"""Directed graphs in CSR form, alone or packed many to a batch."""

from collections.abc import Iterable
from enum import Enum
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import lang as hr
from headrace.errors import InputError
from headrace.graphs.order import Ordering, reverse_postorder
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import Words, check_count, indices, one_index, owners, starts_of, whole_number
from headrace.ops.graph import Edges
from headrace.ops.relations import Lists, Multimap, group

ALL_KINDS = 0xFFFFFFFF
_NO_KINDS = np.empty(0, np.uint32)


class Direction(Enum):
    FORWARD = "forward"
    BACKWARD = "backward"

    @property
    def opposite(self) -> "Direction":
        return Direction.BACKWARD if self is Direction.FORWARD else Direction.FORWARD


@hr.struct
class Tasks:
    """For a launch in which one invocation takes one whole graph."""

    node_starts: hr.In[hr.u32]
    graphs: hr.In[hr.u32]
    """The graph of each invocation. If empty, they are taken in order."""


@hr.func
def own_graph(tasks: Tasks) -> tuple[hr.u32, hr.u32, hr.u32]:
    """This invocation's graph, and where its nodes start and end."""
    graph = tasks.graphs[hr.global_id()] if len(tasks.graphs) != 0 else hr.global_id()
    return graph, tasks.node_starts[graph], tasks.node_starts[graph + 1]


def longest_first(sizes: Words) -> Words:
    """The order for a GPU's tasks: the threads of a warp get similar work, and the longest task does not start last."""
    return np.argsort(~sizes, kind="stable").astype(np.uint32)


def one_per_graph(node_starts: Words, device: hr.Device) -> Tasks:
    order = longest_first(np.diff(node_starts)) if device.is_gpu else node_starts[:0]
    return Tasks(device.array(node_starts, copy=False), device.array(order, copy=False))


class PackedGraphs:
    """Graphs whose nodes are numbered one graph after another. Whatever is derived from the edges is kept."""

    def __init__(self, node_starts: Words, edges: Words, kinds: Words | None = None) -> None:
        self.node_starts = node_starts
        self.edges = edges
        """Sources, then targets."""
        self.sources, self.targets = edges
        self.kinds = kinds
        self.node_count = int(node_starts[-1])
        self.graph_count = len(node_starts) - 1
        self._adjacency: dict[Direction, tuple[Multimap, Words]] = {}
        self._resident: dict[int, hr.Array] = {}

    def neighbours(self, direction: Direction) -> Multimap:
        """Successors going forward, predecessors going backward, in the order of the edges."""
        return self._with_kinds(direction)[0]

    def _with_kinds(self, direction: Direction) -> tuple[Multimap, Words]:
        if direction not in self._adjacency:
            near, far = self.edges if direction is Direction.FORWARD else self.edges[::-1]
            kinds = _NO_KINDS if self.kinds is None else group(self.node_count, near, self.kinds).values
            self._adjacency.setdefault(direction, (group(self.node_count, near, far), kinds))
        return self._adjacency[direction]

    @cached_property
    def graph_of(self) -> Words:
        return owners(self.node_starts)

    @cached_property
    def ordering(self) -> Ordering:
        return reverse_postorder(self.node_starts, self.neighbours(Direction.FORWARD))

    def resident(self, own_array: NDArray[Any], device: hr.Device) -> hr.Array:
        """One of the arrays that this object keeps, copied to the device only once."""
        array = self._resident.get(id(own_array))
        if array is None or not device.owns(array):
            array = self._resident[id(own_array)] = device.array(own_array, copy=False)
        return array

    def release(self) -> None:
        """Drops the copies on devices."""
        self._resident.clear()

    def resident_lists(self, direction: Direction, device: hr.Device) -> Lists:
        neighbours = self.neighbours(direction)
        return Lists(self.resident(neighbours.starts, device), self.resident(neighbours.values, device))

    def resident_edges(self, direction: Direction, device: hr.Device, allowed: int | None = None) -> Edges:
        """The same with their kinds. With `allowed`, only edges that have one of its kinds count."""
        lists = self.resident_lists(direction, device)
        kinds = _NO_KINDS if allowed is None else self._with_kinds(direction)[1]
        return Edges(lists.starts, lists.values, self.resident(kinds, device), allowed or 0)


class Graph:
    """An immutable directed graph over the nodes from 0 up to `node_count`. Make one with `from_edges`."""

    def __init__(self, packed: PackedGraphs) -> None:
        self._packed = packed

    @classmethod
    def from_edges(cls, node_count: int, edges: ArrayLike, *, kinds: ArrayLike | None = None) -> Self:
        """`edges` holds (source, target) rows, and `kinds` a 32-bit mask for each. Repeats and self-loops are fine."""
        check_count(whole_number(node_count, "`node_count`"), "nodes")
        pairs = indices(edges, node_count, "`edges`", columns=2)
        masks = None if kinds is None else indices(kinds, ALL_KINDS + 1, "`kinds`").copy()
        if masks is not None and len(masks) != len(pairs):
            raise InputError(f"There are {len(pairs)} edges but {len(masks)} kinds. Give one mask per edge.")
        return cls(PackedGraphs(np.array([0, node_count], np.uint32), pairs.T.copy(), masks))

    @property
    def node_count(self) -> int:
        return self._packed.node_count

    @property
    def edge_count(self) -> int:
        return len(self._packed.sources)

    def successors(self, node: int) -> Words:
        return self._neighbours(node, Direction.FORWARD)

    def predecessors(self, node: int) -> Words:
        return self._neighbours(node, Direction.BACKWARD)

    def _neighbours(self, node: int, direction: Direction) -> Words:
        return self._packed.neighbours(direction).of(one_index(node, self.node_count, "`node`")).copy()

    def __repr__(self) -> str:
        return f"Graph({self.node_count} nodes, {self.edge_count} edges)"


class GraphBatch:
    """Many graphs packed into flat arrays, so that one launch serves them all. Each keeps its own node numbers."""

    def __init__(self, graphs: Iterable[Graph]) -> None:
        graphs = tuple(graphs)
        if not all(isinstance(graph, Graph) for graph in graphs):
            raise InputError("A `GraphBatch` is made of `Graph`s. Make each with `Graph.from_edges`.")
        parts = [graph._packed for graph in graphs]
        node_starts = starts_of([part.node_count for part in parts], "nodes")
        edge_counts = [graph.edge_count for graph in graphs]
        edges = np.concatenate([np.empty((2, 0), np.uint32), *(part.edges for part in parts)], axis=1)
        edges += np.repeat(node_starts[:-1], edge_counts)
        kinds = None
        if any(part.kinds is not None for part in parts):
            every = [np.full(count, ALL_KINDS, np.uint32) for count in edge_counts]
            kinds = np.concatenate(
                [each if part.kinds is None else part.kinds for part, each in zip(parts, every, strict=True)]
            )
        self._packed = PackedGraphs(node_starts, edges, kinds)

    @classmethod
    def from_edges(cls, node_counts: ArrayLike, edges: ArrayLike) -> Self:
        """`edges` holds (source, target) rows, with the nodes numbered one graph after another."""
        node_starts = starts_of(indices(node_counts, MAX_ELEMENTS, "`node_counts`"), "nodes")
        batch = cls(())
        batch._packed = PackedGraphs(node_starts, indices(edges, int(node_starts[-1]), "`edges`", columns=2).T.copy())
        source_graph, target_graph = batch._packed.graph_of[batch._packed.edges]
        for row in np.flatnonzero(source_graph != target_graph)[:1]:
            raise InputError(
                f"`edges`, row {row}: it leads from graph {source_graph[row]} to graph {target_graph[row]}. "
                "Number the nodes one graph after another, and keep each edge inside its graph."
            )
        return batch

    @property
    def node_starts(self) -> Words:
        """Numbered one graph after another, graph `g` has the nodes from `node_starts[g]` to `node_starts[g + 1]`."""
        return self._packed.node_starts.copy()

    def __len__(self) -> int:
        return self._packed.graph_count

    def __getitem__(self, index: int) -> Graph:
        graphs, index = self._packed, range(len(self))[index]
        first, last = graphs.node_starts[index : index + 2]
        rows = self._edge_rows.of(index)
        kinds = None if graphs.kinds is None else graphs.kinds[rows]
        return Graph(PackedGraphs(np.array([0, last - first], np.uint32), graphs.edges[:, rows] - first, kinds))

    @cached_property
    def _edge_rows(self) -> Multimap:
        return group(len(self), self._packed.graph_of[self._packed.sources])

    def __repr__(self) -> str:
        return f"GraphBatch({len(self)} graphs, {self._packed.node_count} nodes)"


def packed(graphs: Graph | GraphBatch) -> PackedGraphs:
    if not isinstance(graphs, Graph | GraphBatch):
        raise InputError(f"A {type(graphs).__name__} is no `Graph` or `GraphBatch`. Start with `Graph.from_edges`.")
    return graphs._packed
