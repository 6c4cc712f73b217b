"""Traversals that use no Python recursion, so that they are safe on programs not yet validated."""

from collections.abc import Callable, Generator, Iterable, Iterator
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


# Tables rather than `match`, which tries its cases in turn: these two are most of the cost of every pass.
_BODIES: dict[type, Callable[[Any], tuple[Body, ...]]] = {
    nodes.If: lambda node: (*(branch.body for branch in node.branches), node.otherwise),
    **dict.fromkeys((nodes.For, nodes.Loop, nodes.Block, nodes.Prelude), lambda node: (node.body,)),
}
_OPERANDS: dict[type, Callable[[Any], tuple[Expression, ...]]] = {
    nodes.Load: lambda node: (node.index,),
    nodes.Binary: lambda node: (node.left, node.right),
    nodes.Select: lambda node: (node.condition, node.if_true, node.if_false),
    **dict.fromkeys((nodes.Unary, nodes.Cast, nodes.Bitcast), lambda node: (node.operand,)),
    nodes.Assign: lambda node: (node.value,),
    nodes.Store: lambda node: (node.index, node.value),
    nodes.Atomic: lambda node: (node.index, *node.operands),
    nodes.Call: lambda node: node.arguments,
    nodes.If: lambda node: tuple(branch.condition for branch in node.branches),
    nodes.For: lambda node: (node.start, node.stop),
    nodes.Return: lambda node: node.values,
}


def bodies(statement: Statement) -> tuple[Body, ...]:
    """The statement lists directly inside a statement."""
    rule = _BODIES.get(type(statement))
    return rule(statement) if rule else ()


def operands(node: Statement | Expression) -> tuple[Expression, ...]:
    """The expressions directly inside a node."""
    rule = _OPERANDS.get(type(node))
    return rule(node) if rule else ()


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


def statements(body: Body) -> Iterator[Statement]:
    """Every statement, nested ones included, in source order."""
    stack = list(reversed(body))
    while stack:
        statement = stack.pop()
        yield statement
        for inner in reversed(bodies(statement)):
            stack.extend(reversed(inner))


def expressions(roots: Iterable[Expression]) -> Iterator[Expression]:
    """The roots and every expression inside them."""
    stack = list(roots)
    while stack:
        expression = stack.pop()
        yield expression
        stack.extend(operands(expression))


def called_functions(program: nodes.Program) -> dict[str, nodes.Function]:
    """The functions that the entry can reach, by name."""
    reached, waiting = [program.entry], {function.name: function for function in program.functions}
    for function in reached:
        for statement in statements(function.body) if waiting else ():
            if isinstance(statement, nodes.Call) and statement.function in waiting:
                reached.append(waiting.pop(statement.function))
    return {function.name: function for function in reached[1:]}
