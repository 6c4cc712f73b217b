"""The program in the source's terms: names, files and lines."""

import os
from collections import defaultdict
from collections.abc import Callable, Container
from functools import cached_property
from typing import NamedTuple

import numpy as np

from headrace.llvm.code import Code
from headrace.llvm.functions import Function, find_functions
from headrace.llvm.mangling import Language, source_name
from headrace.llvm.symbols import is_intrinsic, readable, spellings
from headrace.ops.arrays import NONE, Mask, Words, lookup, where

Place = tuple[str | None, int | None, int | None]


class Provenance(NamedTuple):
    """Where the functions of a specialised program come from. The arrays have an element for each."""

    original: Words
    """The one that stands for it and for all other copies of the same function."""
    made_for: Words
    """Of a copy, the call that it was made for, or that leads to it. Else `NONE`."""
    is_dependency: Mask
    dropped: list[str]
    """The symbols of the dependencies' functions that nothing leads to."""


class Listing:
    def __init__(
        self, code: Code, provenance: Provenance | None = None, is_in_libc: Callable[[str], bool] = lambda _: False
    ) -> None:
        self.code, self._is_in_libc, every = code, is_in_libc, np.arange(len(code.functions), dtype=np.uint32)
        self.provenance = provenance or Provenance(every, np.full_like(every, NONE), every != every, [])
        self.files = [os.path.relpath(path) for path in code.files]
        is_listed = np.array([not is_intrinsic(each) for each in code.functions.symbols], np.bool_)
        self.listed = where(is_listed & (self.provenance.original == every))
        """The functions that users see, which leaves out intrinsics and copies."""
        ids = np.full_like(every, NONE)
        ids[self.listed] = np.arange(len(self.listed))
        self.function_ids: Words = ids[self.provenance.original]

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
        return None if name == NONE else readable(self.code.names[name])

    @cached_property
    def functions(self) -> list[Function]:
        functions, rows = self.code.functions, self.code.functions.value[self.listed]
        symbols = [functions.symbols[each] for each in self.listed.tolist()]
        names, overloads = list(map(source_name, symbols)), defaultdict(set)
        for name in filter(None, names):
            overloads[name.text].add(name.parameters)
        texts = (
            name.text + name.parameters * (len(overloads[name.text]) > 1) if name else self.name(row) or symbol
            for name, row, symbol in zip(names, rows.tolist(), symbols, strict=True)
        )
        columns = (
            each[self.listed].tolist() for each in (~functions.is_defined, functions.language, functions.is_library)
        )
        facts, titles = zip(texts, self.places(rows), symbols, *columns, strict=True), [each.title for each in Language]
        return [
            Function(
                number,
                text,
                file,
                line,
                is_external,
                symbol,
                titles[language],
                is_library or (is_external and not language and self._is_in_libc(symbol)),
            )
            for number, (text, (file, line, _), symbol, is_external, language, is_library) in enumerate(facts)
        ]

    def function_name(self, function: int) -> str:
        return self.functions[int(self.function_ids[function])].name

    def short_name(self, function: int) -> str:
        """A function of a standard library goes without its template or generic arguments, which can fill a screen."""
        functions = self.code.functions
        name = source_name(functions.symbols[function]) if functions.is_library[function] else None
        return name.paths[0].partition("(std::")[0].lstrip("&") if name else self.function_name(function)

    def source_names(self, library: Container[str]) -> list[str]:
        """For each function of `Code`, the name that the source is likely to call it by.

        A declaration loses its decorations if that leaves a name in `library`. `llvm.memcpy.p0.p0.i64` is `memcpy`.
        """
        functions, names = self.code.functions, []
        for function, symbol in enumerate(functions.symbols):
            if is_intrinsic(symbol):
                names.append(symbol.split(".")[1])
            elif source_name(symbol):
                names.append(self.function_name(function))
            elif functions.is_defined[function]:
                names.append((self.name(functions.value[function]) or symbol).partition(".inline")[0])
            else:
                names.append(plain if (plain := spellings(symbol)[-1]) in library else symbol)
        return names

    def find(self, name: str) -> Words:
        """The numbers in `Code` of the function `name` or `file.c:name`."""
        return self.listed[[each.id for each in find_functions(self.functions, name)]]
