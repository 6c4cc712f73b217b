"""Holds devices, the optimiser and JSON to `reference` on random programs; prints the seed and IR of each failure."""

import argparse
import multiprocessing
import os
import sys
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import pytest

import headrace as hr
from headrace import ir
from tests.fuzz import generate
from tests.fuzz.devices import check, opened

_DEVICES = ("cpu", "webgpu", "emulated-cuda", "cuda")
# Devices never unload code.
_PROGRAMS_PER_PROCESS = 250

_worker = threading.local()


def _check_apart(seed, names):
    """Each thread has a process to itself, so that a crash has one seed to blame."""
    if not getattr(_worker, "process", None):
        context = multiprocessing.get_context("spawn")
        _worker.process = ProcessPoolExecutor(1, context, max_tasks_per_child=_PROGRAMS_PER_PROCESS)
    try:
        return _worker.process.submit(check, seed, names).result()
    except BrokenProcessPool:
        _worker.process = None
        return {" or ".join(names): ["the process crashed"]}


def _is_available(name):
    try:
        return bool(opened(name, "fresh"))
    except (hr.DeviceError, pytest.skip.Exception, pytest.fail.Exception) as error:
        print(f"{name} is unavailable: {error}")
        return False


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("--count", type=int, default=10_000, help="how many programs (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="the first program's; the rest count up from it")
    parser.add_argument("--devices", nargs="+", help=f"default: those available among {', '.join(_DEVICES)}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="default: one per core")
    options = parser.parse_args()
    names = list(filter(_is_available, options.devices or _DEVICES))
    if options.devices and names != options.devices:
        return 2

    seeds, passed, failed = range(options.seed, options.seed + options.count), Counter(), []
    with ThreadPoolExecutor(options.jobs) as pool:
        for done, results in enumerate(pool.map(lambda seed: _check_apart(seed, names), seeds), 1):
            passed.update(name for name, faults in results.items() if not faults)
            if lines := [f"{name}: {fault}" for name, faults in results.items() for fault in faults]:
                case = generate(seeds[done - 1])
                failed.append(case.seed)
                print(ir.format_program(case.program), f"seed {case.seed}, {case.threads} threads", *lines, sep="\n")
            if done % 100 == 0 or done == len(seeds):
                tally = ", ".join(f"{passed[name]:,} on {name}" for name in names)
                print(f"{done:,} programs; passed {tally}; failed seeds: {failed or 'none'}", flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
