"""The input of the points-to analysis.

A *node* is a variable that holds pointers. A pointer is a *location*: an object, and the byte offsets
`offset + i * stride` in it, for `i * stride` from 0 to `span`. With a span of `UNBOUNDED`, `i` is any integer, and the
offset is taken modulo the stride. An exact location has a stride and a span of 0.

A *step* has the same three parts. Taking it from a location adds the offsets, adds the spans (`UNBOUNDED` if either is,
else at most `OPEN_ENDED`), and takes the greatest common divisor of the strides.

A location with a stride and a bounded span lies in an array, and indexing stays there: a step that is unbounded or
open-ended, or that adds whole elements, only refines its stride.

A load gets what is stored at each location of the same object that its `width` bytes may overlap, judged by the two
ranges and by the offsets modulo the strides' common divisor.

An object is *collapsed*, with one location, if it is flagged so, or if it has more than `most_locations` locations
(its start counts).

That is all for a program without types. With them, an access may use its pointer as a struct, and `views.py` says which
locations it then reaches. A location then also has a role (`locations.py`), and a pointer has a *class*, which is the
type that it is declared to point to (`parts.py`).
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace.ops.arrays import NONE, Mask, Words, mask_of
from headrace.ops.relations import Multimap, join, select

UNBOUNDED = 0xFFFFFFFF
OPEN_ENDED = 1 << 30

COLLAPSED, READ_ONLY, WRITE_ONLY, EMPTY, FOREIGN, LENT, ALLOCATED = (1 << bit for bit in range(7))
"""The flags of an object.

- Only an access that `ESCAPES` gets anything from a `WRITE_ONLY` one.
- An `EMPTY` one never holds a pointer, and is flagged `COLLAPSED` too. If it is `READ_ONLY` and no struct, it is a
  *literal*.
- A `FOREIGN` one stands for memory that the program cannot see, and may be used as any struct.
- A `LENT` one is a library's, and what is copied from it as bytes is text.
- An `ALLOCATED` one gets its type from its use.
"""
INDEXED, VIEWED, OF_BYTES, COPIED_IN, COPIED_OUT, RELINKED = (1 << bit for bit in range(7, 13))
"""The flags that the solver sets.

An `INDEXED` object is an array of structs. A `VIEWED` one is a view that is in use, and `OF_BYTES` says of what. A
`RELINKED` one has changed so, or has gained a type or a view, and must be visited again.
"""

UNTYPED, BYTES, SCALARS, FIRST_STRUCT = range(4)
"""The types of objects: not known, numbers narrower than a pointer, other scalars, and from there on the structs and
unions. An array has the type of its element.

Pointers are seldom kept as bytes, so all `BYTES` objects hold theirs in common. An access through a pointer to bytes
has the type `SCALARS`.
"""


TO_TEXT, OF_PARAMETER, BY_OFFSET, OF_MEMBER, OF_COPY, ESCAPES, NARROWS = (1 << bit for bit in range(7))
"""The flags in `Accesses.how`.

- `TO_TEXT`: a conversion gives a pointer to characters.
- `OF_PARAMETER`, `BY_OFFSET` and `OF_MEMBER`: its operand is a parameter, has had bytes added, or was a member.
- `OF_COPY`: a load or a store is one word of a copy, which takes along the views of that memory.
- `ESCAPES`: a `CONTENTS` collects what has escaped to unknown code.
- `NARROWS`: a `SHIFT` by nothing keeps only the objects that can hold the class `moved`, as `Bounds` has it.
"""


class Access(IntEnum):
    LOAD = 0
    """other ⊇ *(pointer + step)"""
    STORE = 1
    """*(pointer + step) ⊇ other, in objects that are not read-only"""
    INITIALIZE = 2
    """A store that read-only objects take too."""
    CONTENTS = 3
    """other ⊇ all that is stored in the objects, or the scalar members, that the pointer points into"""
    COPY_OUT = 4
    COPY_IN = 5
    """The load and the store of a copy of bytes. `parts.py` says how they treat a struct."""
    SHIFT = 6
    """other ⊇ pointer + step. This kind and the next ones give locations."""
    SHIFT_TO_STRUCT = 7
    """A shift whose result is declared to point to a struct, and so is no pointer to scalars."""
    VIEW = 8
    """other ⊇ the locations at which an access with this step would start"""
    CHOOSE = 9
    """A view of a pointer that was read from a union. What the union's other members hold is no memory to view."""
    RELOAD = 10
    """A view of a pointer that was read from other memory."""
    GUESS = 11
    """A cast of a `void *` or a number that may have been in memory, where all kinds of pointers meet."""
    CAST = 12
    """other ⊇ pointer, converted to the type"""
    CAST_SCALARS = 13
    """A cast of a pointer to scalars."""
    CAST_INSIDE = 14
    """A cast of an address that was visibly computed from that of another struct."""


