"""Vectors with an element for each lane, and masks of the lanes that take part."""

from collections.abc import Callable, Iterable

from headrace.backends.cpu.builder import Builder, Value, constant, llvm_type
from headrace.ir.operators import SubgroupOperator, UnaryOperator
from headrace.ir.types import Scalar


class Lanes:
    def __init__(self, code: Builder, count: int) -> None:
        self._code, self.count = code, count
        self.numbers = _listed(range(count))

    def repeated(self, value: Value) -> Value:
        """A vector stays as it is."""
        if value.lanes > 1:
            return value
        empty = f"{llvm_type(value.type, self.count)} poison"
        first = self._code.value(value.type, f"insertelement {empty}, {value}, i32 0", self.count)
        return self._picked(first, constant(Scalar.U32, 0, self.count))

    def counting(self, first: Value) -> Value:
        return self._code.binary("+", self.repeated(first), self.numbers)

    def lane(self, vector: Value, number: Value) -> Value:
        return self._code.value(vector.type, f"extractelement {vector}, {number}")

    def with_lane(self, vector: Value, number: Value, value: Value) -> Value:
        return self._code.value(vector.type, f"insertelement {vector}, {value}, {number}", vector.lanes)

    def bits(self, mask: Value) -> Value:
        packed = self._code.value(Scalar.U32, f"bitcast {mask} to i{self.count}")
        return packed if self.count == 32 else self._code.value(Scalar.U32, f"zext i{self.count} {packed.name} to i32")

    def any(self, mask: Value) -> Value:
        return self._code.binary("!=", self.bits(mask), constant(Scalar.U32, 0))

    def all(self, mask: Value) -> Value:
        return self._code.binary("==", self.bits(mask), constant(Scalar.U32, (1 << self.count) - 1))

    def for_each(self, mask: Value, body: Callable[[Value], object]) -> None:
        """Runs the body with the number of each lane in the mask, in order."""
        code, zero = self._code, constant(Scalar.U32, 0)
        left_at, head, done = code.allocate("i32"), code.fresh("lanes"), code.fresh("endlanes")
        code.store(self.bits(mask), left_at)
        code.jump(head, then=head)
        left = code.load(Scalar.U32, left_at)
        code.branch(code.binary("!=", left, zero), done)
        code.store(code.binary("&", left, code.binary("-", left, constant(Scalar.U32, 1))), left_at)
        body(code.unary(UnaryOperator.TRAILING_ZEROS, left))
        code.jump(head, then=done)

    def subgroup(self, operator: SubgroupOperator, value: Value, source: Value | None = None) -> Value:
        """The lanes are one subgroup. The result is a scalar unless a shuffle's `source` is a vector."""
        code = self._code
        if operator is SubgroupOperator.BALLOT:
            return self.bits(value)
        if source:
            source = code.binary("&", source, constant(Scalar.U32, self.count - 1, source.lanes))
            if source.lanes == 1:
                return self.lane(value, source)
            result = value
            for number in (constant(Scalar.U32, each) for each in range(self.count)):
                result = self.with_lane(result, number, self.lane(value, self.lane(source, number)))
            return result
        while (half := value.lanes // 2) > 1:
            lower, upper = (self._picked(value, _listed(range(first, first + half))) for first in (0, half))
            value = code.binary(operator.combiner.value, lower, upper)
        return code.binary(operator.combiner.value, *(self.lane(value, constant(Scalar.U32, each)) for each in (0, 1)))

    def _picked(self, vector: Value, numbers: Value) -> Value:
        return self._code.value(vector.type, f"shufflevector {vector}, {vector}, {numbers}", numbers.lanes)


def _listed(numbers: Iterable[int]) -> Value:
    elements = [f"i32 {number}" for number in numbers]
    return Value(Scalar.U32, f"<{', '.join(elements)}>", len(elements))
