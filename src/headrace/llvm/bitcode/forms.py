"""Where each record of a constant or an instruction keeps its operands, as a table that kernels look tags up in."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from headrace.llvm.bitcode.records import END, TAG_COUNT, Block, Tag, tag
from headrace.llvm.code import Bytes, Op

ALL = 255


class Instruction(IntEnum):
    BINARY = 2
    CAST = 3
    EXTRACT_ELEMENT = 6
    INSERT_ELEMENT = 7
    SHUFFLE = 8
    RETURN = 10
    BRANCH = 11
    SWITCH = 12
    INVOKE = 13
    UNREACHABLE = 15
    PHI = 16
    ALLOCA = 19
    LOAD = 20
    NEXT_ARGUMENT = 23
    EXTRACT = 26
    INSERT = 27
    COMPARE = 28
    SELECT = 29
    INDIRECT_BRANCH = 31
    CALL = 34
    FENCE = 36
    RESUME = 39
    ATOMIC_LOAD = 41
    ADDRESS = 43
    STORE = 44
    ATOMIC_STORE = 45
    COMPARE_EXCHANGE = 46
    LANDING_PAD = 47
    NEGATE = 56
    CALL_BRANCH = 57
    FREEZE = 58
    EXCHANGE = 59


FLOAT_BINARY = 0
"""Stands for the code of a `BINARY` record whose operands are floats, or vectors of them. No record has it."""


class Role(IntEnum):
    IGNORED = 0
    UNKNOWN = 1
    CONSTANT = 2
    INSTRUCTION = 3
    TERMINATOR = 4


class Result(IntEnum):
    """Where an instruction's type comes from, unless it has a rule of its own."""

    VOID = 0
    FIRST_OPERAND = 1
    LAST_OPERAND = 2
    FIRST_FIELD = 3
    NEXT_FIELD = 4
    """The one after the operands."""


class _Form(NamedTuple):
    op: int
    skipped: int = 0
    """Fields before the first operand."""
    least: int = 0
    most: int = 0
    """Of operands."""
    result: int = Result.VOID
    untyped: int = ALL
    """An instruction's forward reference is followed by its type, except at this position."""
    step: int = 1
    """From one operand of a constant, or of a phi, to the next."""


ROLE, OP, SKIPPED, LEAST, MOST, RESULT, UNTYPED, STEP, FORM_SIZE = range(9)

