"""The package's own kernels neither race nor leave their buffers. A new kernel needs a workload that launches it."""

import gc
import itertools
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import headrace as hr
from headrace import analysis, ops
from headrace.analysis import loan_conflicts, merge_call_edges
from headrace.analysis.flow.lattice_sweeps import sweeps
from headrace.backends.reference.memory import Memory
from headrace.checks.slices.distances import line_distances
from headrace.graphs import Graph, GraphBatch, reach, reachability
from headrace.graphs.graph import Direction
from headrace.graphs.solver import Meet, Problem
from headrace.lang.generic import NUMBERS
from headrace.llvm.bitcode import read_unit
from headrace.ops import radix
from headrace.ops.arrays import NONE
from headrace.ops.call import Call
from headrace.ops.cheapest import cheapest_paths
from headrace.ops.declaration import ArrayOp
from headrace.ops.relations import group
from headrace.rust.example import check_example
from tests.analysis import test_points_to
from tests.analysis.flow import interval_oracle, test_custom, test_dataflow, test_intervals, test_ssa
from tests.analysis.flow.control_oracle import Sample
from tests.analysis.paths import test_flows
from tests.analysis.test_conflicts import random_function
from tests.graphs.samples import random_edges
from tests.graphs.test_solver import Problems, check_long_columns
from tests.llvm.bitcode_samples import SMALL_IR
from tests.memory import test_reached_states
from tests.ops.test_conformance import STANDARD
from tests.package_kernels import package_kernels
from tests.relations import random_programs, test_engine, test_fact_files
from tests.rust.test_against_oracle import check_oracles, random_oracles

WORKLOADS = []


def workload(function):
    """Registers a function of a device and a random generator."""
    WORKLOADS.append(function)
    return function


@workload
def reach_in_a_batch(device, rng):
    counts = [0, 1, 30, 12]
    batch = GraphBatch(Graph.from_edges(count, random_edges(rng, count)) for count in counts)
    reach(batch, [rng.integers(0, count, 40) if count else [] for count in counts], device=device)


@workload
def reach_by_frontier(device, rng):
    edges = [*random_edges(rng, 100), *((0, leaf) for leaf in range(100)), *itertools.pairwise(range(99, 150))]
    graph = Graph.from_edges(150, edges, kinds=rng.integers(1, 4, len(edges)))
    with mock.patch.object(reachability, "_LARGE_GRAPH_EDGES", 1):
        reach(graph, range(40), device=device)
        reach(graph, [149, 3], backward=True, allowed_kinds=1, device=device)


@workload
def gen_and_kill(device, rng):
    given = Problems(1)
    problem = given.graphs, given.bit_starts, given.relation(given.gen), given.relation(given.kill)
    for direction, meet, budget in itertools.product(Direction, Meet, (10, 1 << 20)):
        Problem(*problem, direction, meet).leaving(device, budget)
    check_long_columns(Direction.FORWARD, device)


@workload
def control_flow(device, rng):
    sample = Sample(0, count=10)
    analysis.natural_loops(sample.batch, sample.entries, device=device)
    analysis.dominance_frontiers(sample.batch, sample.entries, device=device)
    analysis.control_dependence(sample.batch, device=device)


@workload
def data_flow(device, rng):
    # Kernels that were made for other tests' funcs would count as never launched.
    sweeps.cache_clear()
    gc.collect()
    for budget in (20, None):
        test_dataflow.check(0, device=device, shard_words=budget)
        test_custom.check_cheapest_paths(0, backward=budget is None, device=device, shard_words=budget)


@workload
def conflicts(device, rng):
    functions = [random_function(rng) for _ in range(10)]
    for budget in (20, 1 << 20):
        loan_conflicts(functions, shard_words=budget, device=device)


@workload
def call_edges(device, rng):
    direct, indirect, points_to = map(device.array, rng.integers(0, 64, (3, 3), np.uint32))
    merge_call_edges(direct, indirect, points_to, 70)
    merge_call_edges(direct, indirect, points_to, 70, out=direct)


