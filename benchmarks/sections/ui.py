"""Headrace's verdicts on rustc's UI tests, scored against the local rustc's."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.inputs.rustc import rustc_version
from benchmarks.inputs.ui_cases import UiCase, UiError, ui_cases
from benchmarks.inputs.ui_sources import ui_sources
from benchmarks.printing import Target, at_least, print_table, print_targets
from headrace import rust
from headrace.errors import HeadraceError

CAUGHT_PERCENT_GOAL = 98
SAME_LINE_PERCENT_GOAL = 85


@dataclass(frozen=True)
class Answer:
    case: UiCase
    findings: list[rust.Finding]
    undecided: frozenset[str]
    errors: list[str]

    @property
    def found(self) -> frozenset[str]:
        return frozenset(finding.rule for finding in self.findings)

    @property
    def correct(self) -> bool:
        """A check that could not finish neither accepts nor catches."""
        return not self.errors and (not self.found if self.case.valid else self.case.kinds <= self.found)


@dataclass(frozen=True)
class Match:
    """One of rustc's errors, and the finding of its kind on its line. No finding stands for two errors."""

    error: UiError
    finding: rust.Finding | None


def run() -> None:
    cases = ui_cases()
    scored = [case for case in cases if case.valid or case.kinds]
    bare, placed = [_check(case, case.facts) for case in scored], list(map(_check_with_mir, scored))
    valid = sum(case.valid for case in scored)
    invalid = len(scored) - valid

    def agreeing(answers: list[Answer], *, is_valid: bool) -> int:
        return sum(answer.correct for answer in answers if answer.case.valid == is_valid)

    accepted, caught = ([agreeing(each, is_valid=is_valid) for each in (bare, placed)] for is_valid in (True, False))
    print_table(
        f"UI tests of {(ui_sources() / 'package').read_text()}, labelled by rustc {rustc_version()}",
        ("rustc's verdict", "files", "same from facts alone", "same with MIR"),
        [
            ("valid", valid, *accepted),
            ("loan, move or lifetime error", invalid, *caught),
            ("other errors only", len(cases) - len(scored), "not scored", "not scored"),
        ],
    )
    for source, answers in (("from facts alone", bare), ("with MIR", placed)):
        _print_mistakes(
            f"Wrongly rejected {source}", [each for each in answers if each.case.valid and not each.correct]
        )
        _print_mistakes(f"Missed {source}", [each for each in answers if not each.case.valid and not each.correct])
    same_line = _print_positions(placed)
    print_targets(
        [
            Target("valid files rejected", str(valid - min(accepted)), "0", min(accepted) == valid),
            at_least("files with errors caught", 100 * min(caught) / invalid, CAUGHT_PERCENT_GOAL, "%"),
            at_least("loan and move errors with a finding on their line", same_line, SAME_LINE_PERCENT_GOAL, "%"),
        ]
    )


def _check(case: UiCase, facts: Path) -> Answer:
    try:
        result = rust.check(facts)
    except HeadraceError as error:
        return Answer(case, [], frozenset(), [str(error)])
    return Answer(case, result.findings, frozenset(item.rule for item in result.undecided), result.errors)


def _check_with_mir(case: UiCase) -> Answer:
    """A folder `mir` beside the facts is all that a check needs to place its findings."""
    with TemporaryDirectory() as scratch:
        Path(scratch, "mir").symlink_to(case.mir)
        return _check(case, shutil.copytree(case.facts, Path(scratch, "facts")))


def matches(answer: Answer) -> list[Match]:
    """Where a line has several errors, those that agree in more are paired first."""
    left = list(answer.findings)
    paired: dict[int, rust.Finding] = {}
    for keys in (("line", "column", "code"), ("line", "code"), ("line",)):
        for number, error in enumerate(answer.case.errors):
            alike = (each for each in left if all(getattr(each, key) == getattr(error, key) for key in keys))
            if number not in paired and (finding := next((each for each in alike if each.rule == error.kind), None)):
                paired[number] = finding
                left.remove(finding)
    return [Match(error, paired.get(number)) for number, error in enumerate(answer.case.errors)]


def _print_positions(answers: list[Answer]) -> float:
    """Gives the percentage of loan and move errors that have a finding on their line."""
    everything = [match for answer in answers for match in matches(answer)]
    rows, same_line = [], {}
    for kinds in (("loan",), ("move",), ("loan", "move"), ("lifetime",)):
        errors = [match for match in everything if match.error.kind in kinds]
        pairs = [(match.error, match.finding) for match in errors if match.finding]
        counts = [
            len(pairs),
            *(sum(getattr(a, key) == getattr(b, key) for a, b in pairs) for key in ("code", "column")),
        ]
        extra = sum(finding.rule in kinds for answer in answers for finding in answer.findings) - len(pairs)
        rows.append((" and ".join(kinds), len(errors), *(f"{n:,} ({n / len(errors):.1%})" for n in counts), extra))
        same_line[kinds] = 100 * len(pairs) / len(errors)
    headings = ("rustc's errors", "count", "same line", "and same code", "and same column", "other findings")
    print_table("Positions and codes", headings, rows)
    return same_line["loan", "move"]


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
