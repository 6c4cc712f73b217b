"""The reads and writes of variables, which the data-flow analyses take beside the graphs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.soundness import Bound, Soundness
from headrace.errors import InputError, LimitError
from headrace.graphs.graph import PackedGraphs
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import NONE, Mask, Words, indices, starts_of
from headrace.ops.relations import group

_EXACT = Soundness(Bound.EXACT, "the accesses")
_MOST_UNUSED = 1 << 26


@dataclass(frozen=True, eq=False)
class Accesses:
    """One row per read or write. The rows of a node take effect in the order given; a write replaces the whole value.

    In a batch, nodes are numbered one graph after another, and each graph numbers its own variables from 0.
    """

    node: ArrayLike
    variable: ArrayLike
    is_write: ArrayLike
    soundness: Soundness = _EXACT
    """`OVER` if some reads may not happen or some writes are left out, and `UNDER` for the reverse."""


def numbering(graph_count: int, graph: Words, numbers: Words, what: str) -> Words:
    """Where each graph's variables or facts start, if each has them up to the highest that it mentions."""
    counts = np.zeros(graph_count, np.uint32)
    np.maximum.at(counts, graph, numbers + 1)
    if (total := int(counts.sum(dtype=np.uint64))) > len(numbers) + _MOST_UNUSED:
        raise LimitError(
            f"The numbers make room for {total:,} {what}, but at most {len(numbers):,} are used. "
            f"Number each graph's {what} from 0, without gaps."
        )
    return starts_of(counts, what)


class OrderedAccesses:
    """Checked, and sorted by node. The variables of all graphs are numbered one graph after another."""

    def __init__(self, graphs: PackedGraphs, given: Accesses) -> None:
        if not isinstance(given, Accesses):
            raise InputError(f"A {type(given).__name__} is no `Accesses`. Give `Accesses(node, variable, is_write)`.")
        if not isinstance(given.soundness, Soundness):
            raise InputError(f"The accesses' `soundness` is {given.soundness!r}. Give a `Soundness(bound, of)`.")
        node = indices(given.node, graphs.node_count, "`node`")
        variable = indices(given.variable, MAX_ELEMENTS - 1, "`variable`")
        flags = np.asarray(given.is_write)
        is_write = flags if flags.dtype == np.bool_ else indices(flags, 2, "`is_write`") != 0
        if not node.shape == variable.shape == is_write.shape:
            raise InputError(
                f"There are {len(node)} nodes, {len(variable)} variables and {is_write.size} flags. "
                "Give one of each per access."
            )
        by_node = group(graphs.node_count, node)
        self.graphs = graphs
        self.row: Words = by_node.values
        """Where each access stood as given."""
        self.starts: Words = by_node.starts
        """Of each node's accesses."""
        self.node: Words = node[self.row]
        self.is_write: Mask = is_write[self.row]
        self.variable_starts = numbering(graphs.graph_count, graphs.graph_of[node], variable, "variables")
        self.variable: Words = variable[self.row] + self.variable_starts[graphs.graph_of[self.node]]

    @cached_property
    def by_variable(self) -> Words:
        """The accesses ordered by variable, then by node and order within it."""
        return group(int(self.variable_starts[-1]), self.variable).values

    @cached_property
    def following(self) -> Words:
        """For each access, the next one of its variable in its node, or `NONE`."""
        earlier, later = self.by_variable[:-1], self.by_variable[1:]
        is_next = (self.variable[earlier] == self.variable[later]) & (self.node[earlier] == self.node[later])
        following = np.full(len(self.node), NONE, np.uint32)
        following[earlier] = np.where(is_next, later, NONE)
        return following

    @cached_property
    def preceding_write(self) -> Words:
        """For each access, the latest write of its variable earlier in its node, or `NONE`."""
        order = self.by_variable
        # A stretch ends with a write, or with a node's last access of a variable.
        is_end = self.is_write[order] | (self.following[order] == NONE)
        ends = order[is_end]
        handed_on = np.where(self.following[ends] != NONE, ends, np.uint32(NONE))
        preceding = np.empty(len(order), np.uint32)
        preceding[order] = np.insert(handed_on, 0, NONE)[np.cumsum(is_end) - is_end]
        return preceding

    @cached_property
    def is_exposed_read(self) -> Mask:
        """Whether each access reads the value with which its node was entered."""
        is_exposed: Mask = ~self.is_write & (self.preceding_write == NONE)
        return is_exposed

    def pairs(self, chosen: Mask) -> Words:
        """(variable, node) for some of the accesses."""
        return np.stack([self.variable[chosen], self.node[chosen]])

    def within_graphs(self, chosen: Words) -> tuple[Words, Words, Words]:
        """The graph of some accesses, and their node and variable as that graph numbers them."""
        graph = self.graphs.graph_of[self.node[chosen]]
        return (
            graph,
            self.node[chosen] - self.graphs.node_starts[graph],
            self.variable[chosen] - self.variable_starts[graph],
        )
