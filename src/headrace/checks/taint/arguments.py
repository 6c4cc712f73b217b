"""The arguments that an entry picks at its calls."""

from typing import NamedTuple

import numpy as np

from headrace.checks.taint.formats import UNKNOWN, UNUSED, conversions, lengths
from headrace.checks.taint.rules import Entry, Role, Selector
from headrace.llvm.code import OPEN_ENDED, Kind, Numbers, Values
from headrace.llvm.uses import Uses
from headrace.memory.dependence.statements import CallArguments, arguments_of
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
    if entry and entry.is_built_in and selector.is_onward and not entry.format:
        is_picked &= ~_follows_null(uses, every)
    call, position, slot = rows_at(every, is_picked)
    found = [UNKNOWN] * len(slot)
    if entry and entry.format and selector.is_onward:
        takes_lengths = entry.role is Role.SINK and entry.is_number and entry.into
        parse = lengths if takes_lengths else conversions
        formats = [None if text is None else parse(text, entry.dialect) for text in formats_of(uses, calls, entry)]
        # With a format that is not known, the rule for its text already reports the call.
        formats = [known or {} for known in formats] if takes_lengths else formats
        first = entry.format.position + 1
        found = [
            UNKNOWN if (known := formats[index]) is None or at < first else known.get(at - first, UNUSED)
            for index, at in zip(call.tolist(), position.tolist(), strict=True)
        ]
    carries, width = np.array([(each.carries, each.width) for each in found], np.int64).reshape(-1, 2).T
    value = uses.used[slot]
    return Arguments(call, calls[call], position, slot, value, uses.values.kind[value] == Kind.POINTER, carries, width)


def _follows_null(uses: Uses, given: CallArguments) -> Mask:
    """A null pointer ends the list of `execle`, and the environment comes after it."""
    is_null = uses.values.integer(uses.used[given.slot], default=1) == 0
    first_null = np.full(given.call.max(initial=0) + 1, NONE, np.uint32)
    np.minimum.at(first_null, given.call[is_null], given.position[is_null])
    return np.greater(given.position, first_null[given.call])


def formats_of(uses: Uses, calls: Words, entry: Entry) -> list[str | None]:
    """The format of each call, if it is a constant."""
    return constant_strings(uses, calls, entry.format.position) if entry.format else [None] * len(calls)


def constant_strings(uses: Uses, calls: Words, position: int) -> list[str | None]:
    """Each call's argument at that position, if it is a constant string."""
    given = uses.values.argument(calls, position)
    places = uses.places(np.where(given == NONE, calls, given))
    return list(map(uses.code.string, np.where(places.is_moved, NONE, places.base).tolist()))


def sizes_of(values: Values, calls: Words, entry: Entry) -> Numbers:
    """The count of bytes that each call writes, or 0 if that is no constant."""
    factors = [values.integer(values.argument(calls, each.position)).clip(0, OPEN_ENDED) for each in entry.size]
    sizes: Numbers = np.minimum(np.prod(factors, axis=0), OPEN_ENDED)
    return sizes
