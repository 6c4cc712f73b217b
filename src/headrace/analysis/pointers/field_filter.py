"""Narrows the targets of calls whose pointer was loaded from an object that has lost its offsets.

In a large program most of the heap ends up whole, and every function stored anywhere in it then reaches every load.
Such a load, if it names a struct member, is instead given:

- whatever is stored to that member, of any object;
- the functions whose address visibly flows into a store to the same offset of another struct, or to no known member.
  This keeps calls through a cast of one struct to another, through a union, or through computed offsets.

Every other load keeps what the points-to analysis gave it.
"""

from dataclasses import replace

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import EMPTY, Access, Accesses, Constraints
from headrace.analysis.pointers.solver import Solution, solve
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import Multimap, distinct, group, holds, join, number_rows, select


def filter_by_field(constraints: Constraints, solution: Solution, device: hr.Device) -> Words:
    """The solution's calls that remain."""
    accesses, callee_count = constraints.accesses, len(constraints.callees.signature)
    is_store = (accesses.kind == Access.STORE) | (accesses.kind == Access.INITIALIZE)
    is_member_load = (accesses.kind == Access.LOAD) & (accesses.field != NONE)
    is_lost = is_member_load & _reaches_whole(constraints, solution)
    if not is_lost.any() or not solution.calls.size:
        return solution.calls

    member, (fields,) = number_rows(accesses.field[None])
    cell = constraints.node_count + member
    copies = [
        constraints.copies,
        select(np.stack([accesses.pointer, accesses.other]), accesses.kind == Access.SHIFT),
        select(np.stack([accesses.other, cell]), is_store),
    ]
    loads = np.stack([cell, accesses.other])
    addresses = select(constraints.addresses, constraints.addresses[1] < callee_count)
    node_count = constraints.node_count + len(fields)
    visible = _solve_copies(constraints, node_count, [*copies, select(loads, is_member_load)], addresses, device)

    held = visible.locations(visible.sets[constraints.node_count :])
    holder = fields[owners(held.starts)]
    by_offset = group(0x10000, holder & 0xFFFF, held.values)
    wanted = distinct(member[None, is_lost])[0]
    offsets = np.concatenate([fields[wanted] & 0xFFFF, np.full(len(wanted), NONE & 0xFFFF, np.uint32)])
    punned = join(by_offset, offsets, np.tile(constraints.node_count + wanted, 2))[::-1]

    kept = accesses.other[(accesses.kind == Access.CONTENTS) | (accesses.kind == Access.LOAD) & ~is_lost]
    which, functions = _distinct_sets(solution, kept, callee_count)
    copies += [select(loads, is_lost), np.stack([node_count + which, kept])]
    seeds = np.hstack([addresses, punned, [node_count + owners(functions.starts), functions.values]])
    node_count += len(functions.counts)

    # A callee that is memory too stands for outside code. It calls all that it can reach, but passes on only what it
    # was visibly given, or one call of a plug-in would undo the filter.
    is_outside = constraints.object_flags[:callee_count] & EMPTY == 0
    outside = constraints.callees.result[is_outside]
    outside = outside[outside != NONE]
    sent = np.append(np.arange(node_count, dtype=np.uint32), np.uint32(NONE))
    sent[outside] = node_count + np.arange(len(outside))
    given = visible.locations(visible.sets[outside])
    seeds = np.hstack([seeds, [node_count + owners(given.starts), given.values]])
    sites, callees = constraints.sites, constraints.callees
    sites = replace(sites, arguments=Multimap(sites.arguments.starts, sent.take(sites.arguments.values, mode="clip")))
    sending = replace(constraints, sites=sites, callees=replace(callees, result=sent.take(callees.result, mode="clip")))
    copies = [np.stack([sent[sources], targets]) for sources, targets in copies]
    narrowed = _solve_copies(sending, node_count + len(outside), copies, seeds, device)
    return select(solution.calls, is_outside[solution.calls[1]] | holds(narrowed.calls, *solution.calls))


def _distinct_sets(solution: Solution, nodes: Words, below: int | None = None) -> tuple[Words, Multimap]:
    which, (sets,) = number_rows(solution.sets[None, nodes])
    return which, solution.locations(sets, below=below)


def _reaches_whole(constraints: Constraints, solution: Solution) -> Mask:
    """For each access, whether its pointer may point into a whole object that holds pointers."""
    which, locations = _distinct_sets(solution, constraints.accesses.pointer)
    is_lost = (solution.is_whole & (solution.contents != 0))[solution.memory.object_of[: solution.memory.count]]
    lost_sets = np.searchsorted(locations.starts, where(is_lost[locations.values]), "right") - 1
    return mask_of(lost_sets, len(locations.counts))[which]


def _solve_copies(
    constraints: Constraints, node_count: int, copies: list[Words], addresses: Words, device: hr.Device
) -> Solution:
    """Follows functions alone, with no memory."""
    callees, nothing = constraints.callees, np.empty(0, np.uint32)
    reduced = replace(
        constraints,
        node_count=node_count,
        object_flags=constraints.object_flags[: len(callees.signature)],
        addresses=addresses,
        copies=np.hstack(copies),
        accesses=Accesses(nothing, nothing, nothing, np.empty((3, 0), np.uint32), nothing),
        callees=replace(callees, allocates=np.zeros_like(callees.allocates)),
    )
    return solve(reduced, device)
