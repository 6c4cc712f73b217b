"""Times each workload on the GPU beside our own `cpu` device, at sizes up to its full one."""

import math
import time
from collections.abc import Callable

import numpy as np

import headrace as hr
from benchmarks.gpu.ops import print_bandwidth_table, print_launch_table, print_ops_table
from benchmarks.gpu.workloads import WORKLOADS, Workload
from benchmarks.printing import Target, at_least, print_targets, start_table
from benchmarks.timing import ROUNDS, best_seconds
from benchmarks.workspace import BenchmarkError
from headrace.backends.cuda.device import CudaDevice

SHARES_OF_FULL_SIZE = (64, 8, 1)
SMALLEST_SIZE = 64


def _measure(workload: Workload, size: int, gpu: CudaDevice) -> tuple[float, float | None, float]:
    """The seconds on `cpu`, on the GPU with resident inputs and results, and on the GPU with transfers."""
    prepared, cpu = workload.prepare(size), hr.device("cpu")
    on_cpu = prepared.stage(cpu)
    expected, cpu_seconds = prepared.fetch(on_cpu()), best_seconds(on_cpu)
    on_gpu = prepared.stage(gpu)
    agrees = np.array_equal(prepared.fetch(on_gpu()), expected)
    # At the full size the details would take far longer than all the timed runs.
    if prepared.details and size < workload.size:
        agrees &= np.array_equal(prepared.details(gpu), prepared.details(cpu))
    if not agrees:
        raise BenchmarkError(f"{workload.name} differs between the GPU and cpu at {size:,} {workload.unit}")
    resident = None if prepared.is_from_host else min(gpu.timed(on_gpu) for _ in range(ROUNDS))
    return cpu_seconds, resident, best_seconds(lambda: prepared.fetch(prepared.stage(gpu)()))


def _print_sizes(
    workload: Workload, gpu: CudaDevice, shrink: int, deadline: float, print_row: Callable[..., None]
) -> list[Target]:
    """A larger size is left out if it may take over a third of the time that is left."""
    sizes = sorted({max(SMALLEST_SIZE, workload.size // shrink // share) for share in SHARES_OF_FULL_SIZE})
    seconds_per_unit, targets = 0.0, []
    for size in sizes:
        amount = f"{size:,} {workload.unit}"
        if size != sizes[0] and seconds_per_unit * size > (deadline - time.monotonic()) / 3:
            print_row(workload.name, amount, "no time")
            continue
        cpu, resident, with_transfers = seconds = _measure(workload, size, gpu)
        seconds_per_unit = (ROUNDS + 1) * (cpu + (resident or 0) + with_transfers) / size
        speedup = cpu / (resident or with_transfers)
        print_row(workload.name, amount, *(1000 * each if each else "-" for each in seconds), f"{speedup:.1f}x")
        if workload.speedup_goal:
            targets = [at_least(f"{workload.name}, {amount}: over cpu", speedup, workload.speedup_goal, "x")]
    return targets


def print_tables(gpu: CudaDevice, *, shrink: int = 1, deadline: float = math.inf) -> bool:
    """Whether every workload ran and agreed with `cpu`. `shrink` divides every size, so that tests can run this too."""
    targets, has_agreed = [*print_launch_table(gpu, shrink), *print_bandwidth_table(gpu, shrink)], True
    print_row = start_table(
        f"Milliseconds, best of {ROUNDS}, on generated inputs; building CSR and orders on the host is in no column",
        {"workload": 21, "size": 19, "cpu, all cores": 14, "GPU, resident": 13, "with transfers": 14, "speedup": 7},
    )
    for workload in WORKLOADS:
        try:
            targets += _print_sizes(workload, gpu, shrink, deadline, print_row)
        except (BenchmarkError, hr.HeadraceError) as error:
            print_row(workload.name, f"FAILED: {error}")
            has_agreed = False
        gpu.release_memory()
    print_targets(targets)
    print_ops_table(gpu, shrink)
    return has_agreed
