"""The standard ops on `cpu`, beside NumPy."""

import os
from functools import partial

import numpy as np

from benchmarks.array_ops import CONTESTS, ELEMENTS, check_agreement, inputs
from benchmarks.printing import at_least, print_table, print_targets
from benchmarks.timing import best_seconds

ROUNDS = 40


def run() -> None:
    os.environ["HEADRACE_DEVICE"] = "cpu"
    given, rows, targets = inputs(ELEMENTS), [], []
    for contest in CONTESTS:
        calls = partial(contest.ours, given), partial(contest.theirs, np, given)
        check_agreement(contest, *(call() for call in calls))
        rounds = [[best_seconds(call, 1) for call in calls] for _ in range(3 if "sort" in contest.name else ROUNDS)]
        ours, theirs = np.min(rounds, axis=0).tolist()
        rows.append((contest.name, 1000 * theirs, 1000 * ours, f"{theirs / ours:.2f}x"))
        if contest.has_target:
            targets.append(at_least(contest.name, theirs / ours, 1, "x"))
    title = (
        f"{ELEMENTS:,} random elements, NumPy arrays in and a new one out: milliseconds, best of {ROUNDS} (sorts: 3)"
    )
    print_table(title, ("op", f"NumPy {np.__version__}", "Headrace", "speedup"), rows)
    print_targets(targets)
