"""A program's functions as graphs and variable accesses, with the way back to the source."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from headrace.analysis.flow.accesses import Accesses
from headrace.analysis.soundness import Bound, Soundness
from headrace.graphs.graph import GraphBatch, packed
from headrace.llvm.code import Op
from headrace.llvm.functions import Function
from headrace.llvm.uses import Uses
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, mask_of, where


@dataclass(frozen=True, slots=True)
class DirectCall:
    callee: Function
    file: str | None
    line: int | None
    column: int | None


@dataclass(frozen=True, slots=True)
class Block:
    function: Function
    graph: int
    """The function's place in the batch."""
    file: str | None
    line: int | None
    """Of its first instruction that has one."""
    calls: tuple[DirectCall, ...]
    """In order, without LLVM's intrinsics."""
    returns: bool
    """A block that ends in a call such as `abort` has no successor either, but does not return."""


@dataclass(frozen=True, slots=True)
class AccessSite:
    function: Function
    variable: str | None
    """`None` for one that the compiler made."""
    file: str | None
    line: int | None
    column: int | None
    is_argument: bool
    """It is the write that gives a parameter its value, and is placed at the declaration."""


class ControlFlow:
    """Make one with `Program.control_flow`. A node is a basic block, and `longjmp` has no edge.

    The variables are the locals and parameters that are only read and written whole, so no pointer leads to them.
    """

    def __init__(self, program: AnalysedProgram) -> None:
        listing, code, values = program.listing, program.code, program.values
        defined = where(code.functions.is_defined)
        self._listing, self._values = listing, values
        self.functions: list[Function] = [listing.functions[each] for each in listing.function_ids[defined].tolist()]
        """Those that are defined, one for each graph."""
        self.graphs = GraphBatch.from_edges(np.diff(code.functions.block_starts)[defined], code.block_edges.T)

        self._rows, self._local = _variable_accesses(program.uses)
        self._variable_rows = where(mask_of(self._local, len(values)))
        self._variable_starts = np.searchsorted(
            self._variable_rows, [*code.functions.body_starts[defined], len(values)]
        )
        node = values.block[self._rows]
        first_variable = self._variable_starts[packed(self.graphs).graph_of[node]]
        variable = (np.searchsorted(self._variable_rows, self._local) - first_variable).astype(np.uint32)
        soundness = Soundness(Bound.EXACT, "the accesses of the locals that no pointer leads to")
        self.accesses = Accesses(node, variable, values.op[self._rows] == Op.STORE, soundness)

    @cached_property
    def variables(self) -> list[list[str | None]]:
        """For each graph, the name of each variable, or `None` if the compiler made it."""
        names = list(map(self._listing.name, self._variable_rows.tolist()))
        return [names[first:last] for first, last in pairwise(self._variable_starts.tolist())]

    @cached_property
    def sites(self) -> list[AccessSite]:
        """One for each row of `accesses`."""
        values, listing, rows = self._values, self._listing, self._rows
        writes = where(values.op[rows] == Op.STORE)
        stored = values.stored(rows[writes])
        # A `_Bool` is widened on its way to the stack.
        is_cast = values.op[stored] == Op.CAST
        stored[is_cast] = values.operand(stored[is_cast], 0)
        is_argument = mask_of(writes[values.op[stored] == Op.PARAMETER], len(rows))
        places = listing.places(np.where(is_argument, self._local, rows))
        graphs = packed(self.graphs).graph_of[values.block[rows]]
        facts = zip(graphs.tolist(), self._local.tolist(), places, is_argument.tolist(), strict=True)
        return [
            AccessSite(self.functions[graph], listing.name(local), *place, argument)
            for graph, local, place, argument in facts
        ]

    @cached_property
    def blocks(self) -> list[Block]:
        """One for each node of the batch."""
        values, graphs = self._values, packed(self.graphs)
        placed = where((values.block != NONE) & (values.line != 0) & (values.op != Op.LOCAL))
        first_rows = np.full(graphs.node_count, NONE, np.uint32)
        np.minimum.at(first_rows, values.block[placed], placed)
        returns = mask_of(values.block[values.having(Op.RETURN)], graphs.node_count)
        places = self._listing.places(first_rows)
        facts = zip(graphs.graph_of.tolist(), places, self._calls(), returns.tolist(), strict=True)
        return [
            Block(self.functions[graph], graph, file, line, tuple(calls), does_return)
            for graph, (file, line, _), calls, does_return in facts
        ]

    def _calls(self) -> list[list[DirectCall]]:
        values, listing = self._values, self._listing
        rows, callees = values.direct_calls()
        callees = listing.function_ids[callees]
        calls: list[list[DirectCall]] = [[] for _ in range(packed(self.graphs).node_count)]
        for block, callee, place in zip(
            values.block[rows].tolist(), callees.tolist(), listing.places(rows), strict=True
        ):
            if callee != NONE:
                calls[block].append(DirectCall(listing.functions[callee], *place))
        return calls

    def __repr__(self) -> str:
        return f"ControlFlow({len(self.functions)} functions, {len(self._rows)} accesses)"


def _variable_accesses(uses: Uses) -> tuple[Words, Words]:
    """Like `Uses.variable_accesses`, without the variables that some store writes only in part."""
    values, (rows, local) = uses.values, uses.variable_accesses
    is_store = values.op[rows] == Op.STORE
    size = values.size[rows]
    size[is_store] = values.size[values.stored(rows[is_store])]
    widest = np.zeros(len(values), np.uint32)
    np.maximum.at(widest, local, size)
    # Writing a union's narrower member leaves the rest of the old value.
    is_kept = ~mask_of(local[is_store & (size < widest[local])], len(values))[local]
    return rows[is_kept], local[is_kept]
