import itertools
import random

import numpy as np
import pytest

import headrace as hr
from headrace.analysis import Move, Step, Supergraph, realizable_flows
from headrace.analysis.paths import narrow_rounds, summaries, witnesses
from headrace.analysis.paths.phases import Part
from headrace.graphs import shards
from tests.analysis.paths.tabulation import Program, Tabulation, nest, random_program


def graph_of(program):
    return Supergraph.from_edges(**vars(program))


class Replayer:
    def __init__(self, program, blocked=(), summary_edges=None):
        self.blocked, self.summary_edges = set(blocked), summary_edges
        self.edges = {
            Move.LOCAL: {(*edge, None) for edge in program.local},
            Move.JUMP: {(*edge, None) for edge in program.jumps},
            Move.CALL: set(program.calls),
            Move.RETURN: set(program.returns),
        }

    def replay(self, witness):
        """Checks each edge against a call stack. Gives the number of moves, counting a call that returns as one."""
        assert witness[0] == Step(witness[0].node, Move.START)
        assert self.blocked.isdisjoint(step.node for step in witness)
        stack, moves = [], 0
        for before, step in itertools.pairwise(witness):
            if step.move is Move.SUMMARY:
                assert step.node in self.summary_edges[before.node]
            else:
                assert (before.node, step.node, step.site) in self.edges[step.move]
            if step.move is Move.CALL:
                stack.append((step.site, moves))
            elif step.move is Move.JUMP:
                stack.clear()
            elif step.move is Move.RETURN and stack:
                site, moves = stack.pop()
                assert site == step.site
            moves += 1
        return moves


def check(program, sources, sinks=None, blocked=(), device=None):
    flows = realizable_flows(graph_of(program), sources, sinks, blocked=blocked, device=device)
    sinks = range(len(program.procedure)) if sinks is None else sinks
    oracle = Tabulation(program, blocked)
    reached = {source: oracle.reached(source) for source in set(sources)}
    pairs = [[i, j] for j, sink in enumerate(sinks) for i, source in enumerate(sources) if sink in reached[source]]
    assert flows.pairs().tolist() == pairs
    assert np.flatnonzero(flows.is_reached).tolist() == list(flows.witnesses) == sorted({j for _, j in pairs})

    replayer, distances = Replayer(program, blocked), oracle.distances(sources)
    for j, witness in flows.witnesses.items():
        assert (witness[0].node in sources, witness[-1].node) == (True, sinks[j])
        assert replayer.replay(witness) == distances[sinks[j]]
    return flows


