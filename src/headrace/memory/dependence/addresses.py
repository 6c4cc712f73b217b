"""Where each access of memory may be: a points-to set, and a step from its locations."""

from dataclasses import dataclass, fields, replace
from enum import IntFlag
from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.constraints import FIRST_STRUCT
from headrace.analysis.pointers.locations import CONVERTED, MEMBER, OPAQUE, PLAIN
from headrace.analysis.pointers.solution import Solution
from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, Kind, Numbers, Op, Values
from headrace.llvm.source_types import VOID
from headrace.llvm.uses import Places, at
from headrace.memory.pointers.lowering import Lowered
from headrace.ops.arrays import NONE, Integers, Mask, Words, lookup, where
from headrace.ops.relations import join, number_rows


class Sight(IntFlag):
    """What lets an access of bytes touch a struct with pointers that lies over them. No text makes a pointer."""

    BLOCK = 1
    """It copies or fills a number of bytes."""
    UNTYPED = 2
    """Its pointer was a `void *` in the same function, so it reaches what a guess takes that memory to be."""
    WORD = 4
    """It moves a whole word through a pointer that is declared to lead to bytes."""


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
    is_typed: Mask
    """Whether its pointer is used as a struct."""
    member: Words
    """The source's type of the member that it may reach by its offset through an opaque pointer, or `VOID`."""
    sight: Words
    """A `Sight`."""
    pointer: Words
    """The value that gives the address, or `NONE`."""
    depth: Words
    """How many pointers are loaded on the way from that value."""
    struct: Words
    """The solver's number for the struct that it is meant to access, or 0."""
    is_string: Mask
    """Whether it goes on to a terminator, past the cuts that a header or a copy has made in a buffer."""

    @classmethod
    def of(cls, sets: Words) -> "AddressSets":
        zeros, is_any = np.zeros(len(sets), np.int64), np.zeros(len(sets), np.bool_)
        return cls(
            sets,
            zeros,
            zeros,
            zeros,
            is_any,
            is_any,
            np.zeros_like(sets),
            np.full_like(sets, Sight.UNTYPED),
            np.full_like(sets, NONE),
            np.zeros_like(sets),
            np.zeros_like(sets),
            is_any,
        )

    @classmethod
    def concatenated(cls, parts: list["AddressSets"]) -> "AddressSets":
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def __getitem__(self, chosen: Integers | Mask) -> "AddressSets":
        return AddressSets(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def anywhere(self) -> "AddressSets":
        """Any offset in the same objects."""
        zeros = np.zeros_like(self.offset)
        return replace(self, offset=zeros, stride=zeros + 1, span=zeros + UNBOUNDED)

    def as_strings(self) -> "AddressSets":
        return replace(self, is_string=np.ones_like(self.is_string))

    def moved(self, offsets: Numbers | int) -> "AddressSets":
        return replace(self, offset=self.offset + offsets)

    def columns(self) -> list[Integers]:
        """Those that decide what is accessed."""
        return [getattr(self, column.name) for column in fields(self) if column.name not in ("pointer", "depth")]


class Locations(NamedTuple):
    """The members of address sets."""

    address: Words
    """An index into the address sets."""
    object: Words
    offset: Numbers
    stride: Numbers
    span: Numbers


class Addresses:
    """Sets are named in `solution`, which extends the program's own."""

    def __init__(self, values: Values, lowered: Lowered, solution: Solution) -> None:
        self._values, self._lowered = values, lowered
        self._is_pointer = lowered.addressing.conversions.is_pointer
        # A pointer to a struct may lead to objects that share only their first members with it.
        pointers = where((values.kind == Kind.POINTER) & (values.op != Op.LOCAL) & (values.op != Op.GLOBAL))
        places = lowered.addressing.folded(at(pointers))
        sets = lookup(solution.sets, lowered.node_of[places.base], 0)
        is_used = sets != 0
        pointers, places, sets = pointers[is_used], places[is_used], sets[is_used]
        structs = lowered.struct_of[places.base]
        last = np.where(values.op[pointers] == Op.ADDRESS, places.offset, lowered.layouts.sizes[structs] - 1)
        members = np.where(structs >= FIRST_STRUCT, last.clip(0), 0).astype(np.uint32)
        self.solution, viewed = solution.viewed(sets, structs, members)
        self.set_of = lookup(self.solution.sets, lowered.node_of, 0)
        """For each node of the constraints."""
        self._used = self.set_of[: len(values)].copy()
        self._used[pointers] = viewed

        memory = self.solution.memory
        self.located = memory.describe(np.arange(memory.count, dtype=np.uint32))
        """Every location."""
        self.is_accessible: Mask = self.located.role != OPAQUE

    def set_of_node(self, nodes: Words) -> Words:
        """These are the solver's, as a clone has no value."""
        return lookup(self.solution.sets, nodes, 0)

    def of(self, pointers: Words) -> AddressSets:
        places = self._lowered.addressing.folded(at(pointers))
        op = self._values.op[places.base]
        is_direct, is_typed = (op == Op.LOCAL) | (op == Op.GLOBAL), self._lowered.struct_of[places.base] >= FIRST_STRUCT
        # A struct that is indexed by anything but its own size is used as an array of scalars.
        size = self._lowered.layouts.sizes[self._lowered.struct_of[places.base]]
        is_typed &= (places.span != UNBOUNDED) | (places.stride % np.maximum(size, 1) == 0)
        addressing = self._lowered.addressing
        member = np.where(addressing.is_by_offset[places.base], addressing.type[places.base], np.uint32(VOID))
        sight = np.where(addressing.is_from_void[places.base] & ~is_typed, Sight.UNTYPED, 0).astype(np.uint32)
        sight[addressing.is_word_in_bytes[pointers]] = Sight.WORD
        kinds = (
            is_direct,
            is_typed,
            member,
            sight,
            pointers,
            np.zeros_like(pointers),
            self._lowered.struct_of[places.base] * is_typed,
            np.zeros_like(is_typed),
        )
        return AddressSets(self._used[pointers], places.offset, places.stride, places.span, *kinds)

    def rest_of_struct(self, pointers: Words) -> Numbers:
        """The bytes from each member that is no array to the end of the struct that it is in, or `OPEN_ENDED`."""
        places, values = self._lowered.addressing.folded(at(pointers)), self._values
        rest = self._lowered.layouts.sizes[self._lowered.struct_of[places.base]] - places.offset
        is_member = (places.offset > 0) & ~places.stride.astype(np.bool_) & (values.element_size[pointers] == 0)
        return np.where(is_member & (rest > 0) & (values.room[pointers] > 0), rest, OPEN_ENDED)

    def locations(self, addresses: AddressSets, chosen: Words, is_wanted: Mask) -> Locations:
        """Where the chosen addresses lead from the wanted locations of their sets."""
        which, (names,) = number_rows(addresses.sets[None, chosen])
        location, address = join(self.solution.locations(names, is_wanted & self.is_accessible), which, chosen)
        # A pointer that is moved at an offset in bytes is in a member of its own type, which `footprints` finds.
        is_named = self._is_pointer[addresses.member[address]] & (self.located.role[location] == CONVERTED)
        # And a number is in no array of pointers.
        is_number = (addresses.member[address] != VOID) & ~self._is_pointer[addresses.member[address]]
        is_named |= is_number & self.solution.memory.holds_pointers[self.located.owner[location]]
        location, address = location[~is_named], address[~is_named]
        objects, offset, stride, span, role = (column[location] for column in self.located)
        size, offset = self.solution.memory.sizes[objects], offset.view(np.int32)
        step = Places(address, addresses.offset[address], addresses.stride[address], addresses.span[address])

        # Indexing stays in an array, in a member, and in a struct that lies inside another.
        is_in_array, is_indexed = (stride != 0) & (span != UNBOUNDED), step.span >= OPEN_ENDED
        is_inside = (
            addresses.is_typed[address] & (role == PLAIN) & (step.stride > 1) & (step.stride < size) & (offset < size)
        )
        stays = (stride == 0) & (step.span == UNBOUNDED) & ((role == MEMBER) | is_inside)
        step.stride[stays] = step.span[stays] = 0
        step.offset[is_in_array & (step.offset % np.maximum(stride, 1) == 0)] = 0
        is_text = (size != 0) & (step.stride == 1) & (step.span < stride)
        places = step.moved(offset, stride * ~is_text, span * ~is_text)
        is_kept = is_in_array & (is_indexed | (stride == 1))
        places.span[is_kept] = np.minimum(span.astype(np.int64) + stride - places.stride, OPEN_ENDED)[is_kept]
        return Locations(address, objects, places.offset, places.stride, places.span)
