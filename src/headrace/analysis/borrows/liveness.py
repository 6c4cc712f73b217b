"""Location-sensitive liveness of loans: reachability over (origin, point) pairs, with loans as the bits."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import RegionFacts
from headrace.analysis.borrows.localized import CONTROL_FLOW, LOAN_FLOW, LocalizedGraph
from headrace.analysis.borrows.scopes import leaving_scope
from headrace.graphs.graph import Direction
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.shards import Bits, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import Mask, Words, mask_of
from headrace.ops.relations import select


def in_local_scope(facts: RegionFacts, subsets: Words, queries: Words, *, device: hr.Device) -> Mask:
    """For (loan, point) pairs grouped by body, whether the loan is live all the way from its issue to the point.

    `subsets` are (longer, shorter, point). The answer over-approximates the `loan_live_at` of Polonius after the
    loan's issue, and under-approximates `in_scope`.
    """
    answers = np.zeros(queries.shape[1], np.bool_)
    if not len(answers):
        return answers
    is_asked = mask_of(queries[0], int(facts.loan_starts[-1]))
    issues = select(facts.loan_issued_at, is_asked[facts.loan_issued_at[1]])
    kills = select(facts.loan_killed_at, is_asked[facts.loan_killed_at[0]])
    graph = LocalizedGraph(facts, subsets, issues, device)
    not_held = graph.held_at(kills)
    issues, kills, queries = map(graph.at_points, (issues[1:], kills, queries))

    for shard in shards(graph.graphs, Bits.choose(facts.loan_starts, is_asked), device):
        # held(L, O, P) :- loan_issued_at(O, L, P).     No origin holds a loan where it is killed.
        reached, killed = BitMatrix(shard, shard.facts(graph.issues)), shard.facts(not_held)
        reached.remove(killed)
        propagate(reached, Direction.FORWARD, kill=BitMatrix(shard, killed), allowed=LOAN_FLOW)

        asked = shard.facts(queries)
        is_live = reached.contains(asked)
        leaving = leaving_scope(reached, issues, kills, allowed=CONTROL_FLOW)
        answers[shard.span(queries[1])] |= is_live & leaving.flows_into(asked, Direction.FORWARD)
    return answers
