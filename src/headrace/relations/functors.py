"""The functions of text, and the conversions between types, which the host evaluates."""

import functools
import operator
import re
import string
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from headrace.relations.rules import RANGES, Type


@dataclass(frozen=True, slots=True)
class Functor:
    result: Type | None
    """A test has none."""
    apply: Callable[..., int | str | bool | None]
    """`None` and `False` mean that it fails. The number 0 and the empty symbol are values."""


# Soufflé's patterns are C++'s, which have these classes. Python would read `[[:digit:]]` as something else.
_POSIX_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": re.escape(string.punctuation),
    "space": r"\s",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_LEADING_INTEGER = re.compile(r"(-?)0x0*([0-9A-Fa-f]+)|(-?)0b0*([01]+)|\s*([-+]?)0*([0-9]+)", re.ASCII)


@functools.lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> re.Pattern[str] | None:
    """A pattern of `match`, or nothing if it is malformed."""
    translated = re.sub(r"\[:([a-z]+):\]", lambda found: _POSIX_CLASSES.get(found[1], found[0]), pattern)
    try:
        # Python warns that a later version may give `[[` or `--` in a set another meaning.
        with warnings.catch_warnings(action="ignore"):
            return re.compile(translated, re.ASCII)
    except (re.error, OverflowError, RecursionError):
        return None


def _matches(expected: bool, pattern: str, text: str) -> bool:
    """As in Soufflé, a malformed pattern fails both `match` and `!match`."""
    compiled = compile_pattern(pattern)
    return compiled is not None and (compiled.fullmatch(text) is not None) == expected


def _substring(text: str, start: int, length: int) -> str:
    """As in Soufflé, a start outside the text gives the empty symbol, and a negative length gives all the rest."""
    if start < 0:
        return ""
    return text[start:] if length < 0 else text[start : start + length]


def _convert(target: Type, value: int | str) -> int | None:
    """An integer keeps its 32 bits. A symbol gives the integer that it starts with, if that is in range."""
    allowed = RANGES[target]
    if isinstance(value, int):
        return (value - allowed.start) % len(allowed) + allowed.start
    if not (found := _LEADING_INTEGER.match(value)):
        return None
    group, base = (1, 16) if found[2] else (3, 2) if found[4] else (5, 10)
    sign, digits = found.group(group, group + 1)
    # Python refuses to convert thousands of digits.
    if len(digits) > 32:
        return None
    number = int(sign + digits, base)
    return number if number in allowed else None


FUNCTORS: Mapping[str, Functor] = {
    "contains": Functor(None, lambda part, text: part in text),
    "!contains": Functor(None, lambda part, text: part not in text),
    "match": Functor(None, functools.partial(_matches, True)),
    "!match": Functor(None, functools.partial(_matches, False)),
    "<": Functor(None, operator.lt),
    "<=": Functor(None, operator.le),
    "min": Functor(Type.SYMBOL, min),
    "max": Functor(Type.SYMBOL, max),
    "cat": Functor(Type.SYMBOL, lambda *parts: "".join(parts)),
    "strlen": Functor(Type.NUMBER, len),
    "substr": Functor(Type.SYMBOL, _substring),
    "to_string": Functor(Type.SYMBOL, str),
    "to_number": Functor(Type.NUMBER, functools.partial(_convert, Type.NUMBER)),
    "to_unsigned": Functor(Type.UNSIGNED, functools.partial(_convert, Type.UNSIGNED)),
}
