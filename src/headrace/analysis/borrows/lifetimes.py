"""Outlives constraints between universal regions that the signature does not grant."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import Outlives, RegionFacts
from headrace.graphs.graph import Direction
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.shards import Bits, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import Mask, Words, owners, where
from headrace.ops.relations import Multimap, closure, group, holds, join
from headrace.ops.tables import rows_at


def known_to_outlive(facts: RegionFacts, origins: Words) -> Outlives:
    """Each of these origins with all that it is declared to outlive, itself included."""
    known = closure(group(int(facts.origin_starts[-1]), *facts.known_placeholder_subset), origins)
    return Outlives(origins[owners(known.starts)], known.values)


def missing_outlives(facts: RegionFacts, is_static: Mask, device: hr.Device) -> Outlives:
    """Exactly the pairs of universal regions of which the first must outlive the second, but is not known to."""
    # error(A, B) :- universal(A), universal(B), outlives*(A, B), !known*(A, B), !known*(A, 'static).
    universal = where(facts.is_universal)
    known = known_to_outlive(facts, universal)
    bounded = universal[~facts.origin_mask(known.longer[is_static[known.shorter]])[universal]]
    in_body = Multimap(np.searchsorted(universal, facts.origin_starts).astype(np.uint32), universal)
    shorter, longer = join(in_body, facts.outlives_graphs.graph_of[bounded], bounded)
    forbidden = rows_at(Outlives(longer, shorter), ~holds(known, longer, shorter))

    required = np.zeros(len(forbidden.longer), np.bool_)
    for shard in shards(
        facts.outlives_graphs, Bits.choose(facts.origin_starts, facts.origin_mask(forbidden.longer)), device
    ):
        required |= propagate(BitMatrix(shard, (bounded, bounded)), Direction.FORWARD).contains(forbidden)
    return rows_at(forbidden, required)
