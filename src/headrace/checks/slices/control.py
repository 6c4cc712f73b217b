"""What decides whether each statement runs: branches, jumps, its callers, and calls that may not return."""

import numpy as np

from headrace.analysis.flow.control import control_pairs
from headrace.graphs.graph import PackedGraphs
from headrace.llvm.code import Op
from headrace.memory.dependence.leaving import calls_to, dead_ends, leading_to, long_jumps
from headrace.memory.dependence.network import Network
from headrace.memory.dependence.statements import Statements
from headrace.memory.versions import calls_that_return_twice
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import distinct_values, group, join, select
from headrace.ops.tables import rows_at


class _Stretches:
    """The control flow, with blocks cut after the calls that may not return.

    Each function has one more node at its end, where control goes if such a call does not.
    """

    def __init__(self, network: Network, cuts: Words) -> None:
        values, count = network.values, len(network.functions)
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

        source, target = network.uses.code.block_edges
        first, cut = self.of_row[rows[np.roll(ends_block, 1)]], self.of_row[rows[is_last & ~ends_block]]
        between = np.stack([self.of_row[self.block_ends[source]], first[target]])
        self.edges = np.hstack([between, [cut, cut + 1], self.leaving(cut)])

    def leaving(self, nodes: Words) -> Words:
        return np.stack([nodes, self.starts[self.function[nodes] + 1] - 1])


def add_control(statements: Statements, jumps: Words) -> None:
    """Covers the statements that the network has so far, so it comes after the data flow."""
    network = statements.network
    values, calls, count = network.values, network.calls, len(network.functions)
    ends = dead_ends(network.uses)
    may_leave = leading_to(calls, mask_of(values.function[ends], count))
    cuts = calls_to(calls, may_leave)
    stretches = _Stretches(network, cuts)
    running, returning = network.relays(stretches.function), network.relays(np.arange(count))
    network.local.add(_add_entries(statements)[stretches.function], running)

    # That a call comes back is apart from its result, and depends on whatever leads the callee to a `return`.
    coming_back = network.statements(cuts)
    _add_returns(network, returning, may_leave, cuts, coming_back)
    returns = values.having(Op.RETURN)
    network.local.add(running[stretches.of_row[returns]], returning[values.function[returns]])

    deciding = stretches.last_row.copy()
    deciding[stretches.of_row[cuts]] = coming_back
    branch, dependent = control_pairs(PackedGraphs(stretches.starts, stretches.edges), network.device)
    network.local.add(deciding[branch], running[dependent])
    _, row, is_statement = network.nodes.rows
    nodes = where(is_statement != 0)
    network.local.add(running[stretches.of_row[row[nodes]]], nodes)

    # A phi depends on the way by which control came.
    phis, (source, target) = values.having(Op.PHI), network.uses.code.block_edges
    sources = group(len(stretches.block_ends), target, stretches.block_ends[source])
    network.local.add(*join(sources, values.block[phis], phis))

    stops = _add_jumps(network, stretches, running, jumps, ends)
    network.local.add(stops, returning[values.function[ends]])
    _add_returns(network, returning, may_leave, ends - 1, stops)
    _add_long_jumps(network)


def _add_entries(statements: Statements) -> Words:
    """Gives a node for each function that is being called.

    Making a call is apart from its result, or every line of the callee would depend on all that it returns.
    """
    network = statements.network
    functions, calls = network.functions, network.calls
    site, callee = rows_at(
        calls.edges, functions.is_defined[calls.edges.callee] & (calls.row[calls.edges.site] != NONE)
    )
    called = distinct_values(calls.row[site])
    making, entries = network.statements(called), network.relays(np.arange(len(functions)))
    statements.add_arguments(making, network.values.operands.starts[called])
    network.call_edges.add(making[np.searchsorted(called, calls.row[site])], entries[callee], site)
    return entries


def _add_returns(network: Network, returning: Words, may_leave: Mask, rows: Words, nodes: Words) -> None:
    """Each call's node depends on whether its callees return."""
    calls, node_of = network.calls, np.full(len(network.values) + 1, NONE, np.uint32)
    node_of[rows] = nodes
    site, callee = calls.edges
    targets = node_of.take(calls.row[site], mode="clip")
    network.return_edges.add(
        *select(np.stack([returning[callee], targets, site]), may_leave[callee] & (targets != NONE))
    )


def _add_jumps(network: Network, stretches: _Stretches, running: Words, jumps: Words, ends: Words) -> Words:
    """A jump decides whether the code runs that control would fall into without it, as Ball and Horwitz have it.

    The node that says so depends on nothing, or a slice of one `case` would hold every `break` above it. A call that
    never returns counts as a jump, and this gives the nodes of those.
    """
    nodes = network.statements(np.concatenate([jumps, ends - 1]))
    jumping = stretches.of_row[np.concatenate([jumps, ends])]
    edges = np.hstack([stretches.edges, [jumping, jumping + 1], stretches.leaving(stretches.of_row[ends])])
    node_of = np.full(len(running), NONE, np.uint32)
    node_of[jumping] = nodes
    branch, dependent = control_pairs(PackedGraphs(stretches.starts, edges), network.device)
    network.local.add(*select(np.stack([node_of[branch], running[dependent]]), node_of[branch] != NONE))
    return nodes[len(jumps) :]


def _add_long_jumps(network: Network) -> None:
    """Any `longjmp` may give any `setjmp` its result."""
    hub = network.relays([NONE])
    network.jumps.add(calls_to(network.calls, long_jumps(network.uses)), hub)
    network.jumps.add(hub, calls_that_return_twice(network.uses))
