"""The classic analyses of variables: liveness, initialisation, reaching definitions and def-use chains.

Results name an access by its row as given.
"""

from functools import cached_property

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.accesses import Accesses, OrderedAccesses
from headrace.analysis.flow.results import Facts, LabelledResult, Labels, labelled
from headrace.analysis.soundness import Bound, Soundness, declared, declares
from headrace.graphs.graph import Direction, Graph, GraphBatch, PackedGraphs, packed
from headrace.graphs.rows import BitRows, are_set, graph_index, set_between
from headrace.graphs.solver import Meet, Problem
from headrace.ops.arrays import NONE, Words, lookup, mask_of, one_index, where
from headrace.ops.relations import Multimap, distinct, group


class _VariableFacts(Facts):
    def __init__(
        self,
        graphs: Graph | GraphBatch,
        sides: tuple[BitRows, BitRows],
        soundness: Soundness,
        accesses: OrderedAccesses,
    ) -> None:
        super().__init__(graphs, sides, soundness)
        self._accesses = accesses


class Liveness(_VariableFacts):
    @cached_property
    def dead_writes(self) -> Words:
        """The rows of the accesses whose value no path reads. They err the other way from the live variables."""
        accesses = self._accesses
        writes = where(accesses.is_write)
        following = accesses.following[writes]
        is_live_out = are_set(self.on_exit, *accesses.within_graphs(writes))
        is_dead = np.where(following == NONE, ~is_live_out, lookup(accesses.is_write, following, False))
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


class Initialization(_VariableFacts):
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


class _Definitions(OrderedAccesses):
    """Numbers the writes that last to the end of their node. A variable's are consecutive, so a kill is one run."""

    def __init__(self, graphs: PackedGraphs, given: Accesses) -> None:
        super().__init__(graphs, given)
        writes = where(self.is_write)
        overwritten = self.preceding_write[writes]
        lasting = writes[~mask_of(overwritten[overwritten != NONE], len(self.node))[writes]]
        self.of_variable = group(int(self.variable_starts[-1]), self.variable[lasting], lasting)
        self.graph_starts = self.of_variable.starts[self.variable_starts]

    def problem(self) -> Problem:
        writes, starts = self.of_variable.values, self.of_variable.starts
        node, variable = self.node[writes], self.variable[writes]
        gen, kill = (np.arange(len(node), dtype=np.uint32), node), (starts[variable], node)
        lengths = self.of_variable.counts[variable]
        return Problem(self.graphs, self.graph_starts, gen, kill, Direction.FORWARD, kill_lengths=lengths)


class ReachingDefinitions(_VariableFacts):
    """Its facts are rows of the accesses. In `on_entry` and `on_exit`, bit `b` stands for `writes()[b]`."""

    _accesses: _Definitions

    def writes(self, *, graph: int | None = None) -> Words:
        """The rows of a graph's writes that their own node does not overwrite, by variable and then by node."""
        index, accesses = graph_index(graph, self._graphs.graph_count), self._accesses
        first, last = accesses.graph_starts[index : index + 2]
        return accesses.row[accesses.of_variable.values[first:last]]

    def _read(self, rows: BitRows, graph: int, node: int) -> Words:
        return np.sort(self.writes(graph=graph)[rows.bits_at(node, graph=graph)])


class Chains(LabelledResult):
    def __init__(self, reaching: ReachingDefinitions, pairs: Words, soundness: Soundness) -> None:
        super().__init__(reaching._given, soundness, reaching.device)
        self.pairs = pairs
        """Sorted (write, read) rows."""
        self._accesses = reaching._accesses

    def reads_of(self, write: int) -> Words:
        """The reads that may see this write's value."""
        return self._reads.of(one_index(write, len(self._accesses.row), "`write`")).copy()

    def writes_of(self, read: int) -> Words:
        """The writes whose value this read may see."""
        return self._writes.of(one_index(read, len(self._accesses.row), "`read`")).copy()

    def _note(self, node: int, labels: Labels) -> str:
        own = slice(*self._accesses.starts[node : node + 2])
        reads = self._accesses.row[own][~self._accesses.is_write[own], np.newaxis]
        return "\n".join(f"{labelled(read, labels)} <- {labelled(self.writes_of(read[0]), labels)}" for read in reads)

    @cached_property
    def _reads(self) -> Multimap:
        return group(len(self._accesses.row), *self.pairs.T)

    @cached_property
    def _writes(self) -> Multimap:
        return group(len(self._accesses.row), *self.pairs.T[::-1])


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
    definitions = _Definitions(packed(graph_or_batch), accesses)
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
    ordered, definitions = reaching._accesses, reaching._accesses.of_variable
    covered, exposed = where(~ordered.is_write & ~ordered.is_exposed_read), where(ordered.is_exposed_read)
    (graph, node, _), variable = ordered.within_graphs(exposed), ordered.variable[exposed]
    origin = ordered.graph_starts[graph]
    first, last = definitions.starts[variable] - origin, definitions.starts[variable + 1] - origin
    read, bit = set_between(reaching.on_entry, graph, node, first, last)
    within_nodes = np.stack([ordered.preceding_write[covered], covered])
    across_nodes = np.stack([definitions.values[origin[read] + bit], exposed[read]])
    pairs = distinct(ordered.row[np.concatenate([within_nodes, across_nodes], axis=1)]).T
    return Chains(reaching, pairs, declared(def_use_chains).built_from(reaching.soundness, allow_mixed=allow_mixed))
