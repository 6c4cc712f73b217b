"""A strict stand-in for `cuda.bindings.driver`.

Results have the real shapes and types. Queued work runs as late as it may, so a missing wait gives wrong values. Fresh
memory is garbage. A failure that a correct caller can meet is a status; a misuse is an `AssertionError`.
"""

import bisect
import ctypes
import functools
import itertools
import threading
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

import numpy as np

from headrace.backends.cuda.source import ENTRY
from tests.cuda.toolchain import LoadedKernel

PINNED = "pinned"
LAUNCH_MILLISECONDS = 0.25
_ALIGNMENT = 256
_LONGEST_QUEUE = 1024


class Failure(Exception):
    """Holds the name of a status."""


@dataclass
class _Event:
    is_timed: bool
    stream: int | None = None
    records: int = 0
    reached: int = 0
    clock: float = 0


def _call(*, results=0, needs_context=True):
    def decorate(method):
        @functools.wraps(method)
        def call(self, *arguments):
            with self._lock:
                name = method.__name__
                self.calls[name] += 1
                assert name == "cuInit" or self.calls["cuInit"], f"{name} before cuInit"
                assert self.contexts() or not needs_context, f"{name} without a current context"
                try:
                    if name in self.failures:
                        raise Failure(self.failures[name])
                    result = method(self, *arguments)
                except Failure as failure:
                    return (getattr(self.CUresult, failure.args[0]), *[None] * results)
                return (self.CUresult.CUDA_SUCCESS, *[result] * results)

        return call

    return decorate


