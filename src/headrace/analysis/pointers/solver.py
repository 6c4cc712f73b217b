"""The rounds of the points-to analysis: collapse cycles, propagate, share equal sets, and resolve what has changed."""

from dataclasses import dataclass

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.condensation import condense, plan
from headrace.analysis.pointers.constraints import COLLAPSED, Constraints, bind
from headrace.analysis.pointers.memory import Memory
from headrace.analysis.pointers.propagation import propagate
from headrace.analysis.pointers.sets import SIZE, empty_arena, images, members, share, with_singletons
from headrace.analysis.pointers.substitution import substitute
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import Multimap, distinct, distinct_values, join, number_rows, select


@dataclass(frozen=True)
class Solution:
    """The least solution of the constraints, so an over-approximation of what each pointer holds in any run."""

    sets: Words
    """For each node, a name that nodes with equal sets share. The empty set is 0."""
    contents: Words
    """For each object, the set of all that its cells hold."""
    calls: Words
    """Sites, then their callees, in ascending order."""
    arena: Words
    memory: Memory

    def locations(self, sets: Words, *, below: int | None = None) -> Multimap:
        return members(self.arena, self.memory.width, sets, below=below)

    def sizes(self, sets: Words) -> Words:
        return self.arena[sets + SIZE]

    def images(self, sets: Words, of_object: Words) -> Multimap:
        """For each set, the distinct values that its objects have in `of_object`, but for `NONE`."""
        return images(self.arena, sets, of_object[self.memory.object_of[: self.memory.count]])

    def objects(self, sets: Words, is_wanted: Mask) -> Multimap:
        return self.images(sets, np.where(is_wanted, np.arange(len(is_wanted), dtype=np.uint32), np.uint32(NONE)))

    def locations_in(self, sets: Words, is_wanted: Mask) -> Multimap:
        """The locations of each set that lie in the wanted objects."""
        every = np.arange(self.memory.count, dtype=np.uint32)
        return images(self.arena, sets, np.where(is_wanted[self.memory.object_of[every]], every, np.uint32(NONE)))

    def reachable(self, is_root: Mask, nodes: Words) -> Mask:
        """For each object, whether it is a root, or pointers lead to it from one or from one of the nodes."""
        is_reached = is_root
        sets = np.concatenate([self.sets[nodes[nodes != NONE]], self.contents[is_root]])
        while len(sets):
            found = mask_of(self.objects(distinct_values(sets), ~is_reached).values, len(is_root))
            sets, is_reached = self.contents[found], is_reached | found
        return is_reached

    @property
    def is_collapsed(self) -> Mask:
        collapsed: Mask = self.memory.flags & COLLAPSED != 0
        return collapsed


def solve(constraints: Constraints, device: hr.Device) -> Solution:
    solver = _Solver(constraints, device)
    while solver.has_news:
        solver.propagate()
        solver.resolve_calls()
        solver.resolve_accesses()
    return solver.solution()


