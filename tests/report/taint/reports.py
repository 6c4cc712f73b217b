"""Taint reports made by hand."""

from types import SimpleNamespace

from headrace.c import Finding, PathStep
from headrace.checks.taint.check import TaintResult
from headrace.report.sources import Sources
from headrace.report.taint.triage import taint_report


def step(file, line, column=1, message="goes on", function="main", depth=0):
    return PathStep(function, file, line, column, message, depth)


def finding(*path, rule="command-injection", message="input reaches `system`", others=()):
    sink = path[-1]
    return Finding(
        rule, 78, sink.function, sink.file, sink.line, sink.column, message, "system", path, (path[0], *others)
    )


def report_of(findings, files):
    program = SimpleNamespace(errors=[], warnings=[], seconds={}, defined_functions=0)
    program.device = SimpleNamespace(name="cpu")
    return taint_report(program, TaintResult(findings), Sources(files))
