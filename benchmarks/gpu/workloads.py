"""What the GPU is timed on. Each workload is built once per size, and run alike on the GPU and on `cpu`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import headrace as hr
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
from headrace.analysis import Accesses, dominators, merge_call_edges, static_single_assignment
from headrace.analysis.conflicts import ConflictProblem
from headrace.analysis.paths.flows import realizable_flows
from headrace.analysis.pointers.solver import solve
from headrace.graphs.graph import Direction, GraphBatch, PackedGraphs
from headrace.ops.arrays import starts_of
from headrace.ops.call import Call
from headrace.ops.graph import Edges, frontier_reach
from headrace.ops.relations import distinct


@dataclass(frozen=True)
class Prepared:
    stage: Callable[[hr.Device], Callable[[], Any]]
    """Copies the inputs to a device, and returns the work on them."""
    fetch: Callable[[Any], np.ndarray] = hr.Array.numpy
    """Copies the work's result back."""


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
    successors = PackedGraphs(starts_of([nodes]), edges).neighbours(Direction.FORWARD)
    inputs = successors.starts, successors.values, edges[0, :0], np.arange(64, dtype=np.uint32), edges[0, :64]

    def stage(device: hr.Device) -> Callable[[], Any]:
        starts, targets, kinds, queries, sources = (device.array(each, copy=False) for each in inputs)

        def search() -> hr.Array:
            rows = device.zeros(2 * nodes)
            frontier_reach(Call(device), Edges(starts, targets, kinds, 0), queries, sources, rows.view((nodes, 2)))
            return rows

        return search

    return Prepared(stage)


def _from_host(work: Callable[[hr.Device], np.ndarray]) -> Prepared:
    """For an analysis that takes and gives NumPy arrays, so that both of the GPU's columns include transfers."""
    return Prepared(lambda device: lambda: work(device), np.asarray)


def _functions(count: int) -> GraphBatch:
    cfgs = control_flow(count, np.random.default_rng(0))
    return GraphBatch.from_edges(np.diff(cfgs.node_starts), cfgs.edges.T)


def _dominators(functions: int) -> Prepared:
    batch = _functions(functions)
    return _from_host(lambda device: dominators(batch, device=device))


def _ssa(functions: int) -> Prepared:
    batch = _functions(functions)
    nodes = np.arange(batch.node_starts[-1])
    accesses = Accesses(nodes, random_words(len(nodes)) % 24, random_words(len(nodes), 1) % 3 == 0)
    return _from_host(lambda device: static_single_assignment(batch, accesses, device=device).value)


def _flows(nodes: int) -> Prepared:
    graph = layered_calls(nodes)
    return _from_host(lambda device: realizable_flows(graph, range(64), device=device).is_reached)


def _points_to(nodes: int) -> Prepared:
    constraints = pointer_constraints(nodes)

    def work(device: hr.Device) -> np.ndarray:
        solution = solve(constraints, device)
        return solution.locations(solution.sets).counts

    return _from_host(work)


def _rules(name: str, generate: Callable[[int], Relations]) -> Callable[[int], Prepared]:
    def prepare(size: int) -> Prepared:
        text, inputs = with_outputs(rule_file(name)), generate(size)
        return Prepared(
            lambda device: lambda: relations.solve(text, inputs, device=device),
            lambda outputs: np.concatenate(list(outputs.values()), axis=None),
        )

    return prepare


MERGE = Workload("merge_call_edges", "words", 1 << 26, _merge)
WORKLOADS = (
    MERGE,
    Workload("borrow solve", "functions", 200_000, _borrow_solve, speedup_goal=5),
    Workload("64-source reach", "nodes", 1 << 24, _reach, speedup_goal=5),
    Workload("dominators, from the host", "functions", 50_000, _dominators),
    Workload("SSA, from the host", "functions", 20_000, _ssa),
    Workload("realisable flows, from the host", "nodes", 1 << 21, _flows),
    Workload("points-to, from the host", "nodes", 1 << 19, _points_to),
    Workload("closure rules, from the host", "nodes", 1 << 13, _rules("closure", call_edges)),
    Workload("same-generation rules, from the host", "nodes", 1 << 15, _rules("same_generation", control_flow_edges)),
    Workload("points-to rules, from the host", "variables", 1 << 17, _rules("points_to", pointer_assignments)),
    Workload("Polonius's rules, from the host", "points", 1 << 17, _rules("polonius", borrow_facts)),
)
