"""Casts and operators on terms. What is no sum becomes an atom, with the facts that relate it to its operands."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headrace.checks.taint.relations.terms import INFINITE, ONE, ZERO, Atom, Case, Origin, Term, Test
from headrace.llvm.code import Op
from headrace.llvm.opcodes import FLOAT_CASTS, Binary, Cast, Predicate

if TYPE_CHECKING:
    from headrace.checks.taint.relations.frames import Frame


def converted(frame: Frame, row: int) -> Term:
    """A cast keeps the value, unless it cuts it to a `char` or a `short`."""
    code, cast = frame.code, frame.code.detail[row]
    inner, inner_size = frame.value(operand := code.operands[row][0]), code.size[operand]
    if cast in FLOAT_CASTS:
        return frame.unknown(row, inputs=(inner,))
    if cast == Cast.TRUNC and code.size[row] <= 2 and code.size[row] < inner_size:
        if inner.most >= (modulus := 1 << 8 * code.size[row]):
            return frame.atom((inner, cast, modulus), row, inputs=(inner,))
    elif cast == Cast.SEXT and not inner.parts and inner_size <= 2:
        sign = 1 << 8 * inner_size - 1
        return Term(constant=(inner.constant ^ sign) - sign)
    elif cast == Cast.SEXT and inner_size <= 2 and inner.most == (1 << 8 * inner_size) - 1:
        # Elsewhere the same byte is read without a sign.
        return frame.atom((inner, cast), row, inputs=(inner,), is_signed=True, high=inner.most // 2)
    elif cast == Cast.SEXT:
        mark_operand_signed(frame, operand)
    elif cast == Cast.ZEXT and inner_size <= 2 and (atom := inner.atom) and not inner.constant:
        atom.low, atom.high = max(atom.low or 0, 0), min(atom.high, (1 << 8 * inner_size) - 1)
    return inner


def mark_signed(term: Term) -> None:
    for atom in term.atoms():
        atom.is_signed = True


def mark_operand_signed(frame: Frame, row: int) -> None:
    """Spares what was widened without its sign."""
    code, op = frame.code, frame.code.op[row]
    if op == Op.BINARY and code.detail[row] in (Binary.ADD, Binary.SUB):
        for each in code.operands[row]:
            mark_operand_signed(frame, each)
    elif op != Op.CAST or code.detail[row] != Cast.ZEXT:
        mark_signed(frame.value(row))


def negated(frame: Frame, row: int, truth: Term) -> Term:
    return frame.atom((truth, "not"), row, test=Test(Predicate.EQ, truth, ZERO), low=0, high=1, is_pointer=False)


def least_of(frame: Frame, row: int, first: Term, second: Term) -> Term:
    def if_below(value: Term, other: Term) -> Case:
        test = Test(Predicate.SLT, value, other)
        return Case(value, test=frame.atom(test, row, test=test, low=0, high=1, is_pointer=False))

    def describe(atom: Atom) -> None:
        atom.find_cases = lambda: [if_below(first, second), if_below(second, first + 1)]
        atom.facts, atom.high = [atom.term - first, atom.term - second], min(first.most, second.most)

    return frame.atom((first, second, "least"), row, describe, origin=Origin.CHOICE, is_pointer=False)


def product(frame: Frame, row: int, factors: list[Term]) -> Term:
    """Of one or two terms."""
    left, right = sorted([*factors, ONE][:2], key=lambda term: [atom.number for atom in term.atoms()])
    if not left.parts:
        return right * left.constant

    def describe(atom: Atom) -> None:
        atom.facts = [
            atom.term - one * other.most for one, other in ((left, right), (right, left)) if other.most < INFINITE
        ]

    return frame.atom((left, right, Binary.MUL), row, describe, inputs=(left, right), is_pointer=False)


def computed(frame: Frame, row: int) -> Term:
    code, operator = frame.code, frame.code.detail[row]
    left, right = map(frame.value, code.operands[row])
    if operator == Binary.ADD:
        return left + right
    if operator == Binary.SUB:
        return left - right
    if operator == Binary.MUL:
        return product(frame, row, [left, right])
    if operator == Binary.XOR and code.size[row] == 1 and code.op[code.operands[row][1]] == Op.INTEGER:
        return negated(frame, row, left)
    if not right.parts and operator in (Binary.SHL, Binary.LSHR, Binary.ASHR) and 0 <= right.constant < 64:
        if operator == Binary.SHL:
            return left * (1 << right.constant)
        operator, right = Binary.UDIV, Term(constant=1 << right.constant)
    if operator == Binary.AND and not left.parts:
        left, right = right, left

    def describe(atom: Atom) -> None:
        own, constant = atom.term, 0 if right.parts else right.constant
        if operator in (Binary.UDIV, Binary.SDIV) and constant > 0:
            atom.facts = [own * constant - left, left - own * constant - (constant - 1)]
        elif operator in (Binary.UDIV, Binary.LSHR):
            atom.facts = [own - left]
        elif operator == Binary.AND and constant < 0:
            atom.facts = [own - left, left - own - ~constant]
        elif operator in (Binary.AND, Binary.UREM):
            bound = right - (operator == Binary.UREM)
            atom.facts, atom.low, atom.high = [own - bound, own - left], 0, bound.most
        elif operator == Binary.SREM:
            atom.facts = [own - right + 1]
            atom.low = 0 if all(each.low == 0 for each in left.atoms()) else -INFINITE
        elif operator in (Binary.OR, Binary.XOR) and (left + right).most < INFINITE:
            atom.high = (left + right).most
            atom.low = 0 if atom.high < 1 << 8 * code.size[row] - 1 else None

    return frame.atom((left, right, operator), row, describe, inputs=(left, right))
