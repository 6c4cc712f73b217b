"""Statements and expressions as LLVM IR. A call is inlined unless its callee is outlined."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.backends.cpu import interruption
from headrace.backends.cpu.builder import Builder, Value, constant, llvm_type
from headrace.backends.cpu.hoisting import Access, SequentialAccess, loop_accesses
from headrace.backends.cpu.storage import Slot, Storage
from headrace.ir import nodes, walk
from headrace.ir.lowering import not_lowered
from headrace.ir.nodes import Body, Expression, Function, IdKind
from headrace.ir.operators import BinaryOperator
from headrace.ir.types import Scalar
from headrace.ir.validation import ValidatedProgram


class Memory(NamedTuple):
    element: Scalar
    pointer: str
    length: Value


@dataclass
class Frame:
    """One inlined copy of a function."""

    function: Function
    buffers: dict[str, Memory]
    variables: dict[str, Slot]
    results: list[Slot]
    exit: str
    may_hoist: bool
    """False inside the guarded copy of a loop, so that copies do not multiply."""
    loops: list[tuple[str, str]] = field(default_factory=list)
    """The labels for `break` and `continue`."""
    proved: dict[int, Value] = field(default_factory=dict)
    """The index of each access known to be in bounds, by the node's identity."""


class Outlined(NamedTuple):
    """A function with the buffers that it is given. Those are the kernel's, so it reads them from the record."""

    function: str
    buffers: tuple[tuple[str, Memory], ...]


def result_type(function: Function) -> str:
    """Of an outlined function: whether the kernel may go on, and then the results."""
    return f"{{{', '.join(map(llvm_type, (Scalar.BOOL, *function.results)))}}}"


