"""A growable vector and a hash map, for kernels whose output has no size that is known beforehand.

A kernel cannot allocate, so the host grows them between launches:

    found = hr.Vector(hr.u32, capacity=len(keys))
    for _ in hr.retrying(found):
        search.launch(keys, found, threads=1, device="cpu")
    return found.numpy()
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from headrace.backends.device import DTYPES, Array, Device
from headrace.errors import LimitError
from headrace.ir.types import MAX_ELEMENTS
from headrace.lang.intrinsics import atomic_add, atomic_load
from headrace.lang.kernels import kernel, method
from headrace.lang.records import as_numbers, record
from headrace.lang.types import Container, Out, scalar_of, u32

T = TypeVar("T")

_LENGTH, _WANTED = range(2)


class _Checkpoint(NamedTuple):
    length: int
    forgotten: int = 0


class Vector(Container, Generic[T]):
    """A list of numbers or records. It stays on `device` if one is given, and is otherwise passed as NumPy arrays are.

    A kernel may index it, take its `len`, and `append` to it. Items past the capacity are dropped but still counted,
    and read as zero. `what` names the items in the error for too many.
    """

    items: Out[T]
    """The storage, whose length is the capacity."""
    sizes: Out[u32]
    """The length, and the capacity that `has_room` last wanted."""

    def __init__(self, element: type[T], capacity: int = 0, what: str = "rows", device: Device | None = None) -> None:
        kind = scalar_of(element)
        self._dtype: np.dtype[Any] = DTYPES[kind] if kind else np.dtype(element)
        self._what, self._device = what, device
        self._fields = len(self._dtype.names or "1")
        self._most = (MAX_ELEMENTS - 1) // self._fields
        if device:
            self._most = min(self._most, device.max_array_bytes // self._dtype.itemsize)
        self._allocate(min(capacity, self._most), np.empty(0, self._dtype))

    @method
    def reserve(self, count: u32) -> u32:
        """In a kernel of one invocation: adds that many items, with any contents, and gives the index of the first."""
        first = self.sizes[_LENGTH]
        self.sizes[_LENGTH] = min(first + min(count, MAX_ELEMENTS - 1), MAX_ELEMENTS)
        return first

    @method
    def atomic_reserve(self, count: u32) -> u32:
        """`reserve` for many invocations at once. They may not use `len`, nor any other method."""
        if atomic_load(self.sizes, _LENGTH) >= MAX_ELEMENTS:
            return MAX_ELEMENTS
        return atomic_add(self.sizes, _LENGTH, count)

    @method
    def clear(self) -> None:
        self.sizes[_LENGTH] = 0

    @method
    def has_room(self, count: u32) -> bool:
        """In a kernel: whether that many more items fit. If not, return, and `retrying` will make room for them."""
        wanted = self.sizes[_LENGTH] + min(count, MAX_ELEMENTS - 1)
        if wanted <= len(self.items):
            return True
        self.sizes[_WANTED] = wanted
        return False

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> T: ...
        def __setitem__(self, index: int, value: T) -> None: ...
        def append(self, value: T) -> None: ...

    def __len__(self) -> int:
        return self._read_sizes()[_LENGTH]

    def numpy(self) -> NDArray[Any]:
        """On the host: the items, in the vector's own memory where that is possible."""
        return self._first(len(self))

    def make_room(self, count: int) -> None:
        """On the host: sees that this many more items fit."""
        if (needed := len(self) + count) > self._capacity:
            # Pages that are never written cost nothing, so growing by much is cheaper than growing often.
            self._allocate(self._checked(needed, 4 * needed), self.numpy())

    def extend(self, values: NDArray[Any]) -> None:
        """On the host: adds these items."""
        length = len(self) + len(values)
        if self._device is None and length <= self._capacity:
            self._first(length)[len(self) :] = values
            self.sizes[_LENGTH] = length
        else:
            capacity = self._capacity if length <= self._capacity else self._checked(length, 2 * length)
            self._allocate(capacity, self.numpy(), values)

    def _read_sizes(self) -> list[int]:
        sizes: Any = self.sizes
        return list((sizes.numpy(copy=False) if self._device else sizes).tolist())

    def _needed(self) -> int:
        return max(self._read_sizes())

    def _checkpoint(self) -> _Checkpoint:
        return _Checkpoint(len(self))

    def _prepare_retry(self, back_to: _Checkpoint | None) -> None:
        needed = self._needed()
        if back_to or needed > self._capacity:
            capacity = self._checked(needed, 2 * needed) if needed > self._capacity else self._capacity
            self._allocate(capacity, self._first(back_to.length if back_to else len(self)))

    def _first(self, count: int) -> NDArray[Any]:
        items: Any = self.items
        if isinstance(items, Array):
            items = items.view((count * self._fields,)).numpy(copy=False)
        first: NDArray[Any] = items[: count * self._fields].view(self._dtype)
        return first

    def _checked(self, needed: int, capacity: int) -> int:
        if needed > self._most:
            where = f" on {self._device.name}" if self._device else ""
            size = f"{self._most * self._dtype.itemsize:,} bytes{where}"
            raise LimitError(f"The {self._what} need over {size}, and so are past the limit. Split the input.")
        return min(capacity, self._most)

    def _allocate(self, capacity: int, *parts: NDArray[Any]) -> None:
        storage, length = np.empty(capacity, self._dtype), 0
        for part in parts:
            storage[length : length + len(part)] = part
            length += len(part)
        items, sizes = as_numbers(storage).reshape(-1), np.array([length, 0], np.uint32)
        self._capacity = capacity
        if self._device is None:
            self.items, self.sizes = items, sizes
        else:
            self.items = (
                self._device.array(items, copy=False) if length else self._device.empty(items.size, items.dtype)
            )
            self.sizes = self._device.array(sizes, copy=False)


