"""Definitely initialised variables."""

from functools import cached_property

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.accesses import Accesses, OrderedAccesses
from headrace.analysis.flow.results import VariableFacts
from headrace.analysis.soundness import Bound, declared, declares
from headrace.graphs.graph import Direction, Graph, GraphBatch, packed
from headrace.graphs.rows import are_set
from headrace.graphs.solver import Meet, Problem
from headrace.ops.arrays import Words, where


class Initialization(VariableFacts):
    @cached_property
    def maybe_uninitialized_reads(self) -> Words:
        """The rows of the reads that some path reaches with no write. They err the other way from the variables."""
        reads = where(self._accesses.is_exposed_read)
        is_initialized = are_set(self.on_entry, *self._accesses.within_graphs(reads))
        return np.sort(self._accesses.row[reads[~is_initialized]])


@declares(Bound.EXACT, "the variables that every path from the entry has written")
def definitely_initialized(
    graph_or_batch: Graph | GraphBatch,
    accesses: Accesses,
    *,
    allow_mixed: bool = False,
    shard_words: int | None = None,
    device: hr.DeviceLike = None,
) -> Initialization:
    """Variables that every path from a graph's first node to each point writes. Where no path leads, that is all."""
    # initialized(V, Q) :- write(V, Q).
    # initialized(V, Q) :- !entry(Q), for every edge(P, Q): initialized(V, P).
    ordered = OrderedAccesses(packed(graph_or_batch), accesses)
    soundness = declared(definitely_initialized).built_from(accesses.soundness.complement(), allow_mixed=allow_mixed)
    gen = ordered.pairs(ordered.is_write)
    problem = Problem(ordered.graphs, ordered.variable_starts, gen, None, Direction.FORWARD, Meet.MUST)
    return Initialization(graph_or_batch, problem.entry_and_exit(device, shard_words), soundness, ordered)
