"""Taint findings for programs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from headrace.checks.taint.findings import Finding, PathStep, Severity
from headrace.report.document import SCHEMA, OneLine, json_blocks
from headrace.report.findings.as_json import findings, outcome
from headrace.report.outcome import Outcome
from headrace.report.taint.triage import MOST_SOURCES, TaintReport, rank

_OF_FINDING = "rule", "cwe", "function", "file", "line", "column", "message", "sink", "source_kind", "severity"
_OF_STEP = "function", "file", "line", "column", "message", "depth"


def render(report: TaintReport) -> Iterator[bytes]:
    step = cache(_step)

    def members(finding: Finding) -> dict[str, object]:
        return {key: getattr(finding, key) for key in _OF_FINDING} | {
            "caller": finding.caller and step(finding.caller),
            "path": map(step, finding.path),
            "sources": map(step, finding.sources[:MOST_SOURCES]),
            "source_count": len(finding.sources),
        }

    report = replace(report, findings=dict(sorted(report.findings.items(), key=lambda item: _order(item[1]))))
    not_shown = {each: report.not_shown.get(each, 0) for each in (Severity.WARNING, Severity.NOTE)}
    return json_blocks(
        {"schema": SCHEMA}
        | findings(report, members)
        | {"unknown_externals": report.unknown_externals}
        | outcome(report, not_shown=not_shown)
    )


def _order(finding: Finding) -> tuple[str, int, int, str, int]:
    return finding.file or "", finding.line or 0, finding.column or 0, finding.function, -rank(finding)


def _step(step: PathStep) -> OneLine:
    return OneLine.of({key: getattr(step, key) for key in _OF_STEP} | {"guessed": step.is_guessed})


def render_failure(error: str) -> str:
    return b"".join(render(TaintReport(Outcome([error])))).decode()
