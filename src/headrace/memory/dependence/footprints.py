"""Finds the regions that each access of memory may touch.

Many accesses touch the same regions, so a set of regions is stored once, as a *footprint*. An access has two of them.
One holds the collapsed objects that it may touch. That one may be huge, but it depends only on the points-to set. The
other holds the regions that its offset and size pick out of the remaining objects.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from headrace.llvm.code import OPEN_ENDED, UNBOUNDED
from headrace.memory.dependence.regions import AddressSets, Regions
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import group, join, number_rows
from headrace.ops.tables import concatenated, rows_at


class Members(NamedTuple):
    footprint: Words
    region: Words
    is_covered: Mask
    """Whether an access with this footprint certainly touches all of the region."""
    is_begun: Mask
    """Whether it certainly starts at the region's first byte."""


@dataclass(frozen=True)
class Footprints:
    count: int
    access: Words
    footprint: Words
    """These two pair each access with both of its footprints."""
    members: Members

    @property
    def access_counts(self) -> Words:
        """For each member, how many accesses have its footprint."""
        return np.bincount(self.footprint, minlength=self.count).astype(np.uint32)[self.members.footprint]

    def touching(self, is_wanted: Mask) -> tuple[Words, Members]:
        """Each access of one of the wanted regions, and that member of its footprint."""
        wanted = where(is_wanted[self.members.region])
        member, access = join(group(self.count, self.members.footprint[wanted], wanted), self.footprint, self.access)
        return access, rows_at(self.members, member)


def find_footprints(regions: Regions, addresses: AddressSets, sizes: Words) -> Footprints:
    """No object may be cut after this."""
    by_set, (sets,) = number_rows(np.where(addresses.is_direct, np.uint32(0), addresses.sets)[None])
    narrowest = np.full(len(sets), NONE, np.uint32)
    np.minimum.at(narrowest, by_set, sizes)
    collapsed = _in_collapsed_objects(regions, sets, narrowest)

    columns = addresses.sets, addresses.offset, addresses.stride, addresses.span, addresses.is_direct, sizes
    by_address, kinds = number_rows(np.stack(columns, dtype=np.uint32, casting="unsafe"))
    example = np.empty(kinds.shape[1], np.uint32)
    example[by_address] = every = np.arange(len(sizes), dtype=np.uint32)
    exact = _at_known_offsets(regions, addresses[example], sizes[example])
    members = concatenated([collapsed, exact._replace(footprint=exact.footprint + len(sets))])
    footprint = np.concatenate([by_set, by_address + len(sets)])
    return Footprints(len(sets) + len(example), np.tile(every, 2), footprint, members)


def _in_collapsed_objects(regions: Regions, sets: Words, narrowest: Words) -> Members:
    """A footprint for each set, whose accesses are at least that wide."""
    solution = regions.solution
    objects = solution.objects(sets, solution.is_collapsed & regions.has_regions)
    footprint, size = owners(objects.starts), regions.sizes[objects.values]
    # An access that is as wide as its only object can only be at the start, so the lost offset does not matter.
    width = narrowest[footprint]
    is_filled = (solution.sizes(sets) == 1)[footprint] & (size > 0) & (width >= size) & (width < OPEN_ENDED)
    region, which = regions.overlapping(objects.values, 0, NONE)
    return Members(footprint[which], region, is_filled[which], np.zeros(len(region), np.bool_))


def _at_known_offsets(regions: Regions, addresses: AddressSets, sizes: Words) -> Members:
    """A footprint for each address."""
    address, objects, offset, stride, span = regions.locations(addresses)
    is_indexed, element_size = regions.moves_within_element(objects, stride), regions.element_sizes[objects]
    begin = regions.within_element(objects, offset)
    end = begin + sizes[address] + span * is_indexed
    # An index that may be negative can reach every region, and so can an access that runs into the next element.
    is_anywhere = is_indexed & (span == UNBOUNDED) | (element_size > 0) & (end > element_size)
    first, last = np.where(is_anywhere, 0, np.maximum(begin, 0)), np.where(is_anywhere, NONE, end.clip(1, NONE))
    region, which = regions.overlapping(objects, first, last)

    # A heap object stands for many blocks, and a region of an array of structs for many elements.
    is_only = regions.solution.sizes(addresses.sets)[address] == 1
    is_certain = (is_only & (stride == 0) & (element_size == 0) & regions.is_variable[objects])[which]
    starts, ends = regions.extents()
    is_covered = is_certain & (starts[region] >= begin[which]) & (ends[region] <= end[which])
    is_begun = is_certain & (starts[region] == begin[which])
    member, (footprint, region) = number_rows(np.stack([address[which], region]))
    return Members(footprint, region, mask_of(member[is_covered], len(region)), mask_of(member[is_begun], len(region)))
