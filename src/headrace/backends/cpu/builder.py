"""LLVM instructions as text, and the IR's operators in terms of them."""

import struct
from collections.abc import Callable
from typing import NamedTuple

from headrace.ir import semantics
from headrace.ir.operators import BIT_COUNTS, COMPARISONS, SHIFTS, BinaryOperator, UnaryOperator
from headrace.ir.types import Scalar

_PLAIN = {"+": "add", "-": "sub", "*": "mul", "/": "div", "&": "and", "|": "or", "^": "xor"}
_PREDICATES = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def llvm_type(kind: Scalar) -> str:
    return "float" if kind is Scalar.F32 else f"i{kind.bits}"


class Value(NamedTuple):
    type: Scalar
    name: str

    def __str__(self) -> str:
        return f"{llvm_type(self.type)} {self.name}"


def constant(kind: Scalar, value: float) -> Value:
    if kind is Scalar.F32:
        # LLVM spells a float as the bits of the equal double.
        return Value(kind, "0x" + struct.pack(">d", semantics.wrapper(kind)(value)).hex())
    return Value(kind, str(int(value)))


class Builder:
    """The body of one function. Blocks may be written in any order."""

    def __init__(self) -> None:
        self.allocations: list[str] = []
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self._count = 0
        self._block = "%entry"

    def fresh(self, stem: str) -> str:
        self._count += 1
        return f"%{stem}.{self._count}"

    def emit(self, instruction: str) -> None:
        self.lines.append(f"  {instruction}")

    def value(self, kind: Scalar, instruction: str) -> Value:
        name = self.fresh("v")
        self.emit(f"{name} = {instruction}")
        return Value(kind, name)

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

    def load(self, kind: Scalar, pointer: str) -> Value:
        return self.value(kind, f"load {llvm_type(kind)}, ptr {pointer}")

    def store(self, value: Value, pointer: str) -> None:
        self.emit(f"store {value}, ptr {pointer}")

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
        return self.value(first.type, f"phi {llvm_type(first.type)} {incoming}")

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.value(if_true.type, f"select {condition}, {if_true}, {if_false}")

    def unary(self, operator: UnaryOperator, operand: Value) -> Value:
        kind = operand.type
        if operator in BIT_COUNTS:
            name = {"popcount": "ctpop", "leading_zeros": "ctlz", "trailing_zeros": "cttz"}[operator.value]
            zero_is_poison = [] if operator is UnaryOperator.POPCOUNT else [constant(Scalar.BOOL, False)]
            return self.cast(self._intrinsic(f"{name}.{llvm_type(kind)}", kind, operand, *zero_is_poison), Scalar.U32)
        if operator is UnaryOperator.NEGATE:
            return (
                self.value(kind, f"fneg {operand}")
                if kind is Scalar.F32
                else self.binary("-", constant(kind, 0), operand)
            )
        if operator in (UnaryOperator.INVERT, UnaryOperator.NOT):
            return self.binary("^", operand, constant(kind, -1))
        return self._intrinsic(f"{operator.value}.f32", kind, operand)

    def binary(self, symbol: str, left: Value, right: Value) -> Value:
        """Any operator that evaluates both its sides."""
        operator, kind = BinaryOperator(symbol), left.type
        if symbol in _PLAIN:
            return self.value(kind, f"{'f' if kind is Scalar.F32 else ''}{_PLAIN[symbol]} {left}, {right.name}")
        if operator in COMPARISONS:
            if kind is Scalar.F32:
                instruction = "fcmp u" if symbol == "!=" else "fcmp o"
            else:
                instruction = "icmp " if symbol in ("==", "!=") else "icmp s" if kind is Scalar.I32 else "icmp u"
            return self.value(Scalar.BOOL, f"{instruction}{_PREDICATES[symbol]} {left}, {right.name}")
        if operator in SHIFTS:
            count = self.binary("&", self.cast(right, kind), constant(kind, kind.bits - 1))
            instruction = "shl" if symbol == "<<" else "ashr" if kind is Scalar.I32 else "lshr"
            return self.value(kind, f"{instruction} {left}, {count.name}")
        if symbol in ("min", "max"):
            return self.select(self.binary("<" if symbol == "min" else ">", right, left), right, left)
        return self._divide(left, right, remainder=operator is BinaryOperator.MODULO)

    def _divide(self, left: Value, right: Value, *, remainder: bool) -> Value:
        kind = left.type
        zero, one = constant(kind, 0), constant(kind, 1)
        by_zero = self.binary("==", right, zero)
        if kind is not Scalar.I32:
            result = self.value(
                kind, f"{'urem' if remainder else 'udiv'} {left}, {self.select(by_zero, one, right).name}"
            )
            return self.select(by_zero, zero, result)
        # MIN / -1 traps in hardware; MIN / 1 is its wrapped result.
        is_minimum = self.binary("==", left, constant(kind, kind.minimum))
        overflows = self.binary("&", is_minimum, self.binary("==", right, constant(kind, -1)))
        divisor = self.select(self.binary("|", by_zero, overflows), one, right)
        rest = self.value(kind, f"srem {left}, {divisor.name}")
        signs_differ = self.binary("<", self.binary("^", rest, divisor), zero)
        rounded_up = self.binary("&", self.binary("!=", rest, zero), signs_differ)
        if remainder:
            return self.binary("+", rest, self.select(rounded_up, divisor, zero))
        quotient = self.binary("-", self.value(kind, f"sdiv {left}, {divisor.name}"), self.cast(rounded_up, kind))
        return self.select(by_zero, zero, quotient)

    def cast(self, operand: Value, target: Scalar) -> Value:
        source, spelled = operand.type, llvm_type(target)
        if llvm_type(source) == spelled:
            return Value(target, operand.name)
        if target is Scalar.BOOL:
            return self.binary("!=", operand, constant(source, 0))
        if source is Scalar.F32:
            return self._intrinsic(f"fpto{'s' if target is Scalar.I32 else 'u'}i.sat.{spelled}.f32", target, operand)
        if target is Scalar.F32:
            instruction = "sitofp" if source is Scalar.I32 else "uitofp"
        else:
            instruction = "trunc" if target.bits < source.bits else "sext" if source is Scalar.I32 else "zext"
        return self.value(target, f"{instruction} {operand} to {spelled}")

    def bitcast(self, operand: Value, target: Scalar) -> Value:
        return self.value(target, f"bitcast {operand} to {llvm_type(target)}")

    def _intrinsic(self, name: str, result: Scalar, *arguments: Value) -> Value:
        callee = f"{llvm_type(result)} @llvm.{name}"
        self.declarations[f"declare {callee}({', '.join(llvm_type(each.type) for each in arguments)})"] = None
        return self.value(result, f"call {callee}({', '.join(map(str, arguments))})")
