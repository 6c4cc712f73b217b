"""Rules as they were written. Expressions and conditions share one kind of node, so that one walk serves both."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from headrace.relations.rules import Clause
from headrace.relations.syntax.source import Place

MOST_DEPTH = 100
"""The passes recurse over the tree, and Python's stack is small."""


class Kind(Enum):
    VARIABLE = auto()
    WILDCARD = auto()
    INTEGER = auto()
    """`text` is its value in decimal."""
    UNSIGNED = auto()
    """An integer that was written with `u`."""
    STRING = auto()
    OPERATOR = auto()
    """With one operand or two."""
    FUNCTOR = auto()
    CAST = auto()
    """`text` is the type."""
    AGGREGATE = auto()
    """The first child is the value, and the others are the body."""
    ATOM = auto()
    COMPARISON = auto()
    TEST = auto()
    """`contains` or `match`."""
    NOT = auto()
    AND = auto()
    """With no children it is `true`."""
    OR = auto()
    """With no children it is `false`."""


CONDITIONS = frozenset({Kind.ATOM, Kind.COMPARISON, Kind.TEST, Kind.NOT, Kind.AND, Kind.OR})


@dataclass(eq=False, slots=True)
class Node:
    kind: Kind
    text: str
    place: Place
    children: tuple["Node", ...] = ()
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = 1 + max((child.depth for child in self.children), default=0)

    def with_children(self, children: Iterable["Node"]) -> "Node":
        return Node(self.kind, self.text, self.place, tuple(children))


@dataclass(frozen=True, slots=True)
class WrittenRule:
    heads: tuple[Node, ...]
    body: Node
    clause: Clause


def walk(roots: Iterable[Node], *, into_aggregates: bool = True) -> Iterator[Node]:
    """In the order of the text."""
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if into_aggregates or node.kind is not Kind.AGGREGATE:
            pending.extend(reversed(node.children))


def variables(roots: Iterable[Node], *, into_aggregates: bool = True) -> set[str]:
    return {node.text for node in walk(roots, into_aggregates=into_aggregates) if node.kind is Kind.VARIABLE}
