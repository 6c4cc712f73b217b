"""Collects constraints in tables. Node `v` is value `v` of the program, and further nodes follow."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.pointers.constraints import COLLAPSED, NARROWS, OF_COPY, UNTYPED, Access, Accesses
from headrace.llvm.code import OPEN_ENDED, Kind, Numbers, Op
from headrace.llvm.uses import Places, Uses, at
from headrace.memory.holdings.slots import NOTHING, Slots
from headrace.memory.pointers.addressing import Addressing
from headrace.memory.pointers.tracked import tracked_values
from headrace.memory.pointers.value_flow import ValueFlow
from headrace.ops.arrays import NONE, Mask, Words, lookup, owners, starts_of, where
from headrace.ops.tables import Table

_LONGEST_PERIOD, _LONGEST_UNTYPED_PERIOD = 64, 320
"""In words. C++ and Rust move large structs, whose members nothing else keeps apart."""
_DEFAULT_PERIOD = 8


class Origin(IntEnum):
    """Where an object comes from."""

    FUNCTION = 0
    GLOBAL = 1
    LOCAL = 2
    HEAP = 3
    OUTSIDE = 4
    """Memory of the C library, of unknown code, or of a library's user."""
    TEMPORARY = 5
    """A struct that is held as a value, or the variadic arguments of a function."""
    VIEW = 6
    """Other memory as it is used as one struct."""


class Nodes(NamedTuple):
    function: Words


class Objects(NamedTuple):
    function: Words
    flags: Words
    origin: Words
    row: Words
    """The value that declares or allocates it."""
    inner_row: Words
    """The same, but in a clone the allocation itself, and not the call of the clone."""


class Addresses(NamedTuple):
    node: Words
    object: Words


class Copies(NamedTuple):
    source: Words
    target: Words


class CallSites(NamedTuple):
    """A direct call has a `callee`, and any other a `pointer`. Each column may hold `NONE`."""

    pointer: Words
    signature: Words
    result: Words
    allocation: Words
    """The node with the object that the site gets from a callee that is an allocator."""
    caller: Words
    row: Words
    callee: Words
    via: Words
    """For a callback, the external function that makes it."""


class Arguments(NamedTuple):
    site: Words
    position: Words
    node: Words


