"""Launches native kernels on all cores."""

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

from headrace.backends.cpu import module
from headrace.backends.cpu.interruption import STOP_WORD
from headrace.backends.cpu.native import Loader, NativeKernel
from headrace.backends.device import Argument, Array
from headrace.backends.forking import after_fork
from headrace.backends.host import HostDevice
from headrace.ir.validation import ValidatedProgram

_CHUNKS_PER_CORE = 16
# Waking a thread costs about as much as this many invocations without a loop.
_SMALLEST_STREAMING_CHUNK = 1 << 16
_LARGEST_STREAMING_CHUNK = 1 << 22
_ALL_CHUNKS = 0xFFFFFFFF


class CpuDevice(HostDevice):
    name = "cpu"

    def __init__(self) -> None:
        self._loader = Loader()
        self._cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self._start_pool()
        # A forked child has the pool but none of its threads.
        after_fork(self._start_pool)

    def _start_pool(self) -> None:
        self._pool = ThreadPoolExecutor(max(self._cores - 1, 1), "headrace")

    def launch(self, program: ValidatedProgram, arguments: Sequence[Argument], threads: int) -> None:
        kernel, chunk = self._loader.load(program), self._chunk_size(program, threads)
        words = [0, threads, chunk, 0, 0]
        for argument in arguments:
            words += (argument.storage.ctypes.data, argument.size) if isinstance(argument, Array) else (argument,)
        record = (ctypes.c_uint64 * len(words))(*words)
        if threads <= chunk:
            _work(kernel, record, _ALL_CHUNKS, arguments)
            return
        helpers: list[Future[bool]] = []
        try:
            # The pool takes no work once Python is exiting, and this thread can do it all.
            with contextlib.suppress(RuntimeError):
                for _ in range(min(self._cores, -(-threads // chunk)) - 1):
                    helpers.append(self._pool.submit(_work, kernel, record, _ALL_CHUNKS, arguments))
            # One chunk at a time, so that Python sees Ctrl-C.
            is_finished = _work(kernel, record, 1, arguments)
            running = [helper for helper in helpers if not helper.cancel()]
            if not is_finished:
                wait(running)
        except BaseException:
            record[0], record[STOP_WORD] = threads, 1
            wait([helper for helper in helpers if not helper.cancel()])
            raise

    def _chunk_size(self, program: ValidatedProgram, threads: int) -> int:
        if program.has_loops:
            chunk = max(1, threads // (self._cores * _CHUNKS_PER_CORE))
        else:
            # These invocations cost alike, and threads that first touch the same huge page each clear one.
            chunk = min(max(_SMALLEST_STREAMING_CHUNK, -(-threads // self._cores // 2)), _LARGEST_STREAMING_CHUNK)
        unit = program.workgroup_size if program.runs_by_workgroup else 1
        return -(-chunk // unit) * unit


def _work(kernel: NativeKernel, record: object, chunks_per_call: int, _keep_alive: Sequence[Argument]) -> bool:
    """Whether the whole launch is finished."""
    scratch = (ctypes.c_uint64 * (kernel.scratch_bytes // 8))() if kernel.scratch_bytes else None
    is_main = threading.get_ident() == threading.main_thread().ident
    while (status := kernel.entry(record, scratch, chunks_per_call, is_main)) == module.Status.WORK_LEFT:
        pass
    return status == module.Status.FINISHED
