"""Times each workload on the GPU beside our own `cpu` device, at sizes up to its full one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import headrace as hr
from benchmarks.gpu.ops import print_ops_table
from benchmarks.gpu.workloads import MERGE, WORKLOADS, Workload
from benchmarks.printing import at_least, print_table, print_targets
from benchmarks.timing import ROUNDS, best_seconds
from benchmarks.workspace import BenchmarkError
from headrace.backends.cuda.device import CudaDevice

SIZES_PER_WORKLOAD = 6
SMALLEST_SIZE = 64
BANDWIDTH_GOAL = 80


@dataclass(frozen=True)
class Times:
    size: int
    cpu: float
    resident: float
    with_transfers: float


def _measure(workload: Workload, size: int, gpu: CudaDevice) -> Times:
    prepared = workload.prepare(size)
    on_cpu = prepared.stage(hr.device("cpu"))
    expected, cpu_seconds = prepared.fetch(on_cpu()), best_seconds(on_cpu)
    on_gpu = prepared.stage(gpu)
    if not np.array_equal(prepared.fetch(on_gpu()), expected):
        raise BenchmarkError(f"{workload.name} differs between the GPU and cpu at {size:,} {workload.unit}")
    resident = event_seconds(gpu, on_gpu)
    return Times(size, cpu_seconds, resident, best_seconds(lambda: prepared.fetch(prepared.stage(gpu)())))


def event_seconds(gpu: CudaDevice, work: Callable[[], object]) -> float:
    return min(gpu.timed(work) for _ in range(ROUNDS))


def _wins_from(series: list[Times], gpu_seconds: Callable[[Times], float]) -> object:
    """The smallest size tried from which the GPU is always ahead."""
    lost = max((times.size for times in series if gpu_seconds(times) >= times.cpu), default=0)
    return min((times.size for times in series if times.size > lost), default="never")


def _share_of_copy_bandwidth(gpu: CudaDevice, merge: Times) -> float:
    """A merge moves four words for each that it writes, and a copy two."""
    source, target = gpu.zeros(2 * merge.size), gpu.empty(2 * merge.size)
    return 100 * event_seconds(gpu, lambda: gpu.copy(source, target)) / merge.resident


def print_tables(gpu: CudaDevice, *, shrink: int = 1) -> None:
    """`shrink` divides every size, so that the tests can run this too."""
    rows, crossovers, targets = [], [], []
    for workload in WORKLOADS:
        sizes = {max(SMALLEST_SIZE, workload.size // shrink // 4**step) for step in range(SIZES_PER_WORKLOAD)}
        series = [_measure(workload, size, gpu) for size in sorted(sizes)]
        for times in series:
            milliseconds = (1000 * each for each in (times.cpu, times.resident, times.with_transfers))
            rows.append(
                (workload.name, f"{times.size:,} {workload.unit}", *milliseconds, f"{times.cpu / times.resident:.1f}x")
            )
        wins = _wins_from(series, lambda times: times.resident), _wins_from(series, lambda times: times.with_transfers)
        crossovers.append((workload.name, workload.unit, *wins))
        if workload is MERGE:
            share = _share_of_copy_bandwidth(gpu, series[-1])
            targets.append(at_least(f"{workload.name}: share of copy bandwidth", share, BANDWIDTH_GOAL, "%"))
        if workload.speedup_goal:
            speedup = series[-1].cpu / series[-1].resident
            targets.append(at_least(f"{workload.name}: over cpu", speedup, workload.speedup_goal, "x"))
    title = f"Milliseconds, best of {ROUNDS}, on generated inputs; building CSR and orders on the host is in no column"
    print_table(title, ("workload", "size", "cpu, all cores", "GPU, resident", "GPU, with transfers", "speedup"), rows)
    print_table("The size from which the GPU wins", ("workload", "unit", "resident", "with transfers"), crossovers)
    print_ops_table(gpu, shrink)
    print_targets(targets)
