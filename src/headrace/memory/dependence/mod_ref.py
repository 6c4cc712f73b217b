"""Mod/ref analysis: the regions that each function may modify or refer to, itself or through its callees.

Those regions become extra parameters and results of the function, so that their accesses can be followed in program
order. Where that would be wrong or too costly, an object is *flow-insensitive* instead: any write may reach any read.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace.llvm.code import Kind, Op
from headrace.memory.calls import Callers, Calls
from headrace.memory.dependence.footprints import Footprints
from headrace.memory.dependence.regions import Regions
from headrace.memory.pointers.builder import Origin
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, where
from headrace.ops.relations import PairSet, closure, distinct, distinct_values, group, join, number_rows, pair_keys
from headrace.ops.tables import Table, concatenated, rows_at

MOST_PER_OBJECT = 4000
"""An object is flow-insensitive if its regions have more accesses than this, or pass through more calls."""
_MOST_IN_ALL = 200_000
"""The same for all objects together. The costliest give way."""


class Effects(NamedTuple):
    function: Words
    region: Words
    is_modified: Mask


class Actuals(NamedTuple):
    site: Words
    formal: Words


@dataclass(frozen=True)
class ModRef:
    is_flow_insensitive: Mask
    """For each region."""
    formals: Effects
    """Each function with each flow-sensitive region that it may modify or refer to, once."""
    actuals: Actuals
    """The calls that pass each of those."""
    outlives: Mask
    """For each object, whether it is a block that may still be there when the function that made it runs again."""


class _Passed(NamedTuple):
    site: Words
    callee: Words
    region: Words


class _Visibility:
    """Which objects a call or a function can get at, from global variables or from the pointers that it holds.

    This keeps two callers of one helper apart, although the pointers inside the helper point to the buffers of both.
    """

    # leads(Set, Object) :- member(Set, Object).
    # leads(Set, Object) :- leads(Set, Other), contents(Other, Held), member(Held, Object).
    # visible(Holder, Object) :- global(Object) ; holds(Holder, Set), leads(Set, Object).

    def __init__(self, regions: Regions, is_global: Mask, holder_count: int, holders: Words, sets: Words) -> None:
        self._is_global, solution = is_global, regions.solution
        is_private = ~is_global & regions.has_regions
        private, first_set = where(is_private), len(is_global)
        numbers, (names,) = number_rows(np.concatenate([sets, solution.contents[private]])[None])
        held, contents = np.split(numbers + first_set, [len(sets)])
        # The nodes of this graph are the objects, followed by the sets.
        members = solution.objects(names, is_private)
        sources = np.concatenate([owners(members.starts) + first_set, private])
        graph = group(first_set + len(names), sources, np.concatenate([members.values, contents]))
        is_useful = graph.counts[held] > 0
        self._sets_of = group(holder_count, *distinct(np.stack([holders[is_useful], held[is_useful]])))
        roots = distinct_values(self._sets_of.values)
        reached, self._leads = closure(graph, roots), PairSet()
        self._leads.add(roots[owners(reached.starts)], reached.values)

    def holds(self, holders: Words, objects: Words) -> Mask:
        is_visible = self._is_global[objects]
        sets, row = join(self._sets_of, holders[~is_visible], where(~is_visible))
        is_visible[row[self._leads.holds(sets, objects[row])]] = True
        return is_visible


def mod_ref(regions: Regions, calls: Calls, footprints: Footprints, function: Words, is_write: Mask) -> ModRef:
    """`function` and `is_write` describe each access."""
    object_of, origin = regions.object_of, regions.lowered.object_origin
    # A view is accessed through pointers to the memory under it too, so it is taken to be visible everywhere.
    is_global = regions.solution.reachable(np.isin(origin, (Origin.GLOBAL, Origin.VIEW)), regions.lowered.outside_nodes)
    access_counts = np.bincount(object_of[footprints.members.region], footprints.access_counts, len(origin))
    is_insensitive = _too_costly(access_counts) | regions.is_constant

    access, touched = footprints.touching(~is_insensitive[object_of])
    own = Effects(function[access], touched.region, is_write[access])
    effects, passed, is_insensitive = _spread_to_callers(regions, calls, own, is_global, is_insensitive)
    is_insensitive[_touched_out_of_order(regions, calls, effects, is_global)] = True

    is_insensitive = is_insensitive[object_of]
    effects, passed = rows_at(effects, ~is_insensitive[effects.region]), rows_at(passed, ~is_insensitive[passed.region])
    formal, (holder, region) = number_rows(np.stack([effects.function, effects.region]))
    formals = Effects(holder, region, mask_of(formal[effects.is_modified], len(region)))
    formal = pair_keys(holder, region).searchsorted(pair_keys(passed.callee, passed.region)).astype(np.uint32)
    actuals = Actuals(*distinct(np.stack([passed.site, formal])))
    return ModRef(is_insensitive, formals, actuals, _outliving(regions, calls, object_of[region], is_global))


def _spread_to_callers(
    regions: Regions, calls: Calls, new: Effects, is_global: Mask, is_insensitive: Mask
) -> tuple[Effects, _Passed, Mask]:
    """Gives all effects, the calls that they pass through, and the objects that are flow-insensitive after this.

    The rules are evaluated by hand, a round at a time, so that an object can drop out as soon as it is too costly.
    Their whole fixed point may pair every function with every global variable.
    """
    # mod(F, R) :- call(F, Site, G), mod(G, R), visible(Site, object(R)).
    # ref(F, R) :- call(F, Site, G), ref(G, R), visible(Site, object(R)).
    # ref(F, R) :- mod(F, R).      What a write leaves alone must pass through the function.
    object_of, callers = (
        regions.object_of,
        Callers(calls.targets, where(_is_in_order(regions, calls)), calls.function_count),
    )
    visibility = _Visibility(regions, is_global, len(calls.row), *_sets_at_calls(regions, calls))
    effects, passed, known, cost = [rows_at(new, new.region[:0])], Table(_Passed), PairSet(), np.zeros(len(is_global))
    while len(new.region):
        new = concatenated([new, new._replace(is_modified=np.zeros_like(new.is_modified))])
        new = rows_at(new, known.add(new.function, 2 * new.region + new.is_modified))
        effects.append(new)
        # Every call can see a global object, so its cost is known before the join, which may be huge.
        objects = object_of[new.region]
        expected = np.bincount(objects, callers.counts[new.function] * is_global[objects], len(cost))
        is_insensitive = is_insensitive | _too_costly(cost + expected)

        kept = where(~is_insensitive[objects])
        site, index = callers.of(new.function[kept])
        effect = kept[index]
        is_visible = visibility.holds(site, objects[effect])
        site, new = site[is_visible], rows_at(new, effect[is_visible])
        cost += np.bincount(object_of[new.region], minlength=len(cost))
        is_insensitive |= _too_costly(cost)
        passed.add(site, new.function, new.region)
        new = new._replace(function=calls.caller[site])
    return concatenated(effects), passed.rows, is_insensitive


def _is_in_order(regions: Regions, calls: Calls) -> Mask:
    """For each site, whether its callees run before its instruction ends, as those of `qsort` do."""
    is_in_order: Mask = lookup(regions.lowered.externals.calls_back_at_once, calls.via, True) & (calls.row != NONE)
    return is_in_order


def _touched_out_of_order(regions: Regions, calls: Calls, effects: Effects, is_global: Mask) -> Words:
    """The objects that a deferred callback or a library's user shares with code that touches them, at any time."""
    values, functions = regions.uses.values, regions.uses.code.functions
    is_deferred = calls.called_by(~_is_in_order(regions, calls))
    is_unordered = is_deferred | mask_of(calls.entry_points, len(functions))
    is_unordered[[each for each in calls.main if functions.symbols[each] == "main"]] = False
    effects, returns = rows_at(effects, is_unordered[effects.function]), values.having(Op.RETURN)
    returns = returns[(values.operands.counts[returns] > 0) & is_deferred[values.function[returns]]]
    ends = np.append(values.having(Op.PARAMETER), values.operand(returns, 0))
    holders = values.function[np.append(values.having(Op.PARAMETER), returns)]
    given = _Visibility(regions, is_global, len(functions), holders, regions.set_of(ends))
    objects = regions.object_of[effects.region]
    return objects.compress(given.holds(effects.function, objects))


