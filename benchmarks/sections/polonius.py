"""The `polonius` rules on rustc's UI tests: their loan errors must lie between polonius-engine's and NLL's."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from benchmarks.checkers import polonius_loan_errors
from benchmarks.inputs.rustc import rustc_version
from benchmarks.inputs.ui_cases import UiCase, ui_cases
from benchmarks.inputs.ui_sources import ui_sources
from benchmarks.printing import Target, print_table, print_targets
from headrace import rust
from headrace.rust.outcome import bodies_of

LoanError = tuple[str, ...]
"""(body, loan, point)."""


@dataclass
class Tally:
    errors: Counter[str] = field(default_factory=Counter)
    files: Counter[str] = field(default_factory=Counter)
    breaches: list[tuple[str, ...]] = field(default_factory=list)
    changed: list[tuple[str, int, int, int, int]] = field(default_factory=list)

    def count(self, row: str, errors: set[LoanError]) -> None:
        self.errors[row] += len(errors)
        self.files[row] += bool(errors)


def run() -> None:
    # rustc dumps nothing for a file that it cannot parse or type.
    cases = [case for case in ui_cases() if any(case.facts.iterdir())]
    tally = Tally()
    for case in cases:
        _compare(case, tally)
    print_table(
        f"Loan errors in the {len(cases):,} UI tests of {(ui_sources() / 'package').read_text()} "
        f"for which rustc {rustc_version()} dumps facts",
        ("by", "errors", "files"),
        [(row, count, tally.files[row]) for row, count in tally.errors.items()],
    )
    headings = ("file", "findings", "not the engine's", "nll_only", "undecided")
    print_table("Files in which the three differ", headings, tally.changed)
    if tally.breaches:
        print_table("Breaches", ("file", "error is", "body", "loan", "point"), tally.breaches)
    held = len(cases) - len({breach[0] for breach in tally.breaches})
    print_targets([Target("files in which the sandwich holds", f"{held:,}", f"{len(cases):,}", not tally.breaches)])


def _compare(case: UiCase, tally: Tally) -> None:
    by_nll, report = rust.check(case.facts), rust.check(case.facts, rules="polonius")
    nll, ours, nll_only, undecided = map(
        _loan_errors, (by_nll.findings, report.findings, report.nll_only, report.undecided)
    )
    engine = polonius_loan_errors(case.facts)
    # Only what NLL does not report either can be one of the engine's known false errors.
    excuses = {error: _correction(by_nll, *error) for error in engine - nll}
    false = {error for error, correction in excuses.items() if correction}

    tally.count("NLL", nll)
    tally.count("  nll_only", nll_only)
    tally.count("  undecided", undecided)
    tally.count("--rules polonius", ours)
    tally.count("  not the engine's", ours - engine)
    tally.count("polonius-engine", engine)
    for correction in ("await", "two-phase", "static"):
        tally.count(f"  false: {correction}", {error for error in false if excuses[error] == correction})
    if nll != ours or ours - engine:
        tally.changed.append((case.name, len(ours), len(ours - engine), len(nll_only), len(undecided)))
    breaches = {"the engine's alone": engine - false - ours, "lost or new": nll ^ (ours | nll_only | undecided)}
    tally.breaches += [(case.name, kind, *error) for kind, errors in breaches.items() for error in sorted(errors)]


def _loan_errors(entries: list[rust.Finding]) -> set[LoanError]:
    return {(entry.function, *entry.atoms, str(entry.point)) for entry in entries if entry.rule == "loan"}


def _correction(report: rust.Report, name: str, loan: str, point: str) -> str | None:
    """Which of the corrections for rustc's facts sets aside the invalidation of a loan that NLL has in scope."""
    body, public = bodies_of(report).facts_of(name), report.body(name)
    if loan not in public.live_loans(point):
        return None
    number = next(each for each in body.facts.issues.loan if body.crate.loan_names[each] == loan)
    loans, at = np.array([[number], [body.point_numbers[point]]], np.uint32)
    if not body.loans.is_invalidated(loans, at)[0]:
        return "await"
    if body.loans.is_reservation(loans, at)[0]:
        return "two-phase"
    return "static" if body.points.is_exit(at)[0] else None