class StandInDriver:
    def __init__(self, real, order, *, memory=4 << 30, gpus=1, capability=(9, 0), version=13000):
        self._real, self._order = real, order
        self._memory, self._gpus, self._capability, self._version = memory, gpus, capability, version
        self.calls = Counter()
        self.failures = {}
        """The status that each of these functions is to fail with."""
        self.events = {}
        self._kernels, self._allocations, self._starts = {}, {}, []
        self._used = Counter()
        self._queues = defaultdict(deque)
        self._handles = itertools.count(0x1000)
        self._clock = 0
        self._lock, self._thread = threading.RLock(), threading.local()

    def __getattr__(self, name):
        if not name.startswith("CU"):
            raise AttributeError(f"the stand-in has no {name}")
        return getattr(self._real, name)

    def contexts(self):
        """This thread's stack of contexts, as their ordinals."""
        return vars(self._thread).setdefault("contexts", [])

    def used_bytes(self):
        return self._used[0]

    def allocate(self, size, place):
        backing = np.full(size + _ALIGNMENT, 0xA5, np.uint8)
        address = -(-backing.ctypes.data // _ALIGNMENT) * _ALIGNMENT
        self._allocations[address] = size, place, backing
        self._used[place] += size
        bisect.insort(self._starts, address)
        return address

    def enqueue(self, stream, work):
        """Every stream is non-blocking: none waits for another."""
        queue = self._queues[stream]
        queue.append(work)
        if len(queue) > _LONGEST_QUEUE:
            queue.popleft()()

    def drain(self, stream):
        while queue := self._queues[stream]:
            queue.popleft()()

    def _tick(self):
        self._clock += LAUNCH_MILLISECONDS

    def _place_of(self, address, size):
        if position := bisect.bisect(self._starts, address):
            start = self._starts[position - 1]
            length, place, _ = self._allocations[start]
            return place if address + size <= start + length else None
        return None

    def _submit(self, stream, ranges, work):
        def check():
            for address, size, place in ranges:
                assert size > 0
                assert self._place_of(address, size) == place, f"{size} bytes at {address:#x} are not in {place}"

        check()
        self.enqueue(int(stream), lambda: (check(), work()))

    def _copy(self, target, target_place, source, source_place, size, stream):
        ranges = [(int(target), size, target_place), (int(source), size, source_place)]
        self._submit(stream, ranges, lambda: ctypes.memmove(int(target), int(source), size))

    @_call(needs_context=False)
    def cuInit(self, flags):
        assert flags == 0
        if not self._gpus:
            raise Failure("CUDA_ERROR_NO_DEVICE")

    @_call(results=1, needs_context=False)
    def cuDriverGetVersion(self):
        return self._version

    @_call(results=1, needs_context=False)
    def cuDeviceGetCount(self):
        return self._gpus

    @_call(results=1, needs_context=False)
    def cuDeviceGet(self, ordinal):
        assert 0 <= ordinal < self._gpus
        return self.CUdevice(ordinal)

    @_call(results=1, needs_context=False)
    def cuDeviceGetName(self, length, gpu):
        return b"Emulated GPU\0".ljust(length)

    @_call(results=1, needs_context=False)
    def cuDeviceTotalMem(self, gpu):
        return self._memory

    @_call(results=1, needs_context=False)
    def cuDeviceGetAttribute(self, attribute, gpu):
        part = attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_")
        return self._capability[["MAJOR", "MINOR"].index(part)]

    @_call(results=1, needs_context=False)
    def cuDevicePrimaryCtxRetain(self, gpu):
        return self.CUcontext(int(gpu) + 1)

    @_call(needs_context=False)
    def cuCtxPushCurrent(self, context):
        self.contexts().append(int(context) - 1)

    @_call(results=1)
    def cuCtxPopCurrent(self):
        return self.CUcontext(self.contexts().pop() + 1)

    @_call(results=1, needs_context=False)
    def cuPointerGetAttribute(self, attribute, address):
        assert attribute.name == "CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL"
        if (place := self._place_of(int(address), 1)) is None:
            raise Failure("CUDA_ERROR_INVALID_VALUE")
        return place

    @_call(results=1)
    def cuMemAlloc(self, size):
        assert size > 0
        if self._used[self.contexts()[-1]] + size > self._memory:
            raise Failure("CUDA_ERROR_OUT_OF_MEMORY")
        return self.CUdeviceptr(self.allocate(size, self.contexts()[-1]))

    @_call()
    def cuMemFree(self, address):
        size, place, _ = self._allocations.pop(int(address))
        self._starts.remove(int(address))
        self._used[place] -= size

    @_call(results=1)
    def cuMemHostAlloc(self, size, flags):
        assert flags == 0
        return self.allocate(size, PINNED)

    @_call()
    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        self._copy(target, self.contexts()[-1], source, PINNED, size, stream)

    @_call()
    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        self._copy(target, PINNED, source, self.contexts()[-1], size, stream)

    @_call()
    def cuMemcpyDtoDAsync(self, target, source, size, stream):
        assert abs(int(target) - int(source)) >= size
        self._copy(target, self.contexts()[-1], source, self.contexts()[-1], size, stream)
        self.enqueue(int(stream), self._tick)

    @_call()
    def cuMemsetD8Async(self, target, value, size, stream):
        ranges = [(int(target), size, self.contexts()[-1])]
        self._submit(stream, ranges, lambda: ctypes.memset(int(target), value, size))

    @_call(results=1)
    def cuModuleLoadData(self, image):
        handle = next(self._handles)
        self._kernels[handle] = LoadedKernel(image), self.contexts()[-1]
        return self.CUmodule(handle)

    @_call(results=1)
    def cuModuleGetFunction(self, module, name):
        assert name == ENTRY.encode()
        return self.CUfunction(int(module))

    @_call()
    def cuLaunchKernel(self, function, blocks, grid_y, grid_z, threads, block_y, block_z, shared, stream, given, extra):
        kernel, gpu = self._kernels[int(function)]
        assert gpu == self.contexts()[-1]
        assert (grid_y, grid_z, block_y, block_z, shared, extra) == (1, 1, 1, 1, 0, 0)
        assert 0 < threads <= kernel.block_limit
        if not 0 < blocks < 1 << 31:
            raise Failure("CUDA_ERROR_INVALID_VALUE")
        parameter = ctypes.string_at(ctypes.c_void_p.from_address(given).value, 8 * len(kernel.item_bytes))
        words = np.frombuffer(parameter, np.uint64).tolist()
        buffers = [(words[at], words[at + 1], size) for at, size in enumerate(kernel.item_bytes) if size]
        assert all(address % size == 0 for address, _, size in buffers)

        def run():
            self._tick()
            assert kernel.run(parameter, blocks, threads, self._order), "only some threads reached a barrier"

        self._submit(stream, [(address, count * size, gpu) for address, count, size in buffers if count], run)

    @_call()
    def cuStreamSynchronize(self, stream):
        self.drain(int(stream))

    @_call(results=1)
    def cuEventCreate(self, flags):
        handle = next(self._handles)
        self.events[handle] = _Event(is_timed=not flags & int(self.CUevent_flags.CU_EVENT_DISABLE_TIMING))
        return self.CUevent(handle)

    @_call()
    def cuEventDestroy(self, handle):
        del self.events[int(handle)]

    @_call()
    def cuEventRecord(self, handle, stream):
        event = self.events[int(handle)]
        event.stream = int(stream)
        event.records += 1

        def reach():
            event.reached += 1
            event.clock = self._clock

        self.enqueue(event.stream, reach)

    @_call()
    def cuEventSynchronize(self, handle):
        event = self.events[int(handle)]
        while event.reached < event.records:
            self._queues[event.stream].popleft()()

    @_call(results=1)
    def cuEventElapsedTime(self, start, stop):
        start, stop = self.events[int(start)], self.events[int(stop)]
        assert all(event.is_timed and event.reached == event.records > 0 for event in (start, stop))
        return float(stop.clock - start.clock)
