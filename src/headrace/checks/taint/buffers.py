"""How much room lies behind a pointer, which decides whether a copy of input can overflow it."""

from dataclasses import replace

import numpy as np

from headrace.analysis.pointers.solver import Solution
from headrace.checks.taint.expressions import Expressions
from headrace.checks.taint.formats import ENDLESS
from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, Kind, Op, Values
from headrace.llvm.uses import Uses
from headrace.memory.dependence.regions import Numbers, Regions
from headrace.memory.pointers.builder import Origin
from headrace.memory.pointers.lowering import Lowered
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import number_rows

_LIBRARY = 2
"""The C library's memory, among the objects that follow the functions."""
_MOST_BUFFERS = 16
"""A pointer to more objects than this is too vague to say that a copy goes to the one of a fixed size."""


def _within_members(values: Values) -> Values:
    """`client->input + used` stays in that member, as `&client->input[used]` does."""
    span, field, size = values.span.copy(), values.field.copy(), np.where(values.op == Op.ADDRESS, values.detail, 0)
    rows = where((values.op == Op.ADDRESS) & (values.detail == 0) & (values.number >= 0) & (values.stride <= 1))
    arrays = values.operand(rows, 0)
    is_inside = (size[arrays] > values.number[rows] + 1) & (field[arrays] != NONE) & (values.span[arrays] != OPEN_ENDED)
    rows, arrays = rows[is_inside], arrays[is_inside]
    span[rows] = np.where(span[rows] == UNBOUNDED, size[arrays] - 1, span[rows])
    field[rows] = field[arrays]
    return replace(values, span=span, field=field)


def regions_for_taint(uses: Uses, lowered: Lowered, solution: Solution) -> Regions:
    values = _within_members(uses.values)
    # The points-to analysis blurs the start of a long array of characters, and there a new string replaces the old.
    is_start = (values.op == Op.ADDRESS) & (values.detail != 0) & (values.stride == 1)
    exact = replace(values, stride=values.stride * ~is_start, span=values.span * ~is_start)
    regions = Regions(Uses(replace(uses.code, values=exact)), lowered, solution)
    # All of the library's memory is one object, so trimming an argument in place would taint `strerror`.
    regions.is_constant[len(uses.code.functions) + _LIBRARY] = True
    return regions


class Buffers:
    def __init__(self, regions: Regions, expressions: Expressions) -> None:
        self._regions, self._uses, self._expressions = regions, regions.uses, expressions
        self._is_malloc, self._is_calloc = expressions.calls_of("malloc"), expressions.calls_of("calloc")
        uses, values, lowered = regions.uses, regions.uses.values, regions.lowered
        is_computed = (values.function[uses.used] != NONE) & ~uses.is_first & (uses.user_op == Op.CALL)
        takes_value = mask_of(uses.user[is_computed], len(values))
        takes_number = mask_of(uses.user[values.kind[uses.used] == Kind.INTEGER], len(values))
        calls = values.having(Op.CALL)
        sized = calls[takes_value[calls] & (values.kind[calls] == Kind.POINTER)]
        # `new_session(socket)` takes a value too, but it does not hand one to its allocator.
        passes_size = ~uses.code.functions.is_defined | mask_of(values.function[sized], len(uses.code.functions))
        is_fitted = mask_of(
            sized[np.append(passes_size, True).take(uses.values.callee(sized), mode="clip")], len(values)
        )
        # `read_line()` takes no size, so it is the one that works it out.
        works_out = np.append(passes_size & uses.code.functions.is_defined, False)
        is_fitted[calls[~takes_number[calls] & works_out.take(uses.values.callee(calls), mode="clip")]] = True
        is_fitted |= (values.op == Op.LOCAL) & (values.number == 0)
        is_made = np.isin(lowered.object_origin, (Origin.HEAP, Origin.LOCAL))
        self._is_fitted = is_made & is_fitted.take(lowered.object_row, mode="clip")

    def is_fitted(self, pointers: Words) -> Mask:
        """Whether each points only to blocks whose size was computed at run time, and so presumably suffices."""
        sets = self._regions.addresses(pointers).sets
        count, fitted = self._regions.count(sets), self._regions.count(sets, self._is_fitted)
        is_fitted: Mask = (fitted > 0) & ((fitted == count) | (count > _MOST_BUFFERS))
        is_fitted &= self.room(pointers) == 0
        return is_fitted

    def room(self, pointers: Words) -> Numbers:
        """The bytes that certainly follow each pointer in its array, or 0 if that is unknown."""
        values, places = self._uses.values, self._uses.places(pointers)
        is_known = np.isin(values.op[places.base], (Op.LOCAL, Op.GLOBAL)) & (places.steps[1] == 0)
        is_known &= values.field[pointers] == NONE
        room = np.where(is_known, np.maximum(values.number[places.base] - places.steps[0], 0), 0)
        return np.where(sizes := self._array_sizes(pointers), sizes, room + self._block_sizes(pointers))

    def _block_sizes(self, pointers: Words) -> Numbers:
        """Of the block in each variable that is only ever assigned an allocation of a constant size, or 0."""
        uses, calls = self._uses, self._expressions.assigned(pointers)
        first, second = (uses.constant(uses.argument(calls, position)).clip(0, OPEN_ENDED) for position in (0, 1))
        return np.where(self._is_malloc[calls], first, np.minimum(first * second * self._is_calloc[calls], OPEN_ENDED))

    def _array_sizes(self, pointers: Words) -> Numbers:
        """Of the array that each pointer is the start of, or 0. One of a single element may be longer than it says."""
        values = self._uses.values
        sizes = values.detail[pointers].astype(np.int64)
        return np.where((values.op[pointers] == Op.ADDRESS) & (sizes > 1), sizes, 0)

    def longest(self, pointers: Words) -> Numbers:
        """The most characters that a string there can have."""
        regions = self._regions
        pointed, (sets,) = number_rows(regions.addresses(pointers).sets[None])
        longest, (owner, which) = np.zeros(len(sets), np.int64), regions.objects(sets)
        np.maximum.at(longest, which, np.where(regions.sizes[owner] > 0, regions.sizes[owner] - 1, ENDLESS))
        sizes = self._array_sizes(pointers)
        return np.where(sizes, sizes - 1, np.where(mask_of(which, len(sets)), longest, ENDLESS)[pointed])
