"""Drops the reads of a buffer through a pointer that its address cannot reach.

The points-to analysis knows neither order nor calling context, so a helper that is given a tainted buffer and a clean
one returns a pointer to both. The supergraph knows better, and addresses travel along it as any other value does.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.flows import Flows
from headrace.analysis.paths.supergraph import InterproceduralGraph
from headrace.llvm.code import Kind, Op
from headrace.llvm.uses import Uses
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.sdg import DependenceGraph
from headrace.memory.pointers.builder import Origin
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of
from headrace.ops.relations import holds, number_rows, select
from headrace.ops.tables import rows_at


class StringReads(NamedTuple):
    """The nodes other than loads that read memory through a pointer."""

    node: Words
    pointer: Words


def follow_addresses(graph: GraphBuilder, uses: Uses) -> None:
    """Makes a local's address a value that flows. Call it before any arguments are added."""
    is_address = (uses.values.op[uses.used] == Op.LOCAL) & ~uses.is_access
    graph.is_computed |= is_address
    is_computed = is_address & (uses.user_op != Op.CALL) & ~(uses.is_first & (uses.user_op == Op.STORE))
    graph.local.add(uses.used[is_computed], uses.user[is_computed])


def without_stray_reads(
    regions: Regions, sdg: DependenceGraph, readers: StringReads, matters: Mask, device: hr.Device
) -> InterproceduralGraph:
    """Only the reads among the nodes that `matters` marks are examined."""
    graph, values = sdg.supergraph, regions.uses.values
    pointer_of, loads = np.full(graph.node_count, NONE, np.uint32), values.having(Op.LOAD)
    pointer_of[loads], pointer_of[readers.node] = values.operand(loads, 0), readers.pointer

    edge, region = sdg.reads
    pointer, owner = pointer_of[graph.local.target[edge]], regions.object_of[region]
    is_checked = matters[graph.local.source[edge]] & matters[graph.local.target[edge]]
    is_checked &= (pointer != NONE) & _is_traceable(regions)[owner]
    edge, pointer, owner = select(np.stack([edge, pointer, owner]), is_checked)
    is_checked, made = regions.count(regions.addresses(pointer).sets) > 1, regions.lowered.object_row[owner]
    if len(sdg.field_nodes) and is_checked.any():
        # Through field-based memory an address arrives nearly everywhere, and following each is quadratic.
        is_checked &= ~Flows(graph.reversed(), sdg.field_nodes, made, None, device).is_reached
    edge, pointer, made = select(np.stack([edge, pointer, made]), is_checked)
    if not len(edge):
        return graph
    address, (addresses,) = number_rows(made[None])
    use, (pointers,) = number_rows(pointer[None])
    arrives = holds(Flows(graph, addresses, pointers, None, device).pairs().T, address, use)
    return replace(graph, local=rows_at(graph.local, ~mask_of(edge[~arrives], len(graph.local.source))))


def _is_traceable(regions: Regions) -> Mask:
    """The objects whose address starts at one instruction, and never passes through code that we cannot see."""
    values = regions.uses.values
    origin, rows = regions.lowered.object_origin, np.minimum(regions.lowered.object_row, len(values) - 1)
    is_fresh = (origin == Origin.HEAP) & (values.op[rows] == Op.CALL) & (values.kind[rows] == Kind.POINTER)
    is_external = ~regions.uses.code.functions.is_defined
    is_fresh[is_fresh] = lookup(is_external, values.callee(rows[is_fresh]), False)
    is_hidden = regions.solution.reachable(np.zeros(len(origin), np.bool_), regions.lowered.outside_nodes)
    is_traceable: Mask = (is_fresh | (origin == Origin.LOCAL) & (values.op[rows] == Op.LOCAL)) & ~is_hidden
    return is_traceable
