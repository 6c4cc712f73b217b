"""A slice as source text, or as JSON."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile
from typing import TYPE_CHECKING

from headrace.escaping import printable
from headrace.report.document import json_document
from headrace.report.outcome import Outcome
from headrace.report.sources import Sources
from headrace.report.terminal import counted

if TYPE_CHECKING:
    from headrace.c import Line


@dataclass(frozen=True)
class SliceReport:
    lines: list[Line]
    is_forward: bool
    outcome: Outcome

    @property
    def criterion(self) -> Line:
        return next(each for each in self.lines if each.is_criterion)

    @property
    def direction(self) -> str:
        return "forward" if self.is_forward else "backward"


def as_json(report: SliceReport) -> str:
    return json_document(
        {
            "criterion": {"file": report.criterion.file, "line": report.criterion.line},
            "direction": report.direction,
            "lines": [{"file": each.file, "line": each.line, "function": each.function} for each in report.lines],
            **report.outcome.members(),
        }
    )


def failure_as_json(error: str) -> str:
    """The keys of `as_json`, for a run that gave no slice."""
    return json_document({"criterion": None, "direction": None, "lines": [], **Outcome([error]).members()})


def as_text(report: SliceReport, *, context: int) -> str:
    """The lines and a summary. Errors and warnings are for another stream."""
    sources, unread = Sources(), []
    sections: list[str] = []
    for file, found in groupby(report.lines, lambda each: each.file):
        lines = list(found)
        sections += _sections(file, lines, sources, context)
        if any(sources.line(file, each.line) is None for each in lines):
            unread.append(file)
    ending = [_summary(report), "=> is that line, and * marks the others."]
    if unread:
        ending.append(f"Only numbers are shown where the source is missing or has changed: {', '.join(unread)}")
    return printable("\n\n".join([*sections, "\n".join(ending)]) + "\n")


def _sections(file: str, lines: list[Line], sources: Sources, context: int) -> Iterator[str]:
    """One for each run of lines in one function. Two runs share the context between them half and half."""
    runs = [list(run) for _, run in groupby(lines, lambda each: each.function)]
    ends = [(before[-1].line + after[0].line + 1) // 2 for before, after in pairwise(runs)]
    width = len(str(lines[-1].line))
    for run, first, end in zip(runs, [1, *ends], [*ends, sys.maxsize], strict=True):
        marks = {each.line: "=>" if each.is_criterion else " *" for each in run}
        shown = set(marks)
        for before, number, after in zip([first - 1, *marks], marks, [*list(marks)[1:], end], strict=False):
            for side in (range(number - 1, before, -1), range(number + 1, after)):
                shown.update(takewhile(lambda near: sources.line(file, near) is not None, side[:context]))
        rows = [f"{file}, in {run[0].function}" if run[0].function else f"{file}, initial values"]
        for number in sorted(shown):
            if len(rows) > 1 and number - 1 not in shown:
                rows.append(f"   {'':>{width}} ...")
            text = (sources.line(file, number) or "").expandtabs(4)
            rows.append(f"{marks.get(number, '  ')} {number:>{width}} | {text}".rstrip())
        yield "\n".join(rows)


def _summary(report: SliceReport) -> str:
    lines, criterion = report.lines, report.criterion
    functions, files = {(each.file, each.function) for each in lines if each.function}, {each.file for each in lines}
    return report.outcome.summary(
        f"{report.direction.capitalize()} slice of {criterion.file}:{criterion.line}: {counted(len(lines), 'line')}"
        f" in {counted(len(functions), 'function')} and {counted(len(files), 'file')}"
    )
