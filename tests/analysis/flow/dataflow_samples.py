"""Random batches with accesses, and the analyses' results as plain lists."""

from itertools import pairwise

import numpy as np

from headrace import analysis
from headrace.graphs import GraphBatch
from tests.graphs.samples import random_edges

AWKWARD = [
    (0, []),
    (1, []),
    (1, [(0, 0)]),
    (3, [(0, 1), (0, 2), (1, 2), (2, 1)]),  # irreducible, and endless
    (4, [(0, 1), (1, 0), (1, 2), (0, 3)]),  # an entry with a predecessor, and two exits
    (5, [(0, 1), (2, 1), (3, 4), (4, 3), (4, 1)]),  # unreachable nodes that lead to reachable ones
    (12, [(0, 11), *((node, node + 1) for node in range(11)), *((node + 1, node) for node in range(11))]),
]


def random_batch(rng):
    """The batch, and its edges."""
    shapes = AWKWARD + [(count, random_edges(rng, count)) for count in rng.integers(0, 20, 4).tolist()]
    counts, edges = [], []
    for index in rng.permutation(len(shapes)):
        count, own = shapes[index]
        edges += [(source + sum(counts), target + sum(counts)) for source, target in own]
        counts.append(count)
    return GraphBatch.from_edges(counts, edges), edges


def random_facts(rng, batch):
    """(node, fact) rows in no order. Some graphs have a few facts many times, and some more than a word of them."""
    rows, starts = [np.empty((0, 2), int)], batch.node_starts
    for first, last in pairwise(starts):
        if first < last:
            rows.append(rng.integers((first, 0), (last, rng.choice([1, 3, 32, 70])), (rng.choice([0, 8, 120]), 2)))
    return rng.permutation(np.concatenate(rows))


def random_accesses(rng, batch):
    node, variable = random_facts(rng, batch).T
    return analysis.Accesses(node, variable, rng.random(len(node)) < 0.5)


def sides(result, batch):
    return [(result.at_entry(node).tolist(), result.at_exit(node).tolist()) for node in range(batch.node_starts[-1])]


def observed(batch, accesses, **options):
    live = analysis.live_variables(batch, accesses, **options)
    initialized = analysis.definitely_initialized(batch, accesses, **options)
    return {
        "live": sides(live, batch),
        "reaching": sides(analysis.reaching_definitions(batch, accesses, **options), batch),
        "initialized": sides(initialized, batch),
        "chains": analysis.def_use_chains(batch, accesses, **options).pairs.tolist(),
        "dead writes": live.dead_writes.tolist(),
        "early reads": initialized.maybe_uninitialized_reads.tolist(),
    }
