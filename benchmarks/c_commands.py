"""Headrace's commands on C programs, each run as a whole process with nothing cached but kernels."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import ROUNDS, Process, measure


def run_command(*arguments: str | Path, statuses: tuple[int, ...] = (0,)) -> Process:
    """The least time and the most memory of several runs, with the JSON that the last one printed."""
    command = (sys.executable, "-m", "headrace", *arguments, "--format", "json")
    with TemporaryDirectory() as scratch:
        first_cache = Path(scratch) / "first"
        # This run compiles the kernels, and Python's bytecode as installing a wheel would.
        variables = {"HEADRACE_CACHE_DIR": str(first_cache), "PYTHONDONTWRITEBYTECODE": ""}
        measure(*command, variables=variables, statuses=statuses)
        runs = []
        for number in range(ROUNDS):
            cache = Path(scratch) / str(number)
            shutil.copytree(first_cache / "kernels", cache / "kernels")
            runs.append(measure(*command, variables={"HEADRACE_CACHE_DIR": str(cache)}, statuses=statuses))
    return Process(min(run.seconds for run in runs), max(run.peak_megabytes for run in runs), runs[-1].output)
