"""Device memory, kept for reuse because the driver is slow to allocate it and waits for the GPU to free it."""

import gc

from headrace.backends.cuda.context import Context
from headrace.backends.cuda.libraries import OutOfMemoryError
from headrace.backends.device import Span

_SMALLEST_STEP = 512
_STEPS_PER_DOUBLING = 8


class _Block(Span):
    """All work is on one stream, so a block can be handed out again while its last kernel is still queued."""

    __slots__ = ("_free_list",)

    def __init__(self, address: int, nbytes: int, free_list: list[int]) -> None:
        super().__init__(address, nbytes)
        self._free_list = free_list

    def __del__(self) -> None:
        # This runs in any thread, at exit and in forked children, so it takes no lock and calls no driver.
        self._free_list.append(self.address)


class Pool:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._free: dict[int, list[int]] = {}

    def allocate(self, nbytes: int) -> Span:
        if not nbytes:
            return Span(0, 0)
        step = max(_SMALLEST_STEP, (1 << nbytes.bit_length() - 1) // _STEPS_PER_DOUBLING)
        capacity = -(-nbytes // step) * step
        with self._context as driver:
            free_list = self._free.setdefault(capacity, [])
            try:
                address = free_list.pop() if free_list else driver.cuMemAlloc(capacity)
            except OutOfMemoryError:
                gc.collect()
                self.release()
                try:
                    address = driver.cuMemAlloc(capacity)
                except OutOfMemoryError as error:
                    raise OutOfMemoryError(f"The GPU is out of memory for {nbytes:,} more bytes. {error}") from None
            return _Block(int(address), nbytes, free_list)

    def release(self) -> None:
        with self._context as driver:
            self._context.synchronize()
            for free_list in self._free.values():
                while free_list:
                    driver.cuMemFree(free_list.pop())
