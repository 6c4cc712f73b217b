"""Barriers and subgroup operations must be reached by all invocations of a workgroup or by none.

Each value, and the control flow itself, carries the set of things it depends on: parameters, which a caller resolves,
and causes of divergence, which are errors when they reach a barrier.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.errors import Diagnostic
from headrace.ir import nodes, walk
from headrace.ir.codes import Code
from headrace.ir.nodes import Body, Expression, Function, IdKind, Statement
from headrace.ir.types import Access, Buffer, Location


class _Source(NamedTuple):
    name: str
    is_parameter: bool = False
    line: int = 0
    """The line of the condition through which it reached the control flow."""


_Sources = frozenset[_Source]
_UNIFORM: _Sources = frozenset()


class _Meeting(NamedTuple):
    """A statement at which a workgroup's invocations meet."""

    noun: str
    location: Location


@dataclass
class _Summary:
    results: list[_Sources]
    barriers: dict[_Meeting, _Sources] = field(default_factory=dict)
    """What decides whether each barrier is reached."""


@dataclass
class _Loop:
    """What flows back to a loop's head and on to its exit. It only grows."""

    head: dict[str, _Sources] = field(default_factory=dict)
    exit: dict[str, _Sources] = field(default_factory=dict)
    leaves: _Sources = _UNIFORM


def check_barriers(callees_first: list[Function]) -> list[Diagnostic]:
    summaries: dict[str, tuple[Function, _Summary]] = {}
    errors: dict[Location, Diagnostic] = {}
    for function in callees_first:
        summary = _Analysis(function, summaries).summarize()
        summaries[function.name] = function, summary
        for (noun, location), sources in summary.barriers.items():
            if cause := min((source for source in sources if not source.is_parameter), default=None):
                message = f"{noun} under a condition that differs between invocations"
                fix = f"move the {noun} out of the `if` or loop, and ahead of any early exit that only some take."
                note = f"the condition on line {cause.line} depends on {cause.name}"
                errors.setdefault(location, Code.DIVERGENT_BARRIER.at(location, message, fix, note))
    return list(errors.values())


