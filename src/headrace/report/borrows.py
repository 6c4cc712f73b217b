"""The report of a borrow check."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from headrace.escaping import printable
from headrace.report import live_ranges
from headrace.report.document import json_document, plain_stats
from headrace.report.page import render_page
from headrace.report.snippets import of_crate, snippet
from headrace.report.terminal import counted

if TYPE_CHECKING:
    from headrace.rust import Finding, Report


def as_json(report: Report) -> str:
    return json_document(asdict(report))


def failure_as_json(error: str) -> str:
    """The keys of `as_json`, for a check that gave no report."""
    stats = plain_stats(None) | {"points": 0, "loans": 0, "dialect": None, "rules": None}
    lists: dict[str, object] = {key: [] for key in ("findings", "undecided", "nll_only", "explanations", "warnings")}
    return json_document(lists | {"errors": [error], "stats": stats})


def as_text(report: Report, *, show_undecided: bool = False) -> str:
    """Explanations, the findings and a summary. Errors and warnings are for another stream."""
    stats = report.stats
    rules = f", {stats.dialect} dialect" if stats.dialect in ("plain", "mixed") else ""
    summary = f"{_summary(report, show_undecided)}; {sum(stats.seconds.values()):.2f} s on {stats.device}{rules}\n"
    explanations = map(live_ranges.as_text, report.explanations)
    return printable("\n".join([*explanations, *_entries(report, show_undecided), summary]))


def as_html(report: Report, *, show_undecided: bool = False) -> str:
    return render_page(
        "borrows.html",
        title="Borrows",
        summary=_summary(report, show_undecided),
        errors=report.errors,
        warnings=report.warnings,
        entries=list(map(printable, _entries(report, show_undecided))),
        data=list(map(live_ranges.as_data, report.explanations)),
    )


def shown_undecided(report: Report, show_all: bool) -> list[Finding]:
    """rustc rejects an undecided loan, and may be right."""
    return [finding for finding in report.undecided if show_all or finding.rule == "loan"]


def _summary(report: Report, show_undecided: bool) -> str:
    summary = f"{counted(len(report.findings), 'finding')} in {counted(report.stats.functions, 'function')}"
    if report.nll_only:
        summary += f", {len(report.nll_only):,} rejected by NLL only"
    if report.undecided:
        hint = "" if shown_undecided(report, show_undecided) == report.undecided else " (see --show-undecided)"
        summary += f", {len(report.undecided):,} undecided{hint}"
    return f"Incomplete: {summary}" if report.errors else summary


def _entries(report: Report, show_undecided: bool) -> list[str]:
    levels = {
        "error": report.findings,
        "nll-only": report.nll_only,
        "undecided": shown_undecided(report, show_undecided),
    }
    return [_entry(level, finding) for level, findings in levels.items() for finding in findings]


def _entry(level: str, finding: Finding) -> str:
    margin = max((len(str(label.line)) for label in finding.labels), default=2)
    gutter, crate = " " * margin, of_crate(finding.crate, finding.file)
    lines = [f"{level}{f'[{finding.code}]' if finding.code else ''}: {finding.message}"]
    if finding.labels:
        function = finding.function and f" in {finding.function}"
        lines.append(f"{gutter}--> {finding.file}:{finding.line}:{finding.column}{function}{crate}")
        lines += snippet(finding.labels, margin)
        gutter += " "
    else:
        point = f" at {finding.point}" if finding.point else ""
        lines.append(f"{gutter}--> {finding.function}{crate}{point} ({finding.rule} rule)")
    return "\n".join([*lines, *(f"{gutter}= note: {note}" for note in finding.notes), ""])
