"""Checks each field of a new node against its annotation, so that no later code meets a malformed tree."""

import dataclasses
import functools
import typing
from collections.abc import Callable
from enum import Enum
from typing import Any

from headrace.errors import InputError

_Converter = Callable[[Any], Any]
_PLAIN: dict[type, tuple[type, ...]] = {str: (str,), bool: (bool,), int: (int,), float: (bool, int, float)}


def conform(node: Any) -> None:
    """Turns lists into tuples, spellings into enum members and NumPy scalars into Python's, or raises `InputError`."""
    for name, exact, convert in _rules(node.__class__):
        if type(value := getattr(node, name)) not in exact and (converted := convert(value)) is not value:
            object.__setattr__(node, name, converted)


def describe(value: object) -> str:
    """Short, however large the value is."""
    if isinstance(value, str):
        return repr(value[:40])
    is_short = value is None or isinstance(value, float | Enum) or (isinstance(value, int) and not abs(value) >> 64)
    return repr(value) if is_short else f"of type {type(value).__name__}"


@functools.cache
def _rules(kind: type) -> list[tuple[str, frozenset[type], _Converter]]:
    hints = typing.get_type_hints(kind)
    return [
        (each.name, *_rule(hints[each.name], f"`{kind.__name__}.{each.name}`")) for each in dataclasses.fields(kind)
    ]


def _rule(hint: Any, place: str) -> tuple[frozenset[type], _Converter]:
    """The types that the field takes as they are, and the function that converts or refuses any other."""
    if typing.get_origin(hint) is tuple:
        return frozenset(), _sequence(typing.get_args(hint)[0], place)
    if hasattr(hint, "_fields"):
        return frozenset(), _named_tuple(hint, place)
    # Exact types, because the walks look nodes up by their class.
    kinds: tuple[type, ...] = _PLAIN.get(hint) or typing.get_args(hint) or (hint,)
    members = {member.value: member for kind in kinds if issubclass(kind, Enum) for member in kind}

    def convert(value: Any) -> Any:
        plain = value.item() if getattr(value, "shape", None) == () else value
        if type(plain) in kinds:
            return plain
        if isinstance(plain, str) and (plain in members or str in kinds):
            return members.get(plain, str(plain))
        choices = [*map(repr, members), *(kind.__name__ for kind in kinds if not issubclass(kind, Enum))]
        raise InputError(f"{place} is {describe(value)}. Give {' or '.join(choices)}.")

    return frozenset(kinds), convert


def _sequence(item: Any, place: str) -> _Converter:
    exact, convert_item = _rule(item, f"An item of {place}")

    def convert(values: Any) -> tuple[Any, ...]:
        if not isinstance(values, tuple | list):
            raise InputError(f"{place} is {describe(values)}. Give a tuple or a list, even for one item.")
        return tuple(values if exact.issuperset(map(type, values)) else map(convert_item, values))

    return convert


def _named_tuple(kind: Any, place: str) -> _Converter:
    parts = tuple(kind.__annotations__.values())

    def convert(value: Any) -> Any:
        if isinstance(value, tuple | list) and tuple(map(type, value)) == parts:
            return value if type(value) is kind else kind(*value)
        wanted = ", ".join(f"{name}: {part.__name__}" for name, part in kind.__annotations__.items())
        raise InputError(f"{place} is malformed. Give `{kind.__name__}({wanted})`.")

    return convert
