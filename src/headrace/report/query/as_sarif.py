"""A query's findings for code scanning services and editors."""

from collections.abc import Iterator
from dataclasses import replace

from headrace.report import sarif
from headrace.report.findings.as_sarif import location, log
from headrace.report.query.results import QueryReport


def render(report: QueryReport, default_file: str) -> Iterator[bytes]:
    """A finding with no file is put in `default_file`."""
    name, file = report.rule_file.stem, report.rule_file.name
    rule = sarif.Rule(
        name,
        title=f"The query {name} has a finding",
        description=f"The rules in {file} derive a row of `finding` for this place.",
        help=f"{file} says what it checks. If the code is right, put the comment `headrace: ignore[{name}]` on it.",
    )
    results = [
        sarif.Result(
            name, finding.message, replace(location(finding, report.sources), file=finding.file or default_file), mark
        )
        for mark, finding in report.findings.items()
    ]
    return log(report, [rule], results)
