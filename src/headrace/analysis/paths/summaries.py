"""Summary edges: where a fact that goes into a call comes out again.

A procedure's entries are the bits of one gen/kill problem, so a round solves all procedures at once. The next takes
only those that gained a summary edge. A deep chain of calls takes a round for each, so one kernel runs through the
rounds that have little to do.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths import narrow_rounds
from headrace.analysis.paths.supergraph import Edges, InterproceduralGraph, contract_chains
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.placement import device_for_round
from headrace.graphs.shards import Bits, shards
from headrace.graphs.solver import CORE_SECONDS_PER_WORD, propagate
from headrace.ops.arrays import NONE, Mask, Words, mask_of, ranges, starts_of, where
from headrace.ops.relations import Lists, PairSet, distinct_values, group, pair_keys
from headrace.ops.tables import Table, concatenated, rows_at

_CALLS_PER_ROUND = 17


class Summaries(NamedTuple):
    source: Words
    target: Words
    site: Words
    entry: Words
    exit: Words
    round: Words
    """From 1. The callee's `entry` reaches its `exit` by local edges and by summaries of earlier rounds."""


class Summariser:
    """Finds the summaries of paths that avoid the closed nodes. The graph's nodes must be ordered by procedure."""

    # same_level(E, E) :- call(_, E, _), !closed(E).
    # same_level(E, Y) :- same_level(E, X), (local(X, Y) ; summary(X, Y)), !closed(Y).
    # summary(A, R)    :- call(A, E, S), same_level(E, X), return(X, R, S).

    def __init__(self, graph: InterproceduralGraph, closed: Words, is_late: Mask | None, device: hr.Device) -> None:
        """The summaries of the sites under `is_late` are held back until they are opened."""
        self._is_late, self._late = is_late, list[Summaries]()
        self._procedure, self._device = graph.procedure, device
        self._calls = rows_at(graph.calls, np.argsort(graph.calls.target, kind="stable"))
        self._call_starts = starts_of(np.bincount(self._calls.target, minlength=graph.node_count))
        self._returns = rows_at(graph.returns, np.argsort(pair_keys(graph.returns.source, graph.returns.site)))
        self._return_keys = pair_keys(self._returns.source, self._returns.site)
        self._procedures, self._found, self._known = _Procedures(graph, closed), Table(Summaries), PairSet()
        self.rounds = 0
        self._solve(self._procedures.with_entries_and_exits)

    @property
    def summaries(self) -> Summaries:
        return self._found.rows

    def opened(self, nodes: Words, *, with_sites: bool = False) -> "Summariser":
        """The same with these closed nodes open. Only the procedures that this changes are solved again."""
        other = copy(self)
        other._procedures, other._found, other._known = (
            self._procedures.opened(nodes),
            Table(Summaries),
            copy(self._known),
        )
        other._found.add(*self.summaries)
        other._late, changed = [] if with_sites else list(self._late), [nodes]
        if with_sites:
            other._is_late, other.rounds = None, other.rounds + 1
            late = other._new(concatenated([rows_at(self.summaries, nodes[:0]), *self._late]))
            changed.append(other._add(late._replace(round=np.full_like(late.round, other.rounds))))
        other._solve(distinct_values(self._procedure[np.concatenate(changed)]))
        return other

    def _solve(self, waiting: Words) -> None:
        procedures = self._procedures
        while len(waiting):
            self.rounds += 1
            entry, exit_ = procedures.newly_connected(waiting, self._device)
            waiting = self._summarise(entry, exit_, np.full_like(entry, self.rounds))
            if len(waiting) and procedures.is_narrow(waiting):
                entry, exit_, rounds, waiting, count = procedures.run_narrow_rounds(waiting, self._crossings)
                self._summarise(entry, exit_, rounds + np.uint32(self.rounds))
                self.rounds += count

    def _summarise(self, entry: Words, exit_: Words, rounds: Words) -> Words:
        """Takes newly connected pairs in the order of their rounds. Gives the procedures that gain a summary."""
        calls, returns, what = self._calls, self._returns, "summary edges"
        call, pair = ranges(self._call_starts[entry], self._call_starts[entry + 1], what)
        keys = pair_keys(exit_[pair], calls.site[call])
        back, match = ranges(self._return_keys.searchsorted(keys), self._return_keys.searchsorted(keys, "right"), what)
        (source, entry, site), (exit_, target, _) = rows_at(calls, call[match]), rows_at(returns, back)
        found = Summaries(source, target, site, entry, exit_, rounds[pair[match]])
        if self._is_late is not None:
            self._late.append(rows_at(found, self._is_late[site]))
            found = rows_at(found, ~self._is_late[site])
        return distinct_values(self._procedure[self._add(self._new(found))])

    def _new(self, found: Summaries) -> Summaries:
        """The first of each edge that was not known, ordered by round and then by its ends."""
        new = rows_at(found, self._known.add(found.source, found.target))
        return rows_at(new, np.argsort(new.round, kind="stable"))

    def _add(self, new: Summaries) -> Words:
        """Gives their sources."""
        self._found.add(*new)
        self._procedures.add_edges(Edges(new.source, new.target))
        return new.source

    @property
    def _crossings(self) -> narrow_rounds.Crossings:
        calls, returns = self._calls, self._returns
        is_late = np.zeros(0, np.bool_) if self._is_late is None else self._is_late
        return narrow_rounds.Crossings(
            self._call_starts, calls.source, calls.site, *returns, is_late.astype(np.uint32), self._procedure
        )


