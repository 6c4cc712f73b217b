"""What the GPU is timed on. Each workload is built once per size, and run alike on the GPU and on `cpu`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import isqrt, prod
from typing import Any
from unittest import mock

import numpy as np

import headrace as hr
from benchmarks.inputs.kernel_examples import examples
from benchmarks.inputs.synthetic import (
    control_flow,
    crate_like_loans,
    layered_calls,
    pointer_constraints,
    random_words,
    rmat_edges,
)
from benchmarks.inputs.synthetic_facts import borrow_facts, call_edges, control_flow_edges, pointer_assignments
from benchmarks.rule_files import Relations, rule_file, with_outputs
from headrace import relations
from headrace.analysis import Accesses, dominators, live_variables, merge_call_edges, static_single_assignment
from headrace.analysis.conflicts import ConflictProblem
from headrace.analysis.paths.flows import realizable_flows
from headrace.analysis.pointers.solver import solve
from headrace.graphs import placement
from headrace.graphs.graph import Direction, GraphBatch, PackedGraphs, packed
from headrace.ops.arrays import starts_of
from headrace.ops.call import Call
from headrace.ops.graph import frontier_reach
from headrace.ops.relations import distinct
from headrace.relations.engine import evaluate
from headrace.relations.reading import parse_rules
from headrace.relations.rows import input_tuples


@dataclass(frozen=True)
class Prepared:
    stage: Callable[[hr.Device], Callable[[], Any]]
    """Copies the inputs to a device, and returns the work on them."""
    fetch: Callable[[Any], np.ndarray] = hr.Array.numpy
    """Copies the work's result back."""
    is_from_host: bool = False
    """Whether the work takes and gives NumPy arrays, so that it always includes transfers."""
    details: Callable[[hr.Device], np.ndarray] | None = None
    """More to compare than the timed work gives."""


@dataclass(frozen=True)
class Workload:
    name: str
    unit: str
    size: int
    prepare: Callable[[int], Prepared]
    speedup_goal: float | None = None


def _merge(words: int) -> Prepared:
    inputs = [random_words(words, seed) for seed in range(3)]

    def stage(device: hr.Device) -> Callable[[], Any]:
        resident, out = [device.array(each, copy=False) for each in inputs], device.empty(words)
        return lambda: merge_call_edges(*resident, 32 * words, out=out)

    return Prepared(stage)


def _borrow_solve(functions: int) -> Prepared:
    loans = crate_like_loans(functions)
    problem = ConflictProblem(loans)

    def stage(device: hr.Device) -> Callable[[], Any]:
        loans.cfgs.release()
        shards = list(problem.shards(device, None))
        return lambda: [shard.solve() for shard in shards]

    return Prepared(stage, lambda solved: distinct(np.concatenate([np.empty((0, 3), np.uint32), *solved]).T))


def _reach(nodes: int) -> Prepared:
    edges = rmat_edges(nodes, 8 * nodes)
    graph, seeds = PackedGraphs(starts_of([nodes]), edges), (np.arange(64, dtype=np.uint32), edges[0, :64])

    def stage(device: hr.Device) -> Callable[[], Any]:
        graph.release()
        forward, (queries, sources) = graph.resident_edges(Direction.FORWARD, device), map(device.array, seeds)
        against = partial(graph.resident_edges, Direction.BACKWARD, device)

        def search() -> hr.Array:
            rows = device.zeros(2 * nodes)
            frontier_reach(Call(device), forward, queries, sources, rows.view((nodes, 2)), against)
            return rows

        return search

    return Prepared(stage)


def _from_host(work: Callable[[hr.Device], np.ndarray]) -> Prepared:
    return Prepared(lambda device: lambda: work(device), np.asarray, is_from_host=True)


def _functions(count: int) -> GraphBatch:
    cfgs = control_flow(count, np.random.default_rng(0))
    return GraphBatch.from_edges(np.diff(cfgs.node_starts), cfgs.edges.T)


def _uploaded_anew(batch: GraphBatch) -> GraphBatch:
    """A batch keeps its edges on the device, which would spare all but the first run their transfer."""
    packed(batch).release()
    return batch


def _dominators(functions: int) -> Prepared:
    batch = _functions(functions)
    return _from_host(lambda device: dominators(_uploaded_anew(batch), device=device))


def _accesses(batch: GraphBatch) -> Accesses:
    nodes = np.arange(batch.node_starts[-1])
    return Accesses(nodes, random_words(len(nodes)) % 24, random_words(len(nodes), 1) % 3 == 0)


