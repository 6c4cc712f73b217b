import numpy as np
import pytest

import headrace as hr
from headrace.graphs import Graph, GraphBatch, reach, reachability
from tests.graphs.samples import flipped, random_edges, reachable


@pytest.fixture(params=["sweeps", "frontier"])
def method(request, monkeypatch):
    if request.param == "frontier":
        monkeypatch.setattr(reachability, "_LARGE_GRAPH_EDGES", 1)


def reached(rows, query_count, graph=None):
    return [set(rows.nodes_with(query, graph=graph).tolist()) for query in range(query_count)]


@pytest.mark.parametrize("seed", range(8))
def test_one_graph_matches_a_plain_search(device, method, seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 60))
    edges = random_edges(rng, count)
    kinds = rng.integers(0, 8, len(edges))
    queries = [rng.integers(0, count, rng.integers(0, 3)).tolist() for _ in range(rng.integers(1, 70))]
    backward, allowed = bool(seed % 2), [None, 1, 6, 0][seed // 2]

    graph = Graph.from_edges(count, edges, kinds=kinds)
    rows = reach(graph, queries, backward=backward, allowed_kinds=allowed, device=device)

    usable = [edge for edge, kind in zip(edges, kinds, strict=True) if allowed is None or kind & allowed]
    expected = [reachable(flipped(usable) if backward else usable, query) for query in queries]
    assert reached(rows, len(queries)) == expected
    assert np.unpackbits(rows.words().view(np.uint8)).sum() == sum(map(len, expected))


@pytest.mark.parametrize("backward", [False, True])
def test_each_graph_of_a_batch_has_its_own_queries(device, backward):
    rng = np.random.default_rng(1)
    counts = [0, 1, *rng.integers(0, 30, 25).tolist()]
    edges = [random_edges(rng, count) for count in counts]
    sources = [rng.integers(0, count, rng.choice([0, 1, 5, 40])) if count else [] for count in counts]

    rows = reach(GraphBatch(map(Graph.from_edges, counts, edges)), sources, backward=backward, device=device)

    for graph, (own, queries) in enumerate(zip(edges, sources, strict=True)):
        expected = [reachable(flipped(own) if backward else own, [int(query)]) for query in queries]
        assert reached(rows, len(queries), graph) == expected


def test_an_edge_without_kinds_has_them_all(device):
    batch = GraphBatch([Graph.from_edges(2, [(0, 1)]), Graph.from_edges(2, [(0, 1)], kinds=[1])])
    rows = reach(batch, [[0], [0]], allowed_kinds=2, device=device)
    assert [rows.to_bool(graph=graph).tolist() for graph in range(2)] == [[[True], [True]], [[True], [False]]]


def test_hubs_and_long_two_way_paths_are_searched_to_the_end(device, method):
    path = [(node, node + 1) for node in range(700)]
    spokes = [(350, leaf) for leaf in range(701, 1000)]
    rows = reach(Graph.from_edges(1001, path + flipped(path) + spokes), [0, 700, 999, {1000, 998}], device=device)
    assert reached(rows, 4) == [set(range(1000))] * 2 + [{999}, {998, 1000}]


def test_a_large_graph_is_searched_on_all_cores():
    rng = np.random.default_rng(2)
    edges = rng.integers(0, 60_000, (90_000, 2))
    sources = rng.integers(0, 60_000, 34)
    rows = reach(Graph.from_edges(60_000, edges), sources, device="cpu")
    for query in (0, 1, 31, 32, 33):
        assert set(rows.nodes_with(query).tolist()) == reachable(edges.tolist(), [int(sources[query])])


def test_rows_can_be_read_as_words_bits_and_booleans(device):
    rows = reach(Graph.from_edges(3, [(0, 1)]), [0, 2, 1], device=device)
    assert rows.words().tolist() == [[0b001], [0b101], [0b010]]
    assert rows.bits_at(1).tolist() == [0, 2]
    assert rows.to_bool()[2].tolist() == [False, True, False]


def test_nothing_to_search_gives_empty_rows(device, method):
    assert reach(Graph.from_edges(2, [(0, 1)]), [], device=device).words().shape == (2, 0)
    assert reach(Graph.from_edges(0, []), [], device=device).to_bool().shape == (0, 0)
    assert "0 graph" in repr(reach(GraphBatch([]), [], device=device))


def test_a_graph_lists_neighbours_and_keeps_no_reference_to_its_input():
    edges = np.array([[0, 2], [0, 1], [2, 1]], np.uint32)
    graph = Graph.from_edges(3, edges)
    edges[:] = 0
    assert (graph.successors(0).tolist(), graph.predecessors(1).tolist()) == ([2, 1], [0, 2])


PAIR = Graph.from_edges(2, [(0, 1)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph.from_edges(2, [(0, 1), (1, 2)]), "row 1: 2 is out of range"),
        (lambda: Graph.from_edges(2, [(0, -1)]), "row 0: -1 is out of range"),
        (lambda: Graph.from_edges(2, [(0.0, 1.5)]), "float64"),
        (lambda: Graph.from_edges(2, [(0, 1), (1,)]), "different lengths"),
        (lambda: Graph.from_edges(-1, []), "node_count"),
        (lambda: Graph.from_edges(2, [(0, 1)], kinds=[1, 2]), "one mask per edge"),
        (lambda: reach(PAIR, [0, 2]), "Query 1 of graph 0: node 2"),
        (lambda: reach(PAIR, 0), "flat list"),
        (lambda: reach(GraphBatch([PAIR, PAIR]), [[0]]), "one list of queries for each"),
        (lambda: reach([(0, 1)], [0]), "no `Graph`"),
        (lambda: reach(GraphBatch([PAIR, PAIR]), [[0], [0]]).words(), "graph="),
        (lambda: reach(PAIR, [0]).nodes_with(1), "out of range"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(hr.InputError, match=message):
        call()


def test_bits_that_go_against_the_order_still_arrive(device):
    count = 400
    overlapping_loops = [(node, node + 1) for node in range(count - 1)] + [
        (node + 3, node) for node in range(2, count - 3, 2)
    ]
    graph = Graph.from_edges(count, overlapping_loops)
    rows = reach(GraphBatch([graph, graph]), [[count - 1], [count // 2, 0]], device=device)
    assert reached(rows, 1, 0) + reached(rows, 2, 1) == [set(range(2, count))] * 2 + [set(range(count))]


def test_result_that_memory_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(hr.device("cpu"), "max_array_bytes", 1 << 20)
    with pytest.raises(hr.LimitError, match="Ask in parts"):
        reach(Graph.from_edges(2000, [(0, 1)]), list(range(2000)))
