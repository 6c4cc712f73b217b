import itertools

import numpy as np
import pytest

import headrace as hr
from headrace.analysis import draw, fixed_point, gen_kill
from headrace.graphs import Graph, GraphBatch
from tests.analysis.flow.dataflow_samples import random_batch, random_facts, sides

FAR = 1000
LOOP = GraphBatch([Graph.from_edges(1, []), Graph.from_edges(3, [(0, 1), (1, 1), (1, 2)])])


def iterate(batch, edges, backward, first_guess, start, join, transfer):
    """(entry, exit) of each node, by applying the equations until they hold."""
    nodes, firsts = range(batch.node_starts[-1]), batch.node_starts.tolist()
    sources = [[edge[backward] for edge in edges if edge[not backward] == node] for node in nodes]
    is_boundary = [not sources[node] if backward else node in firsts for node in nodes]
    leaving = [first_guess(node) for node in nodes]
    while True:
        arriving = [
            join(node, [leaving[source] for source in sources[node]] + [start(node)] * is_boundary[node])
            for node in nodes
        ]
        if leaving == (leaving := [transfer(node, arriving[node]) for node in nodes]):
            return list(zip(*((leaving, arriving) if backward else (arriving, leaving)), strict=True))


def graph_of(batch):
    return np.repeat(np.arange(len(batch)), np.diff(batch.node_starts)).tolist()


def check_gen_kill(seed, backward, must, **options):
    rng = np.random.default_rng(seed)
    batch, edges = random_batch(rng)
    gen, kill = ({*map(tuple, random_facts(rng, batch).tolist())} for _ in range(2))
    owner = graph_of(batch)
    counts = [
        max((fact + 1 for at, fact in gen | kill if owner[at] == graph), default=0) for graph in range(len(batch))
    ]

    def neutral(node):
        return set(range(counts[owner[node]])) if must else set()

    def meet(node, arriving):
        return neutral(node).intersection(*arriving) if must else set().union(*arriving)

    def transfer(node, held):
        return {
            fact
            for fact in range(counts[owner[node]])
            if (node, fact) in gen or (fact in held and (node, fact) not in kill)
        }

    solution = iterate(batch, edges, backward, neutral, lambda node: set(), meet, transfer)
    result = gen_kill(batch, gen, kill, backward=backward, must=must, **options)
    assert sides(result, batch) == [(sorted(entry), sorted(exit)) for entry, exit in solution]


@pytest.mark.parametrize(("backward", "must"), list(itertools.product((False, True), repeat=2)))
@pytest.mark.parametrize(("seed", "budget"), [(0, 1), (1, None)])
def test_gen_and_kill_solve_their_equations(device, seed, budget, backward, must):
    check_gen_kill(seed, backward, must, device=device, shard_words=budget)


@hr.struct
class Tolls:
    of_node: hr.In[hr.i32]
    per_column: hr.i32


@hr.func
def cheaper(first: hr.i32, second: hr.i32) -> hr.i32:
    return min(first, second)


@hr.func
def pay(node: hr.u32, column: hr.u32, paid: hr.i32, tolls: Tolls) -> hr.i32:
    return FAR if paid == FAR else min(FAR, paid + tolls.of_node[node] + hr.i32(column) * tolls.per_column)


def check_cheapest_paths(seed, backward, **options):
    rng = np.random.default_rng(seed)
    batch, edges = random_batch(rng)
    owner, columns = graph_of(batch), rng.integers(0, 4, len(batch))
    tolls = rng.integers(0, 50, len(owner), np.int32)

    def filled(value):
        return lambda node: [value] * columns[owner[node]]

    def join(node, arriving):
        return [min(each) for each in zip(filled(FAR)(node), *arriving, strict=True)]

    def transfer(node, paid):
        return [FAR if each == FAR else min(FAR, each + tolls[node] + 7 * column) for column, each in enumerate(paid)]

    result = fixed_point(
        batch, cheaper, pay, Tolls(tolls, 7), columns=columns, bottom=FAR, start=-5, backward=backward, **options
    )
    solution = iterate(batch, edges, backward, filled(FAR), filled(-5), join, transfer)
    assert sides(result, batch) == solution
    assert result.on_exit.tolist() == [value for _, exit in solution for value in exit]


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(("seed", "budget"), [(0, 1), (1, 30), (2, None)])
def test_a_join_and_a_transfer_solve_their_equations(device, seed, budget, backward):
    check_cheapest_paths(seed, backward, device=device, shard_words=budget)


