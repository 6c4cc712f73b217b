"""What a query gave, with the rows of `finding` made into findings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.relations.columns import Cost, Evaluation, Tuples
from headrace.relations.rules import Declaration, RuleProgram, Type
from headrace.report.baseline import Baseline, fingerprints
from headrace.report.findings.triage import FindingsReport, Identity, apply_comments, identity_by_line
from headrace.report.outcome import Outcome
from headrace.report.sources import Sources

if TYPE_CHECKING:
    from headrace.checks.query import QueryFinding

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


def query_report(
    rules: RuleProgram,
    evaluation: Evaluation,
    placed: Iterable[QueryFinding] | None,
    rule_file: Path,
    outcome: Outcome,
    sources: Sources,
    baseline: Baseline | None = None,
) -> QueryReport:
    """`placed` are the rows of `finding` in a program. Rules on fact files have none."""
    if placed is None:
        rows = evaluation.outputs[FINDING].as_array().tolist() if FINDING in evaluation.outputs else []
        findings = [Finding(rule_file.stem, _message(rules.declarations[FINDING], row)) for row in rows]
    else:
        findings = [Finding(rule_file.stem, at.message, at.function, at.file, at.line, at.column) for at in placed]
    baseline = baseline or Baseline()
    report = QueryReport(
        outcome.warned(baseline.warnings),
        sources,
        rule_file=rule_file,
        declarations=rules.declarations,
        relations=evaluation.outputs,
        sizes=evaluation.sizes,
        costs=evaluation.costs,
    )
    # A comment may name a rule of taint or of another query, so only an empty name is known to be wrong.
    report, kept = apply_comments(report, findings, is_rule=bool)
    marked = dict(zip(fingerprints(_identity(finding, sources) for finding in kept), kept, strict=True))
    new = {mark: finding for mark, finding in marked.items() if not baseline.holds(mark)}
    return replace(report, findings=new, hidden=[mark for mark in marked if mark not in new])


def _message(declaration: Declaration, row: list[int | str]) -> str:
    """A last column of symbols is the message, as it is for a program, and the other columns follow it."""
    cells = [f"{name} = {value}" for name, value in zip(declaration.columns, row, strict=True)]
    if declaration.types[-1:] != (Type.SYMBOL,):
        return ", ".join(cells) or f"`{FINDING}` holds"
    return f"{row[-1]} ({', '.join(cells[:-1])})" if cells[:-1] else str(row[-1])


def _identity(finding: Finding, sources: Sources) -> Identity:
    """The message tells apart the findings of one line. Its `line 7` or `main.c:7` would move with other edits."""
    return finding.rule, *identity_by_line(finding, sources), _LINE_NUMBER.sub(r"\1", finding.message)
