"""Slices: what a line depends on, or what depends on it, through data, control and memory."""

import os
from dataclasses import dataclass

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.reached import reached_from
from headrace.checks.slices.control import add_control
from headrace.checks.slices.error_number import add_errno, errno_accesses
from headrace.checks.slices.jumps import written_jumps
from headrace.checks.slices.library import add_library
from headrace.errors import InputError
from headrace.files import ends_with
from headrace.llvm.code import Op, Values
from headrace.llvm.listing import Listing
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import AccessLog
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.leaving import calls_to, leading_to
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.sdg import build_graph
from headrace.memory.dependence.statements import (
    add_calls,
    add_loads_and_stores,
    add_operations,
)
from headrace.memory.models import Models
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import pair_keys


@dataclass(frozen=True, slots=True)
class Line:
    file: str
    line: int
    function: str | None
    """None for the definition of a global or static variable."""
    is_criterion: bool
    """Whether it is the line that was asked about."""


class Slicer:
    """The system dependence graph of a program."""

    def __init__(self, listing: Listing, regions: Regions, calls: Calls, models: Models, device: hr.Device) -> None:
        self._listing, self._calls, self._device = listing, calls, device
        uses, values, jumps = regions.uses, regions.uses.values, written_jumps(listing.code)
        graph, accesses = GraphBuilder(uses), AccessLog()
        add_operations(graph, uses, np.ones(len(uses.used), np.bool_))
        add_loads_and_stores(graph, accesses, regions, errno_accesses(uses))
        add_calls(graph, accesses, regions, calls)
        add_errno(graph, accesses, uses, calls)
        add_library(graph, accesses, regions, calls, models)
        add_control(graph, uses, calls, jumps, device)
        self._sdg = sdg = build_graph(graph, accesses, regions, calls, device)
        self._is_shown = sdg.is_statement & _is_code(values, jumps).take(sdg.row, mode="clip")

    def slice(self, file: str, line: int, *, forward: bool) -> list[Line]:
        sdg, values = self._sdg, self._listing.code.values
        is_here = np.isin(values.file, files_named(self._listing, file)) & (values.line == line)
        starts, criterion = self._starts(is_here, forward=forward)
        if not len(criterion):
            raise self._no_code(file, line)
        is_reached = reached_from(sdg.supergraph if forward else sdg.supergraph.reversed(), starts, self._device)
        rows = sdg.row[is_reached & self._is_shown]
        if forward:
            rows = np.concatenate([rows, self._calls_that_pass(is_reached, rows)])
        return self._lines(np.concatenate([criterion[:1], rows]))

    def _starts(self, is_here: Mask, *, forward: bool) -> tuple[Words, Words]:
        """The nodes of the line with these rows, and those rows that make it a criterion."""
        sdg, code = self._sdg, self._listing.code
        values = code.values
        # A function's heading stands for its parameters, and its closing brace for its result.
        parameters = values.having(Op.PARAMETER)
        headings = code.functions.value[values.function[parameters]]
        returns = where(is_here & (values.op == Op.RETURN))
        is_at = is_here.take(sdg.row, mode="clip") & (sdg.row != NONE)
        own = where(is_at & self._is_shown)
        passed = where(is_at & sdg.is_actual & (not forward))
        starts = np.concatenate([own, returns, parameters[is_here[headings]], passed])
        return starts, np.concatenate([sdg.row[own], returns, headings[is_here[headings]]])

    def _calls_that_pass(self, is_reached: Mask, kept: Words) -> Words:
        """The calls that take affected memory towards a line that is kept. No instruction of theirs does that."""
        sdg, code = self._sdg, self._listing.code
        holders = code.values.function[kept]
        leads_on = leading_to(self._calls, mask_of(holders[holders != NONE], len(code.functions)))
        rows = calls_to(self._calls, leads_on)
        is_passing = mask_of(sdg.row[is_reached & sdg.is_actual], len(code.values))
        return rows.compress(is_passing[rows] & (code.values.line[rows] != 0))

    def _lines(self, rows: Words) -> list[Line]:
        """The first row is the criterion's."""
        listing, values = self._listing, self._listing.code.values
        _, first = np.unique(pair_keys(values.file[rows], values.line[rows]), return_index=True)
        rows = rows[first]
        functions = np.where(values.op[rows] == Op.FUNCTION, values.detail[rows], values.function[rows])
        columns = (column.tolist() for column in (values.file[rows], values.line[rows], functions, first == 0))
        lines = [
            Line(listing.files[file], line, None if function == NONE else listing.function_name(function), is_criterion)
            for file, line, function, is_criterion in zip(*columns, strict=True)
        ]
        return sorted(lines, key=lambda each: (each.file, each.line))

    def _no_code(self, file: str, line: int) -> InputError:
        values, rows = self._listing.code.values, self._sdg.row[self._is_shown]
        lines = values.line[rows[np.isin(values.file[rows], files_named(self._listing, file))]].astype(np.int64)
        before, after = lines[lines < line], lines[lines > line]
        nearest = sorted(
            [*np.sort(before)[-1:].tolist(), *np.sort(after)[:1].tolist()], key=lambda each: abs(each - line)
        )
        if not nearest:
            return InputError(f"{file} has no code in this program. Pick a line of another file.")
        other = f" (on the other side, {file}:{nearest[1]})" if len(nearest) > 1 else ""
        return InputError(f"{file}:{line} has no code. The nearest line that has some is {file}:{nearest[0]}{other}.")


def _is_code(values: Values, jumps: Words) -> Mask:
    """Whether each row stands for its line, unlike the jumps and the shared return that a compiler adds."""
    is_added: Mask = np.isin(values.op, (Op.BRANCH, Op.RETURN)) & (values.operands.counts == 0)
    returns = where((values.op == Op.RETURN) & ~is_added)
    returns = returns[values.op[values.operand(returns, 0)] == Op.LOAD]
    slots = values.operand(values.operand(returns, 0), 0)
    returns = returns[(values.op[slots] == Op.LOCAL) & (values.name[slots] == NONE)]
    is_added[returns] = is_added[values.operand(returns, 0)] = True
    is_added[jumps] = False
    is_code: Mask = ~is_added & (values.op != Op.LOCAL) & (values.line != 0) & (values.file != NONE)
    return is_code


def files_named(listing: Listing, wanted: str) -> list[int]:
    """The one file whose path is, or ends with, the given one."""
    if not listing.files and not listing.code.functions.is_defined.any():
        raise InputError("The program has no code. If it is under an #if, define its macro after `--`.")
    if not listing.files:
        raise InputError("The program has no debug information, so it has no lines. Compile it with -g.")
    whole = os.path.relpath(wanted or ".")
    found = [index for index, path in enumerate(listing.files) if path == whole] or [
        index for index, path in enumerate(listing.code.files) if ends_with(path, wanted)
    ]
    names = sorted({listing.files[index] for index in found})
    if len(names) > 1:
        raise InputError(f"`{wanted}` matches several files. Use one of: {', '.join(names)}.")
    if not names:
        sources = sorted(path for path in listing.files if path.endswith(".c"))
        shown = ", ".join(sources[:8]) + (", ..." if len(sources) > 8 else "")
        raise InputError(f"There is no file `{wanted}` in the program. Its files include: {shown}.")
    return found
