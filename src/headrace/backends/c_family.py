"""What CUDA C++ and WGSL have in common: statements, expressions, and a copy of each function per set of buffers.

WGSL cannot pass a storage buffer to a function, so buffers are resolved here, and only scalars are passed.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.ir import nodes, semantics
from headrace.ir.folding import fold
from headrace.ir.lowering import not_lowered
from headrace.ir.nodes import Body, Expression, Function, IdKind, Statement
from headrace.ir.operators import (
    BIT_COUNTS,
    SHIFTS,
    AtomicOperator,
    BinaryOperator,
    SubgroupOperator,
    UnaryOperator,
    result_type,
)
from headrace.ir.types import Access, Buffer, Scalar
from headrace.ir.validation import ValidatedProgram

# Compilers recurse on nested expressions and on `else if`, and give up or crash far below our own limits.
_DEEPEST_EXPRESSION = 24
LONGEST_ELSE_CHAIN = 8

_LOGICAL = {"and": "&&", "or": "||", "^": "!="}


class Text(NamedTuple):
    """An expression that needs no parentheses around it."""

    code: str
    type: Scalar


@dataclass(frozen=True)
class Memory:
    """A parameter of the kernel, or one of its fixed arrays."""

    name: str
    type: Buffer
    fixed_length: int | None = None
    is_local: bool = False

    @property
    def is_read_only(self) -> bool:
        return self.type.access is Access.IN


@dataclass
class _Copy:
    """A function, specialised to the buffers that it is called with."""

    name: str
    function: Function
    buffers: dict[str, Memory]
    variables: dict[str, Text] = field(default_factory=dict)
    callees: list["_Copy"] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


def identifier(name: str, number: int) -> str:
    """Readable, unique through its number, and a keyword in no language."""
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name).strip('_0123456789') or 'temporary'}_{number}"


def braces(heading: str, lines: Sequence[str]) -> str:
    return "\n  ".join([heading + " {", *lines]) + "\n}"


def operand_names(memory: Memory, operands: Sequence[str]) -> dict[str, str]:
    """The parameters that follow the index in a helper that loads, stores or updates an element."""
    return dict.fromkeys(["expected", "value"][2 - len(operands) :], memory.type.value_type)


class Printer(ABC):
    """A language fills in the attributes and the abstract methods. Parameters and fields map names to types."""

    context: tuple[tuple[str, str], ...] = ()
    """The names and types of the leading parameters of every function that the program defines."""
    barrier: str
    select: str
    """A format with `condition`, `if_true` and `if_false`."""
    construct: str
    """A format with the name of a `record` and its `values`."""
    suffixes: Mapping[Scalar, str]
    """Of the literals of each number but `i32`."""

    def __init__(self, program: ValidatedProgram) -> None:
        self.program = program
        self.helpers: dict[str, str] = {}
        """Definitions that the code has used, each after those that it needs."""
        entry = program.entry
        lengths = {array.name: array.length for array in entry.arrays}
        local = {array.name for array in entry.local_arrays}
        self.memories = {
            name: Memory(identifier(name, number), kind, lengths.get(name), name in local)
            for number, (name, kind) in enumerate(entry.scope().items())
            if isinstance(kind, Buffer)
        }
        self._count = len(entry.scope())
        self._copies: dict[tuple[str, tuple[Memory, ...]], _Copy] = {}
        self._pending: list[_Copy] = []
        self._indent = ""

    @abstractmethod
    def variable(self, name: str, kind: str, value: str | None = None) -> str:
        """Declares a variable that can be assigned; it starts at zero unless given a value."""

    @abstractmethod
    def heading(self, name: str, parameters: Mapping[str, str], result: str | None) -> str: ...

    @abstractmethod
    def record(self, name: str, fields: Mapping[str, str]) -> str:
        """Defines a struct."""

    @abstractmethod
    def id(self, kind: IdKind) -> str: ...

    @abstractmethod
    def length(self, memory: Memory) -> str: ...

    @abstractmethod
    def load(self, memory: Memory, index: str) -> str: ...

    @abstractmethod
    def store(self, memory: Memory, index: str, value: str) -> str: ...

    @abstractmethod
    def atomic(self, operator: AtomicOperator, memory: Memory, index: str, operands: Sequence[str]) -> str: ...

    @abstractmethod
    def count_bits(self, operator: UnaryOperator, operand: Text) -> str: ...

    @abstractmethod
    def mathematical(self, name: str, kind: Scalar, *operands: str) -> str:
        """A function of floats, by the IR's name for it."""

    def subgroup(self, operator: SubgroupOperator, operands: Sequence[Text]) -> str:
        raise AssertionError("a language without subgroups must print `program.without_subgroups()`")

    @abstractmethod
    def infix(self, symbol: str, left: Text, right: str) -> str:
        """An operator that C has too. A shift count arrives as a `u32` that is already below the width."""

    @abstractmethod
    def convert(self, operand: Text, target: Scalar) -> str:
        """To another type, but not to `bool`. A float arrives within the target's range."""

    @abstractmethod
    def bitcast(self, operand: Text, target: Scalar) -> str: ...

    def helper(
        self, name: str, parameters: Mapping[str, str], result: str | None, lines: Sequence[str], *arguments: str
    ) -> str:
        """A call to a function that is defined at its first use."""
        if name not in self.helpers:
            self.helpers[name] = braces(self.heading(name, parameters, result), lines)
        return f"{name}({', '.join(arguments)})"

    def functions(self, uniforms: Sequence[str]) -> tuple[str, str]:
        """All definitions, callees first, and the call that runs one invocation with these uniforms."""
        entry = self._copy_for(self.program.entry, self.memories)
        while self._pending:
            self._define(self._pending.pop())
        ordered: dict[str, str] = {}

        def visit(copy: _Copy) -> None:
            if copy.name not in ordered:
                for callee in copy.callees:
                    visit(callee)
                ordered[copy.name] = "\n".join(copy.lines)

        visit(entry)
        return "\n\n".join(ordered.values()), f"{entry.name}({', '.join([*dict(self.context), *uniforms])})"

    def _fresh(self, name: str) -> str:
        self._count += 1
        return identifier(name, self._count)

    def _copy_for(self, function: Function, buffers: dict[str, Memory]) -> _Copy:
        key = function.name, tuple(buffers.values())
        if key not in self._copies:
            self._copies[key] = _Copy(self._fresh(function.name), function, buffers)
            self._pending.append(self._copies[key])
        return self._copies[key]

    def _line(self, text: str) -> None:
        self._copy.lines.append(self._indent + text)

    def _define(self, copy: _Copy) -> None:
        self._copy, function = copy, copy.function
        scalars = {name: kind for name, kind in function.scope().items() if isinstance(kind, Scalar)}
        copy.variables = {name: Text(self._fresh(name), kind) for name, kind in scalars.items()}
        given = {
            name: f"{copy.variables[name].code}_given" for each in function.parameters if (name := each.name) in scalars
        }
        parameters = dict(self.context) | {code: scalars[name] for name, code in given.items()}
        self._line(self.heading(copy.name, parameters, self._result_type(function.results)) + " {")
        for name, (code, kind) in copy.variables.items():
            self._line("  " + self.variable(code, kind, given.get(name)))
        # A compiler may not see that every path has returned by now.
        unreachable = nodes.Return(tuple(nodes.Constant(kind, kind is Scalar.BOOL or 0) for kind in function.results))
        needs_return = function.results and not isinstance(function.body[-1], nodes.Return)
        self._block((*function.body, unreachable) if needs_return else function.body)
        self._line("}")

    def _result_type(self, results: Sequence[Scalar]) -> str | None:
        if len(results) < 2:
            return results[0] if results else None
        name = f"Tuple_{'_'.join(results)}"
        self.helpers.setdefault(name, self.record(name, {f"item{n}": kind for n, kind in enumerate(results)}))
        return name

    def _block(self, body: Body, first_line: str | None = None) -> None:
        self._indent += "  "
        if first_line:
            self._line(first_line)
        for statement in body:
            self._statement(statement)
        self._indent = self._indent[:-2]

    def _hold(self, value: Text) -> Text:
        name = self._fresh("held")
        self._line(self.variable(name, value.type, value.code))
        return Text(name, value.type)

    def _statement(self, statement: Statement) -> None:
        variables, buffers = self._copy.variables, self._copy.buffers
        match statement:
            case nodes.Assign():
                self._line(f"{variables[statement.target].code} = {self._root(statement.value).code};")
            case nodes.Store():
                index, value = self._cast(self._root(statement.index), Scalar.U32), self._root(statement.value)
                self._line(f"{self.store(buffers[statement.buffer], index, value.code)};")
            case nodes.Atomic():
                index = self._cast(self._root(statement.index), Scalar.U32)
                operands = [self._root(operand).code for operand in statement.operands]
                old = self.atomic(statement.operator, buffers[statement.buffer], index, operands)
                self._line(f"{variables[statement.target].code} = {old};")
            case nodes.Call():
                self._call(statement)
            case nodes.If():
                self._if(statement)
            case nodes.For():
                self._for(statement)
            case nodes.Loop() | nodes.Block():
                self._line("for (;;) {" if isinstance(statement, nodes.Loop) else "{")
                self._block(statement.body)
                self._line("}")
            case nodes.Break() | nodes.Continue():
                self._line("break;" if isinstance(statement, nodes.Break) else "continue;")
            case nodes.Return():
                values = ", ".join([self._root(value).code for value in statement.values])
                if len(statement.values) > 1:
                    values = self.construct.format(record=self._result_type(self._copy.function.results), values=values)
                self._line(f"return {values};" if values else "return;")
            case nodes.Barrier():
                self._line(self.barrier)
            case nodes.Subgroup():
                result = self.subgroup(statement.operator, list(map(self._root, statement.operands)))
                self._line(f"{variables[statement.target].code} = {result};")
            case _:
                raise not_lowered(statement)

    def _call(self, call: nodes.Call) -> None:
        function, buffers, arguments = self.program.functions[call.function], {}, list(dict(self.context))
        for parameter, argument in zip(function.parameters, call.arguments, strict=True):
            if isinstance(parameter.type, Buffer) and isinstance(argument, nodes.Variable):
                buffers[parameter.name] = self._copy.buffers[argument.name]
            else:
                arguments.append(self._root(argument).code)
        callee = self._copy_for(function, buffers)
        self._copy.callees.append(callee)
        text = f"{callee.name}({', '.join(arguments)})"
        targets = [self._copy.variables[name].code for name in call.targets]
        if len(targets) < 2:
            self._line(" = ".join([*targets, text]) + ";")
            return
        held = self._fresh("results")
        self._line(self.variable(held, str(self._result_type(function.results)), text))
        for position, target in enumerate(targets):
            self._line(f"{target} = {held}.item{position};")

    def _if(self, statement: nodes.If) -> None:
        # Conditions have no effects, so the parts that they hold in temporaries can all be evaluated first.
        conditions = [self._root(branch.condition).code for branch in statement.branches]
        # A chain that is too long for `else` becomes separate `if`s, with a flag that says none was taken yet.
        untaken = self._hold(Text("true", Scalar.BOOL)).code if len(conditions) > LONGEST_ELSE_CHAIN else None
        another, last = (f"}} if ({untaken} && ", f"}} if ({untaken}) {{") if untaken else ("} else if (", "} else {")
        for position, (condition, branch) in enumerate(zip(conditions, statement.branches, strict=True)):
            self._line(f"{another if position else 'if ('}{condition}) {{")
            self._block(branch.body, untaken and f"{untaken} = false;")
        if statement.otherwise:
            self._line(last)
            self._block(statement.otherwise)
        self._line("}")

    def _for(self, loop: nodes.For) -> None:
        (start, kind), (stop, _) = self._hold(self._root(loop.start)), self._hold(self._root(loop.stop))
        variable, one = self._copy.variables[loop.variable].code, self.constant(kind, 1)
        if loop.reverse:
            self._line(f"for (; {stop} > {start}; {stop} -= {one}) {{")
        else:
            self._line(f"for (; {start} < {stop}; {start} += {one}) {{")
        self._block(loop.body, f"{variable} = {f'{stop} - {one}' if loop.reverse else start};")
        self._line("}")

    def _root(self, expression: Expression) -> Text:
        # WGSL refuses a constant expression that overflows, so none is left for it to evaluate.
        return self._value(fold(expression), 0)

    def _value(self, node: Expression, depth: int) -> Text:
        if depth == _DEEPEST_EXPRESSION:
            return self._hold(self._value(node, 0))
        depth += 1
        match node:
            case nodes.Constant():
                return Text(self.constant(node.type, node.value), node.type)
            case nodes.Variable():
                return self._copy.variables[node.name]
            case nodes.Id():
                return Text(self.id(node.kind), Scalar.U32)
            case nodes.Length():
                return Text(self.length(self._copy.buffers[node.buffer]), Scalar.U32)
            case nodes.Load():
                memory, index = self._copy.buffers[node.buffer], self._cast(self._value(node.index, depth), Scalar.U32)
                return Text(self.load(memory, index), memory.type.value_type)
            case nodes.Unary():
                operand = self._value(node.operand, depth)
                return Text(self._unary(node.operator, operand), result_type(node.operator, operand.type))
            case nodes.Binary():
                left, right = self._value(node.left, depth), node.right
                if node.operator in SHIFTS:
                    mask = nodes.Constant(Scalar.U32, left.type.bits - 1)
                    right = fold(nodes.Binary(BinaryOperator.BIT_AND, nodes.Cast(Scalar.U32, right), mask))
                code = self.binary(node.operator, left, self._value(right, depth).code)
                return Text(code, result_type(node.operator, left.type))
            case nodes.Select():
                condition, if_true = self._value(node.condition, depth).code, self._value(node.if_true, depth)
                return Text(self._select(condition, if_true.code, self._value(node.if_false, depth).code), if_true.type)
            case nodes.Cast():
                return Text(self._cast(self._value(node.operand, depth), node.type), node.type)
            case nodes.Bitcast():
                operand = self._value(node.operand, depth)
                return operand if operand.type is node.type else Text(self.bitcast(operand, node.type), node.type)
            case nodes.FusedMultiplyAdd():
                left, *others = (self._value(each, depth) for each in (node.left, node.right, node.addend))
                return Text(self.mathematical("fma", left.type, left.code, *(each.code for each in others)), left.type)
            case _:
                raise not_lowered(node)

    def constant(self, kind: Scalar, value: float) -> str:
        if kind is Scalar.BOOL:
            return "true" if value else "false"
        if kind is Scalar.I32:
            return f"i32({value})"
        suffix = self.suffixes[kind]
        if kind.is_integer:
            # The least `i64` has no literal, since its magnitude does not fit.
            return f"({value + 1}{suffix} - 1{suffix})" if value < 0 else f"{value}{suffix}"
        rounded = semantics.wrapper(kind)(value)
        if math.isfinite(rounded):
            return f"({rounded!r}{suffix})"
        # These have no literal. WGSL also refuses a constant expression that gives one, so it is behind a call.
        lines = [f"return {self.bitcast(Text('bits', kind.unsigned), kind)};"]
        bits = f"{kind.to_bits(rounded):#x}{self.suffixes[kind.unsigned]}"
        return self.helper(f"{kind}_of_bits", {"bits": kind.unsigned}, kind, lines, bits)

    def _select(self, condition: str, if_true: str, if_false: str) -> str:
        return self.select.format(condition=condition, if_true=if_true, if_false=if_false)

    def _unary(self, operator: UnaryOperator, operand: Text) -> str:
        code, kind = operand
        if operator in BIT_COUNTS:
            return self.count_bits(operator, operand)
        if kind.is_float and operator is not UnaryOperator.NEGATE:
            return self.mathematical(operator.value, kind, code)
        if operator is UnaryOperator.NEGATE and not kind.is_float:
            return self.infix("-", Text(self.constant(kind, 0), kind), code)
        if operator is UnaryOperator.ABSOLUTE:
            negated = self._unary(UnaryOperator.NEGATE, Text("value", kind))
            lines = [f"return {self._select('value < 0', negated, 'value') if kind.is_signed else 'value'};"]
            return self.helper(f"absolute_{kind}", {"value": kind}, kind, lines, code)
        return f"({'!' if operator is UnaryOperator.NOT else operator.value}{code})"

    def binary(self, operator: BinaryOperator, left: Text, right: str) -> str:
        kind, symbol = left.type, operator.value
        if operator is BinaryOperator.POWER:
            return self.mathematical(symbol, kind, left.code, right)
        if symbol in ("min", "max"):
            lines = [f"return {self._select('right < left' if symbol == 'min' else 'right > left', 'right', 'left')};"]
        elif symbol in ("//", "%"):
            lines = self._division(symbol, kind)
        else:
            return self.infix(_LOGICAL.get(symbol, symbol) if kind is Scalar.BOOL else symbol, left, right)
        return self.helper(
            f"{operator.name.lower()}_{kind}", {"left": kind, "right": kind}, kind, lines, left.code, right
        )

    def _division(self, symbol: str, kind: Scalar) -> list[str]:
        """Rounds to the floor, and keeps the divisors 0 and -1, which can trap, from the hardware."""
        if not kind.is_signed:
            return ["if (right == 0) { return 0; }", f"return left {'%' if symbol == '%' else '/'} right;"]
        # The remainder is worked out from the quotient, since on OpenGL `%` gets negative numbers wrong.
        rest = self.variable("rest", kind, "left - left / right * right")
        is_rounded_up = "rest != 0 && (rest ^ right) < 0"
        if symbol == "%":
            special, usual = "0", f"rest + {self._select(is_rounded_up, 'right', '0')}"
        else:
            special, usual = self.infix("*", Text("left", kind), "right"), f"left / right - {kind}({is_rounded_up})"
        return [f"if (right == 0 || right == -1) {{ return {special}; }}", rest, f"return {usual};"]

    def _cast(self, operand: Text, target: Scalar) -> str:
        if operand.type is target:
            return operand.code
        if target is Scalar.BOOL:
            return self.infix("!=", operand, self.constant(operand.type, 0))
        source = operand.type
        if not source.is_float or target.is_float:
            return self.convert(operand, target)
        value, word = Text("value", source), source.unsigned
        magnitude, infinity = (self.constant(word, each) for each in (word.maximum >> 1, source.to_bits(math.inf)))
        low, high = (self.constant(source, each) for each in (target.minimum, target.maximum + 1))
        lines = [
            # NaN is found by its bits, since a compiler may assume that no float is one.
            f"if (({self.bitcast(value, word)} & {magnitude}) > {infinity}) {{ return {target}(); }}",
            f"if (value <= {low}) {{ return {self.constant(target, target.minimum)}; }}",
            f"if (value >= {high}) {{ return {self.constant(target, target.maximum)}; }}",
            f"return {self.convert(value, target)};",
        ]
        return self.helper(f"saturate_{source}_{target}", {"value": source}, target, lines, operand.code)
