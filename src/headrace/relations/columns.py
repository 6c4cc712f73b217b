"""Relations on the host, a column at a time, and what an evaluation gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.ops.arrays import Integers, Words
from headrace.relations.rules import Clause


@dataclass(frozen=True)
class Symbols:
    """A column of symbols: row `r` holds `texts[codes[r]]`. Columns may share one list of texts."""

    codes: Words
    texts: Sequence[str]


Column = Integers | Symbols
"""Integers are within the range of their column's type."""


@dataclass(frozen=True)
class Tuples:
    """The rows of one relation. An input may repeat rows, in any order. An output's are distinct and ascending."""

    count: int
    columns: Sequence[Column]

    def as_array(self) -> NDArray[Any]:
        """One row per tuple, of dtype `object` if a column holds symbols."""
        columns = [
            np.array(each.texts, object)[each.codes] if isinstance(each, Symbols) else each for each in self.columns
        ]
        return np.stack(columns, axis=1) if columns else np.empty((self.count, 0), np.int32)


@dataclass(frozen=True)
class Cost:
    """What one clause took, or with no clause, the loading and indexing of one relation."""

    relation: str
    clause: Clause | None
    seconds: float
    tuples: int
    """Those that it was the first to derive."""


@dataclass(frozen=True)
class Evaluation:
    outputs: Mapping[str, Tuples]
    sizes: Mapping[str, int]
    """Of the relations that `.printsize` names."""
    costs: Sequence[Cost]
    """Empty unless a profile was asked for. The slowest come first."""
    device: str
