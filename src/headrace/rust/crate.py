"""A folder of facts in memory: the relations, and what the spelling of their atoms says."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headrace.analysis.borrows.facts import Outlives, RegionFacts
from headrace.ops.arrays import Mask, Words


@dataclass(frozen=True)
class Names:
    """The spellings of one kind of atom, without their quotes."""

    text: NDArray[np.uint8]
    starts: Words
    ends: Words

    def __getitem__(self, atom: int) -> str:
        return self.text[self.starts[atom] : self.ends[atom]].tobytes().decode(errors="replace")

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
