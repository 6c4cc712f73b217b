"""Gives each value of a function as a term. A small helper is looked into, so terms pass through its calls."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import count
from typing import Any

from headrace.checks.taint.relations import arithmetic, libc
from headrace.checks.taint.relations.budget import Budget
from headrace.checks.taint.relations.contents import Contents
from headrace.checks.taint.relations.instructions import Instructions, Version
from headrace.checks.taint.relations.terms import Atom, Case, Origin, Term, Test
from headrace.checks.taint.relations.writers import Writers
from headrace.llvm.code import Kind, Op
from headrace.llvm.opcodes import Predicate
from headrace.ops.arrays import NONE

_HELPERS_DEEP = 3
_ALLOCATOR = re.compile(r"alloc(?:zero|raw|z|0)?(?:nn)?[0-9_]*$")


class Frames:
    """What all frames share."""

    def __init__(self, code: Instructions, writers: Writers) -> None:
        self.code, self.writers = code, writers
        self.atoms: dict[Hashable, Atom] = {}
        self.numbers, self.budget = count(), Budget()
        self.versions = cache(lambda variable: code.versions(code.stores_to[variable]))
        self.outermost = cache(lambda function: Frame(self, function))

    def through(self, calls: Sequence[int], row: int) -> Frame:
        """The frame of an instruction that is reached by these calls, the outermost first."""
        functions = [self.code.function[each] for each in (*calls, row)]
        frame = self.outermost(functions[0])
        for call, function in zip(calls, functions[1:], strict=True):
            frame = frame.enter(call, function)
        return frame


class Frame:
    """One run of a function: from a known call in another frame, or else from anywhere."""

    def __init__(self, shared: Frames, function: int, caller: Frame | None = None, call: int = NONE) -> None:
        self.shared, self.code, self.function, self.caller, self.call = shared, shared.code, function, caller, call
        self.contents = Contents(self)
        self.helpers_deep = 0
        self._values: dict[int, Term] = {}
        self._callees: dict[tuple[int, int, int], Frame] = {}

    def enter(self, call: int, function: int, helpers_deep: int = 0) -> Frame:
        if (key := (call, function, helpers_deep)) not in self._callees:
            self._callees[key] = Frame(self.shared, function, self, call)
            self._callees[key].helpers_deep = helpers_deep
        return self._callees[key]

    def helper(self, call: int) -> Frame | None:
        callee = self.code.callee(call)
        if not self.code.is_helper(callee) or self.helpers_deep == _HELPERS_DEEP or callee == self.function:
            return None
        return self.enter(call, callee, self.helpers_deep + 1)

    @property
    def exit(self) -> int:
        """The instruction by which a helper returns."""
        return self.code.returns[self.function][0]

    def atom(self, key: Hashable, row: int, describe: Callable[[Atom], object] | None = None, **given: Any) -> Term:
        """Equal keys give the same atom, in any frame. `describe` is called when it is new."""
        if (atom := self.shared.atoms.get(key)) is None:
            given = {"block": self.code.block[row], "is_pointer": self.code.kind[row] == Kind.POINTER, **given}
            atom = self.shared.atoms[key] = Atom(next(self.shared.numbers), self, row, **given)
            if describe:
                describe(atom)
        return atom.term

    def unknown(self, row: int, describe: Callable[[Atom], object] | None = None, **given: Any) -> Term:
        """The atom for the value of one instruction."""
        return self.atom((self, row), row, describe, **given)

    def choice(self, key: Hashable, row: int, block: int, before: Callable[[int], Term], **given: Any) -> Term:
        """The value at the start of a block. `before` gives that at the last instruction of a predecessor."""

        def cases() -> list[Case]:
            return [Case(before(self.code.last[each]), each) for each in self.code.predecessors(block)]

        return self.atom((self, key, block), row, block=block, origin=Origin.CHOICE, find_cases=cases, **given)

    def value(self, row: int) -> Term:
        if (found := self._values.get(row)) is None:
            with self.shared.budget:
                found = self._values[row] = self._evaluate(row)
        return found

    def condition(self, block: int) -> Term:
        """What decides the branch at the end of a block."""
        return self.value(self.code.operands[self.code.last[block]][0])

    def _evaluate(self, row: int) -> Term:
        code, operands = self.code, self.code.operands[row]
        match code.op[row]:
            case Op.LOAD if code.is_variable[operands[0]]:
                return self._variable(row, row)
            case Op.LOAD:
                return self.contents.loaded(row)
            case Op.INTEGER:
                # A `char` or a `short` is widened before any use, which gives it its sign.
                return Term(
                    constant=code.number[row] % (1 << 8 * code.size[row]) if code.size[row] <= 2 else code.number[row]
                )
            case Op.CAST:
                return arithmetic.converted(self, row)
            case Op.ADDRESS:
                return self._address(row)
            case Op.BINARY if code.kind[row] == Kind.INTEGER:
                return arithmetic.computed(self, row)
            case Op.COMPARE if code.detail[row] >= Predicate.EQ:
                test = Test(code.detail[row], self.value(operands[0]), self.value(operands[1]))
                for each in operands if test.predicate >= Predicate.SGT else ():
                    arithmetic.mark_operand_signed(self, each)
                return self.unknown(row, test=test, low=0, high=1)
            case Op.CALL:
                return self._result(row)
            case Op.PARAMETER:
                position = row - code.first_row[self.function]
                if self.caller and position < len(arguments := code.arguments(self.call)):
                    return self.caller.value(arguments[position])
                return self.unknown(row, origin=Origin.PARAMETER)
            case Op.GLOBAL:
                return self.atom(row, row, size=Term(constant=code.number[row]) if code.number[row] else None)
            case Op.LOCAL if code.number[row] or not operands:
                return self.unknown(row, size=Term(constant=code.number[row]) if code.number[row] else None)
            case Op.LOCAL:
                return self.unknown(row, size=self.value(operands[0]) * max(code.element_size[row], 1))
            case Op.SELECT:
                truth, first, second = map(self.value, operands)
                cases = [Case(first, test=truth), Case(second, test=arithmetic.negated(self, row, truth))]
                return self.unknown(row, origin=Origin.CHOICE, find_cases=lambda: cases)
            case Op.PHI:
                return self.unknown(row, origin=Origin.CHOICE, find_cases=lambda: self._incoming(row))
        return self.unknown(row)

    def _variable(self, load: int, before: int) -> Term:
        """What the variable that this load reads holds before an instruction."""
        code, variable = self.code, self.code.operands[load][0]
        self.shared.budget.spend()
        stores = code.stores_to[variable]
        version = (
            Version(stores[0]) if len(stores) == 1 else code.version_before(before, self.shared.versions(variable))
        )
        if version.merge != NONE:
            return self.choice(variable, load, version.merge, lambda last: self._variable(load, last))
        if version.write == NONE:
            # A path on which it is read without a value is a fault of another kind.
            return Term()
        stored = code.operands[version.write][1]
        return self.value(stored) if code.size[stored] == code.size[load] else self.unknown(load)

    def _incoming(self, phi: int) -> list[Case]:
        """The IR's pairs of a value and a block are not kept. But a value that one arm computes comes from that arm."""
        code, block = self.code, self.code.block[phi]
        arms: dict[int, list[int]] = {}
        for predecessor in code.predecessors(block):
            own = [each for each in code.operands[phi] if code.block[each] not in (NONE, code.dominator[block])]
            arms[predecessor] = [each for each in own if code.dominates(code.block[each], predecessor)]
        rest = [each for each in code.operands[phi] if not any(each in arm for arm in arms.values())]
        return [Case(self.value(each), source) for source, arm in arms.items() for each in dict.fromkeys(arm or rest)]

    def _address(self, row: int) -> Term:
        code = self.code
        base, *indices = code.operands[row]
        address = self.value(base) + code.number[row]
        if code.stride[row] and code.index_bytes[row] != NONE:
            address += (code.index_bytes[row] ^ 1 << 31) - (1 << 31)
        elif len(indices) == 1:
            address += self.value(indices[0]) * code.stride[row]
        elif indices:
            inputs = tuple(map(self.value, indices))
            address += self.atom((inputs, code.stride[row]), row, inputs=inputs, is_pointer=False)
        # An array is an object of its own, also inside a struct or another array.
        size = code.detail[row] or (code.room[row] if code.element_size[row] and not code.stride[row] else 0)
        whole = address.atom.size if address.atom and not address.constant else None
        if size <= 1 or whole == Term(constant=size):
            return address
        return self.atom((address, size), row, inputs=(address,), size=Term(constant=size))

    def _result(self, call: int) -> Term:
        code = self.code
        if (name := code.library_name(call)) and (known := libc.result(self, call, name)) is not None:
            return known
        numbers = [each for each in code.arguments(call) if code.kind[each] == Kind.INTEGER]
        if code.kind[call] == Kind.POINTER and self._allocates(call, len(numbers)):
            return self.unknown(call, size=arithmetic.product(self, call, [self.value(each) for each in numbers]))
        if name:
            return self.unknown(call, inputs=tuple(map(self.value, numbers)))
        if (helper := self.helper(call)) and (returned := code.operands[helper.exit]):
            return helper.value(returned[0])
        return self.unknown(call, origin=Origin.RETURNED, inputs=tuple(map(self.value, numbers)))

    def _allocates(self, call: int, number_count: int) -> bool:
        """Whether the callee is named like an allocator, and its numbers can only be the size of the block."""
        code, called = self.code, self.code.operands[call][0]
        name = code.name_of(code.operands[called][0] if code.op[called] == Op.LOAD else called).lower()
        return bool(_ALLOCATOR.search(name)) and (number_count == 1 or (number_count == 2 and "calloc" in name))
