"""Lowered expressions, and how to combine them in Python's order of evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass

from headrace.ir import nodes, walk
from headrace.ir.codes import Code
from headrace.ir.nodes import Body, Expression, Statement
from headrace.ir.operators import BinaryOperator, UnaryOperator
from headrace.ir.types import Location, Scalar
from headrace.lang.scope import Scope
from headrace.lang.source import refuse


@dataclass(frozen=True, slots=True)
class Value:
    expression: Expression
    type: Scalar
    prelude: Body = ()
    """The calls and atomics that must run first."""


def spill(scope: Scope, value: Value) -> Value:
    """The same value, held in a temporary."""
    location = value.expression.location
    held = scope.temporary(value.type, location)
    return Value(held, value.type, (*value.prelude, nodes.Assign(held.name, value.expression, location=location)))


def zero(kind: Scalar) -> nodes.Constant:
    return nodes.Constant(kind, False if kind is Scalar.BOOL else 0)


def reads_memory(value: Value) -> bool:
    return any(isinstance(node, nodes.Load) for node in walk.expressions([value.expression]))


def as_prelude(statements: Sequence[Statement]) -> Body:
    """Marks statements as added by the front end, so that the limits do not count them as the user's."""
    return (nodes.Prelude(tuple(statements), location=statements[0].location),) if statements else ()


def in_order(scope: Scope, values: Sequence[Value]) -> tuple[Body, list[Expression]]:
    """Joins the preludes. A load is done early if a later operand's prelude could change what it reads."""
    last_effect = max((position for position, value in enumerate(values) if value.prelude), default=0)
    prelude: list[Statement] = []
    expressions = []
    for position, value in enumerate(values):
        if position < last_effect and reads_memory(value):
            value = spill(scope, value)
        prelude += value.prelude
        expressions.append(value.expression)
    return tuple(prelude), expressions


def when(condition: Expression, body: Body, otherwise: Body = ()) -> nodes.If:
    location = condition.location
    return nodes.If((nodes.Branch(condition, body, location=location),), otherwise, location=location)


def negated(condition: Expression) -> Expression:
    return nodes.Unary(UnaryOperator.NOT, condition, location=condition.location)


def short_circuit(scope: Scope, operator: BinaryOperator, values: Sequence[Value], location: Location) -> Value:
    """`and` or `or` over the values."""
    if len(values) == 1:
        return values[0]
    if not any(value.prelude for value in values[1:]):
        # Both are associative, and a balanced tree keeps a long chain shallow.
        middle = (len(values) + 1) // 2
        left, right = (short_circuit(scope, operator, half, location) for half in (values[:middle], values[middle:]))
        return Value(
            nodes.Binary(operator, left.expression, right.expression, location=location), Scalar.BOOL, left.prelude
        )
    result = scope.temporary(Scalar.BOOL, location)
    undecided = result if operator is BinaryOperator.AND else negated(result)
    first, *others = (_assigned(result, Scalar.BOOL, value) for value in values)
    return Value(result, Scalar.BOOL, (*first, *(when(undecided, body) for body in others)))


def select(scope: Scope, condition: Value, if_true: Value, if_false: Value, location: Location) -> Value:
    if not if_true.prelude and not if_false.prelude:
        node = nodes.Select(condition.expression, if_true.expression, if_false.expression, location=location)
        return Value(node, if_true.type, condition.prelude)
    result = scope.temporary(if_true.type, location)
    choice = when(condition.expression, *(_assigned(result, if_true.type, side) for side in (if_true, if_false)))
    return Value(result, if_true.type, (*condition.prelude, choice))


def _assigned(variable: nodes.Variable, kind: Scalar, value: Value) -> Body:
    # The validator would refuse this too, but in terms of a temporary that the user never wrote.
    if value.type is not kind:
        message = f"this operand must be {kind}, not {value.type}"
        raise refuse(Code.TYPE_MISMATCH, value.expression.location, message, "cast it, or compare it: `x != 0`.")
    return (*value.prelude, nodes.Assign(variable.name, value.expression, location=variable.location))
