"""Facts about a program's code that the JSON lacks. Headrace reads it, as LLVM 19 cannot read rustc's bitcode."""

import os
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import headrace
from benchmarks.c_commands import WARM_CACHE
from benchmarks.project_graphs import Position, name_of
from headrace.c.program import unwrap
from headrace.llvm.code import Op
from headrace.ops.arrays import NONE, mask_of, where


@dataclass(frozen=True)
class LoadedCode:
    instructions: int
    """In the functions that the call graph lists, so without the analysis's own copies."""
    table_calls: set[Position]
    """The calls of a pointer that is loaded from memory that never changes. In Rust those are the `dyn` calls."""


def load_code(path: Path, main: str | None = None) -> LoadedCode:
    with patch.dict(os.environ, HEADRACE_CACHE_DIR=str(WARM_CACHE)):
        listing = unwrap(headrace.load(path, main=main)).listing
    values, symbols = listing.code.values, listing.code.functions.symbols
    instructions = where(values.block != NONE)
    instructions = instructions[mask_of(listing.listed, len(symbols))[values.function[instructions]]]
    calls = instructions[values.op[instructions] == Op.CALL]
    calls = calls[values.is_invariant()[values.operand(calls, 0)]]
    columns = (each[calls].tolist() for each in (values.function, values.line, values.column))
    positions = {(name_of(symbols[caller]), line, column) for caller, line, column in zip(*columns, strict=True)}
    return LoadedCode(len(instructions), positions)
