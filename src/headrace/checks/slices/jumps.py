"""Tells the jumps that a programmer wrote from those that only join the parts of an `if` or a loop.

Bitcode has the same instruction for both, so this looks at the source where there is any.
"""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.code import Code, Op, Values
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import count_in, distinct_values

_TOKEN = re.compile(rb"(?P<keyword>(?:break|continue|goto|return)\b)|(?P<macro>[A-Z][A-Z0-9_]+\b)|(?P<brace>})")


def written_jumps(code: Code) -> Words:
    """The unconditional branches of `break`, `continue`, `goto` and `return`, and of macros that stand for one."""
    values, (source, target) = code.values, code.block_edges
    successor = np.full(int(code.functions.block_starts[-1]), NONE, np.uint32)
    successor[source] = target
    placed = where((values.block != NONE) & (values.line != 0) & (values.file != NONE))
    rows = placed[(values.op[placed] == Op.BRANCH) & (values.operands.counts[placed] == 0)]
    rows = rows[successor[values.block[rows]] != NONE]

    # With no keyword to go by, a jump must skip some code, and show one more sign.
    token, skips_code = _tokens_at(code, rows), successor[values.block[rows]] != values.block[rows] + 1
    lines = values.file[placed], values.line[placed]
    is_alone_on_line = count_in(lines, values.file[rows], values.line[rows]) == 1
    sets_result = (values.op[rows - 1] == Op.STORE) & (values.line[rows - 1] == values.line[rows])
    sets_result[sets_result] = is_result_slot(values, values.address(rows[sets_result] - 1))
    is_likely = skips_code & (token != "brace") & ((token == "macro") | is_alone_on_line | sets_result)
    jumps: Words = rows[(token == "keyword") | is_likely]
    return jumps


def is_result_slot(values: Values, rows: Words) -> Mask:
    """A function with several `return`s keeps its result in a local without a name, and then jumps to a shared one."""
    is_slot: Mask = (values.op[rows] == Op.LOCAL) & (values.name[rows] == NONE)
    return is_slot


def _tokens_at(code: Code, rows: Words) -> NDArray[np.object_]:
    """The group of `_TOKEN` that the source matches at the place of each row, or None."""
    values, tokens = code.values, np.full(len(rows), None)
    texts = {file: _lines(Path(code.files[file])) for file in distinct_values(values.file[rows]).tolist()}
    places = zip(*(column[rows].tolist() for column in (values.file, values.line, values.column)), strict=True)
    for index, (file, line, column) in enumerate(places):
        text = texts[file][line - 1] if line <= len(texts[file]) else b""
        if found := _TOKEN.match(text, column - 1) if column else _TOKEN.match(text.lstrip()):
            tokens[index] = found.lastgroup
    return tokens


def _lines(path: Path) -> list[bytes]:
    try:
        # Debug information may name a pipe or a terminal, and reading those would hang.
        return path.read_bytes().splitlines() if path.is_file() else []
    except OSError:
        return []
