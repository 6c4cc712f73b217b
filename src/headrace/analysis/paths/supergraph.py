"""The exploded supergraph, stored sparsely: a node is a fact at a statement, and exists only where the fact changes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import lang as hr
from headrace.errors import InputError
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import Mask, Words, indices, where
from headrace.ops.relations import group, select
from headrace.ops.traversal import bfs_levels


@dataclass(frozen=True, eq=False)
class Supergraph:
    """Make one with `from_edges`."""

    _procedure: Words
    _local: Words
    """Each relation starts with a row of sources and a row of targets. Calls and returns then have their sites."""
    _calls: Words
    _returns: Words
    _jumps: Words

    @classmethod
    def from_edges(
        cls,
        procedure: ArrayLike,
        local: ArrayLike,
        calls: ArrayLike = (),
        returns: ArrayLike = (),
        jumps: ArrayLike = (),
    ) -> Self:
        """`procedure` has a number for each node. `local` holds (source, target) rows inside one procedure.

        `calls` and `returns` hold (source, target, site) rows. A path that entered a procedure by a call leaves it only
        by a return of the same site. `jumps` are (source, target) rows that forget the calls made so far, as a write
        to memory that anything may read later does.
        """
        owner = indices(procedure, MAX_ELEMENTS, "`procedure`").copy()
        pairs = [
            indices(rows, len(owner), name, columns=2).T.copy()
            for rows, name in ((local, "`local`"), (jumps, "`jumps`"))
        ]
        sited = []
        for rows, name in ((calls, "`calls`"), (returns, "`returns`")):
            sited.append(indices(rows, MAX_ELEMENTS, name, columns=3).T.copy())
            indices(sited[-1][:2].T, len(owner), name, columns=2)
        for row in where(owner[pairs[0][0]] != owner[pairs[0][1]])[:1]:
            raise InputError(f"`local`, row {row}: it joins two procedures. Make it a call, a return or a jump.")
        callers = np.hstack([[sited[0][2], owner[sited[0][0]]], [sited[1][2], owner[sited[1][1]]]])
        site, caller = callers[:, np.lexsort(callers[::-1])]
        for row in where((np.diff(site) == 0) & (np.diff(caller) != 0))[:1]:
            raise InputError(f"Site {site[row]} is in two procedures. Give each call instruction a site of its own.")
        return cls(owner, pairs[0], sited[0], sited[1], pairs[1])

    @property
    def node_count(self) -> int:
        return len(self._procedure)

    def reversed(self) -> "Supergraph":
        """Its paths are this graph's, backward."""
        swap = [1, 0, 2]
        return Supergraph(self._procedure, self._local[::-1], self._returns[swap], self._calls[swap], self._jumps[::-1])

    def __repr__(self) -> str:
        return f"Supergraph({self.node_count} nodes)"


def distances(node_count: int, edges: Words, sources: Words, device: hr.Device) -> NDArray[np.int32]:
    lists = group(node_count, *edges)
    return np.asarray(bfs_levels(lists.starts, lists.values, sources, device=device))


def between(
    graph: Supergraph, sources: Words, sinks: Words | None, blocked: Mask | None, device: hr.Device
) -> tuple[Supergraph, Words]:
    """The part that lies on any path from a source to a sink, and which nodes those are, ordered by procedure."""
    edges = np.hstack([graph._local, graph._calls[:2], graph._returns[:2], graph._jumps])
    if blocked is not None:
        edges, sources = select(edges, ~blocked[edges[1]]), sources[~blocked[sources]]
    is_kept = distances(graph.node_count, edges, sources, device) >= 0
    if sinks is not None:
        is_kept &= distances(graph.node_count, select(edges, is_kept[edges[0]])[::-1], sinks, device) >= 0
    kept = where(is_kept)
    kept = kept[np.argsort(graph._procedure[kept], kind="stable")]
    renamed = np.zeros(graph.node_count, np.uint32)
    renamed[kept] = np.arange(len(kept))

    def part(relation: Words) -> Words:
        relation = select(relation, is_kept[relation[0]] & is_kept[relation[1]])
        relation[:2] = renamed[relation[:2]]
        return relation

    procedure = np.cumsum(np.diff(graph._procedure[kept], prepend=graph._procedure[kept[:1]]) != 0, dtype=np.uint32)
    return Supergraph(procedure, *map(part, (graph._local, graph._calls, graph._returns, graph._jumps))), kept
