"""The sizes of the buffers that pointers lead to."""

import numpy as np

from headrace.checks.taint.expressions import Expressions
from headrace.checks.taint.ranges import NO_LIMIT
from headrace.llvm.code import OPEN_ENDED, Numbers
from headrace.memory.dependence.regions import Regions
from headrace.ops.arrays import NONE, Mask, Words, mask_of
from headrace.ops.relations import number_rows


class Buffers:
    def __init__(self, regions: Regions, expressions: Expressions) -> None:
        self._regions, self._uses, self._values = regions, regions.uses, regions.uses.values
        self._expressions = expressions
        self._is_malloc, self._is_calloc = expressions.calls_of("malloc"), expressions.calls_of("calloc")

    def room(self, pointers: Words) -> Numbers:
        """The bytes that certainly follow each pointer in its array, or 0 if that is unknown."""
        values, places = self._values, self._uses.places(pointers)
        size = values.variable_size(places.base)
        is_known = (size > 0) & (places.stride == 0) & (values.field[pointers] == NONE)
        in_variable, in_array = np.where(is_known, np.maximum(size - places.offset, 0), 0), self._array_sizes(pointers)
        return np.where(in_array, in_array, in_variable + self._block_sizes(pointers))

    def longest(self, pointers: Words) -> Numbers:
        """The most characters that a string at each pointer can have."""
        if not len(pointers):
            return np.empty(0, np.int64)
        regions = self._regions
        set_of, (sets,) = number_rows(regions.addresses(pointers).sets[None])
        longest, (owner, which) = np.zeros(len(sets), np.int64), regions.objects(sets)
        np.maximum.at(longest, which, np.where(regions.sizes[owner] > 0, regions.sizes[owner] - 1, NO_LIMIT))
        in_array = self._array_sizes(pointers)
        return np.where(in_array, in_array - 1, np.where(mask_of(which, len(sets)), longest, NO_LIMIT)[set_of])

    def is_constant(self, pointers: Words) -> Mask:
        """Whether each leads only to constants, as an entry of a table of string literals does."""
        sets = self._regions.addresses(pointers).sets
        count, constant = (
            self._regions.count(sets),
            self._regions.count(sets, self._regions.is_constant & self._regions.is_variable),
        )
        is_constant: Mask = (constant > 0) & (constant == count)
        return is_constant

    def _block_sizes(self, pointers: Words) -> Numbers:
        """The constant size of the `malloc` or `calloc` that is each pointer's only value, or 0."""
        values, calls = self._values, self._expressions.propagated(pointers)
        first, second = (values.integer(values.argument(calls, position)).clip(0, OPEN_ENDED) for position in (0, 1))
        return np.where(self._is_malloc[calls], first, np.minimum(first * second * self._is_calloc[calls], OPEN_ENDED))

    def _array_sizes(self, pointers: Words) -> Numbers:
        """The size of the array that each pointer starts, or 0. An array of one byte may be longer than declared."""
        sizes = self._values.decayed_size(pointers).astype(np.int64)
        return np.where(sizes > 1, sizes, 0)
