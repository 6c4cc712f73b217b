"""What the results about control flow share. Their nodes are numbered one graph after another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from headrace.analysis.flow.drawing import draw
from headrace.analysis.soundness import Soundness
from headrace.graphs.graph import Graph, GraphBatch, packed
from headrace.ops.arrays import Words, indices
from headrace.ops.relations import Multimap


class NodeResult(ABC):
    def __init__(self, graph_or_batch: Graph | GraphBatch, soundness: Soundness) -> None:
        self._given, self._graphs = graph_or_batch, packed(graph_or_batch)
        self.soundness = soundness

    def to_dot(self, graph: int = 0, *, names: Sequence[str] | None = None) -> str:
        """One graph with the result on each node, in that graph's own numbers or in the given names."""
        graph = int(indices([graph], self._graphs.graph_count, "`graph`")[0])
        first, last = self._graphs.node_starts[graph : graph + 2].tolist()
        # `draw` refuses a wrong number of names.
        name_of = {node: str(node - first) for node in range(first, last)}
        name_of.update(zip(range(first, last), map(str, () if names is None else names), strict=False))
        notes = [self._note(node, name_of) for node in range(first, last)]
        return draw(self._given if isinstance(self._given, Graph) else self._given[graph], notes, names=names)

    @abstractmethod
    def _note(self, node: int, name_of: dict[int, str]) -> str: ...

    def _node(self, node: int, role: str = "`node`") -> int:
        return int(indices([node], self._graphs.node_count, role)[0])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._graphs.node_count} nodes, {self.soundness})"


def ascending_values(lists: Multimap, key: int) -> Words:
    return np.sort(lists.values[lists.starts[key] : lists.starts[key + 1]])


def listed(title: str, nodes: Words, name_of: dict[int, str]) -> str:
    return f"{title} {', '.join(name_of[node] for node in nodes.tolist())}" if len(nodes) else ""
