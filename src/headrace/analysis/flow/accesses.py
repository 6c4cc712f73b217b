"""The reads and writes of variables, which the data-flow analyses take beside the graphs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from headrace import lang as hr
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


def highest_counts(numbers: Words, graph_starts: Words) -> Words:
    """How many variables or facts each graph has, if it has them up to the highest that it mentions."""
    counts, has_any = np.zeros(len(graph_starts) - 1, np.uint32), np.diff(graph_starts) != 0
    counts[has_any] = np.maximum.reduceat(numbers, graph_starts[:-1][has_any]) + 1
    return counts


def numbering(counts: Words, mentions: int, what: str) -> Words:
    """Where each graph's variables or facts start."""
    if (total := int(counts.sum(dtype=np.uint64))) > mentions + _MOST_UNUSED:
        raise LimitError(
            f"The numbers make room for {total:,} {what}, but at most {mentions:,} are used. "
            f"Number each graph's {what} from 0, without gaps."
        )
    return starts_of(counts, what)


@hr.kernel
def _link(
    graph_starts: hr.In[hr.u32],
    node: hr.In[hr.u32],
    variable: hr.In[hr.u32],
    is_write: hr.In[hr.u8],
    latest: hr.Out[hr.u32],
    following: hr.Out[hr.u32],
    preceding_write: hr.Out[hr.u32],
) -> None:
    """One invocation walks the accesses of one graph, remembering the latest of each variable."""
    for access in range(graph_starts[hr.global_id()], graph_starts[hr.global_id() + 1]):
        previous, latest[variable[access]] = latest[variable[access]], access
        following[access], preceding_write[access] = NONE, NONE
        if previous != NONE and node[previous] == node[access]:
            following[previous] = access
            preceding_write[access] = previous if is_write[previous] != 0 else preceding_write[previous]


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
        self.variable: Words = variable[self.row]
        graph_starts = self.starts[graphs.node_starts]
        self.variable_starts = numbering(highest_counts(self.variable, graph_starts), len(node), "variables")
        self.variable += np.repeat(self.variable_starts[:-1], np.diff(graph_starts))

    @property
    def following(self) -> Words:
        """For each access, the next one of its variable in its node, or `NONE`."""
        return self._links[0]

    @property
    def preceding_write(self) -> Words:
        """For each access, the latest write of its variable earlier in its node, or `NONE`."""
        return self._links[1]

    @cached_property
    def _links(self) -> tuple[Words, Words]:
        following, preceding_write = np.empty((2, len(self.node)), np.uint32)
        latest = np.full(self.variable_starts[-1], NONE, np.uint32)
        accesses = self.starts[self.graphs.node_starts], self.node, self.variable, self.is_write
        _link.launch(*accesses, latest, following, preceding_write, threads=self.graphs.graph_count, device="cpu")
        return following, preceding_write

    @cached_property
    def is_exposed_read(self) -> Mask:
        """Whether each access reads the value with which its node was entered."""
        is_exposed: Mask = ~self.is_write & (self.preceding_write == NONE)
        return is_exposed

    def pairs(self, chosen: Mask) -> tuple[Words, Words]:
        """The variables and the nodes of some accesses."""
        rows = np.flatnonzero(chosen)
        return self.variable[rows], self.node[rows]

    def within_graphs(self, chosen: Words) -> tuple[Words, Words, Words]:
        """The graph of some accesses, and their node and variable as that graph numbers them."""
        graph = self.graphs.graph_of[self.node[chosen]]
        return (
            graph,
            self.node[chosen] - self.graphs.node_starts[graph],
            self.variable[chosen] - self.variable_starts[graph],
        )
