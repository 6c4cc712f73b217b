"""Where an invocation, or a gang of them, keeps its variables, and how it waits at a barrier."""

from typing import NamedTuple

from headrace.backends.cpu.builder import Builder, Value, constant, llvm_type
from headrace.ir.types import Scalar

FRAME = "%frame"
"""The part of the thread's scratch memory that is this invocation's or gang's."""
CACHE_LINE_BYTES = 64


class Slot(NamedTuple):
    """A variable. One that must outlast a barrier is at `offset` in the frame."""

    type: Scalar
    lanes: int
    pointer: str
    offset: int | None = None


class Storage:
    def __init__(self, code: Builder) -> None:
        self._code = code
        self._used = self._alignment = 0
        self.barriers: list[tuple[str, str]] = []
        """Per barrier, the label to leave for, which the caller defines, and the label to resume at."""

    @property
    def frame_bytes(self) -> int:
        return _rounded_up(self._used, self._alignment or 1)

    def slot(self, kind: Scalar, lanes: int = 1, *, lasts: bool, length: int = 1) -> Slot:
        """With a `length`, it is the first of that many."""
        if not lasts:
            one = llvm_type(kind, lanes)
            return Slot(kind, lanes, self._code.allocate(one if length == 1 else f"[{length} x {one}]"))
        size = -(-kind.bits // 8) * lanes
        alignment = min(size, CACHE_LINE_BYTES)
        offset = _rounded_up(self._used, alignment)
        self._used, self._alignment = offset + size * length, max(self._alignment, alignment)
        return Slot(kind, lanes, FRAME, offset)

    def address(self, slot: Slot) -> str:
        if slot.offset is None:
            return slot.pointer
        return self._code.element(Scalar.U8, slot.pointer, constant(Scalar.U32, slot.offset))

    def read(self, slot: Slot) -> Value:
        return self._code.load(slot.type, self.address(slot), slot.lanes)

    def write(self, slot: Slot, value: Value) -> None:
        self._code.store(value, self.address(slot))

    def pause(self) -> None:
        self.barriers.append((self._code.fresh("pause"), self._code.fresh("resume")))
        self._code.jump(self.barriers[-1][0], then=self.barriers[-1][1])


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
