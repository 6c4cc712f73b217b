"""Location-sensitive liveness of loans: reachability over (origin, point) pairs, with loans as the bits.

Here a subset holds from its point on, unless it is given as holding everywhere.
A subset lasts while both its origins stay live, so a loan that enters the first later enters the second too. Instead of
a subset relation per point, the graph lets the loan go back to where the subset arose, cross, and come forward again.
Those points lie in the loan's past, where a kill means nothing, so each pair has a node for each stage of the way.
"""

from functools import cached_property

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import Issues, LoanAt, Outlives, RegionFacts, Subsets
from headrace.analysis.borrows.initialization import Initialization
from headrace.analysis.borrows.regions import Regions, leaving_scope
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.shards import Bits, Relation, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import Mask, Words, owners, starts_of, where
from headrace.ops.relations import Multimap, closure, distinct, group, join, number_rows, reachable, select
from headrace.ops.tables import concatenated, distinct_rows, rows_at

_LOAN_FLOW, _CONTROL_FLOW = 1, 2
"""The kinds of edge. Control flows between the points' own nodes alone."""

_HELD, _EARLIER, _ALIASED, _STAGES = range(4)
"""The nodes of a pair: the origin holds the loan now; the loan is going back to a subset; it has crossed one."""


def in_local_scope(
    facts: RegionFacts, subsets: Subsets, everywhere: Outlives, queries: LoanAt, *, device: hr.Device
) -> Mask:
    """For queries that are grouped by body, whether the loan is live all the way from its issue to the point.

    The answer over-approximates the `loan_live_at` of Polonius after the loan's issue, and under-approximates
    `in_scope`.
    """
    answers = np.zeros(len(queries.loan), np.bool_)
    if not len(answers):
        return answers
    is_asked = facts.loan_mask(queries.loan)
    issues = rows_at(facts.loan_issued_at, is_asked[facts.loan_issued_at.loan])
    kills = rows_at(facts.loan_killed_at, is_asked[facts.loan_killed_at.loan])
    graph = _LocalizedGraph(facts, subsets, everywhere, issues, device)
    not_held = graph.held_at(kills)
    issued, killed, asked = ((each.loan, graph.point_node(each.point)) for each in (issues, kills, queries))

    for shard in shards(graph.graphs, Bits.choose(facts.loan_starts, is_asked), device):
        # held(L, O, P) :- loan_issued_at(O, L, P).     No origin holds a loan where it is killed.
        reached = BitMatrix(shard, graph.issues)
        reached.remove(not_held)
        propagate(reached, Direction.FORWARD, kill=BitMatrix(shard, not_held), allowed=_LOAN_FLOW)

        is_live = reached.contains(asked)
        leaving = leaving_scope(reached, issued, killed, allowed=_CONTROL_FLOW)
        answers |= is_live & leaving.flows_into(asked, Direction.FORWARD)
    return answers


