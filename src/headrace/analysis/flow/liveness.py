"""Live variables."""

from functools import cached_property

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.accesses import Accesses, OrderedAccesses
from headrace.analysis.flow.results import VariableFacts
from headrace.analysis.soundness import Bound, declared, declares
from headrace.graphs.graph import Direction, Graph, GraphBatch, packed
from headrace.graphs.rows import are_set
from headrace.graphs.solver import Problem
from headrace.ops.arrays import NONE, Words, where


class Liveness(VariableFacts):
    @cached_property
    def dead_writes(self) -> Words:
        """The rows of the accesses whose value no path reads. They err the other way from the live variables."""
        accesses = self._accesses
        writes = where(accesses.is_write)
        following = accesses.following[writes]
        is_live_out = are_set(self.on_exit, *accesses.within_graphs(writes))
        is_dead = np.where(following == NONE, ~is_live_out, accesses.is_write.take(following, mode="clip"))
        return np.sort(accesses.row[writes[is_dead]])


@declares(Bound.EXACT, "the variables that some path of the graph reads before it writes them")
def live_variables(
    graph_or_batch: Graph | GraphBatch,
    accesses: Accesses,
    *,
    allow_mixed: bool = False,
    shard_words: int | None = None,
    device: hr.DeviceLike = None,
) -> Liveness:
    """Variables that some path from each point reads before it writes them. The path need not reach an exit."""
    # live(V, P) :- exposed_read(V, P).
    # live(V, P) :- live(V, Q), edge(P, Q), !write(V, P).
    ordered = OrderedAccesses(packed(graph_or_batch), accesses)
    soundness = declared(live_variables).built_from(accesses.soundness, allow_mixed=allow_mixed)
    gen, kill = ordered.pairs(ordered.is_exposed_read), ordered.pairs(ordered.is_write)
    problem = Problem(ordered.graphs, ordered.variable_starts, gen, kill, Direction.BACKWARD)
    return Liveness(graph_or_batch, problem.entry_and_exit(device, shard_words), soundness, ordered)
