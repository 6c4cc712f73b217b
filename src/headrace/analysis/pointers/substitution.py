"""Offline variable substitution: finds, before solving, the nodes that must end with the same set."""

from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.constraints import Constraints
from headrace.graphs.components import components_of
from headrace.ops.arrays import NONE, Words, mask_of, where
from headrace.ops.relations import distinct, group, join, number_rows, reachable, select
from headrace.ops.tables import rows_at

_PASSES = 3
"""Merging pointers can make the loads through them equal, which the next pass finds. More passes gain little."""


class Substitution(NamedTuple):
    node_of: Words
    """The node that stands for each."""
    copies: Words
    """Between those."""
    active: int
    """The nodes from here on only receive copies, and no access or call depends on them."""
    node_count: int


def substitute(constraints: Constraints) -> Substitution:
    accesses, callees, sites = constraints.accesses, constraints.callees, constraints.sites
    reads = where(~accesses.is_store)
    step = number_rows(rows_at(accesses, reads).kinds_and_steps())[0]
    of_sites = sites.pointer, sites.arguments.values, sites.allocation
    nodes, objects = constraints.addresses
    is_passed_on = mask_of(
        _present(constraints.copies[0], accesses.pointer, accesses.other, *of_sites, callees.result),
        constraints.node_count,
    )
    called = objects[is_passed_on[nodes] & (objects < len(callees.result))]
    bound = _present(
        nodes, sites.result, join(callees.parameters, called)[0], callees.rest[called], callees.allocated[called]
    )
    flow = np.hstack([constraints.copies, [accesses.pointer[reads], accesses.other[reads]]])
    is_live = reachable(group(constraints.node_count, *flow), bound)
    # One node stands for all those that nothing flows to.
    node_of, count = np.cumsum(is_live, dtype=np.uint32) * is_live, int(is_live.sum()) + 1
    reads, step = reads[is_read := is_live[accesses.pointer[reads]]], step[is_read]
    copies = node_of[select(constraints.copies, is_live[constraints.copies[0]])]

    for _ in range(_PASSES):
        read, kinds = number_rows(np.stack([step, node_of[accesses.pointer[reads]]]))
        # A read is one more node, `count + read`, with a copy to its result. A node with one source equals it.
        inflow = np.hstack([copies, distinct(np.stack([count + read, node_of[accesses.other[reads]]]))])
        has_one = (np.bincount(inflow[1], minlength=count) == 1) & ~mask_of(node_of[bound], count)
        equal = select(inflow, has_one[inflow[1]])
        source, target = np.hstack([copies, equal, equal[::-1]])
        component, _ = components_of(group(count + kinds.shape[1], source, target))
        renamed, kept = number_rows(component[None, :count])
        node_of, count, copies = renamed[node_of], kept.shape[1], renamed[copies]
        copies = distinct(select(copies, np.not_equal(*copies)))

    used = _present(bound, accesses.pointer, accesses.other, *of_sites, callees.result[called])
    is_active = reachable(group(count, *copies[::-1]), node_of[used])
    renamed = np.argsort(np.argsort(~is_active, kind="stable")).astype(np.uint32)
    return Substitution(renamed[node_of], renamed[copies], int(is_active.sum()), count)


def _present(*columns: Words) -> Words:
    nodes = np.concatenate(columns)
    return nodes.compress(nodes != NONE)
