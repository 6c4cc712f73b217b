"""Gives each direct call of an allocator's wrapper its own copy of the wrapper, and so its own heap object."""

import numpy as np

from headrace.analysis.pointers.constraints import Access, Callees
from headrace.graphs.components import components_of
from headrace.memory.pointers.allocators import allocate_per_site, is_heap, with_allocations
from headrace.memory.pointers.builder import (
    ALLOCATION,
    CALLEE,
    CALLER,
    POINTER,
    RESULT,
    ROW,
    SIGNATURE,
    Builder,
    Origin,
    Table,
)
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import Multimap, closure, group, join, select

_MOST_CONSTRAINTS = 150
"""Of one wrapper, with those of the wrappers that it calls."""


def clone_wrappers(builder: Builder, callees: Callees, is_taken: Mask) -> tuple[Callees, Words]:
    """Binds calls to copies, which become further callees. Gives those, and the node that holds all of each node.

    `is_taken` marks the functions that may run other than by a direct call.
    """
    holders = allocate_per_site(builder, callees)
    is_wrapper = _choose(builder, callees, is_taken)
    sites = builder.sites.rows.copy()
    with_copies, whole = _Cloner(builder, callees, is_wrapper, is_taken).run()
    return with_copies, with_allocations(builder, callees, is_taken, sites, holders, whole)


def _owner(builder: Builder, *nodes: Words) -> Words:
    """The function of each constraint, which is that of any of its nodes that has one."""
    owner: Words = np.minimum.reduce([builder.nodes.rows[0][each] for each in nodes])
    return owner


def _local_flow(builder: Builder) -> Words:
    """The copies and shifts that stay inside a function."""
    kind, pointer, other = builder.accesses.rows[:3]
    flow = np.hstack([builder.copies.rows, select(np.stack([pointer, other]), kind == Access.SHIFT)])
    source, target = builder.nodes.rows[0][flow]
    return select(flow, (source == target) & (source != NONE))


def _choose(builder: Builder, callees: Callees, is_taken: Mask) -> Mask:
    """The small functions, outside any recursion, that may return a new object."""
    count, owner, sites = len(is_taken), builder.nodes.rows[0], builder.sites.rows
    backward = group(builder.nodes.count, *_local_flow(builder)[::-1])
    is_returned = mask_of(closure(backward, callees.result[:count]).values, builder.nodes.count + 1)
    fresh = builder.addresses.rows[0, is_heap(builder)]
    allocates = mask_of(owner[fresh[is_returned[fresh]]], count) | callees.allocates[:count]

    returned = select(sites, is_returned.take(sites[RESULT], mode="clip") & (sites[CALLER] != NONE))
    direct, indirect = select(returned, returned[CALLEE] != NONE), select(returned, returned[ALLOCATION] != NONE)
    while True:
        known = allocates.sum()
        allocates[direct[CALLER, allocates[direct[CALLEE]]]] = True
        hooks = callees.signature[:count][callees.allocates[:count] & is_taken]
        allocates[indirect[CALLER, np.isin(indirect[SIGNATURE], hooks)]] = True
        if allocates.sum() == known:
            break

    owned = np.concatenate([_owner(builder, *builder.accesses.rows[1:3]), sites[CALLER]])
    cost = np.bincount(owned[owned != NONE], minlength=count).tolist()
    caller, callee = select(sites[[CALLER, CALLEE]], np.append(allocates, False).take(sites[CALLEE], mode="clip"))
    calls = group(count, caller, callee)
    component, _ = components_of(calls)
    is_recursive = mask_of(caller[component[caller] == component[callee]], count)
    is_wrapper = np.zeros(count, np.bool_)
    candidates = where(allocates & ~is_recursive & mask_of(callee, count))
    for function in candidates[np.argsort(component[candidates])].tolist():
        inner = calls.values[calls.starts[function] : calls.starts[function + 1]]
        cost[function] += sum(cost[each] for each in inner[is_wrapper[inner]])
        is_wrapper[function] = cost[function] <= _MOST_CONSTRAINTS
    return is_wrapper