class StatementEmitter:
    def __init__(
        self,
        program: ValidatedProgram,
        builder: Builder,
        storage: Storage,
        outlined: set[str],
        symbols: dict[Outlined, str],
    ) -> None:
        """Each call of an `outlined` function is added to `symbols`, and the caller defines those."""
        self._program, self._outlined, self._symbols = program, outlined, symbols
        self._code, self._storage = builder, storage
        self._variables: dict[str, tuple[dict[str, Slot], list[Slot]]] = {}
        self._loop_count = 0
        self.ids: dict[IdKind, Value] = {}

    def slot(self, kind: Scalar) -> Slot:
        return self._storage.slot(kind, lasts=self._program.has_barrier)

    def enter(self, function: Function, given: dict[str, Value | Memory], *, may_hoist: bool) -> Frame:
        """Binds a function's parameters."""
        buffers = {name: memory for name, memory in given.items() if isinstance(memory, Memory)}
        # Nothing is recursive, so all copies of a function can share its variables.
        if function.name not in self._variables:
            scalars = {name: self.slot(kind) for name, kind in function.scope().items() if isinstance(kind, Scalar)}
            self._variables[function.name] = scalars, [self.slot(kind) for kind in function.results]
        variables, results = self._variables[function.name]
        for name, value in given.items():
            if isinstance(value, Value):
                self._storage.write(variables[name], value)
        return Frame(function, buffers, variables, results, self._code.fresh("return"), may_hoist)

    def run(self, frame: Frame) -> walk.Steps[None]:
        """Runs the function and goes on after it."""
        yield self._body(frame.function.body, frame)
        self._code.jump(frame.exit, then=frame.exit)

    def _body(self, body: Body, frame: Frame) -> walk.Steps[None]:
        code = self._code
        for statement in body:
            match statement:
                case nodes.Assign():
                    self._storage.write(frame.variables[statement.target], self._value(statement.value, frame))
                case nodes.Store():
                    self._store(statement, frame)
                case nodes.Atomic():
                    self._storage.write(frame.variables[statement.target], self._atomic(statement, frame))
                case nodes.Call():
                    yield self._call(statement, frame)
                case nodes.If():
                    yield self._if(statement, frame)
                case nodes.For():
                    yield self._for(statement, frame)
                case nodes.Loop():
                    head, done = code.fresh("loop"), code.fresh("endloop")
                    code.jump(head, then=head)
                    self._loop_count += 1
                    interruption.leave_if_stopped(code)
                    yield self._loop_body(statement.body, frame, done, head)
                    code.jump(head, then=done)
                case nodes.Block():
                    yield self._body(statement.body, frame)
                case nodes.Break() | nodes.Continue():
                    code.jump(frame.loops[-1][isinstance(statement, nodes.Continue)])
                case nodes.Return():
                    for slot, result in zip(frame.results, statement.values, strict=True):
                        self._storage.write(slot, self._value(result, frame))
                    code.jump(frame.exit)
                case nodes.Barrier():
                    self._storage.pause()
                case nodes.Subgroup():
                    raise AssertionError("only a gang has a subgroup: compile `program.without_subgroups()`")
                case _:
                    raise not_lowered(statement)

    def _if(self, statement: nodes.If, frame: Frame) -> walk.Steps[None]:
        code, done = self._code, self._code.fresh("endif")
        for branch in statement.branches:
            otherwise = code.fresh("else")
            code.branch(self._value(branch.condition, frame), otherwise)
            yield self._body(branch.body, frame)
            code.jump(done, then=otherwise)
        yield self._body(statement.otherwise, frame)
        code.jump(done, then=done)

    def _loop_body(self, body: Body, frame: Frame, on_break: str, on_continue: str) -> walk.Steps[None]:
        frame.loops.append((on_break, on_continue))
        yield self._body(body, frame)
        frame.loops.pop()

    def _call(self, call: nodes.Call, frame: Frame) -> walk.Steps[None]:
        callee = self._program.functions[call.function]
        given: dict[str, Value | Memory] = {}
        for parameter, argument in zip(callee.parameters, call.arguments, strict=True):
            memory = frame.buffers.get(argument.name) if isinstance(argument, nodes.Variable) else None
            given[parameter.name] = memory or self._value(argument, frame)
        if callee.name in self._outlined:
            self._call_outlined(call, given, frame)
            return
        inlined = self.enter(callee, given, may_hoist=frame.may_hoist)
        yield self.run(inlined)
        for target, result in zip(call.targets, inlined.results, strict=True):
            self._storage.write(frame.variables[target], self._storage.read(result))

    def _call_outlined(self, call: nodes.Call, given: dict[str, Value | Memory], frame: Frame) -> None:
        code, kind = self._code, result_type(self._program.functions[call.function])
        key = Outlined(call.function, tuple((name, each) for name, each in given.items() if isinstance(each, Memory)))
        symbol = self._symbols.setdefault(key, f"@outlined.{len(self._symbols)}")
        values = [*(self.ids[each] for each in IdKind), *(each for each in given.values() if isinstance(each, Value))]
        returned = code.fresh("returned")
        code.emit(
            f"{returned} = call {kind} {symbol}(ptr %record, ptr %python, ptr %fuel, {', '.join(map(str, values))})"
        )
        code.branch(code.value(Scalar.BOOL, f"extractvalue {kind} {returned}, 0"), "%stopped", likely=True)
        for position, target in enumerate(call.targets, start=1):
            slot = frame.variables[target]
            self._storage.write(slot, code.value(slot.type, f"extractvalue {kind} {returned}, {position}"))

    def _for(self, loop: nodes.For, frame: Frame) -> walk.Steps[None]:
        start, stop = self._value(loop.start, frame), self._value(loop.stop, frame)
        hoisted = loop_accesses(loop) if frame.may_hoist and start.type is Scalar.U32 else []
        outer, may_hoist = frame.proved, frame.may_hoist

        def iteration(counter: Value, proved: dict[int, Value], on_break: str, on_continue: str) -> walk.Steps[None]:
            frame.proved, frame.may_hoist = outer | proved, may_hoist and bool(proved) == bool(hoisted)
            self._storage.write(frame.variables[loop.variable], counter)
            yield self._loop_body(loop.body, frame, on_break, on_continue)
            frame.proved, frame.may_hoist = outer, may_hoist

        returns = any(isinstance(each, nodes.Return) for each in walk.statements(loop.body))
        yield self.counted_loop(start, stop, hoisted, frame, iteration, reverse=loop.reverse, returns=returns)

    def counted_loop(
        self,
        start: Value,
        stop: Value,
        hoisted: list[SequentialAccess],
        frame: Frame,
        iteration: Callable[[Value, dict[int, Value], str, str], walk.Steps[None]],
        *,
        reverse: bool = False,
        returns: bool = False,
    ) -> walk.Steps[None]:
        """A loop, and ahead of it a copy without the hoisted bounds checks, for when the whole range is in bounds."""
        code, done = self._code, self._code.fresh("endfor")
        one = constant(start.type, 1)

        def emit(offsets: dict[int, Value]) -> walk.Steps[None]:
            head, latch, ended = code.fresh("for"), code.fresh("next"), code.fresh("ended")
            first, position, end = (self.slot(start.type) for _ in range(3))
            self._storage.write(first, stop if reverse else start)
            self._storage.write(position, stop if reverse else start)
            self._storage.write(end, start if reverse else stop)
            code.jump(head, then=head)
            current = self._storage.read(position)
            code.branch(code.binary(">" if reverse else "<", current, self._storage.read(end)), ended)
            following = code.binary("-" if reverse else "+", current, one)
            self._storage.write(position, following)
            counter = following if reverse else current
            proved = {key: code.value(Scalar.U32, f"add nuw {counter}, {each.name}") for key, each in offsets.items()}
            loops_so_far = self._loop_count = self._loop_count + 1
            yield iteration(counter, proved, ended, latch)
            code.jump(latch, then=latch)
            is_innermost = self._loop_count == loops_so_far
            if not is_innermost:
                interruption.leave_if_stopped(code)
            elif returns:
                interruption.use_fuel(code, one)
            code.jump(head, then=ended)
            # Charge the fuel after the loop. Inside, it would be a 64-bit sum, which halves the width of the vectors.
            if is_innermost and not returns and self._program.has_loops:
                low, high = (position, first) if reverse else (first, position)
                interruption.use_fuel(code, code.binary("-", self._storage.read(high), self._storage.read(low)))

        if hoisted:
            guarded = code.fresh("guarded")
            offsets = {id(access): self._value(offset, frame) for access, offset in hoisted}
            for access, _ in hoisted:
                reach = code.binary("+", code.cast(stop, Scalar.U64), code.cast(offsets[id(access)], Scalar.U64))
                length = code.cast(frame.buffers[access.buffer].length, Scalar.U64)
                code.branch(code.binary("<=", reach, length), guarded, likely=True)
            yield emit(offsets)
            code.jump(done, then=guarded)
        yield emit({})
        code.jump(done, then=done)

    def _access(self, node: Access, frame: Frame, use: Callable[[str], Value]) -> Value:
        """Uses the element's address if it is in bounds, and otherwise gives zero."""
        code, memory = self._code, frame.buffers[node.buffer]
        if proved := frame.proved.get(id(node)):
            return use(code.element(memory.element, memory.pointer, proved))
        index = code.cast(self._value(node.index, frame), Scalar.U32)
        return code.choose(
            code.binary("<", index, memory.length),
            lambda: use(code.element(memory.element, memory.pointer, index)),
            lambda: constant(memory.element, 0),
            likely=True,
        )

    def _store(self, store: nodes.Store, frame: Frame) -> None:
        value = self._code.cast(self._value(store.value, frame), frame.buffers[store.buffer].element)

        def write(pointer: str) -> Value:
            self._code.store(value, pointer)
            return value

        self._access(store, frame, write)

    def _atomic(self, atomic: nodes.Atomic, frame: Frame) -> Value:
        kind, operands = frame.buffers[atomic.buffer].element, [self._value(each, frame) for each in atomic.operands]
        return self._access(atomic, frame, lambda pointer: self._code.atomic(atomic.operator, kind, pointer, operands))

    def _value(self, node: Expression, frame: Frame) -> Value:
        code = self._code
        match node:
            case nodes.Constant():
                return constant(node.type, node.value)
            case nodes.Variable():
                return self._storage.read(frame.variables[node.name])
            case nodes.Id():
                return self.ids[node.kind]
            case nodes.Length():
                return frame.buffers[node.buffer].length
            case nodes.Load():
                element = frame.buffers[node.buffer].element
                loaded = self._access(node, frame, lambda pointer: code.load(element, pointer))
                return code.cast(loaded, Scalar.U32) if element is Scalar.U8 else loaded
            case nodes.Unary():
                return code.unary(node.operator, self._value(node.operand, frame))
            case nodes.Binary():
                left = self._value(node.left, frame)
                if node.operator is BinaryOperator.AND:
                    return code.choose(left, lambda: self._value(node.right, frame), lambda: left)
                if node.operator is BinaryOperator.OR:
                    return code.choose(left, lambda: left, lambda: self._value(node.right, frame))
                return code.binary(node.operator.value, left, self._value(node.right, frame))
            case nodes.Select():
                return code.choose(
                    self._value(node.condition, frame),
                    lambda: self._value(node.if_true, frame),
                    lambda: self._value(node.if_false, frame),
                )
            case nodes.Cast():
                return code.cast(self._value(node.operand, frame), node.type)
            case nodes.Bitcast():
                return code.bitcast(self._value(node.operand, frame), node.type)
            case nodes.FusedMultiplyAdd():
                return code.function("fma", *(self._value(each, frame) for each in walk.operands(node)))
            case _:
                raise not_lowered(node)
