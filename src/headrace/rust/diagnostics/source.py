"""Rust source, as far as names and macro calls need it."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from headrace.rust.mir.statements import Span

_NOT_CODE = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\b[bc]?r(\#*)".*?"\1|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\[^u]|\\u\{\w*\})'""", re.DOTALL
)
_BRACKET = re.compile(r"[()\[\]{}]")
_MACRO_CALL = re.compile(r"(?:\w+::)*\b(?!(?:if|while|match|return|in|macro_rules)\b)\w+!\s*[(\[{]")


class SourceFile:
    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self.lines = text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    @cached_property
    def code(self) -> str:
        """The text with its comments and literals blanked."""
        return _NOT_CODE.sub(lambda match: " " * len(match[0]), self.text)

    def line(self, number: int) -> str | None:
        return self.lines[number - 1] if self.text and number <= len(self.lines) else None

    def bounds(self, span: Span) -> tuple[int, int]:
        """Its start and its end in `text` and `code`."""
        last = len(self.lines)
        start, end = (self._starts[min(line - 1, last)] + column - 1 for line, column in (span.start, span.end))
        return start, end

    def span(self, start: int, end: int) -> Span:
        line, end_line = bisect_right(self._starts, start), bisect_right(self._starts, end)
        return Span(self.name, line, start - self._starts[line - 1] + 1, end_line, end - self._starts[end_line - 1] + 1)

    def closing(self, opening: int) -> int:
        """The position after the bracket that closes the one at `opening`."""
        depth = 0
        for bracket in _BRACKET.finditer(self.code, opening):
            depth += 1 if bracket[0] in "([{" else -1
            if not depth:
                return bracket.end()
        return len(self.code)

    def macro_calls(self, within: Span) -> Iterator[Span]:
        """Outer ones first."""
        for call in _MACRO_CALL.finditer(self.code, *self.bounds(within)):
            yield self.span(call.start(), self.closing(call.end() - 1))


class SourceFiles:
    """By the names that rustc gives them. A file that cannot be read is empty."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._files: dict[str, SourceFile] = {}
        self._listings: dict[Path, list[SourceFile]] = {}

    def __getitem__(self, name: str) -> SourceFile:
        if name not in self._files:
            self._files[name] = SourceFile(name, _read(self._directory / name))
        return self._files[name]

    def beside(self, name: str) -> list[SourceFile]:
        """The Rust files under the folder `src` that holds this one, if there is such a folder."""
        roots = [folder for folder in Path(name).parents if folder.name == "src"]
        if roots and roots[0] not in self._listings:
            folder = self._directory / roots[0]
            paths = sorted(folder.rglob("*.rs"))
            self._listings[roots[0]] = [self[str(roots[0] / path.relative_to(folder))] for path in paths]
        return self._listings[roots[0]] if roots else []

    def text(self, span: Span | None) -> str:
        return self[span.file].text[slice(*self[span.file].bounds(span))] if span else ""

    def shown_name(self, name: str) -> str:
        """Relative to the working directory."""
        return os.path.relpath(self._directory / name)


def _read(path: Path) -> str:
    try:
        # Reading a pipe would hang.
        content = path.read_bytes() if path.is_file() else b""
    except (OSError, ValueError):
        return ""
    # rustc counts positions after these two changes, and breaks lines nowhere else.
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