def _outliving(regions: Regions, calls: Calls, objects: Words, is_global: Mask) -> Mask:
    """Those of these blocks that their maker's caller can get at. Nothing calls `main`."""
    values, lowered, count = regions.uses.values, regions.lowered, len(regions.uses.code.functions)
    blocks = distinct_values(objects[regions.is_single[objects] & ~regions.is_variable[objects]])
    maker, returns = lowered.object_function[blocks], values.having(Op.RETURN)
    ends = np.append(values.having(Op.PARAMETER), values.operand(returns[values.operands.counts[returns] > 0], 0))
    ends = ends[lookup(mask_of(maker, count), values.function[ends], False)]
    is_seen = _Visibility(regions, is_global, count, values.function[ends], regions.set_of(ends)).holds(maker, blocks)
    is_called = calls.called_by() | mask_of(np.setdiff1d(calls.entry_points, calls.main), count)
    return mask_of(blocks[is_seen & is_called[maker]], len(is_global))


def _too_costly(cost: NDArray[np.number]) -> Mask:
    is_too_costly: Mask = cost > MOST_PER_OBJECT
    if cost.sum() > _MOST_IN_ALL:
        order = np.argsort(cost, kind="stable")
        is_too_costly[order[np.cumsum(cost[order]) > _MOST_IN_ALL]] = True
    return is_too_costly


def _sets_at_calls(regions: Regions, calls: Calls) -> tuple[Words, Words]:
    """Sites, and the points-to sets of their operands and results."""
    values, sites = regions.uses.values, where(_is_in_order(regions, calls))
    rows = calls.row[sites]
    operands, operand_sites = join(values.operands, rows, sites)
    # The set of a returned struct is the callee's local, which does not outlive the call. Its members do.
    is_struct = values.kind[rows] == Kind.AGGREGATE
    members, struct = regions.dereference(regions.addresses(rows[is_struct]))
    holders = np.concatenate([operand_sites, sites[~is_struct], sites[is_struct][struct]])
    return holders, np.concatenate([regions.set_of(operands), regions.set_of(rows[~is_struct]), members.sets])
