"""Transfers through two pinned buffers: the host fills or drains one while the other is on the bus."""

import ctypes
from functools import cached_property
from typing import Any, NamedTuple

from numpy.typing import NDArray

from headrace.backends.cuda.context import STREAM, Context

CHUNK_BYTES = 4 << 20


class _Buffer(NamedTuple):
    address: int
    idle: object
    """The event that follows its latest transfer."""


class Staging:
    """Host arrays are contiguous."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @cached_property
    def _buffers(self) -> list[_Buffer]:
        with self._context as driver:
            untimed = int(driver.module.CUevent_flags.CU_EVENT_DISABLE_TIMING)
            return [_Buffer(driver.cuMemHostAlloc(CHUNK_BYTES, 0), driver.cuEventCreate(untimed)) for _ in range(2)]

    def _next_buffer(self) -> _Buffer:
        self._buffers.reverse()
        return self._buffers[0]

    def upload(self, values: NDArray[Any], address: int) -> None:
        """Returns once the values may be changed, which can be before they have arrived."""
        with self._context as driver:
            for offset in range(0, values.nbytes, CHUNK_BYTES):
                buffer, size = self._next_buffer(), min(CHUNK_BYTES, values.nbytes - offset)
                driver.cuEventSynchronize(buffer.idle)
                ctypes.memmove(buffer.address, values.ctypes.data + offset, size)
                driver.cuMemcpyHtoDAsync(address + offset, buffer.address, size, STREAM)
                driver.cuEventRecord(buffer.idle, STREAM)

    def download(self, address: int, out: NDArray[Any]) -> None:
        with self._context as driver:

            def drain(buffer: _Buffer, offset: int, size: int) -> None:
                driver.cuEventSynchronize(buffer.idle)
                ctypes.memmove(out.ctypes.data + offset, buffer.address, size)

            previous = None
            for offset in range(0, out.nbytes, CHUNK_BYTES):
                buffer, size = self._next_buffer(), min(CHUNK_BYTES, out.nbytes - offset)
                driver.cuMemcpyDtoHAsync(buffer.address, address + offset, size, STREAM)
                driver.cuEventRecord(buffer.idle, STREAM)
                if previous:
                    drain(*previous)
                previous = buffer, offset, size
            if previous:
                drain(*previous)
