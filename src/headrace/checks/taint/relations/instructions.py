"""The program one instruction at a time, for analyses that visit only a few of them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from headrace.checks.taint.control_flow import ControlFlow
from headrace.llvm.code import GlobalFlag, Op
from headrace.llvm.symbols import spellings
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, mask_of
from headrace.ops.relations import Multimap, group

_HELPER_ROWS = 400
"""About 40 lines."""


def column(array: NDArray[Any]) -> Sequence[int]:
    """A view whose elements are Python's integers, which are several times faster to fetch than NumPy's."""
    return cast(Sequence[int], np.ascontiguousarray(array).data)


class Lists:
    def __init__(self, lists: Multimap) -> None:
        self._starts, self._values = column(lists.starts), column(lists.values)

    def __getitem__(self, key: int) -> Sequence[int]:
        return self._values[self._starts[key] : self._starts[key + 1]]


class Versions(NamedTuple):
    """Where a variable or a place in memory gets a new value."""

    writes: dict[int, list[int]]
    """By block, in order."""
    merges: set[int]
    """The blocks at which different values meet."""


class Version(NamedTuple):
    """The value that the instruction `write` left, or that `merge` starts with. With neither, that on entry."""

    write: int = NONE
    merge: int = NONE


class Instructions:
    """The columns are those of `Values` and `ControlFlow`."""

    def __init__(self, program: AnalysedProgram, flow: ControlFlow, is_wrapper: Mask) -> None:
        uses, values, functions = program.uses, program.values, program.code.functions
        self.code, self.operands = program.code, Lists(values.operands)
        self.op, self.detail, self.number = column(values.op), column(values.detail), column(values.number)
        self.kind, self.size, self.field = column(values.kind), column(values.size), column(values.field)
        self.stride, self.span, self.room = column(values.stride), column(values.span), column(values.room)
        self.index_bytes, self.element_size = column(values.index_bytes), column(values.element_size)
        self.function, self.block = column(values.function), column(values.block)
        self.is_variable, self._name = column(uses.is_variable), column(values.name)

        self.last, self.if_true, self.loop = column(flow.last), column(flow.if_true), column(flow.loop)
        self.dominator, self._depth = column(flow.dominator), column(flow.depth)
        self.successors, self._predecessors = Lists(flow.successors), Lists(flow.predecessors)
        self._frontiers = Lists(flow.frontiers)

        self.first_row, self.end_row = column(functions.body_starts), column(functions.body_ends)
        self.parameter_count, self.is_defined = (
            column(functions.parameter_count),
            column(functions.is_defined & ~is_wrapper),
        )
        stores, calls, returns = (values.having(op) for op in (Op.STORE, Op.CALL, Op.RETURN))
        addresses = values.address(stores)
        self.stores_to = Lists(group(len(values), addresses, stores))
        """By the row of the address."""
        others = np.sort(np.concatenate([stores[~uses.is_variable[addresses]], calls]))
        self.stores_and_calls = Lists(group(len(functions), values.function[others], others))
        """By function, without the stores to plain variables."""
        self.calls_in = Lists(group(len(flow.last), values.block[calls], calls))
        bytes_stored = stores[(values.size[values.stored(stores)] == 1) & ~uses.is_variable[addresses]]
        self.byte_stores_in = Lists(group(len(flow.last), values.block[bytes_stored], bytes_stored))
        self.returns = Lists(group(len(functions), values.function[returns], returns))
        ends = flow.last[(flow.successors.counts == 0) & (values.op[flow.last] != Op.RETURN)]
        self.may_stop = column(mask_of(values.function[ends], len(functions)))
        """For each function, whether a path through it ends in a call that never returns."""

        self._calls, self._callers = program.calls, dict[int, list[int]]()
        self.is_entry_point = column(mask_of(program.calls.entry_points, len(functions)))
        self._names: dict[int, str] = {}

    def callers(self, function: int) -> list[int]:
        """The calls that may go to a function."""
        if function not in self._callers:
            rows = self._calls.row[self._calls.sites_of(np.array([function], np.uint32)).site]
            self._callers[function] = rows[rows != NONE].tolist()
        return self._callers[function]

    def callee(self, call: int) -> int:
        called = self.operands[call][0]
        return self.detail[called] if self.op[called] == Op.FUNCTION else NONE

    def is_helper(self, function: int) -> bool:
        """Whether it is small enough to be looked into at each call, and returns in one place."""
        if function == NONE or not self.is_defined[function]:
            return False
        return self.end_row[function] - self.first_row[function] <= _HELPER_ROWS and len(self.returns[function]) == 1

    def arguments(self, call: int) -> Sequence[int]:
        return self.operands[call][1:]

    def library_name(self, call: int) -> str:
        """The plain name of the external function or intrinsic that it calls, or else nothing."""
        if (callee := self.callee(call)) == NONE or self.is_defined[callee]:
            return ""
        if callee not in self._names:
            symbol = self.code.functions.symbols[callee]
            self._names[callee] = spellings(symbol.removeprefix("llvm.").partition(".")[0])[-1]
        return self._names[callee]

    def name_of(self, row: int) -> str:
        """Of a function or a variable."""
        return "" if self._name[row] == NONE else self.code.names[self._name[row]]

    def is_constant(self, row: int) -> bool:
        return self.op[row] == Op.GLOBAL and bool(self.detail[row] & GlobalFlag.CONSTANT)

    def predecessors(self, block: int) -> list[int]:
        """Without those that never run."""
        return [each for each in self._predecessors[block] if self.dominator[each] != NONE]

    def dominators(self, block: int) -> Iterator[int]:
        """From the block itself up to the entry."""
        yield block
        while (above := self.dominator[block]) != block and above != NONE:
            yield (block := above)

    def dominates(self, above: int, below: int) -> bool:
        for _ in range(self._depth[below] - max(self._depth[above], 0)):
            below = self.dominator[below]
        return above == below

    def versions(self, writes: Iterable[int]) -> Versions:
        by_block: dict[int, list[int]] = {}
        for row in sorted(writes):
            by_block.setdefault(self.block[row], []).append(row)
        merges, pending = set(), list(by_block)
        while pending:
            for block in self._frontiers[pending.pop()]:
                if block not in merges:
                    merges.add(block)
                    pending.append(block)
        return Versions(by_block, merges)

    def version_before(self, row: int, versions: Versions) -> Version:
        writes, merges = versions
        own = self.block[row]
        for block in self.dominators(own) if writes else ():
            if (rows := writes.get(block)) and (earlier := bisect_left(rows, row) if block == own else len(rows)):
                return Version(write=rows[earlier - 1])
            if block in merges:
                return Version(merge=block)
        return Version()
