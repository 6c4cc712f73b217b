"""Slicing, from a program and a line to the lines of its slice."""

from headrace.checks.slices.slicer import Line, Slicer, files_named
from headrace.memory.dependence.regions import Regions
from headrace.memory.program import AnalysedProgram


def slice_lines(program: AnalysedProgram, file: str, line: int, *, forward: bool) -> list[Line]:
    # A typo should not wait for the analysis.
    files_named(program.listing, file)
    slicer = program.cached(_slicer)
    with program.stage("Slicing"):
        return slicer.slice(file, line, forward=forward)


def _slicer(program: AnalysedProgram) -> Slicer:
    calls = program.calls
    with program.stage("Finding dependences"):
        regions = Regions(program.uses, program.lowered, program.solution)
        return Slicer(program.listing, regions, calls, program.models, program.device)
