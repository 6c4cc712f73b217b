"""Statements for all lanes at once. Where the lanes part ways, each side runs in turn under a mask."""

from typing import NamedTuple

from headrace.backends.cpu import interruption
from headrace.backends.cpu.builder import Builder, Value, constant
from headrace.backends.cpu.gangs.expressions import Expressions
from headrace.backends.cpu.gangs.lanes import Lanes
from headrace.backends.cpu.gangs.plan import Plan, Spread
from headrace.backends.cpu.statements import Memory
from headrace.backends.cpu.storage import Storage
from headrace.ir import nodes, walk
from headrace.ir.nodes import Body, Expression, IdKind
from headrace.ir.operators import UnaryOperator
from headrace.ir.types import Scalar

_MOST_UNPOLLED_ITERATIONS = 4096


class _Place(NamedTuple):
    mask: Value | None
    """The lanes that took the branches around it. None where all that are alive are here."""
    loop: tuple[str, str]
    """The labels for `break` and `continue`."""


class GangEmitter:
    def __init__(self, plan: Plan, code: Builder, storage: Storage) -> None:
        self._plan, self._code, self._storage = plan, code, storage
        self._lanes = Lanes(code, plan.lanes)
        self.ids: dict[IdKind, Value] = {}
        """Those of the first lane."""
        self._expressions = Expressions(plan, code, self._lanes, self._read, self.ids)
        self._given: dict[str, Value] = {}
        self._slots = {
            name: storage.slot(
                kind, plan.lanes if plan.spreads.get(name) is Spread.VARYING else 1, lasts=name in plan.lasting
            )
            for name, kind in plan.scope.items()
            if isinstance(kind, Scalar)
        }
        self._alive = storage.slot(Scalar.BOOL, plan.lanes, lasts=False)
        """The lanes that are in the launch, and have not returned."""
        self._exit = code.fresh("return")

    def begin(self, count: Value) -> None:
        """Where a gang starts or resumes. `count` invocations of the workgroup are left, this gang's included."""
        self._storage.write(self._alive, self._code.binary("<", self._lanes.numbers, self._lanes.repeated(count)))

    def run(self, given: dict[str, Value | Memory]) -> None:
        for name, value in given.items():
            if isinstance(value, Memory):
                self._expressions.buffers[name] = value
            elif name in self._plan.reassigned:
                self._write(name, value, None)
            else:
                self._given[name] = value
        walk.run(self._body(self._plan.function.body, _Place(None, ("", ""))))
        self._code.jump(self._exit, then=self._exit)

    def _read(self, name: str) -> Value:
        return self._given.get(name) or self._storage.read(self._slots[name])

    def _write(self, name: str, value: Value, mask: Value | None) -> None:
        if (slot := self._slots[name]).lanes > 1:
            value = self._lanes.repeated(value)
            if mask and name in self._plan.reassigned:
                value = self._code.select(mask, value, self._storage.read(slot))
        self._storage.write(slot, value)

    def _active(self, place: _Place) -> Value:
        alive = self._storage.read(self._alive)
        return self._code.binary("&", alive, place.mask) if place.mask else alive

    def _body(self, body: Body, place: _Place) -> walk.Steps[None]:
        code, expressions, done = self._code, self._expressions, self._code.fresh("done")
        for statement in body:
            match statement:
                case nodes.Assign():
                    evaluate = expressions.vector if self._slots[statement.target].lanes > 1 else expressions.value
                    self._write(statement.target, evaluate(statement.value), place.mask)
                case nodes.Store():
                    active = self._active(place)
                    expressions.store(statement, active, self._lanes.all(active))
                case nodes.Atomic():
                    self._write(statement.target, self._atomic(statement, self._active(place)), place.mask)
                case nodes.If():
                    yield self._if(statement, place)
                case nodes.For() | nodes.Loop():
                    yield self._loop(statement, place)
                case nodes.Block():
                    yield self._body(statement.body, place)
                case nodes.Break() | nodes.Continue():
                    code.jump(place.loop[isinstance(statement, nodes.Continue)])
                case nodes.Return() if place.mask:
                    others = code.unary(UnaryOperator.NOT, place.mask)
                    self._storage.write(self._alive, code.binary("&", self._storage.read(self._alive), others))
                    code.jump(done)
                case nodes.Return():
                    code.jump(self._exit)
                case nodes.Barrier():
                    self._storage.pause()
                case nodes.Subgroup():
                    source = map(self._scalar_if_uniform, statement.operands[1:])
                    result = self._lanes.subgroup(
                        statement.operator, expressions.vector(statement.operands[0]), *source
                    )
                    self._write(statement.target, result, None)
            # No code runs without a lane to run it for, or a loop that waits for that lane's work would not end.
            if any(
                isinstance(each, nodes.Return) for inner in walk.bodies(statement) for each in walk.statements(inner)
            ):
                code.branch(self._lanes.any(self._active(place)), done if place.mask else self._exit, likely=True)
        code.jump(done, then=done)

    def _scalar_if_uniform(self, node: Expression) -> Value:
        return self._expressions.vector(node) if self._plan.spread(node) else self._expressions.value(node)

    def _if(self, statement: nodes.If, place: _Place) -> walk.Steps[None]:
        code, done = self._code, self._code.fresh("endif")
        for branch in statement.branches:
            condition, otherwise = self._expressions.condition(branch.condition), code.fresh("else")
            if condition.lanes == 1:
                code.branch(condition, otherwise)
                yield self._body(branch.body, place)
                code.jump(done, then=otherwise)
                continue
            active = self._active(place)
            taking = code.binary("&", active, condition)
            code.branch(self._lanes.any(taking), otherwise)
            yield self._body(branch.body, place._replace(mask=taking))
            code.jump(otherwise, then=otherwise)
            place = place._replace(mask=(rest := code.binary("^", active, taking)))
            code.branch(self._lanes.any(rest), done)
        yield self._body(statement.otherwise, place)
        code.jump(done, then=done)

    def _loop(self, loop: nodes.For | nodes.Loop, place: _Place) -> walk.Steps[None]:
        code, storage = self._code, self._storage
        head, done = code.fresh("for"), code.fresh("endfor")
        inside = {type(each) for each in walk.statements(loop.body)}
        if isinstance(loop, nodes.Loop):
            code.jump(head, then=head)
            interruption.leave_if_stopped(code)
        else:
            start, stop = self._expressions.value(loop.start), self._expressions.value(loop.stop)
            position, end = (storage.slot(start.type, lasts=nodes.Barrier in inside) for _ in range(2))
            storage.write(position, stop if loop.reverse else start)
            storage.write(end, start if loop.reverse else stop)
            # A poll would keep LLVM from unrolling a short loop, and from holding its values in registers.
            polls = not all(isinstance(each, nodes.Constant) for each in (loop.start, loop.stop)) or _is_long(loop)
            code.jump(head, then=head)
            current = storage.read(position)
            code.branch(code.binary(">" if loop.reverse else "<", current, storage.read(end)), done)
            following = code.binary("-" if loop.reverse else "+", current, constant(start.type, 1))
            storage.write(position, following)
            if polls:
                interruption.leave_if_stopped(code)
            self._write(loop.variable, following if loop.reverse else current, place.mask)
        yield self._body(loop.body, place._replace(loop=(done, head)))
        code.jump(head, then=done)

    def _atomic(self, atomic: nodes.Atomic, active: Value) -> Value:
        code, lanes, memory = self._code, self._lanes, self._expressions.buffers[atomic.buffer]
        offsets, operands = self._expressions.offsets(atomic), list(map(self._expressions.vector, atomic.operands))
        olds = self._storage.slot(memory.element, lanes.count, lasts=False)
        self._storage.write(olds, constant(memory.element, 0, lanes.count))

        def update(lane: Value) -> None:
            pointer = code.element(memory.element, memory.pointer, lanes.lane(offsets, lane))
            old = code.atomic(atomic.operator, memory.element, pointer, [lanes.lane(each, lane) for each in operands])
            self._storage.write(olds, lanes.with_lane(self._storage.read(olds), lane, old))

        lanes.for_each(code.binary("&", active, self._expressions.inside(atomic)), update)
        return self._storage.read(olds)


def _is_long(loop: nodes.For) -> bool:
    """Whether it and the loops inside it may iterate more often than is unrolled."""
    iterations = 1.0
    for each in walk.statements((loop,)):
        if (
            isinstance(each, nodes.For)
            and isinstance(each.start, nodes.Constant)
            and isinstance(each.stop, nodes.Constant)
        ):
            iterations *= max(each.stop.value - each.start.value, 1)
    return iterations > _MOST_UNPOLLED_ITERATIONS
