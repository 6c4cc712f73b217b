"""The region of each loan, and its scope.

The region holds the points at which an origin that the loan flows into is live. The scope is the part of the region
that control reaches from the loan's issue without leaving the region or passing a kill.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import Issues, LoanAt, Outlives, RegionFacts, VariableOrigins
from headrace.analysis.borrows.initialization import Initialization, PartlyInitialized
from headrace.graphs.graph import Direction
from headrace.graphs.matrix import BitMap, BitMatrix, Cells, bit_map
from headrace.graphs.shards import Bits, Relation, Shard, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import NONE, Mask, where
from headrace.ops.relations import group, join
from headrace.ops.tables import Table, rows_at


class Regions:
    """Liveness is solved only for variables that hold a loan which no universal region holds."""

    def __init__(self, facts: RegionFacts, initialization: Initialization, loans: Bits, device: hr.Device) -> None:
        self._facts = facts
        origins, columns, masks = _loans_by_origin(facts, loans, device)

        # origin_live(O, P) :- universal_region(O), point(P).
        is_universal = facts.is_universal.take(origins)
        self._everywhere = np.zeros(loans.column_count, np.uint32)
        np.bitwise_or.at(self._everywhere, columns[is_universal], masks[is_universal])
        masks &= ~self._everywhere.take(columns)
        remaining = where(masks != 0)
        words_of = group(int(facts.origin_starts[-1]), origins[remaining], remaining)

        def holders(derefs: VariableOrigins) -> tuple[Bits, BitMap]:
            words, variables = join(words_of, derefs.origin, derefs.variable)
            bits = Bits.choose(facts.variable_starts, facts.variable_mask(variables))
            return bits, bit_map(bits, variables, columns[words], masks[words], device)

        self._used, self._loans_of_used = holders(facts.use_of_var_derefs_origin)
        self._dropped, self._loans_of_dropped = holders(facts.drop_of_var_derefs_origin)
        self._initialized = PartlyInitialized(facts, initialization, self._dropped, device)

    @classmethod
    def of_origins(cls, facts: RegionFacts, initialization: Initialization, origins: Bits, device: hr.Device) -> Self:
        """Where each of these origins is live: the region of a loan that it alone holds."""
        chosen = where(origins.of_atom != NONE)
        issues = Issues(chosen, chosen, facts.point_starts[facts.outlives_graphs.graph_of[chosen]])
        alone = replace(
            facts, loan_starts=facts.origin_starts, loan_issued_at=issues, outlives=Outlives(chosen[:0], chosen[:0])
        )
        return cls(alone, initialization, origins, device)

    def solve(self, loans: Shard) -> BitMatrix:
        # region(L, P) :- loan_issued_at(O, L, _), outlives*(O, O2), origin_live(O2, P).
        region = BitMatrix(loans)
        region.add_everywhere(self._everywhere)
        for variables in loans.split(self._used):
            region.add_image(use_live(self._facts, variables), self._loans_of_used)
        for variables in loans.split(self._dropped):
            region.add_image(drop_live(self._facts, self._initialized, variables), self._loans_of_dropped)
        return region


def use_live(facts: RegionFacts, variables: Shard) -> BitMatrix:
    # live(V, P) :- var_used_at(V, P).
    # live(V, P) :- live(V, Q), edge(P, Q), !var_defined_at(V, P).
    used, defined = BitMatrix(variables, facts.var_used_at), BitMatrix(variables, facts.var_defined_at)
    return propagate(used, Direction.BACKWARD, kill=defined)


def drop_live(facts: RegionFacts, partly_initialized: PartlyInitialized, shard: Shard) -> BitMatrix:
    # drop_live(V, Q) :- var_dropped_at(V, Q), edge(P, Q), var_init(V, P).
    # drop_live(V, P) :- drop_live(V, Q), edge(P, Q), !var_defined_at(V, P), var_init(V, P).
    initialized = partly_initialized.solve(shard)
    drops = rows_at(facts.var_dropped_at, initialized.flows_into(facts.var_dropped_at, Direction.FORWARD))
    initialized.remove(facts.var_defined_at)
    return propagate(BitMatrix(shard, drops), Direction.BACKWARD, within=initialized)


def _loans_by_origin(facts: RegionFacts, loans: Bits, device: hr.Device) -> Cells:
    """The loans that flow into each origin, as words of a matrix whose nodes are the origins."""
    cells, issues = Table(Cells), facts.loan_issued_at
    for shard in shards(facts.outlives_graphs, loans, device):
        cells.add(*propagate(BitMatrix(shard, (issues.loan, issues.origin)), Direction.FORWARD).nonzero())
    return cells.rows


def in_scope(
    facts: RegionFacts, initialization: Initialization, *queries: LoanAt, issue_points: LoanAt, device: hr.Device
) -> list[Mask]:
    """For each row of each query, whether the loan is in scope there: an over-approximation of its being in use.

    Only loans that are invalidated somewhere are tracked. `issue_points` belong to their loans' regions whatever is
    live.
    """
    loans = Bits.choose(facts.loan_starts, facts.loan_mask(facts.loan_invalidated_at.loan))
    regions = Regions(facts, initialization, loans, device)
    answers = [np.zeros(len(query.loan), np.bool_) for query in queries]
    for shard in shards(facts.cfgs, loans, device):
        region = regions.solve(shard)
        region.add(issue_points)
        in_region = [region.contains(query) for query in queries]
        leaving = leaving_scope(region, facts.issues, facts.loan_killed_at)
        for answer, query, is_inside in zip(answers, queries, in_region, strict=True):
            answer |= is_inside & leaving.flows_into(query, Direction.FORWARD)
    return answers


def leaving_scope(region: BitMatrix, issues: Relation, kills: Relation, allowed: int | None = None) -> BitMatrix:
    """The loans that leave each point, and so are in scope at its successors in their region. It changes `region`."""
    # scope(L, Q) :- loan_issued_at(_, L, P), !killed(L, P), edge(P, Q), region(L, Q).
    # scope(L, Q) :- scope(L, P), !killed(L, P), edge(P, Q), region(L, Q).
    leaving = BitMatrix(region.shard, issues)
    leaving.remove(kills)
    region.remove(kills)
    return propagate(leaving, Direction.FORWARD, within=region, allowed=allowed)
