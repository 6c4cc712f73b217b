"""Reaching definitions, and the chains from each write to its reads. Both name an access by its row as given."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.accesses import Accesses, OrderedAccesses
from headrace.analysis.flow.drawing import draw
from headrace.analysis.flow.node_results import NodeResult
from headrace.analysis.flow.results import Facts, labelled
from headrace.analysis.soundness import Bound, Soundness, declared, declares
from headrace.graphs.graph import Direction, Graph, GraphBatch, packed
from headrace.graphs.rows import BitRows, graph_index, set_between
from headrace.graphs.solver import Problem
from headrace.ops.arrays import NONE, Words, indices, mask_of, where
from headrace.ops.relations import Multimap, distinct, group


class _Definitions:
    """The writes that last to the end of their node. Those of a variable are consecutive, so a kill is one run."""

    def __init__(self, accesses: OrderedAccesses) -> None:
        writes = where(accesses.is_write)
        overwritten = accesses.preceding_write[writes]
        lasting = writes[~mask_of(overwritten[overwritten != NONE], len(accesses.node))[writes]]
        by_variable = group(int(accesses.variable_starts[-1]), accesses.variable[lasting], lasting)
        self.accesses = accesses
        self.write, self.variable_starts = by_variable.values, by_variable.starts
        self.variable = accesses.variable[self.write]
        self.graph_starts = self.variable_starts[accesses.variable_starts]

    def problem(self) -> Problem:
        node = self.accesses.node[self.write]
        first, last = self.variable_starts[self.variable], self.variable_starts[self.variable + 1]
        gen, kill = (np.arange(len(node), dtype=np.uint32), node), (first, node)
        return Problem(self.accesses.graphs, self.graph_starts, gen, kill, Direction.FORWARD, kill_lengths=last - first)


class ReachingDefinitions(Facts):
    """Its facts are rows of the accesses. In `on_entry` and `on_exit`, bit `b` stands for `writes()[b]`."""

    def __init__(
        self,
        graphs: Graph | GraphBatch,
        sides: tuple[BitRows, BitRows],
        soundness: Soundness,
        definitions: _Definitions,
    ) -> None:
        super().__init__(graphs, sides, soundness)
        self._definitions = definitions

    def writes(self, *, graph: int | None = None) -> Words:
        """The rows of a graph's writes that their own node does not overwrite, by variable and then by node."""
        index, definitions = graph_index(graph, self._graphs.graph_count), self._definitions
        first, last = definitions.graph_starts[index : index + 2]
        return definitions.accesses.row[definitions.write[first:last]]

    def _read(self, rows: BitRows, graph: int, node: int) -> Words:
        return np.sort(self.writes(graph=graph)[rows.bits_at(node, graph=graph)])


class Chains(NodeResult):
    def __init__(self, reaching: ReachingDefinitions, pairs: Words, soundness: Soundness) -> None:
        super().__init__(reaching._given, soundness, reaching.device)
        self.pairs = pairs
        """Sorted (write, read) rows."""
        self._accesses = reaching._definitions.accesses

    def reads_of(self, write: int) -> Words:
        """The reads that may see this write's value."""
        return self._look_up(self._reads, write, "`write`")

    def writes_of(self, read: int) -> Words:
        """The writes whose value this read may see."""
        return self._look_up(self._writes, read, "`read`")

    def to_dot(
        self, *, graph: int | None = None, names: Sequence[str] | None = None, labels: Sequence[object] | None = None
    ) -> str:
        """One graph, with each read beside its writes. `names` are for its nodes, and `labels` for the accesses."""
        (drawn, nodes), accesses = self._pick(graph), self._accesses
        notes = []
        for node in nodes:
            own = slice(*accesses.starts[node : node + 2])
            reads = accesses.row[own][~accesses.is_write[own], np.newaxis]
            lines = (f"{labelled(read, labels)} <- {labelled(self.writes_of(read[0]), labels)}" for read in reads)
            notes.append("\n".join(lines))
        return draw(drawn, notes, names=names)

    @cached_property
    def _reads(self) -> Multimap:
        return group(len(self._accesses.row), *self.pairs.T)

    @cached_property
    def _writes(self) -> Multimap:
        return group(len(self._accesses.row), *self.pairs.T[::-1])

    def _look_up(self, chains: Multimap, row: int, role: str) -> Words:
        checked = int(indices([row], len(self._accesses.row), role)[0])
        return chains.values[chains.starts[checked] : chains.starts[checked + 1]].copy()


@declares(Bound.EXACT, "the given writes from which some path of the graph leads with no other write")
def reaching_definitions(
    graph_or_batch: Graph | GraphBatch,
    accesses: Accesses,
    *,
    allow_mixed: bool = False,
    shard_words: int | None = None,
    device: hr.DeviceLike = None,
) -> ReachingDefinitions:
    """The writes whose value may still be held at each point. A write in an unreachable node counts."""
    # reaches(W, P) :- last_write(W, V, P).
    # reaches(W, Q) :- reaches(W, P), edge(P, Q), last_write(W, V, _), !write(V, Q).
    definitions = _Definitions(OrderedAccesses(packed(graph_or_batch), accesses))
    soundness = declared(reaching_definitions).built_from(accesses.soundness, allow_mixed=allow_mixed)
    sides = definitions.problem().entry_and_exit(device, shard_words)
    return ReachingDefinitions(graph_or_batch, sides, soundness, definitions)


@declares(Bound.EXACT, "the pairs of a given write and a read that it reaches on some path of the graph")
def def_use_chains(
    graph_or_batch: Graph | GraphBatch,
    accesses: Accesses,
    *,
    allow_mixed: bool = False,
    shard_words: int | None = None,
    device: hr.DeviceLike = None,
) -> Chains:
    """Each write, with every read that may see its value."""
    # chain(W, R) :- preceding_write(R, W).
    # chain(W, R) :- exposed_read(R, V, Q), reaches(W, P), edge(P, Q), last_write(W, V, _).
    reaching = reaching_definitions(
        graph_or_batch, accesses, allow_mixed=allow_mixed, shard_words=shard_words, device=device
    )
    definitions, ordered = reaching._definitions, reaching._definitions.accesses
    covered, exposed = where(~ordered.is_write & ~ordered.is_exposed_read), where(ordered.is_exposed_read)
    (graph, node, _), variable = ordered.within_graphs(exposed), ordered.variable[exposed]
    origin = definitions.graph_starts[graph]
    first, last = definitions.variable_starts[variable] - origin, definitions.variable_starts[variable + 1] - origin
    read, bit = set_between(reaching.on_entry, graph, node, first, last)
    within_nodes = np.stack([ordered.preceding_write[covered], covered])
    across_nodes = np.stack([definitions.write[origin[read] + bit], exposed[read]])
    pairs = distinct(ordered.row[np.concatenate([within_nodes, across_nodes], axis=1)]).T
    return Chains(reaching, pairs, declared(def_use_chains).built_from(reaching.soundness, allow_mixed=allow_mixed))
