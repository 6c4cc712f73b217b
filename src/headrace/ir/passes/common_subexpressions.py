"""Computes a repeated expression once, by value numbering: expressions with one number have one value."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace

from headrace.ir import nodes, walk
from headrace.ir.nodes import Body, Expression, Function, Statement
from headrace.ir.operators import BinaryOperator, result_type
from headrace.ir.passes.rewriting import Summaries, fresh_name, with_bodies
from headrace.ir.types import Buffer, Scalar

MAX_NEW_LOCALS = 256
"""Per function, because the check of barriers pays for every local at every branch."""
_MEMORY = "<memory>"
"""All buffers count as one variable, since two names may be one buffer."""


def share_subexpressions(function: Function) -> Function:
    # A first run saves every value in a local, only to count which ones are reused.
    trial = _Sharing(function, None)
    walk.run(trial.body(function.body, in_prelude=False))
    sharing = _Sharing(function, {number for number, _ in trial.reuses.most_common(MAX_NEW_LOCALS)})
    body = walk.run(sharing.body(function.body, in_prelude=False))
    return replace(function, body=body, locals=(*function.locals, *sharing.locals.values()))


def _changes(statement: Statement) -> tuple[str, ...]:
    touches_memory = isinstance(statement, nodes.Store | nodes.Atomic | nodes.Call | nodes.Barrier)
    return (*walk.targets(statement), *[_MEMORY] * touches_memory)


class _Numbering:
    def __init__(self, function: Function) -> None:
        self._scope = function.scope()
        self._numbers: dict[Hashable, int] = {}
        self._versions: Counter[str] = Counter()
        self._current: dict[int, tuple[Expression, int]] = {}
        self.types: list[Scalar] = []

    def change(self, names: Iterable[str]) -> None:
        self._versions.update(names)
        self._current.clear()

    def version(self, name: str) -> int:
        return self._versions[name]

    def number(self, node: Expression) -> int:
        if id(node) not in self._current:
            operands = tuple(map(self.number, walk.operands(node)))
            detail, kind = self._describe(node, [self.types[each] for each in operands])
            number = self._numbers.setdefault((type(node).__name__, detail, kind, operands), len(self.types))
            if number == len(self.types):
                self.types.append(kind)
            self._current[id(node)] = node, number
        return self._current[id(node)][1]

    def _describe(self, node: Expression, operands: list[Scalar]) -> tuple[Hashable, Scalar]:
        """What besides its operands decides the value, and its type."""
        match node:
            case nodes.Variable(name) | nodes.Load(name):
                kind = self._scope[name]
                if isinstance(kind, Buffer):
                    return (name, self._versions[_MEMORY]), kind.value_type
                return (name, self._versions[name]), kind
            case nodes.Constant():
                # The two zeros are equal, but are not one value.
                return repr(node.value), node.type
            case nodes.Binary() | nodes.Unary():
                return node.operator, result_type(node.operator, operands[0])
            case nodes.Cast() | nodes.Bitcast():
                return None, node.type
            case nodes.Select():
                return None, operands[1]
            case nodes.FusedMultiplyAdd():
                return None, operands[0]
            case nodes.Position():
                return node.buffer, Scalar.U32
        return node, Scalar.U32


class _Sharing:
    def __init__(self, function: Function, worth_saving: set[int] | None) -> None:
        self._taken = function.scope()
        self._worth_saving = worth_saving
        self._values = _Numbering(function)
        self._changed = Summaries(_changes)
        self._holders: dict[int, tuple[str, int]] = {}
        """The variable that has each value, while it has the version given."""
        self._saved: list[int] = []
        self._hoisted: list[Statement] = []
        self.reuses: Counter[int] = Counter()
        self.locals: dict[int, nodes.Declaration] = {}

    def body(self, body: Body, *, in_prelude: bool) -> walk.Steps[Body]:
        result: list[Statement] = []
        for original in body:
            statement = self._own_expressions(original)
            hoisted, self._hoisted = self._hoisted, []
            # In a prelude they do not count against the limit on statements.
            result += (
                hoisted if in_prelude or not hoisted else [nodes.Prelude(tuple(hoisted), location=original.location)]
            )
            bodies = []
            for inner in walk.bodies(original):
                if isinstance(original, nodes.For | nodes.Loop):
                    self._values.change(self._changed[inner])
                is_inside = in_prelude or isinstance(original, nodes.Prelude)
                visit = self.body if isinstance(original, nodes.Block) else self._conditional
                bodies.append((yield visit(inner, in_prelude=is_inside)))
            result.append(with_bodies(statement, bodies))
        return tuple(result)

    def _conditional(self, body: Body, *, in_prelude: bool) -> walk.Steps[Body]:
        saved_before = len(self._saved)
        result: Body = yield self.body(body, in_prelude=in_prelude)
        self._values.change(self._changed[body])
        while len(self._saved) > saved_before:
            self._holders.pop(self._saved.pop(), None)
        return result

    def _own_expressions(self, original: Statement) -> Statement:
        if isinstance(original, nodes.Assign) and walk.operands(original.value):
            number = self._values.number(original.value)
            value = self._reuse(original.value) or self._operands(original.value, always_runs=True)
            self._values.change([original.target])
            if not self._holder(number):
                self._holders[number] = original.target, self._values.version(original.target)
            return replace(original, value=value)
        # Of an `if` or an assertion, only the first condition is sure to be evaluated.
        sure = walk.operands(original)[: 1 if isinstance(original, nodes.If | nodes.Assert) else None]
        always_run = set(map(id, sure))
        statement = walk.map_operands(original, lambda node: self._expression(node, always_runs=id(node) in always_run))
        self._values.change(_changes(original))
        return statement

    def _holder(self, number: int) -> str | None:
        name, version = self._holders.get(number, ("", -1))
        return name if self._values.version(name) == version else None

    def _reuse(self, node: Expression) -> Expression | None:
        number = self._values.number(node)
        if not (name := self._holder(number)):
            return None
        if name not in self._taken:
            self.reuses[number] += 1
        return nodes.Variable(name, location=node.location)

    def _expression(self, node: Expression, *, always_runs: bool) -> Expression:
        """Only what always runs is hoisted: a load that the program skips could be a race."""
        if not walk.operands(node):
            return node
        if reused := self._reuse(node):
            return reused
        number, value = self._values.number(node), self._operands(node, always_runs=always_runs)
        if not always_runs or (self._worth_saving is not None and number not in self._worth_saving):
            return value
        if number not in self.locals:
            name = fresh_name(f"$common{len(self.locals)}", self._taken)
            self.locals[number] = nodes.Declaration(name, self._values.types[number], location=node.location)
        name = self.locals[number].name
        self._holders[number] = name, 0
        self._saved.append(number)
        self._hoisted.append(nodes.Assign(name, value, location=node.location))
        return nodes.Variable(name, location=node.location)

    def _operands(self, node: Expression, *, always_runs: bool) -> Expression:
        is_lazy = isinstance(node, nodes.Select) or (
            isinstance(node, nodes.Binary) and node.operator in (BinaryOperator.AND, BinaryOperator.OR)
        )
        first = walk.operands(node)[0]
        return walk.map_operands(
            node, lambda each: self._expression(each, always_runs=always_runs and (each is first or not is_lazy))
        )
