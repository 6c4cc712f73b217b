"""Slices: what some lines depend on, or what depends on them, through data, control and memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headrace.analysis.paths.flows import reached_from
from headrace.analysis.paths.supergraph import InterproceduralGraph
from headrace.checks.slices.control import add_control
from headrace.checks.slices.data import add_data
from headrace.checks.slices.distances import line_distances
from headrace.checks.slices.jumps import is_result_slot, written_jumps
from headrace.checks.slices.line import Line, Span
from headrace.checks.slices.source_lines import SourceLines
from headrace.checks.slices.thin import find_producers
from headrace.errors import InputError
from headrace.llvm.code import Op
from headrace.memory.dependence.dispatchers import sites_to_dispatch
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.non_returning import calls_to
from headrace.memory.dependence.sdg import build_graph
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import distinct_values


@dataclass(frozen=True)
class Slice:
    criteria: list[Line]
    lines: list[Line]
    """These hold the criteria, except for those from which no way leads to the `goal`."""
    is_forward: bool
    is_thin: bool
    depth: int | None
    goal: list[Line]


class _Ends(NamedTuple):
    """The nodes that stand for some lines, where a slice starts or ends."""

    node: Words
    line: Words


def slice_lines(
    program: AnalysedProgram,
    at: Sequence[Span],
    *,
    forward: bool | None,
    thin: bool = False,
    depth: int | None = None,
    to: Span | None = None,
) -> Slice:
    """With no direction the slice is backward, unless a way leads forward `to` the goal."""
    source = program.cached(SourceLines)
    # A typo should not wait for the analysis.
    criteria, goal = _lines_with_code(program, at), _lines_with_code(program, [to] if to else [])
    lines = distances = criteria
    if len(criteria):
        slicer = program.cached(_ThinSlicer if thin else _Slicer)
        with program.stage("Slicing"):
            for direction in [True, False] if to and forward is None else [bool(forward)]:
                lines, distances = slicer.slice(criteria, goal, forward=direction)
                if len(lines):
                    forward = direction
                    break
    is_near = distances <= (NONE if depth is None else min(depth, NONE))
    kept = source.describe(lines[is_near], distances[is_near])
    return Slice(source.describe(criteria, criteria * 0), kept, bool(forward), thin, depth, source.describe(goal))


def has_code(program: AnalysedProgram) -> Mask:
    """For each of the `SourceLines`, whether a slice can start there."""
    values = program.values
    is_start = program.cached(_is_code) | (values.op == Op.RETURN)
    is_start[program.code.functions.value[values.function[values.having(Op.PARAMETER)]]] = True
    return _on_lines(program, is_start)


def _on_lines(program: AnalysedProgram, is_row: Mask) -> Mask:
    source = program.cached(SourceLines)
    return mask_of(source.of_row[is_row & (source.of_row != NONE)], len(source))


def _lines_with_code(program: AnalysedProgram, spans: Sequence[Span]) -> Words:
    source, is_code = program.cached(SourceLines), program.cached(has_code)
    found = []
    for span in spans:
        if not (lines := [each for each in source.between(*span) if is_code[each]]):
            is_shown = _on_lines(program, program.cached(_is_code))
            raise _no_code(span, [source.line.item(each) for each in source.between(span.file) if is_shown[each]])
        found += lines
    return distinct_values(np.array(found, np.uint32))


def _jumps(program: AnalysedProgram) -> Words:
    return written_jumps(program.code)


class _Slicer:
    """The system dependence graph of a program."""

    def __init__(self, program: AnalysedProgram) -> None:
        self._program, self._source = program, program.cached(SourceLines)
        with program.stage("Finding dependences"):
            self._build(GraphBuilder(program.uses, sites_to_dispatch(program.calls)))
            sdg = self._sdg
            self._line_at = lookup(self._source.of_row, sdg.row, NONE)
            # A call of the standard library stands for all that happens in there.
            calls, is_library = program.calls, program.code.functions.is_library
            is_folded = mask_of(calls_to(calls, is_library), len(program.values))
            is_work = sdg.is_statement | sdg.is_actual & lookup(is_folded, sdg.row, False)
            self._is_shown = is_work & lookup(program.cached(_is_code), sdg.row, False)

    def _build(self, graph: GraphBuilder) -> None:
        program = self._program
        accesses, regions = add_data(graph, program)
        add_control(graph, program.uses, program.calls, program.cached(_jumps), program.device)
        self._sdg = build_graph(graph, accesses, regions, program.calls, program.device)

    def slice(self, criteria: Words, goal: Words, *, forward: bool) -> tuple[Words, Words]:
        """The lines in ascending order, and their distances."""
        graph = self._sdg.supergraph if forward else self._sdg.supergraph.reversed()
        starts, ends = self._ends(criteria, is_source=forward), self._ends(goal, is_source=not forward)
        is_kept = reached_from(graph, starts.node, self._program.device)
        if len(goal):
            is_kept = self._chop(graph, is_kept, starts.node, ends.node)
            criteria = distinct_values(starts.line[is_kept[starts.node]])
        line_of = np.where(self._is_shown, self._line_at, np.uint32(NONE))
        line_of[ends.node], line_of[starts.node] = ends.line, starts.line
        # Memory that goes into a call counts at the callee's lines that use it, and at the call only if none is kept.
        going_in = self._sdg.supergraph.calls.source
        by_use = np.where(self._sdg.is_actual & mask_of(going_in, len(line_of)), np.uint32(NONE), line_of)
        # A dispatcher's node stands for edges, and an edge counts whenever both its ends are kept.
        is_passable = is_kept | (graph.procedure >= self._program.calls.function_count) & (graph.procedure != NONE)
        of_line, _ = line_distances(graph, is_passable, by_use, criteria, len(self._source))
        by_call, of_node = line_distances(graph, is_passable, line_of, criteria, len(self._source))
        if forward:
            passing = self._passing(is_kept)
            np.minimum.at(by_call, self._line_at[passing], of_node[passing] + 1)
        lines = where(by_call != NONE)
        return lines, np.where(of_line != NONE, of_line, by_call)[lines]

    def _chop(self, graph: InterproceduralGraph, is_kept: Mask, starts: Words, ends: Words) -> Mask:
        """Slices from either side in turn, each time within the last slice, since each drops some calling contexts."""
        while True:
            graph, starts, ends = graph.reversed(), ends, starts
            within = graph.without_edges_into(~is_kept)
            is_kept, before = reached_from(within, starts[is_kept[starts]], self._program.device), is_kept
            if np.array_equal(is_kept, before):
                return is_kept

    def _ends(self, lines: Words, *, is_source: bool) -> _Ends:
        """A function's heading stands for its parameters, and its closing brace for its result."""
        values, of_row, is_wanted = self._program.values, self._source.of_row, mask_of(lines, len(self._source))
        parameters, returns = values.having(Op.PARAMETER), values.having(Op.RETURN)
        headings = self._program.code.functions.value[values.function[parameters]]
        own = where(self._computes(is_source=is_source))
        nodes = np.concatenate([own, returns, parameters])
        at = np.concatenate([self._line_at[own], of_row[returns], of_row[headings]])
        is_here = lookup(is_wanted, at, False)
        return _Ends(nodes[is_here], at[is_here])

    def _computes(self, *, is_source: bool) -> Mask:
        """For each node, whether it is part of what its line computes."""
        return self._is_shown if is_source else self._is_shown | self._sdg.is_actual

    def _passing(self, is_kept: Mask) -> Words:
        """The auxiliary nodes in which calls take affected memory towards a line that is kept."""
        sdg, values, calls = self._sdg, self._program.values, self._program.calls
        holders = values.function[sdg.row[is_kept & self._is_shown]]
        leads_on = calls.leading_to(mask_of(holders[holders != NONE], len(self._program.code.functions)))
        nodes = where(is_kept & sdg.is_actual & (self._line_at != NONE))
        return nodes.compress(mask_of(calls_to(calls, leads_on), len(values))[sdg.row[nodes]])


