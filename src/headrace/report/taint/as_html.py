"""Taint findings to step through, with the source beside the path."""

from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from headrace.checks.taint.findings import Finding, PathStep, Severity, SourceKind
from headrace.report.page import render_page
from headrace.report.taint.triage import TaintReport, other_sources

_CONTEXT = 25
"""The lines that the page holds on either side of a step. Whole files would make it as large as the program."""
_LONGEST_LINE = 2000


class _Route(NamedTuple):
    """What the findings of a group share."""

    severity: Severity
    """So that grouping puts no milder finding before a worse one."""
    source: PathStep
    through: tuple[str | None, ...]
    """The functions between the source's and the one that makes the call."""


def render(report: TaintReport) -> str:
    sources = report.sources
    files: dict[str | None, int] = {}
    numbers: dict[PathStep, int] = {}
    routes: dict[_Route, int] = {}
    findings = [
        {
            "id": mark,
            "rule": finding.rule,
            "cwe": finding.cwe,
            "message": finding.message,
            "severity": finding.severity,
            "kind": finding.source_kind,
            "route": routes.setdefault(_route(finding), len(routes)),
            "caller": finding.caller and numbers.setdefault(finding.caller, len(numbers)),
            "path": [numbers.setdefault(step, len(numbers)) for step in finding.path],
            "others": [numbers.setdefault(step, len(numbers)) for step in other_sources(finding)],
            "sourceCount": len(finding.sources),
        }
        for mark, finding in report.worst_first.items()
    ]
    steps = [
        {
            "function": step.function,
            "file": files.setdefault(step.file, len(files)),
            "line": step.line,
            "word": sources.word(step.file, step.line, step.column),
            "message": step.message,
            "depth": step.depth,
            "guessed": step.is_guessed,
        }
        for step in numbers
    ]
    lines: dict[int, dict[int, str]] = defaultdict(dict)
    for file, line in dict.fromkeys((step.file, step.line) for step in numbers):
        for number in range(line - _CONTEXT, line + _CONTEXT + 1) if line else ():
            if (text := sources.line(file, number)) is not None:
                lines[files[file]][number] = text[:_LONGEST_LINE] + "…" * (len(text) > _LONGEST_LINE)
    tables = {"severities": list(Severity), "kinds": list(SourceKind), "routes": [each.through for each in routes]}
    return render_page(
        "taint.html",
        title="Taint paths",
        summary=report.summary,
        errors=report.outcome.errors,
        warnings=report.outcome.warnings,
        data={"findings": findings, "steps": steps, "files": list(files), "lines": lines} | tables,
    )


def _route(finding: Finding) -> _Route:
    functions = [name for name, _ in groupby(step.function for step in finding.path)]
    last = (finding.caller or finding).function
    end = max((index for index, name in enumerate(functions) if name == last), default=len(functions))
    return _Route(finding.severity, finding.path[0], tuple(functions[1:end]))
