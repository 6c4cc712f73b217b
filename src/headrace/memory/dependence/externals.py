"""The calls of external functions, and the memory that the effects of their models access."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Kind, Numbers, Op, Values
from headrace.llvm.mangling import Language
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog, Copies, Phase, PointerMoves, adds_data
from headrace.memory.dependence.addresses import AddressSets, Sight
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.statements import arguments_of
from headrace.memory.effects import (
    ONE,
    RESULT,
    UNKNOWN,
    WORD,
    AccessPath,
    Assign,
    Copy,
    Model,
    Move,
    Read,
    Root,
    Size,
    Store,
    Write,
    argument,
    is_allocator,
)
from headrace.memory.models import Models
from headrace.memory.pointers.externals import PLUG_IN, is_given, size_at
from headrace.memory.pointers.outside import outside_object
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import group, join, pair_keys
from headrace.ops.tables import concatenated, rows_at

_PLUG_IN_MODEL = Read(AccessPath(Root.ONWARD), None), Write(AccessPath(Root.ONWARD), None, False)
"""A plug-in accesses what it is handed. It gets at the rest through the program's functions."""
_TWO_WORDS = WORD._replace(factor=2)
_VIRTUAL_MODEL = Assign(RESULT, AccessPath(Root.TEXT)), Read(argument(0), _TWO_WORDS)
"""A virtual function of a standard library, such as `what`, gives what its object holds."""
_FORMATTED = argument(1).then(Move.LOAD)
_RUST_VIRTUAL_MODEL = *_VIRTUAL_MODEL, Store(_FORMATTED, AccessPath(Root.TEXT)), Write(_FORMATTED, _TWO_WORDS, False)
"""One of Rust's may also write it to a formatter."""


class Pointees(NamedTuple):
    """The memory that some pointers lead to. A call may have any number of rows."""

    addresses: AddressSets
    reach: Numbers
    """How many bytes from there may be accessed."""
    call: Words
    """The index of each one's call."""


