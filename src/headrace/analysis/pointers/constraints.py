"""The input of the points-to analysis.

A *node* is a variable that holds pointers. A pointer is a *location*: an object, and the byte offsets
`offset + i * stride` in it, for `i * stride` from 0 to `span`. With a span of `UNBOUNDED`, `i` is any integer, and the
offset is taken modulo the stride. An exact location has a stride and a span of 0.

A *step* has the same three parts. Taking it from a location adds the offsets, adds the spans (`UNBOUNDED` if either is,
else at most `OPEN_ENDED`), and takes the greatest common divisor of the strides.

Each location that is loaded from or stored to has a *cell* for its contents. Two cells of an object are one if their
`width`-byte accesses may overlap, judged by their ranges and by their offsets modulo the strides' common divisor.

An object is *collapsed*, with one location and one cell, if it is flagged so, if it has more than `most_locations`
locations (its start counts), or if an unbounded location with a stride of at most `width` has a cell.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace.ops.arrays import NONE, Mask, Words
from headrace.ops.relations import Multimap, join, select

UNBOUNDED = 0xFFFFFFFF
OPEN_ENDED = 1 << 30

COLLAPSED, READ_ONLY, EMPTY = 1, 2, 4
"""The flags of an object. An `EMPTY` one never holds a pointer, and is flagged `COLLAPSED` too."""
WRITE_ONLY = 16
"""Another flag: a load gets nothing from the object, and only `CONTENTS` does."""

COPIED = NONE - 1
"""As the field of a store: part of a copy of entire structs, which leaves each value in the member that it was in."""


class Access(IntEnum):
    LOAD = 0
    """other ⊇ *(pointer + step)"""
    STORE = 1
    """*(pointer + step) ⊇ other, in objects that are not read-only"""
    INITIALIZE = 2
    """A store that read-only objects take too."""
    SHIFT = 3
    """other ⊇ pointer + step"""
    CONTENTS = 4
    """other ⊇ every cell of the objects that the pointer points into"""


class Accesses(NamedTuple):
    kind: Words
    pointer: Words
    other: Words
    offset: Words
    """In two's complement. With the stride and the span, it is the step."""
    stride: Words
    span: Words
    field: Words
    """For the field filter: a name for the struct and the member's offset, 16 bits each, or `NONE`."""

    def kinds_and_steps(self) -> Words:
        return np.stack([self.kind, self.offset, self.stride, self.span])


@dataclass(frozen=True)
class Sites:
    """Calls through pointers. A node or an object that a site lacks is `NONE`."""

    pointer: Words
    signature: Words
    """`NONE`, here or at the callee, matches every signature."""
    arguments: Multimap
    result: Words
    allocation: Words
    """The object that the site gets from a callee that allocates."""


@dataclass(frozen=True)
class Callees:
    """Callee `f` is object `f`, which is `EMPTY` or at least `COLLAPSED`."""

    signature: Words
    parameters: Multimap
    rest: Words
    """The node that takes the arguments past the parameters."""
    result: Words
    allocates: Mask


@dataclass(frozen=True)
class Constraints:
    node_count: int
    object_flags: NDArray[np.uint8]
    addresses: Words
    """Nodes, then the objects whose start they point to."""
    copies: Words
    """Sources, then targets."""
    accesses: Accesses
    sites: Sites
    callees: Callees
    width: int = 8
    most_locations: int = 200


def bind(sites: Sites, callees: Callees, calls: Words) -> tuple[Words, Words]:
    """The copies and addresses that these (site, callee) pairs give."""
    site, callee = calls
    slots = Multimap(sites.arguments.starts, np.arange(len(sites.arguments.values), dtype=np.uint32))
    slot, call = join(slots, site)
    parameter = callees.parameters.starts[callee[call]] + slot - slots.starts[site[call]]
    is_fixed = parameter < callees.parameters.starts[callee[call] + 1]
    receiver = callees.rest[callee[call]]
    receiver[is_fixed] = callees.parameters.values[parameter[is_fixed]]
    copies = np.hstack([[sites.arguments.values[slot], receiver], [callees.result[callee], sites.result[site]]])
    fresh = site[callees.allocates[callee]]
    return present(copies), present(np.stack([sites.result[fresh], sites.allocation[fresh]]))


def present(relation: Words) -> Words:
    return select(relation, (relation != NONE).all(axis=0))
