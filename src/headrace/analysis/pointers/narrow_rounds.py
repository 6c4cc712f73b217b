"""Runs the rounds in which only a few pointers grow, with no return to the host between them.

A pointer that is moved in each of a chain of calls takes a round for each. These are the solver's own rounds, in the
same order. The kernel stops where one needs more: new callees, a wave, a compaction, or a second visit to objects.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.analysis.pointers.bounds import Classes
from headrace.analysis.pointers.constraints import RELINKED
from headrace.analysis.pointers.groups import Group, Scratch
from headrace.analysis.pointers.locations import Tables
from headrace.analysis.pointers.parts import Typing
from headrace.analysis.pointers.resolution import resolve_groups
from headrace.analysis.pointers.rows import Rows
from headrace.analysis.pointers.unions import Store
from headrace.analysis.pointers.worklist import CopyGraph, give, link, sweep
from headrace.ops.arrays import NONE

MOST_GROWN = 256
"""The accesses of a narrow round. It changes no result."""
PROPAGATED, GROUPED, RESOLVED, LINKED = range(4)
"""The stages of a round, from which the kernel resumes once it has more room."""


@hr.struct
class Accesses:
    starts: hr.In[hr.u32]
    pointers: hr.In[hr.u32]
    """By node: the accesses that it is the pointer of, and the sites, which are numbered after those."""
    step: hr.In[hr.u32]
    steps: hr.In[Group]
    others: hr.In[hr.u32]
    resolved: hr.Out[hr.u32]


@hr.struct
class Limits:
    """The solver's own."""

    longest_arena: hr.u32
    slowdown: hr.u32
    unions_per_seed: hr.u32


@hr.record
class _Progress:
    stage: hr.u32
    linked: hr.u32
    """How many of the new edges are of earlier rounds."""
    group_count: hr.u32
    grown_count: hr.u32
    most_grown: hr.u32


@hr.struct
class State:
    progress: hr.Out[_Progress]
    grown: hr.Out[hr.u32]
    after: hr.Out[hr.u32]
    others: hr.Out[hr.u32]
    """The round's accesses in the order of their groups, the sets of their pointers, and their other nodes."""
    groups: hr.Out[Group]


def start(graph: CopyGraph, most_grown: int) -> tuple[State, NDArray[Any]]:
    """Also gives the one record that says how far the kernel has come."""
    np.asarray(graph.changed).fill(NONE)
    progress = hr.records(_Progress, stage=[PROPAGATED], most_grown=most_grown)
    grown = np.zeros(MOST_GROWN, np.uint32)
    return State(progress, grown, grown.copy(), grown.copy(), np.zeros(MOST_GROWN, Group)), progress


@hr.func
def _is_before(accesses: Accesses, one: hr.u32, one_after: hr.u32, two: hr.u32, two_after: hr.u32) -> bool:
    if accesses.step[one] != accesses.step[two]:
        return accesses.step[one] < accesses.step[two]
    if accesses.resolved[one] != accesses.resolved[two]:
        return accesses.resolved[one] < accesses.resolved[two]
    return one_after < two_after or (one_after == two_after and one < two)


@hr.func
def _list_grown(accesses: Accesses, graph: CopyGraph, store: Store, state: State) -> hr.u32:
    """Gives their number, or 0 if there are too many or a site is among them."""
    count = 0
    for index in range(len(graph.changed)):
        while graph.changed[index] != 0:
            node = 32 * index + hr.trailing_zeros(graph.changed[index])
            graph.changed[index] ^= 1 << node
            if node + 1 >= len(accesses.starts):
                continue
            for position in range(accesses.starts[node], accesses.starts[node + 1]):
                access, after, at = accesses.pointers[position], store.sets[node], count
                if accesses.resolved[access] == after:
                    continue
                if access >= len(accesses.step) or count == len(state.grown):
                    return 0
                while at != 0 and _is_before(accesses, access, after, state.grown[at - 1], state.after[at - 1]):
                    state.grown[at], state.after[at] = state.grown[at - 1], state.after[at - 1]
                    at -= 1
                state.grown[at], state.after[at] = access, after
                count += 1
    return count


