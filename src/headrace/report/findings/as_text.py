"""A finding's place and its line of source, for a terminal."""

import unicodedata
from collections.abc import Iterable

from headrace.report.findings.triage import Place
from headrace.report.sources import Sources
from headrace.report.terminal import on_one_line, place

_REACH = 100
"""Characters of an excerpt on either side of its mark. Generated code can be one long line."""


def paragraphs(blocks: Iterable[list[str]]) -> str:
    return "\n".join("".join(_shown(line) + "\n" for line in lines) for lines in blocks)


def where(at: Place) -> str:
    return (place(at.file, at.line, at.column) or "(no line)") + (f" in {at.function}" if at.function else "")


def excerpt(at: Place, sources: Sources) -> list[str]:
    """The line, and below it a mark at the place's column."""
    if not (text := sources.line(at.file, at.line)):
        return []
    start, end = sources.word(at.file, at.line, at.column) or (0, 0)
    before, word, after = text[:start].lstrip(), text[start:end], text[end:].rstrip()
    if not word:
        after = after.lstrip()
    before = f"...{before[-_REACH:]}" if len(before) > _REACH else before
    after = f"{after[:_REACH]}..." if len(after) > _REACH else after
    return [before + word + after, *([" " * _width(before) + "^" * _width(word)] if word else [])]


def _shown(text: str) -> str:
    return on_one_line(text.replace("\t", " "))


def _width(text: str) -> int:
    """In a terminal's cells."""
    letters = (letter for letter in _shown(text) if not unicodedata.combining(letter))
    return sum(2 if unicodedata.east_asian_width(letter) in ("W", "F") else 1 for letter in letters)
