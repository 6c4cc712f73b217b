"""Headrace's commands, each run as a whole process. Only `run_warm` finds more than kernels in the cache."""

import functools
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import ROUNDS, Process, measure
from benchmarks.workspace import WORKSPACE

WARM_CACHE = WORKSPACE / "cache"


def run_command(*arguments: str | Path, statuses: tuple[int, ...] = (0,)) -> Process:
    """The least time and the most memory of several runs, with the JSON that the fastest one printed."""
    with TemporaryDirectory() as kernels:
        # This run compiles the kernels.
        run_once(Path(kernels), *arguments, statuses=statuses)
        runs = [run_once(Path(kernels), *arguments, statuses=statuses) for _ in range(ROUNDS)]
    fastest = min(runs, key=lambda run: run.seconds)
    return Process(fastest.seconds, max(run.peak_megabytes for run in runs), fastest.output)


@functools.cache
def run_call_graph(bitcode: Path) -> Process:
    """With default options. The sections that judge it share these runs."""
    return run_command("callgraph", bitcode)


def run_once(kernels: Path, *arguments: str | Path, statuses: tuple[int, ...] = (0,)) -> Process:
    """One run that finds the compiled kernels of that folder in its cache, and adds its own to them."""
    command = (sys.executable, "-m", "headrace", *arguments, "--format", "json")
    with TemporaryDirectory() as cache:
        shutil.copytree(kernels, Path(cache) / "kernels")
        # Python keeps its bytecode, as it does after installing a wheel.
        process = measure(
            *command, variables={"HEADRACE_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}, statuses=statuses
        )
        shutil.copytree(Path(cache) / "kernels", kernels, dirs_exist_ok=True)
    return process


def run_warm(*arguments: str | Path, statuses: tuple[int, ...] = (0,)) -> Process:
    """One run with a cache that lasts, so what an earlier run compiled, of kernels and of the input, is there."""
    variables = {"HEADRACE_CACHE_DIR": str(WARM_CACHE), "PYTHONDONTWRITEBYTECODE": ""}
    command = (sys.executable, "-m", "headrace", *arguments, "--format", "json")
    return measure(*command, variables=variables, statuses=statuses)
