"""Borrow findings for code scanning services and editors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headrace.report import baseline, sarif
from headrace.report.borrows import shown_undecided

if TYPE_CHECKING:
    from headrace.rust import Finding, Report
    from headrace.rust.findings import Label

_RULES = {
    "loan": (
        "A borrow is invalidated while it is live",
        "Something is written, moved, dropped or borrowed in a way that an earlier borrow forbids.",
        "End the earlier borrow first, by moving its last use up, or work on a copy.",
    ),
    "move": (
        "A value is used where it may be moved or uninitialised",
        "On some path to the use, the place has no value.",
        "Borrow or clone the value where it is moved, or assign it on every path.",
    ),
    "lifetime": (
        "A lifetime must outlive another, and the signature does not say so",
        "The body needs a relation between two lifetimes that its callers do not have to provide.",
        "Add the bound to the signature, or give both types one lifetime.",
    ),
    "rustc": (
        "rustc's borrow checker refuses this",
        "The facts do not show this error, so it is passed on from rustc.",
        "`cargo check` prints rustc's advice.",
    ),
}
_FLOW = "borrowed", "moved", "invalidated", "used", "used_later", "required"


def render(report: Report, default_file: str, *, show_undecided: bool = False) -> str:
    """A finding without a position is put in `default_file`."""
    undecided = shown_undecided(report, show_undecided)
    levels = {"error": report.findings, "warning": undecided, "note": report.nll_only}
    entries = [(level, finding) for level, findings in levels.items() for finding in findings]
    marks = baseline.fingerprints(_identity(finding) for _, finding in entries)
    results = [_result(*entry, mark, default_file) for entry, mark in zip(entries, marks, strict=True)]
    rules = {finding.code or finding.rule: _rule(finding) for _, finding in entries}
    log = sarif.render([rules[key] for key in sorted(rules)], results, errors=report.errors, warnings=report.warnings)
    return b"".join(log).decode()


def _identity(finding: Finding) -> list[str | None]:
    """It holds no line number, so that it survives edits elsewhere in the file."""
    texts = [" ".join((label.text or "").split()) for label in finding.labels if label.primary]
    return [finding.crate, finding.file or finding.function, finding.rule, finding.message, *texts]


def _rule(finding: Finding) -> sarif.Rule:
    link = finding.code and f"https://doc.rust-lang.org/error_codes/{finding.code}.html"
    return sarif.Rule(finding.code or finding.rule, *_RULES[finding.rule], help_uri=link, tags=(finding.rule,))


def _result(level: str, finding: Finding, fingerprint: str, default_file: str) -> sarif.Result:
    def location(label: Label) -> sarif.Location:
        place = label.line, label.column, label.end_line, label.end_column
        return sarif.Location(label.file, *place, finding.function, label.message)

    unplaced = sarif.Location(default_file, function=finding.function)
    steps = [label for role in _FLOW for label in finding.labels if label.role == role]
    return sarif.Result(
        finding.code or finding.rule,
        " ".join(f"{text[:1].upper()}{text[1:]}." for text in (finding.message, *finding.notes)),
        next((location(label) for label in finding.labels if label.primary), unplaced),
        fingerprint,
        related=[location(label) for label in finding.labels if not label.primary],
        flow=list(map(location, steps)) if len(steps) > 1 else [],
        level=level,
    )
