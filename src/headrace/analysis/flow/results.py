"""Results that hold something at the entry and at the exit of every node."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from headrace.analysis.flow.accesses import OrderedAccesses
from headrace.analysis.flow.drawing import draw
from headrace.analysis.flow.node_results import NodeResult
from headrace.analysis.soundness import Soundness
from headrace.errors import InputError
from headrace.graphs.graph import Graph, GraphBatch
from headrace.graphs.rows import BitRows
from headrace.ops.arrays import Words


class TwoSided(NodeResult, ABC):
    """The entry of a node is before it runs, whichever way the analysis goes."""

    @abstractmethod
    def at_entry(self, node: int) -> NDArray[Any]: ...

    @abstractmethod
    def at_exit(self, node: int) -> NDArray[Any]: ...

    def to_dot(
        self, *, graph: int | None = None, names: Sequence[str] | None = None, labels: Sequence[object] | None = None
    ) -> str:
        """One graph in Graphviz's language. `names` are for its nodes, and `labels` for the numbers in the result."""
        drawn, nodes = self._pick(graph)
        notes = [
            f"in: {self._show(self.at_entry(node), labels)}\nout: {self._show(self.at_exit(node), labels)}"
            for node in nodes
        ]
        return draw(drawn, notes, names=names)

    def _show(self, held: NDArray[Any], labels: Sequence[object] | None) -> str:
        return labelled(held, labels)


class Facts(TwoSided):
    """A set of facts on each side of each node."""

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


class VariableFacts(Facts):
    """Its facts are the variables of some accesses."""

    def __init__(
        self,
        graphs: Graph | GraphBatch,
        sides: tuple[BitRows, BitRows],
        soundness: Soundness,
        accesses: OrderedAccesses,
    ) -> None:
        super().__init__(graphs, sides, soundness)
        self._accesses = accesses


def labelled(numbers: NDArray[Any], labels: Sequence[object] | None) -> str:
    """A number whose label is `None` shows as itself."""
    if labels is not None and len(numbers) and numbers.max() >= len(labels):
        raise InputError(f"There are {len(labels)} labels, but the result holds {numbers.max()}. Give one for each.")
    return ", ".join(str(each if labels is None or labels[each] is None else labels[each]) for each in numbers.tolist())
