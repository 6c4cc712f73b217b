"""`primitive.compare` and `primitive.select`."""

import operator

from headrace.lang.generic import NUMBERS, T
from headrace.ops.declaration import scalar_op
from headrace.ops.laws import Law


@scalar_op("primitive.compare.equal", types=NUMBERS, reference=operator.eq, laws=[Law.commutative()])
def equal(a: T, b: T) -> bool:
    """`a == b`."""
    return a == b


@scalar_op("primitive.compare.not_equal", types=NUMBERS, reference=operator.ne, laws=[Law.commutative()])
def not_equal(a: T, b: T) -> bool:
    """`a != b`."""
    return a != b


@scalar_op("primitive.compare.less", types=NUMBERS, reference=operator.lt)
def less(a: T, b: T) -> bool:
    """`a < b`."""
    return a < b


@scalar_op("primitive.compare.less_equal", types=NUMBERS, reference=operator.le)
def less_equal(a: T, b: T) -> bool:
    """`a <= b`."""
    return a <= b


@scalar_op("primitive.compare.greater", types=NUMBERS, reference=operator.gt, laws=[Law.monotone()])
def greater(a: T, b: T) -> bool:
    """`a > b`."""
    return a > b


@scalar_op("primitive.compare.greater_equal", types=NUMBERS, reference=operator.ge, laws=[Law.monotone()])
def greater_equal(a: T, b: T) -> bool:
    """`a >= b`."""
    return a >= b


@scalar_op(
    "primitive.select", types=NUMBERS, reference=lambda condition, if_true, if_false: (if_false, if_true)[condition]
)
def select(condition: bool, if_true: T, if_false: T) -> T:
    """One of two values."""
    return if_true if condition else if_false
