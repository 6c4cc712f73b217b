"""Decides which findings a report shows: those that no comment suppresses and no baseline holds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Generic, Protocol, TypeVar

from headrace.report.baseline import Baseline, fingerprints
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

    @property
    def summary(self) -> str:
        scope = f" in {counted(self.outcome.functions, 'function')}" if self.outcome.functions else ""
        parts = [counted(len(self.findings), "finding") + scope]
        if self.hidden:
            parts.append(f"{len(self.hidden):,} hidden by the baseline")
        if self.suppressed:
            parts.append(f"{len(self.suppressed):,} suppressed by a comment")
        return self.outcome.summary(", ".join(parts))


Report = TypeVar("Report", bound=FindingsReport[Any])


def identity_by_line(finding: PlacedFinding, sources: Sources) -> Identity:
    """Nothing that moves with an edit elsewhere or with the working directory: no line number, path or folder."""
    code = code_of(sources.line(finding.file, finding.line) or "")
    return finding.rule, PurePath(finding.file or "").name, finding.function, code


def triage(
    report: Report,
    findings: Iterable[Found],
    baseline: Baseline | None,
    is_rule: Callable[[str], bool],
    identity: Callable[[Found, Sources], Identity] = identity_by_line,
) -> Report:
    """Enters the findings in the report.

    A comment on a finding's line gets a warning unless a name `is_rule`. The others may be another command's.
    """
    baseline, sources = baseline or Baseline(), report.sources
    kept: list[Found] = []
    suppressed: list[Found] = []
    warnings = list(baseline.warnings)
    for finding in findings:
        ignored = ignored_rules(sources.line(finding.file, finding.line) or "")
        if not any(map(is_rule, ignored)):
            warnings += [_unknown_rule(name, finding) for name in ignored]
        (suppressed if finding.rule in ignored else kept).append(finding)
    marked = dict(zip(fingerprints(identity(finding, sources) for finding in kept), kept, strict=True))
    return replace(
        report,
        findings={mark: finding for mark, finding in marked.items() if mark not in baseline.fingerprints},
        hidden=[mark for mark in marked if mark in baseline.fingerprints],
        suppressed=suppressed,
        outcome=report.outcome.warned(warnings),
    )


def _unknown_rule(name: str, finding: PlacedFinding) -> str:
    cause = f"the unknown rule `{name}`" if name else "no rule"
    cure = f"To suppress the finding here, write `headrace: ignore[{finding.rule}]`"
    return f"{place(finding.file, finding.line)}: the comment names {cause}. {cure}"
