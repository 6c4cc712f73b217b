"""Where each record of a constant or an instruction keeps its operands, as a table that kernels look tags up in."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.llvm.bitcode.records import END, TAG_COUNT, Block, Tag, tag
from headrace.llvm.code import Op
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


@hr.record
class Form:
    role: hr.u8
    op: hr.u8
    skipped: hr.u8
    """Fields before the first operand."""
    least: hr.u8
    most: hr.u8
    """Of operands."""
    result: hr.u8
    untyped: hr.u8
    """An instruction's forward reference is followed by its type, except at this position."""
    step: hr.u8
    """From one operand of a constant, or of a phi, to the next."""


def _form(
    op: Op, skipped: int = 0, least: int = 0, most: int = 0, result: int = 0, *, untyped: int = ALL, step: int = 1
) -> tuple[int, ...]:
    return op, skipped, least, most, result, untyped, step


_CONSTANTS = {
    **dict.fromkeys((2, 4, 5), _form(Op.INTEGER)),  # null, integer, wide integer
    # undef, float, string, C string, block address, data, poison, inline assembly
    **dict.fromkeys((3, 6, 8, 9, 21, 22, 26, 30), _form(Op.OTHER_CONSTANT)),
    7: _form(Op.AGGREGATE, 0, 0, ALL),
    10: _form(Op.BINARY, 1, 2, 2),
    11: _form(Op.CAST, 2, 1, 1),
    14: _form(Op.MIX, 1, 2, 2, step=2),  # extractelement
    **dict.fromkeys((15, 16), _form(Op.MIX, 0, 2, 2)),  # insertelement, shufflevector
    19: _form(Op.MIX, 1, 2, 2),  # shufflevector to another length
    **dict.fromkeys((27, 29), _form(Op.CAST, 1, 1, 1)),  # dso_local_equivalent, no_cfi
    31: _form(Op.ADDRESS, 6, 1, ALL, step=2),  # with inrange
    32: _form(Op.ADDRESS, 3, 1, ALL, step=2),
    **dict.fromkeys((33, 34), _form(Op.CAST, 0, 1, 1)),  # ptrauth
}
_INSTRUCTIONS = {
    Opcode.BINARY: _form(Op.BINARY, 0, 2, 2, Result.FIRST_OPERAND, untyped=1),
    Opcode.CAST: _form(Op.CAST, 0, 1, 1, Result.NEXT_FIELD),
    Opcode.EXTRACTELEMENT: _form(Op.MIX, 0, 2, 2),
    Opcode.INSERTELEMENT: _form(Op.MIX, 0, 3, 3, Result.FIRST_OPERAND, untyped=1),
    Opcode.SHUFFLEVECTOR: _form(Op.MIX, 0, 3, 3, untyped=1),
    Opcode.PHI: _form(Op.PHI, 1, 0, ALL, Result.FIRST_FIELD, step=2),
    Opcode.ALLOCA: _form(Op.LOCAL, 2, 1, 1),
    Opcode.LOAD: _form(Op.LOAD, 0, 1, 1, Result.NEXT_FIELD),
    Opcode.ATOMIC_LOAD: _form(Op.LOAD, 0, 1, 1, Result.NEXT_FIELD),
    Opcode.VA_ARG: _form(Op.NEXT_ARGUMENT, 1, 1, 1, Result.NEXT_FIELD, untyped=0),
    Opcode.EXTRACTVALUE: _form(Op.EXTRACT, 0, 1, 1),
    Opcode.INSERTVALUE: _form(Op.INSERT, 0, 2, 2, Result.FIRST_OPERAND),
    Opcode.COMPARE: _form(Op.COMPARE, 0, 2, 2, untyped=1),
    Opcode.SELECT: _form(Op.SELECT, 0, 3, 3, Result.FIRST_OPERAND, untyped=1),
    Opcode.CALL: _form(Op.CALL, 3, 1, ALL),
    Opcode.FENCE: _form(Op.FENCE),
    Opcode.GETELEMENTPTR: _form(Op.ADDRESS, 2, 1, ALL, Result.FIRST_OPERAND),
    Opcode.STORE: _form(Op.STORE, 0, 2, 2),
    Opcode.ATOMIC_STORE: _form(Op.STORE, 0, 2, 2),
    Opcode.CMPXCHG: _form(Op.COMPARE_EXCHANGE, 0, 3, 3, untyped=2),
    Opcode.LANDINGPAD: _form(Op.MIX, result=Result.FIRST_FIELD),
    Opcode.FNEG: _form(Op.MIX, 0, 1, 1, Result.FIRST_OPERAND),
    Opcode.FREEZE: _form(Op.CAST, 0, 1, 1, Result.FIRST_OPERAND),
    Opcode.ATOMICRMW: _form(Op.EXCHANGE, 0, 2, 2, Result.LAST_OPERAND),
}
_TERMINATORS = {
    Opcode.RET: _form(Op.RETURN, 0, 0, 1),
    Opcode.BR: _form(Op.BRANCH, 2, 0, 1, untyped=0),
    Opcode.SWITCH: _form(Op.BRANCH, 1, 1, 1, untyped=0),
    Opcode.INDIRECTBR: _form(Op.BRANCH, 1, 1, 1, untyped=0),
    Opcode.UNREACHABLE: _form(Op.BRANCH),
    Opcode.RESUME: _form(Op.BRANCH, 0, 1, 1),
    Opcode.INVOKE: _form(Op.CALL, 5, 1, ALL),
    Opcode.CALLBR: _form(Op.CALL, 5, 1, ALL),
}
_OPERAND_BUNDLE = 55
_ANNOTATIONS = range(60, 67)
"""The users of block addresses, and the kinds of debug record."""


def _table() -> NDArray[Any]:
    table = np.zeros(TAG_COUNT, Form)
    for block in (Block.CONSTANTS, Block.FUNCTION):
        table["role"][tag(block, 0) : tag(block, END)] = Role.UNKNOWN
    table["role"][[Tag.SET_TYPE, Tag.BODY, Tag.LOCATION, Tag.LOCATION_AGAIN]] = Role.IGNORED
    table["role"][[tag(Block.FUNCTION, code) for code in (_OPERAND_BUNDLE, *_ANNOTATIONS)]] = Role.IGNORED
    for code, form in _CONSTANTS.items():
        table[tag(Block.CONSTANTS, code)] = Role.CONSTANT, *form
    for code, form in (_INSTRUCTIONS | _TERMINATORS).items():
        table[tag(Block.FUNCTION, code)] = Role.TERMINATOR if code in _TERMINATORS else Role.INSTRUCTION, *form
    return table


FORMS = _table()
