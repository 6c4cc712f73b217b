"""The device's memory as growable vectors in one buffer, so that one kernel can reach every relation.

A vector grows in place while its span lasts, and otherwise moves to a new span. A host gives memory only to the pages
that are touched, so there the buffer is as large as the budget allows and large vectors get wide spans. When the buffer
is used up, all vectors move to a new one.
"""

from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from headrace import lang as hr
from headrace.errors import LimitError
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import Words
from headrace.relations.engine.machine import Descriptor, State

_LEAST_ROOM = 256
_LEAST_HEAP_WORDS = 1 << 22
_SMALL_VECTOR_WORDS = 1 << 18
_SMALL_VECTOR_GROWTH = 2
"""A small vector grows by this much more than a large one, since a trip to the host costs more than its memory."""
_WIDE_SPAN_SHARE = 1 / 8
"""Of the rest of the buffer, for a large vector."""
_DESCRIPTORS_AT_A_TIME = 64
_CHECK = "Check its rules for a cross product or a recursion that never ends"


@hr.kernel(workgroup_size=256)
def _copy(source: hr.In[hr.u32], start: hr.u32, target: hr.Out[hr.u32], to: hr.u32) -> None:
    """One invocation copies one word. With no source, it copies within the target."""
    word = hr.global_id()
    target[to + word] = source[start + word] if len(source) != 0 else target[start + word]


@hr.kernel(workgroup_size=256)
def _clear(heap: hr.Out[hr.u32], start: hr.u32) -> None:
    """One invocation clears one word."""
    heap[start + hr.global_id()] = 0


@hr.kernel(workgroup_size=256)
def _pick(heap: hr.In[hr.u32], addresses: hr.Out[hr.u32]) -> None:
    """One invocation replaces one address by the word there."""
    addresses[hr.global_id()] = heap[addresses[hr.global_id()]]


class Growth(Enum):
    """What a vector keeps when it moves."""

    APPENDED = auto()
    """Its rows so far."""
    REBUILT = auto()
    """All its room, but nothing if it grows: it is a hash table, and its room is a power of two."""
    WHOLE = auto()
    """All its room. It is the workers' memory, which no budget counts."""


@dataclass(frozen=True, eq=False)
class Vector:
    address: int
    """Of its `Descriptor` in `control`."""
    stride: int
    growth: Growth
    relation: str
    """The one to name if it cannot grow."""


def over_budget(relation: str, budget: int) -> LimitError:
    return LimitError(
        f"The relation `{relation}` would pass the memory budget of {budget / 2**20:,.6g} MiB. {_CHECK}, "
        "or raise the budget with --memory-budget or `memory_budget=`."
    )


