"""What whole analyses ask of a GPU. Launches, transfers and bytes moved are its fixed costs, and need none to count."""

from collections import Counter

import numpy as np
import pytest

import headrace as hr
from benchmarks.gpu.workloads import WORKLOADS
from headrace.backends.cpu.device import CpuDevice


class CountingGpu(CpuDevice):
    """Takes a GPU's routes on this CPU. Like a GPU, it shares no memory with the host."""

    is_gpu = True
    max_array_bytes = 1 << 28

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def array(self, values, *, copy=True):
        self.counts.update(transfers=1, kilobytes=np.asarray(values).nbytes / 1000)
        return super().array(values)

    def read(self, array, out):
        self.counts.update(transfers=1, kilobytes=out.nbytes / 1000)
        super().read(array, out)

    def launch(self, program, arguments, threads):
        self.counts.update(launches=1)
        super().launch(program, arguments, threads)


@pytest.mark.parametrize(
    ("name", "size", "launches", "transfers", "kilobytes"),
    [
        ("merge_call_edges", 1 << 10, 1, 4, 17),
        ("borrow solve", 2000, 8, 24, 4500),
        ("64-source reach", 1 << 14, 10, 15, 800),
        ("closure rules", 1 << 9, 300, 80, 250),
        ("dominators", 2000, 1, 8, 4500),
        ("SSA", 1000, 15, 60, 14_000),
    ],
)
def test_an_analysis_keeps_within_its_traffic(monkeypatch, name, size, launches, transfers, kilobytes):
    gpu, numpy = CountingGpu(), hr.Array.numpy
    monkeypatch.setattr(hr.Array, "numpy", lambda self, copy=True: numpy(self, copy=copy or self.device is gpu))
    (prepared,) = (each.prepare(size) for each in WORKLOADS if each.name == name)
    prepared.fetch(prepared.stage(gpu)())
    assert Counter(launches=1) <= gpu.counts <= Counter(launches=launches, transfers=transfers, kilobytes=kilobytes)
