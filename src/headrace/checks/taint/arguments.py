"""The arguments that an entry picks at its calls."""

from typing import NamedTuple

import numpy as np

from headrace.checks.taint.formats import UNKNOWN, UNUSED, conversions
from headrace.checks.taint.rules import Entry, Selector
from headrace.llvm.code import OPEN_ENDED, Kind, Numbers, Values
from headrace.llvm.uses import Uses
from headrace.memory.dependence.statements import arguments_of
from headrace.ops.arrays import NONE, Mask, Words
from headrace.ops.tables import rows_at


class Arguments(NamedTuple):
    call: Words
    """An index into the calls that were asked about."""
    row: Words
    position: Words
    slot: Words
    value: Words
    is_pointer: Mask
    carries: Numbers
    width: Numbers
    """These two are those of its `Conversion` in the call's format."""


def pick(uses: Uses, calls: Words, selector: Selector, entry: Entry | None = None) -> Arguments:
    """If an entry is given, its format says what the variadic arguments carry."""
    every = arguments_of(uses.values, calls)
    is_picked = every.position >= selector.position if selector.is_onward else every.position == selector.position
    call, position, slot = rows_at(every, is_picked)
    found = [UNKNOWN] * len(slot)
    if entry and entry.format and selector.is_onward:
        formats = [
            None if text is None else conversions(text, entry.dialect) for text in formats_of(uses, calls, entry)
        ]
        first = entry.format.position + 1
        found = [
            UNKNOWN if (known := formats[index]) is None or at < first else known.get(at - first, UNUSED)
            for index, at in zip(call.tolist(), position.tolist(), strict=True)
        ]
    carries, width = np.array([(each.carries, each.width) for each in found], np.int64).reshape(-1, 2).T
    value = uses.used[slot]
    return Arguments(call, calls[call], position, slot, value, uses.values.kind[value] == Kind.POINTER, carries, width)


def formats_of(uses: Uses, calls: Words, entry: Entry) -> list[str | None]:
    """The format of each call, if it is a constant."""
    if not entry.format:
        return [None] * len(calls)
    given = uses.values.argument(calls, entry.format.position)
    places = uses.places(np.where(given == NONE, calls, given))
    return list(map(uses.code.string, np.where(places.is_moved, NONE, places.base).tolist()))


def sizes_of(values: Values, calls: Words, entry: Entry) -> Numbers:
    """The count of bytes that each call writes, or 0 if that is no constant."""
    factors = [values.integer(values.argument(calls, each.position)).clip(0, OPEN_ENDED) for each in entry.size]
    sizes: Numbers = np.minimum(np.prod(factors, axis=0), OPEN_ENDED)
    return sizes
