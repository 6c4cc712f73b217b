"""The edges of flow-insensitive memory: every write of such a region flows into its node, and that into every read."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import UNTYPED
from headrace.llvm.code import Kind, Op
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog, adds_data
from headrace.memory.dependence.addresses import AddressSets, Sight
from headrace.memory.dependence.carriers import Carriers, Origins
from headrace.memory.dependence.externals import reach
from headrace.memory.dependence.footprints import Footprints, find_footprints
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import distinct_values, join
from headrace.ops.tables import rows_at


class Routed(NamedTuple):
    """Where text enters and leaves flow-insensitive memory."""

    origins: Origins
    others: Origins
    """The other accesses that are through no pointer to a struct."""


class InsensitiveMemory:
    def __init__(self, graph: GraphBuilder, regions: Regions, region_nodes: Words, is_insensitive: Mask) -> None:
        self._graph, self._regions, self._region_nodes = graph, regions, region_nodes
        self._is_insensitive, self._is_writable = is_insensitive, ~regions.is_constant[regions.object_of]

    def add_all(self, accesses: AccessLog, footprints: Footprints) -> None:
        kind, _, node, _ = accesses.memory.rows
        self._add(footprints, node, kind != Access.READ, (kind == Access.READ) | adds_data(kind), self._is_insensitive)

    def add_by_content(
        self, accesses: AccessLog, addresses: AddressSets, footprints: Footprints, calls: Calls, device: hr.Device
    ) -> Routed:
        """Like `add_all`, for a search that tells a pointer from the text that it leads to.

        Text goes by the origins of its pointers. No text or number gets into a pointer, since a tainted pointer would
        taint all that it leads to.
        """
        graph, regions, (kind, _, node, _) = self._graph, self._regions, accesses.memory.rows
        is_write, is_left = kind != Access.READ, (kind == Access.READ) | adds_data(kind)
        holds_pointers, holds_data = _contents(regions)

        carriers = Carriers(graph, regions, calls, device)
        is_carried = is_left & carriers.carries(addresses)
        origins = carriers.add(addresses.pointer[is_carried], node[is_carried], is_write[is_carried])
        blocks = replace(origins.addresses, sight=origins.addresses.sight | np.uint32(Sight.BLOCK))
        sizes = reach(regions.uses.values, blocks.pointer, is_one=True).astype(np.uint32)
        found = find_footprints(regions, blocks, sizes, origins.is_write)
        self._add(found, origins.node, origins.is_write, np.ones_like(origins.is_write), holds_data)
        is_left &= ~is_carried

        # A copy has a node for its pointers and one for the rest.
        readers, writers = accesses.copies.rows
        copy_of = np.full(graph.nodes.count, NONE, np.uint32)
        copy_of[readers] = copy_of[writers] = np.arange(len(readers))
        copy, reads_text = copy_of[node], mask_of(node[is_carried], len(copy_of))[readers]
        for holds, is_fed in (holds_pointers & ~holds_data, ~reads_text), (holds_data, np.ones_like(reads_text)):
            between = graph.statement_nodes(graph.nodes.rows.row[writers])
            graph.local.add(np.append(readers[is_fed], between), np.append(between[is_fed], writers))
            self._add(footprints, lookup(between, copy, NONE), is_write, is_left & (copy != NONE), holds)
        others = is_left & ~addresses.is_typed & ~addresses.is_direct
        is_left &= copy == NONE

        moves_pointer, moves_data = _moved(regions, graph.nodes.rows.row[node])
        moves_data |= is_write & (addresses.pointer == NONE) & ~moves_pointer
        self._add(footprints, node, is_write, is_left & moves_pointer, holds_pointers)
        self._add(footprints, node, is_write, is_left & moves_data, holds_data)
        self._add(footprints, node, is_write, is_left & ~moves_pointer & ~moves_data, holds_pointers | holds_data)
        return Routed(origins, Origins(node[others], is_write[others], addresses[others]))

    def _add(self, footprints: Footprints, nodes: Words, is_write: Mask, is_chosen: Mask, is_open: Mask) -> None:
        """Joins the chosen accesses to the open regions that they touch.

        The edges go through a node for each footprint. Direct ones would number accesses times regions.
        """
        members, is_open = footprints.members, is_open & self._is_insensitive
        for writes in (False, True):
            is_pair = (is_chosen & (is_write == writes))[footprints.access]
            footprint, node = footprints.footprint[is_pair], nodes[footprints.access[is_pair]]
            is_touched = (is_open & self._is_writable if writes else is_open)[members.region]
            used = rows_at(members, is_touched & mask_of(footprint, footprints.count)[members.footprint])
            is_linked, node_of = mask_of(used.footprint, footprints.count), np.full(footprints.count, NONE, np.uint32)
            node_of[is_linked] = self._graph.global_nodes(int(is_linked.sum()))
            source = np.append(self._region_nodes[used.region], node_of[footprint[is_linked[footprint]]])
            target = np.append(node_of[used.footprint], node[is_linked[footprint]])
            self._graph.context_insensitive.add(*((target, source) if writes else (source, target)))


def _contents(regions: Regions) -> tuple[Mask, Mask]:
    """For each region, whether it may hold a pointer, and whether it may hold anything else."""
    memory, object_of = regions.solution.memory, regions.object_of
    structs = where(regions.has_regions & (memory.sizes != 0) & ~regions.solution.is_collapsed)
    structs, types = structs[memory.transit_of(structs) != structs], distinct_values(memory.types[structs])
    in_structs = []
    for offsets in regions.members.pointers(types):
        offset, objects = join(offsets, memory.types[structs], structs)
        in_structs.append(mask_of(regions.overlapping(objects, offset, offset.astype(np.int64) + 1)[0], len(object_of)))
    is_unknown = ((memory.types == UNTYPED) | (memory.sizes != 0) & regions.solution.is_collapsed)[object_of]
    is_array = memory.holds_pointers[object_of]
    return is_unknown | is_array | in_structs[0], ~(is_array | in_structs[1])


def _moved(regions: Regions, rows: Words) -> tuple[Mask, Mask]:
    """Whether each instruction only loads or stores a pointer, and whether it only does so with a number."""
    values, moved = regions.uses.values, rows.copy()
    op = lookup(values.op, rows, Op.CALL)
    moved[op == Op.STORE] = values.stored(rows[op == Op.STORE])
    kind = np.where((op == Op.LOAD) | (op == Op.STORE), lookup(values.kind, moved, Kind.VOID), Kind.VOID)
    return kind == Kind.POINTER, (kind == Kind.INTEGER) | (kind == Kind.FLOAT)