@record
class _Entry:
    digest: u32
    older: u32
    """The next entry of the same bucket. Like a bucket, it holds that entry's number plus one, or 0 for none."""


class HashMap(Container):
    """Numbers distinct keys from 0, in a kernel of one invocation.

    It holds a 32-bit digest of each key. The caller keeps keys and values by those numbers, so a key can be anything:

        entry = table.first(digest)
        while entry != NONE and keys[entry] != key:
            entry = table.next(entry)
        if entry == NONE:
            entry = table.add(digest)
            keys.append(key)

    The low bits of a digest choose the bucket, so they must be well mixed.
    """

    entries: Vector[_Entry]
    buckets: Out[u32]
    forgotten: Out[u32]
    """How many of the first entries no search finds."""

    def __init__(self, capacity: int, what: str = "keys") -> None:
        self.entries = Vector(_Entry, capacity, what)
        self.buckets = np.zeros(2 << max(capacity - 1, 0).bit_length(), np.uint32)
        self.forgotten = np.zeros(1, np.uint32)

    @method
    def first(self, digest: u32) -> u32:
        """The newest entry with this digest, or `NONE`."""
        return self._search(self.buckets[digest & (len(self.buckets) - 1)], digest)

    @method
    def next(self, entry: u32) -> u32:
        """The next older entry with the same digest, or `NONE`."""
        return self._search(self.entries[entry].older, self.entries[entry].digest)

    @method
    def add(self, digest: u32) -> u32:
        """The number of a new entry."""
        entry = self.entries.reserve(1)
        self.entries[entry].digest = digest
        self._link(entry)
        return entry

    @method
    def has_room(self, count: u32) -> bool:
        return self.entries.has_room(count)

    @method
    def forget(self) -> None:
        """Empties the map in constant time. The numbers of later entries go on from where they were."""
        self.forgotten[0] = len(self.entries)

    @method
    def _search(self, link: u32, digest: u32) -> u32:
        while link > self.forgotten[0]:
            if self.entries[link - 1].digest == digest:
                return link - 1
            link = self.entries[link - 1].older
        return 0xFFFFFFFF

    @method
    def _link(self, entry: u32) -> None:
        if entry < len(self.entries.items):
            bucket = self.entries[entry].digest & (len(self.buckets) - 1)
            self.entries[entry].older, self.buckets[bucket] = self.buckets[bucket], entry + 1

    def make_room(self, count: int) -> None:
        """On the host: sees that this many more entries fit."""
        self.entries.make_room(count)
        if 2 * (live := len(self.entries) - int(self.forgotten[0])) > len(self.buckets):
            self._rehash(live)

    def _checkpoint(self) -> _Checkpoint:
        return _Checkpoint(len(self.entries), int(self.forgotten[0]))

    def _prepare_retry(self, back_to: _Checkpoint | None) -> None:
        needed = self.entries._needed()
        if back_to:
            self.forgotten[0] = back_to.forgotten
        if back_to or needed > self.entries._capacity:
            self.entries._prepare_retry(back_to)
            self._rehash(needed)

    def _rehash(self, capacity: int) -> None:
        self.buckets = np.zeros(4 << capacity.bit_length(), np.uint32)
        if len(self.entries):
            _link_all.launch(self, threads=1, device="cpu")


@kernel
def _link_all(table: HashMap) -> None:
    for entry in range(table.forgotten[0], len(table.entries)):
        table._link(entry)


def retrying(*containers: Vector[Any] | HashMap) -> Iterator[None]:
    """Repeats the body of a `for`, which launches kernels that add to the containers, until they have room enough.

    If one overflows, all go back to the lengths they had, and the body starts afresh: it must itself reset whatever
    else its kernels change. If a kernel only stopped at `has_room`, all keep their items, so that it can resume.
    """
    vectors = [each.entries if isinstance(each, HashMap) else each for each in containers]
    while True:
        checkpoints = [each._checkpoint() for each in containers]
        yield
        if all(vector._needed() <= vector._capacity for vector in vectors):
            return
        has_overflowed = any(len(vector) > vector._capacity for vector in vectors)
        for each, checkpoint in zip(containers, checkpoints, strict=True):
            each._prepare_retry(checkpoint if has_overflowed else None)
