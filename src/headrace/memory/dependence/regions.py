"""Cuts objects into regions, the units of memory between which there are dependences.

A region is a range of bytes of one object, usually one member of a struct. The cuts are learnt from how the program
addresses the object, so they need no types. All elements of an array of structs share the regions of the first. An
array of characters is never cut, so a string lies in one region.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.pointers.solver import Solution
from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, GlobalFlag, Kind, Numbers, Op
from headrace.llvm.uses import Places, Uses
from headrace.memory.pointers.builder import Origin
from headrace.memory.pointers.lowering import Lowered
from headrace.ops.arrays import NONE, Integers, Mask, Words, lookup, ranges, where
from headrace.ops.relations import distinct, distinct_values, group, join, number_rows
from headrace.ops.tables import concatenated, rows_at

_MOST_LOCATIONS = 16
"""Only pointers to at most this many locations cut objects. One imprecise pointer would cut every object."""
_COPY_ROUNDS = 3
"""How many copies in a row may pass a cut on."""


@dataclass(frozen=True)
class AddressSets:
    """The addresses that each access may use: a points-to set, plus an offset, plus up to `span` bytes of indexing."""

    sets: Words
    offset: Numbers
    stride: Numbers
    """What the indexing moves in multiples of, or 0 if there is none."""
    span: Numbers
    is_direct: Mask
    """Whether the access names a variable, so that its offset is known even if the variable is collapsed."""

    @classmethod
    def concatenated(cls, parts: list["AddressSets"]) -> "AddressSets":
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def __getitem__(self, chosen: Integers | Mask) -> "AddressSets":
        return AddressSets(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def anywhere(self) -> "AddressSets":
        """Any offset in the same objects."""
        zeros = np.zeros_like(self.offset)
        return replace(self, offset=zeros, stride=zeros + 1, span=zeros + UNBOUNDED)

    def moved(self, offsets: Numbers | int) -> "AddressSets":
        return replace(self, offset=self.offset + offsets)


class Locations(NamedTuple):
    """The members of address sets."""

    address: Words
    """An index into the address sets."""
    object: Words
    offset: Numbers
    stride: Numbers
    span: Numbers


class Pieces(NamedTuple):
    copy: Words
    offset: Numbers
    size: Numbers


class Regions:
    """Regions are numbered in the order of their objects and offsets, so a new cut numbers them anew."""

    def __init__(self, uses: Uses, lowered: Lowered, solution: Solution) -> None:
        self.uses, self.lowered, self.solution = uses, lowered, solution
        values, origin, rows = uses.values, lowered.object_origin, lowered.object_row
        self._set_of = lookup(solution.sets, lowered.node_of, 0)

        self.is_variable: Mask = (origin == Origin.GLOBAL) | (origin == Origin.LOCAL)
        """For each object, as are the next four."""
        variables = where(self.is_variable)
        self.sizes = np.zeros(len(origin), np.int64)
        """In bytes, or 0 if that is unknown."""
        self.sizes[variables] = values.variable_size(rows[variables])
        self.is_constant = np.zeros(len(origin), np.bool_)
        self.is_constant[variables] = values.has_flag(rows[variables], GlobalFlag.CONSTANT)
        is_literal = self.is_constant & (lookup(values.name, rows, NONE) == NONE)
        self.has_regions: Mask = (origin != Origin.FUNCTION) & ~is_literal
        self.element_sizes = np.zeros(len(origin), np.int64)
        """Of an object that is used as an array of structs, and otherwise 0."""

        self._starts = _key(where(self.has_regions), 0)
        """For each region, its object and its first byte."""
        self._cut_at_members()
        self._cut_around_accesses()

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
        return lookup(self._set_of, rows, 0)

    def addresses(self, pointers: Words) -> AddressSets:
        places = self.uses.places(pointers)
        op = self.uses.values.op[places.base]
        is_direct = (op == Op.LOCAL) | (op == Op.GLOBAL)
        return AddressSets(self._set_of[places.base], places.offset, places.stride, places.span, is_direct)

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
        zeros = np.zeros(len(found), np.int64)
        return AddressSets(sets[found], zeros, zeros, zeros, np.zeros(len(found), np.bool_)), address

    def locations(self, addresses: AddressSets, *, most: int = NONE) -> Locations:
        """Those whose offset is known, of the sets with at most so many."""
        solution, found = self.solution, []
        is_small = solution.sizes(addresses.sets) <= most
        for is_chosen, is_wanted in (
            (addresses.is_direct, self.has_regions),
            (~addresses.is_direct, self.has_regions & ~solution.is_collapsed),
        ):
            chosen = where(is_chosen & is_small)
            which, (names,) = number_rows(addresses.sets[None, chosen])
            found.append(join(solution.locations_in(names, is_wanted), which, chosen))
        location, address = np.hstack(found)
        objects, offset, stride, span = solution.memory.describe(location)
        is_indexed = self.moves_within_element(objects, stride)
        places = Places(address, addresses.offset[address], addresses.stride[address], addresses.span[address])
        places = places.moved(offset.astype(np.int32), stride * is_indexed, span * is_indexed)
        return Locations(address, objects, places.offset, places.stride, places.span)

    def within_element(self, objects: Words, offsets: Integers) -> Numbers:
        """In an array of structs, the offsets from the start of an element. In any other object, the same offsets."""
        sizes = self.element_sizes[objects]
        return np.where(sizes > 0, offsets % np.maximum(sizes, 1), offsets)

    def moves_within_element(self, objects: Words, strides: Integers) -> Mask:
        """Whether indexing may change the region. Going from one element of an array of structs to another does not."""
        return np.not_equal(self.within_element(objects, strides), 0)

    def _cut(self, objects: Words, offsets: Numbers) -> None:
        offsets, sizes = self.within_element(objects, offsets), self.sizes[objects]
        is_inside = (offsets > 0) & ((offsets < sizes) | (sizes == 0))
        self._starts = distinct_values(np.concatenate([self._starts, _key(objects, offsets)[is_inside]]))

    def _cut_at_members(self) -> None:
        """Cuts wherever the program takes the address of a member."""
        values = self.uses.values
        rows = where((values.op == Op.ADDRESS) & (values.field != NONE))
        members = rows[values.field[rows] != values.field[values.address(rows)]]
        _, objects, offset, stride, span = self.locations(self.addresses(members), most=_MOST_LOCATIONS)
        # If a member repeats up to the end of its object, the object is an array of structs.
        ends = np.where(self.sizes[objects] > 0, self.sizes[objects], OPEN_ENDED)
        repeats = (stride > 0) & (span + stride >= ends)
        np.gcd.at(self.element_sizes, objects[repeats], stride[repeats])
        is_known = repeats | (stride == 0)
        self._cut(objects[is_known], offset[is_known])

    def _cut_around_accesses(self) -> None:
        """Cuts before and after each pointer, and each member wider than a character, that is loaded or stored."""
        uses, values = self.uses, self.uses.values
        rows = uses.user.compress(uses.is_access & ~uses.is_variable.take(uses.used))
        pointers, moved, is_store = values.address(rows), rows.copy(), values.op[rows] == Op.STORE
        moved[is_store] = values.stored(rows[is_store])
        is_member = (values.size[moved] > 1) & (values.field[pointers] != NONE)
        chosen = where(is_member | (values.kind[moved] == Kind.POINTER))
        found = self.locations(self.addresses(pointers[chosen]), most=_MOST_LOCATIONS)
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
        found = concatenated([self.locations(side, most=_MOST_LOCATIONS) for side in (targets, sources)])
        copy, objects, offset, _, _ = rows_at(found, ~self.moves_within_element(found.object, found.stride))
        offset = self.within_element(objects, offset)
        begin = _key(objects, np.maximum(offset, 0))
        for _ in range(_COPY_ROUNDS):
            # split(Copy, D) :- side(Copy, Object, Offset), cut(Object, Offset + D), 0 < D < size(Copy).
            # cut(Object, Offset + D) :- side(Copy, Object, Offset), split(Copy, D).
            region, side = ranges(self._starts.searchsorted(begin + 1), self._starts.searchsorted(begin + sizes[copy]))
            splits = distinct(np.stack([copy[side], (self._starts[region] - begin[side]).astype(np.uint32)]))
            distance, side = join(group(len(sizes), *splits), copy)
            self._cut(objects[side], offset[side] + distance)
        copy, start = distinct(np.hstack([splits, [every, np.zeros_like(every)]]))
        ends = np.where(np.diff(copy, append=NONE) != 0, sizes[copy], np.roll(start, -1))
        return Pieces(copy, start.astype(np.int64), ends - start)


def _key(objects: Words, offsets: ArrayLike) -> Numbers:
    """One number for an object and an offset, ordered as those are."""
    keys: Numbers = np.add(objects.astype(np.int64) << 32, offsets)
    return keys
