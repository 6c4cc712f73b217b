"""Each loan's live range over the lines of a body, or over its points, with the chains that keep it alive."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from headrace.rust.diagnostics import blame
from headrace.rust.diagnostics.flow import Flow, Liveness, breadth_first
from headrace.rust.diagnostics.function import Function
from headrace.rust.diagnostics.names import Names
from headrace.rust.diagnostics.sites import borrow_site
from headrace.rust.explanation import Explanation, Link, LiveRange, Reason, Row
from headrace.rust.findings import Finding
from headrace.rust.mir.places import Place
from headrace.rust.mir.statements import Action, Span
from headrace.rust.queries import Body

_MOST_CODE = 60


class PointRanges:
    """From the facts alone."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow

    def explain(self, errors: Iterable[Finding]) -> Explanation:
        """`errors` are the body's loan errors."""
        flow, body, rows = self._flow, Body(self._flow.body), self._rows()
        live: dict[str, dict[str, str]] = defaultdict(dict)
        """For each loan and row, the point that stands for the row."""
        for point in sorted(flow.order, key=flow.order.__getitem__):
            if row := self._shown_at(point):
                for loan in body.live_loans(point):
                    live[loan].setdefault(row, point)
        conflicts: dict[str, set[str]] = defaultdict(set)
        for error in errors:
            if error.point and (row := self._row(error.point)):
                conflicts[error.atoms[0]].add(row)
                self._continue_past(error.atoms[0], error.point, live[error.atoms[0]])
                live[error.atoms[0]][row] = error.point

        rank = {row.key: index for index, row in enumerate(rows)}.__getitem__
        ranges = []
        for loan, (origin, point) in flow.issues.items():
            if (issued := self._row(point)) and (conflicts[loan] or not self._is_hidden(point)):
                points = self._bridged(live[loan], issued)
                points = {row: points[row] for row in sorted(points, key=rank)}
                invalid, reasons = tuple(sorted(conflicts[loan], key=rank)), self._reasons(loan, points)
                ranges.append(LiveRange(loan, origin, self._description(loan), issued, tuple(points), invalid, reasons))
        ranges.sort(key=lambda each: rank(each.issued))
        return Explanation(body.name, None, self._file(), tuple(rows), tuple(ranges), len(flow.issues) - len(ranges))

    def _continue_past(self, loan: str, conflict: str, live: dict[str, str]) -> None:
        """An assignment that invalidates a loan also ends its scope, which would cut the range short of the use."""
        flow = self._flow

        def following(point: str) -> list[str]:
            return [each for each in flow.successors[point] if flow.liveness(loan, each)]

        for point in breadth_first([conflict], following):
            if row := self._shown_at(point):
                live.setdefault(row, point)

    def _reasons(self, loan: str, points: dict[str, str]) -> tuple[Reason, ...]:
        rows_of: dict[Reason, list[str]] = defaultdict(list)
        for row, point in points.items():
            if liveness := self._flow.liveness(loan, point):
                use_row = self._row(liveness.use.point) if liveness.use else None
                rows_of[Reason((), self._chain(liveness.chain), self._conclusion(liveness), use_row)].append(row)
        return tuple(replace(reason, rows=tuple(rows)) for reason, rows in rows_of.items())

    def _conclusion(self, liveness: Liveness) -> str:
        origin = liveness.chain[-1]
        if liveness.use is None:
            return f"{origin} is {self._universal(origin)}, which lasts beyond this body"
        verb = "dropped" if liveness.use.is_drop else "used"
        return f"{origin} is in the type of {self._variable(liveness.use.variable)}, which is {verb} later"

    def _file(self) -> str | None:
        return None

    def _rows(self) -> list[Row]:
        flow = self._flow
        is_rustcs = flow.body.crate.spelled_by_rustc[0]
        return [Row(point, "") for point in (flow.locations if is_rustcs else flow.order)]

    def _row(self, point: str) -> str | None:
        return point

    def _shown_at(self, point: str) -> str | None:
        return point

    def _bridged(self, live: dict[str, str], issued: str) -> dict[str, str]:
        return live

    def _is_hidden(self, point: str) -> bool:
        return False

    def _description(self, loan: str) -> str:
        return "issued"

    def _chain(self, origins: list[str]) -> tuple[Link, ...]:
        return tuple(Link(pair, None, None, None) for pair in pairwise(origins))

    def _variable(self, variable: str) -> str:
        return f"`{variable}`"

    def _universal(self, origin: str) -> str:
        return "a universal origin"


