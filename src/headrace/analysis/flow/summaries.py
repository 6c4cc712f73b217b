"""What each function may modify and read, itself or through those it calls."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from headrace import lang as hr
from headrace.analysis.flow.custom import fact_relations
from headrace.analysis.flow.drawing import draw
from headrace.analysis.flow.node_results import NodeResult
from headrace.analysis.flow.results import labelled
from headrace.analysis.soundness import Bound, Soundness, declared, declares, promise
from headrace.graphs.graph import Direction, Graph, GraphBatch, packed
from headrace.graphs.rows import BitRows
from headrace.graphs.solver import Problem
from headrace.ops.arrays import Words


class Summaries(NodeResult):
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

    def to_dot(
        self, *, graph: int | None = None, names: Sequence[str] | None = None, labels: Sequence[object] | None = None
    ) -> str:
        """The call graph in Graphviz's language. `names` are for its functions, and `labels` for the locations."""
        drawn, functions = self._pick(graph)
        notes = [
            f"mod: {labelled(self.modified_by(each), labels)}\nref: {labelled(self.referenced_by(each), labels)}"
            for each in functions
        ]
        return draw(drawn, notes, names=names)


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
    starts, effects = fact_relations(graphs, "locations", writes=writes, reads=reads)
    soundness = promise(declared(mod_ref), inputs, allow_mixed)
    problems = (Problem(graphs, starts, direct, None, Direction.BACKWARD) for direct in effects)
    modified, referenced = (each.leaving(device, shard_words) for each in problems)
    return Summaries(calls, modified, referenced, soundness)
