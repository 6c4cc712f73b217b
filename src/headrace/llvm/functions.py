"""A function as users name it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from headrace.errors import InputError
from headrace.files import ends_with


@dataclass(frozen=True, slots=True)
class Function:
    id: int
    """Its index in `CallGraph.functions`."""
    name: str
    file: str | None
    """Relative to the working directory."""
    line: int | None
    external: bool
    """Only declared."""


def find_functions(functions: Sequence[Function], wanted: str) -> list[Function]:
    """The one function of the source that `name` or `file.c:name` means; `:name` means the one that has no file.

    There are several only if several units hold a copy, as of a `static` function in a header.
    """
    path, colon, name = ("", "", wanted) if any(each.name == wanted for each in functions) else wanted.rpartition(":")
    named = [each for each in functions if each.name == name]
    if not named:
        raise InputError(f"There is no function `{name}` in the program. {_suggestion(functions, name)}")
    found = _in_file(named, path) if colon else named
    if not found:
        raise InputError(f"There is no function `{name}` in `{path}`. Use {_one_of(list(map(qualified, named)))}.")
    if len({each.file for each in found}) > 1:
        raise InputError(f"`{wanted}` is the name of several functions. Use {_one_of(list(map(qualified, found)))}.")
    return found


def _in_file(functions: list[Function], path: str) -> list[Function]:
    # The whole path comes first, or `a.c` could never be told from `old/a.c`.
    whole = os.path.relpath(path) if path else None
    return [each for each in functions if each.file == whole] or [
        each for each in functions if each.file and ends_with(each.file, path)
    ]


def qualified(function: Function) -> str:
    return f"{function.file or ''}:{function.name}"


def _suggestion(functions: Sequence[Function], name: str) -> str:
    by_lower_case = {each.name.lower(): each.name for each in functions}
    close = get_close_matches(name.lower(), by_lower_case) or sorted(
        (each for each in by_lower_case if name and name.lower() in each), key=len
    )
    if close:
        return f"Did you mean {_one_of([by_lower_case[each] for each in close[:3]])}?"
    return "Check that its file is among the inputs. The compiler drops macros, and `static` functions that are unused."


def _one_of(choices: list[str]) -> str:
    *others, last = (f"`{choice}`" for choice in dict.fromkeys(choices))
    return f"{', '.join(others)} or {last}" if others else last
