"""Vectors with an element for each lane, and masks of the lanes that take part."""

from collections.abc import Callable, Iterable

from headrace.backends.cpu.builder import Builder, Value, constant, llvm_type
from headrace.ir.operators import SubgroupOperator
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

    def any(self, mask: Value) -> Value:
        return self._code.value(Scalar.BOOL, f"icmp ne {self._bits(mask)}, 0")

    def all(self, mask: Value) -> Value:
        return self._code.value(Scalar.BOOL, f"icmp eq {self._bits(mask)}, -1")

    def _bits(self, mask: Value) -> str:
        """An integer with a bit for each lane, with its type."""
        return f"i{self.count} {self._code.value(Scalar.U32, f'bitcast {mask} to i{self.count}').name}"

    def for_each(self, mask: Value, body: Callable[[Value], object]) -> None:
        """Runs the body with the number of each lane in the mask, in order."""
        code, word = self._code, f"i{self.count}"
        left_at, head, done = code.allocate(word), code.fresh("lanes"), code.fresh("endlanes")
        code.emit(f"store {self._bits(mask)}, ptr {left_at}")
        code.jump(head, then=head)
        left, less, rest, lowest = (code.fresh(name) for name in ("left", "less", "rest", "lowest"))
        code.emit(f"{left} = load {word}, ptr {left_at}")
        code.branch(code.value(Scalar.BOOL, f"icmp ne {word} {left}, 0"), done)
        code.emit(f"{less} = sub {word} {left}, 1")
        code.emit(f"{rest} = and {word} {left}, {less}")
        code.emit(f"store {word} {rest}, ptr {left_at}")
        code.emit(f"{lowest} = call {word} @llvm.cttz.{word}({word} {left}, i1 true)")
        conversion = "zext" if self.count < 32 else "trunc" if self.count > 32 else "bitcast"
        body(code.value(Scalar.U32, f"{conversion} {word} {lowest} to i32"))
        code.jump(head, then=done)

    def subgroup(self, operator: SubgroupOperator, value: Value, source: Value | None = None) -> Value:
        """The lanes are one subgroup. The result is a scalar unless a shuffle's `source` is a vector."""
        code = self._code
        if operator is SubgroupOperator.BALLOT:
            return code.value(Scalar.U32, f"bitcast {value} to i32")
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
