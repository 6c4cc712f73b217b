"""Taint findings for a terminal. Errors and warnings are for another stream."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headrace.report.findings.as_text import excerpt, paragraphs, where
from headrace.report.sources import Sources
from headrace.report.taint.triage import TaintReport

if TYPE_CHECKING:
    from headrace.c import Finding

_MOST_SOURCES = 3


def render(report: TaintReport) -> str:
    blocks = [*(_finding(finding, report.sources) for finding in report.findings.values()), [report.summary]]
    return paragraphs(blocks)


def _finding(finding: Finding, sources: Sources) -> list[str]:
    weakness = f" (CWE-{finding.cwe})" if finding.cwe else ""
    lines = [f"error[{finding.rule}]: {finding.message}{weakness}", f"  --> {where(finding)}"]
    width = len(str(len(finding.path)))
    for number, step in enumerate(finding.path, 1):
        lines.append(f"  {number:{width}}. {where(step)}: {step.message}")
        lines += [" " * (width + 6) + line for line in excerpt(step, sources)]
    if others := [where(each) for each in finding.sources if each != finding.path[0]]:
        more = f" and {len(others) - _MOST_SOURCES:,} more" if len(others) > _MOST_SOURCES else ""
        lines.append(f"  Input also comes from {', '.join(others[:_MOST_SOURCES])}{more}.")
    return lines
