"""Finishes a system dependence graph: turns the recorded accesses into edges from writes to reads."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from headrace import lang as hr
from headrace.analysis.paths.supergraph import InterproceduralGraph
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog
from headrace.memory.dependence.addresses import AddressSets
from headrace.memory.dependence.externals import add_foreign_accesses
from headrace.memory.dependence.flow_sensitive import add_region_accesses, add_region_parameters
from headrace.memory.dependence.footprints import find_footprints
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.insensitive import InsensitiveMemory
from headrace.memory.dependence.mod_ref import mod_ref
from headrace.memory.dependence.regions import Regions
from headrace.memory.pointers.builder import Origin
from headrace.memory.versions import link_versions
from headrace.ops.arrays import NONE, Mask, Words, mask_of
from headrace.ops.relations import pair_keys
from headrace.ops.tables import rows_at


@dataclass(frozen=True)
class DependenceGraph:
    supergraph: InterproceduralGraph
    function: Words
    row: Words
    """For each node, its instruction or variable, or `NONE`."""
    is_statement: Mask
    """Whether the node is work that its instruction does. An auxiliary node only passes a value on."""
    is_actual: Mask
    """Whether it is the actual-in or actual-out node of a region: memory going into or out of a call."""
    regions: Regions
    object: Words
    """For the node of a flow-insensitive region, its object. Else `NONE`."""


def build_graph(
    graph: GraphBuilder,
    accesses: AccessLog,
    regions: Regions,
    calls: Calls,
    device: hr.Device,
    join: Callable[[InsensitiveMemory], object] = InsensitiveMemory.add_all,
) -> DependenceGraph:
    """`join` adds the edges of flow-insensitive memory."""
    add_foreign_accesses(accesses, regions)
    memory, addresses = accesses.memory.rows, AddressSets.concatenated(accesses.addresses)
    footprints = find_footprints(regions, addresses, memory.size, memory.kind != Access.READ)
    effects = mod_ref(regions, calls, footprints, graph.nodes.rows.function[memory.node], memory.kind != Access.READ)

    region_nodes = _add_region_nodes(graph, regions)
    join(InsensitiveMemory(graph, regions, accesses, addresses, footprints, region_nodes, effects.is_flow_insensitive))
    has_rest = add_region_accesses(graph, accesses, regions, addresses, footprints, effects)
    actuals = add_region_parameters(graph, accesses, regions.uses, calls, effects, has_rest, region_nodes)
    _link_variables(graph, accesses, regions.uses, device)

    function, row, is_statement = graph.nodes.rows
    edges = graph.local.rows, graph.call_edges.rows, graph.return_edges.rows, graph.context_insensitive.rows
    object_of = np.full(len(row), NONE, np.uint32)
    object_of[region_nodes] = regions.object_of
    supergraph = InterproceduralGraph(function, *edges)
    is_actual = mask_of(actuals, len(row))
    return DependenceGraph(supergraph, function, row, is_statement != 0, is_actual, regions, object_of)


def _add_region_nodes(graph: GraphBuilder, regions: Regions) -> Words:
    """Gives a node for each region. That of a global variable depends on the variable's definition."""
    objects, lowered = regions.object_of, regions.lowered
    nodes, is_global = graph.global_nodes(len(objects)), lowered.object_origin[objects] == Origin.GLOBAL
    definitions = graph.nodes.add(NONE, lowered.object_row[objects[is_global]], True)
    graph.context_insensitive.add(definitions, nodes[is_global])
    return nodes


def _link_variables(graph: GraphBuilder, accesses: AccessLog, uses: Uses, device: hr.Device) -> None:
    """Adds an edge to each read of a variable from the write, or the phi of SSA form, that reaches it."""
    variables = accesses.variables.rows
    order = np.argsort(pair_keys(variables.row, variables.phase), kind="stable")
    row, _, variable, node, is_write = rows_at(variables, order)
    (source, target), phi_function = link_versions(uses, row, variable, is_write != 0, device)
    node = np.concatenate([node, graph.function_nodes(phi_function)])
    graph.local.add(node[source], node[target])
