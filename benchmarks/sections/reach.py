"""`graphs.reach` beside python-graphblas on one large graph, and beside SciPy on many small ones."""

import numpy as np

from benchmarks.inputs.synthetic import control_flow, rmat_edges
from benchmarks.printing import at_least, print_table, print_targets
from benchmarks.timing import ROUNDS, best_seconds
from benchmarks.workspace import BenchmarkError
from headrace import graphs

NODES, EDGES, SOURCES, LARGE_GOAL = 1 << 20, 8 << 20, 64, 3
SMALL_GRAPHS, SMALL_GOAL = 5000, 4

Row = tuple[str, str, float, float, float, float]
"""The input, the peer, its seconds to build and to search, and ours."""


def _large() -> Row:
    import graphblas

    sources, targets = rmat_edges(NODES, EDGES)
    edges, queries = np.stack([sources, targets], axis=1), np.unique(sources[: 2 * SOURCES])[:SOURCES]

    def build_theirs() -> graphblas.Matrix:
        pattern = graphblas.Matrix.from_coo(sources, targets, np.uint64(0), nrows=NODES, ncols=NODES)
        return pattern.apply(graphblas.unary.bnot).new().wait()

    def search_theirs() -> graphblas.Vector:
        """Pushes only the bits that are new, level by level."""
        frontier = graphblas.Vector.from_coo(queries, np.uint64(1) << np.arange(SOURCES, dtype=np.uint64), size=NODES)
        seen = graphblas.Vector.from_scalar(np.uint64(0), NODES)
        while frontier.nvals:
            seen(graphblas.binary.bor) << frontier
            arriving = frontier.vxm(matrix, graphblas.semiring.bor_band).new()
            fresh = arriving.ewise_mult(seen.apply(graphblas.unary.bnot), graphblas.binary.band).new()
            frontier = fresh.select("!=", 0).new()
        return seen.wait()

    def search_ours(graph: graphs.Graph) -> graphs.BitRows:
        return graphs.reach(graph, queries, device="cpu")

    matrix, graph = build_theirs(), graphs.Graph.from_edges(NODES, edges)
    if not np.array_equal(search_ours(graph).words().view(np.uint64)[:, 0], search_theirs().to_dense()):
        raise BenchmarkError("graphs.reach and python-graphblas disagree")
    search = best_seconds(lambda: search_ours(graph))
    whole = best_seconds(lambda: search_ours(graphs.Graph.from_edges(NODES, edges)))
    name = f"R-MAT, {NODES:,} nodes, {EDGES:,} edges, {SOURCES} sources"
    return name, "python-graphblas", best_seconds(build_theirs), best_seconds(search_theirs), whole - search, search


def _small() -> Row:
    from scipy.sparse import csgraph, csr_array

    packed = control_flow(SMALL_GRAPHS, np.random.default_rng(0))
    sizes, bounds = np.diff(packed.node_starts).tolist(), np.searchsorted(packed.edges[0], packed.node_starts)
    parts = np.split(packed.edges.T, bounds[1:-1])
    edge_lists = [(part - start).astype(np.int32) for part, start in zip(parts, packed.node_starts, strict=False)]
    queries = [[0, size // 3, size // 2, size - 1] for size in sizes]

    def build_theirs() -> list[csr_array]:
        return [
            csr_array((np.ones(len(each)), tuple(each.T)), (size, size))
            for size, each in zip(sizes, edge_lists, strict=True)
        ]

    def search_theirs() -> list[list[np.ndarray]]:
        search = csgraph.breadth_first_order
        return [
            [search(matrix, node, return_predecessors=False) for node in own]
            for matrix, own in zip(matrices, queries, strict=True)
        ]

    def build_ours() -> graphs.GraphBatch:
        return graphs.GraphBatch(map(graphs.Graph.from_edges, sizes, edge_lists))

    matrices, batch = build_theirs(), build_ours()
    rows = graphs.reach(batch, queries, device="cpu")
    for graph, searches in enumerate(search_theirs()):
        if any(
            not np.array_equal(rows.nodes_with(query, graph=graph), np.sort(found))
            for query, found in enumerate(searches)
        ):
            raise BenchmarkError("graphs.reach and SciPy disagree")
    search = best_seconds(lambda: graphs.reach(batch, queries, device="cpu"))
    whole = best_seconds(lambda: graphs.reach(build_ours(), queries, device="cpu"))
    name = f"{SMALL_GRAPHS:,} control-flow graphs, {packed.node_count:,} nodes, 4 sources each"
    return name, "scipy.sparse.csgraph", best_seconds(build_theirs), best_seconds(search_theirs), whole - search, search


def run() -> None:
    rows, targets = [], []
    for (name, peer, *seconds), goal in ((_large(), LARGE_GOAL), (_small(), SMALL_GOAL)):
        their_build, their_search, build, search = seconds
        speedups = their_search / search, (their_build + their_search) / (build + search)
        rows.append((name, peer, *seconds, *(f"{each:.1f}x" for each in speedups)))
        targets.append(at_least(f"search, over {peer}", speedups[0], goal, "x"))
    headings = ("input", "peer", "its build", "its search", "our build", "our search", "search speedup", "with build")
    print_table(
        f"Reachability on generated graphs: seconds, best of {ROUNDS}; to build is from edge lists", headings, rows
    )
    print_targets(targets)
