"""A folder of facts in memory: the relations, and what the spelling of their atoms says."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.analysis.borrows.facts import Outlives, RegionFacts
from headrace.ops.arrays import Integers, Mask, Words, starts_of
from headrace.ops.tables import Rows, rows_at
from headrace.rust.facts.reader import KIND_NAMES, LOAN, ORIGIN, PATH, POINT, VARIABLE


@dataclass(frozen=True)
class Names:
    """The spellings of one kind of atom, without their quotes."""

    text: NDArray[np.uint8]
    starts: Words
    ends: Words

    def __getitem__(self, atom: int) -> str:
        return self.text[self.starts[atom] : self.ends[atom]].tobytes().decode(errors="replace")

    @cached_property
    def listed(self) -> list[str]:
        """All of them at once, for a body whose atoms are each spelled many times."""
        text = self.text.data
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [str(text[start:end], errors="replace") for start, end in bounds]

    def take(self, atoms: Words) -> "Names":
        return Names(self.text, self.starts[atoms], self.ends[atoms])


@dataclass(frozen=True)
class Crate:
    """Every relation but `outlives` keeps the order and the repeats of its file, which the corrections rely on."""

    body_names: list[str]
    facts: RegionFacts
    outlives_at_entry: Outlives
    """The pairs of `facts.outlives` that `subset_base` gives at `Start(bb0[0])`."""

    spelled_by_rustc: Mask
    """Per body: all its points, variables and origins are spelled as rustc spells them."""
    point_block: Words
    """`Mid(bb3[2])` has block 3 and statement 2. Like the numbers below, they are `NONE` for any other spelling."""
    point_statement: Words
    point_is_mid: Mask
    variable_number: Words
    origin_number: Words

    point_names: Names
    origin_names: Names
    variable_names: Names
    path_names: Names
    loan_names: Names

    folder: Path
    """Where the bodies' folders were read from."""
    missing_files: list[Path]
    """Relation files that were not there, and count as empty."""
    stray_folders: list[Path]
    """Folders beside the bodies that hold something other than facts."""


_KIND_OF_COLUMN = {
    **dict.fromkeys(["point", "source", "target"], POINT),
    **dict.fromkeys(["origin", "longer", "shorter"], ORIGIN),
    **dict.fromkeys(["path", "child", "parent"], PATH),
    "loan": LOAN,
    "variable": VARIABLE,
}


class Excerpt:
    """Some bodies, in ascending order, as a crate of their own. Work on them then costs nothing for the rest."""

    def __init__(self, crate: Crate, bodies: Words) -> None:
        edges = np.stack([bodies, bodies + 1])
        self._bounds: list[Words] = [getattr(crate.facts, f"{kind}_starts")[edges] for kind in KIND_NAMES]
        """Per kind of atom: where each body's begin, and where they end."""
        starts = [starts_of(last - first) for first, last in self._bounds]
        self._shifts = [bounds[0] - new[:-1] for bounds, new in zip(self._bounds, starts, strict=True)]
        points, origins, loans, variables, paths = (
            _runs(*self._bounds[kind]) for kind in (POINT, ORIGIN, LOAN, VARIABLE, PATH)
        )
        facts: dict[str, Any] = {f"{kind}_starts": each for kind, each in zip(KIND_NAMES, starts, strict=True)}
        facts |= {name: self.part_of(rows) for name, rows in vars(crate.facts).items() if isinstance(rows, tuple)}
        self.crate = replace(
            crate,
            body_names=[crate.body_names[body] for body in bodies],
            facts=RegionFacts(**facts),
            outlives_at_entry=self.part_of(crate.outlives_at_entry),
            spelled_by_rustc=crate.spelled_by_rustc[bodies],
            point_block=crate.point_block[points],
            point_statement=crate.point_statement[points],
            point_is_mid=crate.point_is_mid[points],
            variable_number=crate.variable_number[variables],
            origin_number=crate.origin_number[origins],
            point_names=crate.point_names.take(points),
            origin_names=crate.origin_names.take(origins),
            variable_names=crate.variable_names.take(variables),
            path_names=crate.path_names.take(paths),
            loan_names=crate.loan_names.take(loans),
        )

    def part_of(self, relation: Rows) -> Rows:
        """These bodies' rows of a relation that is grouped by body, with the excerpt's numbers."""
        kinds = [_KIND_OF_COLUMN[name] for name in type(relation).__annotations__]
        first, last = relation[0].searchsorted(self._bounds[kinds[0]])
        columns, counts = zip(rows_at(relation, _runs(first, last)), kinds, strict=True), last - first
        return type(relation)(*(column - self._shifts[kind].repeat(counts) for column, kind in columns))


def _runs(first: Integers, last: Integers) -> Words:
    """The numbers from each `first` up to its `last`."""
    if len(first) == 1:  # Each body that is shown gets an excerpt of its own.
        return np.arange(first[0], last[0], dtype=np.uint32)
    starts = starts_of(last - first)
    return (np.arange(starts[-1]) + np.repeat(first - starts[:-1], last - first)).astype(np.uint32)
