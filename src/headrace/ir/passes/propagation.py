"""Propagates constants and copies, folds what becomes constant, and takes constant branches."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from headrace.ir import nodes, walk
from headrace.ir.folding import fold_operator
from headrace.ir.nodes import Body, Constant, Expression, Function, Statement, Variable
from headrace.ir.passes.rewriting import Summaries, with_bodies
from headrace.ir.types import Scalar


def propagate(function: Function) -> Function:
    return replace(function, body=tuple(walk.run(_Propagation().body(function.body))))


class _Propagation:
    def __init__(self) -> None:
        self._assigned = Summaries(walk.targets)
        self._versions: Counter[str] = Counter()
        self._known: dict[str, tuple[Constant | Variable, int]] = {}
        """What each variable equals. A copy holds only while its source has the version given."""

    def body(self, body: Body) -> walk.Steps[list[Statement]]:
        result: list[Statement] = []
        for original in body:
            match statement := _with_legal_index(walk.map_operands(original, self._expression)):
                case nodes.If():
                    result += yield self._if(statement)
                case nodes.For(_, Constant() as start, Constant() as stop) if start.value >= stop.value:
                    pass
                case nodes.For() | nodes.Loop():
                    self._forget([*walk.targets(statement), *self._assigned[statement.body]])
                    result.append(with_bodies(statement, [(yield self._conditional(statement.body))]))
                case nodes.Block():
                    result.append(with_bodies(statement, [(yield self.body(statement.body))]))
                case nodes.Assign(target, Variable(source)) if target == source:
                    pass
                case _:
                    self._learn(statement)
                    result.append(statement)
        return result

    def _if(self, statement: nodes.If) -> walk.Steps[list[Statement]]:
        branches, otherwise = [], statement.otherwise
        for branch in statement.branches:
            if not isinstance(branch.condition, Constant):
                branches.append(replace(branch, body=(yield self._conditional(branch.body))))
            elif branch.condition.value:
                otherwise = branch.body
                break
        if not branches:
            return list((yield self.body(otherwise)))
        return [replace(statement, branches=tuple(branches), otherwise=(yield self._conditional(otherwise)))]

    def _conditional(self, body: Body) -> walk.Steps[Body]:
        result = yield self.body(body)
        self._forget(self._assigned[body])
        return tuple(result)

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._versions[name] += 1
            self._known.pop(name, None)

    def _learn(self, statement: Statement) -> None:
        self._forget(walk.targets(statement))
        if isinstance(statement, nodes.Assign) and isinstance(value := statement.value, Constant | Variable):
            self._known[statement.target] = value, self._version(value)

    def _version(self, value: Constant | Variable) -> int:
        return self._versions[value.name] if isinstance(value, Variable) else 0

    def _expression(self, node: Expression) -> Expression:
        if isinstance(node, Variable) and node.name in self._known:
            value, version = self._known[node.name]
            return replace(value, location=node.location) if version == self._version(value) else node
        node = fold_operator(walk.map_operands(node, self._expression))
        if isinstance(node, nodes.Position):
            return replace(node, indices=tuple(map(_legal, node.indices)))
        return replace(node, index=_legal(node.index)) if isinstance(node, nodes.Load) else node


def _with_legal_index(statement: Statement) -> Statement:
    if isinstance(statement, nodes.Store | nodes.Atomic) and (index := _legal(statement.index)) is not statement.index:
        return replace(statement, index=index)
    return statement


def _legal(index: Expression) -> Expression:
    """A negative literal is no index, but its bits as `u32` are out of bounds just the same."""
    if isinstance(index, Constant) and index.value < 0:
        return Constant(Scalar.U32, Scalar.I32.to_bits(index.value), location=index.location)
    return index
