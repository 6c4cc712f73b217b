"""Short paths that show how a fact gets somewhere."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.summaries import Summaries
from headrace.analysis.paths.supergraph import Edges, InterproceduralGraph
from headrace.ops.arrays import Words
from headrace.ops.relations import Lists, Search, add_source, breadth_first, clear_search, group, new_search
from headrace.ops.tables import concatenated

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
    successors: Lists, rounds: hr.In[hr.u32], entry: hr.u32, exit_: hr.u32, before: hr.u32, search: Search
) -> None:
    """One invocation searches from the entry to the exit, by edges of earlier rounds. It leaves only `arrival` set."""
    clear_search(search, breadth_first(successors, search, add_source(search, 0, entry), exit_, rounds, before))


class Expander:
    """Replaces summary edges by the calls, steps and returns that they stand for.

    Its edges are the summaries, followed by the local edges.
    """

    def __init__(self, graph: InterproceduralGraph, summaries: Summaries, node_of: Words, opened_in: Words) -> None:
        """`opened_in` has for each node the round after which paths may enter it, or `NONE`."""
        self._summaries, self._node_of = summaries, node_of
        self._edges = concatenated([Edges(summaries.source, summaries.target), graph.local])
        leaving = group(graph.node_count, self._edges.source)
        self._edge_at, self._successors = leaving.values, Lists(leaving.starts, self._edges.target[leaving.values])
        self._rounds = np.concatenate([summaries.round, np.zeros_like(graph.local.source)])
        self._rounds = np.maximum(self._rounds, opened_in[self._edges.target])[leaving.values]
        self._search = new_search(graph.node_count, with_paths=True)
        self._paths: dict[tuple[int, int], list[int]] = {}

    def _path(self, entry: int, exit_: int, before: int) -> list[int]:
        """The edges of a shortest path, the last first."""
        if (entry, exit_) not in self._paths:
            _trace.launch(self._successors, self._rounds, entry, exit_, before, self._search, threads=1, device="cpu")
            node, path = exit_, self._paths.setdefault((entry, exit_), [])
            while node != entry:
                path.append(self._edge_at.item(self._search.arrival[node]))
                node = self._edges.source.item(path[-1])
        return self._paths[entry, exit_]

    def expand(self, summary: int, steps: list[Step]) -> None:
        pending: list[int | Step] = [summary]
        while pending:
            edge = pending.pop()
            if isinstance(edge, Step):
                steps.append(edge)
                continue
            target = self._node_of.item(self._edges.target[edge])
            if edge >= len(self._summaries.site):
                steps.append(Step(target, Move.LOCAL))
                continue
            _, _, site, entry, exit_, round_number = (column.item(edge) for column in self._summaries)
            if len(steps) > MOST_STEPS:
                steps.append(Step(target, Move.SUMMARY, site))
            else:
                steps.append(Step(self._node_of.item(entry), Move.CALL, site))
                pending += [Step(target, Move.RETURN, site), *self._path(entry, exit_, round_number)]
