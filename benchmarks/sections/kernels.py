"""The manual's example kernels on `cpu`, beside parallel Numba."""

import os
from functools import partial

import numba
import numpy as np

from benchmarks import numba_kernels
from benchmarks.inputs.kernel_examples import examples
from benchmarks.printing import at_least, print_targets, start_table
from benchmarks.timing import best_seconds
from benchmarks.workspace import BenchmarkError

ROUNDS = 10
CALLS = 4
SHAPES = {
    "stencil": [(4096, 4096), (4096, 4096)],
    "product": [(1024, 1024)] * 3,
    "accelerations": [(4, 16384), (3, 16384)],
    "total": [(1 << 25,)],
}


def run() -> None:
    os.environ["HEADRACE_DEVICE"] = "cpu"
    random, targets = np.random.default_rng(0), []
    print_row = start_table(
        f"Kernels of f32 beside Numba {numba.__version__}, in parallel: milliseconds, best of {ROUNDS * CALLS}",
        {"kernel": 14, "Headrace": 8, "Numba": 8, "ratio": 6, "with fastmath": 13, "its ratio": 9},
    )
    for name, shapes in SHAPES.items():
        arrays = [random.random(shape, np.float32) for shape in shapes]
        peer = partial(numba.njit, getattr(numba_kernels, name), parallel=True, error_model="numpy")
        calls = [partial(each, *arrays) for each in (getattr(examples(), name), peer(), peer(fastmath=True))]
        _check_agreement(name, [np.array(arrays[-1] if (result := call()) is None else result) for call in calls])
        # Numba's threads spin for a while after a call, so each contestant gets several calls in a row.
        ours, exact, fast = np.min([[best_seconds(call, CALLS) for call in calls] for _ in range(ROUNDS)], axis=0)
        print_row(name, 1000 * ours, 1000 * exact, f"{exact / ours:.2f}x", 1000 * fast, f"{fast / ours:.2f}x")
        targets.append(at_least(name, exact / ours, 1, "x"))
        targets.append(at_least(f"{name}, against fastmath", fast / ours, 1, "x"))
    print_targets(targets)


def _check_agreement(name: str, results: list[np.ndarray]) -> None:
    ours, *others = results
    if not all(np.allclose(ours, theirs, rtol=1e-2, atol=1e-4 * abs(ours).max()) for theirs in others):
        raise BenchmarkError(f"Headrace and Numba disagree on {name}")
