import numpy as np
import pytest

from headrace.graphs.chains import collapse, may_hold_on_entry
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.graphs.shards import Bits, shards
from headrace.graphs.solver import Meet, Problem
from headrace.ops.arrays import starts_of
from tests.graphs.samples import flipped, joined, random_edges, random_pairs


class Problems:
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.node_counts = rng.integers(0, 16, 7).tolist()
        self.bit_counts = rng.choice([0, 1, 5, 32, 70], 7).tolist()
        self.edges = [random_edges(rng, count) for count in self.node_counts]
        sizes = list(zip(self.bit_counts, self.node_counts, strict=True))
        self.gen, self.kill, self.queries = (
            [random_pairs(rng, bits, nodes, 3 * bits) for bits, nodes in sizes] for _ in range(3)
        )
        self.node_starts, self.bit_starts = starts_of(self.node_counts), starts_of(self.bit_counts)
        self.graphs = PackedGraphs(self.node_starts, joined(self.edges, self.node_starts, self.node_starts))

    def relation(self, pairs):
        return joined(pairs, self.bit_starts, self.node_starts)


def textbook(node_count, bit_count, edges, gen, kill, must, boundary):
    everything = set(range(bit_count))
    out = [everything if must else set() for _ in range(node_count)]
    while True:
        before = list(out)
        for node in range(node_count):
            arriving = [out[source] for source, target in edges if target == node] + [set()] * (node in boundary)
            incoming = everything.intersection(*arriving) if must else set().union(*arriving)
            out[node] = {bit for bit, at in gen if at == node} | incoming - {bit for bit, at in kill if at == node}
        if out == before:
            return out


@pytest.mark.parametrize("meet", Meet)
@pytest.mark.parametrize("direction", Direction)
@pytest.mark.parametrize(("seed", "budget"), [(0, 1), (1, 30), (2, 1 << 20), (3, 1 << 20)])
def test_solution_is_the_textbook_one_at_any_budget(device, direction, meet, seed, budget):
    given = Problems(seed)
    gen, kill = given.relation(given.gen), given.relation(given.kill)

    rows = Problem(given.graphs, given.bit_starts, gen, kill, direction, meet).leaving(device, budget)

    for graph, (nodes, bits, edges) in enumerate(zip(given.node_counts, given.bit_counts, given.edges, strict=True)):
        exits = set(range(nodes)) - {source for source, _ in edges}
        flow, boundary = (edges, {0}) if direction is Direction.FORWARD else (flipped(edges), exits)
        expected = textbook(nodes, bits, flow, given.gen[graph], given.kill[graph], meet is Meet.MUST, boundary)
        assert rows.words(graph=graph).tolist() == [
            [sum(1 << bit % 32 for bit in held if bit // 32 == word) for word in range(-(-bits // 32))]
            for held in expected
        ]


def check_long_columns(direction, device):
    """Sizes around a tile's and a stretch's, random edges, and a two-way chain on which no few sweeps are enough."""
    rng, counts = np.random.default_rng(0), [3, 65, 96, 150, 70, 257]
    chain = [(node, node + 1) for node in range(149)]
    edges = [*(chain[: count - 1] + random_edges(rng, count)[:20] for count in counts[:3]), chain + flipped(chain)]
    edges.append([edge for edge in random_edges(rng, 70) if edge[0] < edge[1]] + chain[:50])
    edges.append([(node, min(node + step, 256)) for node in range(256) for step in (1, int(rng.integers(2, 140)))])
    gen, kill = ([random_pairs(rng, 40, count, 50) for count in counts] for _ in range(2))
    node_starts, bit_starts = starts_of(counts), starts_of([40] * len(counts))
    graphs = PackedGraphs(node_starts, joined(edges, node_starts, node_starts))
    relations = (joined(pairs, bit_starts, node_starts) for pairs in (gen, kill))

    rows = Problem(graphs, bit_starts, *relations, direction).leaving(device)

    for graph, own in enumerate(edges):
        flow = own if direction is Direction.FORWARD else flipped(own)
        for bit in range(40):
            held, barred = ({node for each, node in pairs[graph] if each == bit} for pairs in (gen, kill))
            while more := {target for source, target in flow if source in held} - held - barred:
                held |= more
            assert rows.nodes_with(bit, graph=graph).tolist() == sorted(held)


@pytest.mark.parametrize("direction", Direction)
def test_long_columns_hold_each_bit_wherever_it_reaches(device, direction):
    check_long_columns(direction, device)


@pytest.mark.parametrize("seed", range(12))
def test_questions_on_collapsed_chains_get_the_textbook_answers(device, seed):
    given = Problems(seed)
    queries, gen, kill = map(given.relation, (given.queries, given.gen, given.kill))

    answers = may_hold_on_entry(given.graphs, given.bit_starts, queries, gen=gen, kill=kill, device=device)

    expected = []
    for graph, edges in enumerate(given.edges):
        gens = set(given.gen[graph]) - set(given.kill[graph])
        out = textbook(given.node_counts[graph], given.bit_counts[graph], edges, gens, given.kill[graph], False, ())
        expected += [
            any(bit in out[source] for source, target in edges if target == node) for bit, node in given.queries[graph]
        ]
    assert answers.tolist() == expected


def test_a_diamond_of_chains_collapses_to_four_nodes():
    edges = [(0, 1), (1, 2), (2, 3), (3, 6), (1, 4), (4, 5), (5, 6), (6, 7)]
    chains, chain_of = collapse(PackedGraphs(starts_of([8]), joined([edges], [0], [0])))
    assert chains.node_count == 4
    assert chain_of[::2].tolist() == chain_of[1::2].tolist()


def test_graphs_are_packed_greedily_and_one_past_the_budget_is_tiled(device):
    graphs = PackedGraphs(starts_of([4, 5, 2, 4, 3, 20]), np.empty((2, 0), np.uint32))
    bits = Bits.choose(starts_of([1, 32, 1, 150, 1, 64]))
    planned = [(list(shard.members), int(shard.word_starts[-1])) for shard in shards(graphs, bits, device, 10)]
    assert planned == [([0, 1], 9), ([2], 2), ([3], 8), ([3], 8), ([3], 4), ([4], 3), ([5], 20), ([5], 20)]
