"""Where each record of a constant or an instruction keeps its operands, as a table that kernels look tags up in."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from headrace.llvm.bitcode.records import END, TAG_COUNT, Block, Tag, tag
from headrace.llvm.code import Bytes, Op
from headrace.llvm.opcodes import Opcode

ALL = 255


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
    Opcode.BINARY: _Form(Op.BINARY, 0, 2, 2, Result.FIRST_OPERAND, untyped=1),
    Opcode.CAST: _Form(Op.CAST, 0, 1, 1, Result.NEXT_FIELD),
    Opcode.EXTRACTELEMENT: _Form(Op.MIX, 0, 2, 2),
    Opcode.INSERTELEMENT: _Form(Op.MIX, 0, 3, 3, Result.FIRST_OPERAND, untyped=1),
    Opcode.SHUFFLEVECTOR: _Form(Op.MIX, 0, 3, 3, untyped=1),
    Opcode.PHI: _Form(Op.PHI, 1, 0, ALL, Result.FIRST_FIELD, step=2),
    Opcode.ALLOCA: _Form(Op.LOCAL, 2, 1, 1),
    Opcode.LOAD: _Form(Op.LOAD, 0, 1, 1, Result.NEXT_FIELD),
    Opcode.ATOMIC_LOAD: _Form(Op.LOAD, 0, 1, 1, Result.NEXT_FIELD),
    Opcode.VA_ARG: _Form(Op.NEXT_ARGUMENT, 1, 1, 1, Result.NEXT_FIELD, untyped=0),
    Opcode.EXTRACTVALUE: _Form(Op.EXTRACT, 0, 1, 1),
    Opcode.INSERTVALUE: _Form(Op.INSERT, 0, 2, 2, Result.FIRST_OPERAND),
    Opcode.COMPARE: _Form(Op.COMPARE, 0, 2, 2, untyped=1),
    Opcode.SELECT: _Form(Op.SELECT, 0, 3, 3, Result.FIRST_OPERAND, untyped=1),
    Opcode.CALL: _Form(Op.CALL, 3, 1, ALL),
    Opcode.FENCE: _Form(Op.FENCE),
    Opcode.GETELEMENTPTR: _Form(Op.ADDRESS, 2, 1, ALL, Result.FIRST_OPERAND),
    Opcode.STORE: _Form(Op.STORE, 0, 2, 2),
    Opcode.ATOMIC_STORE: _Form(Op.STORE, 0, 2, 2),
    Opcode.CMPXCHG: _Form(Op.COMPARE_EXCHANGE, 0, 3, 3, untyped=2),
    Opcode.LANDINGPAD: _Form(Op.MIX, result=Result.FIRST_FIELD),
    Opcode.FNEG: _Form(Op.MIX, 0, 1, 1, Result.FIRST_OPERAND),
    Opcode.FREEZE: _Form(Op.CAST, 0, 1, 1, Result.FIRST_OPERAND),
    Opcode.ATOMICRMW: _Form(Op.EXCHANGE, 0, 2, 2, Result.LAST_OPERAND),
}
_TERMINATORS = {
    Opcode.RET: _Form(Op.RETURN, 0, 0, 1),
    Opcode.BR: _Form(Op.BRANCH, 2, 0, 1, untyped=0),
    Opcode.SWITCH: _Form(Op.BRANCH, 1, 1, 1, untyped=0),
    Opcode.INDIRECTBR: _Form(Op.BRANCH, 1, 1, 1, untyped=0),
    Opcode.UNREACHABLE: _Form(Op.BRANCH),
    Opcode.RESUME: _Form(Op.BRANCH, 0, 1, 1),
    Opcode.INVOKE: _Form(Op.CALL, 5, 1, ALL),
    Opcode.CALLBR: _Form(Op.CALL, 5, 1, ALL),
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
