"""What all results about nodes share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from headrace.analysis.flow.drawing import draw
from headrace.analysis.soundness import Soundness
from headrace.graphs.graph import Graph, GraphBatch, packed
from headrace.graphs.rows import graph_index
from headrace.ops.arrays import Words, indices
from headrace.ops.relations import Multimap


class NodeResult:
    """Queries take a node as the batch numbers it, one graph after another."""

    def __init__(self, graphs: Graph | GraphBatch, soundness: Soundness, device: str) -> None:
        self.soundness = soundness
        self.device = device
        """The name of the device that computed it."""
        self._given, self._graphs = graphs, packed(graphs)

    def _node(self, node: int, role: str = "`node`") -> int:
        return int(indices([node], self._graphs.node_count, role)[0])

    def _locate(self, node: int) -> tuple[int, int]:
        """The node's graph, and its number there."""
        checked = self._node(node)
        graph = int(self._graphs.graph_of[checked])
        return graph, checked - int(self._graphs.node_starts[graph])

    def _pick(self, graph: int | None) -> tuple[Graph, range]:
        index = graph_index(graph, self._graphs.graph_count)
        nodes = range(*self._graphs.node_starts[index : index + 2])
        return self._given if isinstance(self._given, Graph) else self._given[index], nodes

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._graphs.graph_count} graph(s): {self.soundness})"


class NodeRelation(NodeResult, ABC):
    """A result that tells of each node in terms of other nodes."""

    def to_dot(self, *, graph: int | None = None, names: Sequence[str] | None = None) -> str:
        """One graph with the result on each node, in that graph's own numbers or in the given names."""
        drawn, nodes = self._pick(graph)
        # `draw` refuses a wrong number of names.
        name_of = {node: str(node - nodes.start) for node in nodes}
        name_of.update(zip(nodes, map(str, () if names is None else names), strict=False))
        return draw(drawn, [self._note(node, name_of) for node in nodes], names=names)

    @abstractmethod
    def _note(self, node: int, name_of: dict[int, str]) -> str: ...


def ascending_values(lists: Multimap, key: int) -> Words:
    return np.sort(lists.values[lists.starts[key] : lists.starts[key + 1]])


def listed(title: str, nodes: Words, name_of: dict[int, str]) -> str:
    return f"{title} {', '.join(name_of[node] for node in nodes.tolist())}" if len(nodes) else ""
