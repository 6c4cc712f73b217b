"""Facts of instructions, their operands, constants and variables."""

import numpy as np

from headrace.checks.facts.opcode_names import opcode_names, predicate_names
from headrace.checks.facts.subject import Columns, Subject, as_numbers, symbols
from headrace.checks.taint.expressions import Expressions
from headrace.llvm.code import GlobalFlag, Kind, Op
from headrace.ops.arrays import NONE, Words, mask_of, where
from headrace.relations.columns import Symbols


def instruction(subject: Subject) -> Columns:
    rows = subject.instructions
    return rows, subject.function_of(rows), opcode_names(subject.values, rows), subject.files(rows), subject.lines(rows)


def location(subject: Subject) -> Columns:
    rows = where(subject.values.line != 0)
    return rows, subject.files(rows), subject.lines(rows), as_numbers(subject.values.column[rows])


def operand(subject: Subject) -> Columns:
    uses = subject.uses
    return uses.user, np.arange(len(uses.user), dtype=np.uint32) - subject.values.operands.starts[uses.user], uses.used


def load(subject: Subject) -> Columns:
    rows = subject.values.having(Op.LOAD)
    return rows, subject.values.operand(rows, 0)


def store(subject: Subject) -> Columns:
    rows = subject.values.having(Op.STORE)
    return rows, subject.values.operand(rows, 0), subject.values.operand(rows, 1)


def address_base(subject: Subject) -> Columns:
    rows = subject.values.having(Op.ADDRESS)
    return rows, subject.values.operand(rows, 0)


def expression(subject: Subject) -> Columns:
    rows = np.arange(len(subject.values), dtype=np.uint32)
    _, first, which = np.unique(Expressions(subject.uses).names(rows), return_index=True, return_inverse=True)
    return rows, first[which]


def comparison(subject: Subject) -> Columns:
    values, rows = subject.values, subject.values.having(Op.COMPARE)
    return rows, predicate_names(values, rows), values.operand(rows, 0), values.operand(rows, 1)


def integer(subject: Subject) -> Columns:
    values, rows = subject.values, subject.values.having(Op.INTEGER)
    number = values.number[rows]
    is_kept = np.isin(values.kind[rows], (Kind.INTEGER, Kind.POINTER)) & (number == number.astype(np.int32))
    return rows[is_kept], number[is_kept].astype(np.int32)


def string(subject: Subject) -> Columns:
    values, texts = subject.values, subject.code.texts
    # An array of wider numbers has at least two bytes for each, and a literal has one more for its last zero.
    size = values.number[texts.owner]
    rows = texts.owner[(size == texts.length) | (size == texts.length + 1)].tolist()
    found = [(texts.of(row) or "").encode("latin-1").decode(errors="backslashreplace") for row in rows]
    # The compiler writes "" as one zero, not as text.
    is_literal = (values.op == Op.GLOBAL) & (values.name == NONE) & (values.detail & GlobalFlag.CONSTANT != 0)
    empty = where(is_literal & (values.number == 1) & ~mask_of(texts.owner, len(values))).tolist()
    return np.array(rows + empty, np.uint32), symbols(found + [""] * len(empty))


def parameter(subject: Subject) -> Columns:
    rows = subject.values.having(Op.PARAMETER)
    return rows, subject.function_of(rows), rows - subject.code.functions.body_starts[subject.values.function[rows]]


def local_variable(subject: Subject) -> Columns:
    rows, names = _named(subject, Op.LOCAL)
    return rows, subject.function_of(rows), names


def global_variable(subject: Subject) -> Columns:
    return _named(subject, Op.GLOBAL)


def initializer(subject: Subject) -> Columns:
    return subject.code.initializers.owner, subject.code.initializers.value


def _named(subject: Subject, op: Op) -> tuple[Words, Symbols]:
    rows = where((subject.values.op == op) & (subject.values.name != NONE))
    return rows, Symbols(subject.values.name[rows], subject.code.names)
