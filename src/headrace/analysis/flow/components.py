"""Strongly connected components."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.results import NamedResult
from headrace.analysis.soundness import Bound, declared, declares
from headrace.backends.selection import device_for
from headrace.graphs.components import tarjan
from headrace.graphs.graph import Direction, Graph, GraphBatch, packed
from headrace.ops.arrays import Mask, Words, mask_of, one_index, starts_of
from headrace.ops.relations import group


class Components(NamedResult):
    """Numbered one graph after another, so that no edge leads to a higher one."""

    def __init__(self, given: Graph | GraphBatch, own_numbers: Words, counts: Words, device: hr.Device) -> None:
        super().__init__(given, declared(strong_components), device.name)
        self.starts: Words = starts_of(counts)
        """Graph `g` has the components from `starts[g]` to `starts[g + 1]`."""
        self.component: Words = own_numbers + np.repeat(self.starts[:-1], np.diff(self._graphs.node_starts))
        """Of each node."""
        source, target = self.component[self._graphs.edges]
        self.is_cyclic: Mask = mask_of(source[source == target], len(self))
        """Of each component: whether it has several nodes or a self-loop."""
        self._members = group(len(self), self.component)

    def __len__(self) -> int:
        return int(self.starts[-1])

    def members(self, component: int) -> Words:
        return self._members.of(one_index(component, len(self), "`component`")).copy()

    def _note(self, node: int, name_of: dict[int, str]) -> str:
        return f"component {self.component[node] - self.starts[self._graphs.graph_of[node]]}"


@declares(Bound.EXACT, "the strongly connected components of the graph")
def strong_components(graph_or_batch: Graph | GraphBatch, *, device: hr.DeviceLike = None) -> Components:
    """The largest sets of nodes that all reach one another."""
    graphs, target = packed(graph_or_batch), device_for(device)
    found = tarjan(graphs.node_starts, graphs.neighbours(Direction.FORWARD), target)
    return Components(graph_or_batch, *found, target)
