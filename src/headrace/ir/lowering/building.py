"""What the steps of lowering share: short ways to write nodes, and rewriting all of a function."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from headrace.ir import nodes, walk
from headrace.ir.nodes import Body, Expression, Function, Program, Statement
from headrace.ir.operators import BinaryOperator
from headrace.ir.passes.rewriting import with_bodies
from headrace.ir.types import Scalar


def word(value: int) -> nodes.Constant:
    return nodes.Constant(Scalar.U32, value)


def apply(left: Expression, symbol: str, right: Expression | int) -> nodes.Binary:
    return nodes.Binary(BinaryOperator(symbol), left, word(right) if isinstance(right, int) else right)


def when(condition: Expression, *body: Statement) -> nodes.If:
    return nodes.If((nodes.Branch(condition, body),))


def replace_statements(function: Function, change: Callable[[Statement], Sequence[Statement]]) -> Function:
    """Inner statements are changed before the one around them."""

    def rewrite(body: Body) -> walk.Steps[Body]:
        result: list[Statement] = []
        for statement in body:
            bodies = []
            for inner in walk.bodies(statement):
                bodies.append((yield rewrite(inner)))
            result += change(with_bodies(statement, bodies))
        return tuple(result)

    return replace(function, body=walk.run(rewrite(function.body)))


def replace_expressions(function: Function, change: Callable[[Expression], Expression]) -> Function:
    """Operands are changed before the expression around them."""

    def rewrite(node: Expression) -> Expression:
        return change(walk.map_operands(node, rewrite))

    return replace_statements(function, lambda statement: [walk.map_operands(statement, rewrite)])


def in_each_function(program: Program, change: Callable[[Function], Function]) -> Program:
    return replace(program, entry=change(program.entry), functions=tuple(map(change, program.functions)))


def pass_everywhere(program: Program, shared: Sequence[nodes.Declaration]) -> Program:
    """Gives every callee these names of the entry's. The caller declares them in the entry."""
    names = tuple(nodes.Variable(each.name) for each in shared)

    def extend(call: Statement) -> list[Statement]:
        return [replace(call, arguments=call.arguments + names) if isinstance(call, nodes.Call) else call]

    program = in_each_function(program, lambda function: replace_statements(function, extend))
    return replace(program, functions=tuple(with_parameters(each, shared) for each in program.functions))


def with_parameters(function: Function, more: Sequence[nodes.Declaration]) -> Function:
    return replace(function, parameters=(*function.parameters, *more))
