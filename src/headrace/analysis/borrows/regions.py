"""The region of each loan: the points at which an origin that it flows into is live."""

from dataclasses import replace
from typing import Self

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import RegionFacts
from headrace.analysis.borrows.initialization import Initialization, PartlyInitialized
from headrace.graphs.graph import Direction
from headrace.graphs.matrix import BitMap, BitMatrix, bit_map
from headrace.graphs.shards import Bits, Shard, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import NONE, Words, mask_of, where
from headrace.ops.relations import group, join, select


class Regions:
    """Liveness is solved only for variables that hold a loan which no universal region holds."""

    def __init__(self, facts: RegionFacts, initialization: Initialization, loans: Bits, device: hr.Device) -> None:
        self._facts = facts
        origins, columns, masks = _loans_by_origin(facts, loans, device)

        # origin_live(O, P) :- universal_region(O), point(P).
        is_universal = mask_of(facts.universal_region[0], int(facts.origin_starts[-1])).take(origins)
        self._everywhere = np.zeros(loans.column_count, np.uint32)
        np.bitwise_or.at(self._everywhere, columns[is_universal], masks[is_universal])
        masks &= ~self._everywhere.take(columns)
        origins, columns, masks = select(np.stack([origins, columns, masks]), masks != 0)
        words_of = group(int(facts.origin_starts[-1]), origins)

        def holders(derefs_origin: Words) -> tuple[Bits, BitMap]:
            words, variables = join(words_of, derefs_origin[1], derefs_origin[0])
            bits = Bits.choose(facts.variable_starts, mask_of(variables, int(facts.variable_starts[-1])))
            return bits, bit_map(bits, variables, columns[words], masks[words], device)

        self._used, self._loans_of_used = holders(facts.use_of_var_derefs_origin)
        self._dropped, self._loans_of_dropped = holders(facts.drop_of_var_derefs_origin)
        self._initialized = PartlyInitialized(facts, initialization, self._dropped, device)

    @classmethod
    def of_origins(cls, facts: RegionFacts, initialization: Initialization, origins: Bits, device: hr.Device) -> Self:
        """Where each of these origins is live: the region of a loan that it alone holds."""
        chosen = where(origins.of_atom != NONE)
        issues = np.stack([chosen, chosen, facts.point_starts[facts.outlives_graphs.graph_of[chosen]]])
        alone = replace(facts, loan_starts=facts.origin_starts, loan_issued_at=issues, outlives=facts.outlives[:, :0])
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
    defined = BitMatrix(variables, variables.facts(facts.var_defined_at))
    return propagate(BitMatrix(variables, variables.facts(facts.var_used_at)), Direction.BACKWARD, kill=defined)


def drop_live(facts: RegionFacts, partly_initialized: PartlyInitialized, shard: Shard) -> BitMatrix:
    # drop_live(V, Q) :- var_dropped_at(V, Q), edge(P, Q), var_init(V, P).
    # drop_live(V, P) :- drop_live(V, Q), edge(P, Q), !var_defined_at(V, P), var_init(V, P).
    initialized, drops = partly_initialized.solve(shard), facts.var_dropped_at
    drops = select(drops[:, shard.span(drops[1])], initialized.flows_into(shard.facts(drops), Direction.FORWARD))
    initialized.remove(shard.facts(facts.var_defined_at))
    return propagate(BitMatrix(shard, shard.facts(drops)), Direction.BACKWARD, within=initialized)


def _loans_by_origin(facts: RegionFacts, loans: Bits, device: hr.Device) -> Words:
    """(origin, column, mask) for the loans that flow into each origin."""
    parts = [np.empty((3, 0), np.uint32)]
    for shard in shards(facts.outlives_graphs, loans, device):
        issued = BitMatrix(shard, shard.facts(facts.loan_issued_at[1::-1]))
        parts.append(propagate(issued, Direction.FORWARD).nonzero())
    return np.concatenate(parts, axis=1)
