"""Storage buffers, in whole words. Small ones are used again."""

from collections import defaultdict, deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SMALLEST_BYTES = 16
_LARGEST_POOLED_BYTES = 1 << 20
_IDLE_BUFFERS_PER_SIZE = 32


def padded(size: int) -> int:
    """WebGPU copies only whole words."""
    return -(-size // 4) * 4


class Allocation:
    """The queue runs in order, so its buffer can be handed out again while work on it is still pending."""

    __slots__ = ("_idle", "buffer")

    def __init__(self, buffer: Any, idle: deque[Any] | None) -> None:
        self.buffer = buffer
        self._idle = idle

    def __del__(self) -> None:
        # The collector may run this under any lock, so it takes none.
        if self._idle is not None:
            self._idle.append(self.buffer)


class Heap:
    def __init__(self, gpu: Any) -> None:
        self._gpu = gpu
        limit: int = min(gpu.limits["max-storage-buffer-binding-size"], gpu.limits["max-buffer-size"])
        self.most_bytes = limit // 4 * 4
        self._largest_pooled = min(_LARGEST_POOLED_BYTES, limit)
        self._idle: defaultdict[int, deque[Any]] = defaultdict(lambda: deque(maxlen=_IDLE_BUFFERS_PER_SIZE))

    def allocate(self, size: int) -> Allocation:
        """At least that many bytes, of any content, and never none: an empty buffer cannot be bound."""
        rounded = 1 << (max(size, _SMALLEST_BYTES) - 1).bit_length()
        idle, size = (self._idle[rounded], rounded) if rounded <= self._largest_pooled else (None, padded(size))
        if idle:
            return Allocation(idle.pop(), idle)
        return Allocation(self._gpu.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST"), idle)

    def write(self, allocation: Allocation, values: NDArray[Any]) -> None:
        data, queue = values.ravel().view(np.uint8), self._gpu.queue
        whole = data.size // 4 * 4
        if whole:
            queue.write_buffer(allocation.buffer, 0, data[:whole])
        if whole < data.size:
            queue.write_buffer(allocation.buffer, whole, data[whole:].tobytes().ljust(4, b"\0"))
        if data.size > _LARGEST_POOLED_BYTES:
            # wgpu holds a second copy until the next submission.
            queue.submit([])

    def clear(self, allocation: Allocation) -> None:
        encoder = self._gpu.create_command_encoder()
        encoder.clear_buffer(allocation.buffer)
        self._gpu.queue.submit([encoder.finish()])

    def read(self, allocation: Allocation, out: NDArray[Any]) -> None:
        staging = self._gpu.create_buffer(size=padded(out.nbytes), usage="COPY_DST|MAP_READ")
        encoder = self._gpu.create_command_encoder()
        encoder.copy_buffer_to_buffer(allocation.buffer, 0, staging, 0, staging.size)
        self._gpu.queue.submit([encoder.finish()])
        staging.map_sync("READ")
        out.reshape(-1)[:] = np.frombuffer(staging.read_mapped(copy=False), out.dtype, out.size)
        staging.unmap()
