import numpy as np
import pytest

import headrace as hr
from headrace.analysis import Supergraph
from headrace.analysis.paths.flows import reached_from
from tests.analysis.paths.tabulation import Tabulation, random_program


@pytest.mark.parametrize("seed", range(20))
def test_reaches_what_tabulation_does(seed):
    program = random_program(seed)
    graph, oracle = Supergraph.from_edges(**vars(program)), Tabulation(program, ())
    for sources in np.random.default_rng(seed).integers(graph.node_count, size=(4, 2), dtype=np.uint32):
        expected = {node for source in sources.tolist() for node in oracle.reached(source)}
        assert set(np.flatnonzero(reached_from(graph._graph, sources, hr.device("cpu"))).tolist()) == expected
