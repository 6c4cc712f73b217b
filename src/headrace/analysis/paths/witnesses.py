"""Short paths that show how a fact gets somewhere."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.summaries import ENTRY, EXIT, ROUND, SITE, SOURCE, TARGET
from headrace.analysis.paths.supergraph import Supergraph
from headrace.ops.arrays import NONE, Words, starts_of
from headrace.ops.relations import Lists, Multimap, Search, add_source, breadth_first, clear_search, group, new_search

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
    successors: Lists,
    sources: hr.In[hr.u32],
    rounds: hr.In[hr.u32],
    requests: hr.In[hr.u32],
    search: Search,
    lengths: hr.Out[hr.u32],
    paths: hr.Out[hr.u32],
) -> None:
    """One invocation finds a shortest path for each (from, to, round) in turn, by edges of earlier rounds.

    `sources`, `rounds` and `paths` go by an edge's position in `successors`. With no room in `paths` it only counts.
    """
    written = 0
    for request in range(len(lengths)):
        start, goal = requests[3 * request], requests[3 * request + 1]
        count = breadth_first(successors, search, add_source(search, 0, start), goal, rounds, requests[3 * request + 2])
        lengths[request] = search.levels[goal]
        while len(paths) != 0 and goal != start:
            paths[written] = search.arrival[goal]
            goal = sources[search.arrival[goal]]
            written += 1
        clear_search(search, count)


class Expander:
    """Replaces summary edges by the calls, steps and returns that they stand for."""

    def __init__(self, graph: Supergraph, summaries: Words, wanted: Words, node_of: Words) -> None:
        """Traces the wanted summaries, then those on their paths, a level of calls at a time."""
        self._summaries, self._node_of = summaries, node_of
        local = np.vstack([graph._local, np.zeros_like(graph._local[0])])
        self._edges = np.hstack([summaries[[SOURCE, TARGET, ROUND]], local]).T.copy()
        """A (source, target, round) row for each edge."""
        self._paths: dict[tuple[int, int], list[int]] = {}
        """The edges from an entry to an exit, the last first."""
        leaving = group(graph.node_count, self._edges[:, 0].copy())
        sources, targets, rounds = self._edges[leaving.values].T.copy()
        edges, search = (Lists(leaving.starts, targets), sources, rounds), new_search(graph.node_count, with_paths=True)
        while requests := self._missing(wanted):
            lengths = np.empty(len(requests), np.uint32)
            arguments = *edges, np.array(requests, np.uint32).ravel(), search, lengths
            _trace.launch(*arguments, np.empty(0, np.uint32), threads=1, device="cpu")
            positions = np.empty(lengths.sum(), np.uint32)
            _trace.launch(*arguments, positions, threads=1, device="cpu")
            found = Multimap(starts_of(lengths), leaving.values[positions])
            for request, path in zip(requests, np.split(found.values, found.starts[1:-1]), strict=True):
                self._paths[request[0], request[1]] = path.tolist()
            wanted = found.values[found.values < summaries.shape[1]]

    def _missing(self, wanted: Words) -> list[tuple[int, ...]]:
        requests = set(map(tuple, self._summaries[:, wanted][[ENTRY, EXIT, ROUND]].T.tolist()))
        return sorted(request for request in requests if request[:2] not in self._paths)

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