class Heap:
    def __init__(self, device: hr.Device, budget: int) -> None:
        self.device, self.budget = device, budget
        self._most_words = min(device.max_array_bytes // 4, MAX_ELEMENTS - 1)
        self.words = device.empty(min(_LEAST_HEAP_WORDS, self._most_words))
        self.control = np.zeros(len(State), np.uint32)
        """The host's copy, which is current between launches."""
        self._nothing = device.empty(0)
        self._spans: dict[Vector, range] = {}
        self._free_spans: list[range] = []
        self._unused_descriptors: list[int] = []
        self._end = 0
        self._by_address: dict[int, Vector] = {}
        self._sizes = Counter[Growth]()
        """The words in the rooms of all vectors of each kind."""

    def descriptor(self) -> int:
        """The address of a new one, all zeros."""
        if not self._unused_descriptors:
            size = len(self.control)
            self.control = np.append(self.control, np.zeros(_DESCRIPTORS_AT_A_TIME * len(Descriptor), np.uint32))
            self._unused_descriptors += range(size, len(self.control), len(Descriptor))
        return self._unused_descriptors.pop()

    def vector(self, stride: int, relation: str, growth: Growth = Growth.APPENDED) -> Vector:
        vector = Vector(self.descriptor(), stride, growth, relation)
        self.set(vector, Descriptor.STRIDE, stride)
        # All new vectors then get their first room in one trip to the host.
        self.set(vector, Descriptor.WANTED, 1)
        self._spans[vector], self._by_address[vector.address] = range(0), vector
        return vector

    def free(self, vector: Vector) -> None:
        self._release(self._spans.pop(vector))
        self._sizes[vector.growth] -= self._size(vector, {})
        self.control[vector.address :][: len(Descriptor)] = 0
        self._unused_descriptors.append(vector.address)

    def get(self, vector: Vector, field: Descriptor) -> int:
        return int(self.control[vector.address + field])

    def set(self, vector: Vector, field: Descriptor, value: int) -> None:
        self.control[vector.address + field] = value

    def write(self, vector: Vector, rows: Words) -> None:
        """Replaces its rows."""
        self.set(vector, Descriptor.COUNT, 0)
        if len(rows) > self.get(vector, Descriptor.ROOM):
            self._resize({vector: len(rows)})
        source = self.device.array(rows, copy=False)
        _copy.launch(source, 0, self.words, self.get(vector, Descriptor.START), threads=rows.size)
        self.set(vector, Descriptor.COUNT, len(rows))

    def read(self, vector: Vector) -> Words:
        count = self.get(vector, Descriptor.COUNT)
        rows = self.device.empty(count * vector.stride)
        _copy.launch(self.words, self.get(vector, Descriptor.START), rows, 0, threads=rows.size)
        return rows.numpy(copy=False).reshape(count, vector.stride)

    def pick(self, vector: Vector, rows: Words) -> Words:
        """Only these rows."""
        addresses = self.get(vector, Descriptor.START) + rows[:, None] * vector.stride + np.arange(vector.stride)
        _pick.launch(self.words, picked := addresses.astype(np.uint32), threads=addresses.size)
        return picked

    def grow(self) -> None:
        """Gives each vector the room that it wants, and some more if the budget allows."""
        descriptors = self.control[len(State) :].reshape(-1, len(Descriptor))
        short = np.flatnonzero(descriptors[:, Descriptor.WANTED] > descriptors[:, Descriptor.ROOM])
        asking = [self._by_address[len(State) + each * len(Descriptor)] for each in short.tolist()]
        wanted = {each: self.get(each, Descriptor.WANTED) for each in asking}
        rooms = {each: _room_for(each, count, is_tight=False) for each, count in wanted.items()}
        if not self._fits(rooms):
            rooms = {each: _room_for(each, count, is_tight=True) for each, count in wanted.items()}
        self._resize(rooms)

    def _size(self, vector: Vector, rooms: dict[Vector, int]) -> int:
        return rooms.get(vector, self.get(vector, Descriptor.ROOM)) * vector.stride

    def _sizes_with(self, rooms: dict[Vector, int]) -> Counter[Growth]:
        sizes = self._sizes.copy()
        for vector in rooms:
            sizes[vector.growth] += self._size(vector, rooms) - self._size(vector, {})
        return sizes

    def _fits(self, rooms: dict[Vector, int]) -> bool:
        sizes = self._sizes_with(rooms)
        return sizes.total() <= self._most_words and sizes.total() - sizes[Growth.WHOLE] <= self.budget // 4

    def _resize(self, rooms: dict[Vector, int]) -> None:
        if not self._fits(rooms):
            raise self._refusal(rooms)
        self._sizes = self._sizes_with(rooms)
        moving = {
            each: room * each.stride for each, room in rooms.items() if room * each.stride > len(self._spans[each])
        }
        source = self._nothing
        if self._end + sum(moving.values()) > self.words.size:
            moving, source = {each: self._size(each, rooms) for each in self._spans}, self.words
            self._replace_buffer(sum(moving.values()))
        waiting = sum(moving.values())
        for vector, size in moving.items():
            waiting -= size
            self._move(vector, source, self._allocate(size, waiting), vector in rooms)
        for vector, room in rooms.items():
            start, size = self._spans[vector].start, self.get(vector, Descriptor.ROOM) * vector.stride
            if vector.growth is Growth.REBUILT:
                _clear.launch(self.words, start, threads=room)
                self.set(vector, Descriptor.COUNT, 0)
            elif vector.growth is Growth.WHOLE:
                _clear.launch(self.words, start + size, threads=room * vector.stride - size)
            self.set(vector, Descriptor.ROOM, room)

    def _replace_buffer(self, needed: int) -> None:
        wished = 2 * needed if self.device.is_gpu else max(2 * needed, self.budget // 2)
        try:
            self.words = self.device.empty(min(wished, self._most_words))
        except LimitError:
            self.words = self.device.empty(min(needed + needed // 4, self._most_words))
        self._spans, self._free_spans, self._end = dict.fromkeys(self._spans, range(0)), [], 0

    def _allocate(self, size: int, waiting: int) -> range:
        """It leaves `waiting` words at the end for others."""
        if size >= _SMALL_VECTOR_WORDS:
            if span := max((each for each in self._free_spans if len(each) >= size), key=len, default=None):
                self._free_spans.remove(span)
                return span
            size += int((self.words.size - self._end - waiting - size) * _WIDE_SPAN_SHARE)
        self._end += size
        return range(self._end - size, self._end)

    def _release(self, span: range) -> None:
        if len(span) >= _SMALL_VECTOR_WORDS:
            self._free_spans.append(span)

    def _move(self, vector: Vector, source: hr.Array, span: range, is_growing: bool) -> None:
        kept = self.get(vector, Descriptor.COUNT if vector.growth is Growth.APPENDED else Descriptor.ROOM)
        if kept and not (is_growing and vector.growth is Growth.REBUILT):
            _copy.launch(
                source, self.get(vector, Descriptor.START), self.words, span.start, threads=kept * vector.stride
            )
        self._release(self._spans[vector])
        self._spans[vector] = span
        self.set(vector, Descriptor.START, span.start)

    def _refusal(self, rooms: dict[Vector, int]) -> LimitError:
        """Names the largest relation, which need not be the one that asked last."""
        totals = Counter[str]()
        for vector in self._spans:
            totals[vector.relation] += self._size(vector, rooms) * (vector.growth is not Growth.WHOLE)
        relation = max(totals, key=totals.__getitem__)
        if totals.total() > self.budget // 4:
            return over_budget(relation, self.budget)
        return LimitError(
            f"The relation `{relation}` would pass the {self._most_words / 2**18:,.0f} MiB that rules can use on "
            f"{self.device.name}. {_CHECK}, or split the input."
        )


def _room_for(vector: Vector, count: int, *, is_tight: bool) -> int:
    if vector.growth is Growth.WHOLE:
        return count
    if not is_tight and count * vector.stride < _SMALL_VECTOR_WORDS:
        count = max(_SMALL_VECTOR_GROWTH * count, _LEAST_ROOM)
    if vector.growth is Growth.REBUILT:
        return 1 << (count - 1).bit_length()
    return count + count // 8 if is_tight else 2 * count
