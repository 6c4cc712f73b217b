"""What every SARIF report of findings in a program has."""

from collections.abc import Iterable, Iterator, Sequence

from headrace.report import baseline, sarif
from headrace.report.findings.triage import FindingsReport, Found, Place
from headrace.report.sources import Sources


def log(report: FindingsReport[Found], rules: Sequence[sarif.Rule], results: Iterable[sarif.Result]) -> Iterator[bytes]:
    """Suppressed findings are left out rather than marked, since GitHub would open an alert for each all the same."""
    properties = {"baseline": baseline.stored(report.hidden, report.unlisted), "suppressed": len(report.suppressed)}
    return sarif.render(
        rules, results, errors=report.outcome.errors, warnings=report.outcome.warnings, properties=properties
    )


def location(at: Place, sources: Sources) -> sarif.Location:
    word = sources.word(at.file, at.line, at.column)
    column, end = (word[0] + 1, word[1] + 1) if word else (at.column, None)
    return sarif.Location(at.file, at.line, column, at.line, end, at.function)