class LineRanges(PointRanges):
    """A loan is live on a line if it is live at some statement that starts there."""

    def __init__(self, function: Function, extent: Span) -> None:
        super().__init__(function.flow)
        self._function, self._names, self._extent = function, Names(function), extent
        self._lines_with_code = sorted({int(row) for row in map(self._shown_at, function.flow.locations) if row})

    def _file(self) -> str:
        return self._function.sources.shown_name(self._extent.file)

    def _rows(self) -> list[Row]:
        file = self._function.sources[self._extent.file]
        return [Row(str(line), file.line(line) or "") for line in range(self._extent.line, self._extent.end_line + 1)]

    def _line(self, span: Span | None) -> str | None:
        is_inside = span and span.file == self._extent.file and self._extent.line <= span.line <= self._extent.end_line
        return str(span.line) if span and is_inside else None

    def _row(self, point: str) -> str | None:
        function = self._function
        if function.statement(point).code in ("return", "resume", "coroutine_drop"):
            return str(self._extent.end_line)
        return self._line(function.span(point)) or self._line(function.call_site(self._flow.locations[point]))

    def _shown_at(self, point: str) -> str | None:
        statement = self._function.statement(point)
        ends_scope = statement.code == "return" or statement.place(Action.DROP, Action.FREE)
        is_idle = self._flow.is_unwinding(point) or (statement.is_bookkeeping and not ends_scope)
        return None if is_idle else self._row(point)

    def _bridged(self, live: dict[str, str], issued: str) -> dict[str, str]:
        """Adds the lines without a statement that lie between two lines at which the loan is live."""
        gaps = {
            str(line): live[str(last)]
            for first, last in pairwise(self._lines_with_code)
            if str(last) in live and (str(first) in live or str(first) == issued)
            for line in range(first + 1, last)
        }
        return gaps | live

    def _is_hidden(self, point: str) -> bool:
        return not self._function.is_own(self._function.statement(point).span)

    def _description(self, loan: str) -> str:
        site = borrow_site(self._function, self._names, loan)
        if site and site.action is Action.GUARD:
            return f"{site.name} is kept from changing"
        by = f" by a {site.closure}".replace("a async", "an async") if site and site.closure else ""
        return f"{site.name} is borrowed {site.manner}{by}" if site else "issued"

    def _chain(self, origins: list[str]) -> tuple[Link, ...]:
        """Merges a line's boring constraints into its interesting one, which is the one that the source shows."""
        function, links, was_interesting = self._function, list[Link](), False
        for pair, constraint in zip(pairwise(origins), blame.links(function, origins), strict=True):
            span, is_interesting = function.own(constraint.span, constraint.location), blame.is_interesting(constraint)
            code = " ".join(function.sources.text(span).split())
            code = code if len(code) <= _MOST_CODE else f"{code[: _MOST_CODE - 3]}..."
            link = Link(pair, blame.cause(constraint), self._line(span), code or None)
            is_new = was_interesting and is_interesting and links[-1].code != link.code
            if links and links[-1].row == link.row and not is_new:
                links[-1] = replace(links[-1] if was_interesting else link, origins=(*links[-1].origins, pair[1]))
                was_interesting |= is_interesting
            else:
                links.append(link)
                was_interesting = is_interesting
        return tuple(links)

    def _variable(self, variable: str) -> str:
        return "the result" if variable == "_0" else self._names.quoted(Place(variable))

    def _universal(self, origin: str) -> str:
        return self._names.lifetime(origin).words
