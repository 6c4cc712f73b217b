"""Reads the call graph off the points-to solution."""

from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.solver import Solution
from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.pointers.builder import CALLER, ROW, VIA
from headrace.memory.pointers.lowering import Entries, Lowered
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import closure, distinct, distinct_values, group, number_rows, select


class CallEdges(NamedTuple):
    site: Words
    callee: Words


class Calls:
    """One site per call instruction, and one more for each that makes the C library call back.

    Functions are numbered as in `Code`, so intrinsics are among them. Sites are ordered by caller and instruction.
    """

    def __init__(self, uses: Uses, lowered: Lowered, solution: Solution, resolved: Words, entries: Entries) -> None:
        values, count = uses.values, len(uses.code.functions)
        rows = values.having(Op.CALL)
        rows = rows[values.op[values.operand(rows, 0)] != Op.OTHER_CONSTANT]
        named = uses.values.callee(rows)
        site, callee = resolved
        sites = lowered.sites[[CALLER, ROW, VIA]]
        is_outside = sites[0] == NONE

        # Copies of a wrapper's site fall together here. A callback gets an entry only if it has a callee.
        is_function = callee < count
        found = np.vstack([sites[:, site], callee])
        own = np.stack([values.function[rows], rows, np.full_like(rows, NONE), named])
        pairs = np.hstack([own, select(found, ~is_outside[site] & (is_function | (found[2] == NONE)))])
        pairs[2] += 1
        entry, (self.caller, self.row, self.via) = number_rows(pairs[:3])
        self.via -= 1
        self.callees = group(len(self.row), *distinct(select(np.stack([entry, pairs[3]]), pairs[3] < count)))
        self.is_indirect = ~mask_of(entry[: len(rows)][named != NONE], len(self.row))
        self.may_be_external = mask_of(entry[(pairs[3] >= count) & (pairs[3] != NONE)], len(self.row))
        self.main = entries.main
        self.entry_points = distinct_values(np.concatenate([entries.main, callee[is_outside[site] & is_function]]))

        self.holds_function = np.zeros(len(self.row), np.bool_)
        """Whether any function reaches the pointer, were there no type filter."""
        plain = where(sites[2] == NONE)
        plain = plain[~is_outside[plain]]
        held = solution.locations(solution.sets[lowered.constraints.sites.pointer[plain]], below=count)
        self.holds_function[entry[np.searchsorted(rows, sites[1, plain[held.counts > 0]])]] = True
        self._function_count = count

    @property
    def edges(self) -> CallEdges:
        return CallEdges(owners(self.callees.starts), self.callees.values)

    def reachable(self) -> Mask:
        """For each function, whether an entry of the program leads to it."""
        entry, callee = self.edges
        root = np.full_like(self.entry_points, self._function_count)
        edges = np.hstack([[self.caller[entry], callee], [root, self.entry_points]])
        reached = closure(group(self._function_count + 1, *edges), np.array([self._function_count], np.uint32))
        return mask_of(reached.values, self._function_count + 1)[:-1]
