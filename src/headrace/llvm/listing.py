"""The program in the source's terms: names, files and lines."""

import os
from collections.abc import Container
from functools import cached_property

import numpy as np

from headrace.llvm.code import Code
from headrace.llvm.functions import Function, find_functions
from headrace.llvm.symbols import is_intrinsic, spellings
from headrace.ops.arrays import NONE, Words, lookup, where

Place = tuple[str | None, int | None, int | None]


class Listing:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.files = [os.path.relpath(path) for path in code.files]
        self.listed = where(np.array([not is_intrinsic(each) for each in code.functions.symbols], np.bool_))
        """The functions that users see, which leaves out intrinsics."""
        self.function_ids = np.full(len(code.functions), NONE, np.uint32)
        self.function_ids[self.listed] = np.arange(len(self.listed))

    def places(self, rows: Words) -> list[Place]:
        """File, line and column, as far as they are known. A row may be `NONE`."""
        values = self.code.values
        columns = lookup(values.file, rows, NONE), lookup(values.line, rows, 0), lookup(values.column, rows, 0)
        return [
            (None, None, None) if file == NONE else (self.files[file], line or None, column or None)
            for file, line, column in zip(*(each.tolist() for each in columns), strict=True)
        ]

    def place(self, row: int) -> Place:
        return self.places(np.array([row], np.uint32))[0]

    def name(self, row: int) -> str | None:
        name = self.code.values.name[row]
        return None if name == NONE else self.code.names[name]

    @cached_property
    def functions(self) -> list[Function]:
        functions = self.code.functions
        rows = functions.value[self.listed]
        facts = zip(self.listed.tolist(), rows.tolist(), self.places(rows), strict=True)
        return [
            Function(number, self.name(row) or functions.symbols[each], file, line, not functions.is_defined[each])
            for number, (each, row, (file, line, _)) in enumerate(facts)
        ]

    def function_name(self, function: int) -> str:
        return self.functions[int(self.function_ids[function])].name

    def source_names(self, library: Container[str]) -> list[str]:
        """For each function of `Code`, the name that the source is likely to call it by.

        A declaration loses its decorations if that leaves a name in `library`. `llvm.memcpy.p0.p0.i64` is `memcpy`.
        """
        functions, names = self.code.functions, []
        for function, symbol in enumerate(functions.symbols):
            if is_intrinsic(symbol):
                names.append(symbol.split(".")[1])
            elif functions.is_defined[function]:
                names.append((self.name(functions.value[function]) or symbol).partition(".inline")[0])
            else:
                names.append(plain if (plain := spellings(symbol)[-1]) in library else symbol)
        return names

    def find(self, name: str) -> Words:
        """The numbers in `Code` of the function `name` or `file.c:name`."""
        return self.listed[[each.id for each in find_functions(self.functions, name)]]
