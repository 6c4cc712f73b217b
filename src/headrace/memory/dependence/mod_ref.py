"""Decides which objects are followed in program order, and which calls each passes through.

Such an object's regions are variables, which a call passes in and out if the callee touches them and can get at them
from that call. Every other object is *shared*: any write to it may reach any read.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.code import Kind, Op
from headrace.memory.calls import Calls
from headrace.memory.dependence.regions import Footprints, Regions
from headrace.memory.pointers.builder import Origin
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import (
    Multimap,
    closure,
    distinct,
    distinct_values,
    group,
    join,
    number_rows,
    pair_keys,
    select,
)

MOST_PER_OBJECT = 4000
"""Of pairs of a region and an access, and again of a region and a call. An object with more is shared."""
_MOST_IN_ALL = 1_000_000


@dataclass(frozen=True)
class Passing:
    is_shared: Mask
    """For each region."""
    formals: Words
    """Function, region, and whether the function may write it, for all that a function touches or passes on."""
    actuals: Words
    """Entry of `Calls`, and row of `formals`."""


def plan_passing(regions: Regions, footprints: Footprints, function: Words, is_write: Mask, calls: Calls) -> Passing:
    """`function` and `is_write` describe the accesses of the footprints."""
    # touches(F, R) :- access(F, R).
    # touches(F, R) :- call(F, C, G), touches(G, R), visible(C, R).
    object_of, function_count = regions.object_of, len(regions.uses.code.functions)
    weight = np.bincount(footprints.of_access.ravel(), minlength=len(footprints.regions.counts))
    touched = object_of[footprints.regions.values]
    cost = np.bincount(touched, weight[owners(footprints.regions.starts)], len(regions.has_regions))
    is_shared = _too_costly(cost) | regions.is_constant | (regions.lowered.object_origin == Origin.OUTSIDE)
    sight = _Sight(regions, is_shared)

    followed = select(np.stack([owners(footprints.regions.starts), footprints.regions.values]), ~is_shared[touched])
    kinds = distinct(np.stack([footprints.of_access.ravel(), np.tile(2 * function + is_write, 2)]))
    region, marked = join(group(len(weight), *followed), *kinds)
    news = np.stack([marked // 2, 2 * region + marked % 2])

    entry, callee = calls.edges
    is_own = (calls.via[entry] == NONE) & regions.uses.code.functions.is_defined[callee]
    callers = group(function_count, callee[is_own], entry[is_own])
    sees = sight.from_sets(*_call_sets(regions, calls))
    known, passed = np.empty(0, np.uint64), [np.empty((3, 0), np.uint32)]
    cost[:] = 0
    while news.shape[1]:
        # A write is also a touch, since what it leaves alone must pass through.
        news = distinct(np.hstack([news, [news[0], news[1] & ~np.uint32(1)]]))
        keys = pair_keys(*news)
        is_new = np.searchsorted(known, keys) == np.searchsorted(known, keys, "right")
        known = np.insert(known, np.searchsorted(known, keys[is_new]), keys[is_new])
        news = select(news, is_new)
        owner = object_of[news[1] // 2]
        is_global = sight.is_global[owner]
        is_shared |= _too_costly(cost + np.bincount(owner, callers.counts[news[0]] * is_global, len(cost)))
        entry, pair = join(
            callers, *select(np.stack([news[0], np.arange(len(owner), dtype=np.uint32)]), ~is_shared[owner])
        )
        is_seen = is_global[pair] | sees(entry, owner[pair])
        entry, pair = entry[is_seen], pair[is_seen]
        cost += np.bincount(owner[pair], minlength=len(cost))
        is_shared |= _too_costly(cost)
        passed.append(np.stack([entry, news[0, pair], news[1, pair] // 2]))
        news = np.stack([calls.caller[entry], news[1, pair]])

    holder, marked = (known >> np.uint64(32)).astype(np.uint32), known.astype(np.uint32)
    # Nothing orders a callback, or a call by a library's user, against the rest of the program.
    is_loose = mask_of(
        np.concatenate([calls.entry_points, calls.edges.callee[calls.via[calls.edges.site] != NONE]]), function_count
    )
    functions = regions.uses.code.functions
    is_loose[[each for each in calls.main if functions.symbols[each] == "main"]] = False
    parameters = regions.uses.values.having(Op.PARAMETER)
    roots, owner = holder[is_loose[holder]], object_of[marked[is_loose[holder]] // 2]
    is_given = sight.from_sets(regions.uses.values.function[parameters], regions.set_of(parameters))
    is_shared[owner[sight.is_global[owner] | is_given(roots, owner)]] = True

    is_followed = ~is_shared[object_of[marked // 2]]
    formal, formals = number_rows(np.stack([holder, marked // 2])[:, is_followed])
    writes = mask_of(formal[marked[is_followed] % 2 == 1], formals.shape[1])
    entry, callee, region = np.hstack(passed)
    actuals = np.stack([entry, np.searchsorted(pair_keys(*formals), pair_keys(callee, region)).astype(np.uint32)])
    actuals = distinct(select(actuals, ~is_shared[object_of[region]]))
    return Passing(is_shared[object_of], np.vstack([formals, writes]), actuals)


def _too_costly(cost: NDArray[np.number]) -> Mask:
    """Past the limit for one object, or among the dearest when all together are past theirs."""
    order = np.argsort(cost, kind="stable")
    return (cost > MOST_PER_OBJECT) | mask_of(order[np.cumsum(cost[order]) > _MOST_IN_ALL], len(cost))


def _call_sets(regions: Regions, calls: Calls) -> tuple[Words, Words]:
    """(entry, points-to set) for the operands and the result of each call."""
    entries = where((calls.via == NONE) & (calls.row != NONE))
    operands, entry = join(regions.uses.values.operands, calls.row[entries], entries)
    # A struct that is returned is held as a pointer to the callee's local, which does not outlive the call.
    is_struct = regions.uses.values.kind[calls.row[entries]] == Kind.AGGREGATE
    members, struct = regions.dereference(regions.addresses(calls.row[entries[is_struct]]))
    sets = regions.set_of(np.concatenate([operands, calls.row[entries[~is_struct]]]))
    return np.concatenate([entry, entries[~is_struct], entries[is_struct][struct]]), np.concatenate(
        [sets, members.sets]
    )


class _Sight:
    """Which objects can be reached by following pointers."""

    def __init__(self, regions: Regions, is_shared: Mask) -> None:
        self.regions, lowered, solution = regions, regions.lowered, regions.solution
        self.count = len(is_shared)
        self.is_global = solution.reachable(lowered.object_origin == Origin.GLOBAL, lowered.outside_nodes)
        self.is_wanted = ~self.is_global & regions.has_regions

    def from_sets(self, holders: Words, sets: Words) -> "_Seen":
        """What each holder's sets lead to, apart from the objects that globals lead to."""
        regions, private = self.regions, where(self.is_wanted)
        which, (names,) = number_rows(np.concatenate([sets, regions.solution.contents[private]])[None])
        # Sets follow the objects as nodes.
        held = regions.solution.objects(names, self.is_wanted)
        edges = np.hstack([[owners(held.starts) + self.count, held.values], [private, which[len(sets) :] + self.count]])
        roots = distinct_values(which[: len(sets)])
        reached = closure(group(self.count + len(names), *edges), roots + self.count)
        keys = np.sort(pair_keys(roots[owners(reached.starts)], reached.values))
        is_useful = mask_of(roots[reached.counts > 1], len(names))[which[: len(sets)]]
        pairs = distinct(select(np.stack([holders, which[: len(sets)]]), is_useful))
        return _Seen(group(int(holders.max(initial=0)) + 2, *pairs), keys)


@dataclass(frozen=True)
class _Seen:
    sets_of: Multimap
    keys: NDArray[np.uint64]
    """Of each set and the objects that it leads to."""

    def __call__(self, holders: Words, objects: Words) -> Mask:
        sets, row = join(self.sets_of, np.minimum(holders, len(self.sets_of.counts) - 1))
        keys = pair_keys(sets, objects[row])
        return mask_of(row[np.searchsorted(self.keys, keys) != np.searchsorted(self.keys, keys, "right")], len(holders))
