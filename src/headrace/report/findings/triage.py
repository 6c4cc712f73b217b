"""Decides which findings a report shows: those that no comment suppresses and no baseline holds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Generic, Protocol, TypeVar

from headrace.report.baseline import Baseline, fingerprints
from headrace.report.calls.wording import place
from headrace.report.findings.comments import code_of, ignored_rules
from headrace.report.sources import Sources
from headrace.report.terminal import counted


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
class Triage(Generic[Found]):
    findings: dict[str, Found] = field(default_factory=dict)
    """By fingerprint, in the order of their places."""
    hidden: list[str] = field(default_factory=list)
    """The fingerprints of those that the baseline holds."""
    suppressed: list[Found] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FindingsReport(Triage[Found]):
    errors: list[str] = field(default_factory=list)
    device: str | None = None
    functions: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(("compile", "load", "solve"), 0.0))
    sources: Sources = field(default_factory=Sources)

    @property
    def scope(self) -> str:
        return f" in {counted(self.functions, 'function')}"

    @property
    def summary(self) -> str:
        parts = [counted(len(self.findings), "finding") + self.scope]
        if self.hidden:
            parts.append(f"{len(self.hidden):,} hidden by the baseline")
        if self.suppressed:
            parts.append(f"{len(self.suppressed):,} suppressed by a comment")
        timing = f"{sum(self.seconds.values()):.2f} s on {self.device}"
        return f"{'Incomplete: ' if self.errors else ''}{', '.join(parts)}; {timing}"


def identity_by_line(finding: PlacedFinding, sources: Sources) -> Identity:
    """Nothing that moves with an edit elsewhere or with the working directory: no line number, path or folder."""
    code = code_of(sources.line(finding.file, finding.line) or "")
    return finding.rule, PurePath(finding.file or "").name, finding.function, code


def triage(
    findings: Iterable[Found],
    sources: Sources,
    baseline: Baseline | None,
    is_rule: Callable[[str], bool],
    identity: Callable[[Found, Sources], Identity] = identity_by_line,
) -> Triage[Found]:
    """A comment on a finding's line gets a warning unless a name `is_rule`. The others may be another command's."""
    baseline = baseline or Baseline()
    kept: list[Found] = []
    suppressed: list[Found] = []
    warnings = list(baseline.warnings)
    for finding in findings:
        ignored = ignored_rules(sources.line(finding.file, finding.line) or "")
        if not any(map(is_rule, ignored)):
            warnings += [_unknown_rule(name, finding) for name in ignored]
        (suppressed if finding.rule in ignored else kept).append(finding)
    marked = dict(zip(fingerprints(identity(finding, sources) for finding in kept), kept, strict=True))
    return Triage(
        findings={mark: finding for mark, finding in marked.items() if mark not in baseline.fingerprints},
        hidden=[mark for mark in marked if mark in baseline.fingerprints],
        suppressed=suppressed,
        warnings=list(dict.fromkeys(warnings)),
    )


def _unknown_rule(name: str, finding: PlacedFinding) -> str:
    cause = f"the unknown rule `{name}`" if name else "no rule"
    cure = f"To suppress the finding here, write `headrace: ignore[{finding.rule}]`"
    return f"{place(finding.file, finding.line)}: the comment names {cause}. {cure}"