@hr.func
def larger(first: hr.u32, second: hr.u32) -> hr.u32:
    return max(first, second)


@hr.func
def count_up_to(node: hr.u32, column: hr.u32, count: hr.u32, cap: hr.u32) -> hr.u32:
    return min(count + column, cap)


@hr.func
def flip(node: hr.u32, column: hr.u32, value: hr.u32, unused: hr.u32) -> hr.u32:
    return value ^ 1 if node == 2 else 0


@hr.func
def likelier(first: hr.f32, second: hr.f32) -> hr.f32:
    return max(first, second)


@hr.func
def scale(node: hr.u32, column: hr.u32, chance: hr.f32, factors: hr.In[hr.f32]) -> hr.f32:
    return chance * factors[node]


@hr.func
def scribble(node: hr.u32, column: hr.u32, value: hr.u32, notes: hr.Out[hr.u32]) -> hr.u32:
    return value


@pytest.mark.parametrize(("transfer", "column"), [(count_up_to, 1), (flip, 0)])
def test_a_transfer_that_never_settles_raises(device, transfer, column):
    with pytest.raises(hr.LimitError, match=f"Node 2, in graph 1: column {column} has changed 20 times"):
        fixed_point(LOOP, larger, transfer, 1 << 31, columns=3, most_changes=20, device=device)


def test_a_tall_lattice_settles_over_several_launches():
    result = fixed_point(LOOP, larger, count_up_to, 50_000, columns=2, most_changes=50_000)
    assert result.at_exit(3).tolist() == [0, 50_000]


def test_floats_with_resident_data_are_solved_on_its_device_and_drawn(device):
    factors = device.array(np.array([1, 0.5, 0.25, 1], np.float32))
    result = fixed_point(LOOP, likelier, scale, factors, start=1)
    notes = ["in: p=1.0\nout: p=0.5", "in: p=0.5\nout: p=0.125", "in: p=0.125\nout: p=0.125"]
    assert result.device == device.name
    assert result.to_dot(graph=1, labels=["p"]) == draw(LOOP[1], notes)


@pytest.mark.parametrize("counts", [[], [0]])
def test_no_nodes_give_no_values(device, counts):
    assert not len(fixed_point(GraphBatch.from_edges(counts, []), larger, count_up_to, 1, device=device).on_entry)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((max, count_up_to, 1), {}, "`join` is a builtin.*`@hr.func`"),
        ((count_up_to, larger, 1), {}, "`join` has the wrong types"),
        ((cheaper, count_up_to, 1), {}, "`transfer` has the wrong types.*value: hr.i32"),
        ((larger, scribble, 1), {}, "`notes` of `transfer` is an Out"),
        ((likelier, scale, np.zeros(4)), {}, "`data`"),
        ((larger, count_up_to, 1), {"bottom": -1}, "`bottom` is -1"),
        ((larger, count_up_to, 1), {"start": 0.5}, "`start` is 0.5"),
        ((larger, count_up_to, 1), {"columns": [1]}, "2 graphs but 1 `columns`"),
        ((larger, count_up_to, 1), {"most_changes": 0}, "`most_changes` is 0"),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises(hr.InputError, match=message):
        fixed_point(LOOP, *arguments, **options)


@pytest.mark.parametrize("gen", [[(4, 0)], [(0, -1)], [0, 1], [(0, "x")]])
def test_bad_facts_are_named(gen):
    with pytest.raises(hr.InputError, match="`gen`"):
        gen_kill(LOOP, gen)
