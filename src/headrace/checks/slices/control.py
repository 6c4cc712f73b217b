"""Control dependence: what decides whether each statement runs. That is branches, jumps, callers and callees."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.frontiers import control_pairs
from headrace.graphs.graph import PackedGraphs
from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.dispatchers import Ends, with_callees
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.non_returning import calls_to, unreachable_after_calls
from headrace.memory.dependence.statements import internal_sites
from headrace.ops.arrays import NONE, Words, lookup, mask_of, owners, starts_of, where
from headrace.ops.relations import distinct_values, group, join


class _Segments:
    """The control-flow graphs, with each block cut into segments after the calls that may not return.

    Each function has one more segment, its last, where control goes if such a call does not.
    """

    def __init__(self, uses: Uses, cuts: Words) -> None:
        values, rows = uses.values, where(uses.values.block != NONE)
        ends_block = np.diff(values.block[rows], append=NONE) != 0
        ends_segment = ends_block | mask_of(cuts, len(values))[rows]
        self.of_row = np.full(len(values), NONE, np.uint32)
        self.of_row[rows] = starts_of(ends_segment)[:-1] + values.function[rows]
        last_rows, self.terminators = rows[ends_segment], rows[ends_block]
        self._starts = starts_of(np.bincount(values.function[last_rows], minlength=len(uses.code.functions)) + 1)
        self.function = owners(self._starts)
        self.last_row = np.full(len(self.function), NONE, np.uint32)
        self.last_row[self.of_row[last_rows]] = last_rows

        source, target = uses.code.block_edges
        first, cut = self.of_row[rows[np.roll(ends_block, 1)]], self.of_row[rows[ends_segment & ~ends_block]]
        between_blocks = [self.of_row[self.terminators[source]], first[target]]
        self._edges = np.hstack([between_blocks, [cut, cut + 1], [cut, self._exit_of(cut)]])

    def _exit_of(self, segments: Words) -> Words:
        return self._starts[self.function[segments] + 1] - 1

    def dependences(self, device: hr.Device) -> Words:
        """Branching segments, and the segments that depend on them."""
        return control_pairs(PackedGraphs(self._starts, self._edges), device)

    def augmented_dependences(self, jumps: Words, stops: Words, device: hr.Device) -> Words:
        """The same, if control could also fall through these segments. The `stops` lead out of their function."""
        both = np.concatenate([jumps, stops])
        edges = np.hstack([self._edges, [both, both + 1], [stops, self._exit_of(stops)]])
        return control_pairs(PackedGraphs(self._starts, edges), device)


def add_control(graph: GraphBuilder, uses: Uses, calls: Calls, jumps: Words, device: hr.Device) -> None:
    """Covers the statements that the graph has so far, so it comes after the data dependences."""
    values, function_count = uses.values, len(uses.code.functions)
    unreachable = unreachable_after_calls(uses)
    may_not_return = calls.leading_to(mask_of(values.function[unreachable], function_count))
    cuts = calls_to(calls, may_not_return)
    segments = _Segments(uses, cuts)

    def add_callees_return(rows: Words, nodes: Words) -> None:
        """The node of each of these calls depends on whether its callees return."""
        node_of = np.full(len(values), NONE, np.uint32)
        node_of[rows] = nodes
        node = lookup(node_of, calls.row, NONE)
        sites = where(node != NONE)
        ends = Ends(node[sites], sites, np.zeros_like(sites))
        ends, callee = with_callees(graph, calls, ends, may_not_return, is_return=True)
        graph.return_edges.add(function_returns[callee], ends.node, ends.site)

    # These nodes stand for events: that a segment runs, that a function returns, and that a call returns.
    segment_runs = graph.function_nodes(segments.function)
    function_returns = graph.function_nodes(np.arange(function_count))
    graph.local.add(_add_entries(graph, uses, calls)[segments.function], segment_runs)
    call_returns = graph.statement_nodes(cuts)
    add_callees_return(cuts, call_returns)
    returns = values.having(Op.RETURN)
    graph.local.add(segment_runs[segments.of_row[returns]], function_returns[values.function[returns]])

    decider = segments.last_row.copy()
    decider[segments.of_row[cuts]] = call_returns
    branch, dependent = segments.dependences(device)
    graph.local.add(decider[branch], segment_runs[dependent])
    statements = where(graph.nodes.rows.is_statement != 0)
    graph.local.add(segment_runs[segments.of_row[graph.nodes.rows.row[statements]]], statements)

    # A phi depends on the edge by which control came.
    phis, (source, target) = values.having(Op.PHI), uses.code.block_edges
    incoming = group(len(segments.terminators), target, segments.terminators[source])
    graph.local.add(*join(incoming, values.block[phis], phis))

    # As Ball and Horwitz have it, a jump decides whether the code runs that control would fall into without it. So does
    # a call that never returns. Their nodes are not control dependent, or one `case` would need every `break` above it.
    jump_nodes, stop_nodes = graph.statement_nodes(jumps), graph.statement_nodes(unreachable - 1)
    decider = np.full(len(segment_runs), NONE, np.uint32)
    decider[segments.of_row[jumps]], decider[segments.of_row[unreachable]] = jump_nodes, stop_nodes
    branch, dependent = segments.augmented_dependences(segments.of_row[jumps], segments.of_row[unreachable], device)
    is_jump = decider[branch] != NONE
    graph.local.add(decider[branch[is_jump]], segment_runs[dependent[is_jump]])
    graph.local.add(stop_nodes, function_returns[values.function[unreachable]])
    add_callees_return(unreachable - 1, stop_nodes)


def _add_entries(graph: GraphBuilder, uses: Uses, calls: Calls) -> Words:
    """Gives each function's entry node, which depends on the making of each call to it.

    The call's own node is its result. If the entry depended on that, the whole callee would depend on what it returns.
    """
    sites = internal_sites(uses, calls)
    rows = distinct_values(calls.row[sites])
    call_is_made, entries = graph.statement_nodes(rows), graph.function_nodes(np.arange(len(uses.code.functions)))
    graph.add_operands(call_is_made, uses.values.operands.starts[rows])
    ends = Ends(call_is_made[rows.searchsorted(calls.row[sites])], sites, np.zeros_like(sites))
    ends, callee = with_callees(graph, calls, ends, uses.code.functions.is_defined)
    graph.call_edges.add(ends.node, entries[callee], ends.site)
    return entries
