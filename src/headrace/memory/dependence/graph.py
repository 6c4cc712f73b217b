"""Collects the nodes and edges of a system dependence graph."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.paths.supergraph import Edges, SiteEdges
from headrace.llvm.code import Kind, Op
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.tables import Table


class Nodes(NamedTuple):
    function: Words
    row: Words
    is_statement: Words


class GraphBuilder:
    """Node `v` stands for value `v` of the program, and the nodes that are added here follow."""

    def __init__(self, uses: Uses, is_dispatched: Mask | None = None) -> None:
        values = uses.values
        self.is_dispatched = is_dispatched
        """For each site, whether its edges go through a dispatcher. Paths then have steps that are in no function."""
        self._function, self._used, self._owns_used = values.function, uses.used, False
        self.nodes = Table(Nodes)
        self.nodes.add(values.function, np.arange(len(values)), values.block != NONE)
        self.local = Table(Edges)
        """Edges within one function."""
        self.call_edges, self.return_edges = Table(SiteEdges), Table(SiteEdges)
        self.context_insensitive = Table(Edges)
        """Edges that forget the calls made so far, so that a path may go on to return to any caller."""

        is_pair = (values.kind == Kind.AGGREGATE) & (values.block != NONE)
        is_pair[uses.user[is_pair[uses.used] & ((uses.user_op == Op.STORE) | (uses.user_op == Op.RETURN))]] = True
        self.upper = np.arange(len(values), dtype=np.uint32)
        """A struct that is held in two registers has a second node, for the upper one. Other values have their own."""
        self.upper[is_pair] = self.statement_nodes(where(is_pair))
        is_computed = (values.function != NONE) & (values.op != Op.LOCAL)
        self.is_computed: Mask = is_computed[uses.used] & (values.block != NONE)[uses.user]
        """For each operand, whether it is computed at run time. Constants give no dependence."""

    def statement_nodes(self, rows: Words) -> Words:
        """A new node for part of the work of each instruction. Results show its line."""
        return self.nodes.add(self._function[rows], rows, True)

    def auxiliary_nodes(self, rows: Words) -> Words:
        """A new node at each instruction, which only passes a value on. Results do not show it."""
        return self.nodes.add(self._function[rows], rows, False)

    def function_nodes(self, functions: ArrayLike) -> Words:
        """A new auxiliary node in each function, at no instruction."""
        return self.nodes.add(functions, NONE, False)

    def global_nodes(self, count: int = 1) -> Words:
        """New auxiliary nodes outside all functions, for context-insensitive edges."""
        return self.function_nodes(np.full(count, NONE))

    def add_edges(self, source: Words, target: Words, site: ArrayLike, is_return: ArrayLike) -> None:
        """Of any kind. One with a site is a call or a return, and one with an end outside all functions forgets."""
        function, (sites, returns) = self.nodes.rows.function, np.broadcast_arrays(site, is_return, source)[:2]
        is_jump = (function[source] == NONE) | (function[target] == NONE)
        self.context_insensitive.add(source[is_jump], target[is_jump])
        self.local.add(*(each[(sites == NONE) & ~is_jump] for each in (source, target)))
        for edges, is_chosen in (self.call_edges, ~returns), (self.return_edges, returns):
            edges.add(*(each[is_chosen & (sites != NONE) & ~is_jump] for each in (source, target, sites)))

    def add_all_to_all(self, sources: Words, targets: Words) -> None:
        """Each target depends on every source, wherever they are, by way of one new node."""
        node = self.global_nodes()
        self.context_insensitive.add(sources, node)
        self.context_insensitive.add(node, targets)

    def replace_operand(self, slot: int, node: int) -> None:
        """What is made to depend on the constant in that slot from now on depends on the node."""
        if not self._owns_used:
            self._used, self._owns_used = self._used.copy(), True
        self._used[slot], self.is_computed[slot] = node, True

    def add_operands(self, nodes: Words, slots: Words) -> None:
        """Each node depends on the operand in its slot."""
        is_computed = self.is_computed[slots]
        nodes, used = nodes[is_computed], self._used[slots[is_computed]]
        self.local.add(used, nodes)
        is_pair = (used < len(self.upper)) & (self.upper.take(used, mode="clip") != used)
        self.local.add(self.upper[used[is_pair]], nodes[is_pair])
