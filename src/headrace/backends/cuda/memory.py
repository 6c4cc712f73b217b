"""A GPU's memory, and transfers between it and the host."""

import ctypes
import gc
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from headrace.backends.cuda.libraries import STREAM, Context, OutOfMemoryError
from headrace.backends.device import Span
from headrace.backends.pool import Pool

CHUNK_BYTES = 4 << 20

_SMALLEST_STEP = 512
_STEPS_PER_DOUBLING = 8


class _Buffer(NamedTuple):
    """Pinned host memory."""

    address: int
    idle: object
    """The event that follows its latest transfer."""
    cells: NDArray[np.uint8]


class Memory:
    """Transfers of contiguous arrays go through two pinned buffers: the host uses one while the other is on the bus."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._pool = Pool(context.driver.cuMemAlloc)

    def allocate(self, nbytes: int) -> Span:
        if not nbytes:
            return Span(0, 0)
        step = max(_SMALLEST_STEP, (1 << nbytes.bit_length() - 1) // _STEPS_PER_DOUBLING)
        capacity = -(-nbytes // step) * step
        with self._context:
            try:
                block = self._pool.take(capacity)
            except OutOfMemoryError:
                gc.collect()
                self.release()
                try:
                    block = self._pool.take(capacity)
                except OutOfMemoryError as error:
                    raise OutOfMemoryError(f"The GPU is out of memory for {nbytes:,} more bytes. {error}") from None
        return Span(int(block.buffer), nbytes, block)

    def release(self) -> None:
        with self._context as driver:
            self._context.synchronize()
            for buffer in self._pool.drain():
                driver.cuMemFree(int(buffer))

    @cached_property
    def _buffers(self) -> list[_Buffer]:
        with self._context as driver:
            untimed = int(driver.module.CUevent_flags.CU_EVENT_DISABLE_TIMING)
            buffers = []
            for address in (driver.cuMemHostAlloc(CHUNK_BYTES, 0) for _ in range(2)):
                cells = np.asarray((ctypes.c_uint8 * CHUNK_BYTES).from_address(address))
                buffers.append(_Buffer(address, driver.cuEventCreate(untimed), cells))
            return buffers

    def _next_buffer(self) -> _Buffer:
        self._buffers.reverse()
        return self._buffers[0]

    def upload(self, values: NDArray[Any], address: int) -> None:
        """Returns once the values may be changed, which can be before they have arrived."""
        source = values.reshape(-1).view(np.uint8)
        with self._context as driver:
            for offset in range(0, values.nbytes, CHUNK_BYTES):
                buffer, size = self._next_buffer(), min(CHUNK_BYTES, values.nbytes - offset)
                driver.cuEventSynchronize(buffer.idle)
                buffer.cells[:size] = source[offset : offset + size]
                driver.cuMemcpyHtoDAsync(address + offset, buffer.address, size, STREAM)
                driver.cuEventRecord(buffer.idle, STREAM)

    def download(self, address: int, out: NDArray[Any]) -> None:
        target, previous, nbytes = out.reshape(-1).view(np.uint8), None, out.nbytes
        with self._context as driver:
            # Each turn asks for one chunk, and takes the one before it.
            for offset in range(0, nbytes + CHUNK_BYTES, CHUNK_BYTES):
                arriving, previous = previous, None
                if (size := min(CHUNK_BYTES, nbytes - offset)) > 0:
                    buffer = self._next_buffer()
                    driver.cuMemcpyDtoHAsync(buffer.address, address + offset, size, STREAM)
                    driver.cuEventRecord(buffer.idle, STREAM)
                    previous = buffer, offset, size
                if arriving:
                    buffer, start, size = arriving
                    driver.cuEventSynchronize(buffer.idle)
                    target[start : start + size] = buffer.cells[:size]
