"""An analysis of the user's own, from the facts that each node generates and kills."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from headrace import lang as hr
from headrace.analysis.flow.accesses import highest_counts, numbering
from headrace.analysis.flow.results import Facts
from headrace.analysis.soundness import Bound, Soundness, declared, declares, promise
from headrace.graphs.graph import Direction, Graph, GraphBatch, PackedGraphs, packed
from headrace.graphs.solver import Meet, Problem
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import Words, indices
from headrace.ops.relations import group


def fact_relations(graphs: PackedGraphs, what: str, **given: ArrayLike) -> tuple[Words, list[Words]]:
    """Checks lists of (node, fact) rows. Gives where each graph's facts start, and each list as the solver takes it."""
    relations, counts = [], np.zeros(graphs.graph_count, np.uint32)
    for role, rows in given.items():
        node, fact = indices(rows, MAX_ELEMENTS - 1, f"`{role}`", columns=2).T
        by_node = group(graphs.node_count, indices(node, graphs.node_count, f"The nodes of `{role}`"))
        order = by_node.values
        relations.append(np.stack([fact[order], node[order]]))
        counts = np.maximum(counts, highest_counts(fact[order], by_node.starts[graphs.node_starts]))
    starts = numbering(counts, sum(relation.shape[1] for relation in relations), what)
    for relation in relations:
        relation[0] += starts[graphs.graph_of[relation[1]]]
    return starts, relations


@declares(Bound.EXACT, "the solution of the gen and kill equations")
def gen_kill(
    graph_or_batch: Graph | GraphBatch,
    gen: ArrayLike,
    kill: ArrayLike = (),
    *,
    backward: bool = False,
    must: bool = False,
    soundness: Soundness | None = None,
    inputs: Iterable[Soundness] = (),
    allow_mixed: bool = False,
    shard_words: int | None = None,
    device: hr.DeviceLike = None,
) -> Facts:
    """The facts that hold on some path to each point or, with `must`, on all. `gen` and `kill` hold (node, fact) rows.

    A node first kills and then generates. No fact holds where flow starts: at a graph's first node or, going backward,
    at its nodes without a successor. `soundness` is your promise for exact inputs, and `inputs` are theirs.
    """
    graphs = packed(graph_or_batch)
    fact_starts, (generated, killed) = fact_relations(graphs, "facts", gen=gen, kill=kill)
    promised = promise(soundness or declared(gen_kill), inputs, allow_mixed)
    direction, meet = Direction.BACKWARD if backward else Direction.FORWARD, Meet.MUST if must else Meet.MAY
    problem = Problem(graphs, fact_starts, generated, killed, direction, meet)
    return Facts(graph_or_batch, problem.entry_and_exit(device, shard_words), promised)