class _LocalizedGraph:
    """Each body has the nodes of its pairs, then one per point, which a loan reaches if it is live there.

    Pairs exist only for origins that the loans of `issues` can enter, and only where those are live or in a subset.
    """

    def __init__(
        self, facts: RegionFacts, subsets: Subsets, everywhere: Outlives, issues: Issues, device: hr.Device
    ) -> None:
        self._facts, is_universal = facts, facts.is_universal
        # A loan in a universal origin is live from there on, wherever else it flows, so one sink stands for them all.
        sink_of = _first_of_body(facts, is_universal)
        successors = group(len(sink_of), *rows_at(facts.outlives, ~is_universal.take(facts.outlives.longer)))
        is_source = reachable(successors, issues.origin) & ~is_universal
        is_entered = is_source.take(subsets.longer) & (subsets.longer != subsets.shorter)
        longer, shorter, subset_points = rows_at(subsets, is_entered)
        shorter, issued_in = sink_of[shorter], sink_of[issues.origin]

        everywhere = rows_at(everywhere, is_source.take(everywhere.longer))
        everywhere = everywhere._replace(shorter=sink_of[everywhere.shorter])

        entered = facts.origin_mask(np.concatenate([shorter, everywhere.shorter, issued_in]))
        origins, after = _live_pairs(facts, entered, device)
        before, rows = join(facts.cfgs.neighbours(Direction.BACKWARD), after)
        origins, self._arrivals = origins[rows], after[rows]
        self._may_go_back = ~is_universal[origins]

        holders = [(issued_in, issues.point), (shorter, subset_points), (origins, before), (origins, self._arrivals)]
        local = Subsets(longer, shorter, subset_points)
        longer, shorter, subset_points = concatenated([local, _where_needed(facts, everywhere, holders)])

        ends = [
            (issues.point, issued_in),
            (subset_points, longer),
            (subset_points, shorter),
            (before, origins),
            (self._arrivals, origins),
        ]
        numbers, (self._point_of_pair, _) = number_rows(np.concatenate([np.stack(each) for each in ends], axis=1))
        pair_starts = np.searchsorted(self._point_of_pair, facts.point_starts)
        self._node_starts = starts_of(_STAGES * np.diff(pair_starts) + np.diff(facts.point_starts), "graph nodes")
        # From here on, each (origin, point) pair goes by the first of its nodes.
        nodes = np.split(self._first_node(numbers), np.cumsum([len(points) for points, _ in ends[:-1]]))
        issued, longer, shorter, self._before, self._after = nodes
        self.issues = issues.loan, issued + _HELD
        """Loans, and the nodes where they start."""
        self._subsets = distinct_rows(Outlives(longer, shorter))

    def _first_node(self, pairs: Words) -> Words:
        facts = self._facts
        point_nodes_before: Words = facts.point_starts[facts.cfgs.graph_of[self._point_of_pair[pairs]]]
        return _STAGES * pairs + point_nodes_before

    def point_node(self, points: Words) -> Words:
        pair_nodes_before = (self._node_starts - self._facts.point_starts)[1:]
        return points + pair_nodes_before[self._facts.cfgs.graph_of[points]]

    def held_at(self, loans_at: LoanAt) -> Relation:
        """Each loan with every node at which an origin holds loans at its point."""
        starts = np.searchsorted(self._point_of_pair, np.arange(self._facts.cfgs.node_count + 1)).astype(np.uint32)
        pairs, loans = join(Multimap(starts, np.arange(starts[-1], dtype=np.uint32)), loans_at.point, loans_at.loan)
        return loans, self._first_node(pairs) + _HELD

    @cached_property
    def graphs(self) -> PackedGraphs:
        (longer, shorter), before, after = self._subsets, self._before, self._after
        earlier, later = before[self._may_go_back], after[self._may_go_back]
        arrivals = self.point_node(self._arrivals)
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
        control = self.point_node(self._facts.cfgs.edges)
        edges = np.concatenate([control, *(np.stack(flow) for flow in flows)], axis=1)
        kinds = np.full(edges.shape[1], _LOAN_FLOW, np.uint32)
        kinds[: control.shape[1]] = _CONTROL_FLOW
        return PackedGraphs(self._node_starts, edges, kinds)


def _where_needed(facts: RegionFacts, everywhere: Outlives, holders: list[tuple[Words, Words]]) -> Subsets:
    """Subsets that hold everywhere, at only the (origin, point) pairs that a loan can reach in another way."""
    # subset(A, C, P) :- holder(A, P), everywhere+(A, C).
    pairs = np.concatenate([np.stack(each) for each in holders], axis=1)
    origins, points = distinct(select(pairs, facts.origin_mask(everywhere.longer)[pairs[0]]))
    supersets = closure(group(int(facts.origin_starts[-1]), *everywhere), origins)
    rows = owners(supersets.starts)
    subsets = Subsets(origins[rows], supersets.values, points[rows])
    return rows_at(subsets, subsets.longer != subsets.shorter)


def _first_of_body(facts: RegionFacts, is_merged: Mask) -> Words:
    """Each origin itself, or for a merged one the first such of its body."""
    stand_ins, merged = np.arange(len(is_merged), dtype=np.uint32), where(is_merged)
    stand_ins[merged] = merged[np.searchsorted(merged, facts.origin_starts)[facts.outlives_graphs.graph_of[merged]]]
    return stand_ins


def _live_pairs(facts: RegionFacts, wanted: Mask, device: hr.Device) -> Words:
    """Origins, then points: wherever a wanted origin is live."""
    origins = Bits.choose(facts.origin_starts, wanted)
    regions = Regions.of_origins(facts, Initialization(facts, device), origins, device)
    parts = [np.stack(regions.solve(shard).pairs()) for shard in shards(facts.cfgs, origins, device)]
    return np.concatenate([np.empty((2, 0), np.uint32), *parts], axis=1)
