"""Summary edges: where a fact that goes into a call comes out again.

A procedure's entries are the bits of one gen/kill problem, so a round solves all procedures at once. The next takes
only those that gained a summary edge.
"""

from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.supergraph import Edges, InterproceduralGraph, contract_chains
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.shards import Bits, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import Words, mask_of, ranges, starts_of, where
from headrace.ops.relations import PairSet, distinct_values, pair_keys
from headrace.ops.tables import Table, rows_at


class Summaries(NamedTuple):
    source: Words
    target: Words
    site: Words
    entry: Words
    exit: Words
    round: Words
    """From 1. The callee's `entry` reaches its `exit` by local edges and by summaries of earlier rounds."""


def summarise(graph: InterproceduralGraph, device: hr.Device) -> Summaries:
    """The graph's nodes must be ordered by procedure."""
    # same_level(E, E) :- call(_, E, _).
    # same_level(E, Y) :- same_level(E, X), (local(X, Y) ; summary(X, Y)).
    # summary(A, R)    :- call(A, E, S), same_level(E, X), return(X, R, S).
    calls = rows_at(graph.calls, np.argsort(graph.calls.target, kind="stable"))
    call_starts = starts_of(np.bincount(calls.target, minlength=graph.node_count))
    returns = rows_at(graph.returns, np.argsort(pair_keys(graph.returns.source, graph.returns.site)))
    return_keys = pair_keys(returns.source, returns.site)

    procedures, summaries, known = _Procedures(graph), Table(Summaries), PairSet()
    waiting, round_number = procedures.with_entries_and_exits, 0
    while len(waiting):
        round_number += 1
        entry, exit_ = procedures.newly_connected(waiting, device)
        call, pair = ranges(call_starts[entry], call_starts[entry + 1], "summary edges")
        keys = pair_keys(exit_[pair], calls.site[call])
        back, match = ranges(return_keys.searchsorted(keys), return_keys.searchsorted(keys, "right"), "summary edges")
        new = known.add(calls.source[call[match]], returns.target[back])
        (source, entry, site), (exit_, target, _) = rows_at(calls, call[match[new]]), rows_at(returns, back[new])
        summaries.add(source, target, site, entry, exit_, round_number)
        procedures.add_edges(Edges(source, target))
        waiting = distinct_values(graph.procedure[source])
    return summaries.rows


class _Procedures:
    """The graphs of the procedures, with chains contracted to their heads."""

    def __init__(self, graph: InterproceduralGraph) -> None:
        self._count = int(graph.procedure.max(initial=0)) + 1
        inflows = np.concatenate([graph.calls.target, graph.returns.target])
        self._head_of, is_head, edges = contract_chains(graph.local, graph.node_count, inflows)
        self._owner = graph.procedure.compress(is_head)
        self._node_starts, self._edges = self._starts(self._owner), Table(Edges)
        self._edges.add(*edges)

        self._entries, exits = distinct_values(graph.calls.target), distinct_values(graph.returns.source)
        holder = graph.procedure[self._entries]
        self._entry_starts, exit_starts = self._starts(holder), self._starts(graph.procedure[exits])
        self.with_entries_and_exits = where((np.diff(self._entry_starts) > 0) & (np.diff(exit_starts) > 0))
        exit_, self._pair_entry = ranges(exit_starts[holder], exit_starts[holder + 1], "pairs of an entry and an exit")
        self._pair_exit, self._pair_starts = exits[exit_], self._starts(holder[self._pair_entry])
        """The pairs are those of an index into `_entries` and an exit of the same procedure."""
        self._is_connected = np.zeros(len(exit_), np.bool_)

    def _starts(self, procedures: Words) -> Words:
        return starts_of(np.bincount(procedures, minlength=self._count))

    def add_edges(self, summaries: Edges) -> None:
        self._edges.add(self._head_of[summaries.source], self._head_of[summaries.target])

    def _packed(self, starts: Words, chosen: Words) -> tuple[Words, Words]:
        """Puts the runs of the chosen procedures side by side. Gives their new starts, and each procedure's shift."""
        packed, shift = starts_of(starts[chosen + 1] - starts[chosen]), np.zeros(self._count, np.uint32)
        # This wraps below zero, and wraps back when it is added.
        shift[chosen] = packed[:-1] - starts[chosen]
        return packed, shift

    def newly_connected(self, chosen: Words, device: hr.Device) -> tuple[Words, Words]:
        """The entries and exits of these procedures that are connected now, and were not before."""
        node_starts, node_shift = self._packed(self._node_starts, chosen)
        bit_starts, bit_shift = self._packed(self._entry_starts, chosen)
        edges = self._edges.rows
        edges = rows_at(edges, mask_of(chosen, self._count).take(self._owner.take(edges.source)))
        graphs = PackedGraphs(node_starts, np.stack(edges) + node_shift.take(self._owner.take(edges.source)))

        def facts(entries: Words, nodes: Words) -> Words:
            nodes = self._head_of.take(nodes)
            owner = self._owner.take(nodes)
            return np.stack([entries + bit_shift.take(owner), nodes + node_shift.take(owner)])

        entries, _ = ranges(self._entry_starts[chosen], self._entry_starts[chosen + 1])
        pairs, _ = ranges(self._pair_starts[chosen], self._pair_starts[chosen + 1])
        pairs = pairs.compress(~self._is_connected.take(pairs))
        seeds = facts(entries, self._entries[entries])
        questions = facts(self._pair_entry.take(pairs), self._pair_exit.take(pairs))
        answers = np.zeros(len(pairs), np.bool_)
        for shard in shards(graphs, Bits.choose(bit_starts), device):
            reached = propagate(BitMatrix(shard, seeds), Direction.FORWARD)
            answers |= reached.contains(questions)
        pairs = pairs.compress(answers)
        self._is_connected[pairs] = True
        return self._entries[self._pair_entry[pairs]], self._pair_exit[pairs]
