"""The graph that pointers to text and to containers flow along. `places.py` adds their ways through memory."""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headrace.llvm.code import OPEN_ENDED, Op
from headrace.memory.calls import Calls
from headrace.memory.dependence.addresses import AddressSets, Sight
from headrace.memory.dependence.carriers.cargo import Cargoes
from headrace.memory.dependence.carriers.containers import BOTH, Cargo, Containers
from headrace.memory.dependence.carriers.moves import Move, Moves
from headrace.memory.dependence.carriers.states import Link
from headrace.memory.dependence.footprints import Footprints, Members, find_footprints, without_lookalikes
from headrace.memory.dependence.regions import Regions
from headrace.memory.pointers.builder import Origin
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import number_rows
from headrace.ops.tables import Table, concatenated, rows_at

FEW = 8
"""A pointer to more objects than this, or a call with more targets, may well not lead to the one that a path takes."""
_HALVINGS = 6
"""Each halves the length of a chain. This changes only the time that is taken."""


class Role(IntEnum):
    VALUE = 0
    LOAD = 1
    STORE = 2
    OVERLAY = 3
    """Text may arrive here, and goes on only into the members that are laid over it."""
    ADDRESS = 4
    """An *origin*: a pointer that is computed from no other, and is joined to the memory that it may point to."""
    NEW = 5
    """An origin that leads to new memory. Each run of it is a block of its own."""
    PLACE = 6
    PLACES = 7
    """It stands for several, which need not hold the same pointer."""


class Nodes(NamedTuple):
    role: Words
    function: Words
    value: Words
    at: Words
    """The instruction that a path shows."""
    cargo: Words
    sets: Words
    """What it may point to, or 0 if that is not known."""
    extent: Words
    """How many bytes an origin stands for, or 0 for all of its member or object."""


class Links(NamedTuple):
    kind: Words
    source: Words
    target: Words
    cargo: Words
    """That of the pointer which flows."""
    site: Words
    is_return: Words


