"""Makes the plans of a stratum's rules, and the tables and indexes that they read."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import partial

from headrace.relations.engine.assembler import Assembler, Plan
from headrace.relations.engine.database import Database
from headrace.relations.engine.literals import ignored, mentioned
from headrace.relations.engine.machine import Action
from headrace.relations.engine.memos import Memo, Memos
from headrace.relations.engine.ordering import Orderer
from headrace.relations.engine.schedule import Entry, Schedule, deriving
from headrace.relations.engine.tables import Index, Relation, Source, Table
from headrace.relations.rules import Aggregate, Arithmetic, Atom, Call, Comparison, Literal, Negation, Rule, Term

_BINDINGS_WORTH_A_COPY = 4
"""A relation is copied to pack another column if a plan has this many bindings for each of its tuples."""


@dataclass(frozen=True)
class _Context:
    """What the plans for one rule have in common."""

    ignored: Container[Term]
    bindings: float
    account: int


class Planner:
    def __init__(self, database: Database, memos: Memos) -> None:
        self._database, self._memos = database, memos
        self.schedule = Schedule()
        self._used: set[Table | Index] = set()

    def add_rule(self, rule: Rule, changing: Atom | None = None) -> None:
        """With `changing`, that atom stands only for the tuples of the last round."""
        database = self._database
        unused = ignored(rule.body, rule.head.arguments)
        steps = Orderer(database.statistics, database.symbols.word, unused).order(rule.body, changing)
        bindings = max((step.bindings for step in steps), default=1.0)
        context = _Context(unused, bindings, database.runner.account(rule.head.relation, rule.clause))
        body = [step.literal for step in steps]
        self._derive(rule.head, body, context, from_delta=changing is not None)

    def add_copy(self, relation: Relation, source: Source, table: Table, entries: list[Entry]) -> None:
        entries += deriving(self._database.copying(relation, source, table), self._account(relation))

    def end_round(self, growing: Sequence[Relation]) -> None:
        """Brings every table and index up to the primary ones, and drops those that no plan reads any more."""
        for relation in growing:
            assert relation.primary
            account = self._account(relation)
            for table in relation.tables:
                if table is not relation.primary and table not in self._used:
                    relation.copies.pop(table.columns).free()
                    continue
                if table is not relation.primary:
                    self.add_copy(relation, relation.primary.source(delta=True), table, self.schedule.round)
                self.schedule.round.append(Entry(Action.COMMIT, table, account))
                for index in list(table.indexes.values()):
                    if index in self._used:
                        self.schedule.round.append(Entry(Action.LINK, index, account))
                    else:
                        table.drop_index(index.positions)

    def _account(self, relation: Relation) -> int:
        return self._database.runner.account(relation.home.rows.relation)

    def _derive(self, head: Atom, body: Sequence[Literal], context: _Context, *, from_delta: bool) -> None:
        steps = self._with_memos(head, [], body, context, from_delta=from_delta)
        self.schedule.round += deriving(self._plan(head, steps, context, from_delta=from_delta), context.account)

    def _with_memos(
        self, head: Atom, before: list[Literal], body: Sequence[Literal], context: _Context, *, from_delta: bool
    ) -> list[Literal]:
        """The steps, with each call and aggregate as an atom of its memo. It adds the tasks that fill those."""
        steps = list(before)
        for literal in body:
            if isinstance(literal, Call | Aggregate):
                memo = self._memos.of(literal, self._database.relations[head.relation].home.rows.relation)
                asking = self._plan(memo.request(literal), steps, context, from_delta=from_delta)
                self.schedule.round += deriving(asking, context.account)
                self.schedule.round.append(Entry(Action.COMMIT, asking.target, context.account))
                self._answer(memo, literal, context)
                literal = memo.answer(literal)
            steps.append(literal)
        return steps

    def _answer(self, memo: Memo, literal: Call | Aggregate, context: _Context) -> None:
        answers, entries = memo.answers.primary, self.schedule.round
        assert answers
        if isinstance(literal, Call):
            assert memo.requests.primary
            assert memo.answers.plain
            requests = memo.requests.primary.source(delta=True).rows
            entries.append(Entry(Action.ASK, requests, context.account, partial(self._memos.evaluate, memo, literal)))
            entries += deriving(self._database.copying(memo.answers, memo.answers.plain, answers), context.account)
        else:
            request, head = memo.request(literal), memo.answer(replace(literal, result=memo.RESULT))
            _, *body = self._with_memos(head, [request], literal.body, context, from_delta=True)
            steps = [request, replace(literal, result=memo.RESULT, body=tuple(body))]
            entries += deriving(self._plan(head, steps, context, from_delta=True), context.account)
        entries += (Entry(Action.LINK, index, context.account) for index in answers.indexes.values())

    def _plan(self, head: Atom, steps: Sequence[Literal], context: _Context, *, from_delta: bool) -> Plan:
        database = self._database
        target = database.relations[head.relation].primary
        assert target
        carried = head.arguments[target.columns[-1]] if target.columns else None
        assembler = Assembler(database.symbols.word)
        first = steps[0] if steps and isinstance(steps[0], Atom) and not self._memos.owns_answers(steps[0]) else None
        if first:
            source = self._source(first, carried, steps[1:], context, from_delta=from_delta)
            assembler.scan(source, first.arguments, lambda term: term not in context.ignored)
        else:
            assembler.scan(database.unit, (), bool)
        self._assemble(assembler, steps[bool(first) :], carried, context)
        return assembler.emit(target, head.arguments)

    def _assemble(
        self, assembler: Assembler, steps: Sequence[Literal], carried: Term | None, context: _Context
    ) -> None:
        for step in steps:
            match step:
                case Atom():
                    self._atom(assembler, step, carried, context, assembler.member)
                case Negation():
                    self._atom(assembler, step.atom, carried, context, partial(assembler.member, is_negated=True))
                case Comparison():
                    assembler.compare(step)
                case Arithmetic():
                    assembler.compute(step)
                case Aggregate():
                    with assembler.aggregate(step):
                        self._assemble(assembler, step.body, None, context)

    def _source(
        self, atom: Atom, carried: Term | None, rest: Sequence[Literal], context: _Context, *, from_delta: bool
    ) -> Source:
        """The relation as it is, unless what follows multiplies its tuples so much that a better table repays."""
        relation = self._database.relations[atom.relation]
        columns = [at for at, term in enumerate(atom.arguments) if term not in context.ignored]
        if not self._memos.owns(relation) and self._repays_a_copy(relation, context):
            wishes = [at for at in columns if atom.arguments[at] == carried and not _is_key(carried, rest)]
            if wishes or len(columns) < relation.arity:
                return self._table(relation, columns, wishes or columns).source(delta=from_delta)
        return relation.primary.source(delta=from_delta) if relation.primary else relation.home

    def _atom(
        self,
        assembler: Assembler,
        atom: Atom,
        carried: Term | None,
        context: _Context,
        test: Callable[[Table, Sequence[Term]], None],
    ) -> None:
        relation, terms = self._database.relations[atom.relation], atom.arguments
        is_memo = self._memos.owns(relation)
        columns = [at for at, term in enumerate(terms) if is_memo or term not in context.ignored]
        free = [at for at in columns if not assembler.is_bound(terms[at])]
        packable = free or columns
        if is_memo:
            packable = columns[-1:]
        elif self._repays_a_copy(relation, context) or not self._existing(relation, columns, packable):
            wishes = free or [at for at in columns if assembler.is_in_lanes(terms[at])]
            packable = [at for at in wishes if terms[at] == carried] or wishes or packable
        table = self._table(relation, columns, packable)
        if not free:
            test(table, terms)
            return
        positions = tuple(at for at, column in enumerate(table.columns) if column not in free)
        if not (index := table.indexes.get(positions)):
            index = table.add_index(positions)
            self.schedule.once.append(Entry(Action.LINK, index, self._account(relation)))
        self._used.add(index)
        assembler.lookup(table, index, terms)

    def _repays_a_copy(self, relation: Relation, context: _Context) -> bool:
        return context.bindings > _BINDINGS_WORTH_A_COPY * self._database.statistics(relation.name).tuples

    def _existing(self, relation: Relation, columns: Sequence[int], packable: Sequence[int]) -> Table | None:
        tables = (each for each in relation.tables if sorted(each.columns) == columns)
        return next((each for each in tables if not columns or each.columns[-1] in packable), None)

    def _table(self, relation: Relation, columns: Sequence[int], packable: Sequence[int]) -> Table:
        """One with these columns that packs any of `packable`. It is made if there is none."""
        if not (table := self._existing(relation, columns, packable)):
            layout = (*(each for each in columns if each != packable[-1]), *packable[-1:])
            table = Table(self._database.heap, relation.name, layout, has_delta=relation.is_growing)
            relation.copies[layout] = table
            self.add_copy(relation, relation.home, table, self.schedule.once)
            if relation.is_growing:
                self.schedule.once.append(Entry(Action.COMMIT, table, self._account(relation)))
        self._used.add(table)
        return table


def _is_key(term: Term | None, steps: Sequence[Literal]) -> bool:
    """Whether the next step would take it out of its lanes."""
    return any(term in mentioned(step) for step in steps[:1])
