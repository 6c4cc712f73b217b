"""Facts of instructions, their operands, constants and variables."""

import os

import numpy as np

from headrace.checks.facts.columns import Columns, as_numbers, files_of, function_of, instructions, lines_of
from headrace.checks.facts.opcode_names import opcode_names, predicate_names
from headrace.checks.taint.expressions import Expressions
from headrace.llvm.code import GlobalFlag, Kind, Op
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, ranges, where
from headrace.ops.relations import holds
from headrace.relations.columns import Symbols


def instruction(program: AnalysedProgram) -> Columns:
    rows = instructions(program)
    opcodes = opcode_names(program.values, rows)
    return rows, function_of(program, rows), opcodes, files_of(program, rows), lines_of(program, rows)


def location(program: AnalysedProgram) -> Columns:
    rows = where(program.values.line != 0)
    return rows, files_of(program, rows), lines_of(program, rows), as_numbers(program.values.column[rows])


def operand(program: AnalysedProgram) -> Columns:
    uses = program.uses
    return uses.user, uses.position, uses.used


def load(program: AnalysedProgram) -> Columns:
    rows = program.values.having(Op.LOAD)
    return rows, program.values.address(rows)


def store(program: AnalysedProgram) -> Columns:
    rows = program.values.having(Op.STORE)
    return rows, program.values.address(rows), program.values.stored(rows)


def address_base(program: AnalysedProgram) -> Columns:
    rows = program.values.having(Op.ADDRESS)
    return rows, program.values.address(rows)


def expression(program: AnalysedProgram) -> Columns:
    rows = np.arange(len(program.values), dtype=np.uint32)
    _, first, which = np.unique(Expressions(program.uses).names(rows), return_index=True, return_inverse=True)
    return rows, first[which]


def comparison(program: AnalysedProgram) -> Columns:
    values, rows = program.values, program.values.having(Op.COMPARE)
    return rows, predicate_names(values, rows), values.operand(rows, 0), values.operand(rows, 1)


def integer(program: AnalysedProgram) -> Columns:
    values, rows = program.values, program.values.having(Op.INTEGER)
    number = values.integer(rows)
    is_kept = np.isin(values.kind[rows], (Kind.INTEGER, Kind.POINTER)) & (number == number.astype(np.int32))
    return rows[is_kept], number[is_kept].astype(np.int32)


def string(program: AnalysedProgram) -> Columns:
    values, texts = program.values, program.code.texts
    rows, found = values.having(Op.GLOBAL), {}
    is_literal = (values.name[rows] == NONE) & values.has_flag(rows, GlobalFlag.CONSTANT)
    for row, size, literal in zip(rows.tolist(), values.variable_size(rows).tolist(), is_literal, strict=True):
        # An array of wider numbers has at least two bytes for each, and a literal has one more for its last zero.
        if row in texts and size - len(texts[row]) in (0, 1):
            found[row] = texts[row].partition(b"\0")[0].decode(errors="backslashreplace")
        # The compiler writes "" as one zero, not as text.
        elif literal and size == 1:
            found[row] = ""
    return np.array(list(found), np.uint32), Symbols(np.arange(len(found), dtype=np.uint32), list(found.values()))


def parameter(program: AnalysedProgram) -> Columns:
    rows = program.values.having(Op.PARAMETER)
    return rows, function_of(program, rows), rows - program.code.functions.body_starts[program.values.function[rows]]


def local_variable(program: AnalysedProgram) -> Columns:
    rows, names = _named(program, Op.LOCAL)
    return rows, function_of(program, rows), names


def global_variable(program: AnalysedProgram) -> Columns:
    return _named(program, Op.GLOBAL)


def initializer(program: AnalysedProgram) -> Columns:
    return program.code.initializers.owner, program.code.initializers.value


def _named(program: AnalysedProgram, op: Op) -> tuple[Words, Symbols]:
    rows = where((program.values.op == op) & (program.values.name != NONE))
    return rows, Symbols(program.values.name[rows], program.code.names)


def unsafe_code(program: AnalysedProgram) -> Columns:
    values, numbers = program.values, {os.path.normpath(path): number for number, path in enumerate(program.code.files)}
    spans = np.array([(numbers[file], *lines) for file, *lines in program.unsafe if file in numbers], np.uint32)
    file, first, last = spans.reshape(-1, 3).T
    lines, span = ranges(first, last + np.uint32(1))
    rows = instructions(program)
    return [rows[holds((file[span], lines), values.file[rows], values.line[rows])]]
