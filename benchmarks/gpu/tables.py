"""Times each workload on the GPU beside our own `cpu` device, at sizes up to its full one."""

import numpy as np

import headrace as hr
from benchmarks.gpu.ops import print_bandwidth_table, print_launch_table, print_ops_table
from benchmarks.gpu.workloads import WORKLOADS, Workload
from benchmarks.printing import at_least, print_targets, start_table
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


def print_tables(gpu: CudaDevice, *, shrink: int = 1) -> None:
    """`shrink` divides every size, so that the tests can run this too."""
    targets = [*print_launch_table(gpu, shrink), *print_bandwidth_table(gpu, shrink)]
    print_row = start_table(
        f"Milliseconds, best of {ROUNDS}, on generated inputs; building CSR and orders on the host is in no column",
        {"workload": 21, "size": 19, "cpu, all cores": 14, "GPU, resident": 13, "with transfers": 14, "speedup": 7},
    )
    for workload in WORKLOADS:
        for size in sorted({max(SMALLEST_SIZE, workload.size // shrink // share) for share in SHARES_OF_FULL_SIZE}):
            cpu, resident, with_transfers = seconds = _measure(workload, size, gpu)
            speedup = cpu / (resident or with_transfers)
            milliseconds = (1000 * each if each else "-" for each in seconds)
            print_row(workload.name, f"{size:,} {workload.unit}", *milliseconds, f"{speedup:.1f}x")
        if workload.speedup_goal:
            targets.append(at_least(f"{workload.name}: over cpu", speedup, workload.speedup_goal, "x"))
        gpu.release_memory()
    print_ops_table(gpu, shrink)
    print_targets(targets)