class _Cloner:
    """The wrappers' constraints as they stand at the start are the templates."""

    def __init__(self, builder: Builder, callees: Callees, is_wrapper: Mask, is_taken: Mask) -> None:
        self.builder, self.callees, self.is_wrapper = builder, callees, np.append(is_wrapper, False)
        self.node_owner, self.object_owner = builder.nodes.rows[0], builder.objects.rows[0]
        self.nodes, self.objects = self.by_wrapper(self.node_owner), self.by_wrapper(self.object_owner)
        self.object_rows, self.site_rows = builder.objects.rows, builder.sites.rows.copy()
        self.sites = self.by_wrapper(self.site_rows[CALLER])
        self.argument_rows = builder.arguments.rows
        self.arguments = group(builder.sites.count, self.argument_rows[0])
        # A wrapper that only direct calls reach lives in its copies alone.
        self.is_replaced = np.append(is_wrapper & ~is_taken, False)
        self.templates: list[tuple[Table, Words, Multimap, list[int]]] = []
        for table, columns in ((builder.addresses, [0]), (builder.copies, [0, 1]), (builder.accesses, [1, 2])):
            owner = _owner(builder, *table.rows[columns])
            self.templates.append((table, table.rows, self.by_wrapper(owner), columns))
            table.keep(~self.is_replaced.take(owner, mode="clip"))

    def by_wrapper(self, owner: Words) -> Multimap:
        rows = where(self.is_wrapper.take(owner, mode="clip"))
        return group(len(self.is_wrapper), owner[rows], rows)

    def run(self) -> tuple[Callees, Words]:
        builder = self.builder
        whole = np.arange(builder.nodes.count, dtype=np.uint32)
        whole[self.nodes.values] = builder.new_nodes(self.node_owner[self.nodes.values])
        builder.copies.add(self.nodes.values, whole[self.nodes.values])

        is_dead = self.is_replaced.take(self.site_rows[CALLER], mode="clip")
        builder.sites.rows[np.ix_([POINTER, CALLEE], is_dead)] = NONE
        pending = where(self.is_wrapper.take(builder.sites.rows[CALLEE], mode="clip"))
        places = self.site_rows[ROW, pending]
        while len(pending):
            wrappers = builder.sites.rows[CALLEE, pending]
            builder.sites.rows[CALLEE, pending] = len(self.callees.result) + np.arange(len(pending))
            sites, copy = self.instantiate(wrappers, places, whole)
            is_nested = self.is_wrapper.take(builder.sites.rows[CALLEE, sites], mode="clip")
            pending, places = sites[is_nested], places[copy[is_nested]]
        return self.callees, whole

    def instantiate(self, wrappers: Words, places: Words, whole: Words) -> tuple[Words, Words]:
        """A copy of each. Its heap objects are placed at the outermost call. Gives the new sites, and their copies."""
        builder, callees = self.builder, self.callees
        originals, _ = join(self.nodes, wrappers)
        nodes = _Renaming(self.nodes, self.node_owner, wrappers, builder.nodes.count)
        builder.copies.add(builder.new_nodes(self.node_owner[originals]), whole[originals])
        originals, copy = join(self.objects, wrappers)
        objects = _Renaming(self.objects, self.object_owner, wrappers, builder.objects.count)
        owner, flags, origin, row = self.object_rows[:, originals]
        builder.objects.add(owner, flags, origin, np.where(origin == Origin.HEAP, places[copy], row))

        for table, rows, of_wrapper, columns in self.templates:
            originals, copy = join(of_wrapper, wrappers)
            made = rows[:, originals]
            made[columns] = [nodes(made[column], copy) for column in columns]
            if table is builder.addresses:
                made[1] = objects(made[1], copy)
            table.add(*made)

        originals, site_copy = join(self.sites, wrappers)
        made = self.site_rows[:, originals]
        made[[POINTER, RESULT]] = nodes(made[POINTER], site_copy), nodes(made[RESULT], site_copy)
        made[ALLOCATION] = objects(made[ALLOCATION], site_copy)
        sites = builder.sites.add(*made)
        rows, site = join(self.arguments, originals)
        builder.arguments.add(
            sites[site], self.argument_rows[1, rows], nodes(self.argument_rows[2, rows], site_copy[site])
        )

        parameters, copy = join(callees.parameters, wrappers)
        counts, each = (
            np.concatenate([callees.parameters.counts, callees.parameters.counts[wrappers]]),
            np.arange(len(wrappers), dtype=np.uint32),
        )
        self.callees = Callees(
            np.concatenate([callees.signature, callees.signature[wrappers]]),
            Multimap(starts_of(counts), np.concatenate([callees.parameters.values, nodes(parameters, copy)])),
            np.concatenate([callees.rest, nodes(callees.rest[wrappers], each)]),
            np.concatenate([callees.result, nodes(callees.result[wrappers], each)]),
            np.concatenate([callees.allocates, callees.allocates[wrappers]]),
        )
        return sites, site_copy


class _Renaming:
    """From a wrapper's nodes or objects to those of its copies, which are numbered one copy after another."""

    def __init__(self, members: Multimap, owner: Words, wrappers: Words, first: int) -> None:
        self.owner, self.wrappers = np.append(owner, np.uint32(NONE)), wrappers
        self.starts = first + starts_of(members.counts[wrappers])
        self.rank = np.zeros(len(self.owner), np.uint32)
        self.rank[members.values] = np.arange(len(members.values)) - members.starts[owners(members.starts)]

    def __call__(self, originals: Words, copy: Words) -> Words:
        is_own = self.owner.take(originals, mode="clip") == self.wrappers[copy]
        return np.where(is_own, self.starts[copy] + self.rank.take(originals, mode="clip"), originals)
