"""Reads the call graph off the points-to solution."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.solution import Solution
from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.pointers.lowering import Entries, Lowered
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import Multimap, distinct_values, group, join, number_rows, select
from headrace.ops.shared_lists import unite
from headrace.ops.tables import rows_at


class CallEdges(NamedTuple):
    site: Words
    callee: Words


class Calls:
    """One site per call instruction, and one more for each that makes the C library call back.

    Functions are numbered as in `Code`, so intrinsics are among them. Sites are ordered by caller and instruction.
    """

    def __init__(self, uses: Uses, lowered: Lowered, solution: Solution, entries: Entries) -> None:
        values, count = uses.values, len(uses.code.functions)
        self._function_count, self.main, self.is_unknown = count, entries.main, lowered.externals.is_unknown
        rows = values.having(Op.CALL)
        rows = rows[~values.is_assembly(rows)]
        named = values.callee(rows)

        # The solver's callees past the program's functions stand for outside code.
        numbers = np.arange(len(lowered.constraints.callees.signature), dtype=np.uint32)
        inside = solution.calls.mapped(np.where(numbers < count, numbers, np.uint32(NONE)))
        is_from_outside = lowered.sites.caller == NONE
        called, _ = join(inside.lists, distinct_values(inside.which[is_from_outside]))
        self.entry_points = distinct_values(np.concatenate([entries.main, called]))
        """The functions that outside code may call."""

        # A site is a distinct (caller, row, via), so the clones of a wrapper's call are one site again.
        leaves = solution.calls.having(numbers >= count) & (lowered.sites.via == NONE)
        listed = where(~is_from_outside & (leaves | (inside.counts > 0)))
        found = rows_at(lowered.sites, listed)
        keys = np.hstack([[values.function[rows], rows, np.zeros_like(rows)], [found.caller, found.row, found.via + 1]])
        site, (self.caller, self.row, via) = number_rows(keys)
        # The added 1 wraps `NONE` around to 0, which puts a call ahead of its callbacks.
        self.via = via - 1
        """For a callback, the external function that makes it, else `NONE`."""
        direct, resolved = np.stack([site[: len(rows)], named]), site[len(rows) :]
        self.targets = unite(
            len(via), np.stack([resolved, inside.which[listed]]), inside.lists, select(direct, named != NONE)
        )
        """Takes little room even where `callees` would be too large."""
        self.is_indirect = ~mask_of(site[where(named != NONE)], len(via))
        self.may_be_external = mask_of(resolved[leaves[listed]], len(via))
        self.is_certain: Mask = (self.targets.counts == 1) & ~self.may_be_external
        """Whether the site has one target, and can go nowhere else."""

        own = where((lowered.sites.via == NONE) & (lowered.sites.caller != NONE))
        held = solution.locations(
            solution.sets[lowered.constraints.sites.pointer[own]], np.arange(solution.memory.count) < count
        )
        self.holds_function = mask_of(site[np.searchsorted(rows, lowered.sites.row[own[held.counts > 0]])], len(via))
        """Whether any function would reach the pointer without the type filters."""

    @cached_property
    def callees(self) -> Multimap:
        return self.targets.expanded()

    @property
    def edges(self) -> CallEdges:
        return CallEdges(owners(self.callees.starts), self.callees.values)

    def site_of(self, rows: Words) -> Words:
        """The site of each call instruction."""
        own = where(self.via == NONE)
        sites: Words = own[self.row[own].searchsorted(rows)]
        return sites

    def sites_of(self, functions: Words) -> CallEdges:
        """The instructions that may call these functions. Callbacks are left out."""
        return CallEdges(*join(self._sites_by_callee, functions, functions))

    @cached_property
    def _sites_by_callee(self) -> Multimap:
        edges = rows_at(self.edges, self.via[self.edges.site] == NONE)
        return group(self._function_count, edges.callee, edges.site)

    def reachable(self) -> Mask:
        """For each function, whether an entry point leads to it."""
        return self.targets.reachable(self._function_count, self.caller, self.entry_points)
