"""Short paths that show how a fact gets somewhere."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.summaries import ENTRY, EXIT, ROUND, SITE, SOURCE, TARGET
from headrace.analysis.paths.supergraph import Supergraph
from headrace.ops.arrays import NONE, Words, starts_of
from headrace.ops.relations import Lists, Multimap, group

MOST_STEPS = 10_000
"""Calls that nest and repeat can make the shortest path exponentially long. Past this, they stay `SUMMARY` steps."""


class Move(StrEnum):
    START = "start"
    LOCAL = "local"
    CALL = "call"
    RETURN = "return"
    JUMP = "jump"
    SUMMARY = "summary"
    """Into a call and back out."""


@dataclass(frozen=True, slots=True)
class Step:
    """A node of a path, and how the path got there."""

    node: int
    move: Move
    site: int | None = None


@hr.kernel
def _trace(
    leaving: Lists,
    edges: hr.In[hr.u32],
    requests: hr.In[hr.u32],
    search: hr.Out[hr.u32],
    lengths: hr.Out[hr.u32],
    paths: hr.Out[hr.u32],
) -> None:
    """Searches breadth first for each (from, to, round) in turn, by edges of earlier rounds.

    An edge is a (source, target, round). With no room in `paths` it only counts.
    """
    count = len(search) // 3
    seen_by, arrival, written = count, 2 * count, 0
    for request in range(len(lengths)):
        start, goal = requests[3 * request], requests[3 * request + 1]
        search[0], search[seen_by + start] = start, request + 1
        head, tail = 0, 1
        while search[seen_by + goal] != request + 1 and head < tail:
            for slot in range(leaving.starts[search[head]], leaving.starts[search[head] + 1]):
                edge = leaving.values[slot]
                target = edges[3 * edge + 1]
                if edges[3 * edge + 2] < requests[3 * request + 2] and search[seen_by + target] != request + 1:
                    search[seen_by + target], search[arrival + target], search[tail] = request + 1, edge, target
                    tail += 1
            head += 1
        length = 0
        while goal != start:
            if len(paths) != 0:
                paths[written + length] = search[arrival + goal]
            goal = edges[3 * search[arrival + goal]]
            length += 1
        lengths[request] = length
        written += length


class Expander:
    """Replaces summary edges by the calls, steps and returns that they stand for."""

    def __init__(self, graph: Supergraph, summaries: Words, wanted: Words, node_of: Words) -> None:
        """Traces the wanted summaries, then those on their paths, a level of calls at a time."""
        self._summaries, self._node_of = summaries, node_of
        local = np.vstack([graph._local, np.zeros_like(graph._local[0])])
        self._edges = np.hstack([summaries[[SOURCE, TARGET, ROUND]], local]).T.copy()
        """A row for each edge, as `_trace` reads them."""
        self._paths: dict[tuple[int, int], list[int]] = {}
        leaving = group(graph.node_count, self._edges[:, 0].copy())
        while requests := self._missing(wanted):
            found = self._search(leaving, np.array(requests, np.uint32))
            for request, path in zip(requests, np.split(found.values, found.starts[1:-1]), strict=True):
                self._paths[request[0], request[1]] = path.tolist()
            wanted = found.values[found.values < summaries.shape[1]]

    def _missing(self, wanted: Words) -> list[tuple[int, ...]]:
        requests = set(map(tuple, self._summaries[:, wanted][[ENTRY, EXIT, ROUND]].T.tolist()))
        return sorted(request for request in requests if request[:2] not in self._paths)

    def _search(self, leaving: Multimap, requests: Words) -> Multimap:
        """Each path's edges, the last first."""
        lengths, paths = np.empty(len(requests), np.uint32), np.empty(0, np.uint32)
        for _ in range(2):
            scratch = np.zeros(3 * len(leaving.counts), np.uint32)
            arguments = Lists(leaving.starts, leaving.values), self._edges.ravel(), requests.ravel(), scratch
            _trace.launch(*arguments, lengths, paths, threads=1, device="cpu")
            found, paths = paths, np.empty(lengths.sum(), np.uint32)
        return Multimap(starts_of(lengths), found)

    def expand(self, summary: int, steps: list[Step]) -> None:
        pending: list[int | Step] = [summary]
        while pending:
            edge = pending.pop()
            if isinstance(edge, Step):
                steps.append(edge)
                continue
            target = int(self._node_of[self._edges[edge, 1]])
            if edge >= self._summaries.shape[1]:
                steps.append(Step(target, Move.LOCAL))
                continue
            site, entry, exit_ = self._summaries[[SITE, ENTRY, EXIT], edge].tolist()
            if len(steps) > MOST_STEPS:
                steps.append(Step(target, Move.SUMMARY, site))
            else:
                steps.append(Step(int(self._node_of[entry]), Move.CALL, site))
                pending += [Step(target, Move.RETURN, site), *self._paths[entry, exit_]]


def walk_back(arrival: Words, sources: Words, ends: Words) -> list[list[int]]:
    """For each end, the edges that lead to it in order. `arrival` has each node's last edge, or `NONE` at a start."""
    paths: list[list[int]] = [[] for _ in ends]
    which, nodes = np.arange(len(ends)), ends
    while len(which):
        edges = arrival[nodes]
        which, edges = which[edges != NONE], edges[edges != NONE]
        for path, edge in zip(which.tolist(), edges.tolist(), strict=True):
            paths[path].append(edge)
        nodes = sources[edges]
    return [path[::-1] for path in paths]
