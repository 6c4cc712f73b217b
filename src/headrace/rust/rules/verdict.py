"""rustc's verdict from its facts: the three kinds of error, each put into words."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import PathAt
from headrace.analysis.borrows.initialization import Initialization
from headrace.analysis.borrows.lifetimes import missing_outlives
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import holds, join
from headrace.ops.tables import concatenated, distinct_rows, rows_at
from headrace.rust.facts.crate import Crate
from headrace.rust.findings import Finding, Rule, Rules, Verdict
from headrace.rust.rules.closures import is_passed_to_parent
from headrace.rust.rules.loans import Loans
from headrace.rust.rules.moves import move_errors
from headrace.rust.rules.points import Points
from headrace.rust.rules.polonius import judge_again

_Standing = Literal["findings", "undecided", "nll_only"]
"""The list of the `Verdict` that an entry goes to."""

_LOAN_NOTES: dict[_Standing, tuple[str, ...]] = {
    "findings": (),
    "undecided": (
        "location-sensitive rules accept this unless a destructor uses the borrow: a variable that holds it is "
        "dropped later, and the facts do not say what that drop reads",
    ),
    "nll_only": ("location-sensitive rules accept this: nothing that holds the borrow here is used later",),
}


class _Entry(NamedTuple):
    """A finding in sortable form. It sorts by spellings alone, so the order of rows in the files has no effect."""

    body: int
    position: tuple[int, int, bool, str]
    rule: Rule
    message: str
    code: str
    standing: _Standing
    atoms: tuple[str, ...]


def judge(crate: Crate, *, device: hr.Device, rules: Rules = "nll") -> Verdict:
    points, initialization = Points(crate), Initialization(crate.facts, device)
    entries = {
        *_loan_entries(crate, points, initialization, rules, device),
        *_move_entries(crate, points, initialization),
        *_lifetime_entries(crate, points, device),
    }
    lists: dict[_Standing, list[Finding]] = {"findings": [], "undecided": [], "nll_only": []}
    for body, position, rule, message, code, standing, atoms in sorted(entries):
        notes = _LOAN_NOTES[standing] if rule == "loan" else ()
        function, point = crate.body_names[body], position[-1] or None
        lists[standing].append(Finding(rule, code or None, function, message, point, notes=notes, atoms=atoms))
    return Verdict(lists["findings"], lists["undecided"], lists["nll_only"])


def _positions(crate: Crate, at: Words) -> Iterator[tuple[int, int, bool, str]]:
    columns = (crate.point_block[at].tolist(), crate.point_statement[at].tolist(), crate.point_is_mid[at].tolist())
    return zip(*columns, map(crate.point_names.__getitem__, at.tolist()), strict=True)


def _loan_entries(
    crate: Crate, points: Points, initialization: Initialization, rules: Rules, device: hr.Device
) -> Iterator[_Entry]:
    loans = Loans(crate, points)
    which, at = errors = loans.errors(initialization, device)
    if not len(at):
        return
    standings: list[_Standing] = ["findings"] * len(at)
    if rules == "polonius":
        again = zip(*judge_again(crate, errors, device), strict=True)
        standings = ["findings" if stands else "undecided" if may_stand else "nll_only" for stands, may_stand in again]
    codes = loans.likely_codes(which, at)
    rows = zip(points.body(at).tolist(), _positions(crate, at), which, codes, standings, strict=True)
    for body, position, loan, code, standing in rows:
        # A loan goes by its issue point, since its name means nothing to a reader.
        issue = crate.point_names[loans.issued_at[loan]]
        message = f"the borrow at {issue} is invalidated at {position[-1]} while it is still live"
        code = code if crate.spelled_by_rustc[body] else ""
        yield _Entry(body, position, "loan", message, code, standing, (crate.loan_names[loan],))


def _move_entries(crate: Crate, points: Points, initialization: Initialization) -> Iterator[_Entry]:
    facts = crate.facts
    errors, undecided = move_errors(crate, points, initialization)
    if not len(errors.path) and not len(undecided.path):
        return
    # One entry stands for all the paths of a variable.
    root = np.arange(facts.path_starts[-1], dtype=np.uint32)
    parts, roots = join(facts.descendants, facts.path_is_var.path, facts.path_is_var.path)
    root[parts] = roots
    variable_of = np.full(len(root), NONE, np.uint32)
    variable_of[facts.path_is_var.path] = facts.path_is_var.variable
    errors, undecided = (distinct_rows(PathAt(root[paths], at)) for paths, at in (errors, undecided))
    paths, at = concatenated([errors, rows_at(undecided, ~holds(errors, *undecided))])

    # Every local counts as moved at the entry and when its storage dies; only a real move is an access too.
    moves = rows_at(facts.path_moved_at_base, facts.path_mask(paths)[root].take(facts.path_moved_at_base.path))
    is_ever_moved = facts.path_mask(root[moves.path[holds(facts.path_accessed_at_base, *moves)]])
    rows = zip(points.body(at).tolist(), _positions(crate, at), paths, strict=True)
    for row, (body, position, path) in enumerate(rows):
        name = crate.path_names[path] if variable_of[path] == NONE else crate.variable_names[variable_of[path]]
        is_error = row < len(errors.path)
        message = f"`{name}` is used at {position[-1]}, where it may be moved or uninitialised"
        if not is_error:
            message += ", but the facts do not say whether that part of it is read"
        code = ("E0382" if is_ever_moved[path] else "E0381") if crate.spelled_by_rustc[body] else ""
        yield _Entry(body, position, "move", message, code, "findings" if is_error else "undecided", (name,))


def _lifetime_entries(crate: Crate, points: Points, device: hr.Device) -> Iterator[_Entry]:
    longer, shorter = missing_outlives(crate.facts, _is_static(crate), device)
    bodies = crate.facts.outlives_graphs.graph_of[longer].tolist()
    for body, first, second, is_passed in zip(
        bodies, longer, shorter, is_passed_to_parent(crate, points, longer), strict=True
    ):
        origins = crate.origin_names[first], crate.origin_names[second]
        message = f"`{origins[0]}` must outlive `{origins[1]}`, "
        message += "which is left to the enclosing body" if is_passed else "but the signature does not say so"
        yield _Entry(
            body, (NONE, NONE, True, ""), "lifetime", message, "", "undecided" if is_passed else "findings", origins
        )


def _is_static(crate: Crate) -> Mask:
    is_static: Mask = crate.origin_number == 0
    named = where(crate.facts.is_universal)
    for origin in named[crate.origin_number[named] == NONE]:
        is_static[origin] = crate.origin_names[origin] == "'static"
    return is_static
