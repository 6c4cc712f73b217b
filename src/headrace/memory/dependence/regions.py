"""Cuts objects into regions, the units of memory between which there are dependences.

A region is a range of bytes of one object, usually one member of a struct. A struct is cut as its type says. Other cuts
are learnt from how the program addresses the object. All elements of an array of structs share the regions of the
first. An array of characters is never cut, so a string lies in one region.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.pointers.solution import Solution
from headrace.graphs.components import components_of
from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, GlobalFlag, Kind, Numbers, Op
from headrace.llvm.mangling import Language
from headrace.llvm.uses import Uses
from headrace.memory.dependence.addresses import Addresses, AddressSets, Locations
from headrace.memory.dependence.members import StructMembers
from headrace.memory.pointers.builder import Origin
from headrace.memory.pointers.lowering import Lowered
from headrace.memory.pointers.outside import outside_object
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, ranges, where
from headrace.ops.relations import distinct, distinct_values, group, join, number_rows
from headrace.ops.tables import concatenated, rows_at

_MOST_LOCATIONS = 16
"""Only pointers to at most this many locations teach cuts. One imprecise pointer would cut every object."""
_COPY_ROUNDS, _RUST_COPY_ROUNDS = 3, 24
"""How many copies in a row may pass a cut on."""


class Pieces(NamedTuple):
    copy: Words
    offset: Numbers
    size: Numbers


class Ranges(NamedTuple):
    """Bytes among the regions of an object."""

    begin: Numbers
    end: Numbers
    is_element: Mask
    """Whether they stand for those of any element of an array."""
    is_exact: Mask
    """Whether they are as many as were asked for."""


class Regions:
    """Regions are numbered in the order of their objects and offsets, so a new cut numbers them anew."""

    def __init__(self, uses: Uses, lowered: Lowered, solution: Solution) -> None:
        self.uses, self.lowered, self.places = uses, lowered, Addresses(uses.values, lowered, solution)
        self.solution = solution = self.places.solution
        values, origin, rows = uses.values, lowered.object_origin, lowered.object_row

        self.is_variable: Mask = (origin == Origin.GLOBAL) | (origin == Origin.LOCAL)
        """For each object, as are the next four."""
        variables = where(self.is_variable)
        self.sizes = np.zeros(len(origin), np.int64)
        """In bytes, or 0 if that is unknown."""
        self.sizes[variables] = values.variable_size(rows[variables])
        self.is_constant = np.zeros(len(origin), np.bool_)
        self.is_constant[variables] = values.has_flag(rows[variables], GlobalFlag.CONSTANT)
        self.is_constant[outside_object(uses.code, "virtual")] = True
        is_literal = self.is_constant & (lookup(values.name, rows, NONE) == NONE)
        self.has_regions: Mask = (origin != Origin.FUNCTION) & ~is_literal & solution.is_used
        self._element_sizes = np.zeros(len(origin), np.int64)
        """Of an object that is used as an array of structs, and otherwise 0."""

        structs = where(self.has_regions & (solution.memory.sizes != 0) & ~solution.is_collapsed)
        structs = structs[solution.memory.transit_of(structs) != structs]
        types = solution.memory.types[structs]
        self.members = StructMembers(lowered.layouts)
        self._arrays = self.members.arrays_of_structs(distinct_values(types))
        self._starts = _key(where(self.has_regions), 0)
        """For each region, its object and its first byte."""
        self._cut_at_members()
        offsets, objects = join(self.members.bounds(distinct_values(types)), types, structs)
        self._cut(objects, offsets.astype(np.int64))
        self._cut_around_accesses()

    @cached_property
    def is_single(self) -> Mask:
        """For each object, whether one run of its function makes at most one. A constructor may make several."""
        values, (sources, targets), lowered = self.uses.values, self.uses.code.block_edges, self.lowered
        component, count = components_of(group(int(self.uses.code.functions.block_starts[-1]), sources, targets))
        is_looping = mask_of(component[sources[component[sources] == component[targets]]], count)[component]
        is_once = ~lookup(is_looping, lookup(values.block, lowered.object_row, NONE), True)
        is_once &= lookup(values.function, lowered.object_row, NONE) == lowered.object_function
        is_single: Mask = self.is_variable | is_once & (lowered.object_origin == Origin.HEAP)
        return is_single

    @property
    def object_of(self) -> Words:
        return (self._starts >> 32).astype(np.uint32)

    def extents(self) -> tuple[Numbers, Numbers]:
        """For each region, its first byte and the byte after its last."""
        starts, objects = self._starts & NONE, self.object_of
        object_ends = np.where(self.sizes > 0, self.sizes, NONE)
        return starts, np.where(np.diff(objects, append=NONE) != 0, object_ends[objects], np.roll(starts, -1))

    def overlapping(self, objects: Words, begin: ArrayLike, end: ArrayLike) -> tuple[Words, Words]:
        """The regions that each range of bytes overlaps, and the index of the range."""
        first = self._starts.searchsorted(_key(objects, begin), "right") - 1
        return ranges(first, self._starts.searchsorted(_key(objects, end)), "pairs of an access and a region")

    def set_of(self, rows: Words) -> Words:
        """The points-to set of each value. That of `NONE` is empty."""
        return lookup(self.places.set_of, rows, 0)

    def addresses(self, pointers: Words) -> AddressSets:
        return self.places.of(pointers)

    def objects(self, sets: Words) -> Words:
        """The objects of each set, and the index of the set."""
        which, (names,) = number_rows(sets[None])
        return join(self.solution.objects(names, np.ones_like(self.has_regions)), which)

    def count(self, sets: Words, is_wanted: Mask | None = None) -> Words:
        """How many objects, or how many of the wanted ones, each set has."""
        which, (names,) = number_rows(sets[None])
        is_wanted = np.ones_like(self.has_regions) if is_wanted is None else is_wanted
        return self.solution.objects(names, is_wanted).counts[which]

    @cached_property
    def _contents(self) -> tuple[Words, Words]:
        """The distinct sets that objects hold, and each object's index among them, or `NONE` if it holds no pointer."""
        index, (sets,) = number_rows(self.solution.contents[None])
        return sets, np.where(self.solution.contents == 0, np.uint32(NONE), index)

    def dereference(self, addresses: AddressSets) -> tuple[AddressSets, Words]:
        """What any pointer in the addressed objects points to, and the index of the address that leads there."""
        which, (names,) = number_rows(addresses.sets[None])
        sets, index_of = self._contents
        found, address = join(self.solution.images(names, index_of), which)
        pointer, depth = addresses.pointer[address], addresses.depth[address] + np.uint32(1)
        return replace(AddressSets.of(sets[found]), pointer=pointer, depth=depth), address

    def ranges(self, found: Locations, sizes: ArrayLike) -> Ranges:
        """What an access of that many bytes may touch from each location."""
        _, objects, offset, stride, span = found
        memory = self.solution.memory
        # An access in an array that is a member stays there, however long it may be.
        is_confined = (memory.sizes[objects] != 0) & (stride != 0) & (span != UNBOUNDED)
        sizes = np.where(is_confined & ((stride == 1) | np.greater_equal(sizes, OPEN_ENDED)), stride, sizes)
        is_tail = is_confined & (span == OPEN_ENDED) & (stride != memory.sizes[objects])
        # In an array of structs, that may also be the last member of a later element.
        in_element = offset % np.maximum(self._element_sizes[objects], 1)
        offset = np.where(is_tail & (in_element != 0), in_element, offset)
        is_element, is_exact, end = (
            np.zeros(len(objects), np.bool_),
            np.ones(len(objects), np.bool_),
            offset + span + sizes,
        )
        for is_member in (False, True):
            first, size = (
                self._array_around(objects, offset) if is_member else (0, self._element_sizes[objects] * ~is_tail)
            )
            is_inside, step = size > 0, np.maximum(size, 1)
            span = span * ~(is_inside & (stride % step == 0))
            offset = np.where(is_inside, first + (offset - first) % step, offset)
            wraps = is_inside & (offset + span + sizes > first + size)
            end = np.where(is_inside & ~wraps, offset + span + sizes, end)
            end = np.where(wraps, np.maximum(end, first + size), end)
            offset, sizes = np.where(wraps, first, offset), np.where(wraps, end - first, sizes)
            span = np.where(wraps & (span != UNBOUNDED), 0, span)
            is_element, is_exact = is_element | is_inside, is_exact & ~wraps
        # An index that may be negative can reach every region.
        begin, end = (
            np.where(span == UNBOUNDED, 0, np.maximum(offset, 0)),
            np.where(span == UNBOUNDED, NONE, end.clip(1, NONE)),
        )
        return Ranges(begin, end, is_element, is_exact & (span == 0))

    def _array_around(self, objects: Words, offsets: Numbers) -> tuple[Numbers, Numbers]:
        """The start and the element size of the member that is an array of structs, or a size of 0."""
        types, arrays = self.solution.memory.types[objects], self._arrays
        row = (_key(arrays.struct, arrays.start).searchsorted(_key(types, offsets.clip(0, NONE)), "right") - 1).astype(
            np.uint32
        )
        is_inside = (lookup(arrays.struct, row, NONE) == types) & (offsets < lookup(arrays.end, row, 0))
        return lookup(arrays.start, row, 0).astype(np.int64), lookup(arrays.element_size, row, 0).astype(
            np.int64
        ) * is_inside

    def _precise(self, addresses: AddressSets, is_trusted: Mask | bool = False) -> Locations:
        """The locations whose offset is known, of the sets that are small or trusted."""
        object_of, found = self.solution.memory.object_of, []
        is_small = (self.solution.sizes(addresses.sets) <= _MOST_LOCATIONS) | is_trusted
        for is_chosen, is_wanted in (
            (addresses.is_direct, self.has_regions),
            (~addresses.is_direct, self.has_regions & ~self.solution.is_collapsed),
        ):
            found.append(self.places.locations(addresses, where(is_chosen & is_small), is_wanted[object_of]))
        return concatenated(found)

    def _cut(self, objects: Words, offsets: Numbers) -> None:
        zeros, sizes = np.zeros_like(offsets), self.sizes[objects]
        is_end = (offsets == self.solution.memory.sizes[objects]) & (offsets > 0)
        offsets = np.where(is_end, offsets, self.ranges(Locations(objects, objects, offsets, zeros, zeros), 0).begin)
        is_inside = (offsets > 0) & ((offsets < sizes) | (sizes == 0))
        self._starts = distinct_values(np.concatenate([self._starts, _key(objects, offsets)[is_inside]]))

    def _cut_at_members(self) -> None:
        """Finds the arrays of structs, and cuts wherever the program takes the address of a member."""
        values, struct_sizes = self.uses.values, self.solution.memory.sizes
        rows = where((values.op == Op.ADDRESS) & (values.field != NONE))
        members = self.addresses(rows[values.field[rows] != values.field[values.address(rows)]])
        indexed = members[members.is_typed & (members.span == UNBOUNDED)]
        sets, strides = distinct(np.stack([indexed.sets, indexed.stride.astype(np.uint32)]))
        objects, which = self.objects(sets)
        located = self.places.located
        objects, strides = np.append(objects, located.owner), np.append(strides[which], located.stride)
        is_array = mask_of(objects[(strides == struct_sizes[objects]) & (strides > 1)], len(struct_sizes))

        _, objects, offset, stride, span = self._precise(members)
        # If a member repeats up to the end of its object, the object is an array of structs.
        ends = np.where(self.sizes[objects] > 0, self.sizes[objects], OPEN_ENDED)
        repeats = (stride > 0) & (span + stride >= ends)
        is_learnt = repeats & ((struct_sizes[objects] == 0) | (stride == struct_sizes[objects]))
        np.gcd.at(self._element_sizes, objects[is_learnt], stride[is_learnt])
        self._element_sizes[is_array] = struct_sizes[is_array]
        arrays = where((self._element_sizes != 0) & (struct_sizes != 0))
        self._element_sizes[arrays[self.members.is_open(self.solution.memory.types[arrays])]] = 0
        is_known = is_learnt | (stride == 0)
        self._cut(objects[is_known], offset[is_known])

    def _cut_around_accesses(self) -> None:
        """Cuts before and after each scalar wider than a character that is loaded or stored at a constant offset."""
        uses, values = self.uses, self.uses.values
        rows = uses.user.compress(uses.is_access & ~uses.is_variable.take(uses.used))
        pointers, moved, is_store = values.address(rows), rows.copy(), values.op[rows] == Op.STORE
        moved[is_store] = values.stored(rows[is_store])
        chosen = where((values.size[moved] > 1) | (values.kind[moved] == Kind.POINTER))
        found = self._precise(self.addresses(pointers[chosen]))
        found = rows_at(found, found.stride == 0)
        self._cut(found.object, found.offset)
        self._cut(found.object, found.offset + values.size[moved[chosen[found.address]]])

    def split_copies(self, targets: AddressSets, sources: AddressSets, sizes: Numbers) -> Pieces:
        """Splits each copy of that many bytes wherever its target or its source is cut.

        Both sides gain those cuts, so that members stay apart on their way through a temporary.
        """
        every = np.arange(len(sizes), dtype=np.uint32)
        if not len(every):
            return Pieces(every, sizes, sizes)
        found = concatenated([self._precise(side, side.is_typed) for side in (targets, sources)])
        offset, _, _, is_exact = self.ranges(found, 0)
        copy, objects, offset = found.address[is_exact], found.object[is_exact], offset[is_exact]
        begin, is_uncut = _key(objects, offset), self.solution.memory.sizes[objects] == 0
        # Rust moves every member by a copy, so that nothing else shows where one ends.
        is_rust = self.uses.code.functions.language == Language.RUST
        is_moved = lookup(is_rust, self.lowered.object_function[objects], False)
        is_moved &= (offset | sizes[copy]) % self.uses.code.pointer_size == 0
        self._cut(np.tile(objects[is_moved], 2), np.append(offset[is_moved], (offset + sizes[copy])[is_moved]))
        for _ in range(_RUST_COPY_ROUNDS if is_moved.any() else _COPY_ROUNDS):
            count = len(self._starts)
            # split(Copy, D) :- side(Copy, Object, Offset), cut(Object, Offset + D), 0 < D < size(Copy).
            # cut(Object, Offset + D) :- side(Copy, Object, Offset), split(Copy, D), !struct(Object).
            region, side = ranges(self._starts.searchsorted(begin + 1), self._starts.searchsorted(begin + sizes[copy]))
            splits = distinct(np.stack([copy[side], (self._starts[region] - begin[side]).astype(np.uint32)]))
            distance, side = join(group(len(sizes), *splits), copy[is_uncut], where(is_uncut))
            self._cut(objects[side], offset[side] + distance)
            if len(self._starts) == count:
                break
        copy, start = distinct(np.hstack([splits, [every, np.zeros_like(every)]]))
        ends = np.where(np.diff(copy, append=NONE) != 0, sizes[copy], np.roll(start, -1))
        return Pieces(copy, start.astype(np.int64), ends - start)


def _key(objects: Words, offsets: ArrayLike) -> Numbers:
    """One number for an object and an offset, ordered as those are."""
    keys: Numbers = np.add(objects.astype(np.int64) << 32, offsets)
    return keys
