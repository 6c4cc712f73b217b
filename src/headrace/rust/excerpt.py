"""Some of a crate's bodies as a crate of their own, so that work on them costs nothing for the rest."""

from dataclasses import replace

import numpy as np

from headrace.analysis.borrows.facts import RegionFacts
from headrace.ops.arrays import Integers, Words, starts_of
from headrace.ops.tables import Rows, rows_at
from headrace.rust.crate import Crate
from headrace.rust.relations import KIND_NAMES, LOAN, ORIGIN, PATH, POINT, VARIABLE

_KIND_OF_COLUMN = {
    **dict.fromkeys(["point", "source", "target"], POINT),
    **dict.fromkeys(["origin", "longer", "shorter"], ORIGIN),
    **dict.fromkeys(["path", "child", "parent"], PATH),
    "loan": LOAN,
    "variable": VARIABLE,
}


class Excerpt:
    """`bodies` ascend. Atoms and rows keep their order."""

    def __init__(self, whole: Crate, bodies: Words) -> None:
        self._bodies = bodies
        self._old_starts: list[Words] = [getattr(whole.facts, f"{kind}_starts") for kind in KIND_NAMES]
        self._starts = [starts_of(old[bodies + 1] - old[bodies]) for old in self._old_starts]
        points, origins, loans, variables, paths = (
            _runs(self._old_starts[kind][bodies], self._old_starts[kind][bodies + 1])
            for kind in (POINT, ORIGIN, LOAN, VARIABLE, PATH)
        )
        self.crate = replace(
            whole,
            body_names=[whole.body_names[body] for body in bodies],
            facts=RegionFacts(
                **{f"{kind}_starts": starts for kind, starts in zip(KIND_NAMES, self._starts, strict=True)},
                **{name: self.part_of(rows) for name, rows in vars(whole.facts).items() if isinstance(rows, tuple)},
            ),
            outlives_at_entry=self.part_of(whole.outlives_at_entry),
            spelled_by_rustc=whole.spelled_by_rustc[bodies],
            point_block=whole.point_block[points],
            point_statement=whole.point_statement[points],
            point_is_mid=whole.point_is_mid[points],
            variable_number=whole.variable_number[variables],
            origin_number=whole.origin_number[origins],
            point_names=whole.point_names.take(points),
            origin_names=whole.origin_names.take(origins),
            variable_names=whole.variable_names.take(variables),
            path_names=whole.path_names.take(paths),
            loan_names=whole.loan_names.take(loans),
        )

    def part_of(self, relation: Rows) -> Rows:
        """These bodies' rows of a relation that is grouped by body, with the excerpt's numbers."""
        kinds = [_KIND_OF_COLUMN[name] for name in type(relation).__annotations__]
        first, last = (np.searchsorted(relation[0], self._old_starts[kinds[0]][self._bodies + end]) for end in (0, 1))
        shifts = (self._old_starts[kind][self._bodies] - self._starts[kind][:-1] for kind in kinds)
        columns = zip(rows_at(relation, _runs(first, last)), shifts, strict=True)
        return type(relation)(*(column - shift.repeat(last - first) for column, shift in columns))


def _runs(first: Integers, last: Integers) -> Words:
    """The numbers from each `first` up to its `last`."""
    starts = starts_of(last - first)
    return (np.arange(starts[-1]) + np.repeat(first - starts[:-1], last - first)).astype(np.uint32)
