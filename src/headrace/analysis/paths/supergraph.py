"""The exploded supergraph, stored sparsely: a node is a fact at a statement, and exists only where the fact changes."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from headrace.errors import InputError
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import NONE, Mask, Words, indices, mask_of, starts_of, where
from headrace.ops.relations import distances, distinct, group
from headrace.ops.tables import concatenated, rows_at

_HALVINGS = 4
"""Each halves the length of a chain. This changes only the time that is taken."""


class Edges(NamedTuple):
    source: Words
    target: Words


class SiteEdges(NamedTuple):
    source: Words
    target: Words
    site: Words


_AnyEdges = TypeVar("_AnyEdges", Edges, SiteEdges)


@dataclass(frozen=True, eq=False)
class InterproceduralGraph:
    """The tables of a supergraph, unchecked. `Supergraph.from_edges` says what they mean."""

    procedure: Words
    local: Edges
    calls: SiteEdges
    returns: SiteEdges
    jumps: Edges

    @property
    def node_count(self) -> int:
        return len(self.procedure)

    def reversed(self) -> "InterproceduralGraph":
        turned = _turned(self.local), _turned(self.returns), _turned(self.calls), _turned(self.jumps)
        return InterproceduralGraph(self.procedure, *turned)

    @property
    def tables(self) -> tuple[Any, ...]:
        return self.local, self.calls, self.returns, self.jumps

    def without_edges_into(self, is_closed: Mask) -> "InterproceduralGraph":
        parts = (rows_at(edges, ~is_closed.take(edges.target)) for edges in self.tables)
        return InterproceduralGraph(self.procedure, *parts)

    def between(self, sources: Words, sinks: Words | None, blocked: Mask | None = None) -> Mask:
        """The nodes on any path from a source to a sink, realisable or not, that avoids the blocked nodes."""
        edges = concatenated([Edges(each.source, each.target) for each in self.tables])
        if blocked is not None and blocked.any():
            edges, sources = rows_at(edges, ~blocked.take(edges.target)), sources[~blocked[sources]]
        is_kept: Mask = levels_from(sources, edges, self.node_count) != NONE
        if sinks is not None:
            backward = _turned(rows_at(edges, is_kept.take(edges.source)))
            is_kept &= levels_from(sinks, backward, self.node_count) != NONE
        return is_kept

    def subgraph(self, nodes: Words) -> "InterproceduralGraph":
        """Node `i` of the result is `nodes[i]`. They must be ordered by procedure, and those are numbered anew."""
        is_kept, renamed = mask_of(nodes, self.node_count), np.empty(self.node_count, np.uint32)
        renamed[nodes] = np.arange(len(nodes))

        def part(edges: _AnyEdges) -> _AnyEdges:
            edges = rows_at(edges, is_kept.take(edges.source) & is_kept.take(edges.target))
            return edges._replace(source=renamed.take(edges.source), target=renamed.take(edges.target))

        owners = self.procedure[nodes]
        procedure = np.cumsum(np.diff(owners, prepend=owners[:1]) != 0, dtype=np.uint32)
        return InterproceduralGraph(procedure, *map(part, self.tables))


def _turned(edges: _AnyEdges) -> _AnyEdges:
    return edges._replace(source=edges.target, target=edges.source)


def levels_from(sources: Words, edges: Edges, node_count: int) -> Words:
    """For each node, the fewest edges on a path from any of the sources, or `NONE`."""
    # Each graph is searched once, which costs about what uploading it would. A GPU would also need a trip per level.
    return distances(group(node_count, edges.source, edges.target), sources)


def contract_chains(edges: Edges, node_count: int, seeds: Words) -> tuple[Words, Mask, Edges]:
    """Shrinks a graph in which bits spread from the seeds. Most nodes have one predecessor, and end with its bits.

    Gives each node's stand-in, whether each node is a stand-in, and the edges. Stand-ins are numbered anew, in order.
    """
    is_chained = np.bincount(edges.target, minlength=node_count) == 1
    is_chained[seeds] = False
    chain, heads = rows_at(edges, is_chained.take(edges.target)), np.arange(node_count, dtype=np.uint32)
    heads[chain.target] = chain.source
    for _ in range(_HALVINGS):
        heads = heads.take(heads)
    is_head = mask_of(heads, node_count)
    number, (source, target) = starts_of(is_head), rows_at(edges, is_head.take(edges.target))
    head_of = number.take(heads)
    return head_of, is_head, Edges(head_of.take(source), number.take(target))


class Supergraph:
    """Make one with `from_edges`."""

    def __init__(self, graph: InterproceduralGraph) -> None:
        self._graph = graph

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
        inner = Edges(*indices(local, len(owner), "`local`", columns=2).T.copy())
        jumping = Edges(*indices(jumps, len(owner), "`jumps`", columns=2).T.copy())
        down, up = _site_edges(calls, len(owner), "`calls`"), _site_edges(returns, len(owner), "`returns`")
        for row in where(owner[inner.source] != owner[inner.target])[:1]:
            raise InputError(f"`local`, row {row}: it joins two procedures. Make it a call, a return or a jump.")
        sites, _ = distinct(np.hstack([[down.site, owner[down.source]], [up.site, owner[up.target]]]))
        for site in sites[1:][sites[1:] == sites[:-1]][:1]:
            raise InputError(f"Site {site} is in two procedures. Give each call instruction a site of its own.")
        return cls(InterproceduralGraph(owner, inner, down, up, jumping))

    @property
    def node_count(self) -> int:
        return self._graph.node_count

    def reversed(self) -> "Supergraph":
        """Its paths are this graph's, backward."""
        return Supergraph(self._graph.reversed())

    def __repr__(self) -> str:
        return f"Supergraph({self.node_count} nodes)"


def _site_edges(rows: ArrayLike, node_count: int, role: str) -> SiteEdges:
    checked = indices(rows, MAX_ELEMENTS, role, columns=3)
    indices(checked[:, :2], node_count, role, columns=2)
    return SiteEdges(*checked.T.copy())
