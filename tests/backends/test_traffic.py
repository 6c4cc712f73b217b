"""What whole analyses ask of a GPU. Launches, transfers and bytes moved are its fixed costs, and need none to count."""

from collections import Counter

import numpy as np
import pytest

import headrace as hr
from benchmarks.gpu.workloads import WORKLOADS
from headrace.backends.cpu.device import CpuDevice
from headrace.c.example import load_example
from headrace.graphs import placement
from headrace.graphs.placement import LEAST_GAIN, device_for_round
from tests.rust.test_against_oracle import check_oracles, random_oracles

CALLERS = """
    .decl leads_to(site: number, callee: number) .output leads_to
    leads_to(i, f) :- call_target(i, f).
    leads_to(i, g) :- leads_to(i, f), instruction(j, f, _, _, _), call_target(j, g).
"""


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
        self.counts.update(transfers=1, waits=1, kilobytes=out.nbytes / 1000)
        super().read(array, out)

    def launch(self, program, arguments, threads):
        self.counts.update(launches=1)
        super().launch(program, arguments, threads)

    def assert_within(self, launches, transfers, waits, kilobytes):
        """A wait is a transfer to the host, which must let the queue run empty."""
        most = Counter(launches=launches, transfers=transfers, waits=waits, kilobytes=kilobytes)
        assert Counter(launches=min(launches, 1)) <= self.counts <= most


@pytest.fixture
def gpu(monkeypatch):
    gpu, numpy = CountingGpu(), hr.Array.numpy
    monkeypatch.setattr(hr.Array, "numpy", lambda self, copy=True: numpy(self, copy=copy or self.device is gpu))
    monkeypatch.setattr(placement, "LEAST_GAIN", LEAST_GAIN)
    return gpu


@pytest.mark.parametrize(
    ("name", "size", "most"),
    [
        ("merge_call_edges", 1 << 10, (1, 4, 1, 17)),
        ("borrow solve", 2000, (8, 24, 4, 4500)),
        ("64-source reach", 1 << 14, (10, 15, 8, 800)),
        ("closure rules", 1 << 9, (300, 80, 50, 250)),
        ("same-generation rules", 1 << 11, (1500, 130, 100, 350)),
        ("live variables", 1000, (5, 19, 2, 4000)),
        ("dominators", 2000, (1, 8, 1, 4500)),
        ("SSA", 1000, (15, 60, 8, 14_000)),
        ("realisable flows", 1 << 13, (0, 0, 0, 0)),
        ("flows, all rounds", 1 << 13, (3, 16, 1, 200)),
        ("points-to", 1 << 13, (0, 0, 0, 0)),
        ("points-to, all waves", 1 << 13, (20, 45, 20, 280)),
    ],
)
def test_an_analysis_keeps_within_its_traffic(gpu, name, size, most):
    (prepared,) = (each.prepare(size) for each in WORKLOADS if each.name == name)
    prepared.fetch(prepared.stage(gpu)())
    gpu.assert_within(*most)


@pytest.mark.parametrize(
    ("question", "most"),
    [
        pytest.param(lambda program: program.call_graph(), (13, 60, 10, 3), id="call graph"),
        pytest.param(lambda program: program.slice("admin.c", 15), (36, 180, 33, 13), id="slice"),
        pytest.param(lambda program: program.taint(), (46, 230, 42, 14), id="taint"),
        pytest.param(lambda program: program.query(CALLERS), (50, 80, 18, 32), id="query"),
    ],
)
def test_a_question_about_a_c_program_keeps_within_its_traffic(gpu, question, most):
    assert question(load_example(device=gpu))
    gpu.assert_within(*most)


def test_the_levels_of_a_deep_graph_take_many_rounds_for_each_wait(gpu):
    nodes = np.arange(1000, dtype=np.uint32)
    starts = np.minimum(np.arange(1001), 999).astype(np.uint32)
    assert hr.ops.bfs_levels(starts, nodes[1:], [0], device=gpu).tolist() == nodes.tolist()
    assert gpu.counts["waits"] < 60


def test_the_borrow_check_keeps_within_its_traffic(gpu, tmp_path):
    assert check_oracles(random_oracles(0, "rustc", 30), tmp_path, gpu).findings
    gpu.assert_within(35, 125, 9, 46)


@pytest.mark.parametrize(
    ("core_seconds", "calls", "words_moved", "stays"),
    [(0.1, 50, 1 << 20, True), (0.001, 50, 0, False), (0.1, 5000, 0, False), (0.1, 1, 1 << 28, False)],
)
def test_a_round_goes_to_a_gpu_only_if_it_outweighs_its_trip(gpu, core_seconds, calls, words_moved, stays):
    work, reference = {"core_seconds": core_seconds, "calls": calls, "words_moved": words_moved}, hr.device("reference")
    assert device_for_round(gpu, **work) is (gpu if stays else hr.device("cpu"))
    assert device_for_round(reference, **work) is reference
