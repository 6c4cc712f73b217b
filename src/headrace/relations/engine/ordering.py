"""Chooses the order of a body from the sizes of its relations. The order in which it was written only breaks ties."""

import math
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.relations.engine.database import Database
from headrace.relations.engine.literals import ignored, is_ready, mentioned, solved
from headrace.relations.engine.statistics import Sizes
from headrace.relations.rules import Aggregate, Arithmetic, Atom, Call, Constant, Literal, Term, Variable

_INDEXING_COST = 4
"""Of a tuple, where visiting one costs 1."""
_TRIVIAL_PRODUCT = 1 << 20
"""With a cross product smaller than this, no order costs much more than finding the best would."""
_MOST_STARTS = 8
_LEAST_REPEATS = 1.5
_SHARE_PASSING_A_TEST = 0.5


class Step(NamedTuple):
    literal: Literal
    bindings: float
    """An estimate of how many ways there are to satisfy the body up to here."""
    projection: tuple[Variable, ...] | None = None
    """The variables that are needed later, if it repays to store their values here and drop the repeats."""


@dataclass
class _Order:
    steps: list[Step] = field(default_factory=list)
    distinct: dict[Variable, float] = field(default_factory=dict)
    """For each bound variable, an estimate of its values."""
    bindings: float = 1.0
    cost: float = 0.0


def order_body(
    database: Database, body: Sequence[Literal], wanted: Sequence[Term], first: Atom | None, *, is_lasting: bool = False
) -> list[Step]:
    """Greedy from `first`, or else the best of such orders from several starts. `wanted` is for the head.

    With `is_lasting`, the estimates must hold when the relations have grown, so it samples even small ones.
    """
    atoms = [each for each in body if isinstance(each, Atom)]
    sizes: dict[str, Sizes] = {each.relation: database.statistics(each.relation) for each in atoms}
    is_trivial = len(atoms) < 2 or math.prod(sizes[each.relation].tuples + 1 for each in atoms) < _TRIVIAL_PRODUCT
    if is_trivial and not is_lasting:
        sizes = {name: Sizes(each.tuples) for name, each in sizes.items()}
        first = first or max(atoms, key=lambda each: sizes[each.relation].tuples, default=None)
    return _Orderer(sizes, database.symbols.word, ignored(body, wanted)).order(body, wanted, first)


