"""What a report of findings shows, and what comments and a baseline leave out of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Generic, Protocol, TypeVar

from headrace.report.findings.comments import code_of, ignored_rules
from headrace.report.outcome import Outcome
from headrace.report.sources import Sources
from headrace.report.terminal import counted, place


class Place(Protocol):
    @property
    def function(self) -> str | None: ...
    @property
    def file(self) -> str | None: ...
    @property
    def line(self) -> int | None: ...
    @property
    def column(self) -> int | None: ...


class PlacedFinding(Place, Protocol):
    @property
    def rule(self) -> str: ...


Found = TypeVar("Found", bound=PlacedFinding)
Identity = tuple[str | None, ...]


@dataclass(frozen=True)
class FindingsReport(Generic[Found]):
    outcome: Outcome
    sources: Sources = field(default_factory=Sources)
    findings: dict[str, Found] = field(default_factory=dict)
    """By fingerprint, in the order of their places."""
    hidden: list[str] = field(default_factory=list)
    """The fingerprints of those that the baseline holds."""
    suppressed: list[Found] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)
    """What else the report holds as a baseline, for findings that its options leave out."""

    @property
    def summary(self) -> str:
        scope = f" in {counted(self.outcome.functions, 'function')}" if self.outcome.functions else ""
        return self.outcome.summary(", ".join([counted(len(self.findings), "finding") + scope, *self.left_out()]))

    def left_out(self) -> list[str]:
        counts = {"hidden by the baseline": len(self.hidden), "suppressed by a comment": len(self.suppressed)}
        return [f"{count:,} {why}" for why, count in counts.items() if count]


Report = TypeVar("Report", bound=FindingsReport[Any])


def identity_by_line(at: Place, sources: Sources) -> Identity:
    """Nothing that moves with an edit elsewhere or with the working directory: no line number, path or folder."""
    return PurePath(at.file or "").name, at.function, code_of(sources.line(at.file, at.line) or "")


def ignored_at(at: Place, sources: Sources) -> list[str]:
    return ignored_rules(sources.line(at.file, at.line) or "")


def apply_comments(
    report: Report,
    findings: Iterable[Found],
    is_rule: Callable[[str], bool],
    caller: Callable[[Found], Place | None] = lambda _: None,
) -> tuple[Report, list[Found]]:
    """Enters the findings that a comment on their line or their caller's suppresses, and gives the rest.

    Such a comment gets a warning unless a name `is_rule`. The others may be another command's.
    """
    kept: list[Found] = []
    suppressed: list[Found] = []
    warnings = []
    for finding in findings:
        is_suppressed = False
        places: list[Place | None] = [finding, caller(finding)]
        for at in filter(None, places):
            ignored = ignored_at(at, report.sources)
            is_suppressed |= finding.rule in ignored
            if not any(map(is_rule, ignored)):
                warnings += [_unknown_rule(name, finding.rule, at) for name in ignored]
        (suppressed if is_suppressed else kept).append(finding)
    return replace(report, suppressed=suppressed, outcome=report.outcome.warned(warnings)), kept


def _unknown_rule(name: str, rule: str, at: Place) -> str:
    cause = f"the unknown rule `{name}`" if name else "no rule"
    cure = f"To suppress the finding here, write `headrace: ignore[{rule}]`"
    return f"{place(at.file, at.line)}: the comment names {cause}. {cure}"
