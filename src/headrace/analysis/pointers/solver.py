"""The rounds of the points-to analysis: merge cycles, propagate, compact the sets, and resolve what has changed."""

from dataclasses import dataclass

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.condensation import Condensation
from headrace.analysis.pointers.constraints import COLLAPSED, Constraints, bind
from headrace.analysis.pointers.memory import Group, Memory
from headrace.analysis.pointers.propagation import propagate
from headrace.analysis.pointers.sets import SIZE, add_singletons, compact, members, new_arena
from headrace.analysis.pointers.substitution import substitute
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import Multimap, distinct, distinct_values, group, number_rows, select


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

    def locations(self, sets: Words, *, below: int = NONE) -> Multimap:
        return members(self.arena, sets, np.arange(self.memory.count) < below)

    def sizes(self, sets: Words) -> Words:
        return self.arena[sets + SIZE]

    def images(self, sets: Words, of_object: Words) -> Multimap:
        """For each set, the distinct values that its objects have in `of_object`, but for `NONE`."""
        image = of_object[self.memory.object_of]
        return members(self.arena, sets, image != NONE, image=image)

    def objects(self, sets: Words, is_wanted: Mask) -> Multimap:
        return members(self.arena, sets, is_wanted[self.memory.object_of], image=self.memory.object_of)

    def locations_in(self, sets: Words, is_wanted: Mask) -> Multimap:
        """The locations of each set that lie in the wanted objects."""
        return members(self.arena, sets, is_wanted[self.memory.object_of])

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
    while solver.has_grown:
        solver.propagate()
        solver.resolve_calls()
        solver.resolve_accesses()
    return solver.solution()


class _Solver:
    """Each round merges cycles and numbers all nodes anew. `node_of` maps the constraints' nodes to those."""

    def __init__(self, constraints: Constraints, device: hr.Device) -> None:
        self.constraints, self.device = constraints, device
        self.node_of, variables = substitute(constraints)
        self.node_count = variables + len(constraints.object_flags)
        self.memory = Memory(constraints, np.arange(variables, self.node_count, dtype=np.uint32))
        self.arena, self.sets = new_arena(0), np.zeros(self.node_count, np.uint32)
        self.edges, self.new_edges = np.empty((2, 0), np.uint32), [self.node_of[constraints.copies]]
        # (node, set) pairs that the next wave starts from.
        self.seeds: list[Words] = []
        self.seed_addresses(constraints.addresses)
        self.calls = [np.empty((2, 0), np.uint32)]
        self.has_grown = True

        accesses = constraints.accesses
        step, (kind, offset, stride, span) = number_rows(accesses.kinds_and_steps())
        self.steps = hr.records(Group, kind=kind, offset=offset, stride=stride, span=span)
        nodes = self.node_of[accesses.pointer], self.node_of[accesses.other]
        self.step, pointers, self.others = distinct(np.stack([step, *nodes]))
        # The pointers of the accesses, then of the sites, and the set that each had when it was last resolved.
        self.pointers = np.concatenate([pointers, self.node_of[constraints.sites.pointer]])
        self.resolved = np.zeros_like(self.pointers)

    def seed_addresses(self, addresses: Words) -> None:
        nodes, objects = addresses
        self.seeds.append(np.stack([self.node_of[nodes], add_singletons(self.arena, objects)]))

    def propagate(self) -> None:
        new_edges = np.hstack(self.new_edges)
        condensation = Condensation(self.node_count, *np.hstack([self.edges, new_edges]))
        renamed, count = condensation.renamed, condensation.count

        # If the nodes of a cycle had different sets, its successors lack some of them. So the merged node starts
        # empty and gets all those sets as seeds, which passes them on.
        sets = np.zeros(count, np.uint32)
        sets[renamed] = self.sets
        sets[renamed[sets.take(renamed) != self.sets]] = 0
        merged = where(sets.take(renamed) != self.sets)
        sources, targets = new_edges
        receivers, given = seeds = np.hstack([*self.seeds, [targets, self.sets[sources]], [merged, self.sets[merged]]])
        receivers, given = select(seeds, (given != 0) & (given != sets[renamed[receivers]]))

        self.node_count, self.seeds, self.new_edges = count, [], [new_edges[:, :0]]
        self.node_of, self.pointers, self.others = map(renamed.take, (self.node_of, self.pointers, self.others))
        self.memory.rename_nodes(renamed)
        self.edges, wave = condensation.plan(renamed[receivers])
        slots, passed_on = np.concatenate([sets, given]), np.concatenate([sets, np.zeros_like(given)])
        arena, slots = propagate(wave, slots, passed_on, self.arena.numpy(), self.memory.width, self.device)

        live = np.concatenate([slots[:count], self.resolved])
        self.arena, live = compact(arena, live, self.memory.is_stale(), self.memory.object_of)
        self.sets, self.resolved = live[:count], live[count:]
        self.has_grown = bool((self.sets.take(self.pointers) != self.resolved).any())

    def take_grown(self, first: int, last: int) -> tuple[Words, Words, Words]:
        """Which of these pointers have grown, counted from `first`, with their sets before and after."""
        resolved, now = self.resolved[first:last], self.sets.take(self.pointers[first:last])
        grown = where(now != resolved)
        before = resolved[grown]
        resolved[grown] = now[grown]
        return grown, before, now[grown]

    def resolve_calls(self) -> None:
        # call(S, F) :- F ∈ set(pointer(S)), signature(S) = signature(F).
        sites, callees = self.constraints.sites, self.constraints.callees
        grown, before, after = self.take_grown(len(self.step), len(self.pointers))
        if not len(grown):
            return
        found = members(
            self.arena.numpy(), after, np.arange(self.memory.count) < len(callees.signature), without=before
        )
        site, callee = calls = np.stack([grown[owners(found.starts)], found.values])
        wanted, offered = sites.signature[site], callees.signature[callee]
        calls = select(calls, (wanted == offered) | (wanted == NONE) | (offered == NONE))
        copies, addresses = bind(sites, callees, calls)
        self.calls.append(calls)
        self.new_edges.append(self.node_of[copies])
        self.seed_addresses(addresses)

    def resolve_accesses(self) -> None:
        grown, before, after = self.take_grown(0, len(self.step))
        if not len(grown):
            return
        change, (before, after) = number_rows(np.stack([before, after]))
        group_of, (step, change) = number_rows(np.stack([self.step[grown], change]))
        accesses = group(len(step), group_of, self.others[grown])
        starts, others = accesses.starts, accesses.values
        groups = self.steps[step]
        groups["before"], groups["after"] = before[change], after[change]
        groups["first"], groups["last"] = starts[:-1], starts[1:]
        edges, count = self.memory.resolve(groups, others, self.arena, self.node_count)
        self.sets = np.concatenate([self.sets, np.zeros(count - self.node_count, np.uint32)])
        self.node_count = count
        self.new_edges.append(edges)
        shifted = np.repeat(groups["shifted"], accesses.counts)
        self.seeds.append(select(np.stack([others, shifted]), shifted != 0))

    def solution(self) -> Solution:
        sets, contents = self.sets[self.node_of], self.sets[self.memory.contents]
        return Solution(sets, contents, distinct(np.hstack(self.calls)), self.arena.numpy(), self.memory)
