"""Facts of the members of structs and unions, by their names in the source."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from headrace.checks.facts.address_types import AddressTypes
from headrace.checks.facts.bit_fields import used_bits
from headrace.checks.facts.calls import calls_of
from headrace.checks.facts.columns import Columns
from headrace.checks.facts.places import Access, Anatomy, Member, best_of
from headrace.llvm.code import Bytes, Kind, Numbers, Op
from headrace.llvm.type_linking import source_typing
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, starts_of, where
from headrace.ops.relations import Multimap, join, number_rows
from headrace.relations.columns import Symbols

_COPIES = (
    ({"memcpy", "memmove", "mempcpy"}, 0, True, 2),
    ({"memcpy", "memmove", "mempcpy"}, 1, False, 2),
    ({"memset"}, 0, True, 2),
    ({"bzero", "explicit_bzero"}, 0, True, 1),
)
"""Functions, the argument that is an address, whether they write there, and the argument that is the length."""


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
        self._program, self._anatomy = program, Anatomy(source_typing(program.code))
        self._types = AddressTypes(program, self._anatomy)
        self._names: dict[tuple[str, str], int] = {}

    def accesses(self, *, reads: bool, writes: bool) -> Columns:
        rows, is_write, answer, answers = self._touched
        chosen = np.where(is_write, writes, reads)
        return self._columns(rows[chosen], answer[chosen], answers)

    def addresses(self) -> Columns:
        rows = where(self._program.values.op == Op.ADDRESS)
        answers = self._numbered(
            [member for place in places for member in self._anatomy.addressed(place)] for places in self._types.places
        )
        return self._columns(rows, self._types.number[rows], answers)

    @cached_property
    def _touched(self) -> tuple[Words, Mask, Words, Multimap]:
        """For each access: its instruction, whether it writes, and its key in the lists of the members touched."""
        values, anatomy, bits = self._program.values, self._anatomy, used_bits(self._program.uses)
        accesses = _accesses(self._program)
        rows, addresses, is_write, size, kind = accesses[:, self._types.number[accesses[1]] != 0]
        first, end = bits.first[rows], bits.end[rows]
        if anatomy.typing.is_big_endian:
            first, end = np.where(end != 0, 8 * size - [end, first], 0)
        is_folded = values.block[addresses] == NONE
        is_folded &= values.op[addresses] != Op.PARAMETER
        questions = [self._types.number[addresses], bits.only_keeps[rows], size, kind, first, end, is_folded]
        answer, distinct = number_rows(np.array(questions).astype(np.uint32))

        def members(places: int, only_keeps: int, *shape: int) -> Iterable[Member]:
            access = Access._make(shape)
            found = best_of([anatomy.touched(place, access) for place in self._types.places[places]]).members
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


def _accesses(program: AnalysedProgram) -> Words:
    """Instructions, their addresses, whether they write, and the size and kind of what they move."""
    values, parts = program.values, []

    def add(rows: Words, position: int, is_write: bool, size: Numbers | Words, kind: Bytes | Kind) -> None:
        parts.append(np.array(np.broadcast_arrays(rows, values.operand(rows, position), is_write, size, kind)))

    rows = values.having(Op.LOAD)
    add(rows, 0, False, values.size[rows], values.kind[rows])
    for op, directions in ((Op.STORE, [True]), (Op.EXCHANGE, [False, True]), (Op.COMPARE_EXCHANGE, [False, True])):
        rows = values.having(op)
        moved = values.operand(rows, 1)
        for is_write in directions:
            add(rows, 0, is_write, values.size[moved], values.kind[moved])
    for functions, address, is_write, length in _COPIES:
        rows = calls_of(program, functions, length + 1)
        size = program.uses.constant(values.operand(rows, length + 1)).clip(0, NONE)
        add(rows, address + 1, is_write, size, Kind.AGGREGATE)
    return np.hstack(parts).astype(np.uint32)
