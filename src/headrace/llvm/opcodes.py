"""LLVM's names for instructions and for the predicates of comparisons."""

import numpy as np

from headrace.llvm.bitcode.forms import FLOAT_BINARY, Instruction
from headrace.llvm.code import Values
from headrace.ops.arrays import Words
from headrace.relations.columns import Symbols

_UNKNOWN = "unknown"
_CASTS = "trunc zext sext fptoui fptosi uitofp sitofp fptrunc fpext ptrtoint inttoptr bitcast addrspacecast ptrtoaddr"
_INTEGER_ARITHMETIC = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor"
_FLOAT_ARITHMETIC = {0: "fadd", 1: "fsub", 2: "fmul", 4: "fdiv", 6: "frem"}
_FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true"
_INTEGER_PREDICATES = "eq ne ugt uge ult ule sgt sge slt sle"
_FIRST_INTEGER_PREDICATE = 32
_BY_RECORD = {
    Instruction.EXTRACT_ELEMENT: "extractelement",
    Instruction.INSERT_ELEMENT: "insertelement",
    Instruction.SHUFFLE: "shufflevector",
    Instruction.RETURN: "ret",
    Instruction.BRANCH: "br",
    Instruction.SWITCH: "switch",
    Instruction.INVOKE: "invoke",
    Instruction.UNREACHABLE: "unreachable",
    Instruction.PHI: "phi",
    Instruction.ALLOCA: "alloca",
    Instruction.LOAD: "load",
    Instruction.NEXT_ARGUMENT: "va_arg",
    Instruction.EXTRACT: "extractvalue",
    Instruction.INSERT: "insertvalue",
    Instruction.SELECT: "select",
    Instruction.INDIRECT_BRANCH: "indirectbr",
    Instruction.CALL: "call",
    Instruction.FENCE: "fence",
    Instruction.RESUME: "resume",
    Instruction.ATOMIC_LOAD: "load",
    Instruction.ADDRESS: "getelementptr",
    Instruction.STORE: "store",
    Instruction.ATOMIC_STORE: "store",
    Instruction.COMPARE_EXCHANGE: "cmpxchg",
    Instruction.LANDING_PAD: "landingpad",
    Instruction.NEGATE: "fneg",
    Instruction.CALL_BRANCH: "callbr",
    Instruction.FREEZE: "freeze",
    Instruction.EXCHANGE: "atomicrmw",
}
_CODES = 64
"""Each code of a record, and each `detail` that picks a name, is below this."""


def _names(known: dict[int, str]) -> list[str]:
    return [known.get(code, _UNKNOWN) for code in range(_CODES)]


_PREDICATES = _names(
    dict(enumerate(_FLOAT_PREDICATES.split())) | dict(enumerate(_INTEGER_PREDICATES.split(), _FIRST_INTEGER_PREDICATE))
)
_RECORD, _CAST, _INTEGER, _FLOAT, _COMPARISON = range(0, 5 * _CODES, _CODES)
"""Where each part of `_OPCODES` starts. The first goes by a record's code, and the others by `detail`."""
_OPCODES = [
    *_names({int(code): name for code, name in _BY_RECORD.items()}),
    *_names(dict(enumerate(_CASTS.split()))),
    *_names(dict(enumerate(_INTEGER_ARITHMETIC.split()))),
    *_names(_FLOAT_ARITHMETIC),
    *["fcmp" if code < _FIRST_INTEGER_PREDICATE else "icmp" for code in range(_CODES)],
]


def opcodes(values: Values, instructions: Words) -> Symbols:
    record = values.record_code[instructions]
    part = np.select(
        [record == each for each in (Instruction.CAST, Instruction.BINARY, FLOAT_BINARY, Instruction.COMPARE)],
        [_CAST, _INTEGER, _FLOAT, _COMPARISON],
        _RECORD,
    )
    code = np.where(part == _RECORD, record, values.detail[instructions])
    return Symbols((part + np.minimum(code, _CODES - 1)).astype(np.uint32), _OPCODES)


def predicates(values: Values, comparisons: Words) -> Symbols:
    return Symbols(np.minimum(values.detail[comparisons], _CODES - 1), _PREDICATES)
