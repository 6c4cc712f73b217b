"""The standard ops on the GPU, beside CuPy where that is installed."""

import importlib
import importlib.util
from functools import partial
from typing import Any

import numpy as np

import headrace as hr
from benchmarks.array_ops import CONTESTS, ELEMENTS, check_agreement, inputs
from benchmarks.printing import print_table
from benchmarks.timing import ROUNDS
from headrace.backends.cuda.device import CudaDevice


def _on_host(result: Any) -> Any:
    return result.numpy() if isinstance(result, hr.Array) else result.get() if hasattr(result, "get") else result


def print_ops_table(gpu: CudaDevice, shrink: int) -> None:
    # Without CuPy, NumPy still checks the results.
    peer = importlib.import_module("cupy") if importlib.util.find_spec("cupy") else np
    count = ELEMENTS // shrink
    own, theirs, rows = inputs(count, gpu.array), inputs(count, peer.asarray), []
    for contest in CONTESTS:
        calls = partial(contest.ours, own), partial(contest.theirs, peer, theirs)
        check_agreement(contest, *(call() for call in calls), _on_host)
        # Both launch on the default stream, so the same events time them.
        ours, *others = (min(gpu.timed(call) for _ in range(ROUNDS)) for call in calls[: 1 + (peer is not np)])
        beside = (1000 * others[0], f"{others[0] / ours:.2f}x") if others else ("not installed", "-")
        rows.append((contest.name, 1000 * ours, *beside))
    print_table(
        f"Ops on {count:,} resident elements: milliseconds, best of {ROUNDS}",
        ("op", "Headrace", "CuPy", "speedup"),
        rows,
    )
