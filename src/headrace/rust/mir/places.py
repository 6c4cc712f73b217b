"""Places, as MIR prints them: `_1`, `(*_1)`, `(_1.0: u32)`, `(_1 as Some)` and `_1[_2]`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

_LOCAL = re.compile(r"(?<![\w:.'])_(\d{1,9})\b")
_INDEX = re.compile(r"\[([^\[\]]*)\]")
_FIELD_OR_CAST = re.compile(r"\.(\d{1,9}): | as ")
_DOWNCAST = re.compile(r" as ([\w#]+)\)")
_PARENTHESIS = re.compile(r"[()]")
_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)'|\{[a-z ]+@[^{}]*\}""")
_ELEMENT = re.compile(r"(-?\d{1,9}) of (\d{1,9})")
_ARRAY_PART = re.compile(r"(\d{1,9})\.\.(\d{1,9})")
_SLICE_PART = re.compile(r"(\d{0,9}):-?(\d{0,9})")
_VERY_LONG = 1 << 32


@dataclass(frozen=True, slots=True)
class Projection:
    kind: Literal["deref", "field", "index", "downcast"]
    key: str = ""
    type: str = field(default="", compare=False)
    """That of a field, or the one behind an opaque type, to which a place is cast as if to a variant."""

    def may_meet(self, other: "Projection") -> bool:
        """Whether these two parts of one place can share memory."""
        if self.kind != "index" or other.kind != "index":
            return self == other
        if (one := _ELEMENT.fullmatch(self.key)) and (another := _ELEMENT.fullmatch(other.key)):
            first, second = sorted((int(one[1]), int(another[1])))
            # Elements that count from opposite ends meet if the slice can be short enough.
            return first == second or (first < 0 <= second and second - first >= max(int(one[2]), int(another[2])))
        ours, theirs = self.elements, other.elements
        return ours is None or theirs is None or max(ours.start, theirs.start) < min(ours.stop, theirs.stop)

    @property
    def elements(self) -> range | None:
        """Those that an index covers in a very long slice. None if a variable chooses the element."""
        if match := _ELEMENT.fullmatch(self.key):
            first = int(match[1]) % _VERY_LONG
            return range(first, first + 1)
        if match := _ARRAY_PART.fullmatch(self.key):
            return range(int(match[1]), int(match[2]))
        if match := _SLICE_PART.fullmatch(self.key):
            return range(int(match[1] or 0), _VERY_LONG - int(match[2] or 0))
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
        place, start, position = place_around(code, match.start(), match.end())
        yield place, start, position


def place_around(code: str, start: int, end: int) -> tuple[Place, int, int]:
    """The place whose local is `code[start:end]`, with its start and its end."""
    local, projections = code[start:end], []
    while step := _next_projection(code, start, end):
        projection, start, end = step
        projections.append(projection)
    return Place(local, tuple(projections)), start, end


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
    if member := _FIELD_OR_CAST.match(code, end):
        depth = 1
        for parenthesis in _PARENTHESIS.finditer(code, member.end()):
            depth += 1 if parenthesis[0] == "(" else -1
            if not depth:
                type_name = code[member.end() : parenthesis.start()]
                kind: Literal["field", "downcast"] = "field" if member[1] else "downcast"
                return Projection(kind, member[1] or "", type_name), start - 1, parenthesis.end()
    return None
