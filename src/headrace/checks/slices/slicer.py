"""Slices: what a line depends on, or what depends on it, through data, control and memory."""

from operator import attrgetter

import numpy as np

from headrace.analysis.paths.flows import reached_from
from headrace.checks.slices.control import add_control
from headrace.checks.slices.error_number import add_errno, errno_accesses
from headrace.checks.slices.jumps import is_result_slot, written_jumps
from headrace.checks.slices.library import add_library
from headrace.checks.slices.line import Line
from headrace.checks.slices.source_lines import files_named
from headrace.errors import InputError
from headrace.llvm.code import Op, Values
from headrace.memory.dependence.accesses import AccessLog
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.non_returning import calls_to, leading_to
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.sdg import build_graph
from headrace.memory.dependence.statements import (
    add_calls,
    add_loads_and_stores,
    add_operations,
)
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import PairSet, distinct_values


def slice_lines(program: AnalysedProgram, file: str, line: int, *, forward: bool) -> list[Line]:
    # A typo should not wait for the analysis.
    files = files_named(program.listing, file)
    slicer = program.cached(_Slicer)
    with program.stage("Slicing"):
        return slicer.slice(file, files, line, forward=forward)


class _Slicer:
    """The system dependence graph of a program."""

    def __init__(self, program: AnalysedProgram) -> None:
        self._listing, self._values, self._device = program.listing, program.values, program.device
        self._calls = calls = program.calls
        with program.stage("Finding dependences"):
            uses, jumps = program.uses, written_jumps(program.code)
            regions, errno = Regions(uses, program.lowered, program.solution), errno_accesses(uses)
            graph, accesses = GraphBuilder(uses), AccessLog()
            add_operations(graph, uses, np.ones(len(uses.used), np.bool_))
            add_loads_and_stores(graph, accesses, regions, left_out=errno)
            add_calls(graph, accesses, regions, calls)
            add_errno(graph, accesses, uses, calls, errno)
            add_library(graph, accesses, regions, calls, program.models)
            add_control(graph, uses, calls, jumps, self._device)
            self._sdg = build_graph(graph, accesses, regions, calls, self._device)
            self._is_shown = self._sdg.is_statement & lookup(_is_code(self._values, jumps), self._sdg.row, False)

    def slice(self, name: str, files: list[int], line: int, *, forward: bool) -> list[Line]:
        """The `files` are those that the user's `name` stands for."""
        sdg, is_in_file = self._sdg, np.isin(self._values.file, files)
        starts, criterion = self._starts(is_in_file & (self._values.line == line), forward=forward)
        if not len(criterion):
            rows = sdg.row[self._is_shown]
            raise _no_code(name, line, self._values.line[rows[is_in_file[rows]]])
        is_reached = reached_from(sdg.supergraph if forward else sdg.supergraph.reversed(), starts, self._device)
        rows = sdg.row.compress(is_reached & self._is_shown)
        if forward:
            rows = np.concatenate([rows, self._calls_that_pass(is_reached, rows)])
        return self._lines(np.concatenate([criterion[:1], rows]))

    def _starts(self, is_here: Mask, *, forward: bool) -> tuple[Words, Words]:
        """`is_here` marks the rows of a line. Gives the nodes to start from, and the rows that are code."""
        sdg, values = self._sdg, self._values
        # A function's heading stands for its parameters, and its closing brace for its result.
        parameters = values.having(Op.PARAMETER)
        headings = self._listing.code.functions.value[values.function[parameters]]
        returns = where(is_here & (values.op == Op.RETURN))
        is_at = lookup(is_here, sdg.row, False)
        statements, actuals = where(is_at & self._is_shown), where(is_at & sdg.is_actual & (not forward))
        starts = np.concatenate([statements, returns, parameters[is_here[headings]], actuals])
        return starts, np.concatenate([sdg.row[statements], returns, headings[is_here[headings]]])

    def _calls_that_pass(self, is_reached: Mask, kept: Words) -> Words:
        """The calls that take affected memory towards a line that is kept. They do so in auxiliary nodes alone."""
        sdg, values, holders = self._sdg, self._values, self._values.function[kept]
        leads_on = leading_to(self._calls, mask_of(holders[holders != NONE], len(self._listing.code.functions)))
        rows = calls_to(self._calls, leads_on)
        is_passing = mask_of(sdg.row[is_reached & sdg.is_actual], len(values))
        return rows.compress(is_passing[rows] & (values.line[rows] != 0))

    def _lines(self, rows: Words) -> list[Line]:
        """The first row is the criterion's."""
        listing, values = self._listing, self._values
        first = PairSet().add(values.file[rows], values.line[rows])
        rows, owners = rows[first], values.owner(rows[first])
        names = {each: listing.function_name(each) for each in distinct_values(owners[owners != NONE]).tolist()}
        files = [listing.files[file] for file in values.file[rows].tolist()]
        lines = map(Line, files, values.line[rows].tolist(), map(names.get, owners.tolist()), (first == 0).tolist())
        return sorted(lines, key=attrgetter("file", "line"))


def _no_code(file: str, line: int, lines_with_code: Words) -> InputError:
    lines = distinct_values(lines_with_code).tolist()
    before, after = [each for each in lines if each < line], [each for each in lines if each > line]
    nearest = sorted(before[-1:] + after[:1], key=lambda each: abs(each - line))
    if not nearest:
        return InputError(f"{file} has no code in this program. Pick a line of another file.")
    other = f" (on the other side, {file}:{nearest[1]})" if len(nearest) > 1 else ""
    return InputError(f"{file}:{line} has no code. The nearest line that has some is {file}:{nearest[0]}{other}.")


def _is_code(values: Values, jumps: Words) -> Mask:
    """Whether each row stands for its line, unlike the jumps and the shared return that a compiler adds."""
    is_added: Mask = ((values.op == Op.BRANCH) | (values.op == Op.RETURN)) & (values.operands.counts == 0)
    returns = where((values.op == Op.RETURN) & ~is_added)
    returns = returns[values.op[values.operand(returns, 0)] == Op.LOAD]
    returns = returns[is_result_slot(values, values.address(values.operand(returns, 0)))]
    is_added[returns] = is_added[values.operand(returns, 0)] = True
    is_added[jumps] = False
    is_code: Mask = ~is_added & (values.op != Op.LOCAL) & (values.line != 0) & (values.file != NONE)
    return is_code
