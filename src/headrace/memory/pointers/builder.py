"""Collects constraints in tables. Node `v` is value `v` of the program, and further nodes follow."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace.analysis.pointers.constraints import COLLAPSED, COPIED, Access
from headrace.llvm.code import OPEN_ENDED, Code, Kind, Op
from headrace.llvm.uses import Places, at
from headrace.ops.arrays import NONE, Mask, Words, owners, starts_of
from headrace.ops.relations import select

_MOST_LANES = 64
_DEFAULT_LANES = 8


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


class Table:
    """Rows that are added in batches. A number stands for a whole column of itself."""

    def __init__(self, columns: int) -> None:
        self._parts = [np.empty((columns, 0), np.uint32)]
        self.count = 0

    def add(self, *columns: ArrayLike) -> Words:
        """Gives the new rows' numbers."""
        self._parts.append(np.array(np.broadcast_arrays(*map(np.atleast_1d, columns))).astype(np.uint32))
        first, self.count = self.count, self.count + self._parts[-1].shape[1]
        return np.arange(first, self.count, dtype=np.uint32)

    @property
    def rows(self) -> Words:
        if len(self._parts) > 1:
            self._parts = [np.hstack(self._parts)]
        return self._parts[0]

    def keep(self, kept: NDArray[np.bool_]) -> None:
        self._parts = [select(self.rows, kept)]
        self.count = self._parts[0].shape[1]


POINTER, SIGNATURE, RESULT, ALLOCATION, CALLER, ROW, CALLEE, VIA = range(8)
"""The columns of `Builder.sites`. A direct call has a callee and no pointer. `ROW` is the call instruction, and `VIA`
the external function that makes the call. Any may be `NONE`."""


class Builder:
    """A constraint that mentions the node `NONE` is dropped in the end."""

    def __init__(self, code: Code) -> None:
        self.values, self.width = code.values, code.pointer_size
        self.nodes = Table(1)
        """The function that owns each."""
        self.nodes.add(code.values.function)
        self.objects = Table(4)
        """Owner, flags, origin, and the value that makes it."""
        self.addresses = Table(2)
        self.copies = Table(2)
        self.accesses = Table(7)
        """Kind, pointer, other, offset, stride, span, field."""
        self.sites = Table(8)
        self.arguments = Table(3)
        """Site, position, node."""

    def new_nodes(self, owner: ArrayLike) -> Words:
        return self.nodes.add(owner)

    def new_objects(self, nodes: Words, owner: ArrayLike, flags: ArrayLike, origin: Origin, rows: ArrayLike) -> Words:
        """An object for each node to point to."""
        objects = self.objects.add(np.broadcast_to(owner, nodes.shape), flags, origin, rows)
        self.addresses.add(nodes, objects)
        return objects

    def results_of(self, calls: Words, is_carrier: Mask) -> Words:
        """The nodes that take what calls with no body give. That of a struct stands for all its members."""
        results = np.where(is_carrier[calls], calls, np.uint32(NONE))
        is_struct = self.values.kind[calls] == Kind.AGGREGATE
        structs, owner = calls[is_struct], self.values.function[calls[is_struct]]
        results[is_struct] = self.new_nodes(owner)
        self.new_objects(structs, owner, COLLAPSED, Origin.TEMPORARY, structs)
        self.access(Access.STORE, at(structs), results[is_struct])
        return results

    def access(self, kind: Access, places: Places, others: ArrayLike, fields: ArrayLike = NONE) -> None:
        self.accesses.add(int(kind), places.base, others, *places.steps, fields)

    def contents(self, pointers: Words, others: ArrayLike) -> None:
        self.access(Access.CONTENTS, at(pointers), others)

    def copy_memory(
        self, owner: Words, target: Places, source: Places, size: NDArray[np.int64], unit: ArrayLike = 0
    ) -> None:
        """Copies `size` bytes, or where that is 0 an unknown number of `unit`s, keeping pointers at their offsets.

        The bytes are cut into lanes as wide as a pointer, which repeat with some period. Any period is sound, and the
        size of the elements is the most precise.
        """
        words = -(-size // self.width)
        is_short = (words > 0) & (words <= _MOST_LANES)
        whole_words = np.where(size > 0, size, unit) // self.width
        divisors = np.arange(1, _MOST_LANES + 1)
        lanes = np.where(is_short, words, np.where(whole_words[:, None] % divisors == 0, divisors, 0).max(axis=1))
        lanes[~is_short & (whole_words == 0)] = _DEFAULT_LANES
        # Less than a word is a number if either end has a name, and else may be one step of a longer copy.
        lanes[(size > 0) & (size < self.width) & (self._is_named(target.base) | self._is_named(source.base))] = 0
        stride = np.where(is_short, 0, lanes * self.width)
        span = np.where(size > 0, np.maximum(size - stride, 0), OPEN_ENDED)

        starts = starts_of(lanes)
        copy = owners(starts)
        step = self.width * (np.arange(len(copy)) - starts[copy]), stride[copy], span[copy]
        carried = self.new_nodes(owner[copy])
        fields = np.where(self._is_midway(target.base) | self._is_midway(source.base), NONE, COPIED)[copy]
        self.access(Access.LOAD, source[copy].moved(*step), carried)
        self.access(Access.STORE, target[copy].moved(*step), carried, fields)

    def _is_named(self, nodes: Words) -> Mask:
        """Whether each is the address of a variable or of a member."""
        op, field = (column.take(nodes, mode="clip") for column in (self.values.op, self.values.field))
        is_named: Mask = (nodes < len(self.values)) & ((op == Op.LOCAL) | (op == Op.GLOBAL) | (field != NONE))
        return is_named

    def _is_midway(self, nodes: Words) -> Mask:
        """Whether each visibly points into the middle of a struct, so that a copy may change a value's member."""
        values = self.values
        op, offset, field = (column.take(nodes, mode="clip") for column in (values.op, values.number, values.field))
        is_midway: Mask = (nodes < len(values)) & (op == Op.ADDRESS) & (offset != 0) & (field & 0xFFFF != 0)
        return is_midway
