import numpy as np
import pytest

from headrace import InputError, LimitError, analysis
from headrace.analysis.flow import frontiers
from headrace.graphs import Graph, GraphBatch
from tests.analysis.flow import control_oracle as oracle
from tests.graphs.samples import random_edges
from tests.tools import require_module

DIAMOND = Graph.from_edges(5, [(0, 1), (0, 2), (1, 3), (2, 3), (4, 3)])


def check_tree(tree, sample, sets_per_graph):
    parents, depths, holds = [], [], set()
    for (first, size, _, _), sets in zip(sample, sets_per_graph, strict=True):
        immediate = oracle.immediate(sets)
        parents += [immediate[node] + first if node in sets else -1 for node in range(size)]
        depths += [len(sets.get(node, ())) - 1 for node in range(size)]
        holds |= {(above + first, below + first) for below, own in sets.items() for above in own}
    assert (tree.parent.tolist(), tree.depth.tolist()) == (parents, depths)
    every_pair = np.indices((len(parents),) * 2).reshape(2, -1)
    assert set(map(tuple, every_pair.T[tree.dominates(*every_pair)].tolist())) == holds
    assert [(above, below) for above in range(len(parents)) for below in tree.dominated_by(above)] == sorted(holds)
    assert tree.soundness.bound == "exact"


def test_dominators_are_in_each_graphs_own_numbers(device):
    sample, expected = oracle.Sample(0), []
    for _, size, edges, entry in sample:
        immediate = oracle.immediate(oracle.dominator_sets(size, edges, [entry]))
        expected += [immediate.get(node, -1) for node in range(size)]
    found = analysis.dominators(sample.batch, sample.entries, device=device)
    assert (found.dtype, found.tolist()) == (np.int32, expected)


def test_dominator_tree_follows_the_definition(device):
    sample = oracle.Sample(1)
    sets = [oracle.dominator_sets(size, edges, [entry]) for _, size, edges, entry in sample]
    check_tree(analysis.dominator_tree(sample.batch, sample.entries, device=device), sample, sets)


def test_post_dominator_tree_follows_the_definition(device):
    sample = oracle.Sample(2)
    sets = [oracle.post_dominator_sets(size, edges) for _, size, edges, _ in sample]
    check_tree(analysis.post_dominator_tree(sample.batch, device=device), sample, sets)


def test_frontiers_follow_the_definition(device):
    sample = oracle.Sample(3)
    expected = sorted(
        [node + first, member + first]
        for first, size, edges, entry in sample
        for node, member in oracle.frontier(edges, oracle.dominator_sets(size, edges, [entry]))
    )
    found = analysis.dominance_frontiers(sample.batch, sample.entries, device=device)
    assert found.pairs.tolist() == expected
    assert [[node, member] for node in range(sample.starts[-1]) for member in found.of(node)] == expected


def test_control_dependence_follows_the_definition(device):
    sample = oracle.Sample(4)
    expected = sorted(
        [branch + first, node + first]
        for first, size, edges, _ in sample
        for branch, node in oracle.dependences(size, edges)
    )
    found, nodes = analysis.control_dependence(sample.batch, device=device), range(sample.starts[-1])
    assert found.pairs.tolist() == expected
    assert [[branch, node] for branch in nodes for node in found.dependents(branch)] == expected
    assert sorted([branch, node] for node in nodes for branch in found.branches(node)) == expected


