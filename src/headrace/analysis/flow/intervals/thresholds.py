"""The bounds that widening tries for each variable before it gives up."""

import numpy as np

from headrace.analysis.flow.intervals.language import Code, Operation
from headrace.ops.arrays import starts_of
from headrace.ops.relations import Multimap, distinct, group, join, select

_SIGN = np.uint32(1 << 31)


def thresholds(code: Code) -> Multimap:
    """For variable `v` of the batch, ascending `int32` bits: key `2v` has complemented lows, and `2v + 1` highs.

    They are the literals that it is assigned, and the neighbours of those that it is compared with: directly, or as
    assigned to the other side.
    """
    count = int(code.variable_starts[-1])
    targets = code.target + code.variable_starts[code.assignment_graph]
    is_constant = (code.operation == Operation.COPY) & (code.left.variable < 0)
    assigned = distinct(select(np.stack([targets, code.left.literal.view(np.uint32)]), is_constant))

    found, literals_of = [assigned], group(count, *assigned)
    origins = code.variable_starts[code.condition_graph]
    for own, other in ((code.lesser, code.greater), (code.greater, code.lesser)):
        variables, others = own.variable.view(np.uint32) + origins, other.variable.view(np.uint32) + origins
        has_variable = own.variable >= 0
        direct = select(np.stack([variables, other.literal.view(np.uint32)]), has_variable & (other.variable < 0))
        related = distinct(select(np.stack([others, variables]), has_variable & (other.variable >= 0)))
        variable, value = np.concatenate([direct, join(literals_of, *related)[::-1]], axis=1)
        found += [np.stack([variable, near]) for near in (value - 1, value, value + 1)]

    variable, value = np.concatenate(found, axis=1)
    # With the sign bit flipped, unsigned order is signed order.
    keys, values = distinct(np.block([[2 * variable, 2 * variable + 1], [~value ^ _SIGN, value ^ _SIGN]]))
    return Multimap(starts_of(np.bincount(keys, minlength=2 * count)), values ^ _SIGN)
