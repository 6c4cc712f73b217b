"""Reads one body's dump."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from headrace.errors import InputError, LimitError
from headrace.files import read_at_most
from headrace.rust.mir.places import Place, places_in, without_literals
from headrace.rust.mir.statements import Span, Statement, parse_span

Location = tuple[int, int]
"""A block, and a statement in it. The terminator is the last statement."""

MOST_BYTES = 256 << 20
_DUMP_NAME = re.compile(r"[^.]+\.(.+)\.-+\.nll\.0\.mir")
_IMPL = re.compile(r"// MIR for .*<impl at (.+?:\d+:\d+: \d+:\d+)>")
_BLOCK = re.compile(r" {4}bb(\d{1,9})( \(cleanup\))?: \{")
_COMMENTED = re.compile(r" +([^\s/].*); +// (?:return place )?(?:in )?scope \d+ at (.+)")
_CONSTANT_SPAN = re.compile(r" +// \+ span: (.+)")
_LET = re.compile(r"let (?:mut )?(_\d+): (.+)")
_DEBUG = re.compile(r"debug (\S+) => (.+)")
_ARGUMENT = re.compile(r"(?:\(|, )(_\d+): ")
_STATIC = re.compile(r"(alloc\d+) \(static: ([^,)]+)")
_EXTERNAL = re.compile(r"\| ('\?\d+) +\| External ")
_CONSTRAINT = re.compile(r"\| ('\?\d+): ('\?\d+) due to (\w++(?:\(\w+\))?)(.*) \(#(\d+)\)")
_WHERE = re.compile(r" at (?:Single\(bb(\d{1,9})\[(\d{1,9})\]\)|All\((?:no-location|.*?:\d+: \d+:\d+)\)) \((.*)")


@dataclass(frozen=True, slots=True)
class Local:
    type: str
    span: Span | None


@dataclass(frozen=True, slots=True)
class Variable:
    """A name in the source. In a closure, the place of a captured variable is a part of `_1`."""

    name: str
    place: Place
    span: Span | None


@dataclass(frozen=True, slots=True)
class Constraint:
    """Why one origin must outlive another."""

    category: str
    """rustc's word for it, such as `CallArgument` or `TypeAnnotation(Declaration)`."""
    location: Location | None
    span: Span | None
    is_expanded: bool
    """It comes from a macro, or from sugar such as `for` and `?`."""
    makes_trait_object: bool


@dataclass
class Mir:
    impl: Span | None = None
    """The head of the `impl` that the body is in."""
    statements: dict[Location, Statement] = field(default_factory=dict)
    cleanup_blocks: set[int] = field(default_factory=set)
    """Those that run only while a panic unwinds."""
    arguments: list[str] = field(default_factory=list)
    locals: dict[str, Local] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)
    constraints: dict[tuple[str, str], list[Constraint]] = field(default_factory=dict)
    external_origins: set[str] = field(default_factory=set)
    """In a closure, those of the enclosing function."""
    statics: dict[str, str] = field(default_factory=dict)
    """The name of each allocation that is a `static`."""


def dumps_in(folder: Path) -> dict[str, Path]:
    """By the name of the body's folder of facts."""
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return {}
    return {match[1]: folder / name for name in names if (match := _DUMP_NAME.fullmatch(name))}


def read_text(path: Path) -> str:
    try:
        return read_at_most(path, MOST_BYTES, "Split the function.").decode("utf-8-sig", "replace")
    except LimitError as error:
        raise InputError(str(error)) from None
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}") from error


def read_dump(path: Path) -> Mir:
    text = read_text(path)
    impl = _IMPL.match(text)
    mir = Mir(parse_span(impl[1]) if impl else None)
    block, index = None, 0
    for line in re.split(r"\r?\n", text):
        if line.startswith("|"):
            _add_constraint(mir, line)
        elif line.startswith("fn "):
            _add_arguments(mir, line)
        elif static := _STATIC.match(line):
            mir.statics[static[1]] = static[2]
        elif heading := _BLOCK.match(line):
            block, index = int(heading[1]), 0
            if heading[2]:
                mir.cleanup_blocks.add(block)
        elif constant := _CONSTANT_SPAN.match(line):
            if block is not None and index and not (last := mir.statements[block, index - 1]).callee:
                mir.statements[block, index - 1] = replace(last, callee=parse_span(constant[1]))
        elif commented := _COMMENTED.fullmatch(line):
            if block is None:
                _add_declaration(mir, commented[1], parse_span(commented[2]))
            else:
                mir.statements[block, index] = Statement(commented[1], parse_span(commented[2]))
                index += 1
    return mir


def _add_constraint(mir: Mir, line: str) -> None:
    if external := _EXTERNAL.match(line):
        mir.external_origins.add(external[1])
    elif (match := _CONSTRAINT.fullmatch(line)) and (where := _WHERE.search(match[4])):
        longer, shorter, category, details, context = match.groups()
        block, index, span = where.groups()
        location = None if block is None else (int(block), int(index))
        is_object = category == "Cast" and "is_implicit_coercion: true" in details and "dyn " in details
        constraint = Constraint(category, location, parse_span(span), context != "0", is_object)
        mir.constraints.setdefault((longer, shorter), []).append(constraint)


def _add_arguments(mir: Mir, signature: str) -> None:
    pieces = _ARGUMENT.split(signature)
    mir.arguments = pieces[1::2]
    for name, type_name in zip(mir.arguments, pieces[2::2], strict=True):
        mir.locals[name] = Local(type_name.rpartition(") -> ")[0] if name == mir.arguments[-1] else type_name, None)


def _add_declaration(mir: Mir, code: str, span: Span | None) -> None:
    if local := _LET.fullmatch(code):
        mir.locals[local[1]] = Local(local[2].partition(" as UserTypeProjection")[0], span)
    elif (debug := _DEBUG.fullmatch(code)) and (found := next(places_in(without_literals(debug[2])), None)):
        place = found[0]
        mir.variables.append(Variable(debug[1], place, span))
        if place.local in mir.arguments and not place.projections:
            mir.locals[place.local] = replace(mir.locals[place.local], span=span)
