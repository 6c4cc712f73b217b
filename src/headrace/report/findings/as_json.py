"""The members that every JSON report of findings has."""

from collections.abc import Callable

from headrace.report import baseline
from headrace.report.findings.triage import FindingsReport, Found

_OF_SUPPRESSED = "rule", "function", "file", "line", "column", "caller"


def findings(report: FindingsReport[Found], members: Callable[[Found], dict[str, object]]) -> dict[str, object]:
    return {
        "findings": [members(finding) | {"fingerprint": mark} for mark, finding in report.findings.items()],
        "suppressed": [
            {key: each[key] for key in _OF_SUPPRESSED if key in each} for each in map(members, report.suppressed)
        ],
        "baseline": baseline.stored(report.hidden, report.unlisted),
    }


def outcome(report: FindingsReport[Found], **more_stats: object) -> dict[str, object]:
    return report.outcome.members(baselined=len(report.hidden), suppressed=len(report.suppressed), **more_stats)