@dataclass(frozen=True)
class Sites:
    """Calls, and for each the function that it may call."""

    graph: GraphBuilder
    accesses: AccessLog
    regions: Regions
    rows: Words
    callees: Words
    is_certain: Mask
    """Whether the call can go nowhere else."""
    model: Model | None

    @property
    def uses(self) -> Uses:
        return self.regions.uses

    @property
    def fixed_count(self) -> Words:
        """How many of each call's arguments are not variadic."""
        return self.uses.code.functions.parameter_count[self.callees]

    def __getitem__(self, chosen: Mask) -> "Sites":
        return replace(self, rows=self.rows[chosen], callees=self.callees[chosen], is_certain=self.is_certain[chosen])

    def arguments(self, first: int | Words, *, onward: bool = False) -> tuple[Words, Words]:
        """The slots of the arguments at that position, or from there on, and the index of each one's call."""
        call, position, slots = arguments_of(self.uses.values, self.rows)
        wanted = np.broadcast_to(first, self.rows.shape)[call]
        is_chosen = position >= wanted if onward else position == wanted
        return slots[is_chosen], call[is_chosen]

    def pointers(self, first: int | Words, *, onward: bool = False, or_integers: bool = True) -> tuple[Words, Words]:
        """The same arguments as values, if they may lead to memory."""
        slots, call = self.arguments(first, onward=onward)
        used, values = self.uses.used[slots], self.uses.values
        is_wide = (values.kind[used] == Kind.INTEGER) & (values.size[used] >= self.uses.code.pointer_size)
        is_pointer = (values.kind[used] == Kind.POINTER) | is_wide & or_integers
        return used[is_pointer], call[is_pointer]

    def bytes_of(self, size: Size | None) -> Numbers:
        """For each call, the size where it is a constant, else 0."""
        return size_at(self.uses, self.rows, size)[0]

    def pointees_of(self, pointers: Words, call: Words, size: Size | None = None) -> Pointees:
        addresses, room = self.regions.addresses(pointers), reach(self.uses.values, pointers, is_one=size == ONE)
        return Pointees(addresses, np.minimum(room, self.regions.places.rest_of_struct(pointers)), call)

    def dereference(self, pointees: Pointees) -> Pointees:
        """Where the pointers that are stored in those objects lead."""
        addresses, which = self.regions.dereference(pointees.addresses)
        return Pointees(addresses, np.full(len(which), OPEN_ENDED), pointees.call[which])

    def pointees(self, path: AccessPath, size: Size | None = None) -> Pointees:
        """The memory that the path may point to, as far as an access of that size may go."""
        base, steps = path.split()
        if self.model is _RUST_VIRTUAL_MODEL and path == _FORMATTED:
            # The points-to analysis has not met this model, and so has no node for the path.
            found = self.dereference(self.pointees(argument(1)))
            return found._replace(reach=self.bytes_of(size)[found.call])
        if is_given(base):
            first = self.fixed_count if base.root is Root.REST else base.position
            # Most integers among all of a function's arguments are lengths, which may be differences of pointers.
            given = self.pointers(
                first, onward=base.root is not Root.ARGUMENT, or_integers=base.root is not Root.ONWARD
            )
            addresses, room, call = self.pointees_of(*given, size)
        else:
            nodes, call = self._nodes(base)
            addresses, room = _held_by(self.regions, nodes), np.full(len(call), OPEN_ENDED)
            if base.root is Root.ARGUMENT:
                depth = sum(step.move in (Move.LOAD, Move.CONTENTS) for step in base.steps)
                pointers = self.uses.values.argument(self.rows[call], base.position)
                addresses = replace(addresses, pointer=pointers, depth=np.full_like(pointers, depth))
        for step in steps:
            room = np.full(len(call), OPEN_ENDED)
            is_inside = step.move is Move.INSIDE
            addresses = addresses.anywhere() if is_inside else addresses.moved(self.bytes_of(step.size)[call])
        constant = self.bytes_of(size)[call]
        return Pointees(
            replace(addresses, sight=addresses.sight | np.uint32(Sight.BLOCK if size else 0)),
            np.where(constant > 0, constant, room),
            call,
        )

    def _nodes(self, path: AccessPath) -> tuple[Words, Words]:
        """The points-to analysis's nodes for the path, and the index of each one's call."""
        externals, every = self.regions.lowered.externals, np.arange(len(self.rows), dtype=np.uint32)
        if path in externals.shared:
            return np.full_like(every, externals.shared[path]), every
        if path not in externals.pointers:
            return every[:0], every[:0]
        known, is_direct = externals.pointers[path].rows, self.uses.values.callee(self.rows) != NONE
        keys = pair_keys(
            np.append(known.row, np.where(is_direct, self.rows, NONE)), np.append(known.callee, self.callees)
        )
        names, key = np.unique(keys, return_inverse=True)
        own, wanted = np.split(key.astype(np.uint32), [len(known.row)])
        nodes, call = join(group(len(names), own, known.node), wanted, every)
        # Through a pointer, or in a wrapper, only the call's result leads to an allocator's new object.
        allocating = every if path.root is Root.NEW and is_allocator(self.model) else every[:0]
        return np.append(nodes, self.rows[allocating]), np.append(call, allocating)

    def access(self, kind: Access, nodes: Words, pointees: Pointees) -> None:
        """Each call's node accesses that call's pointees."""
        self.accesses.add(kind, nodes[pointees.call], pointees.addresses, pointees.reach)

    def add_stored_pointers(self, nodes: Words, effect: Store) -> None:
        """Records what each call's node stores. New memory is whatever lies there afterwards."""
        stored = self.pointees(effect.value)
        if effect.value.root is Root.NEW:
            stored = self.dereference(self.pointees(effect.pointer))
            stored = stored._replace(addresses=AddressSets.of(stored.addresses.sets))
        elif effect.value.root is Root.HIDDEN:
            # The library loads it from where an earlier call left it.
            stored = stored._replace(addresses=replace(stored.addresses, depth=np.ones_like(stored.call)))
        self.accesses.stored_pointers.append(PointerMoves(nodes[stored.call], stored.addresses))

    def add_copy(self, effect: Copy) -> tuple[Copies, Words]:
        """Gives the nodes that the data passes through, and the index of each one's call."""
        count, sizes = len(self.rows), self.bytes_of(effect.size)
        targets, sources = (self.pointees(each, effect.size) for each in (effect.pointer, effect.source))
        is_exact: Mask = (sizes > 0) & self.is_certain
        for side in (targets, sources):
            is_exact &= np.bincount(side.call, minlength=count) == 1

        # A copy of known size between known places goes member by member, and replaces what was there.
        exact, others = where(is_exact), where(~is_exact)
        to, start = (side.addresses[is_exact[side.call]] for side in (targets, sources))
        to, start = (
            replace(one, struct=np.where(one.struct, one.struct, other.struct))
            for one, other in ((to, start), (start, to))
        )
        copy, offsets, widths = self.regions.split_copies(to, start, sizes[exact])
        pieces = self._copy_nodes(self.rows[exact[copy]])
        self.accesses.add(Access.READ, pieces.reader, start[copy].moved(offsets), widths)
        self.accesses.add(Access.WRITE, pieces.writer, to[copy].moved(offsets), widths)

        readers, nodes = np.full((2, count), NONE, np.uint32)
        readers[others], nodes[others] = self._copy_nodes(self.rows[others])
        self.access(Access.READ, readers, rows_at(sources, ~is_exact[sources.call]))
        self.access(Access.WEAK_WRITE, nodes, rows_at(targets, ~is_exact[targets.call]))
        return concatenated([pieces, Copies(readers[others], nodes[others])]), np.concatenate([exact[copy], others])

    def _copy_nodes(self, rows: Words) -> Copies:
        readers, writers = self.graph.auxiliary_nodes(rows), self.graph.statement_nodes(rows)
        self.graph.local.add(readers, writers)
        self.accesses.copies.add(readers, writers)
        return Copies(readers, writers)


