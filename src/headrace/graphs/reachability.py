"""Many reachability queries at once."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from headrace import lang as hr
from headrace.backends.selection import device_for
from headrace.errors import InputError, LimitError
from headrace.graphs.graph import ALL_KINDS, Direction, Graph, GraphBatch, PackedGraphs, packed
from headrace.graphs.rows import BitRows
from headrace.graphs.shards import Relation, most_words
from headrace.graphs.solver import CORE_SECONDS_PER_WORD, Problem
from headrace.ops.arrays import Integers, Words, integers, one_index, owners, range_advice, starts_of
from headrace.ops.call import Call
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
    query_starts, queries, nodes = _seeds(graphs, lists)
    _check_size(graphs, query_starts)
    allowed = None if allowed_kinds is None else one_index(allowed_kinds, ALL_KINDS + 1, "`allowed_kinds`")
    words_per_node = len(queries) // 32 / max(graphs.graph_count, 1) + 1
    target = device_for(device, core_seconds=CORE_SECONDS_PER_WORD * len(graphs.sources) * words_per_node)
    if allowed == 0:
        graphs = PackedGraphs(graphs.node_starts, graphs.edges[:, :0])
    if graphs.graph_count == 1 and len(graphs.sources) >= _LARGE_GRAPH_EDGES:
        return _search_large(graphs, int(query_starts[1]), (queries, nodes), direction, allowed, target)
    return Problem(graphs, query_starts, (queries, nodes), None, direction, allowed=allowed).leaving(target)


def _check_size(graphs: PackedGraphs, query_starts: Words) -> None:
    """The search holds up to two more copies of the result."""
    words = np.diff(graphs.node_starts).astype(np.uint64) * ((np.diff(query_starts) + 31) // 32)
    if (size := 4 * int(words.sum())) > (most := device_for("cpu").max_array_bytes // 4):
        raise LimitError(
            f"At a bit for each node and query, the result would take {size >> 20:,} MiB. The limit is {most >> 20:,} "
            "MiB, a quarter of this machine's memory. Ask in parts, or give several sources as one query."
        )


def _seeds(graphs: PackedGraphs, lists: Collection[Any]) -> tuple[Words, Words, Words]:
    """Where each graph's queries start; then the query and the node of each source."""
    try:
        query_starts = starts_of(list(map(len, lists)))
    except TypeError:
        raise InputError(
            "`sources` holds a number in place of a list of queries. Give a flat list for each graph."
        ) from None
    queries = [query for own in lists for query in (own.tolist() if isinstance(own, np.ndarray) else own)]
    if set(map(type, queries)) <= {int}:
        local, query = integers(queries, "`sources`"), np.arange(len(queries), dtype=np.uint32)
    else:
        sets = [integers(each if isinstance(each, Collection) else [each], "A query") for each in queries]
        local, query = np.concatenate(sets, dtype=np.int64, casting="unsafe"), owners(starts_of(list(map(len, sets))))
    graph = owners(query_starts)[query]
    limits = np.diff(graphs.node_starts)[graph]
    for row in np.flatnonzero((local < 0) | (local >= limits))[:1]:
        place = f"Query {query[row] - query_starts[graph[row]]} of graph {graph[row]}"
        raise InputError(f"{place}: node {local[row]} is out of range. {range_advice(int(limits[row]))}")
    return query_starts, query, local.astype(np.uint32) + graphs.node_starts[graph]


def _search_large(
    graph: PackedGraphs, query_count: int, seeds: Relation, direction: Direction, allowed: int | None, device: hr.Device
) -> BitRows:
    queries, nodes = seeds
    edges, width = graph.resident_edges(direction, device, allowed), -(-query_count // 32)
    step = max(1, most_words(device) // graph.node_count)
    against, tiles = partial(graph.resident_edges, direction.opposite, device, allowed), []
    for first in range(0, max(width, 1), step):
        part = min(step, width - first)
        is_own = (queries // 32 >= first) & (queries // 32 < first + part)
        own = device.array(queries[is_own] - 32 * first), device.array(nodes[is_own])
        rows = device.zeros(graph.node_count * part).view((graph.node_count, part))
        frontier_reach(Call(device), edges, *own, rows, against)
        tiles.append(rows.numpy(copy=False))
    words = tiles[0] if len(tiles) == 1 else np.hstack(tiles)
    return BitRows(words.reshape(-1), np.diff(graph.node_starts), np.array([query_count], np.uint32), device.name)
