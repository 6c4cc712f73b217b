"""Lays out the states of a batch in shards, and solves them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from headrace import lang as hr
from headrace.analysis.flow.intervals.fixed_point import (
    UNREACHED,
    Program,
    Progress,
    Statement,
    Statements,
    Task,
    solve_graphs,
)
from headrace.analysis.flow.intervals.language import Code, Operands, Operation
from headrace.analysis.flow.intervals.result import Intervals, States
from headrace.analysis.soundness import Bound, declared, declares
from headrace.backends.selection import device_for
from headrace.errors import LimitError
from headrace.graphs.graph import Graph, GraphBatch, longest_first, packed
from headrace.graphs.shards import DEFAULT_SHARD_WORDS, most_words, pack_greedily
from headrace.graphs.solver import CORE_SECONDS_PER_WORD
from headrace.ops.arrays import NONE, Words, mask_of, starts_of, whole_number
from headrace.ops.relations import Lists, Multimap, distinct, group, join, select

Offsets = NDArray[np.int64]

_SIGN = np.uint32(1 << 31)


@declares(Bound.OVER, "the values that each variable takes at each node")
def integer_intervals(
    graph_or_batch: Graph | GraphBatch,
    assignments: ArrayLike,
    conditions: ArrayLike = (),
    *,
    shard_words: int = DEFAULT_SHARD_WORDS,
    device: hr.DeviceLike = None,
) -> Intervals:
    """Bounds every variable at every node. Control enters each graph at its first node, with any values.

    `assignments` holds (node, target, `Operation`, left, right) rows, and those of a node run in the order given.
    `conditions` holds (edge, left, `Comparison`, right) rows: the edge of that row number is taken only if all of its
    conditions hold. An operand is a variable, which each graph numbers from 0, or a `literal`.
    """
    code = Code(packed(graph_or_batch), assignments, conditions)
    layout = _Layout(code)
    target = device_for(device, core_seconds=CORE_SECONDS_PER_WORD * float(layout.state_starts[-1]))
    states = _solve(code, layout, whole_number(shard_words, "`shard_words`", least=1), target)
    return Intervals(graph_or_batch, code, states, declared(integer_intervals), target.name)


class _Layout:
    """Where states and scratch would lie if the batch were one shard. Nodes are numbered in reverse postorder."""

    def __init__(self, code: Code) -> None:
        graphs = code.graphs
        self.rank, graph_of = graphs.ordering.positions(), graphs.graph_of
        self.sources, self.targets = self.rank[graphs.edges]
        self.widths: Offsets = 2 * np.diff(code.variable_starts).astype(np.int64)
        self.state_starts = _running_total(self.widths * np.diff(graphs.node_starts))
        self.state_of: Offsets = _running_total(self.widths[graph_of])[:-1]

        self.is_head = mask_of(self.targets[self.targets <= self.sources], graphs.node_count)
        heads_before = _running_total(self.is_head.astype(np.int64))
        self.scratch_starts = _running_total(self.widths * (2 + np.diff(heads_before[graphs.node_starts])))
        own_row = 2 + heads_before[:-1] - heads_before[graphs.node_starts[graph_of]]
        self.hint_of: Offsets = self.scratch_starts[graph_of] + own_row * self.widths[graph_of]

    def shards(self, budget: int, device: hr.Device) -> list[tuple[int, int]]:
        """Runs of graphs. Variables depend on one another, so a graph past the budget is not split."""
        totals, most = self.state_starts + self.scratch_starts, most_words(device)
        for graph in np.flatnonzero(np.diff(totals) > most)[:1]:
            raise LimitError(
                f"Graph {graph} needs {np.diff(totals)[graph]:,} words for its {self.widths[graph] // 2:,} variables, "
                f"past the limit of {most:,} on {device.name}. Number them without gaps, and reuse temporaries."
            )
        return list(pack_greedily(totals, min(budget, most)))


def _running_total(counts: Offsets) -> Offsets:
    return np.concatenate([[0], np.cumsum(counts)])


def _solve(code: Code, layout: _Layout, budget: int, device: hr.Device) -> States:
    graphs = code.graphs
    runs, leader = layout.shards(budget, device), np.empty(graphs.graph_count, np.int64)
    for first, last in runs:
        leader[first:last] = first
    by_node = group(graphs.node_count, layout.rank[code.node])
    program = _upload(code, layout, by_node, leader[graphs.graph_of], device)
    status, assigned = device.zeros(graphs.node_count), device.zeros(2 * len(code.node), np.int32)
    progress = Progress(status, device.empty(graphs.node_count), assigned)

    words = np.empty(layout.state_starts[-1], np.int32)
    node_counts, first_keys = np.diff(graphs.node_starts), starts_of(layout.widths, "bounds")
    for first, last in runs:
        members = first + np.flatnonzero(node_counts[first:last])
        if device.is_gpu:
            members = members[longest_first(node_counts[members])]
        tasks = hr.records(
            Task,
            first=graphs.node_starts[members],
            last=graphs.node_starts[members + 1],
            entry=layout.rank[graphs.node_starts[members]],
            width=layout.widths[members],
            scratch=layout.scratch_starts[members] - layout.scratch_starts[first],
            first_key=first_keys[members],
        )
        part = words[layout.state_starts[first] : layout.state_starts[last]]
        states = device.empty(len(part), np.int32)
        scratch = device.zeros(int(layout.scratch_starts[last] - layout.scratch_starts[first]), np.int32)
        solve_graphs.launch(tasks, program, progress, states, scratch, threads=len(members), device=device)
        device.read(states, part)

    as_given = np.empty((len(code.node), 2), np.int32)
    as_given[by_node.values] = assigned.numpy(copy=False).reshape(-1, 2)
    return States(status.numpy(copy=False)[layout.rank] != UNREACHED, layout.state_of[layout.rank], words, as_given)


def _upload(code: Code, layout: _Layout, by_node: Multimap, leader: Offsets, device: hr.Device) -> Program:
    """`leader` is the first graph of each node's shard."""

    def resident(values: Words | Offsets) -> hr.Array:
        return device.array(values.astype(np.uint32, copy=False), copy=False)

    def statements(
        order: Multimap, operator: Words, left: Operands, right: Operands, target: Words | int
    ) -> Statements:
        rows = hr.records(Statement, operator=operator, left=left.variable, right=right.variable, target=target)
        rows["left_literal"], rows["right_literal"] = left.literal, right.literal
        return Statements(resident(order.starts), device.array(rows.take(order.values).view(np.int32), copy=False))

    by_source = group(code.graphs.node_count, layout.sources)
    place_of_edge = np.empty_like(by_source.values)
    place_of_edge[by_source.values] = np.arange(len(place_of_edge))
    by_edge, limits = group(len(place_of_edge), place_of_edge[code.edge]), _thresholds(code)
    return Program(
        resident(by_source.starts),
        resident(layout.targets[by_source.values]),
        statements(by_node, code.operation, code.left, code.right, code.target),
        statements(by_edge, code.comparison, code.lesser, code.greater, 0),
        Lists(resident(limits.starts), resident(limits.values)),
        resident(layout.state_of - layout.state_starts[leader]),
        resident(np.where(layout.is_head, layout.hint_of - layout.scratch_starts[leader], NONE)),
    )


