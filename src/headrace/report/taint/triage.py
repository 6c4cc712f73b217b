"""The taint findings that a report shows, and the warnings about what the analysis had to guess."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from headrace.checks.taint.findings import Finding, PathStep, Severity, SourceKind
from headrace.report.baseline import Baseline, at_most
from headrace.report.findings.triage import FindingsReport, apply_comments
from headrace.report.outcome import Outcome
from headrace.report.sources import Sources
from headrace.report.taint.fingerprints import by_fingerprint
from headrace.report.terminal import counted

if TYPE_CHECKING:
    from headrace.checks.taint.check import TaintResult
    from headrace.checks.taint.rules import Rule
    from headrace.memory.program import AnalysedProgram

MOST_SOURCES = 100
"""That a finding lists. Where every source reaches every sink, all of them would make a report quadratic."""

_MOST_NAMES = 12
_SEVERITIES, _KINDS = list(Severity), list(SourceKind)


@dataclass(frozen=True)
class Selection:
    """What the options leave out of a report."""

    min_severity: Severity = Severity.WARNING
    other_rules: Collection[str] = ()
    """Those that were not checked."""
    from_all_sources: Sequence[Finding] | None = None
    """If only some kinds of input were followed, what all of them give. Fingerprints are numbered among these."""


@dataclass(frozen=True)
class TaintReport(FindingsReport[Finding]):
    rules: list[Rule] = field(default_factory=list)
    unknown_externals: list[str] = field(default_factory=list)
    not_shown: Mapping[Severity, int] = field(default_factory=dict)
    """How many new findings are below the least severity."""

    @property
    def worst_first(self) -> dict[str, Finding]:
        return dict(sorted(self.findings.items(), key=lambda item: -rank(item[1])))

    def left_out(self) -> list[str]:
        levels = [each for each in Severity if each in self.not_shown]
        counts = " and ".join(counted(self.not_shown[each], each) for each in levels)
        return super().left_out() + ([f"{counts} not shown (use --min-severity {levels[-1]})"] if levels else [])


def rank(finding: Finding) -> int:
    """From 0 to 100: by severity, then by the kind of source, and a path with a guess below one without."""
    is_guessed = any(step.is_guessed for step in finding.path)
    return 100 - 35 * _SEVERITIES.index(finding.severity) - 5 * _KINDS.index(finding.source_kind) - 2 * is_guessed


def other_sources(finding: Finding) -> list[PathStep]:
    """Those that are listed beside the start of the path."""
    return [each for each in finding.sources[:MOST_SOURCES] if each != finding.path[0]][: MOST_SOURCES - 1]


def told(step: PathStep) -> str:
    return step.message + " (guessed)" * step.is_guessed


def taint_report(
    program: AnalysedProgram,
    result: TaintResult,
    sources: Sources,
    baseline: Baseline | None = None,
    selection: Selection | None = None,
) -> TaintReport:
    baseline, selection = baseline or Baseline(), selection or Selection()
    outcome = Outcome.of(program).warned(baseline.warnings)
    report = TaintReport(outcome, sources, rules=result.rules, unknown_externals=result.unknown_externals)
    rule_names = {*(rule.id for rule in result.rules), *selection.other_rules}
    report, kept = apply_comments(report, result.findings, rule_names.__contains__, lambda each: each.caller)
    marked = by_fingerprint(kept, selection.from_all_sources or result.findings, sources)

    shown, hidden, mild = {}, [], {}
    for mark, finding in marked.items():
        no_milder = _SEVERITIES[: _SEVERITIES.index(finding.severity) + 1]
        if baseline.holds(mark):
            hidden.append(mark)
        elif held := [at_most(mark, each) for each in no_milder if at_most(mark, each) in baseline.entries]:
            hidden.append(held[0])
        elif selection.min_severity in no_milder[:-1]:
            mild[at_most(mark, finding.severity)] = finding.severity
        else:
            shown[mark] = finding
    # A run that looked for only some findings cannot tell that the others are gone.
    is_partial = selection.other_rules or selection.from_all_sources is not None
    passed_on = sorted(baseline.entries - {*hidden, *shown}) if is_partial else []
    return replace(
        report,
        findings=shown,
        hidden=hidden,
        unlisted=[*mild, *passed_on],
        not_shown=Counter(mild.values()),
        outcome=report.outcome.warned(_gaps(result)),
    )


def _gaps(result: TaintResult) -> list[str]:
    warnings = [_guessed(result.unknown_externals)] if result.unknown_externals else []
    for name, like in result.misspellings:
        warnings.append(f"a rule file names `{name}`, which this program lacks. Is it meant to be `{like}`?")
    for name, argument in result.missing_arguments:
        warnings.append(
            f"a rule file names `{argument}` of `{name}`, which has no such argument. The first is number 0"
        )
    return warnings


def _guessed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return (
        f"taint is guessed through {counted(len(names), 'external function')} with no model or rule: "
        f"{', '.join(names[:_MOST_NAMES])}{more}. Add their code to the inputs, or describe them with --rule-file"
    )
