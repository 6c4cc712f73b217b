"""Lines of the user's source files, to show beside results."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path

_WORD = re.compile(r"[\w$]+|.?")


class Sources:
    """Reads each file once. Lines count from 1. A missing file or line is None: a result stands without it."""

    def __init__(self, embedded: Mapping[str, str] | None = None) -> None:
        """`embedded` has the text of files that are not to be looked for on disk."""
        self._files = {file: text.encode().splitlines() for file, text in (embedded or {}).items()}

    def line(self, file: str | None, number: int | None) -> str | None:
        raw = self._raw(file, number)
        return None if raw is None else _decoded(raw)

    def offset(self, file: str | None, number: int | None, byte_column: int | None) -> int | None:
        """The index in `line` of a column as clang counts it: in bytes, from 1."""
        raw = self._raw(file, number)
        if raw is None or not byte_column or byte_column > len(raw):
            return None
        return byte_column - 1 if raw.isascii() else len(_decoded(raw[: byte_column - 1]))

    def word(self, file: str | None, number: int | None, byte_column: int | None) -> tuple[int, int] | None:
        """Where in `line` the name or sign at that column starts and ends."""
        start = self.offset(file, number, byte_column)
        match = None if start is None else _WORD.match(self.line(file, number) or "", start)
        return match.span() if match else None

    def _raw(self, file: str | None, number: int | None) -> bytes | None:
        if not file or not number:
            return None
        if file not in self._files:
            self._files[file] = _read(Path(file))
        lines = self._files[file]
        return lines[number - 1] if 0 < number <= len(lines) else None


def _read(path: Path) -> list[bytes]:
    try:
        # Debug information may name a pipe or a terminal, and reading those would hang.
        content = path.read_bytes() if path.is_file() else b""
    except OSError:
        return []
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", "replace").encode()
    # Unlike text, bytes break only where a compiler counts a line: not at a form feed.
    return content.splitlines()


def _decoded(raw: bytes) -> str:
    try:
        return raw.decode().removeprefix("\ufeff")
    except UnicodeDecodeError:
        return raw.decode("cp1252", "replace")
