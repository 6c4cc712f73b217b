"""Where the time of solving a C program's call graph goes, by the kernels that each device is given."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import headrace as hr
from headrace import c
from headrace.backends.cpu.device import CpuDevice
from headrace.backends.cpu.native import NativeKernel
from headrace.backends.device import Argument


class SolveTime(NamedTuple):
    """Seconds. What the three kinds of launch leave of the total is NumPy and Python."""

    total: float
    parallel: float
    """On the chosen device, with more than one invocation."""
    single: float
    """On the chosen device, as one invocation. Some kernels are launched so on a CPU, and more widely on a GPU."""
    pinned: float
    """On `cpu`, whichever device was chosen."""

    @property
    def on_device(self) -> float:
        """What a GPU would run."""
        return self.parallel + self.single


def solve_time(bitcode: Path) -> SolveTime:
    # A second instance stands for the GPU, since a kernel that asks for `cpu` by name gets the usual one.
    chosen, usual, run = CpuDevice(), hr.device("cpu"), CpuDevice.run
    seconds = {"parallel": 0.0, "single": 0.0, "pinned": 0.0}

    def timed_run(device: CpuDevice, code: NativeKernel, arguments: Sequence[Argument], threads: int) -> None:
        start = time.perf_counter()
        run(device, code, arguments, threads)
        kind = "pinned" if device is usual else "parallel" if threads > 1 else "single"
        seconds[kind] += time.perf_counter() - start

    # This run loads the kernels.
    c.load(bitcode, device=chosen).call_graph()
    program = c.load(bitcode, device=chosen)
    with patch.object(CpuDevice, "run", timed_run):
        program.call_graph()
    return SolveTime(program.seconds["solve"], **seconds)
