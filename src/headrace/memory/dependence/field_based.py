"""Keeps taint from flooding the heap of a large program.

There the points-to analysis ends with many objects that most pointers may point into, so that any write would reach any
read. That memory is made *field-based*: it has one node for each struct member, whatever the object, one for other
pointers, and one for all other data. This is not sound, since a `memcpy` or a cast can carry data between members.
"""

import numpy as np

from headrace.llvm.code import Kind
from headrace.llvm.uses import Uses
from headrace.memory.dependence.accesses import NO_FIELD, Access, MemoryAccesses, adds_data
from headrace.memory.dependence.footprints import Footprints
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.ops.arrays import NONE, Mask, Words, mask_of
from headrace.ops.relations import is_among, number_rows
from headrace.ops.tables import rows_at

_OTHER_POINTERS = NO_FIELD - 1

WIDEST_FOOTPRINT = 64
"""An access that may touch more regions than this is vague."""
MOST_VAGUE_ACCESSES = 1000
"""A flow-insensitive region with more vague accesses than this is field-based."""


def fields_of(uses: Uses, pointers: Words, moved: Words) -> Words:
    """For loads and stores. A member whose address is handed out is also reached by accesses that do not name it."""
    fields = uses.values.field[pointers]
    unnamed = np.where(uses.values.kind[moved] == Kind.POINTER, np.uint32(_OTHER_POINTERS), np.uint32(NO_FIELD))
    return np.where((fields == NONE) | is_among(fields, uses.open_fields), unnamed, fields)


def field_based_regions(regions: Regions, footprints: Footprints, is_flow_insensitive: Mask) -> Mask:
    members = footprints.members
    is_vague = (np.bincount(members.footprint) > WIDEST_FOOTPRINT)[members.footprint]
    vague = np.bincount(members.region, footprints.access_counts * is_vague, len(is_flow_insensitive))
    return np.logical_and(is_flow_insensitive & ~regions.is_constant[regions.object_of], vague > MOST_VAGUE_ACCESSES)


def add_field_based(graph: GraphBuilder, memory: MemoryAccesses, footprints: Footprints, is_field_based: Mask) -> Words:
    """Gives the nodes of the fields."""
    if not is_field_based.any():
        return np.empty(0, np.uint32)
    meets = mask_of(footprints.members.footprint[is_field_based[footprints.members.region]], footprints.count)
    kind, _, node, _, field = rows_at(memory, mask_of(footprints.access[meets[footprints.footprint]], len(memory.node)))
    which, (fields,) = number_rows(np.append(field, np.uint32(NO_FIELD))[None])
    field_nodes, which = graph.global_nodes(len(fields)), which[:-1]
    is_read, is_write = kind == Access.READ, adds_data(kind)
    graph.context_insensitive.add(field_nodes[which[is_read]], node[is_read])
    graph.context_insensitive.add(node[is_write], field_nodes[which[is_write]])
    # A member that nothing assigns is filled as bytes, like the header of a packet. Those have the last node.
    graph.context_insensitive.add(field_nodes[-1], field_nodes[~mask_of(which[is_write], len(fields))])
    return field_nodes
