"""A loaded program, and the questions that it answers.

Each of the larger checks is imported when it is first run, so that a command does not wait for the others.
"""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from headrace.checks.call_graph import CallGraph, call_graph
from headrace.checks.control_flow import ControlFlow
from headrace.checks.slices.line import Line, Span, parse_span
from headrace.checks.taint.findings import Finding
from headrace.errors import InputError
from headrace.llvm.functions import Function
from headrace.memory.objects import MemoryObject, Pointee, Pointers
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import whole_number

Place = str | tuple[str | os.PathLike[str], int | range]
"""`"FILE:LINE"`, or the two as a pair."""


class Program:
    """Make one with `load`. Its answers over-approximate what any run of the program does.

    A variable is named `name` if it is global or static, else `function.name` or `file.c:function.name`.
    """

    def __init__(self, analysed: AnalysedProgram) -> None:
        self._analysed = analysed
        self.errors = analysed.errors
        """The units that `keep_going` left out. With any, the answers are incomplete."""
        self.warnings = analysed.warnings
        self.seconds = analysed.seconds
        """Wall time of `compile`, `load`, and so far of `solve`."""

    def call_graph(self) -> CallGraph:
        return call_graph(self._analysed)

    def why(self, file: str | os.PathLike[str], line: int) -> dict[Function, list[Line]]:
        """For each target of this line's calls, the lines that its address passes from where it is taken."""
        from headrace.checks.slices.why import why_called

        return why_called(self._analysed, _span(file, line))

    def control_flow(self) -> ControlFlow:
        """The graphs and local variables of the defined functions, for data-flow analyses. It follows no pointer."""
        return ControlFlow(self._analysed)

    def points_to(self, variable: str) -> list[Pointee]:
        """Where the variable may point or, for a struct or an array, any of its members."""
        return self._pointers.points_to(variable)

    def may_alias(self, first: str, second: str) -> bool:
        """Whether the two variables may hold the same address."""
        return self._pointers.may_alias(first, second)

    def escaping(self) -> list[MemoryObject]:
        """The locals and heap objects that a global variable, or code outside the program, may lead to."""
        return self._pointers.escaping()

    def slice(
        self,
        file: str | os.PathLike[str],
        line: int | range,
        *,
        forward: bool = False,
        thin: bool = False,
        depth: int | None = None,
        to: Place | None = None,
    ) -> list[Line]:
        """The lines that may influence this one or, with `forward`, depend on it. Any unique suffix names the file.

        `thin` follows only values, `depth` limits the distance, and `to` keeps the lines on a way to another line.
        """
        return self._slice([_span(file, line)], forward or None, thin, depth, to)

    def slice_diff(
        self, diff: str, *, forward: bool = True, thin: bool = False, depth: int | None = None, to: Place | None = None
    ) -> list[Line]:
        """What the lines that a unified diff adds or changes may affect. What it leaves out goes to `warnings`."""
        from headrace.checks.slices.changes import changed_lines
        from headrace.checks.slices.diffs import parse_diff

        if not isinstance(diff, str):
            raise InputError(f"`diff` is a {type(diff).__name__}. Give the text of a unified diff.")
        spans, warnings = changed_lines(self._analysed, parse_diff(diff, "`diff`"))
        self.warnings.extend(each for each in warnings if each not in self.warnings)
        return self._slice(spans, forward, thin, depth, to)

    def writers(self, file: str | os.PathLike[str], line: int) -> list[Line]:
        """The lines that may have stored what this one loads from a global or through a pointer, in any order."""
        from headrace.checks.writers import writer_lines

        return writer_lines(self._analysed, os.fspath(file), whole_number(line, "`line`", least=1))

    def taint(self, rule_files: Sequence[str | os.PathLike[str]] = ()) -> list[Finding]:
        """The dangerous calls that outside input may reach, by the built-in rules and those of the files."""
        from headrace.checks.taint.check import taint_findings
        from headrace.checks.taint.rules import read_rules

        if isinstance(rule_files, str | os.PathLike):
            raise InputError(f"`rule_files` is one path. Give a list: [{rule_files!r}].")
        return taint_findings(self._analysed, read_rules(map(Path, rule_files)))

    def query(self, text: str) -> dict[str, NDArray[Any]]:
        """The outputs of Datalog rules that read this program's facts, as `relations.solve` gives them."""
        from headrace.checks.facts import SCHEMA
        from headrace.checks.query import run_query
        from headrace.relations.reading import parse_rules

        outputs = run_query(self._analysed, parse_rules(text, SCHEMA)).evaluation.outputs
        return {name: rows.as_array() for name, rows in outputs.items()}

    def __repr__(self) -> str:
        return f"Program({self._analysed.defined_functions} functions)"

    def _slice(
        self, at: list[Span], forward: bool | None, thin: bool, depth: int | None, to: Place | None
    ) -> list[Line]:
        from headrace.checks.slices.slicer import slice_lines

        goal = None
        if to is not None:
            goal = _span(*to) if isinstance(to, tuple | list) and len(to) == 2 else parse_span(str(to), "`to`")
        depth = None if depth is None else whole_number(depth, "`depth`")
        return slice_lines(self._analysed, at, forward=forward, thin=thin, depth=depth, to=goal).lines

    @cached_property
    def _pointers(self) -> Pointers:
        return Pointers(self._analysed.listing, self._analysed.lowered, self._analysed.solution)


def _span(file: str | os.PathLike[str], line: int | range) -> Span:
    if isinstance(line, range) and (line.step != 1 or not line):
        raise InputError(f"`line` is {line!r}. Give a range of consecutive lines, with at least one.")
    ends = (line[0], line[-1]) if isinstance(line, range) else (line, line)
    return Span(os.fspath(file), *(whole_number(each, "`line`", least=1) for each in ends))


def unwrap(program: Program) -> AnalysedProgram:
    """What the checks take. It is no member of `Program`, since it is no part of the public API."""
    return program._analysed
