"""The taint findings that a report shows, and the warnings about what the analysis had to guess."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from headrace.report.baseline import Baseline
from headrace.report.findings.triage import FindingsReport, triage
from headrace.report.sources import Sources
from headrace.report.terminal import counted

if TYPE_CHECKING:
    from headrace.checks.taint.findings import Finding
    from headrace.checks.taint.rules import Rule, RuleSet
    from headrace.memory.program import AnalysedProgram

_MOST_NAMES = 12
_LIKENESS = 0.85


@dataclass(frozen=True)
class TaintReport(FindingsReport["Finding"]):
    findings: dict[str, Finding] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    unknown_externals: list[str] = field(default_factory=list)


def taint_report(
    program: AnalysedProgram,
    findings: list[Finding],
    rules: RuleSet,
    sources: Sources,
    baseline: Baseline | None = None,
) -> TaintReport:
    warnings = list(program.warnings)
    shown = triage(findings, sources, baseline, is_rule=lambda name: name in rules.rules)
    warnings += shown.warnings
    if unknown := _without_rules(program.unknown_externals, rules):
        warnings.append(_guessed(unknown))
    warnings += _misspelt(rules, {function.name for function in program.listing.functions})
    return TaintReport(
        findings=shown.findings,
        hidden=shown.hidden,
        suppressed=shown.suppressed,
        rules=list(rules.rules.values()),
        unknown_externals=unknown,
        errors=program.errors,
        warnings=list(dict.fromkeys(warnings)),
        device=program.device.name,
        functions=program.defined_functions,
        seconds=program.seconds,
        sources=sources,
    )


def _without_rules(symbols: list[str], rules: RuleSet) -> list[str]:
    from headrace.llvm.symbols import spellings

    described = {name for entry in rules.entries for name in entry.functions}
    return [symbol for symbol in symbols if described.isdisjoint(spellings(symbol))]


def _misspelt(rules: RuleSet, names: set[str]) -> Iterator[str]:
    """A rule file may serve many programs, so a name that this one lacks is suspect only beside one much like it."""
    from headrace.llvm.symbols import spellings

    if not (own := [entry for entry in rules.entries if not entry.is_built_in]):
        return
    known = {spelling for name in names for spelling in spellings(name)}
    others = sorted(known - {name.rpartition(":")[2] for entry in rules.entries for name in entry.functions})
    for entry in own:
        given = [name.rpartition(":")[2] for name in entry.functions]
        for name in given if known.isdisjoint(given) else ():
            for like in difflib.get_close_matches(name, others, 1, _LIKENESS):
                yield f"a rule file names `{name}`, which this program lacks. Is it meant to be `{like}`?"


def _guessed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return (
        f"taint is guessed through {counted(len(names), 'external function')} with no model or rule: "
        f"{', '.join(names[:_MOST_NAMES])}{more}. Add their code to the inputs, or describe them with --rule-file"
    )
