"""The rounds of the points-to analysis: merge cycles, propagate, compact the sets, and resolve what has changed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.analysis.pointers import narrow_rounds
from headrace.analysis.pointers.condensation import Condensation
from headrace.analysis.pointers.constraints import FIRST_STRUCT, OF_COPY, Access, Constraints
from headrace.analysis.pointers.groups import Group
from headrace.analysis.pointers.hubs import bind_groups
from headrace.analysis.pointers.memory import Memory
from headrace.analysis.pointers.propagation import propagate
from headrace.analysis.pointers.sets import add_singletons, compact, members, new_arena
from headrace.analysis.pointers.solution import Solution
from headrace.analysis.pointers.substitution import substitute
from headrace.analysis.pointers.worklist import Worklist, new_store, unfinished_nodes
from headrace.ops.arrays import NONE, Mask, Words, owners, where
from headrace.ops.relations import distinct, group, number_rows, select
from headrace.ops.shared_lists import unite

_SLOWDOWN = 8
"""Objects are visited again once a round has this many times less to do than the busiest, to share the last rounds."""
_UNIONS_PER_SEED = 8
"""About how many a worklist makes. It has one for each node to spend, which cost what a condensation does."""
_NARROW_IN_A_ROW = 100
"""After this many narrow rounds, one kernel takes over. Few programs have so many, and the rest need not compile it."""


def solve(constraints: Constraints, device: hr.Device) -> Solution:
    solver = _Solver(constraints, device)
    while solver.has_grown:
        solver.propagate()
        if solver.narrow_in_a_row >= _NARROW_IN_A_ROW and solver.run_narrow_rounds():
            continue
        solver.resolve_calls()
        solver.resolve_accesses()
    return solver.solution()


class _Solver:
    """A busy round merges cycles, numbers all nodes anew and sends a wave through them. The others use a worklist.

    `node_of` maps the substituted nodes to the present ones.
    """

    def __init__(self, constraints: Constraints, device: hr.Device) -> None:
        self.constraints, self.device = constraints, device
        self.substituted, copies, variables, self.substituted_count = substitute(constraints)
        self.node_of = np.arange(variables, dtype=np.uint32)
        self.last_copies = select(copies, copies[1] >= variables)
        self.node_count = variables + len(constraints.object_flags)
        self.memory = Memory(constraints, np.arange(variables, self.node_count, dtype=np.uint32))
        self.arena, self.sets = new_arena(0), np.zeros(self.node_count, np.uint32)
        self.edges: list[Words] = []
        self.new_edges = [select(copies, copies[1] < variables)]
        self.worklist: Worklist | None = None
        # (node, set) pairs that the next wave starts from.
        nodes, objects = constraints.addresses
        # All literals behave alike, and are most of what the largest sets hold. So one stands for all until the end.
        self.stand_in = where(self.memory.is_literal)[:1]
        objects = objects.copy()
        objects[self.memory.is_literal[objects]] = self.stand_in
        self.seeds = [np.stack([self.substituted[nodes], add_singletons(self.arena, objects)])]
        self.most_grown = self.narrow_in_a_row = 0
        # Sites that gain the same callees in a round form a group. These are (site, group) and (group, callee).
        self.members, self.targets, self.group_count = [np.empty((2, 0), np.uint32)], [np.empty((2, 0), np.uint32)], 0
        self.has_grown, self.compacted_length = True, 0

        accesses = constraints.accesses
        step, (kind, offset, stride, span, struct, moved, how) = number_rows(accesses.kinds_and_steps())
        self.steps = hr.records(
            Group, kind=kind, offset=offset, stride=stride, span=span, struct=struct, moved=moved, how=how
        )
        self.is_of_member = (
            (struct >= FIRST_STRUCT)
            & (how & OF_COPY == 0)
            & np.isin(kind, (Access.LOAD, Access.STORE, Access.SHIFT, Access.SHIFT_TO_STRUCT))
        )
        ends = self.substituted[accesses.pointer], self.substituted[accesses.other]
        self.step, pointers, self.others = distinct(np.stack([step, *ends]))
        # The pointers of the accesses, then of the sites, and the set that each had when it was last resolved.
        self.pointers = np.concatenate([pointers, self.substituted[constraints.sites.pointer]])
        self.resolved = np.zeros_like(self.pointers)

    def propagate(self) -> None:
        new_edges = np.hstack(self.new_edges)
        sources, targets = new_edges
        receivers, given = seeds = np.hstack([*self.seeds, [targets, self.sets[sources]]])
        seeds = select(seeds, (given != 0) & (given != self.sets[receivers]))
        self.seeds, self.new_edges = [], [new_edges[:, :0]]
        self.edges.append(new_edges)
        if self.worklist and _UNIONS_PER_SEED * seeds.shape[1] < self.worklist.budget:
            self._finish(self.worklist.spread(self.sets, new_edges, seeds, self.arena, self.memory.width))
        else:
            self._send_wave(seeds)
        self._end_propagation()

    def _finish(self, unfinished: Words) -> None:
        """Sends a wave from the nodes that a worklist has left."""
        if len(unfinished):
            # A wave passes on only what is new to a node.
            seeds = np.stack([unfinished, self.sets[unfinished]])
            self.sets[unfinished] = 0
            self._send_wave(seeds)

    @property
    def _longest_arena(self) -> int:
        return 2 * (self.compacted_length + len(self.sets))

    def _end_propagation(self) -> None:
        if len(self.arena) > self._longest_arena:
            self.compact()
        self.has_grown = bool((self.sets.take(self.pointers) != self.resolved).any())

    def run_narrow_rounds(self) -> bool:
        """Goes on from a propagation. True if it stops after resolving, and False if after another propagation."""
        assert self.worklist
        self.narrow_in_a_row, count, width = 0, self.node_count, 2 * self.memory.width
        sets = np.append(self.sets, np.zeros_like(self.sets))
        graph, store = self.worklist.graph(len(sets), count), new_store(sets, self.arena, width)
        readers = group(count, self.pointers)
        accesses = narrow_rounds.Accesses(
            readers.starts, readers.values, self.step, self.steps, self.others, self.resolved
        )
        limits = narrow_rounds.Limits(min(self._longest_arena, NONE), _SLOWDOWN, _UNIONS_PER_SEED)
        state, progress = narrow_rounds.start(graph, self.most_grown)

        def launch(*memory: object) -> None:
            narrow_rounds.run.launch(accesses, graph, store, limits, state, *memory, threads=1, device="cpu")

        edges = self.memory.run(launch, count, self.arena, count, np.full(width, NONE, np.uint32))
        stage, linked, group_count, grown_count, self.most_grown = progress.item()
        self.node_count = self.memory.node_count
        self.sets = np.append(sets, np.zeros(max(self.node_count - len(sets), 0), np.uint32))[: self.node_count]
        if stage != narrow_rounds.RESOLVED:
            self.edges.append(edges)
            self._finish(unfinished_nodes(graph))
            self._end_propagation()
            return False
        self.edges.append(edges[:, :linked])
        self.new_edges.append(edges[:, linked:])
        self._seed_shifts(np.asarray(state.groups)[:group_count], np.asarray(state.others)[:grown_count])
        self._revisit(grown_count)
        return True

    def _send_wave(self, seeds: Words) -> None:
        condensation = Condensation(self.node_count, *np.hstack(self.edges))
        renamed, count = condensation.renamed, condensation.count

        # If the nodes of a cycle had different sets, its successors lack some of them. So the merged node starts
        # empty and gets all those sets as seeds, which passes them on.
        sets = np.zeros(count, np.uint32)
        sets[renamed] = self.sets
        sets[renamed[sets.take(renamed) != self.sets]] = 0
        merged = where(sets.take(renamed) != self.sets)
        receivers, given = np.hstack([seeds, [merged, self.sets[merged]]])

        self.node_count = count
        self.node_of, self.pointers, self.others = map(renamed.take, (self.node_of, self.pointers, self.others))
        self.memory.rename_nodes(renamed)
        edges, wave = condensation.plan(renamed[receivers])
        slots, passed_on = np.concatenate([sets, given]), np.concatenate([sets, np.zeros_like(given)])
        self.sets = propagate(wave, slots, passed_on, self.arena, self.memory.width, self.device)[:count]
        self.edges, self.worklist = [edges], Worklist(count, edges, budget=count)
        if self.memory.has_collapsed_more():
            self.compact()

    def compact(self) -> None:
        live = np.concatenate([self.sets, self.resolved])
        self.arena, live = compact(self.arena.numpy(), live, self.memory.is_stale(), self.memory.object_of)
        self.sets, self.resolved = np.split(live, [len(self.sets)])
        self.compacted_length = len(self.arena)

    def take_grown(self, first: int, last: int) -> tuple[Words, Words, Words]:
        """Which of these pointers have grown, counted from `first`, with their sets before and after."""
        resolved, now = self.resolved[first:last], self.sets.take(self.pointers[first:last])
        grown = where(now != resolved)
        before = resolved[grown]
        resolved[grown] = now[grown]
        return grown, before, now[grown]

    def resolve_calls(self) -> None:
        # call(S, F) :- F ∈ set(pointer(S)), (signature(S) = signature(F) ; takes_cast(S), is_cast(F)).
        sites, callees = self.constraints.sites, self.constraints.callees
        grown, before, after = self.take_grown(len(self.step), len(self.pointers))
        if not len(grown):
            return
        self.narrow_in_a_row = 0
        keys = np.stack([before, after, sites.signature[grown], sites.takes_cast[grown]])
        of_site, (before, after, signature, takes_cast) = number_rows(keys)
        found = members(
            self.arena.numpy(), after, np.arange(self.memory.count) < len(callees.signature), without=before
        )
        owner, callee = calls = np.stack([owners(found.starts), found.values])
        wanted, offered = signature[owner], callees.signature[callee]
        is_cast = (takes_cast[owner] != 0) & callees.is_cast[callee]
        calls = select(calls, (wanted == offered) | (wanted == NONE) | (offered == NONE) | is_cast)
        targets, first = group(len(after), *calls), len(self.substituted)
        copies, added = bind_groups(sites, callees, np.stack([grown, of_site]), targets, first)
        edges, is_old = copies - np.uint32(first) + np.uint32(self.node_count), copies < first
        edges[is_old] = self.node_of[self.substituted[copies[is_old]]]
        self.new_edges.append(edges)
        if added:
            self.sets, self.node_count = np.append(self.sets, np.zeros(added, np.uint32)), self.node_count + added
        self.members.append(
            select(np.stack([grown, of_site + np.uint32(self.group_count)]), targets.counts[of_site] > 0)
        )
        self.targets.append(np.stack([calls[0] + np.uint32(self.group_count), calls[1]]))
        self.group_count += len(after)

    def resolve_accesses(self) -> None:
        grown, before, after = self.take_grown(0, len(self.step))
        self._resolve(grown, before, after)
        self.narrow_in_a_row = self.narrow_in_a_row + 1 if len(grown) <= narrow_rounds.MOST_GROWN else 0
        self._revisit(len(grown))

    def _revisit(self, grown_count: int) -> None:
        self.most_grown = max(self.most_grown, grown_count)
        if _SLOWDOWN * grown_count <= self.most_grown and (is_relinked := self.memory.take_relinked()) is not None:
            # An access may have met an object before that had all its views.
            self.most_grown = 0
            again, self.has_grown = where(~self.is_of_member[self.step]), True
            self._resolve(again, np.zeros_like(again), self.resolved[again], is_relinked)

    def _resolve(self, grown: Words, before: Words, after: Words, is_wanted: Mask | None = None) -> None:
        if not len(grown):
            return
        change, (before, after) = number_rows(np.stack([before, after]))
        group_of, (step, change) = number_rows(np.stack([self.step[grown], change]))
        accesses = group(len(step), group_of, self.others[grown])
        starts, others = accesses.starts, accesses.values
        groups = self.steps[step]
        groups["before"], groups["after"] = before[change], after[change]
        groups["first"], groups["last"] = starts[:-1], starts[1:]
        self.new_edges.append(self.memory.resolve(groups, others, self.arena, self.node_count, is_wanted))
        self.sets = np.concatenate([self.sets, np.zeros(self.memory.node_count - self.node_count, np.uint32)])
        self.node_count = self.memory.node_count
        self._seed_shifts(groups, others)

    def _seed_shifts(self, groups: NDArray[Any], others: Words) -> None:
        shifted = np.repeat(groups["shifted"], groups["last"] - groups["first"])
        self.seeds.append(select(np.stack([others, shifted]), shifted != 0))

    def solution(self) -> Solution:
        added = self.node_count + np.arange(self.substituted_count - len(self.node_of), dtype=np.uint32)
        self.node_of, self.sets = np.append(self.node_of, added), np.append(self.sets, np.zeros_like(added))
        self.node_count = len(self.sets)
        self.new_edges.append(self.node_of[self.last_copies])
        self.seeds.append(np.stack([np.arange(self.node_count, dtype=np.uint32), self._restore_literals()]))
        self.propagate()
        self.compact()
        sets, contents = self.sets[self.node_of[self.substituted]], self.sets[self.memory.contents]
        targets = group(self.group_count, *np.hstack(self.targets))
        calls = unite(len(self.constraints.sites.pointer), np.hstack(self.members), targets)
        return Solution(sets, contents, calls, self.arena.numpy(), self.memory)

    def _restore_literals(self) -> Words:
        """Drops the stand-in from the sets, and gives the set of the literals that reach each node."""
        replacement = self.memory.object_of.copy()
        replacement[self.stand_in] = NONE
        self.arena, self.sets = compact(self.arena.numpy(), self.sets, replacement == NONE, replacement)
        self.resolved[:] = 0

        steps, (nodes, objects) = self.steps[self.step], self.constraints.addresses
        passing = where((steps["kind"] >= Access.SHIFT) & (steps["struct"] < FIRST_STRUCT))
        edges = np.hstack([*self.edges, [self.pointers[passing], self.others[passing]]])
        condensation, is_literal = Condensation(self.node_count, *edges), self.memory.is_literal[objects]
        _, wave = condensation.plan(condensation.renamed[self.node_of[self.substituted[nodes[is_literal]]]])
        slots = np.append(np.zeros(condensation.count, np.uint32), add_singletons(self.arena, objects[is_literal]))
        slots = propagate(wave, slots, np.zeros_like(slots), self.arena, self.memory.width, self.device)
        return slots[condensation.renamed]
