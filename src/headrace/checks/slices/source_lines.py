"""The source lines of a program, numbered in the order in which results list them."""

import os
from pathlib import Path

import numpy as np

from headrace.checks.slices.line import Line
from headrace.errors import InputError
from headrace.files import ends_with
from headrace.llvm.listing import Listing
from headrace.llvm.mangling import is_standard_file
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, lookup, where
from headrace.ops.relations import number_rows

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".rs")


class SourceLines:
    """Only lines that have an instruction or a declaration are numbered, and none of a standard library."""

    def __init__(self, program: AnalysedProgram) -> None:
        self._listing, values = program.listing, program.values
        self._paths = sorted(set(self._listing.files))
        self._rank = {path: rank for rank, path in enumerate(self._paths)}
        is_own = np.array([not is_standard_file(each) for each in program.code.files], np.bool_)
        rows = where((values.line != 0) & lookup(is_own, values.file, False))
        ranks = np.array([self._rank[path] for path in self._listing.files], np.uint32)
        self.of_row = np.full(len(values), NONE, np.uint32)
        """`NONE` for a row that has no place."""
        self.of_row[rows], (self._file, self.line) = number_rows(
            np.stack([ranks[values.file[rows]], values.line[rows]])
        )
        self._function = np.full(len(self.line), NONE, np.uint32)
        np.minimum.at(self._function, self.of_row[rows], values.owner(rows))
        self._found: dict[str, range] = {}

    def __len__(self) -> int:
        return len(self.line)

    def between(self, file: str, first: int = 0, last: int = NONE) -> range:
        """The lines from `first` to `last` of the file that a user calls so."""
        if file not in self._found:
            rank = self._rank[self._listing.files[_files_named(self._listing, file)[0]]]
            self._found[file] = range(*self._file.searchsorted([rank, rank + 1]))
        whole = self._found[file]
        lines, bounds = (
            self.line[whole.start : whole.stop],
            np.array([min(first, NONE), min(last + 1, NONE)], np.uint32),
        )
        return whole[slice(*lines.searchsorted(bounds))]

    def describe(self, numbers: Words | range, distances: Words | None = None) -> list[Line]:
        """A line at distance 0 is a criterion."""
        files, lines, functions = (column[numbers].tolist() for column in (self._file, self.line, self._function))
        names = {each: self._listing.function_name(each) for each in set(functions) - {NONE}}
        away = [None] * len(numbers) if distances is None else distances.tolist()
        return [
            Line(self._paths[file], line, names.get(function), distance == 0, distance)
            for file, line, function, distance in zip(files, lines, functions, away, strict=True)
        ]


def _files_named(listing: Listing, wanted: str) -> list[int]:
    """The one file whose path is, or ends with, the given one."""
    check_has_lines(listing)
    relative = os.path.relpath(wanted or ".")
    found = [index for index, path in enumerate(listing.files) if path == relative] or [
        index for index, path in enumerate(listing.code.files) if ends_with(path, wanted)
    ]
    names = sorted({listing.files[index] for index in found})
    if len(names) > 1:
        raise InputError(f"`{wanted}` matches several files. Use one of: {', '.join(names)}.")
    if not names:
        sources = sorted(path for path in listing.files if path.endswith(_SOURCES) and not is_standard_file(path))
        shown = ", ".join(sources[:8]) + (", ..." if len(sources) > 8 else "")
        raise InputError(f"There is no file `{wanted}` in the program. Its files include: {shown}.")
    return found


def check_has_lines(listing: Listing) -> None:
    if not listing.files and not listing.code.functions.is_defined.any():
        raise InputError("The program has no code. If it is under an #if, define its macro after `--`.")
    if not listing.files:
        raise InputError("The program has no debug information, so it has no lines. Compile it with -g.")


def read_source(path: Path) -> list[bytes]:
    """The lines of a source file, or none if it cannot be read."""
    try:
        # Debug information may name a pipe or a terminal, and reading those would hang.
        return path.read_bytes().splitlines() if path.is_file() else []
    except OSError:
        return []
