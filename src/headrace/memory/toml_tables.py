"""The tables of a file of models or rules, whose errors name the line of the key at fault."""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from headrace.errors import InputError, LimitError
from headrace.escaping import abridged
from headrace.files import read_at_most

Value = TypeVar("Value", str, bool)

MOST_BYTES = 4 << 20
_MOST_DOTS = 100
"""tomllib's time and memory grow with the square of a key's parts."""
_MOST_LEVELS = 100
_DEEP_KEY = re.compile(rf"(?<![^=,\n])(?:[^=,\n.]*+\.){{{_MOST_DOTS + 1}}}")
_TEXT_OR_COMMENT = re.compile(
    r"""
      "{3} (?: [^"\\] | \\. | "(?!"") )*+ "{0,5}
    | '{3} (?: [^'] | '(?!'') )*+ '{0,5}
    | " (?: [^"\\\n] | \\. )*+ "?
    | ' [^'\n]*+ '?
    | \# [^\n]*+
    """,
    re.VERBOSE | re.DOTALL,
)
_HEADER = re.compile(r"""\s*\[\[?\s*["']?([\w-]+)["']?\s*\]\]?\s*(#.*)?$""")
_KEY = re.compile(r"""\s*["']?([\w-]+)["']?\s*=""")


@dataclass(frozen=True)
class Table:
    path: Path
    title: str
    """Empty for the keys that stand before every table."""
    values: dict[str, object]
    lines: dict[str, int]
    """Of each key, and of the header under the empty key. An inline table has none."""

    def place(self, key: str) -> str:
        line = self.lines.get(key) or self.lines.get("")
        return f"{self.path}{f':{line}' if line else ''}{f': {self.title}' if self.title else ''}"

    def error(self, key: str, complaint: str) -> InputError:
        return InputError(f"{self.place(key)}: `{key}` {abridged(complaint)}")

    def strings(self, key: str) -> list[str]:
        values = self.values.get(key, [])
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            raise self.error(key, f"is {values!r}. Give a list of strings.")
        return values

    def check_keys(self, allowed: Collection[str]) -> None:
        for key in (key for key in self.values if key not in allowed):
            raise InputError(f"{self.place(key)}: unknown key `{abridged(key)}`. Use {nearest(key, allowed)}.")

    def get(self, key: str, default: Value) -> Value:
        if not isinstance(value := self.values.get(key, default), type(default)):
            wanted = "true or false" if isinstance(default, bool) else "one string"
            raise self.error(key, f"is {value!r}. Give {wanted}.")
        return value


def nearest(word: str, choices: Collection[str]) -> str:
    """The likely meaning of a typo, or else every choice."""
    return ", ".join(f"`{each}`" for each in difflib.get_close_matches(word, choices, 1) or choices)


def read_document(
    path: Path, version: int, kinds: Mapping[str, tuple[str, ...]], keys: tuple[str, ...] = ()
) -> tuple[Table, dict[str, list[Table]]]:
    """The keys at the top, and its tables of each kind. `kinds` says what each may hold, and `keys` what else may."""
    text = _read_text(path)
    document, lines, found = _parse(text, path, version), _lines(text), {}
    top = Table(path, "", document, lines[""][0] | {kind: each[0][""] for kind, each in lines.items() if kind})
    top.check_keys(("version", *keys, *kinds))
    for kind, allowed in kinds.items():
        entries, places = document.get(kind, []), lines.get(kind, [])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise top.error(kind, f"is no list of tables. Start each with `[[{kind}]]`.")
        places = places if len(places) == len(entries) else [{}] * len(entries)
        found[kind] = [Table(path, f"{kind} {index + 1}", entry, places[index]) for index, entry in enumerate(entries)]
        for table in found[kind]:
            table.check_keys(allowed)
    return top, found


def _read_text(path: Path) -> str:
    try:
        return read_at_most(path, MOST_BYTES, "Split it into several files.").decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8. Save it as TOML, in UTF-8.") from None


def _parse(text: str, path: Path, version: int) -> dict[str, object]:
    if _DEEP_KEY.search(_TEXT_OR_COMMENT.sub("", text)):
        raise LimitError(f"{path}: a key has over {_MOST_DOTS} dots. No key needs one.")
    import tomllib

    try:
        document = tomllib.loads(text)
    except ValueError as error:
        # What follows a semicolon is advice about Python's own settings.
        raise InputError(f"{path}: {abridged(str(error).partition(';')[0])}. Save it as TOML, in UTF-8.") from None
    except RecursionError:
        raise _too_deep(path) from None
    _check_values(document, path)
    if (found := document.get("version", version)) != version:
        shown = abridged(repr(found))
        raise InputError(f"{path}: `version` is {shown}, and this Headrace reads {version}. Upgrade Headrace.")
    return document


def _check_values(document: dict[str, object], path: Path) -> None:
    """tomllib accepts values that Python cannot print, and so that no message or report could quote."""
    level: list[object] = [document]
    for _ in range(_MOST_LEVELS + 1):
        if any(isinstance(value, int) and value.bit_length() > 64 for value in level):
            raise LimitError(f"{path}: a number has over 64 bits. Give a smaller one.")
        groups = (
            value.values() if isinstance(value, dict) else value for value in level if isinstance(value, dict | list)
        )
        level = [value for group in groups for value in group]
    if level:
        raise _too_deep(path)


def _too_deep(path: Path) -> LimitError:
    return LimitError(f"{path}: its values nest too deep. No value needs more than a list of strings.")


def _lines(text: str) -> dict[str, list[dict[str, int]]]:
    """`tomllib` keeps no positions, so the text is scanned for them."""
    current: dict[str, int] = {}
    found = {"": [current]}
    is_in_string = False
    for number, line in enumerate(text.split("\n"), 1):
        if not is_in_string and (header := _HEADER.match(line)):
            found.setdefault(header[1], []).append(current := {"": number})
        elif not is_in_string and (key := _KEY.match(line)):
            current.setdefault(key[1], number)
        is_in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
    return found