def _thresholds(code: Code) -> Multimap:
    """The bounds that widening tries for each variable before it gives up, as ascending `int32` bits.

    For variable `v` of the batch, key `2v` has complemented lows and `2v + 1` highs. They are the literals that it is
    assigned, and the neighbours of those that it is compared with: directly, or as assigned to the other side.
    """
    count = int(code.variable_starts[-1])
    targets = code.target + code.variable_starts[code.assignment_graph]
    is_constant = (code.operation == Operation.COPY) & (code.left.variable < 0)
    assigned = distinct(select(np.stack([targets, code.left.literal.view(np.uint32)]), is_constant))

    found, literals_of = [assigned], group(count, *assigned)
    origins = code.variable_starts[code.condition_graph]
    for own, other in ((code.lesser, code.greater), (code.greater, code.lesser)):
        variables, others = own.variable.view(np.uint32) + origins, other.variable.view(np.uint32) + origins
        has_variable = own.variable >= 0
        direct = select(np.stack([variables, other.literal.view(np.uint32)]), has_variable & (other.variable < 0))
        related = distinct(select(np.stack([others, variables]), has_variable & (other.variable >= 0)))
        variable, value = np.concatenate([direct, join(literals_of, *related)[::-1]], axis=1)
        found += [np.stack([variable, near]) for near in (value - 1, value, value + 1)]

    variable, value = np.concatenate(found, axis=1)
    # With the sign bit flipped, unsigned order is signed order.
    keys, values = distinct(np.block([[2 * variable, 2 * variable + 1], [~value ^ _SIGN, value ^ _SIGN]]))
    return Multimap(starts_of(np.bincount(keys, minlength=2 * count)), values ^ _SIGN)
