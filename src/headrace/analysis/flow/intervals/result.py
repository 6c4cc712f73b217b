"""Questions about the bounds that were found."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace.analysis.flow.intervals.language import GREATEST, LEAST, Code, Operands, Signed, decode_operands
from headrace.analysis.flow.results import NamedResult
from headrace.analysis.soundness import Soundness
from headrace.errors import InputError
from headrace.graphs.graph import Graph, GraphBatch
from headrace.ops.arrays import Mask, indices, integers, where
from headrace.ops.relations import Multimap, group, pair_keys


class IndexVerdict(IntEnum):
    """What holds each time that a run comes to an index."""

    UNKNOWN = 0
    IN_RANGE = 1
    OUT_OF_RANGE = 2
    UNREACHABLE = 3


@dataclass(frozen=True)
class States:
    """Only what belongs to a reachable node has a meaning."""

    reachable: Mask
    origins: NDArray[np.int64]
    """Of each node's state in `words`."""
    words: Signed
    """For each variable, the complement of its low bound and then its high bound."""
    assigned: Signed


class Intervals(NamedResult):
    """Bounds are inclusive. Where no run comes, the low one is above the high one.

    A query is about the point in a node at which `after` of its assignments have run. Its arguments may be single
    values or flat arrays, and an operand is a variable or a `literal`.
    """

    def __init__(
        self, graphs: Graph | GraphBatch, code: Code, states: States, soundness: Soundness, device: str
    ) -> None:
        super().__init__(graphs, soundness, device)
        self.reachable: Mask = states.reachable
        """False for each node that no run comes to."""
        self.assigned: Signed = states.assigned
        """For each assignment as given, the (low, high) bounds of its value."""
        self.assigned[~self.reachable[code.node]] = GREATEST, LEAST
        self._code, self._states = code, states

    def bounds(self, node: ArrayLike, operand: ArrayLike, *, after: ArrayLike = 0) -> Signed:
        """(low, high), or one such row for each query."""
        shape, (nodes, operands, steps) = _queries(node=node, operand=operand, after=after)
        return self._bounds(nodes, decode_operands(operands, "`operand`"), steps).reshape(*shape, 2)

    def constants(self, node: int, *, after: int = 0) -> dict[int, int]:
        """The variables that have the same value whenever a run is there, with that value."""
        low, high = self._all_bounds(node, after).T
        variables = where(low == high)
        return dict(zip(variables.tolist(), low[variables].tolist(), strict=True))

    def index_in_range(
        self, node: ArrayLike, index: ArrayLike, length: ArrayLike, *, after: ArrayLike = 0
    ) -> IndexVerdict | NDArray[np.uint8]:
        """Whether `0 <= index < length`, for two operands: an `IndexVerdict`, or an array of their values."""
        shape, (nodes, positions, lengths, steps) = _queries(node=node, index=index, length=length, after=after)
        low, high = self._bounds(nodes, decode_operands(positions, "`index`"), steps).T
        shortest, longest = self._bounds(nodes, decode_operands(lengths, "`length`"), steps).T
        verdicts = np.select(
            [low > high, (low >= 0) & (high < shortest), (high < 0) | (np.maximum(low, 0) >= longest)],
            [IndexVerdict.UNREACHABLE, IndexVerdict.IN_RANGE, IndexVerdict.OUT_OF_RANGE],
            IndexVerdict.UNKNOWN,
        )
        return verdicts.astype(np.uint8) if shape else IndexVerdict(verdicts[0])

    def _note(self, node: int, name_of: dict[int, str]) -> str:
        """What is known on entry to the node. `x2` is variable 2."""
        known = (
            f"x{variable} = {low}" if low == high else f"x{variable} in [{low}, {high}]"
            for variable, (low, high) in enumerate(self._all_bounds(node, 0).tolist())
            if (low, high) != (LEAST, GREATEST)
        )
        return "\n".join(known) if self.reachable[node] else "unreachable"

    def _all_bounds(self, node: int, after: int) -> Signed:
        graph, _ = self._locate(node)
        first, last = self._code.variable_starts[graph : graph + 2]
        return self.bounds(node, np.arange(last - first), after=after)

    def _bounds(self, given_nodes: ArrayLike, operands: Operands, after: NDArray[np.int64]) -> Signed:
        code, states, (variables, literals) = self._code, self._states, operands
        nodes = indices(given_nodes, code.graphs.node_count, "`node`")
        starts, ends = self._by_node.starts[nodes], self._by_node.starts[nodes + 1]
        for row in np.flatnonzero((after < 0) | (after > ends - starts))[:1]:
            raise InputError(
                f"`after`, row {row}: {after[row]} is out of range. "
                f"Use a value from 0 to {ends[row] - starts[row]}, the number of assignments of node {nodes[row]}."
            )
        found = np.where((variables < 0)[:, None], literals[:, None], np.array([LEAST, GREATEST], np.int32))
        graph = code.graphs.graph_of[nodes]
        tracked = where((variables >= 0) & (variables < code.variable_starts[graph + 1] - code.variable_starts[graph]))
        words = states.origins[nodes[tracked]] + 2 * variables[tracked]
        found[tracked] = np.stack([~states.words[words], states.words[words + 1]], axis=1)

        inside = tracked[after[tracked] != 0]
        if len(inside):
            own, first = variables[inside].view(np.uint32), starts[inside]
            earliest = np.searchsorted(self._writes, pair_keys(own, first))
            latest = np.searchsorted(self._writes, pair_keys(own, first + after[inside].astype(np.uint32))) - 1
            is_written = latest >= earliest
            places = self._writes[latest[is_written]].astype(np.uint32)
            found[inside[is_written]] = self.assigned[self._by_node.values[places]]
        found[~self.reachable[nodes]] = GREATEST, LEAST
        return found

    @cached_property
    def _by_node(self) -> Multimap:
        return group(self._code.graphs.node_count, self._code.node)

    @cached_property
    def _writes(self) -> NDArray[np.uint64]:
        """Ascending keys of each assignment's target and its place in `_by_node`."""
        rows = self._by_node.values
        return np.sort(pair_keys(self._code.target[rows], np.arange(len(rows), dtype=np.uint32)))

    def __repr__(self) -> str:
        return f"Intervals({len(self.reachable)} nodes, {len(self.assigned)} assignments)"


def _queries(**arguments: ArrayLike) -> tuple[tuple[int, ...], list[NDArray[np.int64]]]:
    """The shape of the answer, and each argument with one element per query."""
    arrays, lengths = [], {}
    for name, given in arguments.items():
        is_single = np.isscalar(given)
        arrays.append(integers([given] if is_single else given, f"`{name}`").astype(np.int64))
        if not is_single:
            lengths[name] = len(arrays[-1])
    shape = tuple(set(lengths.values()))
    if len(shape) > 1:
        listed = ", ".join(f"`{name}` has {length}" for name, length in lengths.items())
        raise InputError(f"The arguments differ in length: {listed}. Give each one value, or one per query.")
    return shape, list(np.broadcast_arrays(*arrays))