def reach(values: Values, pointers: Words, *, is_one: bool = False) -> Numbers:
    """How many bytes a call may access through each pointer, when no constant says so.

    It stays in an array that is a member of a struct. From any other member it may run on, unless it takes one value.
    """
    room = values.room[pointers].astype(np.int64)
    return np.where((room > 0) & ((values.element_size[pointers] > 0) | is_one), room, OPEN_ENDED)


def _held_by(regions: Regions, nodes: Words) -> AddressSets:
    return AddressSets.of(regions.set_of(nodes))


def _may_point_to(regions: Regions, sets: Words, *outside: str) -> Mask:
    objects = np.array([outside_object(regions.uses.code, name) for name in outside])
    return np.greater(regions.count(sets, mask_of(objects, len(regions.lowered.object_origin))), 0)


def add_foreign_accesses(accesses: AccessLog, regions: Regions) -> None:
    """An access through a pointer from unknown code may touch all that has escaped. This comes after all accesses.

    A plug-in's pointers are not followed: most pointers of a program that loads one may be among them.
    """
    shared, (kind, phase, node, _) = regions.lowered.externals.shared, accesses.memory.rows
    escaped, plug_in = (np.array([shared[each]], np.uint32) for each in (UNKNOWN, PLUG_IN))
    regions.is_constant[regions.objects(regions.set_of(plug_in))[0]] = True
    is_chosen = _may_point_to(regions, np.concatenate([each.sets for each in accesses.addresses]), "unknown")
    for how, is_kind in ((Access.READ, kind == Access.READ), (Access.WEAK_WRITE, adds_data(kind))):
        for when in np.unique(phase[is_chosen & is_kind]).tolist():
            nodes = node[is_chosen & is_kind & (phase == when)]
            accesses.add(how, nodes, _held_by(regions, escaped.repeat(len(nodes))).anywhere(), 1, Phase(when))


def external_sites(
    graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls, models: Models
) -> Iterator[Sites]:
    """The calls of external functions, by model. Inline assembly and indirect calls of outside code have none."""
    functions, values = regions.uses.code.functions, regions.uses.values
    for model, members in models.group(functions.symbols, ~functions.is_defined).items():
        site, callee = calls.sites_of(members)
        yield Sites(graph, accesses, regions, calls.row[site], callee, calls.is_certain[site], model)
    site = where(calls.may_be_external & (calls.via == NONE))
    is_unknown = _may_point_to(regions, regions.set_of(values.called(calls.row[site])), "unknown", "user")
    assembly = values.having(Op.CALL)[values.is_assembly(values.having(Op.CALL))]
    # Where a call has targets in the program, a plug-in is taken to do no more than they do.
    is_virtual = _may_point_to(regions, regions.set_of(values.called(calls.row[site])), "virtual")
    is_rust = functions.language[calls.caller[site]] == Language.RUST
    for rows, model in (
        (np.append(assembly, calls.row[site[is_unknown]]), None),
        (calls.row[site[~is_unknown & ~is_virtual & (calls.targets.counts[site] == 0)]], _PLUG_IN_MODEL),
        (calls.row[site[is_virtual & ~is_rust]], _VIRTUAL_MODEL),
        (calls.row[site[is_virtual & is_rust]], _RUST_VIRTUAL_MODEL),
    ):
        yield Sites(graph, accesses, regions, rows, np.zeros_like(rows), np.zeros(len(rows), np.bool_), model)
