import numpy as np
import pytest

from headrace import InputError, analysis
from headrace.graphs import Graph
from headrace.graphs.graph import packed
from tests.analysis.flow import control_oracle as oracle
from tests.tools import require_module


def test_loops_follow_the_definition(device):
    sample, bodies, edges = oracle.Sample(5, count=40), {}, set()
    for first, size, own, entry in sample:
        edges |= {(source + first, target + first) for source, target in own}
        for header, body in oracle.loop_bodies(size, own, entry).items():
            bodies[header + first] = sorted(node + first for node in body)
    loops = analysis.natural_loops(sample.batch, sample.entries, device=device)
    assert loops.headers.tolist() == sorted(bodies)
    assert loops.depth.max() > 2
    for node in range(sample.starts[-1]):
        around = sorted((header for header in bodies if node in bodies[header]), key=lambda each: len(bodies[each]))
        assert (loops.depth[node], loops.innermost[node]) == (len(around), [*around, -1][0])
        if node in bodies:
            assert (loops.body(node).tolist(), loops.parent(node)) == (bodies[node], [*around, -1][1])
            assert loops.latches(node).tolist() == [each for each in bodies[node] if (each, node) in edges]


def test_a_cycle_with_two_ways_in_is_a_component_but_no_loop():
    graph = Graph.from_edges(3, [(0, 1), (0, 2), (1, 2), (2, 1)])
    assert analysis.strong_components(graph).members(0).tolist() == [1, 2]
    with pytest.raises(InputError, match="not the header of a loop"):
        analysis.natural_loops(graph).body(1)


def test_loops_nested_very_deep():
    nodes = np.arange(400_000)
    headers = nodes[: len(nodes) // 2]
    edges = np.hstack([(nodes[:-1], nodes[1:]), (nodes[-1] - headers, headers)]).T
    depth = analysis.natural_loops(Graph.from_edges(len(nodes), edges)).depth
    assert np.array_equal(depth, np.concatenate([headers, headers[::-1]]) + 1)


def test_components_are_those_of_scipy_numbered_across_the_batch(device):
    sample = oracle.Sample(6)
    edges, found = packed(sample.batch).edges, analysis.strong_components(sample.batch, device=device)
    matrix = require_module("scipy.sparse").coo_array(
        (np.ones(edges.shape[1]), tuple(edges)), shape=(sample.starts[-1],) * 2
    )
    count, labels = require_module("scipy.sparse.csgraph").connected_components(matrix, connection="strong")
    members = [found.members(component).tolist() for component in range(len(found))]
    assert sorted(members) == sorted(np.flatnonzero(labels == label).tolist() for label in range(count))
    assert found.is_cyclic.tolist() == [len(own) > 1 or matrix.diagonal()[own[0]] > 0 for own in members]
    assert (found.component[edges[0]] >= found.component[edges[1]]).all()
    assert np.array_equal(np.searchsorted(found.starts, found.component, "right") - 1, packed(sample.batch).graph_of)
