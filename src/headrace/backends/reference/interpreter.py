"""Turns a program into closures.

Programs are not recursive, so every variable of every function has one fixed slot in an invocation's frame. Running a
step gives the next step, which keeps Python's stack flat and lets an invocation pause at a barrier.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from headrace.ir import nodes, semantics, walk
from headrace.ir.lowering import not_lowered
from headrace.ir.nodes import Body, Expression, Function, Statement
from headrace.ir.operators import BinaryOperator, result_type
from headrace.ir.types import Buffer, Scalar
from headrace.ir.validation import ValidatedProgram

Frame = list[Any]
Step = Callable[[Frame], "Step | None"]
_Evaluate = Callable[[Frame], Any]

RESUME = 0
"""The slot of the step that follows the barrier or subgroup operation at which the invocation waits."""
EXCHANGE = 1
"""The slot of an `Exchange`, while it waits at a subgroup operation."""


class Exchange(NamedTuple):
    rule: Callable[[list[list[Any]]], list[Any]]
    operands: list[Any]
    target: int


class Interpreter:
    def __init__(self, program: ValidatedProgram) -> None:
        self.entry, self.functions, self.workgroup_size = program.entry, program.functions, program.workgroup_size
        self._slots: dict[object, int] = {"resume": RESUME, "exchange": EXCHANGE}
        self.starts: dict[str, Step] = {}
        for function in (program.entry, *program.functions.values()):
            self.starts[function.name] = _FunctionSteps(self, function).start

    def slot(self, *key: object) -> int:
        return self._slots.setdefault(key, len(self._slots))

    def new_frame(self) -> Frame:
        return [None] * len(self._slots)


@dataclass(frozen=True)
class _Jumps:
    on_break: Step
    on_continue: Step


class _FunctionSteps:
    def __init__(self, interpreter: Interpreter, function: Function) -> None:
        self._interpreter = interpreter
        self._name = function.name
        self._scope = function.scope()
        for name in self._scope:
            self._slot(name)
        caller = self._slot("the caller")
        self._finish: Step = lambda frame: frame[caller]
        self.start = self._body(function.body, self._finish, _Jumps(self._finish, self._finish))

    def _slot(self, name: object) -> int:
        return self._interpreter.slot(self._name, name)

    def _body(self, body: Body, after: Step, jumps: _Jumps) -> Step:
        for statement in reversed(body):
            after = self._statement(statement, after, jumps)
        return after

    def _statement(self, statement: Statement, after: Step, jumps: _Jumps) -> Step:
        match statement:
            case nodes.Assign():
                return _assign(self._slot(statement.target), self._value(statement.value), after)
            case nodes.Store():
                return self._store(statement, after)
            case nodes.Atomic():
                return self._atomic(statement, after)
            case nodes.Call():
                return self._call(statement, after)
            case nodes.If():
                step = self._body(statement.otherwise, after, jumps)
                for branch in reversed(statement.branches):
                    step = _choose(self._value(branch.condition), self._body(branch.body, after, jumps), step)
                return step
            case nodes.For():
                return self._for(statement, after)
            case nodes.Loop():

                def repeat(_: Frame) -> Step:
                    return body

                body = self._body(statement.body, repeat, _Jumps(after, repeat))
                return body
            case nodes.Block():
                return self._body(statement.body, after, jumps)
            case nodes.Break():
                return jumps.on_break
            case nodes.Continue():
                return jumps.on_continue
            case nodes.Return():
                step = self._finish
                for position, value in enumerate(statement.values):
                    step = _assign(self._slot(position), self._value(value), step)
                return step
            case nodes.Barrier():
                return _assign(RESUME, lambda _: after, lambda _: None)
            case nodes.Subgroup():
                rule = semantics.subgroup(statement.operator, walk.type_of(statement.operands[0], self._scope))
                operands, target = list(map(self._value, statement.operands)), self._slot(statement.target)
                pause = _assign(RESUME, lambda _: after, lambda _: None)
                return _assign(
                    EXCHANGE, lambda frame: Exchange(rule, [each(frame) for each in operands], target), pause
                )
            case _:
                raise not_lowered(statement)

    def _store(self, store: nodes.Store, after: Step) -> Step:
        memory, index, value = self._slot(store.buffer), self._value(store.index), self._value(store.value)

        def step(frame: Frame) -> Step:
            frame[memory].store(index(frame), value(frame), store)
            return after

        return step

    def _atomic(self, atomic: nodes.Atomic, after: Step) -> Step:
        memory, index = self._slot(atomic.buffer), self._value(atomic.index)
        operands = [self._value(operand) for operand in atomic.operands]
        rule = semantics.atomic(atomic.operator, self._type(atomic.buffer))

        def old_value(frame: Frame) -> Any:
            return frame[memory].update(index(frame), rule, [operand(frame) for operand in operands], atomic)

        return _assign(self._slot(atomic.target), old_value, after)

    def _call(self, call: nodes.Call, after: Step) -> Step:
        interpreter, callee = self._interpreter, self._interpreter.functions[call.function]
        for position, target in reversed(list(enumerate(call.targets))):
            after = _assign(self._slot(target), _read(interpreter.slot(callee.name, position)), after)
        step = _assign(
            interpreter.slot(callee.name, "the caller"), lambda _: after, lambda _: interpreter.starts[callee.name]
        )
        for parameter, argument in zip(callee.parameters, call.arguments, strict=True):
            step = _assign(interpreter.slot(callee.name, parameter.name), self._value(argument), step)
        return step

    def _for(self, loop: nodes.For, after: Step) -> Step:
        start, stop = self._value(loop.start), self._value(loop.stop)
        variable, remaining = self._slot(loop.variable), self._slot(object())
        order: Callable[[range], Any] = reversed if loop.reverse else iter

        def advance(frame: Frame) -> Step:
            value = next(frame[remaining], None)
            if value is None:
                return after
            frame[variable] = value
            return body

        body = self._body(loop.body, advance, _Jumps(after, advance))
        return _assign(remaining, lambda frame: order(range(start(frame), stop(frame))), advance)

    def _type(self, name: str) -> Scalar:
        declared = self._scope[name]
        return declared.value_type if isinstance(declared, Buffer) else declared

    def _value(self, node: Expression) -> _Evaluate:
        return self._typed(node)[0]

    def _typed(self, node: Expression) -> tuple[_Evaluate, Scalar]:
        match node:
            case nodes.Constant():
                value = semantics.wrapper(node.type)(node.value)
                return (lambda _: value), node.type
            case nodes.Variable():
                return _read(self._slot(node.name)), self._type(node.name)
            case nodes.Id():
                return _read(self._interpreter.slot(node.kind)), Scalar.U32
            case nodes.Length():
                memory = self._slot(node.buffer)
                return (lambda frame: frame[memory].length), Scalar.U32
            case nodes.Load():
                memory, index = self._slot(node.buffer), self._value(node.index)
                return (lambda frame: frame[memory].load(index(frame), node)), self._type(node.buffer)
            case nodes.Unary():
                operand, kind = self._typed(node.operand)
                rule = semantics.unary(node.operator, kind)
                return (lambda frame: rule(operand(frame))), result_type(node.operator, kind)
            case nodes.Binary():
                (left, kind), right = self._typed(node.left), self._value(node.right)
                if node.operator is BinaryOperator.AND:
                    return (lambda frame: left(frame) and right(frame)), kind
                if node.operator is BinaryOperator.OR:
                    return (lambda frame: left(frame) or right(frame)), kind
                combine = semantics.binary(node.operator, kind)
                return (lambda frame: combine(left(frame), right(frame))), result_type(node.operator, kind)
            case nodes.Select():
                condition, if_false = self._value(node.condition), self._value(node.if_false)
                if_true, kind = self._typed(node.if_true)
                return (lambda frame: if_true(frame) if condition(frame) else if_false(frame)), kind
            case nodes.Cast() | nodes.Bitcast():
                operand, kind = self._typed(node.operand)
                rule = (semantics.cast if isinstance(node, nodes.Cast) else semantics.bitcast)(kind, node.type)
                return (lambda frame: rule(operand(frame))), node.type
            case nodes.FusedMultiplyAdd():
                (left, kind), right, addend = self._typed(node.left), self._value(node.right), self._value(node.addend)
                fuse = semantics.fused_multiply_add(kind)
                return (lambda frame: fuse(left(frame), right(frame), addend(frame))), kind
            case _:
                raise not_lowered(node)


def _read(slot: int) -> _Evaluate:
    return lambda frame: frame[slot]


def _assign(slot: int, value: _Evaluate, after: Step) -> Step:
    def step(frame: Frame) -> Step:
        frame[slot] = value(frame)
        return after

    return step


def _choose(condition: _Evaluate, if_true: Step, if_false: Step) -> Step:
    return lambda frame: if_true if condition(frame) else if_false
