"""What decides whether each statement runs: branches, jumps, its callers, and calls that may not return."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.frontiers import control_pairs
from headrace.graphs.graph import PackedGraphs
from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.leaving import calls_to, dead_ends, leading_to, long_jumps
from headrace.memory.dependence.statements import internal_calls
from headrace.memory.versions import calls_that_return_twice
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import distinct_values, group, join, select


class _Stretches:
    """The control flow, with blocks cut after the calls that may not return.

    Each function has one more node at its end, where control goes if such a call does not.
    """

    def __init__(self, uses: Uses, cuts: Words) -> None:
        values, count = uses.values, len(uses.code.functions)
        rows = where(values.block != NONE)
        ends_block = np.diff(values.block[rows], append=NONE) != 0
        is_last = ends_block | mask_of(cuts, len(values))[rows]
        self.of_row = np.full(len(values), NONE, np.uint32)
        self.of_row[rows] = starts_of(is_last)[:-1] + values.function[rows]
        self.starts = starts_of(np.bincount(values.function[rows[is_last]], minlength=count) + 1)
        self.function = owners(self.starts)
        self.last_row = np.full(len(self.function), NONE, np.uint32)
        self.last_row[self.of_row[rows[is_last]]] = rows[is_last]
        self.block_ends = rows[ends_block]

        source, target = uses.code.block_edges
        first, cut = self.of_row[rows[np.roll(ends_block, 1)]], self.of_row[rows[is_last & ~ends_block]]
        between = np.stack([self.of_row[self.block_ends[source]], first[target]])
        self.edges = np.hstack([between, [cut, cut + 1], self.leaving(cut)])

    def leaving(self, nodes: Words) -> Words:
        return np.stack([nodes, self.starts[self.function[nodes] + 1] - 1])


def add_control(graph: GraphBuilder, uses: Uses, calls: Calls, jumps: Words, device: hr.Device) -> None:
    """Covers the statements that the graph has so far, so it comes after the data flow."""
    values, count = uses.values, len(uses.code.functions)
    ends = dead_ends(uses)
    may_leave = leading_to(calls, mask_of(values.function[ends], count))
    cuts = calls_to(calls, may_leave)
    stretches = _Stretches(uses, cuts)
    running, returning = graph.function_nodes(stretches.function), graph.function_nodes(np.arange(count))
    graph.local.add(_add_entries(graph, uses, calls)[stretches.function], running)

    # That a call comes back is apart from its result, and depends on whatever leads the callee to a `return`.
    coming_back = graph.statement_nodes(cuts)
    _add_returns(graph, uses, calls, returning, may_leave, cuts, coming_back)
    returns = values.having(Op.RETURN)
    graph.local.add(running[stretches.of_row[returns]], returning[values.function[returns]])

    deciding = stretches.last_row.copy()
    deciding[stretches.of_row[cuts]] = coming_back
    branch, dependent = control_pairs(PackedGraphs(stretches.starts, stretches.edges), device)
    graph.local.add(deciding[branch], running[dependent])
    _, row, is_statement = graph.nodes.rows
    nodes = where(is_statement != 0)
    graph.local.add(running[stretches.of_row[row[nodes]]], nodes)

    # A phi depends on the way by which control came.
    phis, (source, target) = values.having(Op.PHI), uses.code.block_edges
    sources = group(len(stretches.block_ends), target, stretches.block_ends[source])
    graph.local.add(*join(sources, values.block[phis], phis))

    stops = _add_jumps(graph, stretches, running, jumps, ends, device)
    graph.local.add(stops, returning[values.function[ends]])
    _add_returns(graph, uses, calls, returning, may_leave, ends - 1, stops)
    _add_long_jumps(graph, uses, calls)


def _add_entries(graph: GraphBuilder, uses: Uses, calls: Calls) -> Words:
    """Gives a node for each function that is being called.

    Making a call is apart from its result, or every line of the callee would depend on all that it returns.
    """
    functions = uses.code.functions
    site, callee = internal_calls(uses, calls)
    called = distinct_values(calls.row[site])
    making, entries = graph.statement_nodes(called), graph.function_nodes(np.arange(len(functions)))
    graph.add_operands(making, uses.values.operands.starts[called])
    graph.call_edges.add(making[np.searchsorted(called, calls.row[site])], entries[callee], site)
    return entries


def _add_returns(
    graph: GraphBuilder, uses: Uses, calls: Calls, returning: Words, may_leave: Mask, rows: Words, nodes: Words
) -> None:
    """Each call's node depends on whether its callees return."""
    node_of = np.full(len(uses.values) + 1, NONE, np.uint32)
    node_of[rows] = nodes
    site, callee = calls.edges
    targets = node_of.take(calls.row[site], mode="clip")
    graph.return_edges.add(*select(np.stack([returning[callee], targets, site]), may_leave[callee] & (targets != NONE)))


def _add_jumps(
    graph: GraphBuilder, stretches: _Stretches, running: Words, jumps: Words, ends: Words, device: hr.Device
) -> Words:
    """A jump decides whether the code runs that control would fall into without it, as Ball and Horwitz have it.

    The node that says so depends on nothing, or a slice of one `case` would hold every `break` above it. A call that
    never returns counts as a jump, and this gives the nodes of those.
    """
    nodes = graph.statement_nodes(np.concatenate([jumps, ends - 1]))
    jumping = stretches.of_row[np.concatenate([jumps, ends])]
    edges = np.hstack([stretches.edges, [jumping, jumping + 1], stretches.leaving(stretches.of_row[ends])])
    node_of = np.full(len(running), NONE, np.uint32)
    node_of[jumping] = nodes
    branch, dependent = control_pairs(PackedGraphs(stretches.starts, edges), device)
    graph.local.add(*select(np.stack([node_of[branch], running[dependent]]), node_of[branch] != NONE))
    return nodes[len(jumps) :]


def _add_long_jumps(graph: GraphBuilder, uses: Uses, calls: Calls) -> None:
    """Any `longjmp` may give any `setjmp` its result."""
    hub = graph.global_nodes()
    graph.context_insensitive.add(calls_to(calls, long_jumps(uses)), hub)
    graph.context_insensitive.add(hub, calls_that_return_twice(uses))
