"""The loans of a function as any front end can state them, checked and packed into one batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace.errors import InputError
from headrace.graphs.graph import PackedGraphs
from headrace.ops.arrays import Mask, Words, integers, owners, range_advice, starts_of, whole_number


class LoanKind(IntEnum):
    SHARED = 0
    MUT = 1


@dataclass(frozen=True, eq=False)
class BorrowFacts:
    """One function. Points and loans are numbered from 0; lists and arrays both work."""

    point_count: int
    cfg_edges: ArrayLike
    """(point, point) rows."""
    loan_place: ArrayLike
    """Any integers: loans of equal places can conflict."""
    loan_kind: ArrayLike
    loan_issued_at: ArrayLike
    loan_offset: ArrayLike
    """Where each loan is in the source. It is only handed back."""
    loan_used_at: ArrayLike
    """(loan, point) rows."""
    loan_killed_at: ArrayLike | None = None
    """(loan, point) rows: points that the loan's paths may start or end at, but not cross."""


@dataclass(frozen=True)
class PackedLoans:
    """Points and loans are numbered across all functions."""

    cfgs: PackedGraphs
    loan_starts: Words
    place: NDArray[np.int64]
    is_mutable: Mask
    issued_at: Words
    offset: NDArray[np.int64]
    used_at: Words
    killed_at: Words


class _Field:
    """One field of every function, joined, with the way back from a row to its function."""

    def __init__(self, functions: Sequence[BorrowFacts], name: str, columns: int | None = None) -> None:
        parts = [
            integers(
                () if (given := getattr(function, name)) is None else given,
                f"Function {index}, `{name}`",
                columns=columns,
            )
            for index, function in enumerate(functions)
        ]
        self._name = name
        self.starts = starts_of([len(part) for part in parts])
        self.values = np.concatenate([integers((), name, columns=columns), *parts], dtype=np.int64, casting="unsafe")

    def below(self, limits: Words, noun: str, column: int | None = None) -> Words:
        """The values, each of which must be under its function's limit."""
        values, counts = self.values if column is None else self.values[:, column], np.diff(self.starts)
        for row in np.flatnonzero((values < 0) | (values >= np.repeat(limits, counts)))[:1]:
            function = owners(self.starts)[row]
            place = f"Function {function}, `{self._name}`, row {row - self.starts[function]}"
            raise InputError(f"{place}: {noun} {values[row]} is out of range. {range_advice(int(limits[function]))}")
        return values.astype(np.uint32)

    def numbered(self, starts: Words, noun: str, column: int | None = None) -> Words:
        """The values, checked and then numbered across functions."""
        return self.below(np.diff(starts), noun, column) + np.repeat(starts[:-1], np.diff(self.starts))

    def check_same_length(self, other: "_Field") -> None:
        own, others = np.diff(self.starts), np.diff(other.starts)
        for function in np.flatnonzero(own != others)[:1]:
            raise InputError(
                f"Function {function}, `{self._name}`, row {min(own[function], others[function])}: it has "
                f"{own[function]} rows, but `{other._name}` has {others[function]}. Give each loan one of both."
            )


def pack(functions: Sequence[BorrowFacts]) -> PackedLoans:
    for index, function in enumerate(functions):
        if not isinstance(function, BorrowFacts):
            raise InputError(f"Function {index} is a {type(function).__name__}. Give a list of `BorrowFacts`.")
    counts = [
        whole_number(each.point_count, f"Function {index}, `point_count`") for index, each in enumerate(functions)
    ]
    points = starts_of(counts, "points")
    place, kind, issued, offset = (
        _Field(functions, f"loan_{name}") for name in ("place", "kind", "issued_at", "offset")
    )
    for field in (kind, issued, offset):
        field.check_same_length(place)
    edges, used, killed = (_Field(functions, name, 2) for name in ("cfg_edges", "loan_used_at", "loan_killed_at"))

    def loan_points(field: _Field) -> Words:
        return np.stack([field.numbered(place.starts, "loan", 0), field.numbered(points, "point", 1)])

    return PackedLoans(
        cfgs=PackedGraphs(points, np.stack([edges.numbered(points, "point", column) for column in (0, 1)])),
        loan_starts=place.starts,
        place=place.values,
        is_mutable=kind.below(np.full(len(functions), len(LoanKind), np.uint32), "kind") == LoanKind.MUT,
        issued_at=issued.numbered(points, "point"),
        offset=offset.values,
        used_at=loan_points(used),
        killed_at=loan_points(killed),
    )
