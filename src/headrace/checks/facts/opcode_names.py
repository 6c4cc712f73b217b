"""LLVM's spellings of instructions and of the predicates of comparisons, as columns."""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np

from headrace.llvm.code import Values
from headrace.llvm.opcodes import Binary, Cast, Opcode, Predicate
from headrace.ops.arrays import Words
from headrace.relations.columns import Symbols

_CODES = 64
"""Each code that has a name is below this."""
_FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true"
_FLOAT_BINARY = {Binary.ADD: "fadd", Binary.SUB: "fsub", Binary.MUL: "fmul", Binary.SDIV: "fdiv", Binary.SREM: "frem"}


def _spelt(members: Iterable[IntEnum]) -> dict[int, str]:
    return {each: each.name.lower().removeprefix("atomic_") for each in members}


def _padded(names: dict[int, str]) -> list[str]:
    return [names.get(code, "unknown") for code in range(_CODES)]


PREDICATES = _padded(dict(enumerate(_FLOAT_PREDICATES.split())) | _spelt(Predicate))
_NAMED_BY_DETAIL = {
    Opcode.CAST: _padded(_spelt(Cast)),
    Opcode.BINARY: _padded(_spelt(Binary)),
    Opcode.FLOAT_BINARY: _padded(dict(_FLOAT_BINARY.items())),
    Opcode.COMPARE: ["fcmp" if code < Predicate.EQ else "icmp" for code in range(_CODES)],
}
_PLAIN_OPCODES = _padded(_spelt(set(Opcode) - set(_NAMED_BY_DETAIL)))
OPCODES = frozenset(_PLAIN_OPCODES).union(*_NAMED_BY_DETAIL.values())


def opcode_names(values: Values, instructions: Words) -> Symbols:
    opcode = values.opcode[instructions]
    codes, texts = opcode.astype(np.uint32), list(_PLAIN_OPCODES)
    for each, names in _NAMED_BY_DETAIL.items():
        chosen = opcode == each
        codes[chosen] = len(texts) + np.minimum(values.detail[instructions[chosen]], _CODES - 1)
        texts += names
    return Symbols(codes, texts)


def predicate_names(values: Values, comparisons: Words) -> Symbols:
    return Symbols(np.minimum(values.predicate(comparisons), _CODES - 1), PREDICATES)
