"""`for` over `range`, in terms of the IR's loop of unit steps."""

import ast
from collections.abc import Callable

from headrace.errors import KernelError
from headrace.ir import nodes
from headrace.ir.codes import Code
from headrace.ir.nodes import Body, Expression
from headrace.ir.operators import INTEGERS, BinaryOperator
from headrace.ir.types import Location, Scalar
from headrace.lang.expressions import Expressions
from headrace.lang.scope import Scope
from headrace.lang.values import as_prelude, in_order, spill


def lower_for(
    scope: Scope, expressions: Expressions, node: ast.For, lower_body: Callable[[list[ast.stmt]], Body]
) -> Body:
    location = scope.source.locate(node)
    reversal = _arguments(scope, node.iter, reversed, most=1)
    arguments = _arguments(scope, reversal[0] if reversal else node.iter, range, most=3)
    if not arguments or not isinstance(node.target, ast.Name):
        raise scope.unsupported(
            node, "this `for`", "loop over indices, with `range(len(values))` or `reversed(range(...))`."
        )
    declared = scope.types.get(node.target.id)
    counts_down = any((_constant(scope, each) or 0) < 0 for each in arguments)
    context = declared if isinstance(declared, Scalar) else Scalar.I32 if counts_down else None
    bounds = expressions.alike(arguments, context)
    kind = bounds[0].type
    if kind not in INTEGERS or any(bound.type is not kind for bound in bounds):
        message = f"a range takes integers of one type, not {', '.join(bound.type for bound in bounds)}"
        raise scope.refuse(Code.TYPE_MISMATCH, node, message, "cast with `hr.u32(...)` or `hr.i32(...)`.")
    if not kind.is_signed and (negated := next(filter(_starts_with_minus, arguments[:2]), None)):
        message = f"`{ast.unparse(negated)}` is {kind}, so it wraps around and is never below zero"
        raise scope.refuse(Code.TYPE_MISMATCH, node, message, "cast the bounds first: `radius = hr.i32(radius)`.")
    variable = scope.temporary(kind, location).name if node.target.id == "_" else node.target.id
    scope.declare(variable, kind, location)
    zero = nodes.Constant(kind, 0, location=location)

    if len(bounds) < 3:
        prelude, (*start, stop) = in_order(scope, bounds)
        loop = nodes.For(
            variable, start[0] if start else zero, stop, lower_body(node.body), bool(reversal), location=location
        )
        return (*prelude, loop)

    step = scope.number(arguments[2])
    if step and (step[0] == 0 or (step[0] < 0 and not kind.is_signed)):
        fix = "use a step above zero, with `reversed(range(...))` to count down, or `i32` bounds."
        raise scope.refuse(Code.LITERAL_RANGE, node, f"a range of {kind} cannot step by {step[0]}", fix)
    held = [spill(scope, bound) for bound in bounds]
    first, last, stride = (bound.expression for bound in held)
    unsigned = kind.unsigned
    counter = scope.temporary(unsigned, location)
    travelled = _apply("*", nodes.Cast(kind, counter, location=location), stride, location)
    advance = nodes.Assign(variable, _apply("+", first, travelled, location), location=location)
    body = (*as_prelude([advance]), *lower_body(node.body))
    count = _trip_count(first, last, stride, kind, unsigned, location)
    loop = nodes.For(counter.name, nodes.Constant(unsigned, 0), count, body, bool(reversal), location=location)
    return (*(statement for bound in held for statement in bound.prelude), loop)


def _constant(scope: Scope, node: ast.expr) -> float | None:
    """What Python would make of a bound that has only constants."""
    try:
        return number[0] if (number := scope.number(node)) else scope.size(node)
    except KernelError:
        return None


def _starts_with_minus(node: ast.expr) -> bool:
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.FloorDiv):
        node = node.left
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)


def _arguments(scope: Scope, node: ast.expr, function: object, *, most: int) -> list[ast.expr]:
    if (
        isinstance(node, ast.Call)
        and scope.static(node.func) is function
        and not node.keywords
        and len(node.args) <= most
    ):
        return node.args
    return []


def _apply(symbol: str, left: Expression, right: Expression, location: Location) -> Expression:
    return nodes.Binary(BinaryOperator(symbol), left, right, location=location)


def _trip_count(
    start: Expression, stop: Expression, step: Expression, kind: Scalar, unsigned: Scalar, location: Location
) -> Expression:
    """Counted first, so that a step past the end of the type cannot wrap around. A step of 0 gives none."""
    zero, one = nodes.Constant(kind, 0), nodes.Constant(unsigned, 1)

    def between(low: Expression, high: Expression, stride: Expression, sign: str, otherwise: Expression) -> Expression:
        distance = _apply("-", nodes.Cast(unsigned, _apply("-", high, low, location)), one, location)
        count = _apply("+", _apply("//", distance, nodes.Cast(unsigned, stride), location), one, location)
        runs = _apply("and", _apply(sign, step, zero, location), _apply("<", low, high, location), location)
        return nodes.Select(runs, count, otherwise, location=location)

    count: Expression = nodes.Constant(unsigned, 0)
    if kind.is_signed:
        count = between(stop, start, _apply("-", zero, step, location), "<", count)
    return between(start, stop, step, ">", count)
