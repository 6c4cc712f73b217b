"""A function as users name it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from headrace.errors import InputError
from headrace.files import ends_with
from headrace.llvm.mangling import source_name

_LAST_COLON = re.compile(r"(.*(?<!:)):(?!:)(.*)", re.DOTALL)
_MOST_CHOICES = 12


@dataclass(frozen=True, slots=True)
class Function:
    id: int
    """Its index in `CallGraph.functions`."""
    name: str
    file: str | None
    """Relative to the working directory."""
    line: int | None
    external: bool
    """Only declared, or described by a model."""
    symbol: str = ""
    language: str = "c"
    library: bool = False
    """Whether it belongs to a standard library."""


def split_file(wanted: str) -> tuple[str | None, str]:
    """The two parts of `file.c:name`. The colons of `Circle::area` are the name's own."""
    found = _LAST_COLON.fullmatch(wanted)
    return (found[1], found[2]) if found else (None, wanted)


def last_name(name: str) -> str:
    """Without its scopes, arguments and parameters."""
    return re.split(r"(?<=\w)[<(]", name.replace("::<", "<").split("(")[0].rpartition("::")[2] or name)[0]


def meaning(symbol: str, wanted: str) -> str | None:
    """The path that a name of C++ or Rust stands for if it leaves out some outer scopes, arguments or parameters."""
    if not (name := source_name(symbol)):
        return None
    forms = (
        (name.paths[0], name.text),
        (name.paths[0], name.text + name.parameters),
        *((each, each) for each in name.paths),
    )
    return next(
        (path for path, form in forms if f"::{form.lstrip('&')}".endswith(f"::{wanted.removeprefix('::')}")), None
    )


def find_functions(functions: Sequence[Function], wanted: str) -> list[Function]:
    """The one function of the source that `name` or `file.c:name` means; `:name` means the one that has no file.

    There are several only if several units hold a copy, as of a `static` function in a header, or if the name stands
    for all overloads, all instances or all implementations.
    """
    path, name = (None, wanted) if any(each.name == wanted for each in functions) else split_file(wanted)
    exact = [each for each in functions if name in (each.name, each.symbol or each.name)]
    meant = {each: full for each in functions if (full := meaning(each.symbol, name))}
    if not (named := [*exact, *meant]):
        raise InputError(f"There is no function `{name}` in the program. {_suggestion(functions, name)}")
    if not (placed := named if path is None else _in_file(named, path)):
        raise InputError(f"There is no function `{name}` in `{path}`. Use {_one_of(list(map(qualified, named)))}.")
    # A whole name counts for more than its end, but the `main` that rustc adds for less than the crate's own.
    is_exact = set(exact).__contains__
    ranks = {each: (each.library and each.language != "c", not is_exact(each)) for each in placed}
    best = min(ranks.values())
    found = [each for each, rank in ranks.items() if rank == best]
    if len({each.file if is_exact(each) else meant[each] for each in found}) > 1:
        choices = [qualified(each) if is_exact(each) else meant[each] for each in found]
        raise InputError(f"`{wanted}` is the name of several functions. Use {_one_of(choices)}.")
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
    names = (found.paths[0] if (found := source_name(each.symbol)) else each.name for each in functions)
    by_lower_case = {each.lower(): each for each in names}
    close = get_close_matches(name.lower(), by_lower_case) or sorted(
        (each for each in by_lower_case if name and name.lower() in each), key=len
    )
    if close:
        return f"Did you mean {_one_of([by_lower_case[each] for each in close[:3]])}?"
    return "Check that its file is among the inputs. The compiler drops macros, and `static` functions that are unused."


def _one_of(choices: list[str]) -> str:
    *others, last = (f"`{choice}`" for choice in dict.fromkeys(choices))
    if len(others) >= _MOST_CHOICES:
        others, last = others[: _MOST_CHOICES - 1], f"one of {len(others) - _MOST_CHOICES + 2} more"
    return f"{', '.join(others)} or {last}" if others else last
