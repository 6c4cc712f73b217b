"""One body's facts, MIR and source, joined."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

from headrace.errors import InputError
from headrace.rust.diagnostics.call_sites import CallSites
from headrace.rust.diagnostics.flow import Flow
from headrace.rust.diagnostics.source import SourceFiles
from headrace.rust.findings import Finding, Label, Role
from headrace.rust.mir.dump import Location, Mir
from headrace.rust.mir.statements import Action, Span, Statement


class Mark(NamedTuple):
    """What becomes a `Label` once its source text is looked up. It is left out if it has no span."""

    role: Role
    span: Span | None
    message: str


class Function:
    def __init__(self, flow: Flow, mir: Mir, sources: SourceFiles) -> None:
        # Each statement has two points, its start and its middle.
        if Counter(flow.locations.values()) != dict.fromkeys(mir.statements, 2) or "_0" not in mir.locals:
            raise InputError("its MIR is damaged, or is not that of these facts")
        self.flow, self.mir, self.sources = flow, mir, sources
        self._spans: dict[Location, Span | None] = {}

    def statement(self, point: str) -> Statement:
        return self.mir.statements[self.flow.locations[point]]

    @cached_property
    def definitions(self) -> dict[str, Location]:
        """Where each local is first assigned as a whole. For a temporary, that is mostly the only place."""
        writes = ((each.place(Action.WRITE), at) for at, each in reversed(self.mir.statements.items()))
        return {place.local: at for place, at in writes if place and not place.projections}

    @cached_property
    def extent(self) -> Span | None:
        """The lines of the body and its signature, without those of macros that are defined elsewhere."""
        declared = [self.mir.locals[name].span for name in ("_0", *self.mir.arguments)]
        ends = [each.span for each in self.mir.statements.values() if each.code in ("return", "resume")]
        frame = [span for span in ends + declared if span and not _is_of_dependency(span.file)]
        spans = [each.span for each in self.mir.statements.values() if each.span]
        spans = [span for span in spans if not _is_of_dependency(span.file)]
        if not frame and not spans:
            return None
        file = frame[0].file if frame else Counter(span.file for span in spans).most_common(1)[0][0]
        own = [span for span in frame or spans if span.file == file]
        if not any(ends):
            # A body that never ends has no statement at its closing brace.
            own += [span for span in spans if span.file == file and span.start >= own[0].start]
        return Span(file, *min(span.start for span in own), *max(span.end for span in own))

    def is_own(self, span: Span | None) -> bool:
        """Whether it is in this crate, as opposed to a macro of another."""
        if not span or not self.extent:
            return False
        return span.file == self.extent.file or (
            not _is_of_dependency(span.file) and _package(span.file) == _package(self.extent.file)
        )

    def own(self, span: Span | None, location: Location | None) -> Span | None:
        """The span if it is the crate's own, or else that of its statement or of the macro call that made it."""
        return span if self.is_own(span) else self.span_at(location) if location in self.mir.statements else None

    def span(self, point: str) -> Span | None:
        return self.span_at(self.flow.locations[point])

    def span_at(self, location: Location | None) -> Span | None:
        if location is None:
            return None
        span = self.mir.statements[location].span
        return span if self.is_own(span) else self.call_site(location)

    def call_site(self, location: Location) -> Span | None:
        """The call of the macro that a statement comes from."""
        if location not in self._spans:
            self._spans[location] = self._call_sites.of(location) if self._call_sites else None
        return self._spans[location]

    @cached_property
    def _call_sites(self) -> CallSites | None:
        extent = self.extent
        return CallSites(self.flow, self.mir, self.definitions, extent, self.sources[extent.file]) if extent else None

    def declaration(self, local: str) -> Span | None:
        return self.mir.locals[local].span if local in self.mir.locals else None

    def closure_made_with(self, point: str) -> tuple[str, Span, Span] | None:
        """If the statement captures something: the kind of closure, its head, and all of it."""
        block, index = self.flow.locations[point]
        first = self.statement(point)
        captured = first.place(Action.WRITE)
        while (later := self.mir.statements.get((block, index))) is not None:
            takes_it = later is first or any(place == captured for _, place in later.accesses)
            if takes_it and later.closure and first.span and self.is_own(first.span):
                kind, head = later.closure
                if first.span.contains(head):
                    return kind, head, first.span
            index += 1
        return None

    def located(self, finding: Finding, primary: Mark, others: Iterable[Mark], *, notes: Iterable[str] = ()) -> Finding:
        marks = [primary._replace(span=primary.span or self.extent), *others]
        if marks[0].span is None:
            return finding
        marks += self._macro_call(finding, marks[0])
        labels = [self._label(mark, mark.span, mark is marks[0]) for mark in dict.fromkeys(marks) if mark.span]
        first = labels[0]
        labels.sort(key=lambda label: (label.file != first.file, label.file, label.line, label.column))
        return replace(
            finding,
            file=first.file,
            line=first.line,
            column=first.column,
            labels=tuple(labels),
            notes=(*finding.notes, *notes),
        )

    def _macro_call(self, finding: Finding, primary: Mark) -> list[Mark]:
        """A place in the definition of one of the crate's macros does not tell which of its calls is at fault."""
        if not finding.point or not self.extent or not primary.span or self.extent.contains(primary.span):
            return []
        is_of_statement = primary.span == self.statement(finding.point).span
        call = self.call_site(self.flow.locations[finding.point]) if is_of_statement else None
        return [Mark(primary.role, call, "in this call of the macro")]

    def _label(self, mark: Mark, span: Span, is_primary: bool) -> Label:
        file, text = self.sources.shown_name(span.file), self.sources[span.file].line(span.line)
        return Label(mark.role, mark.message, is_primary, file, *span.start, *span.end, text)


def _is_of_dependency(file: str) -> bool:
    """In the standard library, with or without its sources installed, or among Cargo's downloads."""
    return file.startswith("/rustc/") or any(
        part in file for part in ("/lib/rustlib/src/", "/registry/src/", "/git/checkouts/")
    )


def _package(file: str) -> tuple[str, ...]:
    """The folder above `src`, which tells the members of a workspace apart."""
    parts = PurePath(file).parts
    return parts[: parts.index("src")] if "src" in parts else parts[:1] if PurePath(file).is_absolute() else ()