@workload
def points_to(device, rng):
    for seed in range(6):
        test_points_to.check(test_points_to.random_problem(seed, scale=2), device)
    test_points_to.check(test_points_to.growing_chain(200), device)
    test_points_to.check(test_points_to.many_fields(70, 4, 3), device)
    test_points_to.check(test_points_to.late_chain(8, 4), device)
    for seed in range(3):
        test_points_to.check(test_points_to.bounded_problem(seed), device)
    with mock.patch("headrace.analysis.pointers.solver._NARROW_IN_A_ROW", 0):
        test_points_to.check(test_points_to.late_chain(8, 4), device)


@workload
def pointer_states(device, rng):
    test_reached_states.check(0)


@workload
def ssa_form(device, rng):
    test_ssa.Programs(0).check(device)


@workload
def intervals(device, rng):
    for seed in range(3):
        test_intervals.check(interval_oracle.Programs(seed), device, shard_words=150)


@workload
def realizable_paths(device, rng):
    for seed in range(6):
        test_flows.check_random(seed, device, source_count=40)


@workload
def cheapest_routes(device, rng):
    source, target, weights = rng.integers(20, size=(3, 60), dtype=np.uint32)
    cheapest_paths(group(20, source), target, weights, source[:3].copy(), weights[:3].copy())


@workload
def borrow_check(device, rng):
    check_example(device=device)
    for oracles in (random_oracles(0, "mixed", 20), random_oracles(0, "mixed", 2, scale=12)):
        with tempfile.TemporaryDirectory() as folder:
            check_oracles(oracles, Path(folder), device)


@workload
def slice_distances(device, rng):
    graph = mock.Mock(node_count=20, tables=[rng.integers(0, 20, (2, 50), dtype=np.uint32)])
    line_of = np.append(rng.integers(0, 6, 12), np.full(8, NONE)).astype(np.uint32)
    line_distances(graph, np.ones(20, np.bool_), line_of, line_of[:2].copy(), 6)


@workload
def bitcode(device, rng):
    read_unit("small.ll", SMALL_IR.encode())


@workload
def rules(device, rng):
    test_engine.check_cramped(0, device)
    with test_engine.cramped():
        random_programs.check(100, device)


@workload
def fact_files(device, rng):
    with tempfile.TemporaryDirectory() as folder:
        test_fact_files.check_small_chunks(Path(folder), rng)


@workload
def standard_ops(device, rng):
    array_ops = [op.id for op in STANDARD if isinstance(op, ArrayOp)]
    assert [failure for each in ops.check(array_ops, device=device) for failure in each.failures] == []


@workload
def sorts_by_buckets(device, rng):
    if device.is_gpu:
        return
    keys = rng.integers(0, 32, 40) << 12 | rng.integers(0, 4, 40)
    with mock.patch.multiple(radix, _FEW_ROWS=1, _MANY_ROWS=1):
        for dtype in (np.uint32, np.int32, np.uint64):
            ops.sort_by_key(keys.astype(dtype), keys, device=device)
        ops.sort(keys.astype(np.uint32).view(np.float32), device=device)


@workload
def resident_arguments(device, rng):
    for kind in NUMBERS:
        Call(device).input(device.array(np.arange(3, dtype=np.uint8)), "`values`", [kind])
    Call(device).indices(device.array(np.arange(3, dtype=np.uint32)), 3, "`indices`")


def test_every_kernel_of_the_package_runs_clean(monkeypatch):
    device, launched = hr.device("reference").checking_bounds(), set()
    checked_launch = device.launch

    def launch(program, arguments, threads):
        checked_launch(program, arguments, threads)
        launched.add(id(program.program))

    def memory(self, name, *others):
        checked_memory(self, name, *others)
        # Going past the capacity is how a `Vector` asks for more.
        self._checks_bounds &= not name.endswith(".items")

    checked_memory = Memory.__init__
    monkeypatch.setattr(Memory, "__init__", memory)
    device.launch = launch
    # Some kernels only ever run on `cpu`, whose arrays are NumPy's too.
    monkeypatch.setattr(hr.device("cpu"), "launch", launch)
    for is_gpu, run in itertools.product((False, True), WORKLOADS):
        device.is_gpu = is_gpu
        run(device, np.random.default_rng(0))
    assert [name for name, kernel in package_kernels().items() if id(kernel.program) not in launched] == []
