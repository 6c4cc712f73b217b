"""Taint findings for a terminal. Errors and warnings are for another stream."""

from collections import Counter

from headrace.checks.taint.findings import Finding
from headrace.report.findings.as_text import excerpt, paragraphs, where
from headrace.report.sources import Sources
from headrace.report.taint.triage import TaintReport, other_sources, told

_MOST_SOURCES = 3


def render(report: TaintReport) -> str:
    findings = report.worst_first.values()
    callers = Counter((each.rule, where(each)) for each in findings if each.caller)
    blocks = (_finding(each, callers[each.rule, where(each)], report.sources) for each in findings)
    return paragraphs([*blocks, [report.summary]])


def _finding(finding: Finding, callers: int, sources: Sources) -> list[str]:
    weakness = f" (CWE-{finding.cwe})" if finding.cwe else ""
    lines = [f"{finding.severity}[{finding.rule}]: {finding.message}{weakness}", f"  --> {where(finding)}"]
    if finding.caller:
        lines.append(
            f"      called from {where(finding.caller)}" + f" (one of {callers:,} calls shown)" * (callers > 1)
        )
    width = len(str(len(finding.path)))
    for number, step in enumerate(finding.path, 1):
        lines.append(f"  {number:{width}}. {where(step)}: {told(step)}")
        lines += [" " * (width + 6) + line for line in excerpt(step, sources)]
    if others := other_sources(finding)[:_MOST_SOURCES]:
        rest = len(finding.sources) - 1 - len(others)
        lines.append(f"  Input also comes from {', '.join(map(where, others))}{f' and {rest:,} more' * (rest > 0)}.")
    return lines