@pytest.mark.parametrize("size", [60, 400])
def test_dominators_and_frontiers_are_those_of_networkx(size):
    rng = np.random.default_rng(size)
    for _ in range(4000 // size):
        # Versions of NetworkX differ on an entry with predecessors, so this one has none.
        edges = [(size, 0), *random_edges(rng, size), *rng.integers(0, size, (size // 2, 2)).tolist()]
        ours, theirs = Graph.from_edges(size + 1, edges), require_module("networkx").DiGraph(edges)
        immediate = require_module("networkx").immediate_dominators(theirs, size) | {size: size}
        assert analysis.dominators(ours, size).tolist() == [immediate.get(node, -1) for node in range(size + 1)]
        pairs = [
            [node, member]
            for node, own in require_module("networkx").dominance_frontiers(theirs, size).items()
            for member in own
        ]
        assert analysis.dominance_frontiers(ours, size).pairs.tolist() == sorted(pairs)


def test_a_deep_comb_whose_teeth_the_entry_also_reaches():
    """Walking up the dominator tree from each tooth, as Semi-NCA does, would take 10**11 steps."""
    spine = np.arange(500_000)
    teeth = spine + len(spine)
    parts = (spine[:-1], spine[1:]), (spine * 0 + spine[-1], teeth), (spine * 0, teeth)
    found = analysis.dominators(Graph.from_edges(2 * len(spine), np.hstack(parts).T))
    assert np.array_equal(found, np.concatenate([[0], spine[:-1], spine * 0]))


@pytest.mark.parametrize("empty", [GraphBatch([]), Graph.from_edges(0, [])])
def test_no_nodes_give_empty_results(empty, device):
    assert analysis.dominators(empty, device=device).shape == (0,)
    assert analysis.post_dominator_tree(empty, device=device).parent.shape == (0,)
    assert analysis.dominance_frontiers(empty, device=device).pairs.shape == (0, 2)
    assert analysis.control_dependence(empty, device=device).pairs.shape == (0, 2)
    assert analysis.natural_loops(empty, device=device).headers.shape == (0,)
    assert len(analysis.strong_components(empty, device=device)) == 0


def test_dominates_takes_single_nodes_and_lists():
    tree = analysis.dominator_tree(DIAMOND)
    assert tree.dominates(0, 3) is True
    assert tree.dominates(np.uint32(1), 3) is False
    assert tree.dominates(0, range(5)).tolist() == [True, True, True, True, False]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: analysis.dominators(DIAMOND, 5), "graph 0: node 5 is out of range"),
        (lambda: analysis.dominators(GraphBatch([DIAMOND] * 2), [0, -1]), "graph 1: node -1 is out of range"),
        (lambda: analysis.dominators(GraphBatch([DIAMOND] * 3), [0, 0]), "2 nodes for 3 graphs"),
        (lambda: analysis.dominators(DIAMOND, 0.5), "`entry` holds float64"),
        (lambda: analysis.dominators([(0, 1)]), "no `Graph`"),
        (lambda: analysis.dominator_tree(DIAMOND).dominates(0, -1), "`below`.* out of range"),
        (lambda: analysis.dominator_tree(DIAMOND).dominates([0, 1], [0, 1, 2]), "as many of each"),
        (lambda: analysis.dominance_frontiers(DIAMOND).of(5), "`node`.* out of range"),
        (lambda: analysis.dominator_tree(DIAMOND).to_dot(graph=1), "`graph`.* out of range"),
        (lambda: analysis.dominator_tree(DIAMOND).to_dot(names=["a"]), "5 nodes but 1 names"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_too_many_frontier_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(frontiers, "MAX_ELEMENTS", 200)
    edges = [(node, node + 1) for node in range(30)] + [(30, node) for node in range(30)]
    with pytest.raises(LimitError, match="more than 100 pairs"):
        analysis.dominance_frontiers(Graph.from_edges(31, edges))


@pytest.mark.parametrize(
    ("analyse", "by_number", "by_name"),
    [
        (analysis.dominator_tree, r"3\nunder 1", r"d\nunder b"),
        (analysis.post_dominator_tree, r"1\nunder 3", r"b\nunder d"),
        (analysis.dominance_frontiers, r"2\nfrontier 1", r"c\nfrontier b"),
        (analysis.control_dependence, r"2\ndepends on 1", r"c\ndepends on b"),
        (analysis.natural_loops, r"2\nloop 1, depth 1", r"c\nloop b, depth 1"),
        (analysis.strong_components, r"3\ncomponent 0", r"d\ncomponent 0"),
    ],
)
def test_a_graph_of_a_batch_is_drawn_in_its_own_numbers(analyse, by_number, by_name):
    loop = Graph.from_edges(4, [(0, 1), (1, 2), (2, 1), (1, 3)])
    result = analyse(GraphBatch([DIAMOND, loop]))
    assert result.to_dot(graph=1) == analyse(loop).to_dot()
    assert f'"{by_number}"' in result.to_dot(graph=1)
    assert f'"{by_name}"' in result.to_dot(graph=1, names=["a", "b", "c", "d"])
