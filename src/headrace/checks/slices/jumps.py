"""Tells the jumps that a programmer wrote from those that only join the parts of an `if` or a loop.

Bitcode has the same instruction for both, so this looks at the source where there is any.
"""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headrace.checks.slices.source_lines import read_source
from headrace.llvm.code import Code, Op, Values
from headrace.llvm.symbols import spellings
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import count_in, distinct_values

_TOKEN = re.compile(rb"\s*(?:(?P<keyword>(?:break|continue|goto|return)\b)|(?P<macro>[A-Za-z_]\w*)|(?P<brace>}))")
_KEYWORDS = ("if", "else", "for", "while", "do", "switch", "case", "default")


def written_jumps(code: Code) -> Words:
    """The unconditional branches of `break`, `continue`, `goto` and `return`, and of macros that may hold one."""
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
    is_likely = (
        skips_code & (token != "brace") & ((token == "macro") | (token == "no source") | is_alone_on_line | sets_result)
    )
    jumps: Words = rows[(token == "keyword") | is_likely]
    return jumps


def is_result_slot(values: Values, rows: Words) -> Mask:
    """A function with several `return`s keeps its result in a local without a name, and then jumps to a shared one."""
    is_slot: Mask = (values.op[rows] == Op.LOCAL) & (values.name[rows] == NONE)
    return is_slot


def _tokens_at(code: Code, rows: Words) -> NDArray[np.object_]:
    """What the source has at the place of each row: a group of `_TOKEN`, "no source", or None."""
    values, tokens = code.values, np.full(len(rows), None)
    texts = {file: read_source(Path(code.files[file])) for file in distinct_values(values.file[rows]).tolist()}
    # A statement that starts with a function's or a variable's name, or with a keyword, is no macro.
    named = where(values.name != NONE)
    declared = set(zip(values.function[named].tolist(), map(code.names.__getitem__, values.name[named]), strict=True))
    declared.update((NONE, name) for name in (*_KEYWORDS, *(spellings(each)[-1] for each in code.functions.symbols)))
    columns = (column[rows].tolist() for column in (values.function, values.file, values.line, values.column))
    for index, (function, file, line, column) in enumerate(zip(*columns, strict=True)):
        if line > len(texts[file]):
            tokens[index] = "no source"
        elif found := _TOKEN.match(texts[file][line - 1], max(column - 1, 0)):
            name = (found["macro"] or b"").decode()
            tokens[index] = None if {(function, name), (NONE, name)} & declared else found.lastgroup
    return tokens
