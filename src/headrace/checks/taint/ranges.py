"""Upper limits of numbers. The interval analysis does all arithmetic on them, so they have 32 bits."""

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.flow.intervals.language import GREATEST, Operation, literal
from headrace.analysis.flow.intervals.solver import integer_intervals
from headrace.graphs.graph import Graph
from headrace.llvm.code import Numbers
from headrace.llvm.opcodes import Binary
from headrace.ops.arrays import Words

NO_LIMIT = GREATEST
SOME_LIMIT = GREATEST - 1
"""There is a limit, but its value is not known."""

OPERATIONS = {
    Binary.ADD: Operation.ADD,
    Binary.MUL: Operation.MULTIPLY,
}


def table(*columns: ArrayLike) -> Numbers:
    """Rows for `integer_intervals`. A number fills its column."""
    return np.stack(np.broadcast_arrays(*map(np.atleast_1d, columns)), axis=1, dtype=np.int64)


def result_limits(operators: Words, left: Numbers, right: Numbers) -> Numbers:
    """The limit of each of these `OPERATIONS`, if its operands range from 0 to those limits. At most `SOME_LIMIT`."""
    if not (count := len(operators)):
        return left
    # Variable 0 is any natural number, and each operand is the lesser of that and its limit.
    operands = 1 + np.arange(2 * count)
    assignments = [
        table(0, 0, Operation.MAXIMUM, 0, literal(0)),
        table(0, operands, Operation.MINIMUM, 0, literal(np.minimum(np.append(left, right), NO_LIMIT))),
        table(0, 0, [OPERATIONS[each] for each in operators.tolist()], operands[:count], operands[count:]),
    ]
    _, high = integer_intervals(Graph.from_edges(1, []), np.concatenate(assignments), device="cpu").assigned[-count:].T
    return np.asarray(np.minimum(high, SOME_LIMIT), np.int64)
