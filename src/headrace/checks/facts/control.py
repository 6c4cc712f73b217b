"""Facts of control flow, between instructions."""

import numpy as np

from headrace.checks.facts.columns import Columns, instructions
from headrace.llvm.opcodes import Opcode
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import Words, starts_of, where


def successor(program: AnalysedProgram) -> Columns:
    rows, (sources, targets) = instructions(program), program.code.block_edges
    block, (first, last) = program.values.block[rows], _block_bounds(program)
    inner = rows[:-1][block[:-1] == block[1:]]
    return np.concatenate([inner, last[sources]]), np.concatenate([inner + 1, first[targets]])


def first_instruction(program: AnalysedProgram) -> Columns:
    functions, (first, _) = program.code.functions, _block_bounds(program)
    return functions.value[functions.is_defined], first[functions.block_starts[:-1][functions.is_defined]]


def branch(program: AnalysedProgram) -> Columns:
    values, (sources, targets), (first, _) = program.values, program.code.block_edges, _block_bounds(program)
    rows = where((values.opcode == Opcode.BR) & (values.operands.counts == 1))
    # A block's edges are in the order of its branch's targets, and two that are equal are one.
    if_true, end = (np.searchsorted(sources, values.block[rows], side) for side in ("left", "right"))
    return rows, values.operand(rows, 0), first[targets[if_true]], first[targets[end - 1]]


def _block_bounds(program: AnalysedProgram) -> tuple[Words, Words]:
    """The first and the last instruction of each block."""
    rows = instructions(program)
    starts = starts_of(np.bincount(program.values.block[rows]))
    return rows[starts[:-1]], rows[starts[1:] - 1]