class PointerFlow:
    """The first nodes are those of `Moves`. One with a single source in its function is left out for its root."""

    def __init__(self, regions: Regions, calls: Calls, given: Moves) -> None:
        uses, values, lowered = regions.uses, regions.uses.values, regions.lowered
        self.regions, self._calls, self._values, self.moves = regions, calls, values, given
        moves, count = self.moves.rows, len(self.moves.function)
        self.containers = Containers(uses, lowered, _roots(count, moves.source, moves.target, moves.site == NONE))
        self.cargoes = Cargoes(uses, lowered, self.containers)

        # A constant is in no function, so each use of it is an origin. An allocator's own pointers are not followed.
        is_computed = ((values.block != NONE) | (values.op == Op.PARAMETER)) & ~uses.is_variable
        is_computed &= ~lookup(lowered.constraints.callees.allocates, values.function, False)
        is_untyped = self.moves.is_listed | self.moves.is_address_number
        self._gives = np.where(is_untyped, np.uint32(BOTH), self.cargoes.own) * is_computed
        is_overlay = self.cargoes.is_overlay & is_computed & ~self.moves.is_new & ~is_untyped
        loads = values.having(Op.LOAD)
        self.is_fetched = mask_of(loads[~(uses.is_variable | self.moves.is_listed)[values.address(loads)]], len(values))
        """For each value, whether it is loaded from memory."""
        is_overlay[loads[self.moves.is_listed[values.address(loads)]]] = False

        self.nodes, self.links, rows = Table(Nodes), Table(Links), np.arange(len(values), dtype=np.uint32)
        role, sets = (
            np.select([is_overlay, self.is_fetched], [Role.OVERLAY, Role.LOAD], Role.VALUE),
            regions.set_of(rows),
        )
        sets[is_overlay], sets[self.moves.is_listed] = regions.addresses(where(is_overlay)).sets, 0
        self.nodes.add(role, values.function, rows, rows, self._gives | is_overlay * np.uint32(Cargo.TEXT), sets, 0)
        self.nodes.add(Role.VALUE, self.moves.function[len(values) :], NONE, NONE, BOTH, 0, 0)
        self._add_origins(self._add_value_moves(moves))

        _, source, target, _, site, _ = self.links.rows
        self._root = _roots(self.nodes.count, source, target, (site == NONE) & ~np.isin(target, where(is_overlay)))
        is_listed = (site != NONE) & np.isin(target, where(self.moves.is_listed & (values.op == Op.LOCAL)))
        self.links.rows.kind[is_listed] = Link.LIST
        self.links.keep(self._root[target] == target)
        self.links.rows.source[:] = self._root[self.links.rows.source]

    def handles(self, pointers: Words, cargo: Cargo) -> Words:
        """The node that carries this for each pointer. `NONE` if there is none, or if it is just an address."""
        root = np.where(lookup(self._gives, pointers, 0) & cargo, lookup(self._root, pointers, NONE), np.uint32(NONE))
        return np.where(lookup(self.nodes.rows.role, root, Role.ADDRESS) == Role.ADDRESS, np.uint32(NONE), root)

    def is_vague(self, sets: Words) -> Mask:
        return np.greater(self.regions.count(sets, self.regions.has_regions), FEW)

    def link(self, kind: ArrayLike, source: Words, target: Words, cargo: ArrayLike) -> None:
        self.links.add(kind, source, target, cargo, NONE, False)

    def add_nodes(self, role: Role, at: Words, cargo: ArrayLike, sets: ArrayLike = 0) -> Words:
        """A new node at each instruction, for a pointer that is no value of the program."""
        return self.nodes.add(role, lookup(self._values.function, at, NONE), NONE, at, cargo, sets, 0)

    def add_uses(self, role: Role, pointers: Words, at: Words, cargo: ArrayLike, *, is_whole: bool = False) -> Words:
        """A new node for each pointer as an instruction uses it. `is_whole` takes all of a record as a container."""
        sets = self.regions.set_of(pointers) * ~self.moves.is_listed[pointers]
        nodes = self.nodes.add(role, self._values.function[at], pointers, at, cargo, sets, 0)
        moves, wanted = (
            Move(pointers, nodes, at, np.full_like(at, NONE), np.zeros_like(at)),
            self.nodes.rows.cargo[nodes],
        )
        self.link(Link.MOVE, self._root[pointers], nodes, self._gives[pointers] & wanted)
        self._add_stand_ins(moves, wanted & ~self._gives[pointers], self.cargoes.leading[pointers] * (not is_whole))
        return nodes

    def footprints(self, origins: Words, is_write: Mask, *, with_views: bool) -> Footprints:
        """Of one access at each origin."""
        role, _, value, _, _, sets, extent = rows_at(self.nodes.rows, origins)
        is_resized = (role == Role.NEW) & lookup(self.moves.is_resized, value, False)
        of_values = self.regions.addresses(np.where(value == NONE, np.uint32(0), value))
        either = AddressSets.concatenated([of_values, AddressSets.of(sets)])
        addresses = either[np.arange(len(origins)) + len(origins) * (value == NONE)]
        addresses = replace(addresses, sets=sets * ~is_resized, sight=addresses.sight | np.uint32(Sight.BLOCK))
        room = lookup(self._values.room, value, 0)
        sizes = np.select([extent > 0, room > 0], [extent, room], np.uint32(OPEN_ENDED))
        found = find_footprints(self.regions, addresses, sizes, is_write, with_views=with_views)
        return self._with_own_blocks(without_lookalikes(self.regions, found), where(is_resized), value[is_resized])

    def _with_own_blocks(self, found: Footprints, accesses: Words, calls: Words) -> Footprints:
        """A resized block's set holds all that it may have been. Its origin is only for what its function makes."""
        lowered, object_of = self.regions.lowered, self.regions.object_of
        maker = np.where(lowered.object_origin == Origin.HEAP, lowered.object_function, np.uint32(NONE))[object_of]
        regions, count = where(maker != NONE), len(self.regions.uses.code.functions)
        members = Members(maker[regions] + np.uint32(found.count), regions, *np.zeros((2, len(regions)), np.bool_))
        footprint = found.footprint.copy()
        footprint[accesses] = self._values.function[calls] + np.uint32(found.count)
        struct = np.append(found.struct, np.zeros(count, np.uint32))
        return Footprints(found.count + count, found.access, footprint, concatenated([found.members, members]), struct)

    def _add_value_moves(self, moves: Move) -> Words:
        """Gives for each value the cargo that its moves do not supply."""
        values, nodes = self._values, self.nodes.rows
        gives = np.append(self._gives, nodes.cargo[len(values) :])
        target = nodes.value[moves.target]
        is_listed = lookup(self.moves.is_listed, target, False)
        moves = rows_at(moves, is_listed | ~lookup(self.cargoes.is_apart, target, False))
        carried = gives[moves.source] & nodes.cargo[moves.target]
        source, target, _, site, is_return = rows_at(moves, carried != 0)
        self.links.add(Link.MOVE, source, target, carried[carried != 0], site, is_return)

        # Where a pointer takes another type, it is an origin itself. Where it loses its type, its source stands in.
        lacking = gives[moves.target] & ~gives[moves.source]
        lacking *= self.regions.set_of(nodes.value[moves.source]) != 0
        is_own = (moves.site == NONE) & (gives[moves.target] != BOTH)
        is_own &= ~lookup((values.block == NONE) & (values.op != Op.PARAMETER), nodes.value[moves.source], False)
        passed = rows_at(moves, ~is_own)
        self._add_stand_ins(passed, lacking[~is_own], lookup(self.cargoes.leading, nodes.value[passed.source], 0))
        is_unset = ~mask_of(moves.target, len(gives))[: len(values)] & ~self.is_fetched & ~self.moves.is_address_number
        calls, callees = values.direct_calls()
        is_unset[calls[self.regions.lowered.externals.returns_held[callees]]] = False
        missing: Words = self._gives * (is_unset & (values.op != Op.PARAMETER))
        np.bitwise_or.at(missing, moves.target[is_own], lacking[is_own])
        return missing

    def _add_stand_ins(self, moves: Move, lacking: Words, leading: Words) -> None:
        """Gives each target what its source cannot carry, from an origin at the source's address."""
        values, nodes = self._values, self.nodes.rows
        source, own = nodes.value[moves.source], lookup(self.cargoes.own, nodes.value[moves.source], 0)
        # To a `void *`, a record is only bytes, and whatever it starts with. As a variadic argument it is nothing.
        as_bytes = ~lookup(self.cargoes.is_slot, source, False) * np.uint32(Cargo.TEXT)
        as_void = (as_bytes | (leading > 0) * np.uint32(Cargo.POINTERS)) * ~lookup(
            self.moves.is_listed, nodes.value[moves.target], False
        )
        lacking = lacking & np.where(nodes.cargo[moves.target] == BOTH, own | as_void, np.uint32(BOTH))
        lacking *= (lookup(values.op, source, Op.FUNCTION) != Op.FUNCTION) & (self.regions.set_of(source) != 0)
        for cargo in Cargo:
            _, target, at, site, is_return = rows_at(moves, chosen := where(lacking & cargo != 0))
            extents = leading[chosen] * (cargo == Cargo.POINTERS)
            origin, (function, value, extent) = number_rows(np.stack([values.function[at], source[chosen], extents]))
            shown = np.empty_like(value)
            shown[origin] = at
            sets = self.regions.addresses(value).sets
            origins = self.nodes.add(Role.ADDRESS, function, value, shown, cargo, sets, extent)
            self.links.add(Link.MOVE, origins[origin], target, cargo, site, is_return)

    def _add_origins(self, missing: Words) -> None:
        values, regions, moves, extent = self._values, self.regions, self.moves, self.cargoes.extent
        is_moved = regions.lowered.addressing.is_by_offset & (values.op == Op.ADDRESS) & (self._gives == Cargo.POINTERS)
        cargo = np.where(moves.is_new | moves.is_given | is_moved, self._gives, missing) * ~moves.is_listed
        role, extent = np.where(moves.is_new, Role.NEW, Role.ADDRESS), extent * ~moves.is_new

        # In a function that is cloned, an allocation has its own object for each call.
        clones = regions.lowered.clones
        rows, call, node, is_replaced = rows_at(clones, ((cargo != 0) & (values.op == Op.CALL))[clones.value])
        sets = regions.places.set_of_node(node)
        at_calls = self.nodes.add(role[rows], values.function[call], rows, call, cargo[rows], sets, extent[rows])
        self.links.add(Link.MOVE, at_calls, rows, cargo[rows], self._calls.site_of(call), False)

        rows = where((cargo != 0) & ~mask_of(rows[is_replaced != 0], len(values)))
        sets = regions.addresses(rows).sets
        origins = self.nodes.add(role[rows], values.function[rows], rows, rows, cargo[rows], sets, extent[rows])
        self.link(Link.MOVE, origins, rows, cargo[rows])


def _roots(count: int, source: Words, target: Words, is_local: Mask) -> Words:
    """For each node, the start of the chain of single local moves that leads to it."""
    is_chained, root = (np.bincount(target, minlength=count) == 1)[target] & is_local, np.arange(count, dtype=np.uint32)
    root[target[is_chained]] = source[is_chained]
    for _ in range(_HALVINGS):
        root = root.take(root)
    # What is still on its way lies on a cycle, or on a very long chain.
    return np.where(root.take(root) == root, root, np.arange(count, dtype=np.uint32))
