import numpy as np
import pytest

from headrace.graphs.components import components_of
from headrace.ops.relations import group
from tests.tools import require_module


def random_graph(rng, node_count):
    return rng.integers(0, max(node_count, 1), (2, int(node_count * rng.uniform(0.5, 2.5))), np.uint32)


def check(edges, component, count):
    matrix = require_module("scipy.sparse").coo_array(
        (np.ones(edges.shape[1]), tuple(edges)), shape=(len(component),) * 2
    )
    expected_count, expected = require_module("scipy.sparse.csgraph").connected_components(matrix, connection="strong")
    assert set(component.tolist()) == set(range(count))
    assert len(set(zip(component, expected, strict=True))) == count == expected_count
    assert (component[edges[0]] >= component[edges[1]]).all()


@pytest.mark.parametrize("node_count", [0, 1, 2, 5, 12, 40, 1000])
def test_components_are_those_of_scipy_in_reverse_topological_order(node_count):
    rng = np.random.default_rng(node_count)
    for _ in range(30):
        edges = random_graph(rng, node_count)
        check(edges, *components_of(group(node_count, *edges)))


@pytest.mark.parametrize(("edge_count", "count"), [(99_999, 100_000), (100_000, 1)])
def test_long_path_and_long_cycle(edge_count, count):
    sources = np.arange(edge_count, dtype=np.uint32)
    assert components_of(group(100_000, sources, (sources + 1) % 100_000))[1] == count
