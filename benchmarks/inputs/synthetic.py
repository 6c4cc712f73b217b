"""Seeded inputs that need no download."""

import numpy as np

import headrace as hr
from headrace.analysis.loans import PackedLoans
from headrace.analysis.paths.supergraph import Supergraph
from headrace.analysis.pointers.constraints import (
    FIRST_STRUCT,
    UNTYPED,
    Accesses,
    Callees,
    Constraints,
    Fits,
    Sites,
    Types,
)
from headrace.analysis.pointers.parts import OWN_OBJECTS
from headrace.graphs.graph import PackedGraphs
from headrace.ops.arrays import Words, owners, starts_of
from headrace.ops.relations import Multimap

# syn 1.0.107 has a median of 30 points to a body, a mean of 104, 9,360 in its largest, and a loan per 39 points.
MEDIAN_POINTS, MEAN_POINTS, MOST_POINTS, POINTS_PER_LOAN = 30, 104, 9360, 39


def random_words(count: int, seed: int = 0) -> Words:
    return np.random.default_rng(seed).integers(0, 1 << 32, count, np.uint32)


@hr.kernel
def _rmat(levels: hr.u32, edges: hr.Out[hr.u32]) -> None:
    """One invocation draws one edge, picking a quadrant per level with chances of 57, 19, 19 and 5 in 100."""
    state = (hr.u64(hr.global_id()) + 1) * 0x9E3779B97F4A7C15
    source, target = 0, 0
    for _ in range(levels):
        state = (state ^ state >> 29) * 0xBF58476D1CE4E5B9 + 1
        draw = hr.u32(state >> 40) % 100
        source = 2 * source + hr.u32(draw >= 76)
        target = 2 * target + hr.u32(57 <= draw < 76 or draw >= 95)
    edges[hr.global_id()], edges[len(edges) // 2 + hr.global_id()] = source, target


def rmat_edges(node_count: int, edge_count: int) -> Words:
    """Sources, then targets, with shuffled node numbers. `node_count` is a power of two."""
    edges = np.empty((2, edge_count), np.uint32)
    _rmat.launch(node_count.bit_length() - 1, edges, threads=edge_count, device="cpu")
    return np.random.default_rng(0).permutation(node_count).astype(np.uint32).take(edges)


def control_flow(function_count: int, rng: np.random.Generator) -> PackedGraphs:
    """Chains with a jump at every tenth point, one in thirty of them backwards, in syn's spread of sizes."""
    spread = np.sqrt(2 * np.log(MEAN_POINTS / MEDIAN_POINTS))
    sizes = rng.lognormal(np.log(MEDIAN_POINTS), spread, function_count).clip(2, MOST_POINTS).astype(np.int64)
    starts = starts_of(sizes)
    function = owners(starts)
    steps = np.flatnonzero(function[1:] == function[:-1])
    jumps = steps[rng.random(len(steps)) < 0.1]
    landings = _nearby(jumps, np.where(rng.random(len(jumps)) < 1 / 30, -1, 1), starts, function[jumps], rng)
    edges = np.concatenate([[steps, steps + 1], [jumps, landings]], axis=1)
    return PackedGraphs(starts, edges.astype(np.uint32).take(np.argsort(edges[0], kind="stable"), axis=1))


def _nearby(points: np.ndarray, sign: object, starts: Words, function: Words, rng: np.random.Generator) -> Words:
    moved = points + sign * rng.geometric(1 / 20, len(points))
    return moved.clip(starts[function], starts[function + 1] - 1).astype(np.uint32)


def crate_like_loans(function_count: int) -> PackedLoans:
    """Each loan has one use soon after its issue, and shares its place with about three others."""
    rng = np.random.default_rng(0)
    cfgs = control_flow(function_count, rng)
    issued_at = np.flatnonzero(rng.random(cfgs.node_count) < 1 / POINTS_PER_LOAN).astype(np.uint32)
    function, loans = cfgs.graph_of[issued_at], np.arange(len(issued_at), dtype=np.uint32)
    loan_starts = np.searchsorted(issued_at, cfgs.node_starts).astype(np.uint32)
    return PackedLoans(
        cfgs=cfgs,
        loan_starts=loan_starts,
        place=rng.integers(0, np.diff(loan_starts)[function] // 4 + 1),
        is_mutable=rng.random(len(loans)) < 0.4,
        issued_at=issued_at,
        offset=issued_at.astype(np.int64),
        used_at=np.stack([loans, _nearby(issued_at, 1, cfgs.node_starts, function, rng)]),
        killed_at=np.stack([loans, issued_at]),
    )


def layered_calls(node_count: int) -> Supergraph:
    """Procedures of 32 nodes with four entries and four exits. Each makes two calls, further down a binary tree."""
    rng, nodes = np.random.default_rng(0), np.arange(node_count // 32 * 32)
    sources = np.tile(nodes[nodes % 32 < 28], 2)
    local = np.stack([sources, sources + rng.integers(1, 5, len(sources))], axis=1)
    callee = np.repeat(np.arange(1, node_count // 32), 4)
    lane, inner = np.arange(len(callee)) % 4, 32 * callee
    outer = 32 * ((callee - 1) // 2) + 8 * (1 + callee % 2) + lane
    calls, returns = [outer, inner + lane, callee], [inner + 28 + lane, outer + 4, callee]
    return Supergraph.from_edges(nodes // 32, local, np.transpose(calls), np.transpose(returns))


def pointer_constraints(node_count: int) -> Constraints:
    """Untyped copies, loads and stores inside modules of 64 nodes, with an object for every eighth node."""
    rng, nothing = np.random.default_rng(0), np.empty(0, np.uint32)

    def pairs(count: int) -> Words:
        first = rng.integers(0, node_count, count, np.uint32)
        return np.stack([first, first ^ rng.integers(0, 64, count, np.uint32)])

    objects, count = np.arange(node_count // 8, dtype=np.uint32), node_count // 4
    steps = np.outer([8, 0, 0], rng.integers(0, 4, count)).astype(np.uint32)
    accesses = Accesses(rng.integers(0, 2, count, np.uint32), *pairs(count), *steps, *np.zeros((3, count), np.uint32))
    no_lists, no_mask = Multimap(np.zeros(1, np.uint32), nothing), np.empty(0, np.bool_)
    sites = Sites(nothing, nothing, no_mask, no_lists, nothing, nothing)
    callees = Callees(nothing, no_mask, no_lists, nothing, nothing, no_mask, nothing, nothing)
    untyped, no_fits = np.full(len(objects) + OWN_OBJECTS * FIRST_STRUCT, UNTYPED, np.uint32), Fits(*[nothing] * 6)
    sizes, no_classes = np.zeros(FIRST_STRUCT, np.uint32), [FIRST_STRUCT] * 3
    types = Types(untyped, untyped, sizes, no_fits, np.empty((2, 0), np.uint32), no_fits, len(objects), *no_classes)
    flags, addresses = np.zeros(len(untyped), np.uint8), np.stack([8 * objects, objects])
    return Constraints(node_count, flags, addresses, pairs(node_count), accesses, sites, callees, types)
