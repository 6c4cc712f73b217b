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
from headrace.ops.arrays import NONE, Words, ranges, starts_of, where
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


def _runs(starts: Words, chosen: Words) -> tuple[Words, Words]:
    """The elements of the chosen runs, and where each run starts among those."""
    return ranges(starts[chosen], starts[chosen + 1])[0], starts_of(starts[chosen + 1] - starts[chosen])


class _Procedures:
    """The graphs of the procedures, with chains contracted to their heads."""

    def __init__(self, graph: InterproceduralGraph) -> None:
        self._count = int(graph.procedure.max(initial=0)) + 1
        inflows = np.concatenate([graph.calls.target, graph.returns.target])
        self._head_of, is_head, edges = contract_chains(graph.local, graph.node_count, inflows)
        self._node_starts, self._edges = self._starts(graph.procedure[is_head]), Table(Edges)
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

    def newly_connected(self, chosen: Words, device: hr.Device) -> tuple[Words, Words]:
        """The entries and exits of these procedures that are connected now, and were not before."""
        # Their nodes and entries are numbered anew, side by side.
        nodes, node_starts = _runs(self._node_starts, chosen)
        entries, bit_starts = _runs(self._entry_starts, chosen)
        node_of, bit_of = np.full(self._node_starts[-1], NONE, np.uint32), np.empty_like(self._entries)
        node_of[nodes], bit_of[entries] = np.arange(len(nodes)), np.arange(len(entries))
        edges = rows_at(self._edges.rows, node_of.take(self._edges.rows.source) != NONE)
        graphs = PackedGraphs(node_starts, node_of.take(edges))

        pairs, _ = _runs(self._pair_starts, chosen)
        pairs = pairs.compress(~self._is_connected.take(pairs))
        seeds = np.stack([bit_of[entries], node_of[self._head_of[self._entries[entries]]]])
        questions = np.stack([bit_of[self._pair_entry[pairs]], node_of[self._head_of[self._pair_exit[pairs]]]])
        answers = np.zeros(len(pairs), np.bool_)
        for shard in shards(graphs, Bits.choose(bit_starts), device):
            answers |= propagate(BitMatrix(shard, seeds), Direction.FORWARD).contains(questions)
        pairs = pairs.compress(answers)
        self._is_connected[pairs] = True
        return self._entries[self._pair_entry[pairs]], self._pair_exit[pairs]
