"""Narrows the targets of calls whose pointer was loaded from an object that has lost its offsets.

In a large program most of the heap ends up collapsed, and every function stored anywhere in it then reaches every load.
Such a load, if it names a struct member, is instead given:

- whatever is stored to that member, of any object;
- the functions that visibly flow into a store to the same offset of another struct, or to no known member. This keeps
  calls through a cast of one struct to another, through a union, or through computed offsets.

A function visibly flows along copies and calls, through members, and out of any other load that gives only a few.

Every other load keeps what the points-to analysis gave it.
"""

from dataclasses import replace

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import EMPTY, Access, Accesses, Constraints
from headrace.analysis.pointers.sets import members
from headrace.analysis.pointers.solver import Solution, solve
from headrace.ops.arrays import NONE, Mask, Words, lookup, owners, where
from headrace.ops.relations import Multimap, distinct, holds, join, number_rows, select

_MOST_VISIBLE = 64
"""A load that gives more functions than this is taken to give a mixture, which says nothing of where each one goes."""
_OFFSETS = 0x10000


def filter_by_field(constraints: Constraints, solution: Solution, device: hr.Device) -> Words:
    """The solution's calls that remain."""
    accesses = constraints.accesses
    is_lost = (accesses.kind == Access.LOAD) & (accesses.field != NONE) & _reaches_collapsed(constraints, solution)
    if not is_lost.any() or not solution.calls.size:
        return solution.calls
    flow = _FunctionFlow(constraints, solution, is_lost, device)
    is_outside = constraints.object_flags[: len(constraints.callees.signature)] & EMPTY == 0
    narrowed = flow.narrowed(flow.visible(), constraints.callees.result[is_outside])
    return select(solution.calls, is_outside[solution.calls[1]] | holds(narrowed.calls, *solution.calls))


class _FunctionFlow:
    """Follows functions alone, with no memory. There is a node for each member, offset and loaded set instead."""

    def __init__(self, constraints: Constraints, solution: Solution, is_lost: Mask, device: hr.Device) -> None:
        self.constraints, self.device, self.is_lost = constraints, device, is_lost
        self.node_count = constraints.node_count
        accesses, callee_count = constraints.accesses, len(constraints.callees.signature)
        member, (fields,) = number_rows(np.append(accesses.field, np.uint32(NONE))[None])
        members = self.new_nodes(len(fields))
        # `NONE` is the last offset, and no load has that of `COPIED`.
        place, (offsets,) = number_rows(fields[None] % _OFFSETS)
        places = self.new_nodes(len(offsets))[place]
        self.member, self.place, self.anywhere = members[member[:-1]], places[member[:-1]], places[-1]

        self.is_load = (accesses.kind == Access.LOAD) | (accesses.kind == Access.CONTENTS)
        loads = where(self.is_load)
        which, self.functions = _distinct_sets(solution, accesses.other[loads], callee_count)
        self.set_of = np.zeros_like(accesses.other)
        self.set_of[loads] = which
        self.sets = self.new_nodes(len(self.functions.counts))

        is_store = (accesses.kind == Access.STORE) | (accesses.kind == Access.INITIALIZE)
        self.copies = [
            constraints.copies,
            select(np.stack([accesses.pointer, accesses.other]), accesses.kind == Access.SHIFT),
            select(np.stack([accesses.other, self.member]), is_store),
            select(np.stack([self.sets[self.set_of], accesses.other]), self.is_load & ~is_lost),
            np.stack([members, places]),
        ]
        self.addresses = select(constraints.addresses, constraints.addresses[1] < callee_count)

    def new_nodes(self, count: int) -> Words:
        self.node_count += count
        return np.arange(self.node_count - count, self.node_count, dtype=np.uint32)

    def visible(self) -> Solution:
        accesses, is_few = self.constraints.accesses, self.functions.counts <= _MOST_VISIBLE
        by_member = select(np.stack([self.member, accesses.other]), self.is_load & (accesses.field != NONE))
        seeds = np.hstack([self.addresses, join(self.functions, where(is_few), self.sets[is_few])[::-1]])
        # What such a load gets from another struct goes on visibly, too.
        lost = where(self.is_lost & is_few[self.set_of])
        functions, load = join(self.functions, self.set_of[lost], lost)
        while True:
            visible = self.solve(self.constraints, [*self.copies, by_member], seeds)
            is_new = _has(visible, self.place[load], functions) & ~_has(visible, accesses.other[load], functions)
            if not is_new.any():
                return visible
            seeds = np.hstack([seeds, [accesses.other[load[is_new]], functions[is_new]]])

    def narrowed(self, visible: Solution, outside: Words) -> Solution:
        """`outside` has the nodes of code outside the program.

        That calls all that it can reach, but passes on only what it was visibly given, or one call of a plug-in would
        undo the filter.
        """
        outside = outside[outside != NONE]
        given = self.new_nodes(len(outside))
        sent = np.arange(self.node_count, dtype=np.uint32)
        sent[outside] = given
        members, places = distinct(select(np.stack([self.member, self.place]), self.is_lost))
        sources = np.concatenate([places, np.full_like(places, self.anywhere), outside])
        seen = visible.locations(visible.sets[sources])
        seeds = [
            self.addresses,
            np.stack([self.sets[owners(self.functions.starts)], self.functions.values]),
            np.stack([np.concatenate([members, members, given])[owners(seen.starts)], seen.values]),
        ]
        copies = [*self.copies, select(np.stack([self.member, self.constraints.accesses.other]), self.is_lost)]
        sites, callees = self.constraints.sites, self.constraints.callees
        arguments = Multimap(sites.arguments.starts, lookup(sent, sites.arguments.values, NONE))
        sending = replace(
            self.constraints,
            sites=replace(sites, arguments=arguments),
            callees=replace(callees, result=lookup(sent, callees.result, NONE)),
        )
        return self.solve(sending, [np.stack([sent[each[0]], each[1]]) for each in copies], np.hstack(seeds))

    def solve(self, constraints: Constraints, copies: list[Words], addresses: Words) -> Solution:
        callees, nothing = constraints.callees, np.empty(0, np.uint32)
        reduced = replace(
            constraints,
            node_count=self.node_count,
            object_flags=constraints.object_flags[: len(callees.signature)],
            addresses=addresses,
            copies=np.hstack(copies),
            accesses=Accesses(*[nothing] * len(Accesses._fields)),
            callees=replace(callees, allocates=np.zeros_like(callees.allocates)),
        )
        return solve(reduced, self.device)


def _has(solution: Solution, nodes: Words, functions: Words) -> Mask:
    which, held = _distinct_sets(solution, nodes)
    return holds(np.stack([owners(held.starts), held.values]), which, functions)


def _distinct_sets(solution: Solution, nodes: Words, below: int = NONE) -> tuple[Words, Multimap]:
    which, (sets,) = number_rows(solution.sets[None, nodes])
    return which, solution.locations(sets, below=below)


def _reaches_collapsed(constraints: Constraints, solution: Solution) -> Mask:
    """For each access, whether its pointer may point to any byte of an object that holds pointers."""
    which, (sets,) = number_rows(solution.sets[None, constraints.accesses.pointer])
    owner, _, stride, _ = solution.memory.describe(np.arange(solution.memory.count, dtype=np.uint32))
    is_lost = (solution.is_collapsed[owner] | (stride == 1)) & (solution.contents[owner] != 0)
    reaches: Mask = members(solution.arena, sets, is_lost, image=np.zeros_like(owner)).counts > 0
    return reaches[which]
