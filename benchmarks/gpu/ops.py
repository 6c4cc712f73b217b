"""The cost of a launch, the bandwidth of the bitset ops, and the standard ops beside CuPy where that is installed."""

import importlib
import importlib.util
import timeit
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

import headrace as hr
from benchmarks.array_ops import CONTESTS, check_agreement, inputs
from benchmarks.inputs.synthetic import random_words
from benchmarks.printing import Target, at_least, start_table, under
from benchmarks.timing import ROUNDS
from headrace import ops
from headrace.analysis import merge_call_edges
from headrace.backends.cuda.device import CudaDevice

ELEMENTS, BITSET_WORDS = 1 << 26, 1 << 28
CALLS_IN_A_ROW = 10
LAUNCHES = 500
LAUNCH_GOAL, BANDWIDTH_GOAL = 20, 80


@hr.kernel
def _shift(values: hr.In[hr.u32], amount: hr.u32, out: hr.Out[hr.u32]) -> None:
    """One invocation adds to one value."""
    out[hr.global_id()] = values[hr.global_id()] + amount


def print_launch_table(gpu: CudaDevice, shrink: int) -> list[Target]:
    values, out, count = gpu.zeros(1), gpu.zeros(1), max(LAUNCHES // shrink, 1)
    print_row = start_table(f"Microseconds on the host, over {count} calls, best of {ROUNDS}", {"call": 31, "each": 8})

    def timed(name: str, call: Callable[[], object]) -> float:
        call()
        microseconds = 1e6 * min(timeit.repeat(call, gpu.synchronize, number=count, repeat=ROUNDS)) / count
        print_row(name, microseconds)
        return microseconds

    launch = partial(_shift.launch, values, 1, out, threads=1)
    cost = timed("launch with three arguments", launch)
    timed("the same, and a word read back", lambda: (launch(), out.numpy()))
    timed("ops.add", lambda: ops.add(values, values))
    return [under("a repeated launch", cost, LAUNCH_GOAL, " µs")]


def print_bandwidth_table(gpu: CudaDevice, shrink: int) -> list[Target]:
    count = BITSET_WORDS // shrink
    (a, b, c), out = map(gpu.array, [random_words(count)] * 3), gpu.empty(count)
    print_row = start_table(
        f"Bytes read and written, on {count:,} resident words: {CALLS_IN_A_ROW} calls in a row, best of {ROUNDS}",
        {"op": 16, "GB/s": 9, "of a copy": 9},
    )

    def bandwidth(arrays: int, call: Callable[[], object]) -> float:
        call()
        seconds = min(gpu.timed(lambda: [call() for _ in range(CALLS_IN_A_ROW)]) for _ in range(ROUNDS))
        return CALLS_IN_A_ROW * arrays * out.nbytes / seconds / 1e9

    copy, targets = bandwidth(2, lambda: gpu.copy(a, out)), []
    print_row("copy", round(copy), "-")
    for name, arrays, call in [
        ("bitset_and", 3, lambda: ops.bitset_and(a, b, out=out)),
        ("merge_call_edges", 4, lambda: merge_call_edges(a, b, c, 32 * count, out=out)),
        ("bitset_popcount", 1, lambda: ops.bitset_popcount(a)),
        ("bitset_subset", 2, lambda: ops.bitset_subset(a, b)),
    ]:
        reached = bandwidth(arrays, call)
        print_row(name, round(reached), f"{reached / copy:.0%}")
        targets.append(at_least(f"{name}: share of copy bandwidth", 100 * reached / copy, BANDWIDTH_GOAL, "%"))
    return targets


def _on_host(result: Any) -> Any:
    return result.numpy() if isinstance(result, hr.Array) else result.get() if hasattr(result, "get") else result


def print_ops_table(gpu: CudaDevice, shrink: int) -> None:
    # Without CuPy, NumPy still checks the results.
    peer = importlib.import_module("cupy") if importlib.util.find_spec("cupy") else np
    count = ELEMENTS // shrink
    given = vars(inputs(count))
    own, theirs = (
        SimpleNamespace(**{name: place(given[name]) for name in given}) for place in (gpu.array, peer.asarray)
    )
    print_row = start_table(
        f"Ops on {count:,} resident elements: milliseconds, best of {ROUNDS}",
        {"op": 26, "Headrace": 8, "CuPy": 13, "speedup": 7},
    )
    for contest in CONTESTS:
        calls = partial(contest.ours, own), partial(contest.theirs, peer, theirs)
        check_agreement(contest, *(call() for call in calls), _on_host)
        # Both launch on the default stream, so the same events time them.
        ours, *others = (min(gpu.timed(call) for _ in range(ROUNDS)) for call in calls[: 1 + (peer is not np)])
        beside = (1000 * others[0], f"{others[0] / ours:.2f}x") if others else ("not installed", "-")
        print_row(contest.name, 1000 * ours, *beside)
