"""The tables of a rule file, whose errors name the line of the key at fault."""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from headrace.c.models import parse_document, read_text, strings
from headrace.errors import InputError

Value = TypeVar("Value", str, bool)

_HEADER = re.compile(r"""\s*\[\[?\s*["']?([\w-]+)["']?\s*\]\]?\s*(#.*)?$""")
_KEY = re.compile(r"""\s*["']?([\w-]+)["']?\s*=""")


@dataclass(frozen=True)
class Table:
    path: Path
    title: str
    values: dict[str, object]
    lines: dict[str, int]
    """Of each key, and of the header under the empty key. An inline table has none."""

    def place(self, key: str) -> str:
        line = self.lines.get(key) or self.lines.get("")
        return f"{self.path}{f':{line}' if line else ''}: {self.title}"

    def error(self, key: str, complaint: str) -> InputError:
        return InputError(f"{self.place(key)}: `{key}` {complaint}")

    def strings(self, key: str) -> list[str]:
        return strings(self.values, key, self.place(key))

    def get(self, key: str, default: Value) -> Value:
        if not isinstance(value := self.values.get(key, default), type(default)):
            wanted = "true or false" if isinstance(default, bool) else "one string"
            raise self.error(key, f"is {value!r}. Give {wanted}.")
        return value


def nearest(word: str, choices: Collection[str]) -> str:
    """The likely meaning of a typo, or else every choice."""
    return ", ".join(f"`{each}`" for each in difflib.get_close_matches(word, choices, 1) or choices)


def read_tables(path: Path, version: int, keys: Mapping[str, tuple[str, ...]]) -> dict[str, list[Table]]:
    """`keys` lists the kinds of table, and what each may hold."""
    text = read_text(path)
    lines = _lines(text)
    for kind, (first, *_) in lines.items():
        if kind not in keys:
            raise InputError(f"{path}:{first['']}: unknown key `{kind}`. Use {nearest(kind, keys)}.")
    document, found = parse_document(text, path, version, tuple(keys)), {}
    for kind, allowed in keys.items():
        entries, places = document.get(kind, []), lines.get(kind, [])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            line = f":{places[0]['']}" if places else ""
            raise InputError(f"{path}{line}: `{kind}` is no list of tables. Start each with `[[{kind}]]`.")
        places = places if len(places) == len(entries) else [{}] * len(entries)
        found[kind] = [Table(path, f"{kind} {index + 1}", entry, places[index]) for index, entry in enumerate(entries)]
        for table in found[kind]:
            for key in (key for key in table.values if key not in allowed):
                raise InputError(f"{table.place(key)}: unknown key `{key}`. Use {nearest(key, allowed)}.")
    return found


def _lines(text: str) -> dict[str, list[dict[str, int]]]:
    """`tomllib` keeps no positions, so the text is scanned for them."""
    found: dict[str, list[dict[str, int]]] = {}
    current: dict[str, int] = {}
    is_in_string = False
    for number, line in enumerate(text.split("\n"), 1):
        if not is_in_string and (header := _HEADER.match(line)):
            found.setdefault(header[1], []).append(current := {"": number})
        elif not is_in_string and (key := _KEY.match(line)):
            current.setdefault(key[1], number)
        is_in_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
    return found
