"""What the GPU is timed on. Each workload is built once per size, and run alike on the GPU and on `cpu`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import headrace as hr
from benchmarks.inputs.synthetic import crate_like_loans, random_words, rmat_edges
from headrace.analysis import merge_call_edges
from headrace.analysis.conflicts import Contest
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.ops.arrays import starts_of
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
    contest = Contest(loans)

    def stage(device: hr.Device) -> Callable[[], Any]:
        loans.cfgs.release()
        shards = list(contest.shards(device, None))
        return lambda: [shard.solve() for shard in shards]

    return Prepared(stage, lambda solved: distinct(np.concatenate([np.empty((0, 3), np.uint32), *solved]).T))


def _reach(nodes: int) -> Prepared:
    edges = rmat_edges(nodes, 8 * nodes)
    successors = PackedGraphs(starts_of([nodes]), edges).neighbours(Direction.FORWARD)
    inputs = successors.starts, successors.values, edges[0, :0], np.arange(64, dtype=np.uint32), edges[0, :64]

    def stage(device: hr.Device) -> Callable[[], Any]:
        starts, targets, kinds, queries, sources = (device.array(each, copy=False) for each in inputs)
        return lambda: frontier_reach(Edges(starts, targets, kinds, 0), queries, sources, 2, device)

    return Prepared(stage)


MERGE = Workload("merge_call_edges", "words", 1 << 26, _merge)
WORKLOADS = (
    MERGE,
    Workload("borrow solve", "functions", 200_000, _borrow_solve, speedup_goal=5),
    Workload("64-source reach", "nodes", 1 << 24, _reach, speedup_goal=5),
)
