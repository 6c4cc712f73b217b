"""Decides which arguments of a copy may overflow its buffer."""

import numpy as np

from headrace.checks.taint.arguments import Arguments, formats_of, pick
from headrace.checks.taint.buffers import Buffers
from headrace.checks.taint.expressions import MAX_DEPTH, Expressions
from headrace.checks.taint.formats import Carries, fixed_length
from headrace.checks.taint.ranges import NO_LIMIT, OPERATIONS, SOME_LIMIT, result_limits
from headrace.checks.taint.rules import INPUT, Entry, Selector
from headrace.llvm.code import Numbers, Op
from headrace.llvm.opcodes import Binary, Cast
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.tables import rows_at

ENOUGH = NONE
"""As the room of a call: none of its buffers can overflow."""


class Overflows:
    def __init__(self, expressions: Expressions, buffers: Buffers, tested_lengths: Numbers) -> None:
        """`tested_lengths` has, for each operand, the limit that the function's tests put on the string."""
        self._uses, self._values, self._expressions = expressions.uses, expressions.values, expressions
        self._buffers, self._tested_lengths = buffers, tested_lengths

    def room(self, calls: Words, entry: Entry) -> Numbers:
        """For each call of a sink, the bytes in the smallest buffer that it may overflow, or 0 if that is unknown."""
        if not entry.into:
            return np.zeros(len(calls), np.int64)
        targets = pick(self._uses, calls, entry.into, entry)
        room, smallest = self._buffers.room(targets.value), np.full(len(calls), ENOUGH, np.int64)
        may_overflow = (targets.width == NO_LIMIT) | (room > 0) & (targets.width >= room)
        # A buffer that input is read into was allocated before the length of that input was known.
        if INPUT not in entry.inputs and len(unknown := where(room == 0)):
            may_overflow[unknown] &= ~self._buffers.is_sized_at_run_time(targets.value[unknown])
        np.minimum.at(smallest, targets.call[may_overflow], room[may_overflow])
        return smallest

    def dangerous(self, calls: Words, entry: Entry, selector: Selector, room: Numbers) -> Arguments:
        """The selected arguments of a sink, without those that are known to fit the room of their call."""
        given = pick(self._uses, calls, selector, entry)
        if not entry.into:
            return given
        given = rows_at(given, self._may_be_too_long(calls, entry, selector, given, room[given.call]))
        if not entry.is_number or len(entry.inputs) > 1:
            return given
        fits = self._limits(given.value) <= room[given.call]
        fits |= self._is_room_left(given.value, self._values.argument(given.row, entry.into.position))
        return rows_at(given, ~fits)

    def _may_be_too_long(self, calls: Words, entry: Entry, selector: Selector, given: Arguments, room: Numbers) -> Mask:
        is_text = given.is_pointer & (not selector.is_behind)
        tested = np.where(is_text, self._tested_lengths[given.slot], NO_LIMIT)
        longest, is_untested = np.minimum(given.width, tested), tested == NO_LIMIT
        longest[is_text] = np.minimum(longest[is_text], self._buffers.longest(given.value[is_text]))
        # A test of one string's length may already count the others, so only the sizes of untested arrays add up.
        is_array = is_text & is_untested & (longest < SOME_LIMIT) & (given.carries >= Carries.ESCAPED)
        if entry.format:
            is_array &= given.position != entry.format.position
        arrays = np.bincount(given.call, longest * is_array, len(calls))
        fixed = np.array([fixed_length(text or "", entry.dialect) for text in formats_of(self._uses, calls, entry)])
        written = np.where(is_array, arrays[given.call], longest) + fixed[given.call]
        is_too_long = np.where(room > 0, written >= room, is_untested & (given.width == NO_LIMIT))
        may_be_too_long: Mask = (room != ENOUGH) & (longest > 0) & is_too_long
        return may_be_too_long

    def _limits(self, rows: Words, depth: int = MAX_DEPTH) -> Numbers:
        """The limit that each length has by the way it is computed, as in `count & 63`."""
        if not depth or not len(rows):
            return np.full(len(rows), NO_LIMIT)
        values, rows = self._values, self._expressions.propagated(rows)
        constant, lengths = values.integer(rows, default=-1), where(self._expressions.is_length[rows])
        limits = np.where(constant >= 0, constant, NO_LIMIT)
        limits[lengths] = self._buffers.longest(values.argument(rows[lengths], 0))

        # A number that is truncated to a `char` or a `short` may become negative, so it has no limit.
        casts = where((values.op[rows] == Op.CAST) & (values.size[rows] >= 4))
        inner = values.operand(rows[casts], 0)
        is_narrow = (values.cast(rows[casts]) == Cast.ZEXT) & (values.size[inner] <= 2)
        widest = np.where(is_narrow, np.where(values.size[inner] == 1, 0xFF, 0xFFFF), NO_LIMIT)
        limits[casts] = np.minimum(self._limits(inner, depth - 1), widest)

        binaries = where(np.isin(values.operator(rows), list(OPERATIONS)))
        sides = (self._limits(values.operand(rows[binaries], side), depth - 1) for side in (0, 1))
        limits[binaries] = result_limits(values.operator(rows[binaries]), *sides)
        return limits

    def _is_room_left(self, lengths: Words, buffers: Words) -> Mask:
        """As in `strncat(line, text, sizeof line - strlen(line) - 1)`, or the same size for `line + strlen(line)`."""
        values, expressions = self._values, self._expressions
        rows, spare = self._plain(lengths), np.zeros(len(lengths), np.int64)
        is_difference = values.operator(rows) == Binary.SUB
        spare[is_difference] = values.integer(values.operand(rows[is_difference], 1))
        rows[spare > 0] = values.operand(rows[spare > 0], 0)

        is_left: Mask = (values.operator(rows) == Binary.SUB) & (buffers != NONE)
        chosen = where(is_left)
        rows, buffers, spare = rows[chosen], buffers[chosen], spare[chosen]
        size, used = values.integer(values.operand(rows, 0)), expressions.names(self._plain(values.operand(rows, 1)))
        index = expressions.index[buffers]
        is_at_end = index != NONE
        buffers[is_at_end] = values.operand(buffers[is_at_end], 0)
        is_own_length = used == expressions.length_names(buffers)
        is_own_length[is_at_end] &= expressions.names(self._plain(index[is_at_end])) == used[is_at_end]
        # `strncat` writes a terminator beyond its limit.
        needed, room = size - spare + ~is_at_end, self._buffers.room(buffers)
        is_left[chosen] = is_own_length & (size > 0) & ((needed <= room) | (room == 0))
        return is_left

    def _plain(self, rows: Words) -> Words:
        expressions = self._expressions
        return expressions.without_cast(expressions.propagated(expressions.without_cast(rows)))
