"""The reads and writes of variables, which the data-flow analyses take beside the graphs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.soundness import Bound, Soundness
from headrace.errors import InputError
from headrace.graphs.graph import PackedGraphs
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import Mask, Words, indices, starts_of
from headrace.ops.relations import group


@dataclass(frozen=True, eq=False)
class Accesses:
    """One row per read or write. The rows of a node take effect in the order given; a write replaces the whole value.

    In a batch, nodes are numbered one graph after another, and each graph numbers its own variables from 0.
    """

    node: ArrayLike
    variable: ArrayLike
    is_write: ArrayLike
    soundness: Soundness = Soundness(Bound.EXACT, "the accesses")
    """`OVER` if some reads may not happen or some writes are left out, and `UNDER` for the reverse."""


class OrderedAccesses:
    """Checked, and sorted by node. The variables of all graphs are numbered one graph after another."""

    def __init__(self, graphs: PackedGraphs, given: Accesses) -> None:
        if not isinstance(given, Accesses):
            raise InputError(f"A {type(given).__name__} is no `Accesses`. Give `Accesses(node, variable, is_write)`.")
        node = indices(given.node, graphs.node_count, "`node`")
        variable = indices(given.variable, MAX_ELEMENTS - 1, "`variable`")
        flags = np.asarray(given.is_write)
        is_write = flags if flags.dtype == np.bool_ else indices(flags, 2, "`is_write`") != 0
        if not node.shape == variable.shape == is_write.shape:
            raise InputError(
                f"There are {len(node)} nodes, {len(variable)} variables and {is_write.size} flags. Give one of each per access."
            )
        by_node = group(graphs.node_count, node)
        self.graphs = graphs
        self.row: Words = by_node.values
        """Where each access stood as given."""
        self.starts: Words = by_node.starts
        """Of each node's accesses."""
        self.node: Words = node[self.row]
        self.is_write: Mask = is_write[self.row]
        counts = np.zeros(graphs.graph_count, np.uint32)
        np.maximum.at(counts, graphs.graph_of[node], variable + 1)
        self.variable_starts: Words = starts_of(counts, "variables")
        self.variable: Words = variable[self.row] + self.variable_starts[graphs.graph_of[self.node]]

    @cached_property
    def by_variable(self) -> Words:
        """The accesses ordered by variable, then by node and order within it."""
        return group(int(self.variable_starts[-1]), self.variable).values
