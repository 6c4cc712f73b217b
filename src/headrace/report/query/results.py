"""What a query gave, with the rows of `finding` made into findings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.relations.columns import Cost, Evaluation, Tuples
from headrace.relations.rules import Declaration, RuleProgram, Type
from headrace.report.baseline import Baseline
from headrace.report.findings.triage import FindingsReport, Identity, identity_by_line, triage
from headrace.report.sources import Sources

if TYPE_CHECKING:
    from headrace.checks.query import QueryResult
    from headrace.memory.program import AnalysedProgram

FINDING = "finding"
_LINE_NUMBER = re.compile(r"(\bline |\.\w+:)\d+(?::\d+)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    message: str
    function: str | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None


@dataclass(frozen=True)
class QueryReport(FindingsReport[Finding]):
    rule_file: Path = Path()
    """Its stem is the rule of the findings."""
    declarations: Mapping[str, Declaration] = field(default_factory=dict)
    relations: Mapping[str, Tuples] = field(default_factory=dict)
    sizes: Mapping[str, int] = field(default_factory=dict)
    costs: Sequence[Cost] = ()
    """Empty unless a profile was asked for."""

    @property
    def scope(self) -> str:
        return super().scope if self.functions else ""


def report_on_program(
    program: AnalysedProgram,
    rules: RuleProgram,
    result: QueryResult,
    rule_file: Path,
    sources: Sources,
    baseline: Baseline | None,
) -> QueryReport:
    findings = (
        Finding(rule_file.stem, each.message, each.function, each.file, each.line, each.column)
        for each in result.findings
    )
    report = _report(rules, result.evaluation, rule_file, findings, sources, baseline)
    warnings = [*program.warnings, *report.warnings]
    return replace(
        report, functions=program.defined_functions, errors=program.errors, warnings=warnings, seconds=program.seconds
    )


def report_on_facts(
    rules: RuleProgram, evaluation: Evaluation, rule_file: Path, baseline: Baseline | None
) -> QueryReport:
    rows = evaluation.outputs[FINDING].as_array().tolist() if FINDING in evaluation.outputs else []
    findings = (Finding(rule_file.stem, _message(rules.declarations[FINDING], row)) for row in rows)
    return _report(rules, evaluation, rule_file, findings, Sources(), baseline)


def _report(
    rules: RuleProgram,
    evaluation: Evaluation,
    rule_file: Path,
    findings: Iterable[Finding],
    sources: Sources,
    baseline: Baseline | None,
) -> QueryReport:
    # A comment may name a rule of taint or of another query, so only an empty name is known to be wrong.
    shown = triage(findings, sources, baseline, is_rule=bool, identity=_identity)
    return QueryReport(
        findings=shown.findings,
        hidden=shown.hidden,
        suppressed=shown.suppressed,
        warnings=shown.warnings,
        device=evaluation.device,
        sources=sources,
        rule_file=rule_file,
        declarations=rules.declarations,
        relations=evaluation.outputs,
        sizes=evaluation.sizes,
        costs=evaluation.costs,
    )


def _message(declaration: Declaration, row: list[int | str]) -> str:
    """A last column of symbols is the message, as it is for a program, and the other columns follow it."""
    cells = [f"{name} = {value}" for name, value in zip(declaration.columns, row, strict=True)]
    if declaration.types[-1:] != (Type.SYMBOL,):
        return ", ".join(cells) or f"`{FINDING}` holds"
    return f"{row[-1]} ({', '.join(cells[:-1])})" if cells[:-1] else str(row[-1])


def _identity(finding: Finding, sources: Sources) -> Identity:
    """The message tells apart the findings of one line. Its `line 7` or `main.c:7` would move with other edits."""
    return *identity_by_line(finding, sources), _LINE_NUMBER.sub(r"\1", finding.message)
