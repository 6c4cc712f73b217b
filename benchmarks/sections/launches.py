"""What the host spends on a repeated launch of a kernel that does next to nothing."""

import itertools
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import driver as bindings

import headrace as hr
from benchmarks.printing import print_table, print_targets, under
from headrace.backends.cuda.device import CudaDevice
from headrace.backends.cuda.libraries import Driver

ROUNDS = 100
CALLS = 50
THREADS = 64
MOST_MICROSECONDS = 20


@hr.kernel
def scaled_sum(left: hr.In[hr.f32], right: hr.In[hr.f32], factor: hr.f32, out: hr.Out[hr.f32]) -> None:
    out[hr.global_id()] = left[hr.global_id()] + factor * right[hr.global_id()]


class _IdleDriver:
    """Stands in for the driver of one GPU. Every call succeeds, and none does any work."""

    def __init__(self) -> None:
        self._pinned = np.empty(4 << 20, np.uint8)
        addresses = itertools.count(1 << 20, 1 << 20)
        self.cuMemAlloc = lambda size: (0, next(addresses))
        self._answers = {
            "cuDeviceGetAttribute": 8,
            "cuDeviceGetName": b"Idle GPU",
            "cuDeviceTotalMem": 1 << 30,
            "cuDriverGetVersion": 99_000,
            "cuMemHostAlloc": self._pinned.ctypes.data,
        }

    def __getattr__(self, name: str) -> Any:
        if name.startswith("CU"):
            return getattr(bindings, name)
        answer = 0, self._answers.get(name, 1)
        return lambda *arguments: answer


def run() -> None:
    rows, targets = [], []
    for name, device in [("cpu", hr.device("cpu")), ("cuda, idle driver", CudaDevice(driver=Driver(_IdleDriver())))]:
        on_host = [np.zeros(THREADS, np.float32) for _ in range(3)]
        resident = _microseconds(_launcher(*map(device.array, on_host), None))
        rows.append((name, f"{resident:.1f}", f"{_microseconds(_launcher(*on_host, device)):.1f}"))
        targets.append(under(f"a launch with resident arguments on {name}", resident, MOST_MICROSECONDS, " µs"))
    title = f"A launch with three buffers and a uniform: microseconds of CPU time, best of {ROUNDS} rounds of {CALLS}"
    print_table(title, ("device", "resident", "NumPy"), rows)
    print_targets(targets)


def _launcher(left: object, right: object, out: object, device: hr.Device | None) -> Callable[[], None]:
    return lambda: scaled_sum.launch(left, right, 0.5, out, threads=THREADS, device=device)


def _microseconds(launch: Callable[[], None]) -> float:
    return 1e6 * min(timeit.repeat(launch, timer=time.process_time, number=CALLS, repeat=ROUNDS)) / CALLS
