"""The objects, locations and views that the analysis has met."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.analysis.pointers.bounds import Classes
from headrace.analysis.pointers.constraints import (
    ALLOCATED,
    BYTES,
    COLLAPSED,
    EMPTY,
    READ_ONLY,
    RELINKED,
    SCALARS,
    UNTYPED,
    Bounds,
    Constraints,
    Fits,
    Types,
)
from headrace.analysis.pointers.groups import Group, Progress, Scratch
from headrace.analysis.pointers.locations import Edge, Link, Location, Object, Tables
from headrace.analysis.pointers.parts import OWN_OBJECTS, TRANSIT, Fit, Type, Typing
from headrace.analysis.pointers.resolution import resolve
from headrace.analysis.pointers.rows import Rows
from headrace.analysis.pointers.sets import dense_row
from headrace.analysis.pointers.views import Use
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of
from headrace.ops.relations import group, pair_keys
from headrace.ops.tables import concatenated


class Locations(NamedTuple):
    owner: Words
    """The object."""
    offset: Words
    stride: Words
    span: Words
    role: Words


class Links(NamedTuple):
    """As `Link`. A span of `UNBOUNDED` is the whole object."""

    owner: Words
    offset: Words
    span: Words
    view: Words
    is_guessed: Words
    is_overlay: Words


class Memory:
    def __init__(self, constraints: Constraints, contents: Words) -> None:
        count, types = len(contents), constraints.types
        flags, of_object = constraints.object_flags.copy(), types.of_object.copy()
        flags[types.first_view :] = 0
        of_object[types.first_view :] = np.arange(len(types.sizes)).repeat(OWN_OBJECTS)
        self._text = own_text = types.first_view + OWN_OBJECTS * BYTES + TRANSIT
        self._is_patient, self._collapsed, self._progress = True, 0, np.zeros(1, Progress)
        self.first_view = types.first_view
        self.is_literal: Mask = (of_object <= BYTES) & (flags & (READ_ONLY | EMPTY) == READ_ONLY | EMPTY)
        zeros = np.zeros_like(contents)
        bounds = constraints.bounds or Bounds(zeros, zeros, zeros, group(1, zeros[:0]), zeros[:0])
        self._classes = Classes(bounds.classes.starts, bounds.classes.values, bounds.class_sizes, bounds.first_constant)
        self._objects = hr.records(
            Object,
            extent=bounds.extent,
            period=bounds.period,
            kind=bounds.kind,
            flags=flags,
            type=of_object,
            size=types.sizes[of_object],
            element=types.elements,
            locations=1,
            first_link=NONE,
            copied_in=NONE,
            copied_out=NONE,
            contents=np.where((of_object == BYTES) & (flags & EMPTY == 0), contents[own_text], contents),
        )
        self._in_transit, self._has_pointers = np.full(types.class_count, NONE, np.uint32), types.has_pointers
        self._typing, self._limits = _typing(types, self._in_transit), (constraints.width, constraints.most_locations)
        self._numbers = hr.HashMap(4 * count, "locations")
        self._locations = hr.Vector(Location, 5 * count, "locations")
        self._links, self._link_numbers = hr.Vector(Link, count, "views"), hr.HashMap(count, "views")
        nothing = dict.fromkeys(("loaded", "stored", "sibling"), NONE)
        self._locations.extend(hr.records(Location, owner=np.arange(count), **nothing))
        self.node_count = int(contents.max(initial=0)) + 1
        self.object_of = np.arange(count, dtype=np.uint32)
        """Of each location."""

    @property
    def flags(self) -> Words:
        return self._objects["flags"]

    @property
    def types(self) -> Words:
        return self._objects["type"]

    @property
    def sizes(self) -> Words:
        """Of each object's type if that is a struct, else 0."""
        return self._objects["size"]

    @property
    def holds_pointers(self) -> Mask:
        """For each object, whether its type is a pointer or an array of them."""
        holds: Mask = (self.types == SCALARS) & (self._objects["element"] > SCALARS)
        return holds

    @property
    def contents(self) -> Words:
        return self._objects["contents"]

    @property
    def count(self) -> int:
        return len(self.object_of)

    @property
    def width(self) -> int:
        """The words in a dense row of locations."""
        return self.count // 32 + 1

    def has_collapsed_more(self) -> bool:
        """Since this was last asked."""
        before, self._collapsed = self._collapsed, int(np.count_nonzero(self.flags & COLLAPSED))
        return self._collapsed != before

    def is_stale(self) -> Mask:
        """For each location, whether its object has collapsed, so that the object's start must take its place."""
        is_stale: Mask = (self.flags & COLLAPSED != 0).take(self.object_of)
        is_stale[: len(self.flags)] = False
        return is_stale

    def describe(self, locations: Words) -> Locations:
        return Locations(*(self._locations.numpy()[name][locations] for name in Locations._fields))

    @property
    def links(self) -> Links:
        return Links(*(self._links.numpy()[name].copy() for name in Links._fields))

    def transit_of(self, objects: Words) -> Words:
        """The object in transit of each one's type."""
        return self.types[objects] * np.uint32(OWN_OBJECTS) + np.uint32(self.first_view + TRANSIT)

    def rename_nodes(self, renamed: Words) -> None:
        self.contents[:] = renamed[self.contents]
        for nodes in (*(self._locations.numpy()[name] for name in ("loaded", "stored")), self._in_transit):
            nodes[:] = lookup(renamed, nodes, NONE)

    def take_relinked(self) -> Mask | None:
        """For each location, whether its object has gained a view, or memory under it, since this was last asked.

        None if no object has.
        """
        if self._is_patient:
            self._is_patient = False
            self.flags[(self.types == UNTYPED) & (self.flags & ALLOCATED != 0)] |= RELINKED
        if not np.bitwise_or.reduce(self.flags) & RELINKED:
            return None
        self.flags[self.types == BYTES] |= self.flags[self._text] & RELINKED
        is_relinked: Mask = (self.flags & RELINKED != 0).take(self.object_of)
        self.flags[:] &= ~np.uint32(RELINKED)
        return is_relinked

    def resolve(
        self,
        groups: NDArray[Any],
        others: Words,
        arena: hr.Vector[hr.u32],
        node_count: int,
        is_wanted: Mask | None = None,
    ) -> Words:
        """The new edges, whose nodes are below the new `node_count`. Shifts leave their results in the groups."""

        def launch(tables: Tables, typing: Typing, classes: Classes, scratch: Scratch) -> None:
            resolve.launch(groups, others, arena, tables, typing, classes, scratch, threads=1, device="cpu")

        wanted = np.full(self.width, NONE, np.uint32) if is_wanted is None else dense_row(is_wanted)
        return self.run(launch, len(others), arena, node_count, wanted)

    def run(
        self,
        launch: Callable[[Tables, Typing, Classes, Scratch], None],
        access_count: int,
        arena: hr.Vector[hr.u32],
        node_count: int,
        wanted: Words,
    ) -> Words:
        """Repeats the launch of a kernel that resolves groups until it has had room enough, and gives the new edges."""
        room, rows = 4 * access_count + (1 << 16), np.zeros(len(wanted), Rows)
        edges, marks = hr.Vector(Edge, 4 * room, "copy edges"), hr.Vector(hr.u32, node_count + room, "nodes")
        marks.extend(np.zeros(node_count, np.uint32))
        tables = Tables(
            self._objects, self._locations, self._numbers, self._links, self._link_numbers, edges, marks, *self._limits
        )
        starts, found = (
            hr.Vector(hr.u32, 2 * len(self.flags) + len(self._typing.fits)),
            hr.Vector(hr.u32, room, "locations"),
        )
        current, progress = (np.zeros(1, Group), np.zeros(1, Use), starts, found), self._progress
        progress["groups_done"] = 0
        for _ in hr.retrying(
            arena, self._locations, self._numbers, self._links, self._link_numbers, edges, marks, found
        ):
            scratch = Scratch(rows, wanted, np.zeros(len(rows), np.uint32), *current, progress, int(self._is_patient))
            launch(tables, self._typing, self._classes, scratch)
        self.object_of = np.append(self.object_of, self._locations.numpy()["owner"][self.count :])
        self.node_count = len(marks)
        return edges.numpy().view(np.uint32).reshape(-1, 2).T


def _typing(types: Types, in_transit: Words) -> Typing:
    every, fits, parts = np.arange(len(types.sizes)), types.fits, types.parts
    fit_starts = fits.struct.searchsorted(np.arange(len(every) + 1))
    part_starts = parts.whole.searchsorted(np.arange(len(every) + 1)) + len(fits.struct)
    bounds = {"first_fit": fit_starts[:-1], "last_fit": fit_starts[1:]}
    bounds |= {"first_part": part_starts[:-1], "last_part": part_starts[1:]}
    listed = concatenated([fits, parts])
    is_downcast = np.isin(pair_keys(listed.struct, listed.whole), pair_keys(*types.downcasts)) & (listed.offset == 0)
    rows = hr.records(Fit, is_downcast=is_downcast, **dict(zip(Fits._fields, listed, strict=True)))
    is_base = mask_of(fits.struct[(fits.offset == 0) & (fits.limit == NONE) & (fits.struct != fits.whole)], len(every))
    return Typing(
        hr.records(
            Type, size=types.sizes, has_pointers=types.has_pointers, is_base=is_base, first_linked=NONE, **bounds
        ),
        rows,
        types.first_view,
        types.first_loose,
        types.first_generic,
        in_transit,
    )
