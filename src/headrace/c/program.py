"""A loaded C program, and the questions that it answers."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from headrace import lang as hr
from headrace.analysis.pointers.field_filter import filter_by_field
from headrace.analysis.pointers.solver import solve
from headrace.checks.call_graph import CallGraph, call_graph
from headrace.checks.control_flow import ControlFlow
from headrace.checks.slices.slicer import Line, Slicer, files_named
from headrace.checks.taint.binding import Binder, with_models_from_rules
from headrace.checks.taint.buffers import regions_for_taint
from headrace.checks.taint.findings import Finding
from headrace.checks.taint.rules import RuleSet, read_rules
from headrace.checks.taint.tracker import Tracker
from headrace.errors import InputError
from headrace.llvm.listing import Listing
from headrace.llvm.uses import Uses
from headrace.memory.calls import Analysed, Calls
from headrace.memory.dependence.regions import Regions
from headrace.memory.models import Models
from headrace.memory.objects import MemoryObject, Pointee, Pointers
from headrace.memory.pointers.lowering import Entries, lower
from headrace.ops.arrays import whole_number


@dataclass(eq=False, repr=False)
class Program:
    """Make one with `load`. Its answers over-approximate what any run of the program does.

    A variable is named `name` if it is global or static, else `function.name` or `file.c:function.name`.
    """

    _listing: Listing
    _entries: Entries
    _models: Models
    _type_filter: bool
    _device: hr.Device
    _progress: Callable[[str, int, int], None] | None
    errors: list[str] = field(default_factory=list)
    """The units that `keep_going` left out. With any, the answers are incomplete."""
    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    """Wall time of `compile`, `load`, and so far of `solve`."""

    def call_graph(self) -> CallGraph:
        analysed = self._analysed
        with self._solving("Listing calls"):
            return call_graph(self._listing, analysed.calls, analysed.lowered.is_unknown, self._device.name)

    def control_flow(self) -> ControlFlow:
        """The graphs and local variables of the defined functions, for data-flow analyses. It follows no pointer."""
        return ControlFlow(self._listing)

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
        file, line = os.fspath(file), whole_number(line, "`line`", least=1)
        # A typo should not wait for the analysis.
        files_named(self._listing, file)
        slicer = self._slicer
        with self._solving("Slicing"):
            return slicer.slice(file, line, forward=forward)

    def taint(self, rule_files: Sequence[str | os.PathLike[str]] = ()) -> list[Finding]:
        """The dangerous calls that outside input may reach, by the built-in rules and those of the files."""
        if isinstance(rule_files, str | os.PathLike):
            raise InputError(f"`rule_files` is one path. Give a list: [{rule_files!r}].")
        return self._findings(read_rules(map(Path, rule_files)))

    def query(self, text: str) -> dict[str, NDArray[Any]]:
        """The outputs of Datalog rules that read this program's facts, as `relations.solve` gives them."""
        # The other analyses do not need the engine, and should not wait for its import.
        from headrace.c.query import run_query
        from headrace.checks.facts import SCHEMA
        from headrace.relations.reading import parse_rules

        outputs = run_query(self, parse_rules(text, SCHEMA)).evaluation.outputs
        return {name: rows.as_array() for name, rows in outputs.items()}

    def _findings(self, rules: RuleSet) -> list[Finding]:
        if not self._listing.code.functions.is_defined.any():
            return []
        binder = Binder(self._listing, self._models)
        models = with_models_from_rules(binder, self._models, rules)
        analysed = self._analysed if models is self._models else self._analyse(models)
        with self._solving("Following input"):
            regions = regions_for_taint(analysed.uses, analysed.lowered, analysed.solution)
            return Tracker(
                binder, regions, analysed.calls, models, rules, self._device, by_member=self._type_filter
            ).findings()

    @cached_property
    def _slicer(self) -> Slicer:
        analysed = self._analysed
        with self._solving("Finding dependences"):
            regions = Regions(analysed.uses, analysed.lowered, analysed.solution)
            return Slicer(self._listing, regions, analysed.calls, self._models, self._device)

    def __repr__(self) -> str:
        return f"Program({int(self._listing.code.functions.is_defined.sum())} functions)"

    @contextmanager
    def _solving(self, stage: str) -> Iterator[None]:
        if self._progress:
            self._progress(stage, 0, 1)
        # Stages nest, and the time of an inner one is part of the outer one's.
        before, start = self.seconds["solve"], time.perf_counter()
        yield
        self.seconds["solve"] = before + time.perf_counter() - start

    @cached_property
    def _analysed(self) -> Analysed:
        return self._analyse(self._models)

    def _analyse(self, models: Models) -> Analysed:
        with self._solving("Following pointers"):
            uses = Uses(self._listing.code)
            lowered = lower(uses, models, self._entries, self._device, by_signature=self._type_filter)
            solution = solve(lowered.constraints, self._device)
            calls = (
                filter_by_field(lowered.constraints, solution, self._device) if self._type_filter else solution.calls
            )
            return Analysed(uses, lowered, solution, Calls(uses, lowered, solution, calls, self._entries))

    @cached_property
    def _pointers(self) -> Pointers:
        return Pointers(self._listing, self._analysed.lowered, self._analysed.solution)
