"""What the results of all analyses share: finding a node's graph, and drawing."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from headrace.analysis.soundness import Soundness
from headrace.errors import InputError
from headrace.escaping import quoted
from headrace.graphs.graph import Graph, GraphBatch, packed
from headrace.graphs.rows import BitRows, graph_index
from headrace.ops.arrays import Integers, Words, one_index

Labels = Sequence[object] | None


def draw(graph: Graph, notes: Sequence[str], *, names: Sequence[str] | None = None) -> str:
    """The graph in Graphviz's DOT language. Each node shows its name, by default its number, above its note."""
    if not isinstance(graph, Graph):
        raise InputError(f"A {type(graph).__name__} is no `Graph`. From a batch, pick one with `batch[index]`.")
    titles = range(graph.node_count) if names is None else names
    for role, given in (("notes", notes), ("names", titles)):
        if len(given) != graph.node_count:
            raise InputError(f"The graph has {graph.node_count} nodes but {len(given)} {role}. Give one per node.")
    labels = (f"{title}\n{note}".removesuffix("\n") for title, note in zip(titles, notes, strict=True))
    nodes = "".join(f"  {node} [label={quoted(label)}];\n" for node, label in enumerate(labels))
    edges = "".join(f"  {source} -> {target};\n" for source, target in packed(graph).edges.T.tolist())
    return f"digraph {{\n  node [shape=box];\n{nodes}{edges}}}\n"


class NodeResult:
    """Queries take a node as the batch numbers it, one graph after another."""

    def __init__(self, graphs: Graph | GraphBatch, soundness: Soundness, device: str) -> None:
        self.soundness = soundness
        self.device = device
        """The name of the device that computed it."""
        self._given, self._graphs = graphs, packed(graphs)

    def _node(self, node: int, role: str = "`node`") -> int:
        return one_index(node, self._graphs.node_count, role)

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


class NamedResult(NodeResult, ABC):
    """A result whose drawing may name the nodes."""

    def to_dot(self, *, graph: int | None = None, names: Sequence[str] | None = None) -> str:
        """One graph with the result on each node, in that graph's own numbers or in the given names."""
        drawn, nodes = self._pick(graph)
        # `draw` refuses a wrong number of names.
        name_of = {node: str(node - nodes.start) for node in nodes}
        name_of.update(zip(nodes, map(str, () if names is None else names), strict=False))
        return draw(drawn, [self._note(node, name_of) for node in nodes], names=names)

    @abstractmethod
    def _note(self, node: int, name_of: dict[int, str]) -> str: ...


class LabelledResult(NodeResult, ABC):
    """A result whose drawing may also name the numbers that it holds, such as variables or accesses."""

    def to_dot(self, *, graph: int | None = None, names: Sequence[str] | None = None, labels: Labels = None) -> str:
        """One graph in Graphviz's language. `names` are for its nodes, and `labels` for the numbers in the result."""
        drawn, nodes = self._pick(graph)
        return draw(drawn, [self._note(node, labels) for node in nodes], names=names)

    @abstractmethod
    def _note(self, node: int, labels: Labels) -> str: ...


class Facts(LabelledResult):
    """A set of facts on each side of each node. The entry is before the node runs, whichever way the analysis goes."""

    def __init__(self, graphs: Graph | GraphBatch, sides: tuple[BitRows, BitRows], soundness: Soundness) -> None:
        self.on_entry, self.on_exit = sides
        super().__init__(graphs, soundness, self.on_entry.device)

    def at_entry(self, node: int) -> Words:
        """In ascending order."""
        return self._read(self.on_entry, *self._locate(node))

    def at_exit(self, node: int) -> Words:
        """In ascending order."""
        return self._read(self.on_exit, *self._locate(node))

    def _read(self, rows: BitRows, graph: int, node: int) -> Words:
        return rows.bits_at(node, graph=graph)

    def _note(self, node: int, labels: Labels) -> str:
        return f"in: {labelled(self.at_entry(node), labels)}\nout: {labelled(self.at_exit(node), labels)}"


def labelled(numbers: Integers, labels: Labels) -> str:
    """A number whose label is `None` shows as itself."""
    if labels is not None and len(numbers) and numbers.max() >= len(labels):
        raise InputError(f"There are {len(labels)} labels, but the result holds {numbers.max()}. Give one for each.")
    return ", ".join(str(each if labels is None or labels[each] is None else labels[each]) for each in numbers.tolist())
