import numpy as np
import pytest

import headrace as hr
from headrace import relations
from headrace.relations.reading import parse_rules
from headrace.relations.rows import input_tuples

PATHS = """
    .decl edge(a: number, b: number)  .input edge
    .decl path(a: number, b: number)  .output path
    path(a, b) :- edge(a, b).
    path(a, c) :- path(a, b), edge(b, c).
"""
MIXED = ".decl r(n: number, u: unsigned, s: symbol)  .input r  .output r"
EDGES = [(2, 3), (1, 2), (2, 3)]


@pytest.mark.parametrize(
    "make",
    [list, set, iter, np.array, lambda rows: np.array(rows, np.uint8), lambda rows: np.array(rows, object)],
    ids=["list", "set", "iterator", "int64", "uint8", "objects"],
)
def test_rows_come_in_any_form_and_leave_distinct_and_ascending(make):
    result = hr.relations.solve(PATHS, {"edge": make(EDGES)}, device="cpu")
    assert result.keys() == {"path"}
    assert result["path"].tolist() == [[1, 2], [1, 3], [2, 3]]


def test_an_output_with_symbols_holds_objects():
    rows = [[-(2**31), 2**32 - 1, "é"], [2**31 - 1, 0, "B"], [2**31 - 1, 0, "a"]]
    result = relations.solve(MIXED, {"r": rows[::-1]}, device="cpu")["r"]
    assert result.dtype == object
    assert result.tolist() == rows


@pytest.mark.parametrize("empty", [[], np.array([]), np.empty((0, 3))], ids=["list", "flat", "floats"])
def test_an_empty_relation_keeps_its_arity(empty):
    assert relations.solve(MIXED, {"r": empty}, device="cpu")["r"].shape == (0, 3)


@pytest.mark.parametrize(("rows", "count"), [([], 0), ([(), ()], 1)])
def test_a_relation_with_no_columns_has_one_row_or_none(rows, count):
    assert relations.solve(".decl on() .input on .output on", {"on": rows}, device="cpu")["on"].shape == (count, 0)


def test_an_input_that_no_output_needs_may_be_given_or_not():
    text = ".decl a, b(x: number)  .input a  .output b  b(1)."
    assert relations.solve(text, device="cpu")["b"].tolist() == [[1]]
    assert relations.solve(text, {"a": [[2]]}, device="cpu")["b"].tolist() == [[1]]


def test_an_integer_array_is_not_copied():
    edges = np.array(EDGES)
    columns = input_tuples(parse_rules(PATHS), {"edge": edges})["edge"].columns
    assert [np.shares_memory(column, edges) for column in columns] == [True, True]


@pytest.mark.parametrize(
    ("text", "inputs", "message"),
    [
        (PATHS, None, "inputs lacks 'edge'"),
        (PATHS, EDGES, "Give a dict"),
        (PATHS, {"edges": EDGES}, "did you mean `edge`"),
        (PATHS, {"edge": EDGES, "path": EDGES}, "Add `.input path`"),
        (PATHS, {"edge": "edge.facts"}, "is a str. Give a list of rows"),
        (PATHS, {"edge": [1, 2]}, "row 0: 1 is not a row of 2"),
        (PATHS, {"edge": [(1, 2), (1, 2, 3)]}, "row 1: (1, 2, 3) is not a row of 2"),
        (PATHS, {"edge": np.zeros((2, 3), int)}, "has the shape (2, 3)"),
        (PATHS, {"edge": np.ones((2, 2))}, "row 0, column `a`: 1.0 is not an integer"),
        (PATHS, {"edge": [(1, 2), (3, "4")]}, "row 1, column `b`: '4' is not an integer"),
        (PATHS, {"edge": [(1, True)]}, "True is not an integer"),
        (PATHS, {"edge": np.array([(1, 2), (3, 2**31)], np.uint32)}, "row 1, column `b`: 2147483648 is out of range"),
        (PATHS, {"edge": [(1, 10**5000)]}, "bits is out of range"),
        (MIXED, {"r": [(1, -1, "a")]}, "Use a value from 0 to 4294967295"),
        (MIXED, {"r": [(1, 1, b"a")]}, "b'a' is not a symbol"),
        (PATHS.encode(), {}, "Give their text"),
    ],
)
def test_a_wrong_input_is_named(text, inputs, message):
    with pytest.raises(hr.InputError) as raised:
        relations.solve(text, inputs, device="cpu")
    assert message in str(raised.value)


def test_the_budget_is_a_number_of_bytes():
    chain = [(node, node + 1) for node in range(2000)]
    with pytest.raises(hr.InputError, match="`memory_budget` is '1G'"):
        relations.solve(PATHS, {"edge": chain}, memory_budget="1G")
    with pytest.raises(hr.LimitError, match="path"):
        relations.solve(PATHS, {"edge": chain}, device="cpu", memory_budget=300_000)
