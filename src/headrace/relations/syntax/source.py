"""The text of rules, places in it, and the errors that point at a place."""

import bisect
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from headrace.errors import InputError, LimitError
from headrace.escaping import abridged, printable

_CONTEXT = 80
"""An error shows this many characters on each side of its caret."""


class Source:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))

    @functools.cached_property
    def line_starts(self) -> list[int]:
        return [0, *(found.end() for found in re.finditer("\n", self.text))]


@dataclass(frozen=True, slots=True)
class Place:
    source: Source
    offset: int

    @property
    def line(self) -> int:
        return bisect.bisect(self.source.line_starts, self.offset)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}"

    def error(self, cause: str, cure: str) -> InputError:
        return InputError(self._message(cause, cure))

    def past_limit(self, cause: str, cure: str) -> LimitError:
        return LimitError(self._message(cause, cure))

    def unsupported(self, feature: str, cure: str) -> InputError:
        """For a part of Soufflé's language that we leave out."""
        return self.error(f"Headrace does not support {feature}", cure)

    def _message(self, cause: str, cure: str) -> str:
        text = self.source.text
        start = max(self.source.line_starts[self.line - 1], self.offset - _CONTEXT)
        before = printable(text[start : self.offset].replace("\t", " ").lstrip())
        after = text[self.offset : self.offset + _CONTEXT].partition("\n")[0].replace("\t", " ").rstrip()
        cause, cure = abridged(cause), abridged(cure)
        return printable(f"{self}: {cause}\n  {before}{after}\n  {' ' * len(before)}^\n  Fix: {cure}")


def suggestion(name: str, known: Iterable[str], otherwise: str) -> str:
    """The cure for an unknown name: the known one that is most like it, if any is close."""
    from difflib import get_close_matches

    by_lower_case = {each.lower(): each for each in known}
    alike = get_close_matches(name.lower(), by_lower_case, 1)
    return f"did you mean `{by_lower_case[alike[0]]}`? If not, {otherwise}" if alike else otherwise
