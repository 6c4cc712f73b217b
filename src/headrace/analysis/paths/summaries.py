"""Summary edges: where a fact that goes into a call comes out again.

A procedure's entries are the bits of one gen/kill problem, so a round solves all procedures at once. The next takes
only those that gained a summary edge.
"""

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.supergraph import Supergraph
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.shards import Bits, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import Multimap, distinct_values, group, join, pair_keys, select

SOURCE, TARGET, SITE, ENTRY, EXIT, ROUND = range(6)
"""The rows of the summaries. `ENTRY` reaches `EXIT` by local edges and by summaries of earlier rounds."""


def summarise(graph: Supergraph, device: hr.Device) -> Words:
    """The graph's nodes must be ordered by procedure."""
    # same_level(E, E) :- call(_, E, _).
    # same_level(E, Y) :- same_level(E, X), (local(X, Y) ; summary(X, Y)).
    # summary(A, R)    :- call(A, E, S), same_level(E, X), return(X, R, S).
    procedures = _Procedures(graph)
    calls_to = group(graph.node_count, graph._calls[1])
    returns = graph._returns[:, np.argsort(pair_keys(graph._returns[0], graph._returns[2]))]
    return_keys = pair_keys(returns[0], returns[2])

    summaries, known = np.empty((6, 0), np.uint32), np.empty(0, np.uint64)
    waiting, round_number = where(procedures.entries.counts * procedures.exits.counts > 0), 0
    while len(waiting):
        round_number += 1
        entry, exit_ = procedures.new_pairs(waiting, summaries[:2], device)
        call, pair = join(calls_to, entry)
        keys = pair_keys(exit_[pair], graph._calls[2, call])
        first = np.searchsorted(return_keys, keys)
        starts = starts_of(np.searchsorted(return_keys, keys, "right") - first, "summary edges")
        match = owners(starts)
        target = returns[1, first[match] + np.arange(len(match)) - starts[match]]
        source, _, site = graph._calls[:, call[match]]
        keys, chosen = np.unique(pair_keys(source, target), return_index=True)
        is_new = np.searchsorted(known, keys) == np.searchsorted(known, keys, "right")
        found = np.stack(
            [source, target, site, entry[pair[match]], exit_[pair[match]], np.full_like(site, round_number)]
        )
        summaries = np.hstack([summaries, found[:, chosen[is_new]]])
        known = np.insert(known, np.searchsorted(known, keys[is_new]), keys[is_new])
        waiting = distinct_values(graph._procedure[source[chosen[is_new]]])
    return summaries


class _Procedures:
    def __init__(self, graph: Supergraph) -> None:
        self.owner = graph._procedure
        self.count = int(self.owner.max(initial=0)) + 1
        self.node_starts = starts_of(np.bincount(self.owner, minlength=self.count))
        self.local = graph._local
        self.edges = group(self.count, self.owner[self.local[0]])
        self.entries, self.exits = self._of_each(graph._calls[1]), self._of_each(graph._returns[0])
        exits, entry = join(self.exits, self.owner[self.entries.values])
        self.pairs = np.stack([entry, exits])
        """Every (index of an entry, exit) of one procedure."""
        self.pairs_of = group(self.count, self.owner[exits])
        self.is_connected = np.zeros(len(exits), np.bool_)

    def _of_each(self, nodes: Words) -> Multimap:
        nodes = distinct_values(nodes)
        return group(self.count, self.owner[nodes], nodes)

    def new_pairs(self, chosen: Words, summaries: Words, device: hr.Device) -> tuple[Words, Words]:
        """The entries and exits of these procedures that are connected now, and were not before."""
        node_starts = starts_of(self.node_starts[chosen + 1] - self.node_starts[chosen])
        atom_starts = starts_of(self.entries.counts[chosen])
        # These wrap below zero, and wrap back when they are added.
        node_shift, atom_shift = np.zeros((2, self.count), np.uint32)
        node_shift[chosen] = node_starts[:-1] - self.node_starts[chosen]
        atom_shift[chosen] = atom_starts[:-1] - self.entries.starts[chosen]

        is_chosen = mask_of(chosen, self.count)
        edges = np.hstack(
            [self.local[:, join(self.edges, chosen)[0]], select(summaries, is_chosen[self.owner[summaries[0]]])]
        )
        graphs = PackedGraphs(node_starts, edges + node_shift[self.owner[edges[0]]])
        entries, owner = join(self.entries, chosen, chosen)
        seeds = np.stack([np.arange(len(entries), dtype=np.uint32), entries + node_shift[owner]])
        pairs, owner = join(self.pairs_of, chosen, chosen)
        pairs, owner = pairs[~self.is_connected[pairs]], owner[~self.is_connected[pairs]]
        questions = self.pairs[:, pairs] + np.stack([atom_shift[owner], node_shift[owner]])

        answers: Mask = np.zeros(len(pairs), np.bool_)
        for shard in shards(graphs, Bits.choose(atom_starts), device):
            reached = propagate(BitMatrix(shard, seeds), Direction.FORWARD)
            answers |= reached.contains(questions)
        self.is_connected[pairs[answers]] = True
        entry, exits = self.pairs[:, pairs[answers]]
        return self.entries.values[entry], exits
