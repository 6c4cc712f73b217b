"""The points at which each loan is in scope."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import RegionFacts
from headrace.analysis.borrows.initialization import Initialization
from headrace.analysis.borrows.regions import Regions
from headrace.graphs.graph import Direction
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.shards import Bits, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import Mask, Words, mask_of


def in_scope(
    facts: RegionFacts, initialization: Initialization, *queries: Words, issue_points: Words, device: hr.Device
) -> list[Mask]:
    """For each list of (loan, point), whether the loan is in scope there: an over-approximation of its being in use.

    Only loans that are invalidated somewhere are tracked. `issue_points` are (loan, point) pairs that belong to the
    loan's region whatever is live.
    """
    loans = Bits.choose(facts.loan_starts, mask_of(facts.loan_invalidated_at[0], int(facts.loan_starts[-1])))
    regions = Regions(facts, initialization, loans, device)
    answers = [np.zeros(query.shape[1], np.bool_) for query in queries]
    for shard in shards(facts.cfgs, loans, device):
        asked = [shard.facts(query) for query in queries]
        region = regions.solve(shard)
        region.add(shard.facts(issue_points))
        in_region = [region.contains(each) for each in asked]
        leaving = leaving_scope(region, facts.loan_issued_at[1:], facts.loan_killed_at)
        for answer, query, each, inside in zip(answers, queries, asked, in_region, strict=True):
            answer[shard.span(query[1])] |= inside & leaving.flows_into(each, Direction.FORWARD)
    return answers


def leaving_scope(region: BitMatrix, issues: Words, kills: Words, allowed: int | None = None) -> BitMatrix:
    """The loans that leave each point, and so are in scope at its successors in their region. It uses up `region`."""
    # scope(L, Q) :- loan_issued_at(_, L, P), !killed(L, P), edge(P, Q), region(L, Q).
    # scope(L, Q) :- scope(L, P), !killed(L, P), edge(P, Q), region(L, Q).
    shard = region.shard
    leaving, killed = BitMatrix(shard, shard.facts(issues)), shard.facts(kills)
    leaving.remove(killed)
    region.remove(killed)
    return propagate(leaving, Direction.FORWARD, within=region, allowed=allowed)
