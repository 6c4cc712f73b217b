"""Wall time of a call, and wall time and peak memory of a whole process."""

import json
import resource
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path

from benchmarks.workspace import BenchmarkError, run_tool

ROUNDS = 3


@dataclass(frozen=True)
class Process:
    seconds: float
    peak_megabytes: int
    output: str


def measure(*command: str | Path, variables: dict[str, str] | None = None, statuses: Container[int] = (0,)) -> Process:
    """Runs a command that must print something and exit with one of `statuses`."""
    # Linux counts a parent's peak memory towards its child's, so a small, new process does the launching.
    result = json.loads(run_tool(sys.executable, "-m", "benchmarks.timing", *command, variables=variables))
    status, complaints = result.pop("status"), result.pop("complaints")
    if status not in statuses or not result["output"]:
        raise BenchmarkError(f"{' '.join(map(str, command))} exited {status}:\n{complaints or result['output'][:2000]}")
    return Process(**result)


def best_seconds(work: Callable[[], object], rounds: int = ROUNDS) -> float:
    """Of a call in this process."""
    return min(timeit.repeat(work, number=1, repeat=rounds))


def _launch(command: list[str]) -> dict[str, object]:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    peak_bytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "seconds": seconds,
        "peak_megabytes": round(peak_bytes / 1e6),
        "output": done.stdout,
        "status": done.returncode,
        "complaints": done.stderr[-2000:],
    }


if __name__ == "__main__":
    print(json.dumps(_launch(sys.argv[1:])))
