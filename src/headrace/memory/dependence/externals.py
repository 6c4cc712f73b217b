"""The calls of external functions, and the memory that the effects of their models access."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Kind, Numbers, Op, Values
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import AddressSets, Regions
from headrace.memory.dependence.statements import arguments_of
from headrace.memory.effects import AccessPath, Copy, Model, Move, Root
from headrace.memory.models import Models
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.tables import rows_at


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

    def pointers(self, first: int | Words, *, onward: bool = False) -> tuple[Words, Words]:
        """The same arguments as values, if they may lead to memory."""
        slots, call = self.arguments(first, onward=onward)
        used = self.uses.used[slots]
        is_pointer = self.uses.values.kind[used] == Kind.POINTER
        return used[is_pointer], call[is_pointer]

    def constant(self, position: int, calls: Words) -> Numbers:
        """The argument of these calls where it is a positive constant, else 0."""
        values = self.uses.values
        return values.integer(values.argument(self.rows[calls], position)).clip(0, OPEN_ENDED)

    def pointees_of(self, pointers: Words, call: Words) -> Pointees:
        return Pointees(self.regions.addresses(pointers), reach(self.uses.values, pointers), call)

    def dereference(self, pointees: Pointees) -> Pointees:
        """Where the pointers that are stored in those objects lead."""
        addresses, which = self.regions.dereference(pointees.addresses)
        return Pointees(addresses, np.full(len(which), OPEN_ENDED), pointees.call[which])

    def pointees(self, path: AccessPath) -> Pointees:
        """The program's memory that the path may point to."""
        if path.root is Root.ARGUMENT:
            found = self.pointees_of(*self.pointers(path.position))
        elif path.root is Root.REST:
            found = self.pointees_of(*self.pointers(self.fixed_count, onward=True))
        else:
            call = np.arange(len(self.rows) if path.root is Root.NEW else 0, dtype=np.uint32)
            found = self.pointees_of(self.rows[call], call)
        for step in path.steps:
            if step.move is Move.INSIDE:
                found = Pointees(found.addresses.anywhere(), np.full(len(found.call), OPEN_ENDED), found.call)
            else:
                found = self.dereference(found)
        return found

    def access(self, kind: Access, nodes: Words, pointees: Pointees) -> None:
        """Each call's node accesses that call's pointees."""
        self.accesses.add(kind, nodes[pointees.call], pointees.addresses, pointees.reach)

    def add_copy(self, effect: Copy) -> tuple[Words, Words]:
        """Gives the nodes that the data passes through, and the index of each one's call."""
        count, targets, sources = len(self.rows), self.pointees(effect.pointer), self.pointees(effect.source)
        every = np.arange(count, dtype=np.uint32)
        sizes = np.zeros(count, np.int64) if effect.size is None else self.constant(effect.size, every)
        is_exact: Mask = (sizes > 0) & self.is_certain
        for side in (targets, sources):
            is_exact &= np.bincount(side.call, minlength=count) == 1

        # A copy of known size between known places goes member by member, and replaces what was there.
        exact, others = where(is_exact), where(~is_exact)
        to, start = (side.addresses[is_exact[side.call]] for side in (targets, sources))
        copy, offsets, widths = self.regions.split_copies(to, start, sizes[exact])
        pieces = self.graph.statement_nodes(self.rows[exact[copy]])
        self.accesses.add(Access.READ, pieces, start[copy].moved(offsets), widths)
        self.accesses.add(Access.WRITE, pieces, to[copy].moved(offsets), widths)

        nodes = np.full(count, NONE, np.uint32)
        nodes[others] = self.graph.statement_nodes(self.rows[others])
        self.access(Access.READ, nodes, rows_at(sources, ~is_exact[sources.call]))
        self.access(Access.WEAK_WRITE, nodes, rows_at(targets, ~is_exact[targets.call]))
        return np.concatenate([pieces, nodes[others]]), np.concatenate([exact[copy], others])


def reach(values: Values, pointers: Words) -> Numbers:
    """How many bytes a call may access through each pointer, when no size says so.

    A pointer into an array that is a member of a struct stays in that array, which is one region.
    """
    is_inside = (values.op[pointers] == Op.ADDRESS) & (values.field[pointers] != NONE)
    bases = values.address(pointers[is_inside])
    is_inside[is_inside] = (values.op[bases] == Op.ADDRESS) & (values.field[bases] == values.field[pointers[is_inside]])
    return np.where(is_inside, 1, OPEN_ENDED)


def external_sites(
    graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls, models: Models
) -> Iterator[tuple[Model | None, Sites]]:
    """The calls of external functions, by model. Inline assembly and indirect calls of outside code have none."""
    functions, values = regions.uses.code.functions, regions.uses.values
    for model, members in models.group(functions.symbols, ~functions.is_defined).items():
        site, callee = calls.sites_of(members)
        yield model, Sites(graph, accesses, regions, calls.row[site], callee, calls.is_certain[site])
    rows = values.having(Op.CALL)
    rows = np.concatenate([rows[values.is_assembly(rows)], calls.row[calls.may_be_external & (calls.via == NONE)]])
    yield None, Sites(graph, accesses, regions, rows, np.zeros_like(rows), np.zeros(len(rows), np.bool_))
