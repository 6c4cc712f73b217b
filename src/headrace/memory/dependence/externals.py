"""The memory that calls of external functions touch, by the terms of their models."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Kind, Op
from headrace.memory.dependence.network import Touch
from headrace.memory.dependence.regions import Numbers, Spots
from headrace.memory.dependence.statements import Statements
from headrace.memory.models import Model, Models, Term
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.relations import group, join
from headrace.ops.tables import rows_at


class Sites:
    """Calls, and for each the function that it may call."""

    def __init__(self, statements: Statements, rows: Words, callees: Words, is_certain: Mask) -> None:
        self.statements, self.network, self.rows, self.callees = statements, statements.network, rows, callees
        self.is_certain = is_certain
        """Whether the call can go nowhere else."""

    def only_certain(self) -> "Sites":
        chosen = self.is_certain
        return Sites(self.statements, self.rows[chosen], self.callees[chosen], chosen[chosen])

    def arguments(self, first: int | Words, *, onward: bool = False) -> tuple[Words, Words]:
        """The slots of the arguments at that position, or from there on, and the index of each one's call."""
        call, position, slots = self.statements.arguments(self.rows)
        wanted = np.broadcast_to(first, self.rows.shape)[call]
        is_chosen = position >= wanted if onward else position == wanted
        return slots[is_chosen], call[is_chosen]

    def pointers(self, first: int | Words, *, onward: bool = False) -> tuple[Words, Words]:
        """The same arguments as values, if they may lead to memory."""
        slots, call = self.arguments(first, onward=onward)
        used = self.network.uses.used[slots]
        is_pointer = self.network.values.kind[used] == Kind.POINTER
        return used[is_pointer], call[is_pointer]

    def constant(self, position: int, calls: Words) -> Numbers:
        """The argument of these calls where it is a positive constant, else 0."""
        uses = self.network.uses
        return uses.constant(uses.argument(self.rows[calls], position)).clip(0, OPEN_ENDED)

    def reach(self, pointers: Words) -> Numbers:
        """How many bytes a call may touch through each pointer, when no size says so.

        A pointer into an array that is a member of a struct stays in that array, which is one region.
        """
        values = self.network.values
        is_inside = (values.op[pointers] == Op.ADDRESS) & (values.field[pointers] != NONE)
        bases = values.operand(pointers[is_inside], 0)
        is_inside[is_inside] = (values.op[bases] == Op.ADDRESS) & (
            values.field[bases] == values.field[pointers[is_inside]]
        )
        return np.where(is_inside, 1, OPEN_ENDED)

    def memory(self, term: Term) -> tuple[Spots, Numbers, Words]:
        """Where the term points and how far, and the index of each one's call."""
        regions, every = self.network.regions, np.arange(len(self.rows), dtype=np.uint32)
        match term.operator:
            case "arg" | "rest":
                fixed = self.network.functions.parameter_count[self.callees]
                pointers, call = (
                    self.pointers(int(term.name)) if term.operator == "arg" else self.pointers(fixed, onward=True)
                )
                return regions.spots(pointers), self.reach(pointers), call
            case "inside":
                spots, _, call = self.memory(term.operands[0])
                spots = spots.anywhere()
            case "load" | "contents":
                spots, _, call = self.memory(term.operands[0])
                spots, which = regions.behind(spots)
                call = call[which]
            case "new":
                spots, call = regions.spots(self.rows), every
            case _:
                spots, call = regions.spots(every[:0]), every[:0]
        return spots, np.full(len(call), OPEN_ENDED), call

    def add_copy(self, target: Term, source: Term, size: Term | None = None) -> Words:
        """Gives the nodes that carry the data, then the index of each one's call."""
        network, count = self.network, len(self.rows)
        (to, to_reach, to_call), (start, start_reach, start_call) = self.memory(target), self.memory(source)
        sizes = self.constant(int(size.name), np.arange(count, dtype=np.uint32)) if size else np.zeros(count, np.int64)
        is_sized: Mask = (sizes > 0) & self.is_certain & (np.bincount(to_call, minlength=count) == 1)
        is_sized &= np.bincount(start_call, minlength=count) == 1
        lanes, copy = network.copy(
            self.rows[is_sized], to[is_sized[to_call]], start[is_sized[start_call]], sizes[is_sized]
        )
        carriers = np.full(count, NONE, np.uint32)
        carriers[~is_sized] = network.statements(self.rows[~is_sized])
        for how, spots, reach, call in (
            (Touch.READ, start, start_reach, start_call),
            (Touch.ADD, to, to_reach, to_call),
        ):
            loose = ~is_sized[call]
            network.touch(how, carriers[call[loose]], spots[loose], reach[loose])
        return np.hstack([[lanes, where(is_sized)[copy]], [carriers[~is_sized], where(~is_sized)]])


def sites_of(statements: Statements, functions: Words) -> Sites:
    """The calls that may go to these functions, other than as a callback."""
    calls = statements.network.calls
    site, callee = rows_at(calls.edges, calls.via[calls.edges.site] == NONE)
    site, callee = join(group(len(statements.network.functions), callee, site), functions, functions)
    return Sites(statements, calls.row[site], callee, (calls.callees.counts[site] == 1) & ~calls.may_be_external[site])


def external_sites(statements: Statements, models: Models) -> Iterator[tuple[Model | None, Sites]]:
    """The calls of external functions, by model. A call through a pointer to outside code has none."""
    functions, calls = statements.network.functions, statements.network.calls
    by_model: dict[Model | None, list[int]] = defaultdict(list)
    for function in where(~functions.is_defined).tolist():
        by_model[models.find(functions.symbols[function])].append(function)
    for model, members in by_model.items():
        yield model, sites_of(statements, np.array(members, np.uint32))
    values = statements.network.values
    rows = values.having(Op.CALL)
    assembly = rows[values.op[values.operand(rows, 0)] == Op.OTHER_CONSTANT]
    rows = np.concatenate([assembly, calls.row[calls.may_be_external & (calls.via == NONE)]])
    yield None, Sites(statements, rows, np.zeros_like(rows), np.zeros(len(rows), np.bool_))
