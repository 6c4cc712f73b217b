"""Stacks and filters tables that are dataclasses with one column in each field."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import fields
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from headrace.ops.arrays import NONE, Integers, Words, lookup, starts_of

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Key = TypeVar("Key", bound=Hashable)
Table = TypeVar("Table", bound="DataclassInstance")


class Shift(NamedTuple):
    """For a column of indices: where the rows that they index start in each part, once the parts are stacked."""

    starts: Words
    nothing: int = NONE
    """The index that stands for no row, which stays as it is."""


def shift_by(counts: Iterable[int], what: str = "rows", nothing: int = NONE) -> Shift:
    return Shift(starts_of(list(counts), what), nothing)


def stacked_column(parts: Sequence[NDArray[Any]], shift: Shift | None = None) -> NDArray[Any]:
    if len(parts) == 1:
        return parts[0]
    column = np.concatenate(parts, axis=-1)
    if shift:
        shifts = np.repeat(shift.starts[:-1], [part.shape[-1] for part in parts])
        np.add(column, shifts, out=column, where=column != shift.nothing)
    return column


def interned(lists: Sequence[list[Key]], columns: Sequence[Words]) -> tuple[list[Key], Words]:
    """Each column indexes its own list. Gives the distinct items, and one stacked column that indexes those."""
    items = list(chain(*lists))
    positions = {item: position for position, item in enumerate(dict.fromkeys(items))}
    numbers = np.fromiter(map(positions.get, items), np.uint32, len(items))
    return list(positions), lookup(numbers, stacked_column(columns, shift_by(map(len, lists))), NONE)


def stacked(tables: Sequence[Table], **special: object) -> Table:
    """The rows of one table after another. A keyword gives a column's `Shift`, or the finished column."""
    columns = {}
    for name in (each.name for each in fields(tables[0])):
        parts, given = [getattr(table, name) for table in tables], special.get(name)
        if given is not None and not isinstance(given, Shift):
            columns[name] = given
        else:
            columns[name] = list(chain(*parts)) if isinstance(parts[0], list) else stacked_column(parts, given)
    return type(tables[0])(**columns)


def filtered(table: Table, rows: Integers, **finished: object) -> Table:
    """Only these rows. A keyword gives a finished column."""
    others = (each.name for each in fields(table) if each.name not in finished)
    return type(table)(**{name: getattr(table, name).take(rows) for name in others}, **finished)
