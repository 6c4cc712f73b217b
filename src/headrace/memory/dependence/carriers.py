"""Lets pointers carry the text of flow-insensitive memory, so that a shared helper does not mix its callers' strings.

Inside `strcpy`'s wrapper the parameters point to every string of the program. So an access of text is not joined to
the memory that its own pointer may reach. It is joined to that of the pointer's *origins*: the loads, allocations and
addresses that the pointer was computed from. Each value between them gets a node for what is read through it, and one
for what is written. Those are joined by call and return edges, so a path leaves a helper where it came in.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from headrace import lang as hr
from headrace.llvm.code import Kind, Op
from headrace.memory.calls import Calls
from headrace.memory.dependence.addresses import AddressSets, Sight
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.pointer_flow import PointerFlow
from headrace.memory.dependence.regions import Regions
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, reachable
from headrace.ops.tables import rows_at


class Origins(NamedTuple):
    """The nodes that read and write text in the place of the accesses."""

    node: Words
    is_write: Mask
    addresses: AddressSets


class Carriers:
    def __init__(self, graph: GraphBuilder, regions: Regions, calls: Calls, device: hr.Device) -> None:
        self._graph, self._regions, self._calls, self._flow = graph, regions, calls, PointerFlow(regions, calls, device)

    def carries(self, addresses: AddressSets) -> Mask:
        """Whether each is accessed as bytes, and is not visibly the address of a variable or a member."""
        uses, values, addressing = self._regions.uses, self._regions.uses.values, self._regions.lowered.addressing
        declared = np.where(addressing.type != NONE, addressing.type, addressing.conversions.pointee)
        is_bytes = (values.kind == Kind.POINTER) & (lookup(uses.code.typing.types.size, declared, 0) <= 1)
        moved, is_store = uses.user[uses.is_access], uses.user_op[uses.is_access] == Op.STORE
        moved[is_store] = values.stored(moved[is_store])
        is_bytes[uses.used[uses.is_access][values.kind[moved] == Kind.POINTER]] = False
        is_carried: Mask = ~addresses.is_direct & ~addresses.is_typed & (addresses.sight != Sight.WORD)
        is_carried &= lookup(is_bytes & (values.field == NONE), addresses.pointer, False)
        return is_carried

    def add(self, pointers: Words, nodes: Words, is_write: Mask) -> Origins:
        """Joins each node to the origins of the pointer that it reads or writes through."""
        found = [self._add(pointers[is_write == each], nodes[is_write == each], each) for each in (False, True)]
        origins, addresses = zip(*found, strict=True)
        is_write = np.repeat([False, True], list(map(len, origins)))
        return Origins(np.concatenate(origins), is_write, AddressSets.concatenated(list(addresses)))

    def _add(self, pointers: Words, accessing: Words, is_write: bool) -> tuple[Words, AddressSets]:
        graph, regions, flow, values = self._graph, self._regions, self._flow, self._regions.uses.values
        edges, count = flow.edges, len(flow.function)
        is_needed = reachable(group(count, edges.target, edges.source), pointers)
        edges, node_of = rows_at(edges, is_needed[edges.target]), np.full(count, NONE, np.uint32)
        node_of[is_needed] = graph.function_nodes(flow.function[is_needed])

        # An argument gets a node at its call, as a constant has none in the caller.
        passed, sources = where((edges.site != NONE) & (edges.is_return == 0)), node_of[edges.source]
        actuals = graph.auxiliary_nodes(self._calls.row[edges.site[passed]])
        self._join(is_write, sources[passed], actuals)
        sources[passed] = actuals
        self._join(is_write, sources, node_of[edges.target], edges.site, edges.is_return != 0)
        self._join(is_write, node_of[pointers], accessing)

        # In a function that is cloned, a load or an allocation has its own set for each call.
        is_origin, clones = flow.is_origin & is_needed[: len(values)], regions.lowered.clones
        clones = rows_at(clones, (is_origin & np.isin(values.op, (Op.LOAD, Op.CALL)))[clones.value])
        rows = where(is_origin & ~mask_of(clones.value[clones.is_replaced != 0], len(values)))
        own, inside, at_calls = *map(graph.statement_nodes, (rows, clones.value)), graph.auxiliary_nodes(clones.call)
        self._join(is_write, np.append(own, inside), node_of[np.append(rows, clones.value)])
        self._join(is_write, at_calls, inside, self._calls.site_of(clones.call))
        of_clones = replace(regions.addresses(clones.value), sets=regions.places.set_of_node(clones.node))

        structs = flow.listed_structs[is_needed[flow.listed_structs]]
        behind, which = regions.dereference(regions.addresses(structs))
        self._join(is_write, at_structs := graph.statement_nodes(structs[which]), node_of[structs[which]])
        addresses = regions.addresses(rows), of_clones, replace(behind, pointer=structs[which], sight=behind.sight * 0)
        return np.concatenate([own, at_calls, at_structs]), AddressSets.concatenated(list(addresses))

    def _join(
        self, is_write: bool, source: Words, target: Words, site: ArrayLike = NONE, is_return: ArrayLike = False
    ) -> None:
        """Adds the edges for pointers that flow so. Text that is written goes against that flow."""
        graph, function = self._graph, self._graph.nodes.rows.function
        sites, returns = np.broadcast_to(site, source.shape), np.broadcast_to(is_return, source.shape)
        if is_write:
            source, target, returns = target, source, ~returns
        is_constant = (function[source] == NONE) | (function[target] == NONE)
        graph.context_insensitive.add(source[is_constant], target[is_constant])
        graph.local.add(*(each[(sites == NONE) & ~is_constant] for each in (source, target)))
        for edges, is_chosen in (graph.call_edges, ~returns), (graph.return_edges, returns):
            edges.add(*(each[is_chosen & (sites != NONE) & ~is_constant] for each in (source, target, sites)))
