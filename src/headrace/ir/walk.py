"""Traversals that use no Python recursion, so that they are safe on programs not yet validated."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from headrace.ir import nodes
from headrace.ir.nodes import Body, Expression, Statement
from headrace.ir.operators import result_type
from headrace.ir.types import Buffer, Scalar, Type

T = TypeVar("T")
AnyNode = TypeVar("AnyNode", bound=nodes.Node)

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


# A table is faster than `match`, which tries its cases in turn, and `operands` is most of the cost of every pass.
_OPERAND_FIELDS: dict[type, tuple[str, ...]] = {
    nodes.Load: ("index",),
    nodes.Position: ("indices",),
    nodes.Binary: ("left", "right"),
    nodes.FusedMultiplyAdd: ("left", "right", "addend"),
    nodes.Select: ("condition", "if_true", "if_false"),
    **dict.fromkeys((nodes.Unary, nodes.Cast, nodes.Bitcast), ("operand",)),
    nodes.Assign: ("value",),
    nodes.Store: ("index", "value"),
    nodes.Atomic: ("index", "operands"),
    nodes.Call: ("arguments",),
    nodes.Branch: ("condition",),
    nodes.For: ("start", "stop"),
    nodes.Return: ("values",),
    nodes.Subgroup: ("operands",),
    nodes.Print: ("values",),
    nodes.Assert: ("condition", "values"),
}
_WITH_BODY = frozenset((nodes.For, nodes.Loop, nodes.Block, nodes.Prelude))


def bodies(statement: Any) -> tuple[Body, ...]:
    """The statement lists directly inside a statement."""
    if type(statement) is nodes.If:
        return (*(branch.body for branch in statement.branches), statement.otherwise)
    return (statement.body,) if type(statement) in _WITH_BODY else ()


def operands(node: Statement | Expression) -> tuple[Expression, ...]:
    """The expressions directly inside a node, in their order of evaluation."""
    if type(node) is nodes.If:
        return tuple(branch.condition for branch in node.branches)
    found: tuple[Expression, ...] = ()
    for name in _OPERAND_FIELDS.get(type(node), ()):
        value = getattr(node, name)
        found += value if type(value) is tuple else (value,)
    return found


def map_operands(node: AnyNode, change: Callable[[Expression], Expression]) -> AnyNode:
    """The node with each of its `operands` changed, in that order."""
    changed: dict[str, Any] = {}
    if isinstance(node, nodes.If):
        changed["branches"] = [map_operands(branch, change) for branch in node.branches]
    for name in _OPERAND_FIELDS.get(type(node), ()):
        value = getattr(node, name)
        changed[name] = tuple(map(change, value)) if type(value) is tuple else change(value)
    return replace(node, **changed) if changed else node


def targets(statement: Statement) -> tuple[str, ...]:
    """The variables that the statement itself assigns."""
    match statement:
        case nodes.Assign() | nodes.Atomic() | nodes.Subgroup():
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


def all_nodes(body: Body) -> Iterator[Statement | Expression]:
    """Every statement and every expression."""
    for statement in statements(body):
        yield statement
        yield from expressions(operands(statement))


def type_of(node: Expression, scope: Mapping[str, Type]) -> Scalar:
    """Of a valid expression."""
    match node:
        case nodes.Variable(name) | nodes.Load(name):
            return kind.value_type if isinstance(kind := scope[name], Buffer) else kind
        case nodes.Constant() | nodes.Cast() | nodes.Bitcast():
            return node.type
        case nodes.Unary(operator, operand) | nodes.Binary(operator, operand):
            return result_type(operator, type_of(operand, scope))
        case nodes.Select(_, operand) | nodes.FusedMultiplyAdd(operand):
            return type_of(operand, scope)
    return Scalar.U32


def callees_first(program: nodes.Program) -> list[nodes.Function]:
    """The functions that the entry of a valid program can reach, each after those that it calls, and then the entry."""
    waiting, ordered = {function.name: function for function in program.functions}, []

    def visit(function: nodes.Function) -> None:
        for statement in statements(function.body) if waiting else ():
            if isinstance(statement, nodes.Call) and statement.function in waiting:
                visit(waiting.pop(statement.function))
        ordered.append(function)

    visit(program.entry)
    return ordered


def has_meeting(program: nodes.Program) -> bool:
    """Whether it has a barrier or a subgroup operation, and so runs only whole workgroups."""
    functions = program.entry, *program.functions
    return any(
        isinstance(each, nodes.Barrier | nodes.Subgroup) for function in functions for each in statements(function.body)
    )
