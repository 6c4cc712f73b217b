"""Labelled stretches of source, drawn under their lines as rustc draws them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import PurePath
from typing import TYPE_CHECKING

from headrace.escaping import printable

if TYPE_CHECKING:
    from headrace.rust.findings import Label

_WIDEST, _LEAD = 160, 40


def shown(source: str) -> str:
    """A tab is four spaces wherever it is, so that the width of a stretch does not depend on what is before it."""
    return printable(source.replace("\t", "    "))


def of_crate(crate: str | None, file: str | None) -> str:
    """What follows a function's name. A single file has named its crate already."""
    return f" of crate {crate}" if crate and PurePath(file or "").stem != crate else ""


def snippet(labels: Sequence[Label], margin: int) -> Iterator[str]:
    """The labels are in source order, and the caller has named the first one's file."""
    from rich.cells import cell_len

    gutter = " " * margin
    yield f"{gutter} |"
    previous = labels[0]
    for (_, _, start), group in groupby(labels, lambda label: (label.file, label.line, _window_start(label))):
        first, *rest = group
        if first.file != previous.file:
            yield f"{gutter}::: {first.file}:{first.line}:{first.column}"
        elif first.line > previous.line + 1:
            yield "..."
        previous = first
        if first.text is None:
            yield from (f"{each.line:>{margin}} | column {each.column}: {each.message}" for each in (first, *rest))
            continue
        before, text = "..." if start else "", first.text[start : start + _WIDEST]
        after = "..." if len(first.text) > start + _WIDEST else ""
        yield f"{first.line:>{margin}} | {before}{shown(text)}{after}".rstrip()
        for label in (first, *rest):
            begin = label.column - 1 - start
            end = label.end_column - 1 - start if label.end_line == label.line else len(text.rstrip())
            marks = ("^" if label.primary else "-") * max(cell_len(shown(text[begin:end])), 1)
            yield f"{gutter} | {' ' * cell_len(before + shown(text[:begin]))}{marks} {label.message}"


def _window_start(label: Label) -> int:
    """A generated line can be a megabyte long."""
    return 0 if label.column <= _WIDEST - _LEAD or len(label.text or "") <= _WIDEST else label.column - 1 - _LEAD
