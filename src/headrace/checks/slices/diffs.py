"""Reads unified diffs, as git, `diff -u` and other version control systems write them."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.errors import InputError

_HUNK = re.compile(r"@@(@*) (?:-(\d{1,9})(?:,(\d{1,9}))? )+\+(\d{1,9})(?:,(\d{1,9}))? @@")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_QUOTED = re.compile(r'"((?:[^"\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*)"')
_DATE = re.compile(r"\t.*| +\d{4}-\d\d-\d\d \d\d:\d\d.*")
_WITHOUT_HUNKS = re.compile(r"^(diff --git |Binary files |Only in )", re.MULTILINE)
_CURE = "Give the output of `git diff` or `diff -u`."


class Row(NamedTuple):
    sign: str
    """`+`, `-` or a space."""
    text: str


@dataclass(frozen=True)
class Hunk:
    old_start: int
    new_start: int
    rows: list[Row]

    def reversed(self) -> "Hunk":
        signs = {"+": "-", "-": "+", " ": " "}
        return Hunk(self.new_start, self.old_start, [Row(signs[sign], text) for sign, text in self.rows])


@dataclass(frozen=True)
class FilePatch:
    old: str | None
    new: str | None
    """None for a file that is deleted, as `old` is for one that is added."""
    hunks: list[Hunk] = field(default_factory=list)


def decode_diff(content: bytes) -> str:
    """Windows PowerShell's `>` writes UTF-16."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    return os.fsdecode(content)


def parse_diff(text: str, name: str) -> list[FilePatch]:
    """Text around the patches, such as a commit's message, is skipped. Errors call the diff by `name`."""
    text = _COLOUR.sub("", text.removeprefix("\ufeff"))
    lines = enumerate((line.rstrip("\r") for line in text.removesuffix("\n").split("\n")), 1)
    patches: list[FilePatch] = []
    previous = ""
    for number, line in lines:
        if line.startswith("+++ ") and previous.startswith("--- "):
            patches.append(FilePatch(_path(previous[4:]), _path(line[4:])))
        elif patches and (header := _HUNK.match(line)):
            patches[-1].hunks.append(_hunk(header, lines, f"{name}:{number}"))
        previous = line
    if not any(each.hunks for each in patches) and text.strip() and (patches or not _WITHOUT_HUNKS.search(text)):
        raise InputError(f"{name} is not a unified diff. {_CURE}")
    return patches


def _path(text: str) -> str | None:
    if quoted := _QUOTED.match(text):
        return os.fsdecode(os.fsencode(quoted[1]).decode("unicode_escape").encode("latin-1"))
    path = _DATE.sub("", text).strip()
    return None if path == "/dev/null" else path.replace("\\", "/")


def _hunk(header: re.Match[str], lines: Iterator[tuple[int, str]], place: str) -> Hunk:
    """Its counts say where a hunk ends, since a removed line may look like a file's header.

    The diff of a merge has a column of signs for each parent. Its old side here is the last parent.
    """
    width, old_left, new_left = len(header[1]) + 1, int(header[3] or 1), int(header[5] or 1)
    # An empty side is placed after the line that it names.
    hunk = Hunk(int(header[2]) + (not old_left), int(header[4]) + (not new_left), [])
    while old_left > 0 or new_left > 0:
        # Editors strip the space of an empty line of context, and then those lines from the end of the file.
        _, line = next(lines, (0, "" if old_left == new_left <= 3 else "cut"))
        signs = line[:width].ljust(width)
        if line.startswith("\\"):
            continue
        if signs.strip("+- "):
            raise InputError(f"{place}: this hunk has fewer lines than its header says. {_CURE}")
        sign = "-" if "-" in signs else "+" if "+" in signs else " "
        old_left -= signs[-1] == "-" if sign == "-" else signs[-1] == " "
        new_left -= sign != "-"
        hunk.rows.append(Row(sign, line[width:]))
    return hunk
