"""Turns realisable paths, on which every return matches its call, into plain ones.

Once summary edges stand for the matched pairs, such a path has two phases, as in Horwitz, Reps and Binkley's slicing.
It ascends, by returns from calls that it did not make. Then it descends, by calls that it does not return from. So it
is a plain path in two copies of the graph, one for each phase.
"""

from bisect import bisect_right
from itertools import accumulate

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.supergraph import Edges, InterproceduralGraph, SiteEdges, contract_chains
from headrace.analysis.paths.witnesses import Expander, Move, Step
from headrace.graphs.graph import Graph, PackedGraphs
from headrace.graphs.placement import device_for_round
from headrace.graphs.reachability import reach
from headrace.graphs.solver import CORE_SECONDS_PER_WORD
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.tables import concatenated, rows_at

_SOURCES_AT_ONCE = 1024
_CALLS_PER_SEARCH = 60
_ASCENDING, _DESCENDING = 0, 1
_PHASES = (
    (Move.SUMMARY, _ASCENDING, _ASCENDING),
    (Move.SUMMARY, _DESCENDING, _DESCENDING),
    (Move.LOCAL, _ASCENDING, _ASCENDING),
    (Move.LOCAL, _DESCENDING, _DESCENDING),
    (Move.RETURN, _ASCENDING, _ASCENDING),
    (Move.CALL, _ASCENDING, _DESCENDING),
    (Move.CALL, _DESCENDING, _DESCENDING),
    (Move.JUMP, _ASCENDING, _ASCENDING),
    (Move.JUMP, _DESCENDING, _ASCENDING),
)
"""Each move, with the phases before and after it. Of equally short paths, a witness takes the earliest move here."""


class Part:
    """Some nodes of a graph, numbered anew in the order of their procedures."""

    def __init__(self, graph: InterproceduralGraph, is_kept: Mask) -> None:
        kept = where(is_kept)
        self.node_of = kept[np.argsort(graph.procedure[kept], kind="stable")]
        """For each node, its number in the whole graph."""
        self.graph, self.renamed = graph.subgraph(self.node_of), np.full(graph.node_count, NONE, np.uint32)
        self.renamed[self.node_of] = np.arange(len(kept))

    def mask_of(self, nodes: Words) -> Mask:
        """For each of its nodes, whether it is among these of the whole graph."""
        return mask_of(nodes, len(self.renamed))[self.node_of]


class Phases:
    """Node `n` is `n` while a path ascends, and `count + n` while it descends."""

    def __init__(self, graph: InterproceduralGraph, summaries: Edges) -> None:
        self._count = count = graph.node_count
        self._tables: dict[Move, Edges | SiteEdges] = {
            Move.SUMMARY: summaries,
            Move.LOCAL: graph.local,
            Move.RETURN: graph.returns,
            Move.CALL: graph.calls,
            Move.JUMP: graph.jumps,
        }
        parts = [
            Edges(self._tables[move].source + before * count, self._tables[move].target + after * count)
            for move, before, after in _PHASES
        ]
        self.edges, self._starts = concatenated(parts), [0, *accumulate(len(each.source) for each in parts)]

    def by_edge(self, by_move: dict[Move, Words]) -> Words:
        """Turns a column for the table of each move into one for `edges`."""
        return np.concatenate([by_move[move] for move, _, _ in _PHASES])

    def better(self, costs: Words, nodes: Words) -> Words:
        """Each node in the phase in which it costs less."""
        return np.where(costs[nodes + self._count] < costs[nodes], nodes + self._count, nodes)

    def pairs(self, sources: Words, sinks: Words, is_reached: Mask, device: hr.Device) -> Words:
        """The indices of each source and sink with a path between them, ordered by sink. `NONE` is in no pair."""
        starts, ends = where(sources != NONE), where(sinks != NONE)
        if not len(ends) or not len(starts):
            return np.empty((0, 2), np.uint32)
        edges = rows_at(self.edges, is_reached.take(self.edges.source) & is_reached.take(self.edges.target))
        head_of, is_head, edges = contract_chains(edges, 2 * self._count, sources[starts])
        graph = Graph(PackedGraphs(np.array([0, is_head.sum()], np.uint32), np.stack(edges)))
        found = []
        for first in range(0, len(starts), _SOURCES_AT_ONCE):
            batch = starts[first : first + _SOURCES_AT_ONCE]
            width = -(-len(batch) // 32)
            chosen = device_for_round(
                device,
                core_seconds=CORE_SECONDS_PER_WORD * graph.edge_count * width,
                calls=_CALLS_PER_SEARCH,
                words_moved=graph.edge_count + graph.node_count * (width + 1),
            )
            rows = reach(graph, head_of[sources[batch]], device=chosen).words()
            words = rows[head_of[sinks[ends]]] | rows[head_of[sinks[ends] + self._count]]
            sink, bit = np.nonzero(np.unpackbits(words.view(np.uint8), axis=1, bitorder="little"))
            found.append(np.stack([batch[bit], ends[sink]], axis=1))
        pairs = np.concatenate(found)
        return pairs[np.lexsort(pairs.T)]

    def steps_to(self, node: int, arrival: Words, expander: Expander, node_of: Words) -> list[Step]:
        """`arrival` has for each node the last edge of its path, or `NONE` at a source."""
        path = []
        while (edge := arrival.item(node)) != NONE:
            path.append(edge)
            node = self.edges.source.item(edge)
        steps = [Step(node_of.item(node), Move.START)]
        for edge in reversed(path):
            part = bisect_right(self._starts, edge) - 1
            move, row = _PHASES[part][0], edge - self._starts[part]
            if move is Move.SUMMARY:
                expander.expand(row, steps)
            else:
                site = table.site.item(row) if isinstance(table := self._tables[move], SiteEdges) else None
                steps.append(Step(node_of.item(table.target[row]), move, site))
        return steps
