"""Finds the accesses whose bounds checks can be hoisted: one check before the loop covers all its iterations."""

from collections.abc import Iterator
from typing import NamedTuple

from headrace.ir import nodes, walk
from headrace.ir.nodes import Body, Expression, Function, IdKind
from headrace.ir.operators import BinaryOperator
from headrace.ir.types import Scalar

Access = nodes.Load | nodes.Store | nodes.Atomic

_GLOBAL_ID = nodes.Id(IdKind.GLOBAL)


class SequentialAccess(NamedTuple):
    """An access at the loop's counter plus an offset that the loop does not change."""

    access: Access
    offset: Expression


def loop_accesses(loop: nodes.For) -> list[SequentialAccess]:
    """Empty unless the loop is innermost and all its accesses are sequential. No other loop would vectorise."""
    inside = list(walk.statements(loop.body))
    assigned = {target for statement in inside for target in walk.targets(statement)}
    if loop.variable in assigned or any(isinstance(statement, nodes.For | nodes.Loop) for statement in inside):
        return []
    found = _sequential(loop.body, [nodes.Variable(loop.variable)], assigned | {loop.variable})
    return found if len(found) == len(list(_accesses(loop.body))) else []


def invocation_accesses(entry: Function) -> list[SequentialAccess]:
    """The same for the loop over `global_id()` that runs a kernel's invocations."""
    aliases, others = set[str](), set[str]()
    for statement in walk.statements(entry.body):
        is_alias = isinstance(statement, nodes.Assign) and statement.value == _GLOBAL_ID
        (aliases if is_alias else others).update(walk.targets(statement))
    parameters = {parameter.name for parameter in entry.parameters}
    counters: list[Expression] = [_GLOBAL_ID, *map(nodes.Variable, aliases - others - parameters)]
    return _sequential(entry.body, counters, aliases | others | {local.name for local in entry.locals})


def _accesses(body: Body) -> Iterator[Access]:
    for statement in walk.statements(body):
        for node in (statement, *walk.expressions(walk.operands(statement))):
            if isinstance(node, Access):
                yield node


def _sequential(body: Body, counters: list[Expression], varying: set[str]) -> list[SequentialAccess]:
    def is_invariant(expression: Expression) -> bool:
        return not any(
            isinstance(node, nodes.Load | nodes.Id) or (isinstance(node, nodes.Variable) and node.name in varying)
            for node in walk.expressions([expression])
        )

    found = []
    for access in _accesses(body):
        match access.index:
            case index if index in counters:
                found.append(SequentialAccess(access, nodes.Constant(Scalar.U32, 0)))
            case nodes.Binary(BinaryOperator.ADD, left, right) if left in counters and is_invariant(right):
                found.append(SequentialAccess(access, right))
            case nodes.Binary(BinaryOperator.ADD, left, right) if right in counters and is_invariant(left):
                found.append(SequentialAccess(access, left))
    return found