class _Orderer(NamedTuple):
    sizes: Mapping[str, Sizes]
    word: Callable[[int | str], int]
    ignored: Container[Variable]

    def order(self, body: Sequence[Literal], wanted: Sequence[Term], first: Atom | None) -> list[Step]:
        rest, last = _set_aside_results(body)
        atoms = sorted((each for each in rest if isinstance(each, Atom) and not first), key=self._size, reverse=True)
        half = _MOST_STARTS // 2
        starts: Sequence[Atom | None] = [*atoms[:half], *atoms[half:][-half:]] if atoms else [first]
        best = min((self._greedy(rest, last, wanted, each) for each in starts), key=lambda each: each.cost)
        # Storing the bindings costs about as much as the next step would if it did not multiply them.
        return [
            step
            if any(each.bindings > _LEAST_REPEATS * step.bindings for each in best.steps[number:])
            else Step(step.literal, step.bindings)
            for number, step in enumerate(best.steps)
        ]

    def _greedy(
        self, body: Sequence[Literal], last: Sequence[Literal], wanted: Sequence[Term], first: Atom | None
    ) -> _Order:
        order, waiting = _Order(), list(body)
        mentions = Counter([*wanted, *(each for literal in (*body, *last) for each in mentioned(literal))])
        while waiting:
            ready = (each for each in waiting if is_ready(each, order.distinct))
            chosen = first if first and not order.steps else min(ready, key=lambda each: self._rank(order, each))
            waiting.remove(chosen)
            mentions.subtract(mentioned(chosen))
            self._take(order, solved(chosen, order.distinct))
            self._project(order, tuple(each for each in order.distinct if mentions[each]))
        order.steps += (Step(each, order.bindings) for each in last)
        return order

    def _project(self, order: _Order, live: tuple[Variable, ...]) -> None:
        """Bindings repeat when a variable is dropped, unless some atom determines it from those that stay."""
        step, repeats = order.steps[-1], 1.0
        for dropped in (each for each in mentioned(step.literal) if each not in live and each not in self.ignored):
            choices = [
                self._size(atom)
                / self.sizes[atom.relation].distinct(
                    frozenset(at for at, term in enumerate(atom.arguments) if term in live)
                )
                for atom in (each.literal for each in order.steps)
                if isinstance(atom, Atom) and dropped in atom.arguments
            ]
            repeats *= max(min(choices, default=1.0), 1.0)
        if repeats > _LEAST_REPEATS:
            order.bindings = order.bindings if live else min(order.bindings, 1.0)
            order.steps[-1] = Step(step.literal, order.bindings, live)

    def _rank(self, order: _Order, literal: Literal) -> tuple[int, float]:
        """Tests and computations come first, since they add no bindings. Those that need the host come last of them."""
        if not isinstance(literal, Atom):
            return 2 * isinstance(literal, Call | Aggregate), 0.0
        return 1 if self._is_test(order, literal) else 3, self._matches(order, literal)

    def _take(self, order: _Order, literal: Literal) -> None:
        order.cost += order.bindings
        if isinstance(literal, Atom):
            statistics, size = self.sizes[literal.relation], self._size(literal)
            order.bindings *= self._matches(order, literal)
            order.cost += order.bindings + statistics.tuples * (_INDEXING_COST if order.steps else 1)
            for column, term in enumerate(literal.arguments):
                if isinstance(term, Variable) and term not in self.ignored:
                    distinct = min(statistics.distinct(frozenset([column])), size)
                    order.distinct[term] = min(order.distinct.get(term, distinct), distinct)
        elif unbound := [each for each in mentioned(literal) if each not in order.distinct]:
            order.distinct[unbound[0]] = max(order.distinct.get(each, 1.0) for each in mentioned(literal))
        else:
            order.bindings *= _SHARE_PASSING_A_TEST
        order.steps.append(Step(literal, order.bindings))

    def _is_test(self, order: _Order, atom: Atom) -> bool:
        return all(each in order.distinct or each in self.ignored for each in mentioned(atom))

    def _size(self, atom: Atom) -> float:
        """An empty relation counts as one tuple, since it may grow."""
        constants = {at: self.word(term.value) for at, term in enumerate(atom.arguments) if isinstance(term, Constant)}
        return max(self.sizes[atom.relation].matching(constants), 1.0)

    def _matches(self, order: _Order, atom: Atom) -> float:
        """For one binding: the atom's tuples, spread over the keys of whichever side has more."""
        keys = {
            at: term for at, term in enumerate(atom.arguments) if isinstance(term, Variable) and term in order.distinct
        }
        size = self._size(atom)
        own = min(self.sizes[atom.relation].distinct(frozenset(keys)), size)
        matches = size / max([own, *(order.distinct[each] for each in keys.values())])
        return min(matches, 1.0) if self._is_test(order, atom) else matches


def _set_aside_results(body: Sequence[Literal]) -> tuple[list[Literal], list[Literal]]:
    """The body without the computations that only the head needs, and those, which can wait for every test."""
    rest, last = list(body), list[Literal]()
    mentions = Counter(each for literal in body for each in mentioned(literal))
    while waiting := [
        each
        for each in rest
        if isinstance(each, Arithmetic | Call | Aggregate) and each.result and mentions[each.result] == 1
    ]:
        for literal in waiting:
            rest.remove(literal)
            last.insert(0, literal)
            mentions.subtract(mentioned(literal))
    return rest, last