class Accesses(NamedTuple):
    kind: Words
    pointer: Words
    other: Words
    offset: Words
    """In two's complement. With the stride and the span, it is the step."""
    stride: Words
    span: Words
    struct: Words
    """The struct that the pointer is used as, or `SCALARS`, or `UNTYPED`."""
    moved: Words
    """For a load or a store, the class of the pointer that it moves. `SCALARS` for a number, `UNTYPED` if not known.

    For a conversion to a pointer to scalars, the class of those.
    """
    how: Words

    @property
    def is_store(self) -> Mask:
        return np.isin(self.kind, (Access.STORE, Access.INITIALIZE, Access.COPY_IN))

    def kinds_and_steps(self) -> Words:
        return np.stack([self.kind, self.offset, self.stride, self.span, self.struct, self.moved, self.how])


@dataclass(frozen=True)
class Sites:
    """Calls through pointers. A node or an object that a site lacks is `NONE`."""

    pointer: Words
    signature: Words
    """`NONE`, here or at the callee, matches every signature."""
    takes_cast: Mask
    """Whether a callee that `is_cast` matches too."""
    arguments: Multimap
    result: Words
    allocation: Words
    """The node with the object that the site gets from a callee that allocates."""


@dataclass(frozen=True)
class Callees:
    """Callee `f` is object `f`, which is `EMPTY` or at least `COLLAPSED`."""

    signature: Words
    is_cast: Mask
    parameters: Multimap
    rest: Words
    """The node that takes the arguments past the parameters."""
    result: Words
    allocates: Mask
    allocated: Words
    """Of an allocator, the node that collects the objects which its callers get."""
    resized: Words
    """The position of the argument that an allocator may return in place of a new object, or `NONE`."""


class Fits(NamedTuple):
    """Where an object of the type `whole` may be used as `struct`."""

    struct: Words
    whole: Words
    offset: Words
    stride: Words
    span: Words
    limit: Words
    """Only the members of `struct` that start before this many bytes are there. `NONE` is no limit."""


@dataclass(frozen=True)
class Types:
    of_object: Words
    elements: Words
    """For each object of the type `SCALARS`, the class of what it holds, which for numbers is `SCALARS`."""
    sizes: Words
    """Of the types up to the last struct. The classes of pointers follow those, and are only ever parts."""
    fits: Fits
    """In the order of `struct` and `whole`."""
    downcasts: Words
    """Structs, and those that begin with them and that the program casts them to."""
    parts: Fits
    """The structs and pointers that each struct consists of, itself among them, in the order of `whole`."""
    first_view: int
    """The objects from here on are for the solver to make views of. `OWN_OBJECTS` for each type."""
    first_loose: int
    """The classes from here on are those of pointers to scalars, and after them the generic ones."""
    first_generic: int
    """Those from here on are `void *` and pointers to it."""
    class_count: int

    @property
    def has_pointers(self) -> Mask:
        return mask_of(self.parts.whole[self.parts.struct >= len(self.sizes)], len(self.sizes))


ANY_INSIDE, PLAIN_DATA = range(2)
"""Two classes. An object that holds the first may hold any other past its start. No constant with pointers is used as
the second."""


class Bounds(NamedTuple):
    """What objects can hold, in a program whose accesses have no types. No step leads out of an object's extent."""

    extent: Words
    """For each object, its bytes, or 0 if that is not known."""
    period: Words
    """For each that is an array, the bytes of an element, or 0. A location past the first stands for one in each."""
    kind: Words
    """For each object. One of the kind 0 holds any class that is not too large."""
    classes: Multimap
    """For each kind, the classes that it holds, in ascending order."""
    class_sizes: Words
    first_constant: int = NONE
    """Of the objects of the kind 0, only `READ_ONLY` and `FOREIGN` ones hold the classes from here on."""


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
    types: Types
    width: int = 8
    most_locations: int = 200
    bounds: Bounds | None = None


def bind(sites: Sites, callees: Callees, calls: Words) -> Words:
    """The copies that these (site, callee) pairs give."""
    site, callee = calls
    slots = Multimap(sites.arguments.starts, np.arange(len(sites.arguments.values), dtype=np.uint32))
    slot, call = join(slots, site)
    position, argument = slot - slots.starts[site[call]], sites.arguments.values[slot]
    parameter = callees.parameters.starts[callee[call]] + position
    is_fixed = parameter < callees.parameters.starts[callee[call] + 1]
    receiver = callees.rest[callee[call]]
    receiver[is_fixed] = callees.parameters.values[parameter[is_fixed]]

    is_resized, allocates = position == callees.resized[callee[call]], callees.allocates[callee]
    fresh, allocated = site[allocates], callees.allocated[callee[allocates]]
    copies = [
        [argument, receiver],
        [callees.result[callee], sites.result[site]],
        [argument[is_resized], sites.result[site[call[is_resized]]]],
        [sites.allocation[fresh], sites.result[fresh]],
        [sites.allocation[fresh], allocated],
    ]
    return present(np.hstack(copies))


def present(relation: Words) -> Words:
    return select(relation, (relation != NONE).all(axis=0))
