"""Upper limits of numbers, and their translation to the interval analysis, which does all arithmetic on them."""

import numpy as np
from numpy.typing import ArrayLike

from headrace.analysis.flow.intervals.language import GREATEST, Operation, literal
from headrace.analysis.flow.intervals.solver import integer_intervals
from headrace.graphs.graph import Graph
from headrace.llvm.code import Numbers
from headrace.llvm.opcodes import Binary
from headrace.ops.arrays import Words

CONSTANT = -1
"""As the limit of a string's length: the string equals a constant."""
SOME_LIMIT = 1 << 31
"""There is a limit, but its value is not known."""
NO_LIMIT = 1 << 40

OPERATIONS = {
    Binary.ADD: Operation.ADD,
    Binary.MUL: Operation.MULTIPLY,
    Binary.AND: Operation.AND,
    Binary.UREM: Operation.REMAINDER,
}


def as_literals(limits: Numbers) -> Numbers:
    """The interval analysis has 32 bits. Its two greatest numbers stand for `SOME_LIMIT` and `NO_LIMIT`."""
    return literal(np.where(limits > SOME_LIMIT, GREATEST, np.minimum(limits, GREATEST - 1)))


def as_limits(intervals: ArrayLike) -> Numbers:
    """The high ends of these intervals. Code that never runs has an empty interval, and gets no limit."""
    low, high = np.asarray(intervals, np.int64).T
    return np.where((low > high) | (high == GREATEST), NO_LIMIT, np.where(high == GREATEST - 1, SOME_LIMIT, high))


def table(*columns: ArrayLike) -> Numbers:
    """Rows for `integer_intervals`. A number fills its column."""
    return np.stack(np.broadcast_arrays(*map(np.atleast_1d, columns)), axis=1, dtype=np.int64)


class Arithmetic:
    """Straight-line code over natural numbers. Each assignment has a variable of its own, which has the same number."""

    def __init__(self) -> None:
        self._assignments = [table(0, 0, Operation.MAXIMUM, 0, literal(0))]
        """Variable 0 is any natural number."""
        self._count = 1

    def at_most(self, limits: Numbers) -> Numbers:
        """New variables that range from 0 to each limit."""
        return self._assign(Operation.MINIMUM, 0, as_literals(limits))

    def capped(self, variables: Numbers, limits: Numbers) -> Numbers:
        return self._assign(Operation.MINIMUM, variables, as_literals(limits))

    def apply(self, operators: Words, left: Numbers, right: Numbers) -> Numbers:
        """New variables for the results of `OPERATIONS`."""
        return self._assign(np.array([OPERATIONS[each] for each in operators.tolist()], np.int64), left, right)

    def _assign(self, operation: ArrayLike, left: ArrayLike, right: Numbers) -> Numbers:
        variables = self._count + np.arange(len(right))
        self._count += len(right)
        self._assignments.append(table(0, variables, operation, left, right))
        return variables

    def limits(self, variables: Numbers) -> Numbers:
        """`SOME_LIMIT` where the result does not fit 32 bits."""
        intervals = integer_intervals(Graph.from_edges(1, []), np.concatenate(self._assignments), device="cpu")
        return np.minimum(as_limits(intervals.assigned[variables]), SOME_LIMIT)
