"""Decides which findings a report shows: those that no comment suppresses and no baseline holds."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING

from headrace.report.baseline import Baseline, fingerprints
from headrace.report.calls.wording import place
from headrace.report.sources import Sources
from headrace.report.taint.comments import code_of, ignored_rules
from headrace.report.terminal import counted

if TYPE_CHECKING:
    from headrace.c import Finding, Program
    from headrace.c.taint.rules import Rule, RuleSet

_MOST_NAMES = 12
_LIKENESS = 0.85


@dataclass(frozen=True)
class TaintReport:
    findings: dict[str, Finding] = field(default_factory=dict)
    """By fingerprint, in the order of their places."""
    hidden: list[str] = field(default_factory=list)
    """The fingerprints of those that the baseline holds."""
    suppressed: list[Finding] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    unknown_externals: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    device: str | None = None
    functions: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(("compile", "load", "solve"), 0.0))
    sources: Sources = field(default_factory=Sources)

    @property
    def summary(self) -> str:
        parts = [f"{counted(len(self.findings), 'finding')} in {counted(self.functions, 'function')}"]
        if self.hidden:
            parts.append(f"{len(self.hidden):,} hidden by the baseline")
        if self.suppressed:
            parts.append(f"{len(self.suppressed):,} suppressed by a comment")
        timing = f"{sum(self.seconds.values()):.2f} s on {self.device}"
        return f"{'Incomplete: ' if self.errors else ''}{', '.join(parts)}; {timing}"


def taint_report(program: Program, rules: RuleSet, sources: Sources, baseline: Baseline | None = None) -> TaintReport:
    baseline = baseline or Baseline()
    kept: list[Finding] = []
    suppressed: list[Finding] = []
    warnings = [*program.warnings, *baseline.warnings]
    for finding in program._findings(rules):
        ignored = ignored_rules(sources.line(finding.file, finding.line) or "")
        warnings += [_unknown_rule(name, finding) for name in ignored if name not in rules.rules]
        (suppressed if finding.rule in ignored else kept).append(finding)
    marked = dict(zip(fingerprints(_identity(finding, sources) for finding in kept), kept, strict=True))

    graph = program.call_graph()
    if unknown := _without_rules(graph.unknown_externals, rules):
        warnings.append(_guessed(unknown))
    warnings += _misspelt(rules, {function.name for function in graph.functions})
    return TaintReport(
        findings={mark: finding for mark, finding in marked.items() if mark not in baseline.fingerprints},
        hidden=[mark for mark in marked if mark in baseline.fingerprints],
        suppressed=suppressed,
        rules=list(rules.rules.values()),
        unknown_externals=unknown,
        errors=program.errors,
        warnings=list(dict.fromkeys(warnings)),
        device=graph.device,
        functions=sum(not function.external for function in graph.functions),
        seconds=program.seconds,
        sources=sources,
    )


def _identity(finding: Finding, sources: Sources) -> tuple[str, ...]:
    """Nothing that moves with an edit elsewhere or with the working directory: no line number, path or folder."""
    code = code_of(sources.line(finding.file, finding.line) or "")
    return finding.rule, PurePath(finding.file or "").name, finding.function, code


def _unknown_rule(name: str, finding: Finding) -> str:
    cause = f"the unknown rule `{name}`" if name else "no rule"
    cure = f"To suppress the finding here, write `headrace: ignore[{finding.rule}]`"
    return f"{place(finding.file, finding.line)}: the comment names {cause}. {cure}"


def _without_rules(symbols: list[str], rules: RuleSet) -> list[str]:
    from headrace.c.models import spellings

    described = {name for entry in rules.entries for name in entry.functions}
    return [symbol for symbol in symbols if described.isdisjoint(spellings(symbol))]


def _misspelt(rules: RuleSet, names: set[str]) -> Iterator[str]:
    """A rule file may serve many programs, so a name that this one lacks is suspect only beside one much like it."""
    from headrace.c.models import spellings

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
