"""Taint findings for programs."""

from dataclasses import asdict

from headrace.report import baseline
from headrace.report.document import json_document
from headrace.report.taint.triage import TaintReport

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
            "findings": [asdict(finding) | {"fingerprint": mark} for mark, finding in report.findings.items()],
            "suppressed": [{key: getattr(finding, key) for key in _OF_SUPPRESSED} for finding in report.suppressed],
            "baseline": baseline.stored(report.hidden),
            "unknown_externals": report.unknown_externals,
            "errors": report.errors,
            "warnings": report.warnings,
            "stats": stats,
        }
    )


def render_failure(error: str) -> str:
    return render(TaintReport(errors=[error]))
