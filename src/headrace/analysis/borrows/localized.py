"""The graph of (origin, point) pairs along which loans flow, when a subset holds from its point on and not everywhere.

A subset lasts while both its origins stay live, so a loan that enters the first later enters the second too. Instead of
a subset relation per point, the graph lets the loan go back to where the subset arose, cross, and come forward again.
Those points lie in the loan's past, where a kill means nothing, so each pair has a node for each stage of the way.
"""

from functools import cached_property

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import RegionFacts
from headrace.analysis.borrows.initialization import Initialization
from headrace.analysis.borrows.regions import Regions
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.shards import Bits, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import NONE, Mask, Words, mask_of, starts_of, where
from headrace.ops.relations import Multimap, distinct, join, number_rows, select

LOAN_FLOW, CONTROL_FLOW = 1, 2
"""The kinds of edge. Control flows between the points' own nodes alone."""

_HELD, _EARLIER, _ALIASED, _STAGES = range(4)


class LocalizedGraph:
    """Each body has the nodes of its pairs, then one per point, which a loan reaches if it is live there.

    Pairs exist only for origins that the loans of `issues` can enter, and only where those are live or in a subset.
    """

    def __init__(self, facts: RegionFacts, subsets: Words, issues: Words, device: hr.Device) -> None:
        self._facts = facts
        is_universal = mask_of(facts.universal_region[0], int(facts.origin_starts[-1]))
        # A loan in a universal origin is live from there on, wherever else it flows, so one sink stands for them all.
        sink_of = _first_of_body(facts, is_universal)
        is_source = _entered_from(facts, issues[0], is_universal, device) & ~is_universal
        longer, shorter, subset_points = select(subsets, is_source.take(subsets[0]) & (subsets[0] != subsets[1]))
        shorter, issued_in = sink_of[shorter], sink_of[issues[0]]

        origins, after = _live_pairs(facts, mask_of(np.concatenate([shorter, issued_in]), len(sink_of)), device)
        before, rows = join(facts.cfgs.neighbours(Direction.BACKWARD), after)
        origins, self._arrivals = origins[rows], after[rows]
        self._may_go_back = ~is_universal[origins]

        ends = [
            (issues[2], issued_in),
            (subset_points, longer),
            (subset_points, shorter),
            (before, origins),
            (self._arrivals, origins),
        ]
        numbers, (self._point_of_pair, _) = number_rows(np.concatenate([np.stack(each) for each in ends], axis=1))
        pair_starts = np.searchsorted(self._point_of_pair, facts.point_starts)
        self._node_starts = starts_of(_STAGES * np.diff(pair_starts) + np.diff(facts.point_starts), "graph nodes")
        first_nodes = np.split(self._first_node(numbers), np.cumsum([len(points) for points, _ in ends[:-1]]))
        self.issues = np.stack([issues[1], first_nodes[0] + _HELD])
        """(loan, node)."""
        self._subsets, self._steps = distinct(np.stack(first_nodes[1:3])), np.stack(first_nodes[3:])

    def _first_node(self, pairs: Words) -> Words:
        facts = self._facts
        point_nodes_before: Words = facts.point_starts[facts.cfgs.graph_of[self._point_of_pair[pairs]]]
        return _STAGES * pairs + point_nodes_before

    def _point_node(self, points: Words) -> Words:
        pair_nodes_before = (self._node_starts - self._facts.point_starts)[1:]
        return points + pair_nodes_before[self._facts.cfgs.graph_of[points]]

    def at_points(self, relation: Words) -> Words:
        """(loan, point) pairs as (loan, the point's own node)."""
        return np.stack([relation[0], self._point_node(relation[1])])

    def held_at(self, relation: Words) -> Words:
        """(loan, point) pairs as (loan, node), for every node at which an origin holds loans at the point."""
        starts = np.searchsorted(self._point_of_pair, np.arange(self._facts.cfgs.node_count + 1)).astype(np.uint32)
        pairs, loans = join(Multimap(starts, np.arange(starts[-1], dtype=np.uint32)), relation[1], relation[0])
        return np.stack([loans, self._first_node(pairs) + _HELD])

    @cached_property
    def graphs(self) -> PackedGraphs:
        (longer, shorter), (before, after) = self._subsets, self._steps
        earlier, later = select(self._steps, self._may_go_back)
        arrivals = self._point_node(self._arrivals)
        flows = [
            # held(L, B, P) :- held(L, A, P), subset_base(A, B, P).
            (longer + _HELD, shorter + _HELD),
            # held(L, O, Q) :- held(L, O, P), edge(P, Q), origin_live(O, Q).
            (before + _HELD, after + _HELD),
            # earlier(L, O, P) :- (held | earlier | aliased)(L, O, Q), edge(P, Q), origin_live(O, Q), !universal(O).
            *((later + stage, earlier + _EARLIER) for stage in (_HELD, _EARLIER, _ALIASED)),
            # aliased(L, B, P) :- (earlier | aliased)(L, A, P), subset_base(A, B, P).
            *((longer + stage, shorter + _ALIASED) for stage in (_EARLIER, _ALIASED)),
            # aliased(L, O, Q) :- aliased(L, O, P), edge(P, Q), origin_live(O, Q).
            (before + _ALIASED, after + _ALIASED),
            # loan_live(L, Q) :- (held | aliased)(L, O, P), edge(P, Q), origin_live(O, Q).
            *((before + stage, arrivals) for stage in (_HELD, _ALIASED)),
        ]
        control = self._point_node(self._facts.cfg_edge)
        edges = np.concatenate([control, *(np.stack(flow) for flow in flows)], axis=1)
        kinds = np.full(edges.shape[1], LOAN_FLOW, np.uint32)
        kinds[: control.shape[1]] = CONTROL_FLOW
        return PackedGraphs(self._node_starts, edges, kinds)


