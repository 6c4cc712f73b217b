"""Outlives constraints between universal regions that the signature does not grant."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import RegionFacts
from headrace.graphs.graph import Direction
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.shards import Bits, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import Mask, Words, mask_of, owners, where
from headrace.ops.relations import Multimap, closure, group, holds, join, select


def known_to_outlive(facts: RegionFacts, origins: Words) -> Words:
    """(origin, other) for each of these origins and all that it is declared to outlive, itself included."""
    known = closure(group(int(facts.origin_starts[-1]), *facts.known_placeholder_subset), origins)
    return np.stack([origins[owners(known.starts)], known.values])


def missing_outlives(facts: RegionFacts, is_static: Mask, device: hr.Device) -> Words:
    """Exactly the pairs of universal regions of which the first must outlive the second, but is not known to."""
    # error(A, B) :- universal(A), universal(B), outlives*(A, B), !known*(A, B), !known*(A, 'static).
    count = int(facts.origin_starts[-1])
    universal = where(mask_of(facts.universal_region[0], count))
    known = known_to_outlive(facts, universal)
    bounded = universal[~mask_of(known[0][is_static[known[1]]], count)[universal]]
    in_body = Multimap(np.searchsorted(universal, facts.origin_starts).astype(np.uint32), universal)
    shorter, longer = join(in_body, facts.outlives_graphs.graph_of[bounded], bounded)
    forbidden = select(np.stack([longer, shorter]), ~holds(known, longer, shorter))

    required = np.zeros(forbidden.shape[1], np.bool_)
    for shard in shards(facts.outlives_graphs, Bits.choose(facts.origin_starts, mask_of(forbidden[0], count)), device):
        outlived = propagate(BitMatrix(shard, shard.facts(np.stack([bounded, bounded]))), Direction.FORWARD)
        required[shard.span(forbidden[1])] |= outlived.contains(shard.facts(forbidden))
    return select(forbidden, required)