def _liveness(functions: int) -> Prepared:
    accesses = _accesses(batch := _functions(functions))
    return _from_host(lambda device: live_variables(_uploaded_anew(batch), accesses, device=device).dead_writes)


def _ssa(functions: int) -> Prepared:
    accesses = _accesses(batch := _functions(functions))
    return _from_host(lambda device: static_single_assignment(_uploaded_anew(batch), accesses, device=device).value)


def _flows(nodes: int) -> Prepared:
    graph = layered_calls(nodes)
    return _from_host(lambda device: realizable_flows(graph, range(64), device=device).is_reached)


def _points_to(nodes: int) -> Prepared:
    constraints = pointer_constraints(nodes)

    def work(device: hr.Device) -> np.ndarray:
        solution = solve(constraints, device)
        return solution.locations(solution.sets).counts

    return _from_host(work)


def _wholly_on_device(prepare: Callable[[int], Prepared]) -> Callable[[int], Prepared]:
    """With no round left to `cpu`, which shows whether the estimates in `graphs/placement.py` suit the machine."""

    def forced(size: int) -> Prepared:
        prepared = prepare(size)
        return _from_host(mock.patch.object(placement, "LEAST_GAIN", 0)(lambda device: prepared.stage(device)()))

    return forced


def _example(name: str, shapes_for: Callable[[int], list[Any]]) -> Callable[[int], Prepared]:
    """A kernel of the manual. The last shape is that of its output, or None if it returns its result."""

    def prepare(size: int) -> Prepared:
        call, random = getattr(examples(), name), np.random.default_rng(0)
        *shapes, out = shapes_for(size)
        arrays = [random.random(shape, np.float32) for shape in shapes]

        def stage(device: hr.Device) -> Callable[[], Any]:
            given = [device.array(each, copy=False) for each in arrays]
            if out is None:
                return lambda: call(*given, device)
            result = device.empty(prod(out), np.float32).view(out)
            return lambda: call(*given, result, device) or result

        return Prepared(stage, np.asarray if out is None else hr.Array.numpy)

    return prepare


def _rules(name: str, generate: Callable[[int], Relations]) -> Callable[[int], Prepared]:
    """As in the other benchmarks of rules, a timed run gives only sizes. Sorting tuples is the host's work."""

    def prepare(size: int) -> Prepared:
        program, inputs = parse_rules(rule_file(name).read_text()), generate(size)
        tuples = input_tuples(program, inputs)

        def outputs(device: hr.Device) -> np.ndarray:
            solved = relations.solve(with_outputs(rule_file(name)), inputs, device=device)
            return np.concatenate(list(solved.values()), axis=None)

        sizes = _from_host(lambda device: np.array(list(evaluate(program, tuples, device=device).sizes.values())))
        return replace(sizes, details=outputs)

    return prepare


WORKLOADS = (
    Workload("merge_call_edges", "words", 1 << 26, _merge),
    Workload("borrow solve", "functions", 200_000, _borrow_solve, speedup_goal=5),
    Workload("64-source reach", "nodes", 1 << 23, _reach, speedup_goal=5),
    Workload("closure rules", "nodes", 1 << 14, _rules("closure", call_edges), speedup_goal=5),
    Workload("same-generation rules", "nodes", 1 << 17, _rules("same_generation", control_flow_edges), speedup_goal=5),
    Workload("points-to rules", "variables", 1 << 18, _rules("points_to", pointer_assignments), speedup_goal=5),
    Workload("Polonius's rules", "points", 1 << 19, _rules("polonius", borrow_facts), speedup_goal=5),
    Workload("stencil", "cells", 1 << 26, _example("stencil", lambda cells: [(isqrt(cells),) * 2] * 2)),
    Workload("matrix product", "cells", 1 << 24, _example("product", lambda cells: [(isqrt(cells),) * 2] * 3)),
    Workload("N bodies", "bodies", 1 << 16, _example("accelerations", lambda bodies: [(4, bodies), (3, bodies)])),
    Workload("sum by subgroups", "values", 1 << 27, _example("total", lambda values: [(values,), None])),
    Workload("live variables", "functions", 50_000, _liveness),
    Workload("dominators", "functions", 50_000, _dominators),
    Workload("SSA", "functions", 20_000, _ssa),
    Workload("realisable flows", "nodes", 1 << 21, _flows),
    Workload("flows, all rounds", "nodes", 1 << 21, _wholly_on_device(_flows)),
    Workload("points-to", "nodes", 1 << 19, _points_to),
    Workload("points-to, all waves", "nodes", 1 << 19, _wholly_on_device(_points_to)),
)
