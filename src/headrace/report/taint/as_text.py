"""Taint findings for a terminal. Errors and warnings are for another stream."""

from __future__ import annotations

import unicodedata
from typing import TYPE_CHECKING

from headrace.escaping import printable
from headrace.report.calls.wording import place
from headrace.report.sources import Sources
from headrace.report.taint.triage import TaintReport

if TYPE_CHECKING:
    from headrace.c import Finding, PathStep

_REACH = 100
"""Characters of an excerpt on either side of its mark. Generated code can be one long line."""
_MOST_SOURCES = 3


def render(report: TaintReport) -> str:
    blocks = [*(_finding(finding, report.sources) for finding in report.findings.values()), [report.summary]]
    return "\n".join("".join(_shown(line) + "\n" for line in lines) for lines in blocks)


def _finding(finding: Finding, sources: Sources) -> list[str]:
    weakness = f" (CWE-{finding.cwe})" if finding.cwe else ""
    lines = [f"error[{finding.rule}]: {finding.message}{weakness}", f"  --> {_where(finding)}"]
    width = len(str(len(finding.path)))
    for number, step in enumerate(finding.path, 1):
        lines.append(f"  {number:{width}}. {_where(step)}: {step.message}")
        lines += [" " * (width + 6) + line for line in _excerpt(step, sources)]
    if others := [_where(each) for each in finding.sources if each != finding.path[0]]:
        more = f" and {len(others) - _MOST_SOURCES:,} more" if len(others) > _MOST_SOURCES else ""
        lines.append(f"  Input also comes from {', '.join(others[:_MOST_SOURCES])}{more}.")
    return lines


def _where(step: Finding | PathStep) -> str:
    return (place(step.file, step.line, step.column) or "(no line)") + (f" in {step.function}" if step.function else "")


def _excerpt(step: PathStep, sources: Sources) -> list[str]:
    """The line, and below it a mark at the step's column."""
    if not (text := sources.line(step.file, step.line)):
        return []
    start, end = sources.word(step.file, step.line, step.column) or (0, 0)
    before, word, after = text[:start].lstrip(), text[start:end], text[end:].rstrip()
    if not word:
        after = after.lstrip()
    before = f"...{before[-_REACH:]}" if len(before) > _REACH else before
    after = f"{after[:_REACH]}..." if len(after) > _REACH else after
    return [before + word + after, *([" " * _width(before) + "^" * _width(word)] if word else [])]


def _shown(text: str) -> str:
    return printable(text.replace("\t", " ")).replace("\n", "\\n")


def _width(text: str) -> int:
    """In a terminal's cells."""
    letters = (letter for letter in _shown(text) if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in ("W", "F") else 1 for letter in letters)