class _ThinSlicer(_Slicer):
    """The same graph with only the edges along which values flow."""

    def __init__(self, program: AnalysedProgram) -> None:
        self._producers = find_producers(program)
        super().__init__(program)
        # A line that only reads through a value is no step on its way, unless a library call also writes memory there.
        is_source = mask_of(np.concatenate([each.source for each in self._sdg.supergraph.tables]), len(self._sdg.row))
        self._is_shown[where(self._producers.is_addressing & ~is_source[: len(program.values)])] = False

    def _build(self, graph: GraphBuilder) -> None:
        program = self._program
        graph.is_computed &= self._producers.is_followed
        self._sdg = build_graph(graph, *add_data(graph, program, thin=True), program.calls, program.device)

    def _computes(self, *, is_source: bool) -> Mask:
        """A call stands for its result, and only one whose result is unused for all the memory that it touches."""
        sdg, uses = self._sdg, self._program.uses
        is_own = self._is_shown & ~lookup(self._producers.is_addressing, sdg.row, False)
        has_result = lookup(mask_of(uses.used, len(uses.values)), sdg.row, False)
        return self._is_shown if is_source else is_own | sdg.is_actual & ~has_result

    def _passing(self, is_kept: Mask) -> Words:
        return np.empty(0, np.uint32)


def _no_code(span: Span, lines: list[int]) -> InputError:
    file, first, last = span
    before, after = [each for each in lines if each < first], [each for each in lines if each > last]
    nearest = sorted(before[-1:] + after[:1], key=lambda each: max(first - each, each - last))
    if not nearest:
        return InputError(f"{file} has no code in this program. Pick a line of another file.")
    other = f" (on the other side, {file}:{nearest[1]})" if len(nearest) > 1 else ""
    return InputError(f"{span} has no code. The nearest line that has some is {file}:{nearest[0]}{other}.")


def _is_code(program: AnalysedProgram) -> Mask:
    """Whether each row stands for its line, unlike the jumps and the shared return that a compiler adds."""
    values, jumps = program.values, program.cached(_jumps)
    is_added: Mask = ((values.op == Op.BRANCH) | (values.op == Op.RETURN)) & (values.operands.counts == 0)
    returns = where((values.op == Op.RETURN) & ~is_added)
    returns = returns[values.op[values.operand(returns, 0)] == Op.LOAD]
    returns = returns[is_result_slot(values, values.address(values.operand(returns, 0)))]
    is_added[returns] = is_added[values.operand(returns, 0)] = True
    is_added[jumps] = False
    is_work = (values.block != NONE) & (values.op != Op.LOCAL) | (values.op == Op.GLOBAL) & (values.name != NONE)
    is_code: Mask = is_work & ~is_added & (values.line != 0) & (values.file != NONE)
    return is_code
