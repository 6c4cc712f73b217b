"""Offline variable substitution: finds, before solving, the nodes that must end with the same set."""

import numpy as np

from headrace.analysis.pointers.constraints import Access, Constraints
from headrace.graphs.components import components_of
from headrace.ops.arrays import NONE, Words, mask_of, where
from headrace.ops.relations import distinct, group, number_rows, select
from headrace.ops.tables import rows_at

_PASSES = 3
"""Merging pointers can make the loads through them equal, which the next pass finds. More passes gain little."""


def substitute(constraints: Constraints) -> tuple[Words, int]:
    """The node that stands for each, and the number of those."""
    accesses, callees, count = constraints.accesses, constraints.callees, constraints.node_count
    reads = where((accesses.kind != Access.STORE) & (accesses.kind != Access.INITIALIZE))
    step = number_rows(rows_at(accesses, reads).kinds_and_steps())[0]
    bound = np.concatenate(
        [constraints.addresses[0], constraints.sites.result, callees.parameters.values, callees.rest]
    )
    bound = bound[bound != NONE]

    node_of = np.arange(count, dtype=np.uint32)
    for _ in range(_PASSES):
        copies = node_of[constraints.copies]
        copies = distinct(select(copies, np.not_equal(*copies)))
        read, kinds = number_rows(np.stack([step, node_of[accesses.pointer[reads]]]))
        # A read is one more node, `count + read`, with a copy to its result. A node with one source equals it.
        inflow = np.hstack([copies, distinct(np.stack([count + read, node_of[accesses.other[reads]]]))])
        has_one = (np.bincount(inflow[1], minlength=count) == 1) & ~mask_of(node_of[bound], count)
        equal = select(inflow, has_one[inflow[1]])
        source, target = np.hstack([copies, equal, equal[::-1]])
        component, _ = components_of(group(count + kinds.shape[1], source, target))
        renamed, kept = number_rows(component[None, :count])
        node_of, count = renamed[node_of], kept.shape[1]
    return node_of, count
