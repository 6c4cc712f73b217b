"""Traversals that use no Python recursion, so that they are safe on programs not yet validated."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any, TypeVar

from headrace.ir import nodes
from headrace.ir.nodes import Body, Expression, Statement

T = TypeVar("T")

Steps = Generator["Steps[Any]", Any, T]
"""A recursive function written as a generator: it yields each recursive call and is sent the result."""


def run(steps: Steps[T]) -> T:
    """Runs `steps` with its recursion on the heap."""
    stack: list[Steps[Any]] = [steps]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result  # type: ignore[no-any-return]


def bodies(statement: Statement) -> tuple[Body, ...]:
    """The statement lists directly inside a statement."""
    match statement:
        case nodes.If():
            return (*(branch.body for branch in statement.branches), statement.otherwise)
        case nodes.For() | nodes.Loop() | nodes.Block():
            return (statement.body,)
    return ()


def operands(node: Statement | Expression) -> tuple[Expression, ...]:
    """The expressions directly inside a node."""
    match node:
        case nodes.Variable() | nodes.Constant():
            return ()
        case nodes.Binary():
            return node.left, node.right
        case nodes.Load():
            return (node.index,)
        case nodes.Assign():
            return (node.value,)
        case nodes.Unary() | nodes.Cast() | nodes.Bitcast():
            return (node.operand,)
        case nodes.Select():
            return node.condition, node.if_true, node.if_false
        case nodes.Store():
            return node.index, node.value
        case nodes.Atomic():
            return node.index, *node.operands
        case nodes.Call():
            return node.arguments
        case nodes.If():
            return tuple(branch.condition for branch in node.branches)
        case nodes.For():
            return node.start, node.stop
        case nodes.Return():
            return node.values
    return ()


def targets(statement: Statement) -> tuple[str, ...]:
    """The variables that the statement itself assigns."""
    match statement:
        case nodes.Assign() | nodes.Atomic():
            return (statement.target,)
        case nodes.Call():
            return statement.targets
        case nodes.For():
            return (statement.variable,)
    return ()


def nested_statements(body: Body) -> Iterator[tuple[Statement, int]]:
    """Every statement in source order, with the number of statements around it."""
    stack = [(statement, 0) for statement in reversed(body)]
    while stack:
        statement, depth = stack.pop()
        yield statement, depth
        for inner in reversed(bodies(statement)):
            stack.extend((child, depth + 1) for child in reversed(inner))


def statements(body: Body) -> Iterator[Statement]:
    return (statement for statement, _ in nested_statements(body))


def expressions(roots: Iterable[Expression]) -> Iterator[Expression]:
    """The roots and every expression inside them."""
    stack = list(roots)
    while stack:
        expression = stack.pop()
        yield expression
        stack.extend(operands(expression))
