"""Thin slices, distances and chops, against the dependences that a random program was written from."""

import random
from collections import defaultdict

import networkx
import pytest

from headrace import InputError, c
from tests.c.projects import project, write  # noqa: F401

pytestmark = pytest.mark.usefixtures("project")
CHAIN = """\
int main(int count, char **arguments) {
    int a = count;
    int b = a + 1;

    int other = a * 2;
    int c = b + 1;
    return c + other;
}
"""


class Written:
    """Each statement has a line. `every` holds the dependences between lines, and `values` the thin ones."""

    def __init__(self, seed):
        self.random, self.values, self.every = random.Random(seed), networkx.DiGraph(), networkx.DiGraph()
        self.lines, self.stores = ["int main(void) {", "int v0, v1, v2, v3, v4, v5, list[4];"], defaultdict(set)
        for name in [f"v{each}" for each in range(6)]:
            self.stores[name] = {self.add(f"{name} = 1;")}
        self.stores["list"] = {self.add("list[v0 & 3] = 0;", others=self.stores["v0"])}
        for _ in range(25):
            self.assign()
        self.lines.append("}")

    def add(self, text, values=(), others=()):
        self.lines.append(text)
        for graph, lines in ((self.values, values), (self.every, [*values, *others])):
            graph.add_node(len(self.lines))
            graph.add_edges_from((each, len(self.lines)) for each in lines)
        return len(self.lines)

    def place(self):
        """An expression, the variable that it means, and the lines that its address depends on."""
        name, kind = f"v{self.random.randrange(6)}", self.random.choice(["plain", "plain", "pointer", "element"])
        if kind == "pointer":
            return f"*p{len(self.lines)}", name, {self.add(f"int *p{len(self.lines)} = &{name};")}
        return (f"list[{name} & 3]", "list", self.stores[name]) if kind == "element" else (name, name, set())

    def assign(self):
        (target, name, others), (left, first, one), (right, second, two) = (self.place() for _ in range(3))
        if is_guarded := self.random.random() < 0.3:
            tested = f"v{self.random.randrange(6)}"
            others = others | {self.add(f"if ({tested} > 2)", self.stores[tested])}
        line = self.add(f"{target} = {left} + {right};", self.stores[first] | self.stores[second], others | one | two)
        self.stores[name] = {line} | (self.stores[name] if is_guarded or name == "list" else set())


@pytest.mark.parametrize("thin", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_distances_depths_and_chops_are_those_of_the_written_dependences(seed, thin):
    written = Written(seed)
    write({"random.c": "\n".join(written.lines)})
    program, graph = c.load("random.c"), written.values if thin else written.every

    def sliced(line, **options):
        return {each.line: each.distance for each in program.slice("random.c", line, thin=thin, **options)}

    for line in graph:
        assert sliced(line) == networkx.shortest_path_length(graph, target=line), line
        assert sliced(line, forward=True) == networkx.shortest_path_length(graph, source=line), line
    for line in list(graph)[::6]:
        assert sliced(line, depth=2) == dict(networkx.single_target_shortest_path_length(graph, line, 2))
        goal = written.random.choice(sorted(graph)[-20:])
        between = {line, *networkx.descendants(graph, line)} & {goal, *networkx.ancestors(graph, goal)}
        assert set(sliced(line, forward=True, to=("random.c", goal))) == between


def distances(source, line, **options):
    write({"app.c": source})
    return {each.line: each.distance for each in c.load("app.c").slice("app.c", line, **options)}


def test_dependences_within_a_line_cost_nothing():
    source = "int main(int n) {\nint limit = 9;\nint sum = 0;\nfor (int i = 0; i < limit; i++)\nsum = n;\nreturn sum; }"
    assert distances(source, 6) == {6: 0, 5: 1, 3: 1, 4: 2, 2: 3}


def test_an_argument_is_one_step_from_its_call_and_a_global_one_from_its_reader():
    source = (
        "int scale = 2;\nint scaled(int v) {\nreturn v * scale; }\nint main(void) {\nint a = 1;\nreturn scaled(a); }"
    )
    assert distances(source, 6) == {6: 0, 5: 1, 3: 1, 1: 2}


def test_a_range_is_the_union_of_its_lines_with_code():
    assert distances(CHAIN, range(3, 6)) == {2: 1, 3: 0, 5: 0}


def test_a_chop_goes_the_way_that_there_is():
    assert distances(CHAIN, 3, to="app.c:7") == {3: 0, 6: 1, 7: 2}
    assert distances(CHAIN, 7, to="app.c:3") == {7: 0, 6: 1, 3: 2}
    assert distances(CHAIN, 7, to="app.c:3", forward=True) == distances(CHAIN, 3, to="app.c:5") == {}
    assert distances(CHAIN, 1, to="app.c:5") == {1: 0, 2: 1, 5: 2}


def test_a_chop_keeps_the_callers_of_a_helper_apart():
    source = (
        "int same(int v) {\nreturn v; }\nint main(void) {\nint a = 1;\nint x = same(a);\nint y = same(2);\nreturn y; }"
    )
    assert distances(source, 4, to="app.c:7") == {}


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        (range(4, 5), {}, "app.c:4 has no code"),
        (range(5, 2), {}, "consecutive lines"),
        (3, {"depth": -1}, "`depth` is -1"),
        (3, {"to": 7}, "`to` 7 is not FILE:LINE"),
        (3, {"to": "app.c:4"}, "app.c:4 has no code"),
    ],
)
def test_bad_question_is_refused(line, options, message):
    with pytest.raises(InputError, match=message):
        distances(CHAIN, line, **options)
