"""Analyses from facts that the user gives for each node: any gen/kill problem, and mod/ref summaries."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from headrace import lang as hr
from headrace.analysis.flow.accesses import highest_counts, numbering
from headrace.analysis.flow.results import Facts, LabelledResult, Labels, labelled
from headrace.analysis.soundness import Bound, Soundness, declared, declares, promise
from headrace.graphs.graph import Direction, Graph, GraphBatch, PackedGraphs, packed
from headrace.graphs.rows import BitRows
from headrace.graphs.shards import Relation
from headrace.graphs.solver import Meet, Problem
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import Words, indices
from headrace.ops.relations import group


def _fact_relations(graphs: PackedGraphs, what: str, **given: ArrayLike) -> tuple[Words, list[Relation]]:
    """Checks lists of (node, fact) rows. Gives where each graph's facts start, and each list as the solver takes it."""
    relations, counts = [], np.zeros(graphs.graph_count, np.uint32)
    for role, rows in given.items():
        node, fact = indices(rows, MAX_ELEMENTS - 1, f"`{role}`", columns=2).T
        by_node = group(graphs.node_count, indices(node, graphs.node_count, f"The nodes of `{role}`"))
        order = by_node.values
        relations.append((fact[order], node[order]))
        counts = np.maximum(counts, highest_counts(fact[order], by_node.starts[graphs.node_starts]))
    starts = numbering(counts, sum(len(node) for _, node in relations), what)
    return starts, [(fact + starts[graphs.graph_of[node]], node) for fact, node in relations]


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
    fact_starts, (generated, killed) = _fact_relations(graphs, "facts", gen=gen, kill=kill)
    promised = promise(soundness or declared(gen_kill), inputs, allow_mixed)
    direction, meet = Direction.BACKWARD if backward else Direction.FORWARD, Meet.MUST if must else Meet.MAY
    problem = Problem(graphs, fact_starts, generated, killed, direction, meet)
    return Facts(graph_or_batch, problem.entry_and_exit(device, shard_words), promised)


class Summaries(LabelledResult):
    """`modified` and `referenced` have a row per function and a bit per location."""

    def __init__(self, graphs: Graph | GraphBatch, modified: BitRows, referenced: BitRows, soundness: Soundness):
        super().__init__(graphs, soundness, modified.device)
        self.modified, self.referenced = modified, referenced

    def modified_by(self, function: int) -> Words:
        graph, node = self._locate(function)
        return self.modified.bits_at(node, graph=graph)

    def referenced_by(self, function: int) -> Words:
        graph, node = self._locate(function)
        return self.referenced.bits_at(node, graph=graph)

    def _note(self, node: int, labels: Labels) -> str:
        return f"mod: {labelled(self.modified_by(node), labels)}\nref: {labelled(self.referenced_by(node), labels)}"


@declares(Bound.EXACT, "the effects of a function and of all that it reaches in the call graph")
def mod_ref(
    calls: Graph | GraphBatch,
    writes: ArrayLike,
    reads: ArrayLike,
    *,
    inputs: Iterable[Soundness] = (),
    allow_mixed: bool = False,
    shard_words: int | None = None,
    device: hr.DeviceLike = None,
) -> Summaries:
    """The locations that a call of each function may write and read. Edges lead from callers to callees.

    `writes` and `reads` hold (function, location) rows for what each body does itself. `inputs` gives the soundness of
    those and of the call graph.
    """
    # modifies(F, L) :- writes(F, L).
    # modifies(F, L) :- calls(F, G), modifies(G, L).
    # A backward sweep takes callees before their callers, so only recursion needs more than one.
    graphs = packed(calls)
    starts, effects = _fact_relations(graphs, "locations", writes=writes, reads=reads)
    soundness = promise(declared(mod_ref), inputs, allow_mixed)
    problems = (Problem(graphs, starts, direct, None, Direction.BACKWARD) for direct in effects)
    modified, referenced = (each.leaving(device, shard_words) for each in problems)
    return Summaries(calls, modified, referenced, soundness)
