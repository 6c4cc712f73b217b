"""Reads the call graph off the points-to solution."""

from dataclasses import dataclass

import numpy as np

from headrace.analysis.pointers.solver import Solution
from headrace.c.call_graph import Call, CallGraph, Function, NoTarget
from headrace.c.code import Op
from headrace.c.listing import Listing
from headrace.c.pointers.builder import CALLER, ROW, VIA
from headrace.c.pointers.calls import direct_callees
from headrace.c.pointers.lowering import Entries, Lowered
from headrace.c.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import closure, distinct, distinct_values, group, number_rows, select


class Calls:
    """One entry per call instruction, and one more for each that makes the C library call back.

    Functions are numbered as in `Code`, so intrinsics are among them. Entries are ordered by caller and instruction.
    """

    def __init__(self, uses: Uses, lowered: Lowered, solution: Solution, resolved: Words, entries: Entries) -> None:
        values, count = uses.values, len(uses.code.functions)
        rows = values.having(Op.CALL)
        rows = rows[values.op[values.operand(rows, 0)] != Op.OTHER_CONSTANT]
        named = direct_callees(uses, rows)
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
        self.entries = distinct_values(np.concatenate([entries.main, callee[is_outside[site] & is_function]]))

        self.holds_function = np.zeros(len(self.row), np.bool_)
        """Whether any function reaches the pointer, were there no type filter."""
        plain = where(sites[2] == NONE)
        plain = plain[~is_outside[plain]]
        held = solution.locations(solution.sets[lowered.constraints.sites.pointer[plain]], below=count)
        self.holds_function[entry[np.searchsorted(rows, sites[1, plain[held.counts > 0]])]] = True
        self._function_count = count

    @property
    def edges(self) -> Words:
        """Entries, then their callees."""
        return np.stack([owners(self.callees.starts), self.callees.values])

    def reachable(self) -> Mask:
        """For each function, whether an entry of the program leads to it."""
        entry, callee = self.edges
        root = np.full_like(self.entries, self._function_count)
        edges = np.hstack([[self.caller[entry], callee], [root, self.entries]])
        reached = closure(group(self._function_count + 1, *edges), np.array([self._function_count], np.uint32))
        return mask_of(reached.values, self._function_count + 1)[:-1]


@dataclass(frozen=True)
class Analysed:
    """What the points-to analysis leaves for the others."""

    uses: Uses
    lowered: Lowered
    solution: Solution
    calls: Calls


def call_graph(listing: Listing, calls: Calls, is_unknown: Mask, device: str) -> CallGraph:
    functions: list[Function] = listing.functions
    ids, code = listing.function_ids, listing.code
    named = calls.callees.values.take(calls.callees.starts[:-1], mode="clip") if len(calls.callees.values) else None
    is_shown = calls.is_indirect if named is None else calls.is_indirect | (ids[named] != NONE)
    reasons = np.select(
        [calls.callees.counts > 0, calls.may_be_external, ~calls.reachable()[calls.caller], calls.holds_function],
        [0, 1, 2, 3],
        4,
    )
    explained = None, NoTarget.EXTERNAL, NoTarget.UNREACHABLE, NoTarget.FILTERED, NoTarget.NEVER_SET
    targets, shown = ids[calls.callees.values].tolist(), where(is_shown)
    columns = (ids[calls.caller], calls.callees.starts[:-1], calls.callees.starts[1:], calls.is_indirect, calls.via)
    rows = zip(
        *(column[shown].tolist() for column in (*columns, calls.may_be_external, reasons)),
        listing.places(calls.row[shown]),
        strict=True,
    )
    symbols = code.functions.symbols
    found = [
        Call(
            caller,
            tuple(targets[first:last]),
            indirect,
            None if via == NONE else symbols[via],
            file,
            line,
            column,
            outside,
            explained[reason],
        )
        for caller, first, last, indirect, via, outside, reason, (file, line, column) in rows
    ]
    unknown = sorted(symbols[each] for each in where(is_unknown))
    return CallGraph(functions, found, ids[calls.entries].tolist(), unknown, device)
