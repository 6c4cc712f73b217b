"""Headrace's verdicts on rustc's UI tests, scored against the local rustc's."""

from dataclasses import dataclass

from benchmarks.inputs.rustc import rustc_version
from benchmarks.inputs.ui_cases import UiCase, ui_cases
from benchmarks.inputs.ui_sources import ui_sources
from benchmarks.printing import Target, at_least, print_table, print_targets
from headrace import rust
from headrace.errors import HeadraceError

CAUGHT_PERCENT_GOAL = 98


@dataclass(frozen=True)
class Answer:
    case: UiCase
    found: frozenset[str]
    undecided: frozenset[str]
    errors: list[str]

    @property
    def correct(self) -> bool:
        """A check that could not finish neither accepts nor catches."""
        return not self.errors and (not self.found if self.case.valid else self.case.kinds <= self.found)


def run() -> None:
    cases = ui_cases()
    valid = [_check(case) for case in cases if case.valid]
    invalid = [_check(case) for case in cases if case.kinds]
    rejected = [answer for answer in valid if not answer.correct]
    missed = [answer for answer in invalid if not answer.correct]
    caught = len(invalid) - len(missed)
    print_table(
        f"UI tests of {(ui_sources() / 'package').read_text()}, labelled by rustc {rustc_version()}",
        ("rustc's verdict", "files", "same verdict"),
        [
            ("valid", len(valid), len(valid) - len(rejected)),
            ("loan, move or lifetime error", len(invalid), caught),
            ("other errors only", len(cases) - len(valid) - len(invalid), "not scored"),
        ],
    )
    _print_mistakes("Wrongly rejected", rejected)
    _print_mistakes("Missed", missed)
    print_targets(
        [
            Target("valid files rejected", str(len(rejected)), "0", not rejected),
            at_least("files with errors caught", 100 * caught / len(invalid), CAUGHT_PERCENT_GOAL, "%"),
        ]
    )


def _check(case: UiCase) -> Answer:
    try:
        result = rust.check(case.facts)
    except HeadraceError as error:
        return Answer(case, frozenset(), frozenset(), [str(error)])
    found, undecided = (frozenset(item.rule for item in items) for items in (result.findings, result.undecided))
    return Answer(case, found, undecided, [str(error) for error in result.errors])


def _print_mistakes(title: str, answers: list[Answer]) -> None:
    if not answers:
        return
    rows = [
        (each.case.name, *(" ".join(sorted(kinds)) or "-" for kinds in (each.case.kinds, each.found, each.undecided)))
        for each in answers
    ]
    print_table(title, ("file", "rustc", "findings", "undecided"), rows)
    for answer in answers:
        if answer.errors:
            print(f"{answer.case.name}: {answer.errors[0]}")
