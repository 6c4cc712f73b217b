"""Splits each variable into its *webs*: the assignments that reach a common use. Each gets a name of its own.

A variable that is used for two things may then be the same in all lanes for one, though not for the other.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from headrace.ir import nodes, walk
from headrace.ir.lowering.building import replace_expressions, replace_statements
from headrace.ir.nodes import Body, Expression, Function, Statement
from headrace.ir.passes.rewriting import with_bodies
from headrace.ir.types import Scalar


class Webs(NamedTuple):
    function: Function
    """A web that starts with a parameter's value has the parameter's name."""
    reassigned: set[str]
    """Those with several assignments."""
    lasting: set[str]
    """Those that a barrier may part from a use."""


@dataclass(eq=False)
class _Reaching:
    """The assignments that may have given a variable its value at some place."""

    assignment: str | None = None
    others: list["_Reaching"] = field(default_factory=list)
    passes_barrier: bool = False


_State = dict[str, _Reaching]


def split_into_webs(function: Function) -> Webs:
    """The function calls no other."""
    scope = function.scope()
    parameters = [each.name for each in function.parameters if isinstance(each.type, Scalar)]
    numbering = _Numbering({name: _Reaching(name) for name in parameters})
    numbered = replace(function, body=walk.run(numbering.body(function.body)))

    leader = {name: name for name in (*parameters, *numbering.variable_of)}

    def find(name: str) -> str:
        while leader[name] != name:
            leader[name] = name = leader[leader[name]]
        return name

    reassigned, lasting = set[str](), set[str]()
    for use, reaching in numbering.uses.items():
        assignments, passes_barrier = _resolve(reaching)
        first, *others = sorted({find(name) for name in (*assignments, use)}, key=lambda name: name not in scope)
        leader.update(dict.fromkeys(others, first))
        reassigned.update([first] * (len(assignments) > 1))
        lasting.update([first] * passes_barrier)

    def expression(node: Expression) -> Expression:
        return nodes.Variable(find(node.name)) if isinstance(node, nodes.Variable) else node

    def statement(node: Statement) -> list[Statement]:
        return [_with_target(node, find(targets[0])) if (targets := walk.targets(node)) else node]

    locals_ = [
        nodes.Declaration(name, scope[each]) for name, each in numbering.variable_of.items() if find(name) == name
    ]
    renamed = replace_statements(replace_expressions(numbered, expression), statement)
    return Webs(replace(renamed, locals=tuple(locals_)), set(map(find, reassigned)), set(map(find, lasting)))


def _resolve(root: _Reaching) -> tuple[list[str], bool]:
    reached, seen = [root], {root}
    for each in reached:
        reached += [other for other in each.others if other not in seen]
        seen.update(each.others)
    return [each.assignment for each in seen if each.assignment], any(each.passes_barrier for each in seen)


def _with_target(statement: Statement, name: str) -> Statement:
    if isinstance(statement, nodes.For):
        return replace(statement, variable=name)
    assert isinstance(statement, nodes.Assign | nodes.Atomic | nodes.Subgroup)
    return replace(statement, target=name)


def _joined(states: list[_State]) -> _State:
    found: dict[str, dict[_Reaching, None]] = {}
    for state in states:
        for name, reaching in state.items():
            found.setdefault(name, {})[reaching] = None
    return {name: next(iter(each)) if len(each) == 1 else _Reaching(others=list(each)) for name, each in found.items()}


class _Numbering:
    """Gives each use and each assignment a name of its own, and notes what reaches each use."""

    def __init__(self, state: _State) -> None:
        self._state = state
        self._loops: list[tuple[list[_State], list[_State]]] = []
        """The states that go on to the next iteration, and those that leave."""
        self.variable_of: dict[str, str] = {}
        self.uses: dict[str, _Reaching] = {}

    def _number(self, variable: str) -> str:
        self.variable_of[name := f"<{variable} {len(self.variable_of)}>"] = variable
        return name

    def _expression(self, node: Expression) -> Expression:
        if not isinstance(node, nodes.Variable):
            return walk.map_operands(node, self._expression)
        # Nothing reaches a use in unreachable code.
        self.uses[name := self._number(node.name)] = self._state.get(node.name, _Reaching())
        return nodes.Variable(name)

    def _assigning(self, statement: Statement) -> Statement:
        for variable in walk.targets(statement):
            self._state[variable] = _Reaching(name := self._number(variable))
            statement = _with_target(statement, name)
        return statement

    def body(self, body: Body) -> walk.Steps[Body]:
        result = []
        for original in body:
            statement = walk.map_operands(original, self._expression)
            if isinstance(statement, nodes.For | nodes.Loop):
                statement = yield self._loop(statement)
            elif inner_bodies := walk.bodies(statement):
                before, bodies, ends = self._state, [], []
                for inner in inner_bodies:
                    self._state = dict(before)
                    bodies.append((yield self.body(inner)))
                    ends.append(self._state)
                self._state, statement = _joined(ends), with_bodies(statement, bodies)
            elif isinstance(statement, nodes.Break | nodes.Continue | nodes.Return):
                if not isinstance(statement, nodes.Return):
                    self._loops[-1][isinstance(statement, nodes.Break)].append(self._state)
                self._state = {}
            elif isinstance(statement, nodes.Barrier):
                self._state = {name: _Reaching(None, [each], True) for name, each in self._state.items()}
            else:
                statement = self._assigning(statement)
            result.append(statement)
        return tuple(result)

    def _loop(self, loop: nodes.For | nodes.Loop) -> walk.Steps[Statement]:
        head = {name: _Reaching(others=[each]) for name, each in self._state.items()}
        self._state = dict(head)
        self._loops.append(([], [head] if isinstance(loop, nodes.For) else []))
        statement = self._assigning(loop)
        body = yield self.body(loop.body)
        repeats, leaves = self._loops.pop()
        # A variable that is unassigned before the loop is valid to use only after this iteration has assigned it.
        for name, reaching in _joined([*repeats, self._state]).items():
            if name in head:
                head[name].others.append(reaching)
        self._state = _joined(leaves)
        return with_bodies(statement, [body])
