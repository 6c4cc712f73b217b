"""Facts of functions and calls."""

import re
from collections.abc import Collection
from itertools import chain

import numpy as np

from headrace.checks.facts.columns import Columns, files_of, lines_of
from headrace.llvm.code import Op
from headrace.llvm.mangling import Language, SourceName, source_name
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, where
from headrace.relations.columns import Symbols

_MODULES = re.compile(r"::([a-z_]\w*::)*")
_LIBRARY_INTRINSICS = ("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")
"""The compiler turns calls of these library functions into intrinsics, and copies structs with them."""


def function(program: AnalysedProgram) -> Columns:
    functions, rows = _listed(program)
    return rows, Symbols(functions, program.function_names), files_of(program, rows), lines_of(program, rows)


def linker_name(program: AnalysedProgram) -> Columns:
    functions, rows = _listed(program)
    return rows, Symbols(functions, program.code.functions.symbols)


def function_path(program: AnalysedProgram) -> Columns:
    functions, rows = _listed(program)
    names = [source_name(program.code.functions.symbols[each]) for each in functions.tolist()]
    paths = [
        _with_short_paths(name) if name else [program.function_names[each]]
        for each, name in zip(functions, names, strict=True)
    ]
    texts = list(chain.from_iterable(paths))
    return rows.repeat(list(map(len, paths))), Symbols(np.arange(len(texts), dtype=np.uint32), texts)


def _with_short_paths(name: SourceName) -> list[str]:
    """A crate often exports an item from its root, and not from the module that defines it."""
    short = (_MODULES.sub("::", each, count=1) for each in name.paths if name.language is Language.RUST)
    return list(dict.fromkeys([*name.paths, *short]))


def language(program: AnalysedProgram) -> Columns:
    functions, rows = _listed(program)
    return rows, Symbols(
        program.code.functions.language[functions].astype(np.uint32), [each.title for each in Language]
    )


def library(program: AnalysedProgram) -> Columns:
    functions = where(program.code.functions.is_library)
    names = list(map(program.listing.short_name, functions.tolist()))
    return program.code.functions.value[functions], Symbols(np.arange(len(names), dtype=np.uint32), names)


def defined(program: AnalysedProgram) -> Columns:
    return [program.code.functions.value[program.code.functions.is_defined]]


def entry(program: AnalysedProgram) -> Columns:
    return [program.code.functions.value[np.concatenate([program.entries.main, program.entries.exported])]]


def argument(program: AnalysedProgram) -> Columns:
    uses = program.uses
    slots = where((uses.user_op == Op.CALL) & ~uses.is_first)
    return uses.user[slots], uses.position[slots] - 1, uses.used[slots]


def direct_call(program: AnalysedProgram) -> Columns:
    return _with_ids(program, *program.values.direct_calls())


def intrinsic(program: AnalysedProgram) -> Columns:
    calls, callees = program.values.direct_calls()
    is_intrinsic = program.listing.function_ids[callees] == NONE
    return calls[is_intrinsic], Symbols(callees[is_intrinsic], program.code.functions.symbols)


def call_target(program: AnalysedProgram) -> Columns:
    edges = program.calls.edges()
    return _with_ids(program, program.calls.row[edges.site], edges.callee)


def callback(program: AnalysedProgram) -> Columns:
    edges = program.calls.edges(program.calls.via != NONE)
    return _with_ids(program, program.calls.row[edges.site], edges.callee)


def calls_of(program: AnalysedProgram, names: Collection[str], least_arguments: int) -> Words:
    """The direct calls of the functions with these names, less those with too few arguments."""
    calls, callees = program.values.direct_calls()
    is_named = np.array([name in names for name in program.function_names], np.bool_)
    calls = calls[is_named[callees]]
    return calls.compress(program.values.argument(calls, least_arguments - 1) != NONE)


def _function_ids(program: AnalysedProgram) -> Words:
    """For each function of `Code`, its id. An intrinsic has that of its library function, or `NONE`."""
    functions, names = program.code.functions, program.function_names
    ids = functions.value.copy()
    declared = {names[each]: ids[each] for each in program.listing.listed if not functions.is_defined[each]}
    for each in where(program.listing.function_ids == NONE).tolist():
        is_library = functions.symbols[each].startswith(_LIBRARY_INTRINSICS)
        ids[each] = declared.setdefault(names[each], ids[each]) if is_library else NONE
    return ids


def _listed(program: AnalysedProgram) -> tuple[Words, Words]:
    """The functions that have an id of their own, and those ids."""
    functions = where(program.cached(_function_ids) == program.code.functions.value)
    return functions, program.cached(_function_ids)[functions]


def _with_ids(program: AnalysedProgram, calls: Words, callees: Words) -> Columns:
    """A library function that is itself called through a pointer makes its callbacks at no instruction."""
    ids = program.cached(_function_ids)[callees]
    is_kept = (calls != NONE) & (ids != NONE)
    return calls[is_kept], ids[is_kept]