class Builder:
    """A constraint may mention the node `NONE`, and `drop_incomplete` then removes it."""

    def __init__(self, uses: Uses, addressing: Addressing, slots: Slots | None = None) -> None:
        self.uses, self.values, self.width, self.addressing = uses, uses.values, uses.code.pointer_size, addressing
        self.is_tracked, self.is_address, self.is_rebuilt, self.is_copied = tracked_values(uses, addressing.conversions)
        if slots:
            self.is_tracked[slots.counts] = False
        self.flow, self._slots = ValueFlow(uses), slots
        self._longest_period = _LONGEST_PERIOD if uses.code.is_plain_c else _LONGEST_UNTYPED_PERIOD
        self.nodes, self.objects = Table(Nodes), Table(Objects)
        self.addresses, self.copies, self.accesses = Table(Addresses), Table(Copies), Table(Accesses)
        self.sites, self.arguments = Table(CallSites), Table(Arguments)
        self.nodes.add(uses.values.function)

    def new_objects(self, nodes: Words, function: ArrayLike, flags: ArrayLike, origin: Origin, rows: ArrayLike) -> None:
        """An object for each node to point to."""
        self.addresses.add(nodes, self.objects.add(np.broadcast_to(function, nodes.shape), flags, origin, rows, rows))

    def allocations(self, function: Words, rows: ArrayLike) -> Words:
        """Nodes, each with a new object on the heap."""
        nodes = self.nodes.add(function)
        self.new_objects(nodes, function, 0, Origin.HEAP, rows)
        return nodes

    def node_of(self, rows: Words) -> Words:
        """The node of each value, or `NONE` if it holds no pointer."""
        return np.where(self.is_tracked[rows], rows, np.uint32(NONE))

    def results_of(self, calls: Words) -> Words:
        """The nodes for the results of calls whose callee has no body. That of a struct stands for all its members."""
        results, is_struct = self.node_of(calls), self.values.kind[calls] == Kind.AGGREGATE
        if is_struct.any():
            structs, function = calls[is_struct], self.values.function[calls[is_struct]]
            results[is_struct] = self.nodes.add(function)
            self.new_objects(structs, function, COLLAPSED, Origin.TEMPORARY, structs)
            self.access(Access.STORE, at(structs), results[is_struct])
        return results

    def access(self, kind: Access, places: Places, others: ArrayLike, how: int = 0) -> None:
        is_folded = kind not in (Access.SHIFT, Access.COPY_IN, Access.COPY_OUT)
        places = self.addressing.folded(places) if is_folded else places
        self.accesses.add(kind, places.base, others, places.offset, places.stride, places.span, UNTYPED, UNTYPED, how)

    def contents(self, pointers: Words, others: ArrayLike) -> None:
        self.access(Access.CONTENTS, at(pointers), others)

    def copy_memory(self, function: Words, target: Places, source: Places, size: Numbers, unit: ArrayLike = 0) -> None:
        """Copies `size` bytes, or where that is 0 an unknown number of `unit`s, keeping pointers at their offsets.

        A short copy is a load and a store for each word. In a long one, words that are a period apart share their load
        and store. Any period is sound, and the size of the elements is the most precise.
        """
        if not len(size):
            return
        # Where either side is declared, its elements are the unit.
        rows = (np.where(side.base < len(self.values), side.base, np.uint32(NONE)) for side in (target, source))
        declared = [lookup(self.addressing.conversions.pointee, each, NONE) for each in rows]
        conversions = self.addressing.conversions
        is_whole = (conversions.is_struct | conversions.is_pointer) & (self.uses.code.typing.types.size >= self.width)
        # The compiler's own temporaries have no type, and only ever hold whole structs.
        is_assigned = np.logical_and.reduce(
            [lookup(is_whole, each, False) | (each == NONE) & (size > 0) for each in declared]
        )
        is_pointer = np.logical_or.reduce([lookup(conversions.is_pointer, each, False) for each in declared])
        is_assigned |= is_pointer & (size == self.width) | (not conversions.is_typed)
        for pointee in declared:
            unit = np.where(np.less_equal(unit, 1), lookup(self.uses.code.typing.types.size, pointee, 0), unit)
        words = -(-size // self.width)
        is_short = (words > 0) & (words <= self._longest_period)
        full_words = np.where(size > 0, size, np.where(np.mod(unit, self.width) == 0, unit, 0)) // self.width
        divisors = np.arange(1, self._longest_period + 1)
        period = words * is_short
        period[~is_short] = np.where(full_words[~is_short, None] % divisors == 0, divisors, 0).max(axis=1)
        period[~is_short & (full_words == 0)] = np.where(unit, 1, _DEFAULT_PERIOD)[~is_short & (full_words == 0)]
        # Less than a word is a number if either end has a name, and else may be one step of a longer copy.
        is_named = self._is_named(target.base) | self._is_named(source.base)
        period[(size > 0) & (size < self.width) & is_named] = 0
        # The members of a struct whose type is known stay apart without that.
        is_plain = ~is_assigned & (period > 1)
        period[is_plain] = 1
        stride = np.where(is_short & ~is_plain, 0, period * self.width)
        span = np.where(size > 0, np.maximum(size - stride, 0), OPEN_ENDED)

        starts = starts_of(period)
        copy = owners(starts)
        offset, held = self.width * (np.arange(len(copy)) - starts[copy]), np.full(len(copy), NONE, np.uint32)
        if self._slots:
            exact = where(stride[copy] == 0)
            ends = [
                self._slots.of_words(each.base[copy[exact]], each.offset[copy[exact]] + offset[exact])
                for each in (target, source)
            ]
            held[exact] = np.where((ends[0] == NONE) | (ends[1] == NOTHING), ends[1], ends[0])
            copy, offset, held = (each[held != NOTHING] for each in (copy, offset, held))
        loaded = self.nodes.add(function[copy])
        stored, is_narrowed = loaded.copy(), held != NONE
        stored[is_narrowed] = self.nodes.add(function[copy[is_narrowed]])
        self.narrow(loaded[is_narrowed], stored[is_narrowed], held[is_narrowed])
        for places, nodes, of_struct, of_bytes in (
            (source, loaded, Access.LOAD, Access.COPY_OUT),
            (target, stored, Access.STORE, Access.COPY_IN),
        ):
            words_of = places[copy].moved(offset, stride[copy], span[copy])
            for kind, is_kind in ((of_struct, is_assigned[copy]), (of_bytes, ~is_assigned[copy])):
                self.access(kind, words_of[is_kind], nodes[is_kind], OF_COPY)

    def narrow(self, pointers: Words, others: Words, classes: Words) -> None:
        self.accesses.add(Access.SHIFT, pointers, others, 0, 0, 0, UNTYPED, classes, NARROWS)

    def drop_incomplete(self) -> None:
        copies, accesses = self.copies.rows, self.accesses.rows
        self.addresses.keep(self.addresses.rows.node != NONE)
        self.copies.keep((copies.source != NONE) & (copies.target != NONE))
        self.accesses.keep((accesses.pointer != NONE) & (accesses.other != NONE))
        self.arguments.keep(self.arguments.rows.node != NONE)

    def _is_named(self, nodes: Words) -> Mask:
        """Whether each is the address of a variable or a member."""
        values, rows = self.values, np.where(nodes < len(self.values), nodes, np.uint32(NONE))
        op, field = lookup(values.op, rows, Op.OTHER_CONSTANT), lookup(values.field, rows, NONE)
        is_named: Mask = (op == Op.LOCAL) | (op == Op.GLOBAL) | (field != NONE)
        return is_named
