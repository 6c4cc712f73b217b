"""LLVM instructions as text, and the IR's operators in terms of them. An operator takes scalars or vectors alike."""

import struct
from collections.abc import Callable
from typing import NamedTuple

from headrace.ir import semantics
from headrace.ir.operators import BIT_COUNTS, COMPARISONS, SHIFTS, AtomicOperator, BinaryOperator, UnaryOperator
from headrace.ir.types import Scalar

_PLAIN = {"+": "add", "-": "sub", "*": "mul", "/": "div", "&": "and", "|": "or", "^": "xor"}
_PREDICATES = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_FLOATS = {Scalar.F32: "float", Scalar.F64: "double"}


def llvm_type(kind: Scalar, lanes: int = 1) -> str:
    element = _FLOATS.get(kind) or f"i{kind.bits}"
    return element if lanes == 1 else f"<{lanes} x {element}>"


def overload(kind: Scalar, lanes: int) -> str:
    """The type as the name of an intrinsic spells it."""
    return f"{f'v{lanes}' * (lanes > 1)}{'f' if kind.is_float else 'i'}{kind.bits}"


class Value(NamedTuple):
    type: Scalar
    name: str
    lanes: int = 1

    def __str__(self) -> str:
        return f"{llvm_type(self.type, self.lanes)} {self.name}"


def constant(kind: Scalar, value: float, lanes: int = 1) -> Value:
    # LLVM spells a float as the bits of the equal double.
    name = "0x" + struct.pack(">d", semantics.wrapper(kind)(value)).hex() if kind.is_float else str(int(value))
    return Value(kind, name if lanes == 1 else f"splat ({llvm_type(kind)} {name})", lanes)


def _like(operand: Value, value: float) -> Value:
    return constant(operand.type, value, operand.lanes)


