"""Algebraic laws that an operation can declare. They are checked on its integer and `bool` types."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from headrace.ops.conversion import KIND_OF

Operand = NDArray[Any]
Run = Callable[[str | None], Callable[..., Any]]
"""Gives the op of an id, or with `None` the one that declares the law, on the device being checked."""

Bound = int | str
"""A number, or `lowest`, `highest`, `ones` or `bits` for that of the type."""


def _constant(value: Bound, like: Operand) -> Operand:
    if isinstance(value, str):
        kind = KIND_OF[like.dtype]
        ones = -1 if kind.minimum else kind.maximum
        value = {"lowest": kind.minimum, "highest": kind.maximum, "ones": ones, "bits": kind.bits}[value]
    return np.full_like(like, value)


@dataclass(frozen=True)
class Law:
    """Make one with a method below. Other ops are named by their ids."""

    name: str
    arity: int
    sides: Callable[..., tuple[Any, Any]]
    """From a `Run` and that many operands, the two sides that must be equal."""

    @classmethod
    def commutative(cls) -> Self:
        """`f(a, b) == f(b, a)`"""
        return cls("commutative", 2, lambda run, a, b: (run(None)(a, b), run(None)(b, a)))

    @classmethod
    def associative(cls) -> Self:
        """`f(f(a, b), c) == f(a, f(b, c))`"""

        def sides(run: Run, a: Operand, b: Operand, c: Operand) -> tuple[Any, Any]:
            op = run(None)
            return op(op(a, b), c), op(a, op(b, c))

        return cls("associative", 3, sides)

    @classmethod
    def identity(cls, element: Bound) -> Self:
        """`f(a, element) == a`"""
        return cls(f"identity {element}", 1, lambda run, a: (run(None)(a, _constant(element, a)), a))

    @classmethod
    def absorbing(cls, element: Bound) -> Self:
        """`f(a, element) == element`"""
        return cls(
            f"absorbing {element}", 1, lambda run, a: (run(None)(a, _constant(element, a)), _constant(element, a))
        )

    @classmethod
    def idempotent(cls, *, unary: bool = False) -> Self:
        """`f(a, a) == a`, or if unary, `f(f(a)) == f(a)`"""
        if unary:
            return cls("idempotent", 1, lambda run, a: (run(None)(run(None)(a)), run(None)(a)))
        return cls("idempotent", 1, lambda run, a: (run(None)(a, a), a))

    @classmethod
    def involution(cls) -> Self:
        """`f(f(a)) == a`"""
        return cls("involution", 1, lambda run, a: (run(None)(run(None)(a)), a))

    @classmethod
    def de_morgan(cls, negation: str, dual: str) -> Self:
        """`negation(f(a, b)) == dual(negation(a), negation(b))`"""

        def sides(run: Run, a: Operand, b: Operand) -> tuple[Any, Any]:
            negate = run(negation)
            return negate(run(None)(a, b)), run(dual)(negate(a), negate(b))

        return cls(f"De Morgan with {dual}", 2, sides)

    @classmethod
    def distributive(cls, over: str) -> Self:
        """`f(a, over(b, c)) == over(f(a, b), f(a, c))`"""

        def sides(run: Run, a: Operand, b: Operand, c: Operand) -> tuple[Any, Any]:
            op, other = run(None), run(over)
            return op(a, other(b, c)), other(op(a, b), op(a, c))

        return cls(f"distributive over {over}", 3, sides)

    @classmethod
    def monotone(cls, *, unary: bool = False) -> Self:
        """If `a <= b` then `f(a, c) <= f(b, c)`, or if unary, `f(a) <= f(b)`"""

        def sides(run: Run, a: Operand, b: Operand, *others: Operand) -> tuple[Any, Any]:
            lower, higher = run(None)(np.minimum(a, b), *others), run(None)(np.maximum(a, b), *others)
            return lower, np.minimum(lower, higher)

        return cls("monotone", 2 if unary else 3, sides)

    @classmethod
    def bounded(cls, low: Bound, high: Bound, *, unary: bool = False) -> Self:
        """`low <= f(a, b) <= high`, or if unary, of `f(a)`"""

        def sides(run: Run, *operands: Operand) -> tuple[Any, Any]:
            result = run(None)(*operands)
            return result, np.clip(result, _constant(low, operands[0]), _constant(high, operands[0]))

        return cls(f"bounded by {low} and {high}", 1 if unary else 2, sides)

    @classmethod
    def inverse(cls, of: str, *, unary: bool = False) -> Self:
        """`f(of(a, b), b) == a`, or if unary, `f(of(a)) == a`"""
        return cls(f"inverse of {of}", 1 if unary else 2, lambda run, a, *b: (run(None)(run(of)(a, *b), *b), a))
