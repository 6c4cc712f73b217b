import numpy as np
import pytest

import headrace as hr
from headrace.analysis import Accesses, def_use_chains, definitely_initialized, live_variables, reaching_definitions
from headrace.graphs import Graph, GraphBatch
from tests.analysis.flow.dataflow_oracle import expected
from tests.analysis.flow.dataflow_samples import observed, random_accesses, random_batch

ANALYSES = [live_variables, reaching_definitions, def_use_chains, definitely_initialized]
DIAMOND = Graph.from_edges(4, [(0, 1), (0, 2), (1, 3), (2, 3)])
# x = 1; if (...) { x = 2; y = x; } read(x, y); y = 0;
STEPS = Accesses([0, 1, 1, 1, 3, 3, 3], [0, 0, 0, 1, 0, 1, 1], [1, 1, 0, 1, 0, 0, 1])


def check(seed, **options):
    rng = np.random.default_rng(seed)
    batch, _ = random_batch(rng)
    accesses = random_accesses(rng, batch)
    assert observed(batch, accesses, **options) == expected(batch, accesses)


@pytest.mark.parametrize(("seed", "budget"), [(0, 1), (1, 40), (2, None)])
def test_results_are_those_of_searching_paths_at_any_budget(device, seed, budget):
    check(seed, device=device, shard_words=budget)


@pytest.mark.parametrize("seed", range(3, 23))
def test_results_are_those_of_searching_paths_on_more_graphs(seed):
    check(seed)


@pytest.mark.parametrize("counts", [[], [0], [0, 2]])
def test_no_nodes_or_no_accesses_give_empty_results(device, counts):
    batch, accesses = GraphBatch.from_edges(counts, []), Accesses([], [], [])
    assert observed(batch, accesses, device=device) == expected(batch, accesses)


def test_one_variable_with_writes_over_several_words(device):
    count = 100
    edges = [edge for node in range(1, count + 1) for edge in ((0, node), (node, count + 1))]
    batch = GraphBatch.from_edges([count + 2], edges)
    nodes = [0, *range(1, count + 1), count + 1, count + 1, count + 1]
    accesses = Accesses(nodes, [0] + [1] * (count + 2) + [0], [True] * (count + 1) + [False, True, False])
    assert observed(batch, accesses, device=device, shard_words=2 * count + 4) == expected(batch, accesses)


def test_a_branch_that_skips_a_write():
    live, initialized = live_variables(DIAMOND, STEPS), definitely_initialized(DIAMOND, STEPS)
    assert live.on_entry.to_bool().tolist() == [[False, True], [False, False], [True, True], [True, True]]
    assert live.dead_writes.tolist() == [6]
    assert initialized.on_exit.nodes_with(1).tolist() == [1, 3]
    assert initialized.maybe_uninitialized_reads.tolist() == [5]

    reaching, chains = reaching_definitions(DIAMOND, STEPS), def_use_chains(DIAMOND, STEPS)
    assert reaching.writes()[reaching.on_exit.bits_at(3)].tolist() == [0, 1, 6]
    assert chains.writes_of(4).tolist() == [0, 1]
    assert chains.reads_of(1).tolist() == [2, 4]


@pytest.mark.parametrize("analysis", ANALYSES)
@pytest.mark.parametrize(
    ("accesses", "options", "message"),
    [
        (Accesses([4], [0], [True]), {}, "`node`, row 0: 4 is out of range"),
        (Accesses([0], [-1], [True]), {}, "`variable`, row 0"),
        (Accesses([0], [0], [2]), {}, "`is_write`, row 0"),
        (Accesses([0, 1], [0], [True]), {}, "one of each per access"),
        (Accesses([0], [0], [True], "over"), {}, "Give a `Soundness"),
        ([(0, 0, True)], {}, "no `Accesses`"),
        (STEPS, {"shard_words": 0}, "`shard_words` is 0"),
    ],
)
def test_bad_input_is_named(analysis, accesses, options, message):
    with pytest.raises(hr.InputError, match=message):
        analysis(DIAMOND, accesses, **options)


def test_a_hash_as_a_variable_is_refused_before_memory_runs_out():
    with pytest.raises(hr.LimitError, match="without gaps"):
        live_variables(DIAMOND, Accesses([0], [2_000_000_000], [True]))


def test_queries_check_their_index():
    with pytest.raises(hr.InputError, match="`node`"):
        live_variables(DIAMOND, STEPS).at_exit(4)
    with pytest.raises(hr.InputError, match="`read`"):
        def_use_chains(DIAMOND, STEPS).writes_of(7)
