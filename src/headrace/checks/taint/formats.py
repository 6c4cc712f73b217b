"""What the conversions of a constant format string do with their arguments."""

import re
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from functools import lru_cache

from headrace.checks.taint.ranges import NO_LIMIT


class Dialect(StrEnum):
    PRINTF = "printf"
    SCANF = "scanf"
    SQLITE = "sqlite"


class Carries(IntEnum):
    """What a conversion takes from its argument, ordered by danger."""

    NOTHING = 0
    NUMBER = 1
    ESCAPED = 2
    """Text that is quoted for SQL."""
    TEXT = 3


@dataclass(frozen=True, order=True)
class Conversion:
    carries: Carries
    width: int = 0
    """The most characters of text that it moves to a buffer of the caller's."""


@dataclass(frozen=True)
class Piece:
    """A part of what a format prints: so many characters, and those of any string that it takes."""

    fewest: int
    most: int
    argument: int | None = None
    precision: int | None = None
    is_limited_by_argument: bool = False
    """Whether the argument before the string is its precision."""
    width_argument: int | None = None


_LONGEST_NUMBER = 24
UNKNOWN = Conversion(Carries.TEXT, NO_LIMIT)
UNUSED = Conversion(Carries.NOTHING)

_PRINTED = (
    r"%(?:(?P<position>[0-9]{1,9})\$)?[-+ #0'I!,]*(?P<star>\*(?:[0-9]{1,9}\$)?)?(?P<padded>[0-9]{0,9})[0-9]*"
    r"(?:\.(?:(?P<precision>\*(?:[0-9]{1,9}\$)?)|(?P<width>[0-9]{0,9})))?"
)
_PATTERNS = {
    Dialect.PRINTF: re.compile(_PRINTED + r"[hlLqjzZt]*(?P<letter>.?)", re.S),
    Dialect.SQLITE: re.compile(_PRINTED + r"l*(?P<letter>.?)", re.S),
    Dialect.SCANF: re.compile(
        r"%(?:(?P<position>[0-9]{1,9})\$)?(?P<skips>\*)?'?(?P<width>[0-9]{0,9})(?P<allocates>m)?[hlLqjzt]*"
        r"(?:(?=\[)(?P<set>\[\^?.[^\]]*\])|(?P<letter>.?))",
        re.S,
    ),
}


@lru_cache(maxsize=4096)
def conversions(text: str, dialect: Dialect) -> dict[int, Conversion] | None:
    """By argument, counted from the one after the format. `None` if there is a conversion that we do not know."""
    found: dict[int, Conversion] = {}
    following = 0
    for match in _PATTERNS[dialect].finditer(text):
        parts = match.groupdict()
        letter = "s" if parts.get("set") else parts["letter"]
        if letter in ("%", "m") or parts.get("skips"):
            continue
        following += [parts.get("star"), parts.get("precision")].count("*")
        if (conversion := _conversion(letter, parts, dialect)) is None:
            return None
        position = int(parts["position"]) - 1 if parts["position"] else following
        earlier = found.get(position, UNUSED)
        found[position] = Conversion(max(earlier.carries, conversion.carries), max(earlier.width, conversion.width))
        following += 1
    return found


def printed_addresses(text: str, count: int) -> list[int]:
    """The arguments of `%p`, if this is a format for so many."""
    if "%p" not in text or max(found := conversions(text, Dialect.SQLITE) or {}, default=-1) + 1 != count:
        return []
    return [position for position, each in found.items() if each.carries == Carries.NUMBER]


@lru_cache(maxsize=4096)
def lengths(text: str, dialect: Dialect) -> dict[int, Conversion]:
    """The arguments that give a width, or the precision of a string. Each is a count of characters to write."""
    found: dict[int, Conversion] = {}
    following = 0
    for parts in (match.groupdict() for match in _PATTERNS[dialect].finditer(text)):
        for part in ("star", "precision"):
            if star := parts.get(part):
                if part == "star" or parts["letter"] == "s":
                    found[following if star == "*" else int(star[1:-1]) - 1] = UNKNOWN
                following += star == "*"
        following += parts["letter"] not in ("%", "m")
    return found


@lru_cache(maxsize=4096)
def printed_pieces(text: str) -> list[Piece] | None:
    """The format's own text, and then its conversions. `None` if there is one that we do not know."""
    if conversions(text, Dialect.PRINTF) is None:
        return None
    pattern, following = _PATTERNS[Dialect.PRINTF], 0
    own = len(pattern.sub(lambda match: "%" * (match["letter"] == "%"), text))
    pieces = [Piece(own, own)]
    for match in (each for each in pattern.finditer(text) if each["letter"] not in ("%", "m")):
        if match["star"] == "*":
            pieces.append(Piece(0, 0, width_argument=following))
        following += [match["star"], match["precision"]].count("*")
        pieces.append(_printed_piece(match, int(match["position"]) - 1 if match["position"] else following))
        following += 1
    return pieces


def _printed_piece(match: re.Match[str], argument: int) -> Piece:
    padded = int(match["padded"] or 0)
    if match["letter"] in ("s", "S"):
        precision = None if match["width"] is None else int(match["width"] or 0)
        return Piece(0, padded, argument, precision, match["precision"] == "*")
    return Piece(max(padded, 1), max(padded, 1 if match["letter"] == "c" else _LONGEST_NUMBER))


def _conversion(letter: str, parts: dict[str, str | None], dialect: Dialect) -> Conversion | None:
    # A precision that is an argument counts as the caller's own limit, as the size in `strncpy` does.
    is_limited = parts.get("allocates") or parts.get("precision") or (parts["width"] == "" and dialect != Dialect.SCANF)
    width = 0 if is_limited else int(parts["width"] or NO_LIMIT)
    if letter in ("s", "S") or (dialect == Dialect.SQLITE and letter == "z"):
        return Conversion(Carries.TEXT, width)
    if dialect == Dialect.SQLITE and letter in ("q", "Q", "w"):
        return Conversion(Carries.ESCAPED, width)
    if letter in ("c", "C"):
        return Conversion(Carries.TEXT)
    if letter == "n":
        return UNUSED
    return Conversion(Carries.NUMBER) if letter and letter in "diouxXbBeEfFgGaAp" else None
