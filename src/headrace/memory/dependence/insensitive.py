"""The edges of flow-insensitive memory: every write of such a region flows into its node, and that into every read."""

import numpy as np
from numpy.typing import NDArray

from headrace.memory.dependence.accesses import Access, AccessLog, adds_data
from headrace.memory.dependence.addresses import AddressSets
from headrace.memory.dependence.footprints import Footprints
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.tables import rows_at


class InsensitiveMemory:
    def __init__(
        self,
        graph: GraphBuilder,
        regions: Regions,
        log: AccessLog,
        addresses: AddressSets,
        footprints: Footprints,
        stored: Words,
        is_insensitive: Mask,
    ) -> None:
        """`stored` has a node for each region."""
        self.graph, self.regions, self.log, self.stored, self.is_insensitive = (
            graph,
            regions,
            log,
            stored,
            is_insensitive,
        )
        kind, _, self.node, _ = log.memory.rows
        self.addresses, self.footprints, self.row = addresses, footprints, graph.nodes.rows.row[self.node]
        self.is_write: Mask = kind != Access.READ
        self.moves_data: Mask = ~self.is_write | adds_data(kind)
        """These six are for each access."""
        self.node_count = graph.nodes.count

    def add_all(self) -> None:
        self.add(
            self.footprints, self.node, self.is_write, self.moves_data, self.is_insensitive, self.stored, self.stored
        )

    def new_region_nodes(self) -> Words:
        """A further node for each region, which gets all that is stored there."""
        nodes = np.full_like(self.stored, NONE)
        nodes[self.is_insensitive] = self.graph.global_nodes(int(self.is_insensitive.sum()))
        self.graph.context_insensitive.add(self.stored[self.is_insensitive], nodes[self.is_insensitive])
        return nodes

    def add(
        self,
        footprints: Footprints,
        nodes: Words,
        is_write: Mask,
        is_chosen: Mask,
        is_open: Mask,
        written: Words,
        read: Words,
    ) -> None:
        """Joins the chosen accesses to the open regions that they touch, whose nodes are in `written` and `read`.

        The edges go through a node for each footprint. Direct ones would number accesses times regions.
        """
        members, is_open = footprints.members, is_open & self.is_insensitive
        is_writable = ~self.regions.is_constant[self.regions.object_of]
        for writes, region_nodes in (False, read), (True, written):
            is_pair = (is_chosen & (is_write == writes))[footprints.access]
            footprint, node = footprints.footprint[is_pair], nodes[footprints.access[is_pair]]
            is_touched = (is_open & is_writable if writes else is_open)[members.region]
            used = rows_at(members, is_touched & mask_of(footprint, footprints.count)[members.footprint])
            is_linked, node_of = mask_of(used.footprint, footprints.count), np.full(footprints.count, NONE, np.uint32)
            node_of[is_linked] = self.graph.global_nodes(int(is_linked.sum()))
            # Large footprints overlap, so the regions that lie in just the same ones share their edges.
            signature = np.zeros(len(region_nodes), np.uint64)
            np.add.at(signature, used.region, _seeds(footprints.count)[used.footprint])
            regions = where(mask_of(used.region, len(signature)))
            _, first, alike, counts = np.unique(signature[regions], True, True, True)
            hub_of, is_shared = region_nodes.copy(), counts[alike] > 1
            hubs = np.full(len(first), NONE, np.uint32)
            hubs[counts > 1] = self.graph.global_nodes(int((counts > 1).sum()))
            hub_of[regions[is_shared]] = hubs[alike[is_shared]]
            used = rows_at(used, mask_of(regions[first], len(signature))[used.region])

            linked = is_linked[footprint]
            source = np.concatenate([region_nodes[regions[is_shared]], hub_of[used.region], node_of[footprint[linked]]])
            target = np.concatenate([hub_of[regions[is_shared]], node_of[used.footprint], node[linked]])
            self.graph.context_insensitive.add(*((target, source) if writes else (source, target)))


def _seeds(count: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(1 << 64, size=count, dtype=np.uint64)
