"""Expressions, and the accesses to memory, for all lanes at once.

A load is total and has no effect, so it is made for every lane whose index is in bounds, whatever the mask.
"""

from collections.abc import Callable, Mapping
from functools import reduce

from headrace.backends.cpu.builder import Builder, Value, constant, llvm_type, overload
from headrace.backends.cpu.gangs.lanes import Lanes
from headrace.backends.cpu.gangs.plan import Plan, Spread, guarded
from headrace.backends.cpu.hoisting import Access
from headrace.backends.cpu.statements import Memory
from headrace.backends.cpu.storage import CACHE_LINE_BYTES
from headrace.ir import nodes, walk
from headrace.ir.nodes import Expression, IdKind
from headrace.ir.operators import BinaryOperator
from headrace.ir.types import Scalar

_BYTES_AHEAD = 4096
_EAGER = {"and": "&", "or": "|"}


class Expressions:
    """A lane's element `n` of a local array is element `n * lanes + lane` of the gang's memory for it."""

    def __init__(
        self, plan: Plan, code: Builder, lanes: Lanes, read: Callable[[str], Value], ids: Mapping[IdKind, Value]
    ) -> None:
        self._plan, self._code, self._lanes, self._read, self._ids = plan, code, lanes, read, ids
        self.buffers: dict[str, Memory] = {}

    def vector(self, node: Expression) -> Value:
        value = self.value(node)
        return (
            self._lanes.counting(value)
            if self._plan.spread(node) is Spread.CONSECUTIVE
            else self._lanes.repeated(value)
        )

    def value(self, node: Expression) -> Value:
        """A vector if the expression is varying, and otherwise the first lane's value."""
        code = self._code
        match node:
            case nodes.Constant():
                return constant(node.type, node.value)
            case nodes.Variable():
                return self._read(node.name)
            case nodes.Id():
                return self._ids[node.kind]
            case nodes.Length():
                return self.buffers[node.buffer].length
            case nodes.Load():
                loaded = self._load(node)
                return code.cast(loaded, Scalar.U32) if loaded.type is Scalar.U8 else loaded
        operands = list(
            map(self.vector if self._plan.spread(node) is Spread.VARYING else self.value, walk.operands(node))
        )
        match node:
            case nodes.Unary():
                return code.unary(node.operator, *operands)
            case nodes.Binary():
                return code.binary(_EAGER.get(node.operator.value, node.operator.value), *operands)
            case nodes.FusedMultiplyAdd():
                return code.function("fma", *operands)
            case nodes.Select():
                return code.select(*operands)
            case nodes.Cast():
                return code.cast(operands[0], node.type)
        assert isinstance(node, nodes.Bitcast)
        return code.bitcast(operands[0], node.type)

    def _load(self, node: nodes.Load) -> Value:
        code, memory, count = self._code, self.buffers[node.buffer], self._lanes.count
        kind, index = memory.element, guarded(node.index)[1]
        if self._plan.spread(node) is Spread.UNIFORM:
            return code.choose(
                self._all_inside(node),
                lambda: code.load(kind, self._first(node)),
                lambda: constant(kind, 0),
                likely=True,
            )

        def gather() -> Value:
            inside, zeros = self.inside(node), constant(kind, 0, count)
            if self._is_run(node):
                name, pointer = f"masked.load.{overload(kind, count)}.p0", f"ptr {self._first(node)}"
            else:
                offsets = code.cast(self.offsets(node), Scalar.U64)
                pointers = code.value(Scalar.U64, f"getelementptr {llvm_type(kind)}, ptr {memory.pointer}, {offsets}")
                name, pointer = f"masked.gather.{overload(kind, count)}.v{count}p0", f"<{count} x ptr> {pointers.name}"
            return code.intrinsic(name, kind, count, pointer, "i32 1", str(inside), str(zeros))

        def whole() -> Value:
            self._prefetch(node)
            return self._lanes.repeated(code.load(kind, self._first(node), count if self._is_run(node) else 1))

        if not self._is_run(node) and self._plan.spread(index):
            return gather()
        return code.choose(self._all_inside(node), whole, gather, likely=True)

    def store(self, node: nodes.Store, mask: Value, is_full: Value) -> None:
        code, lanes, memory = self._code, self._lanes, self.buffers[node.buffer]
        value = code.cast(self.vector(node.value), memory.element)
        if not self._is_run(node):
            offsets = self.offsets(node)
            lanes.for_each(
                code.binary("&", mask, self.inside(node)),
                lambda lane: code.store(
                    lanes.lane(value, lane), code.element(memory.element, memory.pointer, lanes.lane(offsets, lane))
                ),
            )
            return
        partial, done, pointer = code.fresh("partial"), code.fresh("stored"), self._first(node)
        code.branch(code.binary("&", is_full, self._all_inside(node)), partial, likely=True)
        self._prefetch(node)
        code.store(value, pointer)
        code.jump(done, then=partial)
        chosen = code.binary("&", mask, self.inside(node))
        name = f"masked.store.{overload(value.type, value.lanes)}.p0"
        code.emit(f"call void @llvm.{name}({value}, ptr {pointer}, i32 1, {chosen})")
        code.jump(done, then=done)

    def offsets(self, node: Access) -> Value:
        """Where each lane's element is in the memory."""
        code, lanes = self._code, self._lanes
        index = code.cast(self.vector(guarded(node.index)[1]), Scalar.U32)
        if node.buffer not in self._plan.local_arrays:
            return index
        return code.binary("+", code.binary("*", index, constant(Scalar.U32, lanes.count, lanes.count)), lanes.numbers)

    def inside(self, node: Access) -> Value:
        """The mask of the lanes whose index is in bounds."""
        return reduce(self._both, map(self.vector, self._conditions(node)))

    def _is_run(self, node: Access) -> bool:
        """Whether the lanes' elements lie side by side."""
        wanted = Spread.UNIFORM if node.buffer in self._plan.local_arrays else Spread.CONSECUTIVE
        return self._plan.spread(guarded(node.index)[1]) is wanted

    def _first(self, node: Access) -> str:
        """The address of the first lane's element. It is below the buffer's if the indices wrap around to zero."""
        code, memory = self._code, self.buffers[node.buffer]
        offset = code.cast(code.cast(self.value(guarded(node.index)[1]), Scalar.I32), Scalar.I64)
        step = self._lanes.count if node.buffer in self._plan.local_arrays else 1
        return code.value(
            Scalar.U64, f"getelementptr [{step} x {llvm_type(memory.element)}], ptr {memory.pointer}, {offset}"
        ).name

    def _prefetch(self, node: Access) -> None:
        """The checks between accesses keep the processor from looking far enough ahead by itself."""
        if node.buffer not in self._plan.streamed or not self._is_run(node):
            return
        code, first, is_write = self._code, self._first(node), isinstance(node, nodes.Store)
        for offset in range(0, self._lanes.count * self.buffers[node.buffer].element.bits // 8, CACHE_LINE_BYTES):
            ahead = code.value(Scalar.U64, f"getelementptr i8, ptr {first}, i64 {_BYTES_AHEAD + offset}").name
            code.emit(f"call void @llvm.prefetch.p0(ptr {ahead}, i32 {int(is_write)}, i32 3, i32 1)")

    def _conditions(self, node: Access) -> list[Expression]:
        conditions, index = guarded(node.index)
        return [
            *conditions,
            nodes.Binary(BinaryOperator.LESS, nodes.Cast(Scalar.U32, index), nodes.Length(node.buffer)),
        ]

    def _all_inside(self, node: Access) -> Value:
        return reduce(self._both, map(self._holds_in_all_lanes, self._conditions(node)))

    def condition(self, node: Expression) -> Value:
        """Most gangs are far from the edge that `index >= end` tests for, and learn that from one scalar comparison."""
        if not (isinstance(node, nodes.Binary) and node.operator is BinaryOperator.GREATER_EQUAL):
            return self.value(node)
        spreads = self._plan.spread(node.left), self._plan.spread(node.right)
        if spreads != (Spread.CONSECUTIVE, Spread.UNIFORM) or walk.type_of(node.left, self._plan.scope).is_signed:
            return self.value(node)
        nowhere = constant(Scalar.BOOL, False, self._lanes.count)
        return self._code.choose(
            self._is_below(node.left, node.right), lambda: nowhere, lambda: self.value(node), likely=True
        )

    def _is_below(self, consecutive: Expression, end: Expression) -> Value:
        """In all lanes."""
        code = self._code
        first, limit = (code.cast(self.value(each), Scalar.U64) for each in (consecutive, end))
        return code.binary("<=", code.binary("+", first, constant(Scalar.U64, self._lanes.count)), limit)

    def _holds_in_all_lanes(self, condition: Expression) -> Value:
        spread = self._plan.spread
        match condition:
            case _ if not spread(condition):
                return self.value(condition)
            case nodes.Binary(BinaryOperator.LESS, nodes.Cast(Scalar.U32) as index, bound) if spread(
                index
            ) is Spread.CONSECUTIVE and not spread(bound):
                return self._is_below(index, bound)
        return self._lanes.all(self.vector(condition))

    def _both(self, left: Value, right: Value) -> Value:
        return self._code.binary("&", left, right)
