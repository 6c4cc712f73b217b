"""What each statement of a verbose dump does to places, in the detail that rustc's facts tell apart."""

import re
from enum import Enum, auto
from functools import lru_cache

from headrace.rust.mir.places import Place, place_around, without_literals


class Effect(Enum):
    COPY = auto()
    MOVE = auto()
    SHARE = auto()
    """A shared borrow, as a reference or as a raw pointer."""
    BORROW_MUTABLY = auto()
    POINT_MUTABLY = auto()
    """`&raw mut`."""
    GUARD = auto()
    """The shallow borrow by which a `match` or an index keeps its subject from changing."""
    READ_LENGTH = auto()
    READ_DISCRIMINANT = auto()
    FAKE_READ = auto()
    MENTION = auto()
    """`let _ = place`."""
    NAME = auto()
    """Keeps a variable live and does no more: a type ascription, the index of a place, and the result at a `return`."""
    ASSIGN = auto()
    RECEIVE_RESULT = auto()
    RECEIVE_OUTPUT = auto()
    """From a `yield` or from assembly."""
    DROP = auto()
    ALLOCATE = auto()
    FREE = auto()

    # Effects are looked up in sets all the time, and an enum's own hash is written in Python.
    __hash__ = object.__hash__


Effects = list[tuple[Effect, Place]]

_PLACE = r"[(*]*(_\d+)\b"
_DESTINATION = re.compile(_PLACE)
_OPERAND = re.compile(r"(?:move|copy) " + _PLACE)
_OUTPUT = re.compile(r"(?:out\([^()]*\)| =>) " + _PLACE)
_SUBJECT = re.compile(r"(?:FakeRead\(.*?\)?, |\w+\()" + _PLACE)
_ON_PLACE = re.compile(
    r" = (?:&'\?\d+ |&(?=raw))?(|mut |fake shallow |fake |raw mut |raw const |raw const \(fake\) |discriminant\(|Len\()"
    + _PLACE
)
_EFFECT_OF_VALUE = {
    "": Effect.SHARE,
    "fake ": Effect.SHARE,
    "raw const ": Effect.SHARE,
    "mut ": Effect.BORROW_MUTABLY,
    "raw mut ": Effect.POINT_MUTABLY,
    "fake shallow ": Effect.GUARD,
    "raw const (fake) ": Effect.READ_LENGTH,
    "Len(": Effect.READ_LENGTH,
    "discriminant(": Effect.READ_DISCRIMINANT,
}
_EFFECT_OF_STATEMENT = {
    "FakeRead": Effect.FAKE_READ,
    "PlaceMention": Effect.MENTION,
    "AscribeUserType": Effect.NAME,
    "drop": Effect.DROP,
}
_WITH_OPERANDS = {"switchInt", "assert", "asm!", "naked_asm!", "assume", "tailcall"}
_WITHOUT_PLACES = {
    *("goto", "falseEdge", "falseUnwind", "resume", "unreachable", "terminate", "abort", "coroutine_drop"),
    *("nop", "ConstEvalCounter", "Coverage", "backward", "BackwardIncompatibleDropHint"),
}
_KEYWORD = re.compile(r"[\w!]*")


def effects_of(code: str, *, is_terminator: bool) -> Effects:
    """In the order in which they happen. Raises `ValueError` for a statement of an unknown form."""
    if code.startswith("StorageLive("):
        return [(Effect.ALLOCATE, _whole(code[len("StorageLive(") : -1]))]
    if code.startswith("StorageDead("):
        return [(Effect.FREE, _whole(code[len("StorageDead(") : -1]))]
    if '"' in code or "@" in code:
        code = without_literals(code)
    effects = _assignment(code, is_terminator) if code.startswith(("_", "(")) else _other_statement(code)
    if "[_" in code:
        indices = [each.key for _, place in effects for each in place.projections if each.kind == "index"]
        effects += [(Effect.NAME, _whole(index)) for index in indices if index.startswith("_")]
    return effects


def _assignment(code: str, is_terminator: bool) -> Effects:
    destination, end = _place(code, _DESTINATION.match(code))
    if not code.startswith(" = ", end):
        raise ValueError(code)
    if is_terminator:
        effect = Effect.RECEIVE_OUTPUT if code.startswith(" = yield(", end) else Effect.RECEIVE_RESULT
        return [*_operands(code, end), (effect, destination)]
    if (value := _ON_PLACE.match(code, end)) and (value[1] or code.startswith(" = &", end)):
        return [(_EFFECT_OF_VALUE[value[1]], _place(code, value)[0]), (Effect.ASSIGN, destination)]
    return [*_operands(code, end), (Effect.ASSIGN, destination)]


def _other_statement(code: str) -> Effects:
    keyword = match[0] if (match := _KEYWORD.match(code)) else ""
    if keyword in _EFFECT_OF_STATEMENT:
        return [(_EFFECT_OF_STATEMENT[keyword], _place(code, _SUBJECT.match(code))[0])]
    if keyword == "return":
        return [(Effect.NAME, _whole("_0"))]
    if keyword in _WITHOUT_PLACES:
        return []
    if keyword not in _WITH_OPERANDS:
        raise ValueError(code)
    operands = _operands(code, 0)
    if keyword == "assert":
        # The operands of the message are not moved, whatever the dump says.
        message = code.find(", ~")
        return _operands(code[:message], 0) + [(Effect.COPY, place) for _, place in _operands(code, message)]
    return operands + [(Effect.RECEIVE_OUTPUT, _place(code, each)[0]) for each in _OUTPUT.finditer(code)]


def _operands(code: str, start: int) -> Effects:
    return [
        (Effect.MOVE if match[0].startswith("move") else Effect.COPY, _place(code, match)[0])
        for match in _OPERAND.finditer(code, start)
    ]


def _place(code: str, match: re.Match[str] | None) -> tuple[Place, int]:
    """The place whose local is the last group of the match, and its end."""
    if match is None:
        raise ValueError(code)
    start, end = match.span(match.re.groups)
    if code[start - 1 : start] in ("", " ") and not code.startswith("[", end):
        return _whole(code[start:end]), end
    place, _, end = place_around(code, start, end)
    return place, end


@lru_cache(maxsize=1 << 10)
def _whole(local: str) -> Place:
    return Place(local)
