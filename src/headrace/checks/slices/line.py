"""The questions and results of slicing, which can be imported without the analysis."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.errors import InputError

_SPAN = re.compile(r"(.+):([0-9]{1,9})(?:-([0-9]{1,9}))?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Line:
    file: str
    line: int
    function: str | None
    """None for the definition of a global or static variable."""
    is_criterion: bool
    """Whether it is a line that was asked about."""
    distance: int | None = field(default=None, compare=False)
    """In a slice, how many dependences between its lines lead here from the nearest criterion."""


class Span(NamedTuple):
    """Some lines as a user names them. `last` is among them."""

    file: str
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.file}:{self.first}" + (f"-{self.last}" if self.last != self.first else "")


def parse_span(text: str, option: str) -> Span:
    """Reads `FILE:LINE` or `FILE:FIRST-LAST`."""
    if not (match := _SPAN.fullmatch(text)):
        raise InputError(f"{option} {text} is not FILE:LINE. Give a file and a line number, such as main.c:42.")
    if _SPAN.fullmatch(match[1]):
        raise InputError(
            f"{option} {text} has a column, and the question is of a whole line. Give {option} {match[1]}."
        )
    file, first, last = match[1], int(match[2]), int(match[3] or match[2])
    if not first:
        raise InputError(f"{option} {text} names line 0. Lines count from 1.")
    if last < first:
        raise InputError(f"{option} {text} ends before it starts. Give {option} {file}:{last}-{first}.")
    return Span(file, first, last)