class Builder:
    """The body of one function. Blocks may be written in any order."""

    def __init__(self) -> None:
        self.allocations: list[str] = []
        self.lines: list[str] = []
        self._count = 0
        self._block = "%entry"

    def fresh(self, stem: str) -> str:
        self._count += 1
        return f"%{stem}.{self._count}"

    def emit(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def value(self, kind: Scalar, instruction: str, lanes: int = 1) -> Value:
        name = self.fresh("v")
        self.emit(f"{name} = {instruction}")
        return Value(kind, name, lanes)

    def start(self, label: str) -> None:
        self._block = label
        self.lines.append(f"{label[1:]}:")

    def jump(self, label: str, *, then: str | None = None) -> None:
        """Ends the block, and starts `then` or else an unreachable one."""
        self.emit(f"br label {label}")
        self.start(then or self.fresh("dead"))

    def branch(self, condition: Value, otherwise: str, *, likely: bool = False) -> None:
        """Goes on in a new block if the condition holds."""
        taken = self.fresh("then")
        self.emit(f"br {condition}, label {taken}, label {otherwise}{', !prof !0' if likely else ''}")
        self.start(taken)

    def allocate(self, description: str) -> str:
        pointer = self.fresh("slot")
        self.allocations.append(f"  {pointer} = alloca {description}")
        return pointer

    def load(self, kind: Scalar, pointer: str, lanes: int = 1) -> Value:
        return self.value(kind, f"load {llvm_type(kind, lanes)}, ptr {pointer}{', align 1' * (lanes > 1)}", lanes)

    def store(self, value: Value, pointer: str) -> None:
        self.emit(f"store {value}, ptr {pointer}{', align 1' * (value.lanes > 1)}")

    def element(self, kind: Scalar, pointer: str, index: Value) -> str:
        offset = self.cast(index._replace(type=Scalar.U32), Scalar.U64)
        return self.value(Scalar.U64, f"getelementptr inbounds {llvm_type(kind)}, ptr {pointer}, {offset}").name

    def choose(
        self, condition: Value, if_true: Callable[[], Value], if_false: Callable[[], Value], *, likely: bool = False
    ) -> Value:
        """Evaluates one side only."""
        other, done = self.fresh("else"), self.fresh("done")
        self.branch(condition, other, likely=likely)
        first, first_block = if_true(), self._block
        self.jump(done, then=other)
        second, second_block = if_false(), self._block
        self.jump(done, then=done)
        incoming = f"[{first.name}, {first_block}], [{second.name}, {second_block}]"
        return self.value(first.type, f"phi {llvm_type(first.type, first.lanes)} {incoming}", first.lanes)

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.value(if_true.type, f"select {condition}, {if_true}, {if_false}", if_true.lanes)

    def unary(self, operator: UnaryOperator, operand: Value) -> Value:
        kind = operand.type
        if operator in BIT_COUNTS:
            name = {"popcount": "ctpop", "leading_zeros": "ctlz", "trailing_zeros": "cttz"}[operator.value]
            zero_is_poison = [] if operator is UnaryOperator.POPCOUNT else [constant(Scalar.BOOL, False)]
            return self.cast(self.function(name, operand, *zero_is_poison), Scalar.U32)
        if operator is UnaryOperator.NEGATE:
            return (
                self._same(operand, f"fneg {operand}")
                if kind.is_float
                else self.binary("-", _like(operand, 0), operand)
            )
        if operator in (UnaryOperator.INVERT, UnaryOperator.NOT):
            return self.binary("^", operand, _like(operand, -1))
        if operator is UnaryOperator.ABSOLUTE and kind.is_integer:
            return self.function("abs", operand, constant(Scalar.BOOL, False)) if kind.is_signed else operand
        return self.function("fabs" if operator is UnaryOperator.ABSOLUTE else operator.value, operand)

    def binary(self, symbol: str, left: Value, right: Value) -> Value:
        """Any operator that evaluates both its sides."""
        operator, kind = BinaryOperator(symbol), left.type
        if symbol in _PLAIN:
            return self._same(left, f"{'f' * kind.is_float}{_PLAIN[symbol]} {left}, {right.name}")
        if operator in COMPARISONS:
            if kind.is_float:
                instruction = "fcmp u" if symbol == "!=" else "fcmp o"
            else:
                instruction = "icmp " if symbol in ("==", "!=") else "icmp s" if kind.is_signed else "icmp u"
            return self.value(Scalar.BOOL, f"{instruction}{_PREDICATES[symbol]} {left}, {right.name}", left.lanes)
        if operator in SHIFTS:
            count = self.binary("&", self.cast(right, kind), _like(left, kind.bits - 1))
            return self._same(
                left, f"{'shl' if symbol == '<<' else 'ashr' if kind.is_signed else 'lshr'} {left}, {count.name}"
            )
        if symbol in ("min", "max"):
            return self.select(self.binary("<" if symbol == "min" else ">", right, left), right, left)
        if operator is BinaryOperator.POWER:
            return self.function("pow", left, right)
        return self._divide(left, right, remainder=operator is BinaryOperator.MODULO)

    def _divide(self, left: Value, right: Value, *, remainder: bool) -> Value:
        kind, zero, one = left.type, _like(left, 0), _like(left, 1)
        by_zero = self.binary("==", right, zero)
        if not kind.is_signed:
            divisor = self.select(by_zero, one, right)
            return self.select(
                by_zero, zero, self._same(left, f"{'urem' if remainder else 'udiv'} {left}, {divisor.name}")
            )
        # MIN / -1 traps in hardware; MIN / 1 is its wrapped result.
        is_minimum = self.binary("==", left, _like(left, kind.minimum))
        overflows = self.binary("&", is_minimum, self.binary("==", right, _like(left, -1)))
        divisor = self.select(self.binary("|", by_zero, overflows), one, right)
        rest = self._same(left, f"srem {left}, {divisor.name}")
        signs_differ = self.binary("<", self.binary("^", rest, divisor), zero)
        rounded_up = self.binary("&", self.binary("!=", rest, zero), signs_differ)
        if remainder:
            return self.binary("+", rest, self.select(rounded_up, divisor, zero))
        quotient = self.binary("-", self._same(left, f"sdiv {left}, {divisor.name}"), self.cast(rounded_up, kind))
        return self.select(by_zero, zero, quotient)

    def cast(self, operand: Value, target: Scalar) -> Value:
        source, lanes = operand.type, operand.lanes
        if llvm_type(source) == llvm_type(target):
            return operand._replace(type=target)
        if target is Scalar.BOOL:
            return self.binary("!=", operand, _like(operand, 0))
        if source.is_float and target.is_integer:
            name = f"fpto{'s' if target.is_signed else 'u'}i.sat.{overload(target, lanes)}.{overload(source, lanes)}"
            return self.intrinsic(name, target, lanes, str(operand))
        if source.is_float and target.bits > source.bits:
            wide = self.value(target, f"fpext {operand} to {llvm_type(target, lanes)}", lanes)
            # Unless the sign is set again, LLVM moves a `min` or `max` across this cast, and loses that of a zero.
            sign = self.cast(self.bitcast(operand, Scalar.I32), Scalar.I64)
            return self.function("copysign", wide, self.bitcast(sign, target))
        if source.is_float:
            instruction = "fptrunc"
        elif target.is_float:
            instruction = "sitofp" if source.is_signed else "uitofp"
        else:
            instruction = "trunc" if target.bits < source.bits else "sext" if source.is_signed else "zext"
        return self.value(target, f"{instruction} {operand} to {llvm_type(target, lanes)}", lanes)

    def bitcast(self, operand: Value, target: Scalar) -> Value:
        return self.value(target, f"bitcast {operand} to {llvm_type(target, operand.lanes)}", operand.lanes)

    def atomic(self, operator: AtomicOperator, kind: Scalar, pointer: str, operands: list[Value]) -> Value:
        """The old value."""
        given = ", ".join(map(str, operands))
        if operator is AtomicOperator.LOAD:
            return self.value(kind, f"load atomic i32, ptr {pointer} monotonic, align 4")
        if operator is AtomicOperator.COMPARE_EXCHANGE:
            pair = self.value(kind, f"cmpxchg ptr {pointer}, {given} monotonic monotonic")
            return self.value(kind, f"extractvalue {{i32, i1}} {pair.name}, 0")
        unsigned = "u" if kind is Scalar.U32 and operator.value in ("min", "max") else ""
        name = "xchg" if operator is AtomicOperator.EXCHANGE else unsigned + operator.value
        return self.value(kind, f"atomicrmw {name} ptr {pointer}, {given} monotonic")

    def function(self, name: str, first: Value, *others: Value) -> Value:
        """An intrinsic whose result has the type of its first operand."""
        suffix = overload(first.type, first.lanes)
        return self.intrinsic(f"{name}.{suffix}", first.type, first.lanes, *map(str, (first, *others)))

    def intrinsic(self, name: str, result: Scalar, lanes: int, *arguments: str) -> Value:
        """LLVM declares an intrinsic at its first use."""
        return self.value(result, f"call {llvm_type(result, lanes)} @llvm.{name}({', '.join(arguments)})", lanes)

    def _same(self, operand: Value, instruction: str) -> Value:
        return self.value(operand.type, instruction, operand.lanes)