_CONSTANTS = {
    **dict.fromkeys((2, 4, 5), _Form(Op.INTEGER)),  # null, integer, wide integer
    # undef, float, string, C string, block address, data, poison, inline assembly
    **dict.fromkeys((3, 6, 8, 9, 21, 22, 26, 30), _Form(Op.OTHER_CONSTANT)),
    7: _Form(Op.AGGREGATE, 0, 0, ALL),
    10: _Form(Op.BINARY, 1, 2, 2),
    11: _Form(Op.CAST, 2, 1, 1),
    14: _Form(Op.MIX, 1, 2, 2, step=2),  # extractelement
    **dict.fromkeys((15, 16), _Form(Op.MIX, 0, 2, 2)),  # insertelement, shufflevector
    19: _Form(Op.MIX, 1, 2, 2),  # shufflevector to another length
    **dict.fromkeys((27, 29), _Form(Op.CAST, 1, 1, 1)),  # dso_local_equivalent, no_cfi
    31: _Form(Op.ADDRESS, 6, 1, ALL, step=2),  # with inrange
    32: _Form(Op.ADDRESS, 3, 1, ALL, step=2),
    **dict.fromkeys((33, 34), _Form(Op.CAST, 0, 1, 1)),  # ptrauth
}
_INSTRUCTIONS = {
    Instruction.BINARY: _Form(Op.BINARY, 0, 2, 2, Result.FIRST_OPERAND, untyped=1),
    Instruction.CAST: _Form(Op.CAST, 0, 1, 1, Result.NEXT_FIELD),
    Instruction.EXTRACT_ELEMENT: _Form(Op.MIX, 0, 2, 2),
    Instruction.INSERT_ELEMENT: _Form(Op.MIX, 0, 3, 3, Result.FIRST_OPERAND, untyped=1),
    Instruction.SHUFFLE: _Form(Op.MIX, 0, 3, 3, untyped=1),
    Instruction.PHI: _Form(Op.PHI, 1, 0, ALL, Result.FIRST_FIELD, step=2),
    Instruction.ALLOCA: _Form(Op.LOCAL, 2, 1, 1),
    Instruction.LOAD: _Form(Op.LOAD, 0, 1, 1, Result.NEXT_FIELD),
    Instruction.ATOMIC_LOAD: _Form(Op.LOAD, 0, 1, 1, Result.NEXT_FIELD),
    Instruction.NEXT_ARGUMENT: _Form(Op.NEXT_ARGUMENT, 1, 1, 1, Result.NEXT_FIELD, untyped=0),
    Instruction.EXTRACT: _Form(Op.EXTRACT, 0, 1, 1),
    Instruction.INSERT: _Form(Op.INSERT, 0, 2, 2, Result.FIRST_OPERAND),
    Instruction.COMPARE: _Form(Op.COMPARE, 0, 2, 2, untyped=1),
    Instruction.SELECT: _Form(Op.SELECT, 0, 3, 3, Result.FIRST_OPERAND, untyped=1),
    Instruction.CALL: _Form(Op.CALL, 3, 1, ALL),
    Instruction.FENCE: _Form(Op.FENCE),
    Instruction.ADDRESS: _Form(Op.ADDRESS, 2, 1, ALL, Result.FIRST_OPERAND),
    Instruction.STORE: _Form(Op.STORE, 0, 2, 2),
    Instruction.ATOMIC_STORE: _Form(Op.STORE, 0, 2, 2),
    Instruction.COMPARE_EXCHANGE: _Form(Op.COMPARE_EXCHANGE, 0, 3, 3, untyped=2),
    Instruction.LANDING_PAD: _Form(Op.MIX, result=Result.FIRST_FIELD),
    Instruction.NEGATE: _Form(Op.MIX, 0, 1, 1, Result.FIRST_OPERAND),
    Instruction.FREEZE: _Form(Op.CAST, 0, 1, 1, Result.FIRST_OPERAND),
    Instruction.EXCHANGE: _Form(Op.EXCHANGE, 0, 2, 2, Result.LAST_OPERAND),
}
_TERMINATORS = {
    Instruction.RETURN: _Form(Op.RETURN, 0, 0, 1),
    Instruction.BRANCH: _Form(Op.BRANCH, 2, 0, 1, untyped=0),
    Instruction.SWITCH: _Form(Op.BRANCH, 1, 1, 1, untyped=0),
    Instruction.INDIRECT_BRANCH: _Form(Op.BRANCH, 1, 1, 1, untyped=0),
    Instruction.UNREACHABLE: _Form(Op.BRANCH),
    Instruction.RESUME: _Form(Op.BRANCH, 0, 1, 1),
    Instruction.INVOKE: _Form(Op.CALL, 5, 1, ALL),
    Instruction.CALL_BRANCH: _Form(Op.CALL, 5, 1, ALL),
}
_OPERAND_BUNDLE = 55
_ANNOTATIONS = range(60, 67)
"""The users of block addresses, and the kinds of debug record."""


def _table() -> Bytes:
    table = np.zeros((TAG_COUNT, FORM_SIZE), np.uint8)
    for block in (Block.CONSTANTS, Block.FUNCTION):
        table[tag(block, 0) : tag(block, END), ROLE] = Role.UNKNOWN
    table[[Tag.SET_TYPE, Tag.BODY, Tag.LOCATION, Tag.LOCATION_AGAIN], ROLE] = Role.IGNORED
    table[[tag(Block.FUNCTION, code) for code in (_OPERAND_BUNDLE, *_ANNOTATIONS)], ROLE] = Role.IGNORED
    for code, form in _CONSTANTS.items():
        table[tag(Block.CONSTANTS, code)] = Role.CONSTANT, *form
    for code, form in (_INSTRUCTIONS | _TERMINATORS).items():
        table[tag(Block.FUNCTION, code)] = Role.TERMINATOR if code in _TERMINATORS else Role.INSTRUCTION, *form
    return table


FORMS = _table()
