"""What each region may hold, by the type of its object."""

import numpy as np

from headrace.analysis.pointers.constraints import UNTYPED
from headrace.memory.dependence.carriers.containers import Cargo, Containers
from headrace.memory.dependence.regions import Regions
from headrace.ops.arrays import Mask, Words, mask_of, where
from headrace.ops.relations import Multimap, distinct_values, group, join


class Contents:
    """Each member is a mask of the regions."""

    def __init__(self, regions: Regions, containers: Containers) -> None:
        self._regions, memory, object_of = regions, regions.solution.memory, regions.object_of
        layouts, is_struct = regions.lowered.layouts, memory.sizes != 0
        structs = where(regions.has_regions & is_struct & ~regions.solution.is_collapsed)
        self._structs = structs[memory.transit_of(structs) != structs]
        types = distinct_values(memory.types[is_struct])
        sources = list(map(layouts.source_type, types.tolist()))

        some, only = map(self._at, regions.members.pointers(types))
        is_unknown = ((memory.types == UNTYPED) | is_struct & regions.solution.is_collapsed)[object_of]
        # Later elements of an array of structs have regions of their own if only constants index it.
        is_unknown |= (regions.is_variable & is_struct)[object_of] & (regions.extents()[0] >= memory.sizes[object_of])
        self.has_pointers: Mask = is_unknown | memory.holds_pointers[object_of] | some
        self.has_data: Mask = ~(memory.holds_pointers[object_of] | only)
        """Whether it may hold anything but pointers."""
        apart = [(each, at) for each, source in zip(types, sources, strict=True) for at in containers.apart(source)]
        self.is_apart = self._at(group(len(layouts.sizes), *np.array(apart, np.uint32).reshape(-1, 2).T.copy()))
        """Whether it is a member that no pointer to a container carries."""
        self.is_in_struct: Mask = is_struct[object_of]
        records = types[np.array([each not in containers.ways for each in sources], np.bool_)]
        self.is_in_record: Mask = mask_of(records, len(layouts.sizes))[memory.types[object_of]] & self.is_in_struct

        holders = types[containers.cargo[sources] != Cargo.TEXT]
        self.is_text: Mask = ~(mask_of(holders, len(layouts.sizes))[memory.types[object_of]] & self.is_in_struct)
        """Whether its object may be used as text."""

    def _at(self, offsets: Multimap) -> Mask:
        """The regions at these offsets of each type."""
        regions, types = self._regions, self._regions.solution.memory.types
        offset, objects = join(offsets, types[self._structs], self._structs)
        found: Words = regions.overlapping(objects, offset, offset.astype(np.int64) + 1)[0]
        return mask_of(found, len(regions.object_of))
