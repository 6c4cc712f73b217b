import sys
from itertools import pairwise

import networkx
import numpy as np
import pytest

from headrace import InputError
from tests.checks import call_graphs as graphs
from tests.checks.call_graphs import graph_of, random_graph, sample, with_copies

NAMESAKES = graph_of([("f", "a.c", 1), ("f", "old/a.c", 1), ("f", "../x/data.c", 1), "f", ("g", "c:d.c", 1)])


def names(functions):
    return [function.name for function in functions]


@pytest.mark.parametrize(
    ("name", "id"),
    [("a.c:f", 0), ("./a.c:f", 0), ("old/a.c:f", 1), ("data.c:f", 2), ("x/data.c:f", 2), (":f", 3), ("c:d.c:g", 4)],
)
def test_a_path_or_its_suffix_tells_namesakes_apart(name, id):
    assert NAMESAKES.find(name).id == id


def test_an_absolute_path_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert NAMESAKES.find(f"{tmp_path}/old/a.c:f").id == 1


def test_every_label_finds_its_function():
    assert [NAMESAKES.find(label) for label in NAMESAKES.labels] == NAMESAKES.functions
    assert NAMESAKES.labels[4] == "g"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("helper", "several functions. Use `app.c:helper` or `lib/old.c:helper`"),
        ("ld.c:helper", "no function `helper` in `ld.c`. Use `app.c:helper` or"),
        ("ON_OPNE", "Did you mean `on_open`"),
        ("ys", "Did you mean `mystery`"),
        ("zzz", "among the inputs"),
        ("", "among the inputs"),
    ],
)
def test_a_bad_name_gets_advice(name, message):
    with pytest.raises(InputError, match=message):
        sample().find(name)


def test_a_name_stands_for_every_copy_and_a_function_for_itself():
    graph = with_copies()
    assert names(graph.callers("clamp")) == ["main", "spare"]
    assert names(graph.callers(graph.functions[3])) == ["spare"]
    assert [each.id for each in graph.path("spare", "clamp")] == [2, 3]


@pytest.mark.parametrize("stranger", [3, NAMESAKES.functions[0]])
def test_what_is_not_in_the_graph_is_refused(stranger):
    with pytest.raises(InputError, match="not in this call graph"):
        sample().callees(stranger)


def test_edges_are_distinct_and_include_callbacks():
    edges = sample().edges()
    assert edges.dtype == np.uint32
    assert edges[edges[:, 0] == graphs.MAIN, 1].tolist() == [1, 2, graphs.COMPARE, 8, 9]


def test_unreachable_leaves_out_external_functions():
    assert names(graph_of([("main", "a.c", 1), "puts", ("idle", "a.c", 2)]).unreachable()) == ["idle"]


def test_an_empty_graph_answers():
    graph = graph_of([], entries=[])
    assert (graph.edges().shape, graph.unreachable(), len(graph.to_networkx())) == ((0, 2), [], 0)


@pytest.mark.parametrize("seed", range(4))
def test_searches_agree_with_networkx(seed):
    graph = random_graph(seed, 40, 70)
    oracle = networkx.DiGraph((call.caller_id, callee) for call in graph.calls for callee in call.callee_ids)
    oracle.add_nodes_from(range(40))
    assert list(map(tuple, graph.edges().tolist())) == sorted(oracle.edges)
    reached = {0, 1} | networkx.descendants(oracle, 0) | networkx.descendants(oracle, 1)
    assert {each.id for each in graph.unreachable()} == set(oracle) - reached
    for start in graph.functions:
        assert [each.id for each in graph.callers(start)] == sorted(oracle.predecessors(start.id))
        assert [each.id for each in graph.callees(start)] == sorted(oracle.successors(start.id))
        distances = networkx.shortest_path_length(oracle, start.id)
        for end in graph.functions[::8]:
            path = graph.path(start, end)
            if end.id in distances:
                assert (path[0], path[-1], len(path) - 1) == (start, end, distances[end.id])
                assert all(oracle.has_edge(caller.id, callee.id) for caller, callee in pairwise(path))
            else:
                assert path is None


def test_a_longer_chain_of_direct_calls_may_be_preferred():
    calls = [graphs.call(0, [3], indirect=True), *(graphs.call(each, [each + 1]) for each in range(3))]
    graph = graphs.graph_of(["a", "b", "c", "d"], calls)
    assert [each.name for each in graph.path("a", "d")] == ["a", "d"]
    assert [each.name for each in graph.path("a", "d", prefer_direct=True)] == ["a", "b", "c", "d"]


def test_networkx_gets_the_attributes():
    graph = sample().to_networkx()
    assert graph.nodes[graphs.MAIN] == {"name": "main", "file": "app.c", "line": 5, "external": False, "entry": True}
    indirect = {callee for callee, edge in graph[graphs.MAIN].items() if edge["indirect"]}
    assert indirect == {graphs.ON_OPEN, graphs.COMPARE}


def test_missing_networkx_names_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(ImportError, match="pip install networkx"):
        sample().to_networkx()
