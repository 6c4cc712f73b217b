"""A loaded C program, and the questions that it answers.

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
from headrace.checks.slices.line import Line
from headrace.checks.taint.findings import Finding
from headrace.errors import InputError
from headrace.memory.objects import MemoryObject, Pointee, Pointers
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import whole_number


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

    def slice(self, file: str | os.PathLike[str], line: int, *, forward: bool = False) -> list[Line]:
        """The lines that may influence this one or, with `forward`, depend on it. Any unique suffix names the file."""
        from headrace.checks.slices.slicer import slice_lines

        return slice_lines(self._analysed, os.fspath(file), whole_number(line, "`line`", least=1), forward=forward)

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

    @cached_property
    def _pointers(self) -> Pointers:
        return Pointers(self._analysed.listing, self._analysed.lowered, self._analysed.solution)


def unwrap(program: Program) -> AnalysedProgram:
    """What the checks take. It is no member of `Program`, since it is no part of the public API."""
    return program._analysed
