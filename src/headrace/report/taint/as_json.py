"""Taint findings for programs."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING

from headrace.report import baseline
from headrace.report.document import json_document
from headrace.report.taint.triage import TaintReport

if TYPE_CHECKING:
    from headrace.c import Finding, PathStep

_OF_SUPPRESSED = "rule", "function", "file", "line", "column"


def render(report: TaintReport) -> str:
    stats = {
        "device": report.device,
        "functions": report.functions,
        "baselined": len(report.hidden),
        "suppressed": len(report.suppressed),
        "seconds": report.seconds,
    }
    return json_document(
        {
            "findings": [_finding(finding) | {"fingerprint": mark} for mark, finding in report.findings.items()],
            "suppressed": [{key: getattr(finding, key) for key in _OF_SUPPRESSED} for finding in report.suppressed],
            "baseline": baseline.stored(report.hidden),
            "unknown_externals": report.unknown_externals,
            "errors": report.errors,
            "warnings": report.warnings,
            "stats": stats,
        }
    )


def _finding(finding: Finding) -> dict[str, object]:
    # `asdict` copies every value deeply, which takes longer than finding the paths does.
    return _members(finding) | {key: list(map(_members, getattr(finding, key))) for key in ("path", "sources")}


def _members(record: Finding | PathStep) -> dict[str, object]:
    return {each.name: getattr(record, each.name) for each in fields(record)}


def render_failure(error: str) -> str:
    return render(TaintReport(errors=[error]))
