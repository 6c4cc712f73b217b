"""Loan errors, less the invalidations that rustc records but does not check."""

from functools import cached_property

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.facts import LoanAt
from headrace.analysis.borrows.initialization import Initialization
from headrace.analysis.borrows.regions import in_scope
from headrace.graphs.graph import Direction
from headrace.ops.arrays import NONE, Mask, Words, mask_of
from headrace.ops.relations import count_in, distinct, distinct_values, group, holds, join
from headrace.ops.tables import distinct_rows, rows_at
from headrace.rust.facts.crate import Crate
from headrace.rust.rules.points import Points


class Loans:
    def __init__(self, crate: Crate, points: Points) -> None:
        self._crate, self._facts, self._points = crate, crate.facts, points
        self.issued_at = np.full(crate.facts.loan_starts[-1], NONE, np.uint32)
        self.issued_at[crate.facts.issues.loan] = crate.facts.issues.point

    def issue_points(self) -> LoanAt:
        """Both points of the statement that issues each loan."""
        loans, issues = self._facts.issues
        return LoanAt(loans.repeat(2), np.stack([issues, self._points.start(issues)], axis=1).reshape(-1))

    def errors(self, initialization: Initialization, device: hr.Device) -> LoanAt:
        facts, issue_points = self._facts, self.issue_points()
        queries = facts.loan_invalidated_at, facts.loan_killed_at
        is_hit, ends_scope = in_scope(facts, initialization, *queries, issue_points=issue_points, device=device)
        # error(L, P) :- scope(L, P), invalidated(L, P), !reservation(L, P), !static_temporary(L, P).
        hits = distinct_rows(rows_at(facts.loan_invalidated_at, is_hit))
        if not len(hits.loan):
            return hits
        hits = rows_at(hits, self.is_invalidated(*hits))
        hits = rows_at(hits, ~self.is_reservation(*hits))
        is_killed = facts.loan_mask(facts.loan_killed_at.loan[ends_scope])
        return rows_at(hits, ~self._outlives_static(is_killed, *hits))

    def is_mutable(self, loans: Words) -> Mask:
        """A `&mut` loan is invalidated at the start of its own statement."""
        return self.is_invalidated(loans, self._points.start(self.issued_at[loans]))

    def is_invalidated(self, loans: Words, at: Words) -> Mask:
        """Where an `.await` resumes, rustc also invalidates all that an exit does, as if the future were dropped."""
        facts, invalidated, yields = self._facts, self._facts.loan_invalidated_at, self._resumptions[at]
        suspects = rows_at(invalidated, facts.loan_mask(loans[yields != 0]).take(invalidated.loan))
        dies_at_exit = facts.loan_mask(suspects.loan[self._points.is_exit(suspects.point)])
        return count_in(invalidated, loans, at) > yields * dies_at_exit[loans]

    @cached_property
    def _resumptions(self) -> Words:
        """Per point, the yields that resume there. A yield has two successors and assigns at its `Mid` point."""
        crate, successors = self._crate, self._facts.cfgs.neighbours(Direction.FORWARD)
        assigning = self._facts.path_assigned_at_base.point
        forks = distinct_values(assigning[successors.counts.take(assigning) > 1])
        forks = forks[crate.point_is_mid[forks] & self._points.by_rustc(forks)]
        _, fork_of_edge = distinct(join(successors, forks))
        yields = forks[np.bincount(fork_of_edge, minlength=len(forks)) == 2]
        resumptions = np.zeros(len(crate.point_is_mid), np.uint32)
        np.add.at(resumptions, successors.values[successors.starts[yields]], 1)
        return resumptions

    def _mutable_issues(self, at: Words) -> LoanAt:
        issued = self._points.at(self._facts.issues, at)
        return rows_at(issued, self.is_mutable(issued.loan) & self._points.by_rustc(issued.point))

    def _two_phase(self, issues: Words) -> tuple[Words, Words]:
        """For each `&mut` issued here whose temporary has one use: the `Start` of its reservation, and of that use."""
        facts, points = self._facts, self._points
        temporaries = points.at(facts.var_defined_at, self._mutable_issues(issues).point)
        uses = rows_at(facts.var_used_at, facts.variable_mask(temporaries.variable).take(facts.var_used_at.variable))
        activation, reservation = distinct(join(group(int(facts.variable_starts[-1]), *uses), *temporaries))
        is_only_use = np.bincount(reservation)[reservation] == 1
        return points.start(reservation[is_only_use]), points.start(activation[is_only_use])

    def _invalidated_at_partner(self, own: Words, partner: Words, loans: Words, at: Words) -> Mask:
        """Whether each loan is invalidated at a `partner` of its point, which is looked up in `own`."""
        partners, rows = join(group(self._facts.cfgs.node_count, own, partner), at)
        return mask_of(rows[self.is_invalidated(loans[rows], partners)], len(loans))

    def is_reservation(self, loans: Words, at: Words) -> Mask:
        """Reserving a two-phase `&mut` leaves a shared loan alone until its activation."""
        reservation, activation = self._two_phase(self._points.mid(at))
        is_activated_later = self._invalidated_at_partner(reservation, activation, loans, at)
        return (is_activated_later | self._is_never_activated(loans, at)) & ~self.is_mutable(loans)

    def _is_never_activated(self, loans: Words, at: Words) -> Mask:
        """In `v.push(panic!())` the call is never reached, so the temporary that holds `&mut v` has no use.

        Nor has that of the statement `&mut v;`. But a read invalidates an ordinary `&mut`, wherever it is, and the
        issue of a shared loan is a read.
        """
        facts, points = self._facts, self._points
        issued = self._mutable_issues(points.mid(at))
        temporaries = points.at(facts.var_defined_at, issued.point)
        is_used = facts.variable_mask(facts.var_used_at.variable)[temporaries.variable]
        unused = rows_at(issued, points.among(issued.point, temporaries.point[~is_used]))
        reserved, rows = join(group(facts.cfgs.node_count, points.start(unused.point), unused.loan), at)
        reads = points.start(self.issued_at[loans[rows]])
        return mask_of(rows[~self.is_invalidated(reserved, reads)], len(loans))

    def _outlives_static(self, is_killed: Mask, loans: Words, at: Words) -> Mask:
        """In `static X: &mut T = &mut ..` the temporary never dies, though the facts say that it does at the exits."""
        facts, points = self._facts, self._points
        at_exit = points.is_exit(at) & points.by_rustc(at)
        if not at_exit.any():
            return at_exit
        variables, where_used = points.at(facts.var_used_at, points.mid(at))
        returns = points.among(points.mid(at), where_used[self._crate.variable_number[variables] == 0])
        assigning = facts.path_assigned_at_base.point
        has_arguments = mask_of(points.body(assigning[points.is_entry(assigning)]), facts.cfgs.graph_count)
        is_static = at_exit & returns & ~is_killed[loans] & ~has_arguments[points.body(at)]
        return at_exit & facts.loan_mask(loans[is_static])[loans]

    def likely_codes(self, loans: Words, at: Words) -> list[str]:
        """rustc's error code, judged by what the invalidating statement does."""
        facts, points = self._facts, self._points
        statement, is_mutable = points.mid(at), self.is_mutable(loans)
        issued = points.at(facts.issues, statement)
        moved = points.at(facts.path_moved_at_base, statement)
        reservation, activation = self._two_phase(facts.issues.point)
        activates = self._invalidated_at_partner(activation, reservation, loans, at)
        cases = {
            "E0499": is_mutable & (activates | points.among(statement, issued.point[self.is_mutable(issued.loan)])),
            "E0502": activates | points.among(statement, issued.point),
            "E0505": points.among(statement, moved.point[holds(facts.path_accessed_at_base, *moved)]),
            "E0597": points.among(statement, moved.point) | points.is_exit(at),
            "E0503": is_mutable & (points.count_at(facts.path_accessed_at_base, statement) > 0),
        }
        return [str(code) for code in np.select(list(cases.values()), list(cases), "E0506")]
