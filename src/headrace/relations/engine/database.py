"""The relations of one evaluation."""

import numpy as np

from headrace.ops.arrays import Words
from headrace.relations.engine.assembler import Assembler, Plan
from headrace.relations.engine.heap import Heap
from headrace.relations.engine.machine import Merge
from headrace.relations.engine.runner import Runner
from headrace.relations.engine.statistics import Statistics
from headrace.relations.engine.symbols import SymbolTable
from headrace.relations.engine.tables import Relation, Source, Table
from headrace.relations.rules import Variable


class Database:
    def __init__(self, heap: Heap, runner: Runner) -> None:
        self.heap, self.runner, self.symbols = heap, runner, SymbolTable()
        self.relations: dict[str, Relation] = {}
        self._statistics: dict[str, Statistics] = {}
        self.unit = Source(heap.vector(1, ""), (), is_packed=False)
        """One row, for a plan that starts from no relation."""
        heap.write(self.unit.rows, np.zeros((1, 1), np.uint32))

    def add_primary(
        self, relation: Relation, *, packed: int | None, is_growing: bool, merge: Merge = Merge.UNION
    ) -> None:
        """By default it packs the last column."""
        columns = tuple(sorted(range(relation.arity), key=lambda column: column == packed))
        relation.primary = Table(
            self.heap, relation.owner, columns, has_delta=is_growing, merge=merge, is_profiled=not relation.is_temporary
        )
        relation.is_growing = is_growing

    def add_temporary(
        self,
        name: str,
        arity: int,
        owner: str,
        *,
        packed: int | None = None,
        is_growing: bool = False,
        merge: Merge = Merge.UNION,
    ) -> Relation:
        relation = self.relations[name] = Relation(name, arity, owner)
        self.add_primary(relation, packed=packed, is_growing=is_growing, merge=merge)
        return relation

    def set_plain(self, relation: Relation, rows: Words) -> None:
        if not relation.plain:
            vector = self.heap.vector(rows.shape[1], relation.owner)
            relation.plain = Source(vector, tuple(range(relation.arity)), is_packed=False)
        self.heap.write(relation.plain.rows, rows)

    def remove(self, name: str) -> None:
        self.relations.pop(name).free(self.heap)
        self.forget_statistics(name)

    def statistics(self, name: str) -> Statistics:
        if name not in self._statistics:
            self._statistics[name] = Statistics(self.heap, self.relations[name])
        return self._statistics[name]

    def forget_statistics(self, name: str) -> None:
        self._statistics.pop(name, None)

    def copying(self, relation: Relation, source: Source, table: Table) -> Plan:
        terms = [Variable(str(column)) for column in range(relation.arity)]
        ignored = {term for column, term in enumerate(terms) if column not in table.columns}
        return Assembler(source, terms, ignored, self.symbols.word).emit(table, terms)
