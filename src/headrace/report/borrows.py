"""The report of a borrow check."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

from headrace.escaping import printable
from headrace.report.document import json_document, plain_stats
from headrace.report.terminal import counted

if TYPE_CHECKING:
    from headrace.rust import Finding, Report


def as_json(report: Report) -> str:
    return json_document(asdict(report))


def failure_as_json(error: str) -> str:
    """The keys of `as_json`, for a check that gave no report."""
    stats = plain_stats(None) | {"points": 0, "loans": 0, "dialect": None, "rules": None}
    return json_document(
        {"findings": [], "undecided": [], "nll_only": [], "errors": [error], "warnings": [], "stats": stats}
    )


def as_text(report: Report, *, show_undecided: bool = False) -> str:
    """The findings and a summary. Errors and warnings are for another stream."""
    entries = [_entry("error", finding) for finding in report.findings]
    entries += [_entry("nll-only", finding) for finding in report.nll_only]
    # rustc rejects an undecided loan, and may be right.
    shown = [finding for finding in report.undecided if show_undecided or finding.rule == "loan"]
    entries += [_entry("undecided", finding) for finding in shown]

    stats = report.stats
    summary = f"{counted(len(report.findings), 'finding')} in {counted(stats.functions, 'function')}"
    if report.nll_only:
        summary += f", {len(report.nll_only):,} rejected by NLL only"
    if report.undecided:
        summary += f", {len(report.undecided):,} undecided" + (
            "" if shown == report.undecided else " (see --show-undecided)"
        )
    if report.errors:
        summary = f"Incomplete: {summary}"
    rules = f", {stats.dialect} dialect" if stats.dialect in ("plain", "mixed") else ""
    entries.append(f"{summary}; {sum(stats.seconds.values()):.2f} s on {stats.device}{rules}\n")
    return printable("\n".join(entries))


def _entry(level: str, finding: Finding) -> str:
    code = f"[{finding.code}]" if finding.code else ""
    point = f" at {finding.point}" if finding.point else ""
    notes = "".join(f"  = note: {note}\n" for note in finding.notes)
    return f"{level}{code}: {finding.message}\n  --> {finding.function}{point} ({finding.rule} rule)\n{notes}"