def _first_of_body(facts: RegionFacts, is_merged: Mask) -> Words:
    """Each origin itself, or for a merged one the first such of its body."""
    stand_ins, merged = np.arange(len(is_merged), dtype=np.uint32), where(is_merged)
    stand_ins[merged] = merged[np.searchsorted(merged, facts.origin_starts)[facts.outlives_graphs.graph_of[merged]]]
    return stand_ins


def _entered_from(facts: RegionFacts, origins: Words, is_sink: Mask, device: hr.Device) -> Mask:
    """All that these origins outlive at some point."""
    graphs = PackedGraphs(facts.origin_starts, select(facts.outlives, ~is_sink.take(facts.outlives[0])))
    one_each = Bits.choose(np.arange(graphs.graph_count + 1, dtype=np.uint32))
    is_entered = np.zeros(len(is_sink), np.bool_)
    for shard in shards(graphs, one_each, device):
        sources = BitMatrix(shard, shard.facts(np.stack([graphs.graph_of[origins], origins])))
        is_entered[propagate(sources, Direction.FORWARD).nonzero()[0]] = True
    return is_entered


def _live_pairs(facts: RegionFacts, wanted: Mask, device: hr.Device) -> Words:
    """(origin, point) wherever a wanted origin is live."""
    origins = Bits.choose(facts.origin_starts, wanted)
    origin_of_bit = np.full(32 * origins.column_count, NONE, np.uint32)
    origin_of_bit[origins.of_atom[wanted]] = where(wanted)
    regions = Regions.of_origins(facts, Initialization(facts, device), origins, device)
    parts = [np.empty((2, 0), np.uint32)]
    for shard in shards(facts.cfgs, origins, device):
        points, columns, words = regions.solve(shard).nonzero()
        rows, bits = np.divmod(np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little")), 32)
        parts.append(np.stack([origin_of_bit[32 * columns[rows] + bits], points[rows]]))
    return np.concatenate(parts, axis=1)