def check_random(seed, device, source_count=3, **shape):
    program, rng = random_program(seed, **shape), random.Random(seed)
    nodes = range(len(program.procedure))
    sinks = None if seed % 2 else rng.choices(nodes, k=len(nodes) // 3)
    return check(program, rng.choices(nodes, k=source_count), sinks, rng.choices(nodes, k=seed % 3), device)


def test_random_programs_agree_with_tabulation(device):
    for seed in range(12):
        check_random(seed, device)


def test_many_programs_agree_and_their_witnesses_make_every_kind_of_move():
    moves = set()
    for seed in range(200):
        flows = check_random(seed, "cpu", procedures=1 + seed % 13, size=4 + seed % 11, jumps=seed % 4)
        moves |= {step.move for witness in flows.witnesses.values() for step in witness}
    assert moves == set(Move) - {Move.SUMMARY}


@pytest.mark.parametrize("source_count", [33, 1025])
def test_sources_take_many_words_and_batches(device, source_count):
    check_random(3, device, source_count, procedures=4, size=6)


def test_procedures_with_many_entries_are_tiled_by_columns(device, monkeypatch):
    program = Program()
    caller, callee = program.add_nodes(0, 140), program.add_nodes(1, 140)
    program.calls = [(caller[index], callee[index], 0) for index in range(70)]
    program.local = [(callee[index], callee[70 + index * 3 % 70]) for index in range(70)]
    program.returns = [(callee[index], caller[index], 0) for index in range(70, 140)]
    monkeypatch.setattr(shards, "DEFAULT_SHARD_WORDS", 150)
    assert len(check(program, caller[:70], caller[70:], device=device).pairs()) == 70


def test_a_shared_helper_returns_only_to_its_caller():
    program = Program([0, 0, 1, 1, 2, 2], [(4, 5)], [(0, 4, 7), (2, 4, 8)], [(5, 1, 7), (5, 3, 8)])
    assert check(program, [0], [1, 3]).witnesses == {
        0: [Step(0, Move.START), Step(4, Move.CALL, 7), Step(5, Move.LOCAL), Step(1, Move.RETURN, 7)]
    }
    assert check(program, [4], [1, 3]).is_reached.tolist() == [True, True]
    program.jumps = [(4, 5)]
    assert check(program, [0], [1, 3]).is_reached.tolist() == [True, True]


def test_the_reversed_graph_has_the_same_paths_backward():
    for seed in range(20):
        graph = graph_of(random_program(seed))
        forward, backward = (realizable_flows(each, range(graph.node_count)) for each in (graph, graph.reversed()))
        assert sorted(forward.pairs().tolist()) == sorted(backward.pairs()[:, ::-1].tolist())


@pytest.mark.parametrize(
    ("program", "sources", "sinks", "blocked"),
    [
        (Program(), [], None, []),
        (Program(), [], [], []),
        (Program([5]), [0], None, []),
        (Program([5]), [0], [0], [0]),
        (nest(2, 1), [], None, []),
        (nest(2, 1), [0], [], []),
        (nest(2, 1), [1], [0], []),
        (nest(2, 1), [0], [1], [4]),
    ],
)
def test_empty_graphs_questions_and_answers(device, program, sources, sinks, blocked):
    check(program, sources, sinks, blocked, device)


def test_a_deep_chain_of_calls_has_a_whole_witness():
    program = nest(2000, 1)
    (witness,) = realizable_flows(graph_of(program), [0], [1]).witnesses.values()
    assert len(witness) == 2 * 2000 + 2
    assert Replayer(program).replay(witness) == 1


def test_a_deep_chain_of_calls_takes_one_round_of_the_solver(monkeypatch):
    propagate, rounds = summaries.propagate, []
    monkeypatch.setattr(summaries, "propagate", lambda *arguments: rounds.append(1) or propagate(*arguments))
    assert realizable_flows(graph_of(nest(2000, 1)), [0], [1], device="cpu").is_reached.all()
    assert len(rounds) == 1


def test_summaries_and_their_rounds_are_the_same_whichever_kernel_finds_them(monkeypatch):
    def found(graph, most_work):
        monkeypatch.setattr(narrow_rounds, "MOST_WORK", most_work)
        return np.stack(summaries.Summariser(graph, np.array([5], np.uint32), None, hr.device("cpu")).summaries)

    for program in [nest(6, 3), *(random_program(seed, procedures=12) for seed in range(20))]:
        graph = Part(graph_of(program)._graph, np.ones(len(program.procedure), np.bool_)).graph
        assert found(graph, 0).tolist() == found(graph, 20).tolist() == found(graph, 1 << 20).tolist()


def test_an_exponential_witness_is_cut_short_by_summary_steps():
    program = nest(60, 2)
    (witness,) = realizable_flows(graph_of(program), [0], [2]).witnesses.values()
    assert len(witness) < witnesses.MOST_STEPS + 200
    assert Replayer(program, summary_edges=Tabulation(program).tabulate([0])[1]).replay(witness) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [(0, 1)]), "`local`, row 0: it joins two procedures"),
        (([0, 0], [(0, 2)]), "`local`, row 0: 2 is out of range"),
        (([0, -1], []), "`procedure`, row 1: -1 is out of range"),
        (([0, 1], [], [(0, 1)]), "`calls` holds .* rows of 3"),
        (([0, 1], [], [], [(0, 1, 0), (2, 1, 0)]), "`returns`, row 1: 2 is out of range"),
        (([0, 1], [], [(0, 1, 4)], [(0, 1, 4)]), "Site 4 is in two procedures"),
        (([0, 1], [], [], [], [(0, 9)]), "`jumps`, row 0: 9 is out of range"),
    ],
)
def test_a_malformed_graph_is_refused(arguments, message):
    with pytest.raises(hr.InputError, match=message):
        Supergraph.from_edges(*arguments)


@pytest.mark.parametrize("name", ["sources", "sinks", "blocked"])
def test_a_node_out_of_range_is_refused(name):
    with pytest.raises(hr.InputError, match=f"`{name}`, row 0: 1 is out of range"):
        realizable_flows(Supergraph.from_edges([0], []), **{"sources": [0], name: [1]})


def test_later_changes_to_the_arguments_do_not_reach_the_answer():
    procedure, local, sources = np.zeros(3, np.uint32), np.array([(0, 1)], np.uint32), np.zeros(1, np.uint32)
    graph = Supergraph.from_edges(procedure, local)
    procedure[1], local[0, 1] = 1, 2
    flows = realizable_flows(graph, sources)
    sources[0] = 2
    assert flows.pairs().tolist() == [[0, 0], [0, 1]]
