"""From a function as a programmer names it, `parse` or `Lexer::next`, to the bodies that rustc dumped for it."""

import re
from difflib import get_close_matches

from headrace.ops.relations import distinct_values
from headrace.rust.facts.crate import Crate

_NESTED = r"(?:-\{(?:closure|constant|synthetic)#\d+\})"
_IMPL = r"\{impl#\d+\}"
_QUALIFIED = re.compile(r"^<(.+) as .+>(?=::)")
_GENERICS = re.compile(r"(?:::)?<[^<>]*>")


def bodies_named(crate: Crate, wanted: str) -> list[str]:
    """The bodies with this path or else this ending, and their closures that have loans. A type matches any `impl`."""
    *owners, last = map(re.escape, _segments(wanted))
    path = "".join(f"(?:{owner}|{_IMPL})-" if owner.isidentifier() else f"{owner}-" for owner in owners) + last
    # A name that a scope has twice, as `#[test]` makes it, gets a number.
    path += r"(?:#\d+)?"
    issuing = distinct_values(crate.facts.cfgs.graph_of[crate.facts.issues.point])
    with_loans = {crate.body_names[body] for body in issuing.tolist()}
    for start in (re.escape(wanted), f"(?:.+-)?{path}"):
        matches = filter(None, map(re.compile(f"{start}({_NESTED}*)").fullmatch, crate.body_names))
        if names := [match[0] for match in matches if not match[1] or match[0] in with_loans]:
            return sorted(names)
    return []


def plain_path(wanted: str, crate: str) -> str:
    """Without what a body's name lacks: generic arguments, the trait in `<Lexer as Iterator>::next`, and the crate."""
    path = _QUALIFIED.sub(r"\1", wanted.removesuffix("()"))
    while (shorter := _GENERICS.sub("", path)) != path:
        path = shorter
    return path.removeprefix(f"{crate}::") or wanted


def fits_impl(wanted: str, body: str, head: str) -> bool:
    """A body's name has only a number for its `impl`, so the type is looked for in that one's head, if it is known."""
    unnamed = set(_segments(wanted)[:-1]) - set(body.split("-"))
    return not head or body == wanted or unnamed <= set(re.findall(r"\w+", head))


def no_such_function(wanted: str, bodies: list[str]) -> str:
    alike = get_close_matches(_segments(wanted)[-1], {body.rpartition("-")[2] for body in bodies})
    advice = f", such as {' or '.join(f'`{name}`' for name in alike)}" if alike else ""
    return f"There is no function `{wanted}` to explain. Give the name of one that was checked{advice}."


def _segments(path: str) -> list[str]:
    return re.split("::|-", path.removeprefix("crate::"))
