"""What rustc's spelling says about points. Each question is about a few points, so nothing is computed for the rest."""

from typing import TypeVar

import numpy as np

from headrace.analysis.borrows.facts import LoanAt, PathAt, VariableAt
from headrace.graphs.graph import Direction
from headrace.ops.arrays import Mask, Words, mask_of
from headrace.ops.relations import join
from headrace.ops.tables import distinct_rows, rows_at
from headrace.rust.facts.crate import Crate

AtomAt = TypeVar("AtomAt", LoanAt, VariableAt, PathAt)


class Points:
    def __init__(self, crate: Crate) -> None:
        self._crate = crate
        self._cfgs = crate.facts.cfgs
        self._count = self._cfgs.node_count

    def body(self, points: Words) -> Words:
        return self._cfgs.graph_of.take(points)

    def by_rustc(self, points: Words) -> Mask:
        """Whether rustc spelled the point's body, so that the corrections for its facts apply."""
        return self._crate.spelled_by_rustc.take(self.body(points))

    def start(self, points: Words) -> Words:
        """The `Start` point of the same statement."""
        return self._twin(points, Direction.BACKWARD)

    def mid(self, points: Words) -> Words:
        """The `Mid` point of the same statement."""
        return self._twin(points, Direction.FORWARD)

    def _twin(self, points: Words, direction: Direction) -> Words:
        crate, wants_mid = self._crate, direction is Direction.FORWARD
        others, rows = join(self._cfgs.neighbours(direction), points)
        own = points[rows]
        is_twin = (
            (crate.point_is_mid[others] == wants_mid) & (crate.point_is_mid[own] != wants_mid) & self.by_rustc(own)
        )
        is_twin &= crate.point_block[others] == crate.point_block[own]
        is_twin &= crate.point_statement[others] == crate.point_statement[own]
        twins = points.copy()
        twins[rows[is_twin]] = others[is_twin]
        return twins

    def _successors(self, points: Words) -> Words:
        """The points that follow the statement of each point, then the row of `points` that each follows."""
        return join(self._cfgs.neighbours(Direction.FORWARD), self.mid(points))

    def is_entry(self, points: Words) -> Mask:
        crate = self._crate
        is_first: Mask = (crate.point_block.take(points) | crate.point_statement.take(points)) == 0
        return is_first & ~crate.point_is_mid.take(points)

    def is_exit(self, points: Words) -> Mask:
        _, rows = self._successors(points)
        return ~mask_of(rows, len(points))

    def is_terminator(self, points: Words) -> Mask:
        successors, rows = self._successors(points)
        return ~mask_of(rows[self._crate.point_statement[successors] != 0], len(points))

    def at(self, relation: AtomAt, points: Words) -> AtomAt:
        """The distinct rows of a relation at these points."""
        return distinct_rows(rows_at(relation, self.among(relation.point, points) if len(points) else points))

    def among(self, points: Words, others: Words) -> Mask:
        return mask_of(others, self._count).take(points)

    def count_at(self, relation: AtomAt, points: Words) -> Words:
        """How many different atoms a relation has at each point."""
        held = np.sort(self.at(relation, points).point)
        return (np.searchsorted(held, points, "right") - np.searchsorted(held, points, "left")).astype(np.uint32)
