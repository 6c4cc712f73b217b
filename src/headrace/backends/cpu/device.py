"""Launches native kernels on all cores."""

import contextlib
import os
import sys
import threading
from array import array
from collections.abc import Sequence
from queue import SimpleQueue

from headrace.backends.base import HostDevice
from headrace.backends.cpu import abi
from headrace.backends.cpu.native import Loader, NativeKernel
from headrace.backends.device import Argument, Array
from headrace.backends.forking import after_fork
from headrace.ir.validation import ValidatedProgram

_CHUNKS_PER_CORE = 16
# Waking a thread costs about as much as this many invocations without a loop.
_SMALLEST_LOOPLESS_CHUNK = 1 << 16
_LARGEST_LOOPLESS_CHUNK = 1 << 22
_ALL_CHUNKS = 0xFFFFFFFF
# In NumPy's ABI an array's data pointer follows the object header. `.ctypes.data` would cost more than a whole launch.
_DATA_POINTER_OFFSET = object.__basicsize__

_Task = tuple["threading.RLock", NativeKernel, "array[int]", Sequence[Argument]]


class CpuDevice(HostDevice[NativeKernel]):
    name = "cpu"
    description = "native code on all cores"

    def __init__(self) -> None:
        super().__init__()
        self._loader = Loader()
        self._cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self._forget_workers()
        # A forked child has none of its parent's threads.
        after_fork(self._forget_workers)

    def _forget_workers(self) -> None:
        self._tasks: SimpleQueue[_Task] = SimpleQueue()
        self._worker_count = 0

    def compile(self, program: ValidatedProgram) -> NativeKernel:
        return self._loader.load(program)

    def run(self, code: NativeKernel, arguments: Sequence[Argument], threads: int) -> None:
        chunk = self._chunk_size(code, threads) if threads > 1 else 1
        words = [0, threads, chunk, 0, 0]
        for each in arguments:
            words += (id(each.storage) + _DATA_POINTER_OFFSET, each.size) if isinstance(each, Array) else (each,)
        if threads <= chunk:
            _work(code, array("Q", words), _ALL_CHUNKS)
        else:
            self._share(code, array("Q", words), arguments, min(self._cores, -(-threads // chunk)) - 1)

    def _chunk_size(self, code: NativeKernel, threads: int) -> int:
        if code.program.has_loops:
            chunk = max(1, threads // (self._cores * _CHUNKS_PER_CORE))
        else:
            # These invocations all cost the same, so large chunks balance well. Small ones would have several threads
            # fault on, and each clear, the same huge page.
            chunk = min(max(_SMALLEST_LOOPLESS_CHUNK, -(-threads // self._cores // 2)), _LARGEST_LOOPLESS_CHUNK)
        return -(-chunk // code.unit) * code.unit

    def _share(self, code: NativeKernel, record: "array[int]", arguments: Sequence[Argument], workers: int) -> None:
        """A worker holds its task's lock while it runs, so taking the lock either waits for the task or cancels it."""
        # Python starts no thread once it is exiting, and this thread can do all the work.
        with contextlib.suppress(RuntimeError):
            while self._worker_count < workers:
                threading.Thread(target=_serve, args=(self._tasks,), name="headrace", daemon=True).start()
                self._worker_count += 1
        locks = [threading.RLock() for _ in range(workers)]
        try:
            for lock in locks:
                self._tasks.put((lock, code, record, arguments))
            # One chunk at a time, so that Python sees Ctrl-C.
            is_finished = _work(code, record, 1)
            for lock in locks:
                lock.acquire(blocking=not is_finished)
        except BaseException:
            record[abi.NEXT], record[abi.STOP] = record[abi.THREADS], 1
            for lock in locks:
                lock.acquire()
            raise


def _serve(tasks: "SimpleQueue[_Task]") -> None:
    while True:
        _help(*tasks.get())


def _help(lock: "threading.RLock", code: NativeKernel, record: "array[int]", _keep_alive: object) -> None:
    if lock.acquire(blocking=False):
        try:
            _work(code, record, _ALL_CHUNKS)
        finally:
            lock.release()


def _work(code: NativeKernel, record: "array[int]", chunks_per_call: int) -> bool:
    """Runs chunks until none is left to claim. Returns whether the other threads have finished theirs too."""
    scratch = array("B", bytes(code.scratch_bytes))
    is_main = threading.get_ident() == threading.main_thread().ident
    given = record.buffer_info()[0], scratch.buffer_info()[0], chunks_per_call, is_main
    while (status := code.entry(*given)) == abi.WORK_LEFT:
        pass
    return status == abi.FINISHED
