"""Facts of control flow, between instructions."""

import numpy as np

from headrace.checks.facts.subject import Columns, Subject
from headrace.llvm.opcodes import Opcode
from headrace.ops.arrays import Words, starts_of, where


def successor(subject: Subject) -> Columns:
    rows, (sources, targets) = subject.instructions, subject.code.block_edges
    block, (first, last) = subject.values.block[rows], _block_bounds(subject)
    inner = rows[:-1][block[:-1] == block[1:]]
    return np.concatenate([inner, last[sources]]), np.concatenate([inner + 1, first[targets]])


def first_instruction(subject: Subject) -> Columns:
    functions, (first, _) = subject.code.functions, _block_bounds(subject)
    return functions.value[functions.is_defined], first[functions.block_starts[:-1][functions.is_defined]]


def branch(subject: Subject) -> Columns:
    values, (sources, targets), (first, _) = subject.values, subject.code.block_edges, _block_bounds(subject)
    rows = where((values.opcode == Opcode.BR) & (values.operands.counts == 1))
    # A block's edges are in the order of its branch's targets, and two that are equal are one.
    if_true, end = (np.searchsorted(sources, values.block[rows], side) for side in ("left", "right"))
    return rows, values.operand(rows, 0), first[targets[if_true]], first[targets[end - 1]]


def _block_bounds(subject: Subject) -> tuple[Words, Words]:
    """The first and the last instruction of each block."""
    rows = subject.instructions
    starts = starts_of(np.bincount(subject.values.block[rows]))
    return rows[starts[:-1]], rows[starts[1:] - 1]
