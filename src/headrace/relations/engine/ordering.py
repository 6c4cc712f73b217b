"""Chooses the order of a body from the sizes of its relations. The order in which it was written only breaks ties."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace

from headrace.relations.engine.literals import is_ready, mentioned
from headrace.relations.engine.statistics import Statistics
from headrace.relations.rules import Aggregate, Arithmetic, Atom, Call, Constant, Literal, Variable

_INDEXING_COST = 4
"""Of a tuple, where visiting one costs 1."""
_MOST_STARTS = 8
_SHARE_PASSING_A_TEST = 0.5


@dataclass(frozen=True)
class Step:
    literal: Literal
    bindings: float
    """An estimate of how many ways there are to satisfy the body up to here."""


@dataclass
class _Order:
    steps: list[Step] = field(default_factory=list)
    distinct: dict[Variable, float] = field(default_factory=dict)
    """For each bound variable, an estimate of its values."""
    bindings: float = 1.0
    cost: float = 0.0


@dataclass(frozen=True)
class Orderer:
    statistics: Callable[[str], Statistics]
    word: Callable[[int | str], int]
    ignored: Container[Variable]

    def order(self, body: Sequence[Literal], first: Atom | None = None, bound: Sequence[Variable] = ()) -> list[Step]:
        """Greedy from `first`. With none, and nothing bound, it takes the best of several starts."""
        rest, last = _set_aside_results(body, bound)
        starts: Sequence[Atom | None] = [first]
        if first is None and not bound:
            atoms = sorted((each for each in rest if isinstance(each, Atom)), key=lambda each: -self._size(each))
            starts = atoms[: _MOST_STARTS // 2] + atoms[_MOST_STARTS // 2 :][-_MOST_STARTS // 2 :] or [None]
        best = min((self._greedy(rest, each, bound) for each in starts), key=lambda each: each.cost)
        for literal in last:
            self._take(best, literal)
        return best.steps

    def _greedy(self, body: Sequence[Literal], first: Atom | None, bound: Sequence[Variable]) -> _Order:
        order, waiting = _Order(distinct=dict.fromkeys(bound, 1.0)), list(body)
        if first:
            waiting.remove(first)
            self._take(order, first)
            order.cost = self.statistics(first.relation).tuples
        while waiting:
            chosen = min(
                (each for each in waiting if is_ready(each, order.distinct)), key=lambda each: self._rank(order, each)
            )
            waiting.remove(chosen)
            self._take(order, chosen)
        return order

    def _rank(self, order: _Order, literal: Literal) -> tuple[int, float]:
        """Tests and computations come first, since they add no bindings. Those that need the host come last of them."""
        if not isinstance(literal, Atom):
            return 2 * isinstance(literal, Call | Aggregate), 0.0
        return 1 if self._is_test(order, literal) else 3, self._matches(order, literal)

    def _take(self, order: _Order, literal: Literal) -> None:
        order.cost += order.bindings
        if isinstance(literal, Atom):
            statistics, size = self.statistics(literal.relation), self._size(literal)
            order.bindings *= self._matches(order, literal)
            order.cost += order.bindings + _INDEXING_COST * statistics.tuples
            for column, term in enumerate(literal.arguments):
                if isinstance(term, Variable) and term not in self.ignored:
                    distinct = min(statistics.distinct(frozenset([column])), size)
                    order.distinct[term] = min(order.distinct.get(term, distinct), distinct)
        elif unbound := [each for each in mentioned(literal) if each not in order.distinct]:
            order.distinct[unbound[0]] = max(order.distinct.get(each, 1.0) for each in mentioned(literal))
        else:
            order.bindings *= _SHARE_PASSING_A_TEST
        if isinstance(literal, Aggregate):
            inner = self.order(literal.body, bound=list(literal.outer))
            literal = replace(literal, body=tuple(step.literal for step in inner))
        order.steps.append(Step(literal, order.bindings))

    def _is_test(self, order: _Order, atom: Atom) -> bool:
        return all(each in order.distinct or each in self.ignored for each in mentioned(atom))

    def _size(self, atom: Atom) -> float:
        """An empty relation counts as one tuple, since it may grow."""
        constants = {at: self.word(term.value) for at, term in enumerate(atom.arguments) if isinstance(term, Constant)}
        return max(self.statistics(atom.relation).matching(constants), 1.0)

    def _matches(self, order: _Order, atom: Atom) -> float:
        """For one binding: the atom's tuples, spread over the keys of whichever side has more."""
        keys = {
            at: term for at, term in enumerate(atom.arguments) if isinstance(term, Variable) and term in order.distinct
        }
        size = self._size(atom)
        own = min(self.statistics(atom.relation).distinct(frozenset(keys)), size)
        matches = size / max([own, *(order.distinct[each] for each in keys.values())])
        return min(matches, 1.0) if self._is_test(order, atom) else matches


def _set_aside_results(body: Sequence[Literal], bound: Sequence[Variable]) -> tuple[list[Literal], list[Literal]]:
    """The body without the computations that only the head needs, and those, which can wait for every test."""
    rest, last = list(body), list[Literal]()
    mentions = Counter([*bound, *(each for literal in body for each in mentioned(literal))])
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
