"""Taint findings to step through, with the source beside the path."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from headrace.report.page import render_page
from headrace.report.taint.triage import TaintReport

if TYPE_CHECKING:
    from headrace.c import PathStep

_CONTEXT = 25
"""The lines that the page holds on either side of a step. Whole files would make it as large as the program."""
_LONGEST_LINE = 2000


def render(report: TaintReport) -> str:
    sources = report.sources
    files: dict[str | None, int] = {}
    numbers: dict[PathStep, int] = {}
    findings = [
        {
            "id": mark,
            "rule": finding.rule,
            "cwe": finding.cwe,
            "message": finding.message,
            "path": [numbers.setdefault(step, len(numbers)) for step in finding.path],
            "others": [numbers.setdefault(step, len(numbers)) for step in finding.sources if step != finding.path[0]],
        }
        for mark, finding in report.findings.items()
    ]
    steps = [
        {
            "function": step.function,
            "file": files.setdefault(step.file, len(files)),
            "line": step.line,
            "word": sources.word(step.file, step.line, step.column),
            "message": step.message,
            "depth": step.depth,
        }
        for step in numbers
    ]
    lines: dict[int, dict[int, str]] = defaultdict(dict)
    for file, line in dict.fromkeys((step.file, step.line) for step in numbers):
        for number in range(line - _CONTEXT, line + _CONTEXT + 1) if line else ():
            if (text := sources.line(file, number)) is not None:
                lines[files[file]][number] = text[:_LONGEST_LINE] + "…" * (len(text) > _LONGEST_LINE)
    return render_page(
        "taint.html",
        title="Taint paths",
        summary=report.summary,
        errors=report.outcome.errors,
        warnings=report.outcome.warnings,
        data={"findings": findings, "steps": steps, "files": list(files), "lines": lines},
    )
