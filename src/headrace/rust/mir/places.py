"""Places, as MIR prints them: `_1`, `(*_1)`, `(_1.0: u32)`, `(_1 as Some)` and `_1[_2]`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

_LOCAL = re.compile(r"(?<![\w:.'])_(\d{1,9})\b")
_INDEX = re.compile(r"\[([^\[\]]*)\]")
_FIELD = re.compile(r"\.(\d{1,9}): ")
_DOWNCAST = re.compile(r" as ([\w#]+)\)")
_PARENTHESIS = re.compile(r"[()]")
_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)'|\{[a-z ]+@[^{}]*\}""")
_CONSTANT_INDEX = re.compile(r"(\d{1,9}) of \d+|(\d{1,9})\.\.(\d{1,9})")


@dataclass(frozen=True, slots=True)
class Projection:
    kind: Literal["deref", "field", "index", "downcast"]
    key: str = ""
    type: str = field(default="", compare=False)
    """That of a field."""

    def may_meet(self, other: "Projection") -> bool:
        """Whether these two parts of one place can share memory."""
        if self.kind != "index" or other.kind != "index":
            return self == other
        ours, theirs = self._elements(), other._elements()
        return ours is None or theirs is None or max(ours.start, theirs.start) < min(ours.stop, theirs.stop)

    def _elements(self) -> range | None:
        if match := _CONSTANT_INDEX.fullmatch(self.key):
            return range(int(match[1]), int(match[1]) + 1) if match[1] else range(int(match[2]), int(match[3]))
        return None


@dataclass(frozen=True, slots=True)
class Place:
    local: str
    projections: tuple[Projection, ...] = ()

    def prefix(self, length: int) -> "Place":
        return Place(self.local, self.projections[:length])

    def contains(self, other: "Place") -> bool:
        return self == other.prefix(len(self.projections))

    def overlaps(self, other: "Place") -> bool:
        return self.local == other.local and all(map(Projection.may_meet, self.projections, other.projections))

    @property
    def is_indirect(self) -> bool:
        return any(each.kind == "deref" for each in self.projections)


def without_literals(code: str) -> str:
    """Blanks strings, characters and the file names in closure types, which may look like places. The length stays."""
    return _LITERAL.sub(lambda match: "~" * len(match[0]), code)


def places_in(code: str) -> Iterator[tuple[Place, int, int]]:
    """Each place in code that has no literals, with its start and its end."""
    position = 0
    while match := _LOCAL.search(code, position):
        start, position = match.start(1) - 1, match.end()
        projections = []
        while step := _next_projection(code, start, position):
            projection, start, position = step
            projections.append(projection)
        yield Place(f"_{match[1]}", tuple(projections)), start, position


def _next_projection(code: str, start: int, end: int) -> tuple[Projection, int, int] | None:
    """The projection that is written around `code[start:end]`, and the bounds of both together."""
    if index := _INDEX.match(code, end):
        return Projection("index", index[1]), start, index.end()
    if code.endswith("(*", 0, start) and code.startswith(")", end):
        return Projection("deref"), start - 2, end + 1
    if not code.endswith("(", 0, start):
        return None
    if downcast := _DOWNCAST.match(code, end):
        return Projection("downcast", downcast[1]), start - 1, downcast.end()
    if member := _FIELD.match(code, end):
        depth = 1
        for parenthesis in _PARENTHESIS.finditer(code, member.end()):
            depth += 1 if parenthesis[0] == "(" else -1
            if not depth:
                type_name = code[member.end() : parenthesis.start()]
                return Projection("field", member[1], type_name), start - 1, parenthesis.end()
    return None