def _runs(starts: Words, chosen: Words) -> tuple[Words, Words]:
    """The elements of the chosen runs, and where each run starts among those."""
    return ranges(starts[chosen], starts[chosen + 1])[0], starts_of(starts[chosen + 1] - starts[chosen])


class _Procedures:
    """The graphs of the procedures, with chains contracted to their heads."""

    def __init__(self, graph: InterproceduralGraph, closed: Words) -> None:
        self._count = int(graph.procedure.max(initial=0)) + 1
        inflows = np.concatenate([graph.calls.target, graph.returns.target, closed])
        self._head_of, is_head, edges = contract_chains(graph.local, graph.node_count, inflows)
        self._node_starts, self._edges = self._starts(graph.procedure[is_head]), Table(Edges)
        self._edges.add(*edges)
        self._is_open = ~mask_of(self._head_of[closed], int(self._node_starts[-1]))

        self._entries, exits = distinct_values(graph.calls.target), distinct_values(graph.returns.source)
        holder = graph.procedure[self._entries]
        self._entry_starts, exit_starts = self._starts(holder), self._starts(graph.procedure[exits])
        self.with_entries_and_exits = where((np.diff(self._entry_starts) > 0) & (np.diff(exit_starts) > 0))
        exit_, self._pair_entry = ranges(exit_starts[holder], exit_starts[holder + 1], "pairs of an entry and an exit")
        self._pair_exit, self._pair_starts = exits[exit_], self._starts(holder[self._pair_entry])
        """The pairs are those of an index into `_entries` and an exit of the same procedure."""
        self._is_connected = np.zeros(len(exit_), np.bool_)
        work = np.diff(self._entry_starts).astype(np.int64) * np.diff(self._node_starts) + np.diff(self._pair_starts)
        self._work = np.minimum(work, narrow_rounds.MOST_WORK + 1).astype(np.uint32)

    def _starts(self, procedures: Words) -> Words:
        return starts_of(np.bincount(procedures, minlength=self._count))

    def opened(self, nodes: Words) -> "_Procedures":
        other = copy(self)
        other._is_open = self._is_open | mask_of(self._head_of[nodes], len(self._is_open))
        other._is_connected, other._edges = self._is_connected.copy(), Table(Edges)
        other._edges.add(*self._edges.rows)
        return other

    def add_edges(self, summaries: Edges) -> None:
        self._edges.add(self._head_of[summaries.source], self._head_of[summaries.target])

    def is_narrow(self, chosen: Words) -> bool:
        return bool(self._work[chosen].sum() <= narrow_rounds.MOST_WORK)

    def run_narrow_rounds(
        self, chosen: Words, crossings: narrow_rounds.Crossings
    ) -> tuple[Words, Words, Words, Words, int]:
        """As `newly_connected`, for round after round until one has much to do.

        Also gives the round of each pair, from 1, the procedures that are left waiting, and the number of rounds.
        """
        successors, is_open = group(len(self._is_open), *self._edges.rows), self._is_open.astype(np.uint32)
        ends = self._entries, self._pair_entry, self._pair_exit
        bodies = narrow_rounds.Bodies(self._pair_starts, self._work, self._head_of, is_open, *ends)
        edges = Lists(successors.starts, successors.values)
        (pairs, rounds), waiting, count = narrow_rounds.run(bodies, edges, crossings, self._is_connected, chosen)
        self._is_connected[pairs] = True
        pairs, rounds = (each[np.argsort(pair_keys(rounds, pairs))] for each in (pairs, rounds))
        return self._entries[self._pair_entry[pairs]], self._pair_exit[pairs], rounds, waiting, count

    def newly_connected(self, chosen: Words, device: hr.Device) -> tuple[Words, Words]:
        """The entries and exits of these procedures that are connected now, and were not before."""
        # Their nodes and entries are numbered anew, side by side.
        nodes, node_starts = _runs(self._node_starts, chosen)
        entries, bit_starts = _runs(self._entry_starts, chosen)
        node_of, bit_of = np.full(self._node_starts[-1], NONE, np.uint32), np.empty_like(self._entries)
        node_of[nodes], bit_of[entries] = np.arange(len(nodes)), np.arange(len(entries))
        edges = rows_at(self._edges.rows, node_of.take(self._edges.rows.source) != NONE)
        edges = rows_at(edges, self._is_open.take(edges.target))
        graphs = PackedGraphs(node_starts, node_of.take(edges))

        pairs, _ = _runs(self._pair_starts, chosen)
        pairs = pairs.compress(~self._is_connected.take(pairs))
        entries = entries.compress(self._is_open[self._head_of[self._entries[entries]]])
        seeds = np.stack([bit_of[entries], node_of[self._head_of[self._entries[entries]]]])
        questions = np.stack([bit_of[self._pair_entry[pairs]], node_of[self._head_of[self._pair_exit[pairs]]]])
        answers, bits = np.zeros(len(pairs), np.bool_), Bits.choose(bit_starts)
        device = device_for_round(
            device,
            core_seconds=CORE_SECONDS_PER_WORD * float(np.sum(np.diff(node_starts) * np.ceil(bits.counts / 32))),
            calls=_CALLS_PER_ROUND,
            words_moved=3 * len(nodes) + 2 * len(edges.source) + 2 * len(pairs),
        )
        for shard in shards(graphs, bits, device):
            answers |= propagate(BitMatrix(shard, seeds), Direction.FORWARD).contains(questions)
        pairs = pairs.compress(answers)
        self._is_connected[pairs] = True
        return self._entries[self._pair_entry[pairs]], self._pair_exit[pairs]
