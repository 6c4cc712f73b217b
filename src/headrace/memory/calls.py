"""Reads the call graph off the points-to solution."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.solution import Solution
from headrace.errors import LimitError
from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.pointers.lowering import Entries, Lowered
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import distinct_values, group, join, number_rows, pair_keys, reachable, select
from headrace.ops.shared_lists import SharedLists, unite
from headrace.ops.tables import rows_at

MOST_PAIRS = 10_000_000
"""Of a site and a target, in one table. Taint takes about 400 bytes for each."""


class CallEdges(NamedTuple):
    site: Words
    callee: Words


class Callers:
    """The sites that may call each function. Only those of the functions that are asked about are listed."""

    def __init__(self, targets: SharedLists, sites: Words, function_count: int) -> None:
        holder, callee = owners(targets.lists.starts), targets.lists.values
        self._lists = group(function_count, callee, holder)
        self._sites = group(len(targets.lists.counts), targets.which[sites], sites)
        self.counts = np.bincount(callee, self._sites.counts[holder], function_count).astype(np.uint32)

    def of(self, functions: Words) -> tuple[Words, Words]:
        """The sites of each function in turn, in ascending order, and the index of their function."""
        _check_pairs(self.counts[functions])
        site, index = join(self._sites, *join(self._lists, functions))
        order = np.argsort(pair_keys(index, site), kind="stable")
        return site[order], index[order]


class Calls:
    """One site per call instruction, and one more for each that makes the C library call back.

    Functions are numbered as in `Code`, so intrinsics are among them. Sites are ordered by caller and instruction.
    """

    def __init__(self, uses: Uses, lowered: Lowered, solution: Solution, entries: Entries) -> None:
        values, count = uses.values, len(uses.code.functions)
        self.function_count, self.main, self.is_unknown = count, entries.main, lowered.externals.is_unknown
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
        """Many sites may share many targets, so ask only for the pairs that are needed."""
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

    def callees_of(self, sites: Words, is_wanted: Mask | None = None) -> Words:
        """The wanted targets of each site in turn, in ascending order, and the index of their site."""
        targets = self.targets
        if is_wanted is not None:
            targets = targets.mapped(np.where(is_wanted, np.arange(len(is_wanted), dtype=np.uint32), np.uint32(NONE)))
        _check_pairs(targets.lists.counts[targets.which[sites]])
        return join(targets.lists, targets.which[sites])

    def edges(self, is_site: Mask | None = None, is_wanted: Mask | None = None) -> CallEdges:
        """From these sites to these functions, in ascending order. Either is all by default."""
        sites = np.arange(len(self.row), dtype=np.uint32) if is_site is None else where(is_site)
        callee, index = self.callees_of(sites, is_wanted)
        return CallEdges(sites[index], callee)

    def rows_calling(self, is_wanted: Mask) -> Words:
        """The instructions that may call one of these functions. Callbacks are left out."""
        rows: Words = self.row[self.targets.having(is_wanted) & (self.via == NONE)]
        return rows

    def called_by(self, is_site: Mask | None = None) -> Mask:
        """For each function, whether any of these sites may call it. That is all of them by default."""
        which = self.targets.which if is_site is None else self.targets.which[is_site]
        return mask_of(join(self.targets.lists, distinct_values(which))[0], self.function_count)

    def site_of(self, rows: Words) -> Words:
        """The site of each call instruction."""
        own = where(self.via == NONE)
        sites: Words = own[self.row[own].searchsorted(rows)]
        return sites

    def sites_of(self, functions: Words) -> CallEdges:
        """The instructions that may call these functions. Callbacks are left out."""
        site, index = self._callers.of(functions)
        return CallEdges(site, functions[index])

    @cached_property
    def _callers(self) -> Callers:
        return Callers(self.targets, where(self.via == NONE), self.function_count)

    def leading_to(self, is_wanted: Mask) -> Mask:
        """These functions, and those that may call one through any number of others."""
        # The nodes of this graph are the functions, followed by the lists of targets.
        lists, first, sites = self.targets.lists, np.uint32(self.function_count), where(self.caller != NONE)
        into_lists = [lists.values, owners(lists.starts) + first]
        edges = np.hstack([into_lists, [self.targets.which[sites] + first, self.caller[sites]]])
        return reachable(group(self.function_count + len(lists.counts), *edges), where(is_wanted))[:first]

    def reachable(self) -> Mask:
        """For each function, whether an entry point leads to it."""
        return self.targets.reachable(self.function_count, self.caller, self.entry_points)


def _check_pairs(counts: Words) -> None:
    if (count := int(counts.sum(dtype=np.uint64))) > MOST_PAIRS:
        raise LimitError(
            f"This needs {count:,} pairs of a call and a function that it may call, and the limit is {MOST_PAIRS:,}. "
            "Analyse a part of the program, with `--main` or `--exclude`."
        )
