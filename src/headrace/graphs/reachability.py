"""Many reachability queries at once."""

from collections.abc import Collection, Sequence

import numpy as np

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.errors import InputError
from headrace.graphs.graph import ALL_KINDS, Direction, Graph, GraphBatch, PackedGraphs, packed
from headrace.graphs.rows import BitRows
from headrace.graphs.solver import CORE_SECONDS_PER_WORD, solve
from headrace.ops.arrays import Integers, Words, indices, integers, owners, range_advice, starts_of
from headrace.ops.graph import frontier_reach

Queries = Sequence[int | Collection[int]] | Integers

# From here on, one invocation per word leaves too many cores idle, and ordering the graph costs more than searching it.
_LARGE_GRAPH_EDGES = 1 << 16


def reach(
    graph_or_batch: Graph | GraphBatch,
    sources: Queries | Sequence[Queries],
    *,
    backward: bool = False,
    allowed_kinds: int | None = None,
    device: hr.DeviceLike = None,
) -> BitRows:
    """Exactly the nodes that each query reaches, its own sources included. Bit `q` of a node's row is for query `q`.

    A query is a node or a collection of nodes. A graph takes a list of queries, and a batch one such list per graph.
    With `allowed_kinds`, only edges whose mask shares a bit with it are followed; an edge without kinds has them all.
    """
    graphs = packed(graph_or_batch)
    direction = Direction.BACKWARD if backward else Direction.FORWARD
    lists = [sources] if isinstance(graph_or_batch, Graph) else sources
    if not isinstance(lists, Collection) or len(lists) != graphs.graph_count:
        raise InputError(f"The batch has {graphs.graph_count} graphs. Give `sources` one list of queries for each.")
    query_starts, seeds = _seeds(graphs, lists)
    allowed = None if allowed_kinds is None else int(indices([allowed_kinds], ALL_KINDS + 1, "`allowed_kinds`")[0])
    words_per_node = seeds.shape[1] // 32 / max(graphs.graph_count, 1) + 1
    target = device_for(device, core_seconds=CORE_SECONDS_PER_WORD * graphs.edges.shape[1] * words_per_node)
    if allowed == 0:
        graphs = PackedGraphs(graphs.node_starts, graphs.edges[:, :0])
    if graphs.graph_count == 1 and graphs.edges.shape[1] >= _LARGE_GRAPH_EDGES:
        return _search_large(graphs, int(query_starts[1]), seeds, direction, allowed, target)
    return solve(graphs, query_starts, seeds, direction=direction, allowed=allowed, device=target)


def _seeds(graphs: PackedGraphs, lists: Collection[object]) -> tuple[Words, Words]:
    """Where each graph's queries start, and (query, node) pairs."""
    nodes: list[Integers] = [np.empty(0, np.int64)]
    sizes: list[Integers] = [np.empty(0, np.int64)]
    for index, queries in enumerate(lists):
        role = "`sources`" if graphs.graph_count == 1 else f"`sources[{index}]`"
        is_flat = isinstance(queries, np.ndarray) and queries.ndim == 1
        if not is_flat and isinstance(queries, Collection) and any(isinstance(each, Collection) for each in queries):
            sets = [integers(each if isinstance(each, Collection) else [each], role) for each in queries]
            nodes += sets
            sizes.append(np.array([len(each) for each in sets]))
        else:
            nodes.append(integers(queries, role))
            sizes.append(np.ones(len(nodes[-1]), np.int64))
    query_starts = starts_of([len(each) for each in sizes[1:]])
    query, local = owners(starts_of(np.concatenate(sizes))), np.concatenate(nodes, dtype=np.int64, casting="unsafe")
    graph = owners(query_starts)[query]
    limits = np.diff(graphs.node_starts)[graph]
    for row in np.flatnonzero((local < 0) | (local >= limits))[:1]:
        place = f"Query {query[row] - query_starts[graph[row]]} of graph {graph[row]}"
        raise InputError(f"{place}: node {local[row]} is out of range. {range_advice(int(limits[row]))}")
    return query_starts, np.stack([query, local.astype(np.uint32) + graphs.node_starts[graph]])


def _search_large(
    graph: PackedGraphs, query_count: int, seeds: Words, direction: Direction, allowed: int | None, device: hr.Device
) -> BitRows:
    edges, width = graph.resident_edges(direction, device, allowed), -(-query_count // 32)
    step = max(1, min(device.max_array_bytes // 4, 1 << 30) // graph.node_count)
    tiles = []
    for first in range(0, max(width, 1), step):
        part = min(step, width - first)
        queries, nodes = seeds[:, (seeds[0] // 32 >= first) & (seeds[0] // 32 < first + part)]
        rows = frontier_reach(edges, device.array(queries - 32 * first), device.array(nodes), part, device)
        tiles.append(rows.numpy(copy=False).reshape(graph.node_count, part))
    words = tiles[0] if len(tiles) == 1 else np.hstack(tiles)
    return BitRows(words.reshape(-1), np.diff(graph.node_starts), np.array([query_count], np.uint32), device.name)
