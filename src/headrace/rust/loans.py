"""Loan errors, less the invalidations that rustc records but does not check."""

from functools import cached_property

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.initialization import Initialization
from headrace.analysis.borrows.scopes import in_scope
from headrace.graphs.graph import Direction
from headrace.ops.arrays import NONE, Mask, Words, mask_of
from headrace.ops.relations import count_in, distinct, distinct_values, group, holds, join, select
from headrace.rust.crate import Crate
from headrace.rust.points import Points


class Loans:
    def __init__(self, crate: Crate, points: Points) -> None:
        self._crate, self._facts, self._points = crate, crate.facts, points
        self._count = int(crate.facts.loan_starts[-1])
        self.issued_at = np.full(self._count, NONE, np.uint32)
        self.issued_at[crate.facts.loan_issued_at[1]] = crate.facts.loan_issued_at[2]

    def issue_points(self) -> Words:
        """(loan, point) for both points of the statement that issues each loan."""
        loans, issues = self._facts.loan_issued_at[1:]
        return np.stack([loans.repeat(2), np.stack([issues, self._points.start(issues)], axis=1).reshape(-1)])

    def errors(self, initialization: Initialization, device: hr.Device) -> Words:
        """(loan, point) pairs."""
        facts, issue_points = self._facts, self.issue_points()
        queries = facts.loan_invalidated_at, facts.loan_killed_at
        is_hit, ends_scope = in_scope(facts, initialization, *queries, issue_points=issue_points, device=device)
        # error :- scope(L, P), loan_invalidated_at(P, L).
        hits = distinct(select(facts.loan_invalidated_at, is_hit))
        if not hits.size:
            return hits
        hits = select(hits, self.is_invalidated(*hits))
        hits = select(hits, ~self.is_reservation(*hits))
        is_killed = mask_of(facts.loan_killed_at[0][ends_scope], self._count)
        return select(hits, ~self._outlives_static(is_killed, *hits))

    def is_mutable(self, loans: Words) -> Mask:
        """A `&mut` loan is invalidated at the start of its own statement."""
        return self.is_invalidated(loans, self._points.start(self.issued_at[loans]))

    def is_invalidated(self, loans: Words, at: Words) -> Mask:
        """Where an `.await` resumes, rustc also invalidates all that an exit does, as if the future were dropped."""
        rows = self._facts.loan_invalidated_at
        yields = self._resumptions[at]
        suspects = select(rows, mask_of(loans[yields != 0], self._count).take(rows[0]))
        dies_at_exit = mask_of(suspects[0][self._points.is_exit(suspects[1])], self._count)
        return count_in(rows, loans, at) > yields * dies_at_exit[loans]

    @cached_property
    def _resumptions(self) -> Words:
        """Per point, the yields that resume there. A yield has two successors and assigns at its `Mid` point."""
        crate, successors = self._crate, self._facts.cfgs.neighbours(Direction.FORWARD)
        assigning = self._facts.path_assigned_at_base[1]
        forks = distinct_values(
            assigning[successors.starts.take(assigning + 1) - successors.starts.take(assigning) > 1]
        )
        forks = forks[crate.point_is_mid[forks] & self._points.by_rustc(forks)]
        yields = forks[np.bincount(distinct(join(successors, forks))[1], minlength=len(forks)) == 2]
        resumptions = np.zeros(len(crate.point_is_mid), np.uint32)
        np.add.at(resumptions, successors.values[successors.starts[yields]], 1)
        return resumptions

    def _two_phase(self, issues: Words) -> Words:
        """(activation, reservation) `Start` points, for each `&mut` issued here whose temporary has one use."""
        facts, points = self._facts, self._points
        issued = points.at(facts.loan_issued_at[1:], issues)
        reserving = issued[1][self.is_mutable(issued[0]) & points.by_rustc(issued[1])]
        variables, where_defined = points.at(facts.var_defined_at, reserving)
        count = int(facts.variable_starts[-1])
        uses = select(facts.var_used_at, mask_of(variables, count).take(facts.var_used_at[0]))
        uses = distinct(join(group(count, *uses), variables, where_defined))
        return np.stack([points.start(each) for each in select(uses, points.count_at(uses, uses[1]) == 1)])

    def _invalidated_at_partner(self, pairs: Words, loans: Words, at: Words) -> Mask:
        """Whether each loan is invalidated at a point that `pairs` gives for its own."""
        partners, rows = join(group(self._facts.cfgs.node_count, *pairs), at)
        return mask_of(rows[self.is_invalidated(loans[rows], partners)], len(loans))

    def is_reservation(self, loans: Words, at: Words) -> Mask:
        """Reserving a two-phase `&mut` leaves a shared loan alone until its activation."""
        activation_of = self._two_phase(self._points.mid(at))[::-1]
        return self._invalidated_at_partner(activation_of, loans, at) & ~self.is_mutable(loans)

    def _outlives_static(self, is_killed: Mask, loans: Words, at: Words) -> Mask:
        """In `static X: &mut T = &mut ..` the temporary never dies, though the facts say that it does at the exits."""
        facts, points = self._facts, self._points
        at_exit = points.is_exit(at) & points.by_rustc(at)
        if not at_exit.any():
            return at_exit
        variables, where_used = points.at(facts.var_used_at, points.mid(at))
        returns = points.among(points.mid(at), where_used[self._crate.variable_number[variables] == 0])
        assigning = facts.path_assigned_at_base[1]
        has_arguments = mask_of(points.body(assigning[points.is_entry(assigning)]), facts.cfgs.graph_count)
        is_static = at_exit & returns & ~is_killed[loans] & ~has_arguments[points.body(at)]
        return at_exit & mask_of(loans[is_static], self._count)[loans]

    def likely_codes(self, loans: Words, at: Words) -> list[str]:
        """rustc's error code, judged by what the invalidating statement does."""
        facts, points = self._facts, self._points
        statement, is_mutable = points.mid(at), self.is_mutable(loans)
        issued = points.at(facts.loan_issued_at[1:], statement)
        moved = points.at(facts.path_moved_at_base, statement)
        activates = self._invalidated_at_partner(self._two_phase(facts.loan_issued_at[2]), loans, at)
        cases = {
            "E0499": is_mutable & (activates | points.among(statement, issued[1][self.is_mutable(issued[0])])),
            "E0502": activates | points.among(statement, issued[1]),
            "E0505": points.among(statement, moved[1][holds(facts.path_accessed_at_base, *moved)]),
            "E0597": points.among(statement, moved[1]) | points.is_exit(at),
            "E0503": is_mutable & (points.count_at(facts.path_accessed_at_base, statement) > 0),
        }
        return [str(code) for code in np.select(list(cases.values()), list(cases), "E0506")]
