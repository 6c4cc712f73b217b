"""What the points-to analysis found."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import COLLAPSED, VIEWED, Access
from headrace.analysis.pointers.groups import Group
from headrace.analysis.pointers.memory import Memory
from headrace.analysis.pointers.sets import SIZE, compact, members, new_arena
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners
from headrace.ops.relations import Multimap, closure, distinct, distinct_values, group, number_rows
from headrace.ops.shared_lists import SharedLists


@dataclass(frozen=True)
class Solution:
    """The least solution of the constraints, so an over-approximation of what each pointer holds in any run."""

    sets: Words
    """For each node, a name that nodes with equal sets share. The empty set is 0."""
    contents: Words
    """For each object, the set of all that its cells hold."""
    calls: SharedLists
    """The callees of each site, in ascending order."""
    arena: Words
    memory: Memory

    def locations(self, sets: Words, is_wanted: Mask | None = None) -> Multimap:
        return members(self.arena, sets, np.ones(self.memory.count, np.bool_) if is_wanted is None else is_wanted)

    def sizes(self, sets: Words) -> Words:
        return self.arena[sets + SIZE]

    def images(self, sets: Words, image: Words, *, by_location: bool = False) -> Multimap:
        """For each set, the distinct values that its objects, or its locations, have in `image`, but for `NONE`."""
        image = image if by_location else image[self.memory.object_of]
        return members(self.arena, sets, image != NONE, image=image)

    def objects(self, sets: Words, is_wanted: Mask) -> Multimap:
        return members(self.arena, sets, is_wanted[self.memory.object_of], image=self.memory.object_of)

    @cached_property
    def bases(self) -> Multimap:
        """For each object, the program's own that it stands for: itself, or for a view the memory under it."""
        links, count = self.memory.links, len(self.memory.flags)
        under = closure(group(count, *distinct(np.stack([links.view, links.owner]))), np.arange(count, dtype=np.uint32))
        is_own = under.values < self.memory.first_view
        return group(count, owners(under.starts)[is_own], under.values[is_own])

    def reachable(self, is_root: Mask, nodes: Words) -> Mask:
        """For each object, whether it is a root, or pointers lead to it from one or from one of the nodes."""
        is_reached, is_new, sets = np.zeros_like(is_root), is_root, self.sets[nodes[nodes != NONE]]
        links = self.memory.links
        while is_new.any() or len(sets):
            is_reached = is_reached | is_new
            found = self.objects(distinct_values(np.append(sets, self.contents[is_new])), ~is_reached).values
            is_new, sets = (
                mask_of(np.append(found, links.view[is_new[links.owner]]), len(is_root)) & ~is_reached,
                sets[:0],
            )
        return is_reached

    def viewed(self, sets: Words, structs: Words, offsets: Words) -> tuple["Solution", Words]:
        """The locations that are used when each set is taken as that struct, for its member at that offset.

        Those sets are named in the solution that comes with them, as all of this one's are.
        """
        which, (after, struct, offset) = number_rows(np.stack([sets, structs, offsets]))
        groups = hr.records(Group, kind=Access.VIEW, after=after, struct=struct, offset=offset)
        arena, memory = new_arena(0), deepcopy(self.memory)
        arena.extend(self.arena[len(arena) :])
        memory.resolve(groups, sets[:0], arena, memory.node_count)
        live = np.concatenate([self.sets, self.contents, groups["shifted"]])
        arena, live = compact(arena.numpy(), live, memory.is_stale(), memory.object_of)
        nodes, contents, viewed = np.split(live, np.cumsum([len(self.sets), len(self.contents)]))
        return Solution(nodes, contents, self.calls, arena.numpy(), memory), viewed[which]

    @property
    def is_used(self) -> Mask:
        """For each object, whether it is one of the constraints', or a view or stray object that a pointer leads to."""
        is_used: Mask = self.memory.flags & VIEWED != 0
        is_used[: self.memory.first_view] = True
        is_used[self.memory.transit_of(self.memory.links.view)] = True
        return is_used

    @property
    def is_collapsed(self) -> Mask:
        collapsed: Mask = self.memory.flags & COLLAPSED != 0
        return collapsed
