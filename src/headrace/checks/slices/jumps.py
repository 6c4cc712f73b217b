"""Tells the jumps that a programmer wrote from those that only join the parts of an `if` or a loop.

Bitcode has the same instruction for both, so this looks at the source where there is any.
"""

import re
from pathlib import Path

import numpy as np

from headrace.llvm.code import Code, Op
from headrace.ops.arrays import NONE, Words, mask_of, where
from headrace.ops.relations import count_in

_KEYWORD = re.compile(rb"(?:break|continue|goto|return)\b")
_MACRO = re.compile(rb"[A-Z][A-Z0-9_]+\b")


def written_jumps(code: Code) -> Words:
    """The unconditional branches of `break`, `continue`, `goto` and `return`, and of macros that stand for one."""
    values, (source, target) = code.values, code.block_edges
    placed = where((values.block != NONE) & (values.line != 0) & (values.file != NONE))
    rows = placed[(values.op[placed] == Op.BRANCH) & (values.operands.counts[placed] == 0)]
    following = np.full(int(code.functions.block_starts[-1]), NONE, np.uint32)
    following[source] = target
    rows = rows[following[values.block[rows]] != NONE]

    is_keyword, is_macro, is_brace = np.zeros((3, len(rows)), np.bool_)
    texts = [
        _lines(Path(path)) if is_used else []
        for path, is_used in zip(code.files, mask_of(values.file[rows], len(code.files)), strict=True)
    ]
    places = zip(*(column[rows].tolist() for column in (values.file, values.line, values.column)), strict=True)
    for index, (file, line, column) in enumerate(places):
        if line <= len(texts[file]):
            text = texts[file][line - 1]
            text = text[column - 1 :] if column else text.lstrip()
            is_keyword[index], is_macro[index] = bool(_KEYWORD.match(text)), bool(_MACRO.match(text))
            is_brace[index] = text.startswith(b"}")

    # Without a keyword: it skips some code, and is in a macro, is all that its line does, or has just set the result.
    skips = following[values.block[rows]] != values.block[rows] + 1
    is_alone = count_in(np.stack([values.file[placed], values.line[placed]]), values.file[rows], values.line[rows]) == 1
    has_result = (values.op[rows - 1] == Op.STORE) & (values.line[rows - 1] == values.line[rows])
    slots = values.operand(rows[has_result] - 1, 0)
    has_result[has_result] = (values.op[slots] == Op.LOCAL) & (values.name[slots] == NONE)
    jumps: Words = rows[is_keyword | skips & ~is_brace & (is_macro | is_alone | has_result)]
    return jumps


def _lines(path: Path) -> list[bytes]:
    try:
        # Debug information may name a pipe or a terminal, and reading those would hang.
        return path.read_bytes().splitlines() if path.is_file() else []
    except OSError:
        return []
