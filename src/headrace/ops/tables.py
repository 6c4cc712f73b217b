"""Tables with named columns, on the host.

A table's type is a `NamedTuple` with one array for each column, so a row is the same position in all of them.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from headrace.ops.arrays import Integers, Mask, Words
from headrace.ops.relations import distinct

Rows = TypeVar("Rows", bound=tuple[Any, ...])


def rows_at(rows: Rows, chosen: Integers | Mask) -> Rows:
    """The rows with these numbers, or under this mask."""
    numbers = np.flatnonzero(chosen) if chosen.dtype == np.bool_ else chosen
    return type(rows)(*(column[numbers] for column in rows))


def distinct_rows(rows: Rows) -> Rows:
    """The rows in ascending order, each once. The columns hold 32-bit words."""
    return type(rows)(*distinct(np.stack(rows)))


def concatenated(parts: Sequence[Rows]) -> Rows:
    """The rows of one or more tables of the same type."""
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


class Table(Generic[Rows]):
    """Collects rows of 32-bit words in batches."""

    def __init__(self, kind: type[Rows]) -> None:
        self._kind: Callable[..., Rows] = kind
        self._parts = [[np.empty(0, np.uint32) for _ in kind.__annotations__]]
        self.count = 0

    def add(self, *columns: ArrayLike, **named: ArrayLike) -> Words:
        """Takes the columns as the table's type does, and gives the new rows' numbers. A number fills its column."""
        given = self._kind(*columns, **named)
        part = np.empty((len(given), np.broadcast(*given).size), np.uint32)
        for position, column in enumerate(given):
            part[position] = column
        self._parts.append(list(part))
        first, self.count = self.count, self.count + part.shape[1]
        return np.arange(first, self.count, dtype=np.uint32)

    @property
    def rows(self) -> Rows:
        if len(self._parts) > 1:
            self._parts = [list(map(np.concatenate, zip(*self._parts, strict=True)))]
        return self._kind(*self._parts[0])

    def keep(self, kept: Mask) -> None:
        self._parts = [list(rows_at(self.rows, kept))]
        self.count = len(self._parts[0][0])
