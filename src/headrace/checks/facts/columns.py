"""The columns that several relations share. An id is a row of `Code.values`, so a function's id is its address."""

from collections.abc import Sequence

import numpy as np

from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, where
from headrace.relations.columns import Column, Symbols

Columns = Sequence[Column]


def instructions(program: AnalysedProgram) -> Words:
    return where(program.values.block != NONE)


def function_of(program: AnalysedProgram, rows: Words) -> Words:
    return program.code.functions.value[program.values.function[rows]]


def files_of(program: AnalysedProgram, rows: Words) -> Symbols:
    """The empty text stands for no file."""
    files = program.listing.files
    return Symbols(np.minimum(program.values.file[rows], len(files)), [*files, ""])


def lines_of(program: AnalysedProgram, rows: Words) -> Words:
    return as_numbers(program.values.line[rows])


def as_numbers(column: Words) -> Words:
    """Within the range of `number`. Only a `#line` directive or damage gives a line or column past it."""
    return np.minimum(column, np.iinfo(np.int32).max)
