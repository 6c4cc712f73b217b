import numpy as np
import pytest

import headrace as hr
from headrace.analysis import mod_ref
from headrace.graphs import Graph
from tests.analysis.flow.dataflow_samples import random_batch, random_facts
from tests.graphs.samples import reachable


@pytest.mark.parametrize(("seed", "budget"), [(0, 1), (1, None)])
def test_a_summary_has_the_effects_of_all_that_the_function_reaches(device, seed, budget):
    rng = np.random.default_rng(seed)
    batch, calls = random_batch(rng)
    writes, reads = random_facts(rng, batch).tolist(), random_facts(rng, batch).tolist()

    summaries = mod_ref(batch, writes, reads, device=device, shard_words=budget)

    for function in range(batch.node_starts[-1]):
        called = reachable(calls, [function])
        for query, direct in ((summaries.modified_by, writes), (summaries.referenced_by, reads)):
            assert query(function).tolist() == sorted({location for owner, location in direct if owner in called})


def test_mutually_recursive_functions_share_effects_but_not_their_callers():
    calls = Graph.from_edges(4, [(0, 1), (1, 2), (2, 1), (2, 3)])
    summaries = mod_ref(calls, writes=[(0, 0), (1, 1), (3, 2)], reads=[])
    assert summaries.modified.words()[:, 0].tolist() == [0b111, 0b110, 0b110, 0b100]
    assert not summaries.referenced.to_bool().any()


def test_an_unknown_function_is_named():
    with pytest.raises(hr.InputError, match="`reads`, row 1: 5 is out of range"):
        mod_ref(Graph.from_edges(2, []), [], [(0, 0), (5, 0)])
