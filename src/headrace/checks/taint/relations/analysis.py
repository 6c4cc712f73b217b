"""Puts the parts of the analysis together, for one program."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from headrace.checks.taint.buffers import Buffers
from headrace.checks.taint.control_flow import ControlFlow
from headrace.checks.taint.expressions import Expressions
from headrace.checks.taint.ranges import NO_LIMIT
from headrace.checks.taint.relations.conditions import Conditions
from headrace.checks.taint.relations.frames import Frames
from headrace.checks.taint.relations.instructions import Instructions, column
from headrace.checks.taint.relations.proofs import Prover
from headrace.checks.taint.relations.terms import INFINITE, Atom, Origin, Term, starts
from headrace.checks.taint.relations.topics import Topics
from headrace.checks.taint.relations.writers import Writers, written_arguments
from headrace.llvm.code import Kind, Op
from headrace.llvm.opcodes import Binary
from headrace.memory.dependence.statements import arguments_of
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, where

_MOST_STORES = 16
"""A member that is stored to more often than this serves too many purposes to say what it holds."""


class Relations:
    def __init__(
        self,
        program: AnalysedProgram,
        flow: ControlFlow,
        expressions: Expressions,
        buffers: Buffers,
        copies: Words,
        is_wrapper: Mask,
    ) -> None:
        """`copies` are the calls that will be asked about. `is_wrapper` marks inline copies of library functions."""
        uses, values = program.uses, program.values
        self.code = Instructions(program, flow, is_wrapper)
        self.writers = Writers(self.code, column(written_arguments(program.code, program.models)))
        self.frames = Frames(self.code, self.writers)
        self._topics = Topics(self.code, self.writers)
        given = uses.used[arguments_of(values, np.concatenate([copies, where(expressions.is_length)])).slot]
        strings = given.compress(values.kind[given] == Kind.POINTER)
        self._longest = dict(zip(strings.tolist(), buffers.longest(strings).tolist(), strict=True))

        self._fill_levels = _fill_levels(expressions)
        self._stores = values.having(Op.STORE)
        self._stored_members = values.field[values.address(self._stores)]
        self._stores_to_member, self._sizes_held = cache(self._find_stores), cache(self._find_sizes)

    def prover(self, rows: Sequence[int]) -> Prover:
        """For questions about the operands of these calls or stores. In helpers, it reads every branch."""
        code, topics = self.code, self._topics
        functions = {code.function[row] for row in rows}
        wanted = cache(lambda: frozenset().union(*map(topics.of_operands, rows)))

        def matters(row: int) -> bool:
            return code.function[row] not in functions or not wanted().isdisjoint(topics.of(row))

        return Prover(Conditions(matters), self.frames.budget, self._longest_string, self._capacity)

    def largest_object(self, pointer: int) -> int | None:
        """The bytes of the largest variable that an argument of a copy may lead into, if it leads only into such."""
        longest = self._longest.get(pointer, NO_LIMIT)
        return None if longest == NO_LIMIT else longest + 1

    def stores_that_give(self, atom: Atom) -> tuple[int, ...]:
        """For what is loaded from a member or a global variable: the stores to that, anywhere in the program."""
        code = self.code
        if atom.origin not in (Origin.MEMORY, Origin.WRITTEN) or atom.function:
            return ()
        address = code.operands[atom.row][0]
        if code.op[address] == Op.GLOBAL:
            return tuple(code.stores_to[address]) if len(code.stores_to[address]) <= _MOST_STORES else ()
        return () if code.field[address] == NONE else self._stores_to_member(code.field[address])

    def is_assigned(self, atom: Atom) -> bool:
        """Whether it comes from a member that the program stores to, as opposed to one that only a read fills."""
        if atom.origin not in (Origin.MEMORY, Origin.WRITTEN) or atom.function:
            return False
        member = self.code.field[address := self.code.operands[atom.row][0]]
        if self.code.op[address] == Op.GLOBAL:
            return bool(self.code.stores_to[address])
        return member != NONE and bool((self._stored_members == member).any())

    def sizes_held(self, pointer: Atom) -> list[Term]:
        """The sizes of the objects that a pointer from memory may start, or nothing if one of them is not known."""
        return self._sizes_held(self.stores_that_give(pointer))

    def _find_stores(self, member: int) -> tuple[int, ...]:
        stores = self._stores[self._stored_members == member]
        return tuple(stores.tolist()) if len(stores) <= _MOST_STORES else ()

    def _find_sizes(self, stores: tuple[int, ...]) -> list[Term]:
        sizes = []
        for store in stores:
            stored = self.frames.through((), store).value(self.code.operands[store][1])
            found = starts(stored)
            if len(stored.parts) > 1 or not all(each.size for each in found):
                return []
            sizes += [each.size for each in found if each.size]
        return sizes

    def _capacity(self, atom: Atom) -> int:
        return self._fill_levels.get(self.code.field[self.code.operands[atom.row][0]], 0)

    def _longest_string(self, length: Atom) -> int:
        if (largest := self.largest_object(length.row)) is not None:
            return largest - 1
        found = starts(length.inputs[0])
        sizes = self.sizes_held(found[0]) if len(found) == 1 else []
        return max(each.most for each in sizes) - 1 if sizes and not any(each.parts for each in sizes) else INFINITE


def _fill_levels(expressions: Expressions) -> dict[int, int]:
    """The members that count the bytes in an array, with its size. They are believed never to pass that.

    level(member, size) :- indexes(member, array), size(array, size), advanced(member), !assigned(member).
    """
    values = expressions.values

    def member_loaded(rows: Words) -> Words:
        rows = expressions.without_cast(rows)
        members, is_load = np.full_like(rows, NONE), values.op[rows] == Op.LOAD
        members[is_load] = values.field[values.address(rows[is_load])]
        return members

    stores = values.having(Op.STORE)
    stores = stores[values.field[values.address(stores)] != NONE]
    members, stored = values.field[values.address(stores)], expressions.without_cast(values.stored(stores))
    is_advanced = np.isin(values.operator(stored), (Binary.ADD, Binary.SUB))
    is_advanced[is_advanced] = member_loaded(values.operand(stored[is_advanced], 0)) == members[is_advanced]
    counters = np.setdiff1d(members[is_advanced], members[~is_advanced & (values.op[stored] != Op.INTEGER)])

    indexed = where((values.op == Op.ADDRESS) & (values.stride == 1) & (expressions.index != NONE))
    arrays, indices = values.address(indexed), member_loaded(expressions.index[indexed])
    sizes = np.maximum(values.decayed_size(arrays), values.room[arrays] * (values.element_size[arrays] == 1))
    is_level = np.isin(indices, counters) & (sizes > 1)
    return dict(sorted(zip(indices[is_level].tolist(), sizes[is_level].tolist(), strict=True)))
