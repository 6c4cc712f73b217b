"""Schedules the plans that evaluate a rule."""

from collections.abc import Container, Sequence
from functools import partial
from typing import NamedTuple

from headrace.relations.engine.access import AccessPaths, Demand
from headrace.relations.engine.assembler import Assembler
from headrace.relations.engine.database import Database
from headrace.relations.engine.literals import ignored, mentioned
from headrace.relations.engine.machine import ALL_BITS, SIGN_BIT, Action, Merge
from headrace.relations.engine.memos import Memo, Memos, arguments
from headrace.relations.engine.ordering import order_body
from headrace.relations.engine.schedule import Entry, Schedule, deriving
from headrace.relations.engine.tables import Table
from headrace.relations.rules import (
    Aggregate,
    Arithmetic,
    Atom,
    Call,
    Comparison,
    Constant,
    Literal,
    Negation,
    Rule,
    Term,
    Type,
    Variable,
)


class _Body(NamedTuple):
    """Literals in their order. The first is the source, if it is an atom of the rule's own."""

    literals: tuple[Literal, ...]
    from_delta: bool
    ignored: Container[Term]
    bindings: float

    def then(self, *literals: Literal) -> "_Body":
        return self._replace(literals=(*self.literals, *literals))


class Planner:
    """It serves one schedule."""

    def __init__(self, database: Database, memos: Memos) -> None:
        self._schedule = Schedule()
        self.paths = AccessPaths(database, self._schedule)
        self._database, self._memos = database, memos
        self._projections: list[str] = []
        self._owner, self._account = "", 0

    def add_rule(self, rule: Rule, changing: Atom | None = None) -> None:
        """With `changing`, that atom stands only for the tuples of the last round."""
        self._owner = self._database.relations[rule.head.relation].owner
        self._account = self._database.runner.account(self._owner, rule.clause)
        self._derive(rule.head, self._ordered(rule.body, rule.head, changing))

    def run(self, *, repeats: bool = False) -> bool:
        """As `Runner.run`."""
        is_finished = self._database.runner.run(self._schedule, repeats=repeats)
        for name in self._projections:
            self._database.remove(name)
        return is_finished

    def _table(self, atom: Atom) -> Table:
        return self._database.relations[atom.relation].table

    def _ordered(self, literals: Sequence[Literal], head: Atom, changing: Atom | None) -> _Body:
        """It schedules the plans that must come before the one for the head."""
        database, table = self._database, self._table(head)
        # A sum tells apart two solutions that differ in any variable.
        counted = [each for literal in literals for each in mentioned(literal)] if table.merge is Merge.SUM else []
        unused = ignored(literals, wanted := [*head.arguments, *counted])
        steps = order_body(database, literals, wanted, changing)
        body = _Body((), changing is not None, unused, max((step.bindings for step in steps), default=1.0))
        for number, step in enumerate(steps):
            literal = step.literal
            body = body.then(*self._through_memo(literal, body) if isinstance(literal, Call | Aggregate) else [literal])
            if step.projection is not None and number:
                body = self._projected(
                    body, step.projection, head.arguments[table.columns[-1]] if table.columns else None
                )
        return body

    def _projected(self, body: _Body, live: tuple[Variable, ...], carried: Term | None) -> _Body:
        """Stores the live variables, and goes on from the values that are new.

        Old values need no second look: what has been added since then to a later atom has a variant of its own.
        """
        database, name = self._database, f"#projection{len(self._projections)}"
        source = body.literals[0]
        assert isinstance(source, Atom)
        home = database.relations[source.relation].home
        in_lanes = [source.arguments[home.columns[-1]]] if home.is_packed and home.columns else []
        packed = next((live.index(each) for each in (*in_lanes, carried) if each in live), None)
        database.add_temporary(name, len(live), self._owner, packed=packed, is_growing=True)
        self._projections.append(name)
        self._derive(atom := Atom(name, live), body)
        self._schedule.round.append(Entry(Action.COMMIT, self._table(atom), self._account))
        return body._replace(literals=(atom,), from_delta=True)

    def _through_memo(self, literal: Call | Aggregate, before: _Body) -> list[Literal]:
        """Schedules the filling of its memo, and gives the literals that read that."""
        memo = self._memos.of(literal, self._owner)
        request = Atom(memo.requests.name, arguments(literal))
        self._derive(request, before)
        self._schedule.round.append(Entry(Action.COMMIT, self._table(request), self._account))
        stored = Variable(f"#stored{len(self._schedule.round)}")
        answer = Atom(memo.answers.name, (*request.arguments, stored))
        if isinstance(literal, Call):
            self._ask_host(memo, literal)
            reading: list[Literal] = [Comparison("=", Type.UNSIGNED, literal.result, stored)] if literal.result else []
        else:
            reading = [self._fold(literal, request, answer)]
        table = self._table(answer)
        self._schedule.round.append(Entry(Action.LINK, self.paths.index(table, table.set.positions), self._account))
        return [answer, *reading]

    def _ask_host(self, memo: Memo, call: Call) -> None:
        requests, answers = memo.requests.table, memo.answers
        assert answers.plain
        evaluate = partial(self._memos.evaluate, memo, call)
        self._schedule.round.append(Entry(Action.ASK, requests.source(delta=True).rows, self._account, evaluate))
        self._schedule.round += deriving(self._database.copying(answers, answers.plain, answers.table), self._account)

    def _fold(self, aggregate: Aggregate, request: Atom, answer: Atom) -> Literal:
        """Tables keep sums and unsigned minima. Flipping bits makes any extreme such a minimum, and gives it back."""
        *key, stored = answer.arguments
        assert isinstance(stored, Variable)
        flip = 0
        if self._table(answer).merge is Merge.SUM:
            self._derive(Atom(answer.relation, (*key, Constant(0))), _Body((request,), True, (), 0))
        else:
            flip = ALL_BITS * (aggregate.function == "max") ^ SIGN_BIT * (aggregate.type is Type.NUMBER)
        storing = Arithmetic(stored, "bxor", Type.UNSIGNED, aggregate.value, Constant(flip))
        self._derive(answer, self._ordered((request, *aggregate.body, storing), answer, request))
        return Arithmetic(aggregate.result, "bxor", Type.UNSIGNED, stored, Constant(flip))

    def _derive(self, head: Atom, body: _Body) -> None:
        database, table = self._database, self._table(head)
        demand = Demand(body.ignored, head.arguments[table.columns[-1]] if table.columns else None, body.bindings)
        source, terms, rest = database.unit, tuple[Term, ...](), body.literals
        if rest and isinstance(first := rest[0], Atom) and not database.relations[first.relation].is_function:
            terms, rest = first.arguments, rest[1:]
            source = self.paths.source(first, rest, demand, delta=body.from_delta)
        assembler = Assembler(source, terms, body.ignored, database.symbols.word)
        for literal in rest:
            match literal:
                case Atom():
                    self.paths.join(assembler, literal, demand)
                case Negation():
                    self.paths.join(assembler, literal.atom, demand, is_negated=True)
                case Comparison():
                    assembler.compare(literal)
                case Arithmetic():
                    assembler.compute(literal)
        if table.merge is Merge.SUM:
            assembler.expand_all()
        self._schedule.round += deriving(assembler.emit(table, head.arguments), self._account)
