"""Chooses the tables and indexes through which plans read relations, and schedules their making and upkeep."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from headrace.relations.engine.assembler import Assembler
from headrace.relations.engine.database import Database
from headrace.relations.engine.literals import mentioned
from headrace.relations.engine.machine import Action
from headrace.relations.engine.schedule import Entry, Schedule, deriving
from headrace.relations.engine.tables import Index, Relation, Source, Table
from headrace.relations.rules import Atom, Literal, Term

_BINDINGS_WORTH_A_COPY = 4
"""A relation is copied to pack another column if a plan has this many bindings for each of its tuples."""


class Demand(NamedTuple):
    """What a plan wants of its atoms."""

    ignored: Container[Term]
    carried: Term | None
    """The term in its head's packed column, which is best kept in lanes."""
    bindings: float


class AccessPaths:
    def __init__(self, database: Database, schedule: Schedule) -> None:
        self._database, self._schedule = database, schedule
        self._used: set[Table | Index] = set()

    def source(self, atom: Atom, rest: Sequence[Literal], demand: Demand, *, delta: bool) -> Source:
        """The relation as it is, unless the rest multiplies its tuples so much that a better table repays."""
        relation = self._database.relations[atom.relation]
        columns = [at for at, term in enumerate(atom.arguments) if term not in demand.ignored]
        if not relation.is_temporary and self._repays_a_copy(relation, demand):
            is_key = any(demand.carried in mentioned(each) for each in rest[:1])
            wishes = [at for at in columns if atom.arguments[at] == demand.carried and not is_key]
            if wishes or len(columns) < relation.arity:
                return self._table(relation, columns, wishes or columns).source(delta=delta)
        return relation.primary.source(delta=delta) if relation.primary else relation.home

    def join(self, assembler: Assembler, atom: Atom, demand: Demand, *, is_negated: bool = False) -> None:
        relation, terms = self._database.relations[atom.relation], atom.arguments
        if relation.is_function:
            assembler.lookup(relation.table, self.index(relation.table, relation.table.set.positions), terms)
            return
        columns = [at for at, term in enumerate(terms) if term not in demand.ignored]
        free = [at for at in columns if not assembler.is_bound(terms[at])]
        packable = free or columns
        if self._repays_a_copy(relation, demand) or not _existing(relation, columns, packable):
            wishes = free or [at for at in columns if assembler.is_in_lanes(terms[at])]
            packable = [at for at in wishes if terms[at] == demand.carried] or wishes or packable
        table = self._table(relation, columns, packable)
        if free and free == columns:
            assembler.pair(table, terms)
        elif free:
            positions = tuple(at for at, column in enumerate(table.columns) if column not in free)
            assembler.lookup(table, self.index(table, positions), terms)
        else:
            assembler.member(table, terms, is_negated=is_negated)

    def index(self, table: Table, positions: tuple[int, ...]) -> Index:
        if not (index := table.indexes.get(positions)):
            index = table.add_index(positions)
            self._schedule.once.append(Entry(Action.LINK, index, self._account(table)))
        self._used.add(index)
        return index

    def fill(self, relation: Relation, source: Source, table: Table) -> None:
        self._schedule.once += deriving(self._database.copying(relation, source, table), self._account(table))

    def end_round(self, relation: Relation) -> None:
        """Brings its tables and indexes up to the primary one, and drops those that no plan reads any more."""
        entries, account = self._schedule.round, self._account(relation.table)
        for table in relation.tables:
            if table is not relation.table:
                if table not in self._used:
                    relation.copies.pop(table.columns).free()
                    continue
                entries += deriving(self._database.copying(relation, relation.table.source(delta=True), table), account)
            entries.append(Entry(Action.COMMIT, table, account))
            for index in list(table.indexes.values()):
                if index in self._used:
                    entries.append(Entry(Action.LINK, index, account))
                else:
                    table.drop_index(index.positions)

    def _account(self, table: Table) -> int:
        return self._database.runner.account(table.rows.relation)

    def _repays_a_copy(self, relation: Relation, demand: Demand) -> bool:
        return demand.bindings > _BINDINGS_WORTH_A_COPY * self._database.statistics(relation.name).tuples

    def _table(self, relation: Relation, columns: Sequence[int], packable: Sequence[int]) -> Table:
        """One with these columns that packs any of `packable`. It is made if there is none."""
        if not (table := _existing(relation, columns, packable)):
            layout = (*(each for each in columns if each != packable[-1]), *packable[-1:])
            table = Table(self._database.heap, relation.owner, layout, has_delta=relation.is_growing)
            relation.copies[layout] = table
            self.fill(relation, relation.home, table)
            if relation.is_growing:
                self._schedule.once.append(Entry(Action.COMMIT, table, self._account(table)))
        self._used.add(table)
        return table


def _existing(relation: Relation, columns: Sequence[int], packable: Sequence[int]) -> Table | None:
    tables = (each for each in relation.tables if sorted(each.columns) == columns)
    return next((each for each in tables if not columns or each.columns[-1] in packable), None)
