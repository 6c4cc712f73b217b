"""Short paths that show how a fact gets somewhere."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.summaries import Summaries
from headrace.analysis.paths.supergraph import InterproceduralGraph
from headrace.ops.arrays import Words, starts_of
from headrace.ops.relations import Lists, Search, add_source, breadth_first, clear_search, group, new_search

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


@hr.record
class _Request:
    entry: hr.u32
    exit: hr.u32
    round: hr.u32
    length: hr.u32
    """Of the path that is found."""


@hr.kernel
def _trace(
    successors: Lists,
    sources: hr.In[hr.u32],
    rounds: hr.In[hr.u32],
    requests: hr.Out[_Request],
    search: Search,
    paths: hr.Vector[hr.u32],
) -> None:
    """One invocation finds a shortest path for each request in turn, by edges of earlier rounds.

    `sources`, `rounds` and `paths` name an edge by its position in `successors`.
    """
    for index in range(len(requests)):
        request = requests[index]
        node = request.exit
        count = breadth_first(successors, search, add_source(search, 0, request.entry), node, rounds, request.round)
        request.length = search.levels[node]
        while node != request.entry:
            paths.append(search.arrival[node])
            node = sources[search.arrival[node]]
        clear_search(search, count)


class Expander:
    """Replaces summary edges by the calls, steps and returns that they stand for.

    Its edges are the summaries, followed by the local edges.
    """

    def __init__(self, graph: InterproceduralGraph, summaries: Summaries, wanted: Words, node_of: Words) -> None:
        """Traces the wanted summaries, then those on their paths, a level of calls at a time."""
        self._summaries, self._node_of = summaries, node_of
        self._targets = np.concatenate([summaries.target, graph.local.target])
        self._paths: dict[tuple[int, int], list[int]] = {}
        """The edges from an entry to an exit, the last first."""
        if not len(wanted):
            return
        sources = np.concatenate([summaries.source, graph.local.source])
        rounds = np.concatenate([summaries.round, np.zeros_like(graph.local.source)])
        leaving, search = group(graph.node_count, sources), new_search(graph.node_count, with_paths=True)
        edges = Lists(leaving.starts, self._targets[leaving.values]), sources[leaving.values], rounds[leaving.values]
        while untraced := self._untraced(wanted):
            rows = list(untraced.values())
            entry, exit_, round_ = summaries.entry[rows], summaries.exit[rows], summaries.round[rows]
            requests = hr.records(_Request, entry=entry, exit=exit_, round=round_, length=0)
            positions = hr.Vector(hr.u32, len(sources), "steps of paths")
            for _ in hr.retrying(positions):
                _trace.launch(*edges, requests, search, positions, threads=1, device="cpu")
            found = leaving.values[positions.numpy()]
            paths = np.split(found, starts_of(requests["length"])[1:-1])
            self._paths.update(zip(untraced, (path.tolist() for path in paths), strict=True))
            wanted = found[found < len(summaries.site)]

    def _untraced(self, wanted: Words) -> dict[tuple[int, int], int]:
        """One of these summaries for each entry and exit that has no path yet."""
        ends = zip(self._summaries.entry[wanted].tolist(), self._summaries.exit[wanted].tolist(), strict=True)
        return {pair: summary for pair, summary in zip(ends, wanted.tolist(), strict=True) if pair not in self._paths}

    def expand(self, summary: int, steps: list[Step]) -> None:
        summaries = self._summaries
        pending: list[int | Step] = [summary]
        while pending:
            edge = pending.pop()
            if isinstance(edge, Step):
                steps.append(edge)
                continue
            target = self._node_of.item(self._targets[edge])
            if edge >= len(summaries.site):
                steps.append(Step(target, Move.LOCAL))
                continue
            site, entry, exit_ = summaries.site.item(edge), summaries.entry.item(edge), summaries.exit.item(edge)
            if len(steps) > MOST_STEPS:
                steps.append(Step(target, Move.SUMMARY, site))
            else:
                steps.append(Step(self._node_of.item(entry), Move.CALL, site))
                pending += [Step(target, Move.RETURN, site), *self._paths[entry, exit_]]
