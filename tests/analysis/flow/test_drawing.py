import pytest

import headrace as hr
from headrace.analysis import Accesses, def_use_chains, draw, live_variables, mod_ref, reaching_definitions
from headrace.graphs import Graph, GraphBatch

PAIR = Graph.from_edges(2, [(0, 1), (1, 1)])
BATCH = GraphBatch([Graph.from_edges(1, []), PAIR])
ACCESSES = Accesses([0, 1, 1, 2, 2], [0, 0, 1, 0, 1], [False, True, True, False, False])


def test_users_text_stays_text():
    assert draw(PAIR, ['"]; \\N &lt;\x1b', ""], names=["é", "b"]).splitlines() == [
        "digraph {",
        "  node [shape=box];",
        r'  0 [label="é\n\"]; \\N &amp;lt;\\x1b"];',
        '  1 [label="b"];',
        "  0 -> 1;",
        "  1 -> 1;",
        "}",
    ]


def test_each_result_draws_one_graph_of_a_batch():
    live = live_variables(BATCH, ACCESSES).to_dot(graph=1, names=["top", "loop"], labels=["x", None])
    assert live == draw(PAIR, ["in: \nout: x, 1", "in: x, 1\nout: x, 1"], names=["top", "loop"])
    assert reaching_definitions(BATCH, ACCESSES).to_dot(graph=1) == draw(
        PAIR, ["in: \nout: 1, 2", "in: 1, 2\nout: 1, 2"]
    )
    assert def_use_chains(BATCH, ACCESSES).to_dot(graph=1, labels="abcde") == draw(PAIR, ["", "d <- b\ne <- c"])
    summaries = mod_ref(BATCH, [(2, 0)], [(1, 1)])
    assert summaries.to_dot(graph=1, labels="gh") == draw(PAIR, ["mod: g\nref: h", "mod: g\nref: "])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Pick one with `graph=`"),
        ({"graph": 2}, "out of range"),
        ({"graph": 1, "names": ["a"]}, "2 nodes but 1 names"),
        ({"graph": 1, "labels": ["x"]}, "1 labels"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(hr.InputError, match=message):
        live_variables(BATCH, ACCESSES).to_dot(**options)
