"""A slice as source text, or as JSON."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import groupby, pairwise, takewhile
from typing import TYPE_CHECKING

from headrace.escaping import printable
from headrace.report.document import json_document
from headrace.report.outcome import Outcome
from headrace.report.sources import Sources
from headrace.report.terminal import counted

if TYPE_CHECKING:
    from headrace.c import Line
    from headrace.checks.slices.slicer import Slice


def as_json(found: Slice, outcome: Outcome) -> str:
    criteria, goal = (
        [{"file": each.file, "line": each.line} for each in lines] for lines in (found.criteria, found.goal)
    )
    return json_document(
        {
            "criterion": criteria[0] if criteria else None,
            "criteria": criteria,
            "to": goal,
            "direction": "forward" if found.is_forward else "backward",
            "thin": found.is_thin,
            "depth": found.depth,
            "lines": [
                {"file": each.file, "line": each.line, "function": each.function, "distance": each.distance}
                for each in found.lines
            ],
            **outcome.members(),
        }
    )


def failure_as_json(error: str) -> str:
    """The keys of `as_json`, for a run that gave no slice."""
    question = {"criterion": None, "criteria": (), "to": (), "direction": None, "thin": None, "depth": None}
    return json_document({**question, "lines": [], **Outcome([error]).members()})


def as_text(found: Slice, outcome: Outcome, *, context: int) -> str:
    """The lines and a summary. Errors and warnings are for another stream."""
    sources, unread = Sources(), []
    sections: list[str] = []
    for file, in_file in groupby(found.lines, lambda each: each.file):
        lines = list(in_file)
        sections += _sections(file, lines, sources, context, found.depth is not None)
        if any(sources.line(file, each.line) is None for each in lines):
            unread.append(file)
    ending = [outcome.summary(_summary(found)), *([_legend(found)] if found.lines else [])]
    if unread:
        ending.append(f"Only numbers are shown where the source is missing or has changed: {', '.join(unread)}")
    return printable("\n\n".join([*sections, "\n".join(ending)]) + "\n")


def _sections(file: str, lines: list[Line], sources: Sources, context: int, shows_distance: bool) -> Iterator[str]:
    """One for each run of lines in one function. Two runs share the context between them half and half."""
    runs = [list(run) for _, run in groupby(lines, lambda each: each.function)]
    ends = [(before[-1].line + after[0].line + 1) // 2 for before, after in pairwise(runs)]
    width = len(str(lines[-1].line))
    for run, first, end in zip(runs, [1, *ends], [*ends, sys.maxsize], strict=True):
        marks = {
            each.line: "=>" if each.is_criterion else f"{each.distance:>2}" if shows_distance else " *" for each in run
        }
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


def _summary(found: Slice) -> str:
    lines, depth = found.lines, "" if found.depth is None else f", to depth {found.depth}"
    if not found.criteria:
        return "The diff adds or changes no code of this program, so the slice is empty"
    if not lines:
        way = "flow of values" if found.is_thin else "chain of dependences"
        return f"No {way} leads from {_named(found.criteria)} to {_named(found.goal)}"
    functions, files = {(each.file, each.function) for each in lines if each.function}, {each.file for each in lines}
    kind = ("thin " if found.is_thin else "") + ("forward" if found.is_forward else "backward")
    goal = f" on the way to {_named(found.goal)}" if found.goal else ""
    return (
        f"{kind.capitalize()} slice of {_named(found.criteria)}{goal}{depth}: {counted(len(lines), 'line')}"
        f" in {counted(len(functions), 'function')} and {counted(len(files), 'file')}"
    )


def _named(lines: list[Line]) -> str:
    return f"{lines[0].file}:{lines[0].line}" + (f" and {counted(len(lines) - 1, 'more line')}" if lines[1:] else "")


def _legend(found: Slice) -> str:
    start = "=> is that line" if len(found.criteria) == 1 else "=> marks those lines"
    if found.depth is not None:
        return f"{start}, and a number says how many dependences away another is."
    return f"{start}, and * marks the others."
