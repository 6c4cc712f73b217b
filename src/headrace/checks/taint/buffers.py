"""The sizes of the buffers that pointers lead to."""

from functools import cached_property

import numpy as np

from headrace.checks.taint.expressions import Expressions
from headrace.checks.taint.ranges import NO_LIMIT
from headrace.llvm.code import OPEN_ENDED, Kind, Numbers, Op
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.statements import arguments_of
from headrace.memory.pointers.builder import Origin
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of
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

    def is_sized_at_run_time(self, pointers: Words) -> Mask:
        """Whether each leads only to blocks whose size the program computed. Those are assumed to be large enough."""
        sets = self._regions.addresses(pointers).sets
        count, sized = self._regions.count(sets), self._regions.count(sets, self._has_computed_size)
        is_sized: Mask = (sized > 0) & (sized == count)
        return is_sized

    @cached_property
    def _has_computed_size(self) -> Mask:
        """For each object. The first rule leaves out `new_session(socket)`, whose allocator gets a constant.

        sized(call) :- may_allocate(call), callee(call, f), (!defined(f) ; allocates(f)).
        sized(call) :- !takes_integer(call), callee(call, f), allocates(f).  // as `read_line()`
        allocates(f) :- may_allocate(call), function(call, f).
        may_allocate(call) :- returns_pointer(call), argument(call, value), !constant(value).
        """
        values, lowered, is_defined = self._values, self._regions.lowered, self._uses.code.functions.is_defined
        calls = values.having(Op.CALL)
        arguments, callees = arguments_of(values, calls), values.callee(calls)
        given = self._uses.used[arguments.slot]
        takes_integer = mask_of(arguments.call[values.kind[given] == Kind.INTEGER], len(calls))
        may_allocate = mask_of(arguments.call[values.function[given] != NONE], len(calls))
        may_allocate &= values.kind[calls] == Kind.POINTER
        allocates = mask_of(values.function[calls[may_allocate]], len(is_defined))
        is_sized = (values.op == Op.LOCAL) & (values.variable_size() == 0)
        is_sized[calls] = may_allocate & lookup(allocates | ~is_defined, callees, True)
        is_sized[calls] |= ~takes_integer & lookup(allocates, callees, False)
        is_sized[calls] |= (values.kind[calls] != Kind.POINTER) & lookup(allocates | is_defined, callees, False)
        is_allocated = np.isin(lowered.object_origin, (Origin.HEAP, Origin.LOCAL))
        has_computed_size: Mask = is_allocated & lookup(is_sized, lowered.object_row, False)
        return has_computed_size

    def _block_sizes(self, pointers: Words) -> Numbers:
        """The constant size of the `malloc` or `calloc` that is each pointer's only value, or 0."""
        values, calls = self._values, self._expressions.propagated(pointers)
        first, second = (values.integer(values.argument(calls, position)).clip(0, OPEN_ENDED) for position in (0, 1))
        return np.where(self._is_malloc[calls], first, np.minimum(first * second * self._is_calloc[calls], OPEN_ENDED))

    def _array_sizes(self, pointers: Words) -> Numbers:
        """The size of the array that each pointer starts, or 0. An array of one byte may be longer than declared."""
        sizes = self._values.decayed_size(pointers).astype(np.int64)
        return np.where(sizes > 1, sizes, 0)
