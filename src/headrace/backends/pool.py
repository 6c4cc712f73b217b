"""Keeps the memory of freed arrays for reuse, since GPU drivers are slow to allocate and to free it.

A device's work runs in order, so a block can be handed out again while work on it is still queued.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, ClassVar


class Block:
    """A driver's buffer, which goes back to its free list when the last array that uses it is gone."""

    __slots__ = ("_free_list", "buffer")
    _lent: ClassVar[dict[int, Any]] = {}
    """Python finalises all of a cycle of garbage at once, so a buffer that only its block held would be destroyed."""

    def __init__(self, buffer: Any, free_list: deque[Any] | None = None) -> None:
        self.buffer = buffer
        self._free_list = free_list
        if free_list is not None:
            self._lent[id(self)] = buffer

    def __del__(self) -> None:
        # This runs in any thread, at exit and in forked children, so it takes no lock and calls no driver.
        if self._free_list is not None:
            self._free_list.append(self._lent.pop(id(self)))


class Pool:
    """One free list for each size. The caller rounds sizes, and lets only one thread take blocks at a time."""

    def __init__(self, create: Callable[[int], Any], *, most_per_size: int | None = None) -> None:
        self._create = create
        self._free: defaultdict[int, deque[Any]] = defaultdict(lambda: deque(maxlen=most_per_size))

    def take(self, size: int) -> Block:
        free_list = self._free[size]
        return Block(free_list.pop() if free_list else self._create(size), free_list)

    def drain(self) -> Iterator[Any]:
        """Removes the free buffers, for the caller to destroy."""
        for free_list in self._free.values():
            while free_list:
                yield free_list.pop()