class _Solver:
    """Its own nodes are the cycles of the constraints' nodes and of cells, and are numbered anew in each round."""

    def __init__(self, constraints: Constraints, device: hr.Device) -> None:
        self.constraints, self.device = constraints, device
        self.node_of, variables = substitute(constraints)
        self.node_count = variables + len(constraints.object_flags)
        self.memory = Memory(constraints, np.arange(variables, self.node_count, dtype=np.uint32))
        self.arena, self.sets = empty_arena(), np.zeros(self.node_count, np.uint32)
        self.edges, self.new_edges = np.empty((2, 0), np.uint32), [self.node_of[constraints.copies]]
        # (node, set) pairs that the next wave starts from.
        self.gifts: list[Words] = []
        self.give_addresses(constraints.addresses)
        self.calls = [np.empty((2, 0), np.uint32)]
        self.has_news = True

        accesses = constraints.accesses
        step, self.steps = number_rows(np.vstack([accesses.kind, accesses.steps]))
        nodes = self.node_of[accesses.pointer], self.node_of[accesses.other]
        self.step, pointers, self.others = distinct(np.stack([step, *nodes]))
        # The pointers of the accesses, then of the sites, and the set that each had when it was last resolved.
        self.pointers = np.concatenate([pointers, self.node_of[constraints.sites.pointer]])
        self.resolved = np.zeros_like(self.pointers)

    def give_addresses(self, addresses: Words) -> None:
        self.arena, sets = with_singletons(self.arena, addresses[1])
        self.gifts.append(np.stack([self.node_of[addresses[0]], sets]))

    def propagate(self) -> None:
        new_edges = np.hstack(self.new_edges)
        edges = np.hstack([self.edges, new_edges])
        renamed, count = condense(self.node_count, edges)

        # Where a cycle joins different sets, its readers each hold only a part, so it starts again from nothing.
        sets = np.zeros(count, np.uint32)
        sets[renamed] = self.sets
        sets[renamed[sets[renamed] != self.sets]] = 0
        merged = where(sets[renamed] != self.sets)
        gifts = np.hstack([*self.gifts, [new_edges[1], self.sets[new_edges[0]]], [merged, self.sets[merged]]])
        receivers, given = select(gifts, (gifts[1] != 0) & (gifts[1] != sets[renamed[gifts[0]]]))

        self.node_count, self.gifts, self.new_edges = count, [], []
        self.node_of, self.pointers, self.others = renamed[self.node_of], renamed[self.pointers], renamed[self.others]
        self.memory.rename_nodes(renamed)
        self.edges, wave = plan(count, renamed.take(edges), renamed[receivers])
        slots, passed_on = np.concatenate([sets, given]), np.concatenate([sets, np.zeros_like(given)])
        arena, slots = propagate(wave, slots, passed_on, self.arena, self.memory.width, self.device)

        live = np.concatenate([slots[:count], self.resolved])
        self.arena, live = share(arena, live, self.memory.retired, self.memory.object_of)
        self.sets, self.resolved = live[:count], live[count:]
        self.has_news = bool((self.sets[self.pointers] != self.resolved).any())

    def take_news(self, first: int, last: int) -> tuple[Words, Words, Words]:
        """Which of these pointers have grown, counted from `first`, with their sets before and after."""
        resolved, now = self.resolved[first:last], self.sets[self.pointers[first:last]]
        grown = where(now != resolved)
        before = resolved[grown]
        resolved[grown] = now[grown]
        return grown, before, now[grown]

    def resolve_calls(self) -> None:
        # call(S, F) :- F ∈ set(pointer(S)), signature(S) = signature(F).
        sites, callees = self.constraints.sites, self.constraints.callees
        grown, before, after = self.take_news(len(self.step), len(self.pointers))
        found = members(self.arena, self.memory.width, after, without=before, below=len(callees.signature))
        calls = np.stack([grown[owners(found.starts)], found.values])
        wanted, offered = sites.signature[calls[0]], callees.signature[calls[1]]
        calls = select(calls, (wanted == offered) | (wanted == NONE) | (offered == NONE))
        copies, addresses = bind(sites, callees, calls)
        self.calls.append(calls)
        self.new_edges.append(self.node_of[copies])
        self.give_addresses(addresses)

    def resolve_accesses(self) -> None:
        grown, before, after = self.take_news(0, len(self.step))
        group_of, (step, before, after) = number_rows(np.stack([self.step[grown], before, after]))
        starts = starts_of(np.bincount(group_of))
        others = self.others[grown[np.argsort(group_of, kind="stable")]]
        edges, self.arena, shifted, count = self.memory.resolve(
            np.ascontiguousarray(self.steps[:, step].T), before, after, starts, others, self.arena, self.node_count
        )
        self.sets = np.concatenate([self.sets, np.zeros(count - self.node_count, np.uint32)])
        self.node_count = count
        self.new_edges.append(edges)
        shifts = where(shifted != 0)
        self.gifts.append(join(Multimap(starts, others), shifts, shifted[shifts]))

    def solution(self) -> Solution:
        sets, contents = self.sets[self.node_of], self.sets[self.memory.contents]
        return Solution(sets, contents, distinct(np.hstack(self.calls)), self.arena, self.memory)
