"""Facts of the members of structs and unions, by their names in the source."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from headrace.checks.facts.bit_fields import used_bits
from headrace.checks.facts.calls import calls_of
from headrace.checks.facts.columns import Columns
from headrace.llvm.code import Kind, Op
from headrace.llvm.type_model import Access, Member, best_of
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, starts_of, where
from headrace.ops.relations import Multimap, join, number_rows
from headrace.ops.tables import Table, rows_at
from headrace.relations.columns import Symbols


class _Copy(NamedTuple):
    """How library functions read or write memory through one of their arguments."""

    functions: set[str]
    address: int
    length: int
    """Both are positions of arguments."""
    is_write: bool


_COPIES = (
    _Copy({"memcpy", "memmove", "mempcpy"}, address=1, length=2, is_write=False),
    _Copy({"memcpy", "memmove", "mempcpy", "memset"}, address=0, length=2, is_write=True),
    _Copy({"bzero", "explicit_bzero"}, address=0, length=1, is_write=True),
)


class _Accesses(NamedTuple):
    row: Words
    address: Words
    is_write: Words
    size: Words
    kind: Words
    """Of the value that is moved."""


def member_access(program: AnalysedProgram) -> Columns:
    return program.cached(_Members).accesses(reads=True, writes=True)


def member_read(program: AnalysedProgram) -> Columns:
    return program.cached(_Members).accesses(reads=True, writes=False)


def member_write(program: AnalysedProgram) -> Columns:
    return program.cached(_Members).accesses(reads=False, writes=True)


def member_address(program: AnalysedProgram) -> Columns:
    return program.cached(_Members).addresses()


class _Members:
    def __init__(self, program: AnalysedProgram) -> None:
        self._program, self._types, self._model = program, program.address_types, program.address_types.model
        self._names: dict[tuple[str, str], int] = {}

    def accesses(self, *, reads: bool, writes: bool) -> Columns:
        rows, is_write, answer, answers = self._touched
        chosen = np.where(is_write, writes, reads)
        return self._columns(rows[chosen], answer[chosen], answers)

    def addresses(self) -> Columns:
        values = self._program.values
        rows = where((values.op == Op.ADDRESS) | (values.op == Op.GLOBAL))
        answers = self._numbered(
            [member for place in places for member in self._model.addressed(place, is_folded=is_folded)]
            for places in self._types.places
            for is_folded in (False, True)
        )
        return self._columns(rows, 2 * self._types.number[rows] + (values.block[rows] == NONE), answers)

    @cached_property
    def _touched(self) -> tuple[Words, Mask, Words, Multimap]:
        """For each access: its instruction, whether it writes, and its key in the lists of the members touched."""
        values, model, bits = self._program.values, self._model, used_bits(self._program.uses)
        accesses = _accesses(self._program)
        rows, addresses, is_write, size, kind = rows_at(accesses, self._types.number[accesses.address] != 0)
        first, end = bits.first[rows], bits.end[rows]
        if model.typing.is_big_endian:
            first, end = np.where(end != 0, 8 * size.astype(np.int64) - [end, first], 0)
        is_folded = values.block[addresses] == NONE
        is_folded &= values.op[addresses] != Op.PARAMETER
        questions = [self._types.number[addresses], bits.only_keeps[rows], size, kind, first, end, is_folded]
        answer, distinct = number_rows(np.array(questions).astype(np.uint32))

        def members(places: int, only_keeps: int, *shape: int) -> Iterable[Member]:
            access = Access._make(shape)
            found = best_of([model.touched(place, access) for place in self._types.places[places]]).members
            return () if only_keeps and any(each.is_bit_field for each in found) else found

        return rows, is_write != 0, answer, self._numbered(map(members, *distinct.tolist()))

    def _numbered(self, answers: Iterable[Iterable[Member]]) -> Multimap:
        """The numbers of each answer's names. An anonymous struct or union is no member that a user can name."""
        names = self._names
        lists = [
            {names.setdefault((each.struct, each.name), len(names)) for each in members if each.name}
            for members in answers
        ]
        starts = starts_of(np.array(list(map(len, lists)), np.uint32))
        return Multimap(starts, np.array([number for each in lists for number in each], np.uint32))

    def _columns(self, rows: Words, answer: Words, answers: Multimap) -> Columns:
        names, rows = join(answers, answer, rows)
        structs, members = ([name[part] for name in self._names] for part in range(2))
        return rows, Symbols(names, structs), Symbols(names, members)


def _accesses(program: AnalysedProgram) -> _Accesses:
    values, accesses = program.values, Table(_Accesses)
    rows = values.having(Op.LOAD)
    accesses.add(rows, values.address(rows), False, values.size[rows], values.kind[rows])
    for op, directions in ((Op.STORE, [True]), (Op.EXCHANGE, [False, True]), (Op.COMPARE_EXCHANGE, [False, True])):
        rows = values.having(op)
        moved = values.operand(rows, 1)
        for is_write in directions:
            accesses.add(rows, values.address(rows), is_write, values.size[moved], values.kind[moved])
    for copy in _COPIES:
        rows = calls_of(program, copy.functions, copy.length + 1)
        size = values.integer(values.argument(rows, copy.length)).clip(0, NONE)
        accesses.add(rows, values.argument(rows, copy.address), copy.is_write, size, Kind.AGGREGATE)
    return accesses.rows
