import random

import numpy as np

import headrace as hr
from headrace.analysis import Move
from headrace.analysis.paths.routes import Costs, Doubts, Network, Search
from headrace.ops.arrays import NONE
from headrace.ops.cheapest import cheapest_paths
from headrace.ops.relations import group
from tests.analysis.paths.tabulation import Tabulation, random_program
from tests.analysis.paths.test_flows import Replayer, graph_of
from tests.tools import require_module

DOUBT = 1 << 16


def words(values):
    return np.array(values, np.uint32)


def test_the_cheapest_paths_agree_with_networkx():
    nx, rng = require_module("networkx"), np.random.default_rng(0)
    source, target, weights = rng.integers([[60], [60], [9]], size=(3, 150), dtype=np.uint32)
    costs, arrival = cheapest_paths(group(60, source), target, weights, words([0, 1]), words([7, 0]))
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from([*zip(source, target, weights.tolist(), strict=True), (-1, 0, 7), (-1, 1, 0)])
    expected = nx.single_source_dijkstra_path_length(graph, -1)
    assert costs.tolist() == [expected.get(node, NONE) for node in range(60)]
    reached = np.flatnonzero(arrival != NONE)
    assert (costs[source[arrival[reached]]] + weights[arrival[reached]]).tolist() == costs[reached].tolist()


def test_searches_that_share_summaries_agree_with_tabulation_and_avoid_doubts_where_they_can():
    avoided = 0
    for seed in range(12):
        program, rng = random_program(seed), random.Random(seed)
        nodes, sites = range(len(program.procedure)), 1 + max(site for *_, site in program.calls + program.returns)
        sources, closable, doubts = (rng.sample(nodes, 4) for _ in range(3))
        is_site, graph = np.array([rng.random() < 0.2 for _ in range(sites)]), graph_of(program)._graph
        network = Network(
            graph, np.ones(len(nodes), bool), words(closable), Doubts(words(doubts), is_site), hr.device("cpu"), {}
        )
        sure = type(program)(**vars(program))
        sure.calls, sure.returns = (
            [edge for edge in each if not is_site[edge[2]]] for each in (program.calls, program.returns)
        )
        for blocked in closable, closable[:2], []:
            routes = Search(network, words(blocked)).cheapest(words(sources), words([0] * 4), Costs(DOUBT))
            oracle, sure_oracle = Tabulation(program, blocked), Tabulation(sure, blocked + doubts)
            reached = [oracle.reached(each) for each in sources]
            pairs = [[i, node] for node in nodes for i in range(4) if node in reached[i]]
            assert routes.pairs(words(nodes)).tolist() == pairs
            surely = set().union(*map(sure_oracle.reached, sources))
            assert set(np.flatnonzero(routes.costs(words(nodes)) < DOUBT)) == surely
            for node in {node for _, node in pairs}:
                Replayer(program, blocked + doubts * (node in surely)).replay(witness := routes.witness(node))
                assert (witness[0].node, witness[0].move, witness[-1].node) == (routes.start(node), Move.START, node)
                avoided += node not in surely
    assert avoided
