"""Taint reports made by hand."""

from dataclasses import replace
from types import SimpleNamespace

from headrace.c import Finding, PathStep
from headrace.checks.taint.check import TaintResult
from headrace.checks.taint.rules import Rule
from headrace.report.sources import Sources
from headrace.report.taint.triage import taint_report

RULES = [Rule("command-injection", 78, "a command"), Rule("format-string", 134, "a format")]


def step(file, line, column=1, message="goes on", function="main", depth=0, is_guessed=False):
    return PathStep(function, file, line, column, message, depth, is_guessed)


def finding(*path, rule="command-injection", message="input reaches `system`", others=(), **fields):
    sink = path[-1]
    place = sink.function, sink.file, sink.line, sink.column
    return replace(Finding(rule, 78, *place, message, "system", path, (path[0], *others)), **fields)


def report_of(findings, files, baseline=None, selection=None):
    program = SimpleNamespace(errors=[], warnings=[], seconds={}, defined_functions=0)
    program.device = SimpleNamespace(name="cpu")
    return taint_report(program, TaintResult(findings, RULES), Sources(files), baseline, selection)