class _Analysis:
    def __init__(self, function: Function, callees: dict[str, tuple[Function, _Summary]]) -> None:
        self._function = function
        self._callees = callees
        self._scope = function.scope()
        self._summary = _Summary([_UNIFORM] * len(function.results))
        # By order of visit, since one node may stand in several places.
        self._loops: defaultdict[int, _Loop] = defaultdict(_Loop)
        self._visited_loops = 0
        self._enclosing: list[_Loop] = []
        self._values: dict[str, _Sources] = {}
        # What decides whether a return, or a jump in the current iteration, has already been taken.
        self._returned = self._jumped = _UNIFORM
        self._grew = True

    def summarize(self) -> _Summary:
        # One pass over each loop per round, because iterating inner loops in turn is exponential in their depth.
        while self._grew:
            self._grew, self._visited_loops = False, 0
            self._returned = self._jumped = _UNIFORM
            self._values = {each.name: frozenset({_Source(each.name, True)}) for each in self._function.parameters}
            walk.run(self._body(self._function.body, _UNIFORM))
        return self._summary

    def _sources(self, *roots: Expression) -> _Sources:
        found: set[_Source] = set()
        for node in walk.expressions(roots):
            match node:
                case nodes.Id() if node.kind is not IdKind.GROUP:
                    found.add(_Source(f"{node.kind.value}()"))
                case nodes.Variable(name) | nodes.Load(name):
                    found |= self._values.get(name, _UNIFORM)
                    if isinstance(buffer := self._scope.get(name), Buffer) and buffer.access is Access.OUT:
                        found.add(_Source(f"`{name}`, which invocations can write"))
        return frozenset(found)

    def _decided_by(self, *roots: Expression) -> _Sources:
        return frozenset(source._replace(line=roots[0].location.line) for source in self._sources(*roots))

    def _body(self, body: Body, enclosing: _Sources) -> walk.Steps[None]:
        for statement in body:
            control = enclosing | self._returned | self._jumped
            match statement:
                case nodes.If():
                    yield self._if(statement, control)
                case nodes.For() | nodes.Loop():
                    yield self._loop(statement, control)
                case nodes.Block():
                    yield self._body(statement.body, control)
                case _:
                    self._simple(statement, control)

    def _if(self, statement: nodes.If, control: _Sources) -> walk.Steps[None]:
        conditions = [self._decided_by(branch.condition) for branch in statement.branches]
        before, after = self._values, dict[str, _Sources]()
        for condition, body in zip([*conditions, _UNIFORM], walk.bodies(statement), strict=True):
            control |= condition
            self._values = dict(before)
            yield self._body(body, control)
            _merge(after, self._values)
        self._values = after

    def _loop(self, statement: nodes.For | nodes.Loop, control: _Sources) -> walk.Steps[None]:
        self._visited_loops += 1
        loop = self._loops[self._visited_loops]
        if isinstance(statement, nodes.For):
            control |= self._decided_by(statement.start, statement.stop)
        _merge(loop.head, self._values)
        self._values = dict(loop.head)
        control |= loop.leaves
        if isinstance(statement, nodes.For):
            self._values[statement.variable] = control
        jumped = self._jumped
        self._enclosing.append(loop)
        yield self._body(statement.body, control)
        self._enclosing.pop()
        self._grew |= _merge(loop.head, self._values)
        if isinstance(statement, nodes.For):
            # After the body, so that a value leaves a nest of loops in one round rather than one per level.
            _merge(loop.exit, loop.head)
        self._leave(loop, self._returned)
        self._values, self._jumped = dict(loop.exit), jumped

    def _leave(self, loop: _Loop, control: _Sources) -> None:
        self._grew |= not control <= loop.leaves
        loop.leaves |= control

    def _simple(self, statement: Statement, control: _Sources) -> None:
        match statement:
            case nodes.Assign():
                self._values[statement.target] = control | self._sources(statement.value)
            case nodes.Atomic():
                self._values[statement.target] = control | {_Source("the result of an atomic")}
            case nodes.Barrier():
                self._require(_Meeting("barrier", statement.location), control)
            case nodes.Subgroup():
                self._require(_Meeting("subgroup operation", statement.location), control)
                self._values[statement.target] = control | {_Source("the result of a subgroup operation")}
            case nodes.Return():
                self._returned |= control
                for position, value in enumerate(statement.values[: len(self._summary.results)]):
                    self._summary.results[position] |= control | self._sources(value)
            case nodes.Break() if self._enclosing:
                self._jumped |= control
                _merge(self._enclosing[-1].exit, self._values)
                self._leave(self._enclosing[-1], control)
            case nodes.Continue() if self._enclosing:
                self._jumped |= control
                self._grew |= _merge(self._enclosing[-1].head, self._values)
            case nodes.Call() if statement.function in self._callees:
                self._call(statement, control)
        if isinstance(statement, nodes.Return | nodes.Break | nodes.Continue):
            # No value flows past a jump. Keeping them would let an assignment that nothing reads decide the verdict.
            self._values = {}

    def _call(self, call: nodes.Call, control: _Sources) -> None:
        callee, summary = self._callees[call.function]
        given = {
            each.name: self._sources(value) for each, value in zip(callee.parameters, call.arguments, strict=False)
        }

        def resolve(sources: Iterable[_Source]) -> _Sources:
            return control.union(
                found._replace(line=source.line or found.line)
                for source in sources
                for found in (given.get(source.name, _UNIFORM) if source.is_parameter else [source])
            )

        for meeting, sources in summary.barriers.items():
            self._require(meeting, resolve(sources))
        self._values.update(zip(call.targets, map(resolve, summary.results), strict=False))

    def _require(self, barrier: _Meeting, control: _Sources) -> None:
        self._summary.barriers[barrier] = self._summary.barriers.get(barrier, _UNIFORM) | control


def _merge(into: dict[str, _Sources], values: dict[str, _Sources]) -> bool:
    """Whether it added anything."""
    grown = {name: sources for name, sources in values.items() if not sources <= into.get(name, _UNIFORM)}
    for name, sources in grown.items():
        into[name] = into.get(name, _UNIFORM) | sources
    return bool(grown)
