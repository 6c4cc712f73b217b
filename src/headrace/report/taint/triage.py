"""The taint findings that a report shows, and the warnings about what the analysis had to guess."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from headrace.report.baseline import Baseline
from headrace.report.findings.triage import FindingsReport, triage
from headrace.report.outcome import Outcome
from headrace.report.sources import Sources
from headrace.report.terminal import counted

if TYPE_CHECKING:
    from headrace.checks.taint.check import TaintResult
    from headrace.checks.taint.findings import Finding
    from headrace.checks.taint.rules import Rule
    from headrace.memory.program import AnalysedProgram

_MOST_NAMES = 12


@dataclass(frozen=True)
class TaintReport(FindingsReport["Finding"]):
    findings: dict[str, Finding] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    unknown_externals: list[str] = field(default_factory=list)


def taint_report(
    program: AnalysedProgram, result: TaintResult, sources: Sources, baseline: Baseline | None = None
) -> TaintReport:
    warnings = [_guessed(result.unknown_externals)] if result.unknown_externals else []
    for name, like in result.misspellings:
        warnings.append(f"a rule file names `{name}`, which this program lacks. Is it meant to be `{like}`?")
    report = TaintReport(Outcome.of(program), sources, rules=result.rules, unknown_externals=result.unknown_externals)
    report = triage(report, result.findings, baseline, is_rule={rule.id for rule in result.rules}.__contains__)
    return replace(report, outcome=report.outcome.warned(warnings))


def _guessed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return (
        f"taint is guessed through {counted(len(names), 'external function')} with no model or rule: "
        f"{', '.join(names[:_MOST_NAMES])}{more}. Add their code to the inputs, or describe them with --rule-file"
    )
