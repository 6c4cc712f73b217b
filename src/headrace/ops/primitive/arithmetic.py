"""`primitive.math`. Integers wrap unless an op says otherwise."""

import math
import operator

from headrace.ir.types import Scalar
from headrace.lang.generic import HIGHEST, INTEGERS, IS_SIGNED, LOWEST, NUMBERS, T
from headrace.ops.declaration import scalar_op
from headrace.ops.laws import Law

_ADD, _SUBTRACT, _MIN, _MAX = (f"primitive.math.{name}" for name in ("add", "subtract", "min", "max"))
_MONOID = (Law.commutative(), Law.associative())
_ORDER = (*_MONOID, Law.idempotent(), Law.monotone())
_ROUNDING = 2.0**-23


def _saturated(exact: int, kind: Scalar) -> int:
    return max(kind.minimum, min(exact, kind.maximum))


@scalar_op(
    _ADD,
    types=NUMBERS,
    reference=operator.add,
    tolerance=_ROUNDING,
    laws=[*_MONOID, Law.identity(0), Law.inverse(_SUBTRACT)],
)
def add(a: T, b: T) -> T:
    """The sum."""
    return a + b


@scalar_op(
    _SUBTRACT, types=NUMBERS, reference=operator.sub, tolerance=_ROUNDING, laws=[Law.identity(0), Law.inverse(_ADD)]
)
def subtract(a: T, b: T) -> T:
    """The difference."""
    return a - b


@scalar_op(
    "primitive.math.multiply",
    types=NUMBERS,
    reference=operator.mul,
    tolerance=_ROUNDING,
    laws=[*_MONOID, Law.identity(1), Law.absorbing(0), Law.distributive(_ADD)],
)
def multiply(a: T, b: T) -> T:
    """The product."""
    return a * b


@scalar_op(
    "primitive.math.floor_divide",
    types=INTEGERS,
    reference=lambda a, b: a // b if b else 0,
    laws=[Law.identity(1), Law.absorbing(0)],
)
def floor_divide(a: T, b: T) -> T:
    """The quotient, rounded down. Division by zero gives 0."""
    return a // b


@scalar_op(
    "primitive.math.remainder", types=INTEGERS, reference=lambda a, b: a % b if b else 0, laws=[Law.absorbing(0)]
)
def remainder(a: T, b: T) -> T:
    """Has the sign of the divisor. Division by zero gives 0."""
    return a % b


@scalar_op("primitive.math.negate", types=NUMBERS, reference=operator.neg, laws=[Law.involution()])
def negate(value: T) -> T:
    """Zero minus the value."""
    return -value


@scalar_op(
    "primitive.math.saturating_add",
    types=INTEGERS,
    reference=lambda a, b, kind: _saturated(a + b, kind),
    laws=[Law.commutative(), Law.identity(0), Law.monotone()],
)
def saturating_add(a: T, b: T) -> T:
    """The sum, held at the ends of the type."""
    return max(a, LOWEST - b) + b if IS_SIGNED and b < 0 else min(a, HIGHEST - b) + b


@scalar_op(
    "primitive.math.saturating_subtract",
    types=INTEGERS,
    reference=lambda a, b, kind: _saturated(a - b, kind),
    laws=[Law.identity(0), Law.monotone()],
)
def saturating_subtract(a: T, b: T) -> T:
    """The difference, held at the ends of the type."""
    return min(a, HIGHEST + b) - b if IS_SIGNED and b < 0 else max(a, LOWEST + b) - b


@scalar_op(
    _MIN,
    types=NUMBERS,
    reference=min,
    laws=[*_ORDER, Law.identity("highest"), Law.absorbing("lowest"), Law.distributive(_MAX)],
)
def minimum(a: T, b: T) -> T:
    """The smaller; `a` if they are equal or unordered."""
    return min(a, b)


@scalar_op(
    _MAX,
    types=NUMBERS,
    reference=max,
    laws=[*_ORDER, Law.identity("lowest"), Law.absorbing("highest"), Law.distributive(_MIN)],
)
def maximum(a: T, b: T) -> T:
    """The larger; `a` if they are equal or unordered."""
    return max(a, b)


@scalar_op(
    "primitive.math.clamp",
    types=NUMBERS,
    reference=lambda value, low, high: high if max(value, low) > high else max(value, low),
)
def clamp(value: T, low: T, high: T) -> T:
    """The nearest value from `low` to `high`; `high` if that is below `low`."""
    return min(max(value, low), high)


@scalar_op("primitive.math.abs", types=NUMBERS, reference=abs, laws=[Law.idempotent(unary=True)])
def absolute(value: T) -> T:
    """The magnitude. That of the lowest `i32` wraps to itself."""
    # Subtracting, unlike negating, takes both zeros of a float to the positive one.
    return 0 - value if value <= 0 else value


@scalar_op("primitive.math.gcd", types=INTEGERS, reference=math.gcd, laws=[*_MONOID])
def gcd(a: T, b: T) -> T:
    """The greatest common divisor of the magnitudes; 0 for two zeros."""
    while b != 0:
        a, b = b, a % b
    return T(absolute(a))


@scalar_op("primitive.math.lcm", types=INTEGERS, reference=math.lcm, laws=[Law.commutative(), Law.absorbing(0)])
def lcm(a: T, b: T) -> T:
    """The least common multiple of the magnitudes; 0 if either is zero."""
    return T(absolute(a // gcd(a, b)) * absolute(b))
