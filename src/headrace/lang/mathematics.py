"""Other spellings of the language's functions of numbers."""

import math

import numpy as np

from headrace.ir import nodes
from headrace.ir.nodes import Expression
from headrace.ir.operators import BinaryOperator
from headrace.lang import intrinsics
from headrace.lang.scope import Scope
from headrace.lang.values import Value, spill

MOST_MULTIPLIED_POWER = 16

# `math.floor` and `math.ceil` are not here, since they give integers.
_SAME: list[tuple[object, object]] = [
    *((getattr(math, name), getattr(intrinsics, name)) for name in ("sqrt", "exp", "log", "sin", "cos", "pow")),
    *(
        (getattr(np, name), getattr(intrinsics, name))
        for name in ("sqrt", "exp", "log", "sin", "cos", "power", "floor", "ceil")
    ),
    *((each, abs) for each in (math.fabs, np.abs, np.fabs)),
    (pow, intrinsics.power),
]
_BY_IDENTITY = {id(theirs): ours for theirs, ours in _SAME}


def own_function(callee: object) -> object:
    """The language's function for one of `math`'s or NumPy's. Anything else as it is."""
    return _BY_IDENTITY.get(id(callee), callee)


def multiplied_out(scope: Scope, base: Value, exponent: int) -> Value:
    """`x ** 2` is `x * x`, so it is as exact and as quick, and takes integers too."""
    held = spill(scope, base)
    product: Expression = held.expression if exponent else nodes.Constant(base.type, 1)
    for _ in range(exponent - 1):
        product = nodes.Binary(BinaryOperator.MULTIPLY, product, held.expression, location=held.expression.location)
    return Value(product, base.type, held.prelude)
