"""Places and lifetimes as the source calls them. MIR only numbers fields and origins, so the text must name them."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from headrace.rust.diagnostics.flow import STATIC
from headrace.rust.diagnostics.function import Function
from headrace.rust.diagnostics.source import SourceFile
from headrace.rust.mir.dump import Variable
from headrace.rust.mir.places import Place, Projection
from headrace.rust.mir.statements import Span

_POINTER = re.compile(r"&(?:'\S+ )?(?:mut )?|\*(?:mut|const) |(?:\w+::)*Box<|\[")
_TYPE_NAME = re.compile(r"(?:\w+::)*(\w+)")
_STATIC = re.compile(r"const \{(alloc\d+):|&/\*tls\*/ (?:mut )?(.+)")
_MEMBER = re.compile(r"(?:\s*\)|\s*\[[^\[\]]*\])*\s*\.\s*((?:r#)?\w+)\b(?!\s*(?:\(|::))")
_FIELD = re.compile(r"((?:r#)?\w+)\s*:(?!:)|::|[(\[{]")
_LIFETIME = re.compile(r"&\s*('\w+)?|('\w+)")
_ENDS_IN_MUT = re.compile(r"(?<![\w&])(?<!ref )mut\s+$")
_TYPE_PIECE = re.compile(r"->|[<>()\[\],|{]")


class Lifetime(NamedTuple):
    name: str | None
    """Such as `'a`."""
    owner: str | None
    """The argument in whose type it is."""
    span: Span | None
    words: str
    """What to call it in a sentence."""


class Names:
    def __init__(self, function: Function) -> None:
        self._function, self._mir, self._sources = function, function.mir, function.sources

    def variable(self, place: Place) -> Variable | None:
        """The variable that the place is part of, if the programmer wrote it."""
        return next((each for each in self._variables if each.place.contains(place)), None) or next(
            (each for each in self._variables if place.projections and place.contains(each.place)), None
        )

    def place(self, place: Place, span: Span | None = None) -> str | None:
        """`*r` or `x.field[_]`; None for a temporary. `span` is where the source names the place."""
        root = self.variable(place) or self._static(place)
        if root is None:
            return None
        name, skipped = root.name, len(root.place.projections)
        steps = list(enumerate(place.projections))[skipped:]
        written = iter(self._members_written(name, span, sum(each.kind == "field" for _, each in steps)))
        stars = ""
        for depth, step in steps:
            if step.kind == "deref":
                stars += "*"
            elif step.kind == "index":
                name, stars = name + ("[_]" if step.key.startswith("_") else "[..]"), ""
            elif step.kind == "field":
                member = next(written, None) or self._member_defined(place.prefix(depth), int(step.key))
                name, stars = f"{name}.{member or step.key}", ""
        return stars + name

    def quoted(self, place: Place, span: Span | None = None) -> str:
        name = self.place(place, span)
        return f"`{name}`" if name else "a temporary's target" if place.is_indirect else "a temporary"

    def type_of(self, place: Place) -> str:
        """Starts with the place's type, and may go on with what closes a type around it."""
        name = self._mir.locals[place.local].type if place.local in self._mir.locals else ""
        for step in place.projections:
            if step.kind == "field":
                name = step.type
            elif step.kind != "downcast":
                name = name[pointer.end() :] if (pointer := _POINTER.match(name)) else ""
        return name

    def is_mutable(self, variable: Variable) -> bool:
        """The span of a captured variable leaves out its `mut`."""
        if variable.span is None:
            return False
        file = self._sources[variable.span.file]
        start = file.bounds(variable.span)[0]
        return (
            file.code.startswith("mut ", start) or _ENDS_IN_MUT.search(file.code, max(start - 40, 0), start) is not None
        )

    def mention(self, place: Place, within: Span) -> Span | None:
        """Where a closure first names what it captures."""
        file, name = self._sources[within.file], (self.place(place, within) or "").lstrip("*").partition("[")[0]
        for each in filter(None, (name, name.partition(".")[0])):
            if found := _word(each).search(file.code, *file.bounds(within)):
                return file.span(*found.span())
        return None

    @cached_property
    def _variables(self) -> list[Variable]:
        variables: dict[tuple[str, Span | None], list[Variable]] = {}
        for each in self._mir.variables:
            written = self._sources.text(each.span)
            name, place = each.name, each.place
            if place.projections and name not in written:
                # A closure that captures `x.field` calls it `x__field`.
                name = name.replace("__", ".")
            # `for`, `?` and `.await` declare variables that are not in the text of their spans.
            is_written = not written or _word(name.partition(".")[0]).search(written)
            # What a procedural macro makes has the span of its attribute.
            is_generated = written.startswith("#[") or each.span == self._function.extent
            if self._function.is_own(each.span) and (is_written or is_generated):
                twins = variables.setdefault((name, each.span), [])
                if twins and self.type_of(place) == f"&{self.type_of(twins[0].place)}":
                    # A match guard sees a binding through a reference of the same name.
                    place = Place(place.local, (Projection("deref"),))
                twins.append(Variable(name, place, each.span))
        return [each for twins in variables.values() for each in twins]

    def _static(self, place: Place) -> Variable | None:
        at = self._function.definitions.get(place.local)
        match = at and _STATIC.match(self._mir.statements[at].value)
        name = match and (match[2] or self._mir.statics.get(match[1]))
        return Variable(name, Place(place.local, (Projection("deref"),)), None) if name else None

    def _members_written(self, root: str, span: Span | None, count: int) -> tuple[str, ...]:
        """The first fields that follow the variable in the span, if every mention with so many agrees."""
        if not span or not count:
            return ()
        file = self._sources[span.file]
        start, end = file.bounds(span)
        chains = set()
        for mention in _word(root).finditer(file.code, start, end):
            chain, position = [], mention.end()
            while member := _MEMBER.match(file.code, position, end + 1):
                chain.append(member[1])
                position = member.end()
            chains.update([tuple(chain[:count])] if len(chain) >= count else [])
        return chains.pop() if len(chains) == 1 else ()

    def _member_defined(self, parent: Place, number: int) -> str | None:
        """From the definition of the parent's type, in the body's own file or else in its package."""
        extent, type_name = self._function.extent, _TYPE_NAME.match(self.type_of(parent))
        if not extent or not type_name:
            return None
        definition = re.compile(rf"\b(?:struct|union|enum)\s+{type_name[1]}\b")
        file = self._sources[extent.file]
        if not definition.search(file.code):
            others = [each for each in self._sources.beside(extent.file) if definition.search(each.text)]
            file = others[0] if len(others) == 1 else file
        found = list(re.finditer(rf"{definition.pattern}[^;{{]*\{{", file.code))
        if len(found) == 1 and parent.projections and parent.projections[-1].kind == "downcast":
            variant = re.compile(rf"\b{re.escape(parent.projections[-1].key)}\s*\{{")
            found = list(variant.finditer(file.code, found[0].end(), file.closing(found[0].end() - 1)))
        members = list(_members(file, found[0].end() - 1)) if len(found) == 1 else []
        return members[number] if number < len(members) else None

    def lifetime(self, origin: str) -> Lifetime:
        """What the source calls a universal origin."""
        if origin == STATIC:
            return Lifetime("'static", None, None, "`'static`")
        is_external = origin in self._mir.external_origins
        unknown = "a lifetime of the enclosing function" if is_external else "a lifetime parameter"
        return self._lifetimes.get(origin, Lifetime(None, None, None, unknown))

    @cached_property
    def _lifetimes(self) -> dict[str, Lifetime]:
        """The origins of an argument's type are in the order in which the type is written."""
        flow, lifetimes = self._function.flow, dict[str, Lifetime]()
        external = self._mir.external_origins
        for local in (*self._mir.arguments, "_0"):
            origins, declared = flow.origins_of[local], self._function.declaration(local)
            owner = self.place(Place(local))
            if not declared or not self._function.is_own(declared):
                continue
            written = list(self._lifetimes_written(declared, is_result=local == "_0"))
            if len(written) != len(origins):
                written = [(None, declared)] * len(origins)
            for origin, (spelled, span) in zip(origins, written, strict=True):
                anonymous = "the result" if local == "_0" else f"`{owner}`" if owner else "an argument"
                for universal in flow.universal.intersection(flow.outlives[origin]):
                    # A closure that must accept any lifetime has one of its own, even where its annotation says `'a`.
                    name = None if external and universal not in {STATIC, *external} else spelled
                    words = f"`{name}`" if name else f"the lifetime in the type of {anonymous}"
                    is_new = universal not in lifetimes or (name and not lifetimes[universal].name)
                    if is_new and origin in flow.outlives[universal]:
                        lifetimes[universal] = Lifetime(name, owner, span, words)
        return lifetimes

    def _lifetimes_written(self, declared: Span, *, is_result: bool) -> Iterator[tuple[str | None, Span]]:
        file = self._sources[declared.file]
        start, end = file.bounds(declared)
        if not is_result and file.code[end : end + 80].lstrip().startswith(":"):
            start, end = end, _end_of_type(file.code, end)
        for match in _LIFETIME.finditer(file.code, start, end):
            name = match[1] or match[2]
            yield (None if name == "'_" else name), file.span(*match.span(match.lastindex or 0))


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?<!(?<!\.)\.){re.escape(name)}(?!\w)")


def _members(file: SourceFile, opening: int) -> Iterator[str]:
    position, end = opening + 1, file.closing(opening)
    # Which fields are compiled in, and so how they are numbered, is not known here.
    if "#[cfg" in file.code[position:end]:
        return
    while piece := _FIELD.search(file.code, position, end):
        position = file.closing(piece.start()) if piece[0] in "([{" else piece.end()
        if piece[1]:
            yield piece[1]


def _end_of_type(code: str, start: int) -> int:
    depth = 0
    for piece in _TYPE_PIECE.finditer(code, start):
        if not depth and piece[0] in ",|){":
            return piece.start()
        depth += (piece[0] in "<([") - (piece[0] in ">)]")
    return start
