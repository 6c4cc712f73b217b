"""Orders relations so that each is complete before it is negated or aggregated."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from headrace.errors import InputError
from headrace.relations.rules import Aggregate, Atom, Clause, Literal, Negation, Rule, Stratum
from headrace.relations.syntax.tree import Kind, Node, WrittenRule, walk

_Graph = Mapping[str, Sequence[str]]
"""From each relation to those that its rules read."""


def stratify(
    rules: Mapping[str, Sequence[Rule]], wanted: Iterable[str], written: Mapping[Clause, WrittenRule]
) -> tuple[Stratum, ...]:
    """The strata that the wanted relations depend on. `rules` has every relation, and all of them are checked."""
    graph = {name: [read for rule in own for read, _ in _reads(rule.body)] for name, own in rules.items()}
    for component in _components(graph, graph):
        members = set(component)
        for rule in (rule for name in component for rule in rules[name]):
            for read, barrier in _reads(rule.body):
                if barrier and read in members:
                    raise _cycle_error(graph, rule, read, barrier, written[rule.clause])
    return tuple(
        Stratum(component, tuple(rule for name in component for rule in rules[name]))
        for component in _components(graph, wanted)
    )


def _reads(body: Iterable[Literal]) -> Iterator[tuple[str, Kind | None]]:
    """Each relation, with the negation or aggregate, if any, that needs it to be complete."""
    for literal in body:
        match literal:
            case Atom():
                yield literal.relation, None
            case Negation():
                yield literal.atom.relation, Kind.NOT
            case Aggregate():
                yield from ((read, Kind.AGGREGATE) for read, _ in _reads(literal.body))


def _components(graph: _Graph, roots: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """The strongly connected components that the roots reach, each after those that it reaches (Gabow's algorithm)."""
    finished: set[str] = set()
    pending: list[str] = []
    positions: dict[str, int] = {}
    component_starts: list[int] = []
    path: list[tuple[str | None, Iterator[str]]] = [(None, iter(roots))]
    while path:
        name, successors = path[-1]
        successor = next(successors, None)
        if successor is None:
            path.pop()
            if name is not None and component_starts[-1] == positions[name]:
                component = tuple(pending[component_starts.pop() :])
                del pending[-len(component) :]
                finished.update(component)
                yield component
        elif successor not in positions:
            positions[successor] = len(pending)
            component_starts.append(len(pending))
            pending.append(successor)
            path.append((successor, iter(graph[successor])))
        elif successor not in finished:
            while component_starts[-1] > positions[successor]:
                component_starts.pop()


def _shortest_path(graph: _Graph, start: str, end: str) -> list[str]:
    previous, queue = {start: start}, deque([start])
    while end not in previous:
        name = queue.popleft()
        for successor in graph[name]:
            if successor not in previous:
                previous[successor] = name
                queue.append(successor)
    path = [end]
    while path[-1] != start:
        path.append(previous[path[-1]])
    return path[::-1]


def _cycle_error(graph: _Graph, rule: Rule, read: str, barrier: Kind, written: WrittenRule) -> InputError:
    head = rule.head.relation
    # A projection, which has its columns in its name, is ours and would mean nothing to the user.
    path = [name for name in _shortest_path(graph, read, head) if "(" not in name]
    barriers = [node for node in walk([*written.heads, written.body]) if node.kind is barrier]
    atom: Node = next(node for node in walk(barriers) if node.kind is Kind.ATOM and node.text == path[0])
    noun, verb = ("negation", "negate") if barrier is Kind.NOT else ("an aggregate", "aggregate over")
    cause = f"`{head}` depends on itself through {noun}: {' -> '.join([head, *path])}"
    return atom.place.error(cause, f"{verb} only a relation that does not depend on `{head}`.")