@hr.func
def _make_groups(accesses: Accesses, state: State, grown_count: hr.u32) -> hr.u32:
    count, step, before, after = 0, NONE, 0, 0
    for at in range(grown_count):
        access = state.grown[at]
        if accesses.step[access] != step or accesses.resolved[access] != before or state.after[at] != after:
            step, before, after = accesses.step[access], accesses.resolved[access], state.after[at]
            state.groups[count] = accesses.steps[step]
            group = state.groups[count]
            group.before, group.after, group.first = before, after, at
            count += 1
        state.groups[count - 1].last = at + 1
        state.others[at], accesses.resolved[access] = accesses.others[access], after
    return count


@hr.func
def _is_relinked(tables: Tables) -> bool:
    flags = 0
    for owner in range(len(tables.objects)):
        flags |= tables.objects[owner].flags
    return flags & RELINKED != 0


@hr.func
def _can_propagate(
    graph: CopyGraph, store: Store, limits: Limits, state: State, tables: Tables, scratch: Scratch
) -> bool:
    progress = state.progress[0]
    if limits.slowdown * progress.grown_count <= progress.most_grown and (
        scratch.is_patient != 0 or _is_relinked(tables)
    ):
        return False
    edge_count = len(tables.edges) - progress.linked
    return (
        hr.u64(limits.unions_per_seed) * hr.u64(progress.grown_count + edge_count) < hr.u64(max(graph.budget[0], 0))
        and len(graph.added) + 2 * edge_count <= len(graph.added.items)
        and len(tables.marks) <= len(store.sets)
        and len(tables.locations) < 32 * store.width
    )


@hr.func
def _propagate(graph: CopyGraph, store: Store, state: State, tables: Tables) -> bool:
    """False if room or budget is short."""
    for number in range(state.progress[0].group_count):
        group = state.groups[number]
        for at in range(group.first, group.last):
            if group.shifted != 0 and not give(graph, store, state.others[at], group.shifted):
                return False
    for edge in range(state.progress[0].linked, len(tables.edges)):
        given = store.sets[tables.edges[edge].source]
        if given != 0 and not give(graph, store, tables.edges[edge].target, given):
            return False
    return sweep(graph, store)


@hr.func
def _run_round(
    accesses: Accesses,
    graph: CopyGraph,
    store: Store,
    limits: Limits,
    state: State,
    tables: Tables,
    typing: Typing,
    classes: Classes,
    scratch: Scratch,
) -> bool:
    """False if the host must go on, or make room."""
    progress = state.progress[0]
    if progress.stage == PROPAGATED:
        progress.grown_count = _list_grown(accesses, graph, store, state)
        if progress.grown_count == 0 or len(store.arena) > limits.longest_arena:
            return False
        progress.group_count = _make_groups(accesses, state, progress.grown_count)
        progress.most_grown = max(progress.most_grown, progress.grown_count)
        progress.stage, scratch.progress[0].groups_done = GROUPED, 0
        for index in range(len(scratch.rows)):
            if scratch.rows[index].is_described != 0:
                scratch.rows[index] = Rows(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)
    if progress.stage == GROUPED:
        count = progress.group_count
        if not resolve_groups(state.groups, count, state.others, store.arena, tables, typing, classes, scratch):
            return False
        progress.stage = RESOLVED
        if not _can_propagate(graph, store, limits, state, tables, scratch):
            return False
        for edge in range(progress.linked, len(tables.edges)):
            link(graph, tables.edges[edge].source, tables.edges[edge].target)
        progress.stage = LINKED
    if progress.stage != LINKED or not _propagate(graph, store, state, tables):
        return False
    progress.stage, progress.linked = PROPAGATED, len(tables.edges)
    return True


@hr.kernel
def run(
    accesses: Accesses,
    graph: CopyGraph,
    store: Store,
    limits: Limits,
    state: State,
    tables: Tables,
    typing: Typing,
    classes: Classes,
    scratch: Scratch,
) -> None:
    """One invocation runs the rounds."""
    while _run_round(accesses, graph, store, limits, state, tables, typing, classes, scratch):
        pass
