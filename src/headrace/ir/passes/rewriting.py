"""What the passes share: rebuilding statements, and naming new locals."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace

from headrace.ir import nodes, walk
from headrace.ir.nodes import Body, Statement


def with_bodies(statement: Statement, bodies: Sequence[Sequence[Statement]]) -> Statement:
    """The inverse of `walk.bodies`."""
    match statement:
        case nodes.If():
            pairs = zip(statement.branches, bodies[:-1], strict=True)
            branches = tuple(replace(branch, body=tuple(body)) for branch, body in pairs)
            return replace(statement, branches=branches, otherwise=tuple(bodies[-1]))
        case nodes.For() | nodes.Loop() | nodes.Block():
            return replace(statement, body=tuple(bodies[0]))
    return statement


def fresh_name(stem: str, taken: Container[str]) -> str:
    while stem in taken:
        stem += "$"
    return stem


class Summaries:
    """For any body, the union of what `names_of` gives for each statement in it. Nested bodies are walked once."""

    def __init__(self, names_of: Callable[[Statement], Sequence[str]]) -> None:
        self._names_of = names_of
        self._known: dict[int, tuple[Body, set[str]]] = {}
        """Keyed by the body's `id`. The body is kept too, so that Python cannot reuse that id."""

    def __getitem__(self, body: Body) -> set[str]:
        return walk.run(self._summarize(body))

    def _summarize(self, body: Body) -> walk.Steps[set[str]]:
        if id(body) not in self._known:
            names: set[str] = set()
            for statement in body:
                names.update(self._names_of(statement))
                for inner in walk.bodies(statement):
                    names |= yield self._summarize(inner)
            self._known[id(body)] = body, names
        return self._known[id(body)][1]
