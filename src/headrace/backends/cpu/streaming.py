"""Finds the accesses whose bounds one check before a loop can prove."""

from collections.abc import Iterator
from dataclasses import dataclass

from headrace.ir import nodes, walk
from headrace.ir.nodes import Body, Expression, Function, IdKind
from headrace.ir.operators import BinaryOperator
from headrace.ir.types import Scalar

Access = nodes.Load | nodes.Store | nodes.Atomic

_GLOBAL_ID = nodes.Id(IdKind.GLOBAL)


@dataclass(frozen=True)
class Stream:
    """An access at the loop's counter plus an offset that the loop does not change."""

    access: Access
    offset: Expression


def loop_streams(loop: nodes.For) -> list[Stream]:
    """Nothing unless the loop is innermost and all its accesses stream: elsewhere the guards are not the cost."""
    inside = list(walk.statements(loop.body))
    assigned = {target for statement in inside for target in walk.targets(statement)}
    if loop.variable in assigned or any(isinstance(statement, nodes.For | nodes.Loop) for statement in inside):
        return []
    streams = _streams(loop.body, [nodes.Variable(loop.variable)], assigned | {loop.variable})
    return streams if len(streams) == len(list(_accesses(loop.body))) else []


def invocation_streams(entry: Function) -> list[Stream]:
    """The streams of the loop over `global_id()` that stands in for the invocations."""
    aliases, others = set[str](), set[str]()
    for statement in walk.statements(entry.body):
        is_alias = isinstance(statement, nodes.Assign) and statement.value == _GLOBAL_ID
        (aliases if is_alias else others).update(walk.targets(statement))
    parameters = {parameter.name for parameter in entry.parameters}
    counters: list[Expression] = [_GLOBAL_ID, *map(nodes.Variable, aliases - others - parameters)]
    return _streams(entry.body, counters, aliases | others | {local.name for local in entry.locals})


def _accesses(body: Body) -> Iterator[Access]:
    for statement in walk.statements(body):
        for node in (statement, *walk.expressions(walk.operands(statement))):
            if isinstance(node, Access):
                yield node


def _streams(body: Body, counters: list[Expression], varying: set[str]) -> list[Stream]:
    def is_invariant(expression: Expression) -> bool:
        return not any(
            isinstance(node, nodes.Load | nodes.Id) or (isinstance(node, nodes.Variable) and node.name in varying)
            for node in walk.expressions([expression])
        )

    streams = []
    for access in _accesses(body):
        match access.index:
            case index if index in counters:
                streams.append(Stream(access, nodes.Constant(Scalar.U32, 0)))
            case nodes.Binary(BinaryOperator.ADD, left, right) if left in counters and is_invariant(right):
                streams.append(Stream(access, right))
            case nodes.Binary(BinaryOperator.ADD, left, right) if right in counters and is_invariant(left):
                streams.append(Stream(access, left))
    return streams
