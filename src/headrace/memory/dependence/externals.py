"""The memory that calls of external functions touch, by the terms of their models."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Kind, Op
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import AddressSets, Numbers, Regions
from headrace.memory.dependence.statements import (
    arguments_of,
)
from headrace.memory.models import Model, Models, Term
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import group, join
from headrace.ops.tables import rows_at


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

    def __getitem__(self, chosen: Mask) -> "Sites":
        return replace(self, rows=self.rows[chosen], callees=self.callees[chosen], is_certain=self.is_certain[chosen])

    def only_certain(self) -> "Sites":
        return self[self.is_certain]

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
        uses = self.uses
        return uses.constant(uses.argument(self.rows[calls], position)).clip(0, OPEN_ENDED)

    def reach(self, pointers: Words) -> Numbers:
        """How many bytes a call may touch through each pointer, when no size says so.

        A pointer into an array that is a member of a struct stays in that array, which is one region.
        """
        values = self.uses.values
        is_inside = (values.op[pointers] == Op.ADDRESS) & (values.field[pointers] != NONE)
        bases = values.operand(pointers[is_inside], 0)
        is_inside[is_inside] = (values.op[bases] == Op.ADDRESS) & (
            values.field[bases] == values.field[pointers[is_inside]]
        )
        return np.where(is_inside, 1, OPEN_ENDED)

    def memory(self, term: Term) -> tuple[AddressSets, Numbers, Words]:
        """Where the term points and how far, and the index of each one's call."""
        regions, every = self.regions, np.arange(len(self.rows), dtype=np.uint32)
        match term.operator:
            case "arg" | "rest":
                fixed = self.uses.code.functions.parameter_count[self.callees]
                pointers, call = (
                    self.pointers(int(term.name)) if term.operator == "arg" else self.pointers(fixed, onward=True)
                )
                return regions.addresses(pointers), self.reach(pointers), call
            case "inside":
                addresses, _, call = self.memory(term.operands[0])
                addresses = addresses.anywhere()
            case "load" | "contents":
                addresses, _, call = self.memory(term.operands[0])
                addresses, which = regions.dereference(addresses)
                call = call[which]
            case "new":
                addresses, call = regions.addresses(self.rows), every
            case _:
                addresses, call = regions.addresses(every[:0]), every[:0]
        return addresses, np.full(len(call), OPEN_ENDED), call

    def add_copy(self, target: Term, source: Term, size: Term | None = None) -> Words:
        """Gives the nodes that carry the data, then the index of each one's call."""
        count = len(self.rows)
        (to, to_reach, to_call), (start, start_reach, start_call) = self.memory(target), self.memory(source)
        sizes = self.constant(int(size.name), np.arange(count, dtype=np.uint32)) if size else np.zeros(count, np.int64)
        is_sized: Mask = (sizes > 0) & self.is_certain & (np.bincount(to_call, minlength=count) == 1)
        is_sized &= np.bincount(start_call, minlength=count) == 1
        targets, sources = to[is_sized[to_call]], start[is_sized[start_call]]
        copy, offsets, widths = self.regions.split_copies(targets, sources, sizes[is_sized])
        pieces = self.graph.statement_nodes(self.rows[is_sized][copy])
        self.accesses.add(Access.READ, pieces, sources[copy].moved(offsets), widths)
        self.accesses.add(Access.WRITE, pieces, targets[copy].moved(offsets), widths)
        carriers = np.full(count, NONE, np.uint32)
        carriers[~is_sized] = self.graph.statement_nodes(self.rows[~is_sized])
        for how, addresses, reach, call in (
            (Access.READ, start, start_reach, start_call),
            (Access.WEAK_WRITE, to, to_reach, to_call),
        ):
            loose = ~is_sized[call]
            self.accesses.add(how, carriers[call[loose]], addresses[loose], reach[loose])
        return np.hstack([[pieces, where(is_sized)[copy]], [carriers[~is_sized], where(~is_sized)]])


def sites_of(graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls, functions: Words) -> Sites:
    """The calls that may go to these functions, other than as a callback."""
    site, callee = rows_at(calls.edges, calls.via[calls.edges.site] == NONE)
    site, callee = join(group(len(regions.uses.code.functions), callee, site), functions, functions)
    return Sites(
        graph,
        accesses,
        regions,
        calls.row[site],
        callee,
        (calls.callees.counts[site] == 1) & ~calls.may_be_external[site],
    )


def external_sites(
    graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls, models: Models
) -> Iterator[tuple[Model | None, Sites]]:
    """The calls of external functions, by model. A call through a pointer to outside code has none."""
    functions = regions.uses.code.functions
    by_model: dict[Model | None, list[int]] = defaultdict(list)
    for function in where(~functions.is_defined).tolist():
        by_model[models.find(functions.symbols[function])].append(function)
    for model, members in by_model.items():
        yield model, sites_of(graph, accesses, regions, calls, np.array(members, np.uint32))
    values = regions.uses.values
    rows = values.having(Op.CALL)
    assembly = rows[values.op[values.operand(rows, 0)] == Op.OTHER_CONSTANT]
    rows = np.concatenate([assembly, calls.row[calls.may_be_external & (calls.via == NONE)]])
    yield None, Sites(graph, accesses, regions, rows, np.zeros_like(rows), np.zeros(len(rows), np.bool_))
