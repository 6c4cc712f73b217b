"""Finds the regions that each access of memory may touch.

Many accesses touch the same regions, so a set of regions is stored once, as a *footprint*. An access has two of them.
One holds what it touches wherever its step leads: collapsed objects, arrays of bytes, and the views that lie over
those. That one may be huge, but it depends only on the points-to set. The other holds the regions that its offset and
size pick out of the remaining objects.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from headrace.analysis.pointers.constraints import SCALARS
from headrace.analysis.pointers.locations import CONVERTED, OPAQUE, TEXT
from headrace.llvm.code import OPEN_ENDED, UNBOUNDED
from headrace.llvm.source_types import VOID
from headrace.memory.dependence.addresses import AddressSets, Locations, Sight
from headrace.memory.dependence.regions import Ranges, Regions
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import distinct, group, holds, join, number_rows
from headrace.ops.tables import concatenated, rows_at

_LOCATIONS_AT_ONCE = 500_000
"""This changes only how much memory is taken."""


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
    struct: Words
    """For each footprint, as in `AddressSets`."""

    @property
    def access_counts(self) -> Words:
        """For each member, how many accesses have its footprint."""
        return np.bincount(self.footprint, minlength=self.count).astype(np.uint32)[self.members.footprint]

    def touch(self, is_wanted: Mask) -> Mask:
        """For each access, whether it may touch one of the wanted regions."""
        has_one = mask_of(self.members.footprint[is_wanted[self.members.region]], self.count)
        return mask_of(self.access[has_one[self.footprint]], len(self.access) // 2)

    def touched(self, accesses: Words, region_count: int) -> Mask:
        """For each region, whether one of these accesses may touch it."""
        is_used = mask_of(self.footprint[mask_of(accesses, len(self.access))[self.access]], self.count)
        return mask_of(self.members.region[is_used[self.members.footprint]], region_count)

    def touching(self, is_wanted: Mask) -> tuple[Words, Members]:
        """Each access of one of the wanted regions, and that member of its footprint."""
        wanted = where(is_wanted[self.members.region])
        member, access = join(group(self.count, self.members.footprint[wanted], wanted), self.footprint, self.access)
        return access, rows_at(self.members, member)


def find_footprints(
    regions: Regions, addresses: AddressSets, sizes: Words, is_write: Mask, *, with_views: bool = True
) -> Footprints:
    """No object may be cut after this."""
    kind, (sets, *_) = number_rows(np.stack([addresses.sets, addresses.sight, is_write]))
    batch = (np.cumsum(regions.solution.sizes(sets), dtype=np.int64) // _LOCATIONS_AT_ONCE)[kind]
    footprint, members, structs, count = np.empty((2, len(sizes)), np.uint32), [], [], 0
    for number in range(batch.max(initial=0) + 1):
        chosen = where(batch == number)
        found = _find(regions, addresses[chosen], sizes[chosen], is_write[chosen], with_views)
        footprint[:, chosen] = found.footprint.reshape(2, -1) + count
        members.append(found.members._replace(footprint=found.members.footprint + count))
        structs.append(found.struct)
        count += found.count
    access = np.tile(np.arange(len(sizes), dtype=np.uint32), 2)
    return Footprints(count, access, footprint.ravel(), concatenated(members), np.concatenate(structs))


def _find(regions: Regions, addresses: AddressSets, sizes: Words, is_write: Mask, with_views: bool) -> Footprints:
    solution, located = regions.solution, regions.places.located
    has_regions, is_collapsed = regions.has_regions[located.owner], solution.is_collapsed[located.owner]
    is_uncut = (np.bincount(regions.object_of, minlength=len(regions.has_regions)) == 1)[located.owner]
    is_whole = is_collapsed | is_uncut | (located.stride == 1)

    # An access with a single location may be certain to cover a region, which takes its offset to tell.
    is_single = solution.sizes(addresses.sets) == 1
    by_set, (sets, is_shared, sight, member, writes, struct) = number_rows(
        np.stack([addresses.sets, ~is_single, addresses.sight, addresses.member, is_write, addresses.struct])
    )
    by_address, kinds = number_rows(
        np.stack([*addresses.columns(), sizes, is_write], dtype=np.uint32, casting="unsafe")
    )
    example = np.empty(kinds.shape[1], np.uint32)
    example[by_address] = every = np.arange(len(sizes), dtype=np.uint32)
    addresses, sizes, is_single = addresses[example], sizes[example], is_single[example]

    whole = regions.places.locations(
        replace(AddressSets.of(sets), member=member), where(is_shared != 0), has_regions & is_whole
    )
    found = concatenated(
        [
            regions.places.locations(addresses, where(is_single), has_regions),
            regions.places.locations(addresses, where(~is_single), has_regions & ~is_whole),
        ]
    )
    # An access that is as wide as its only object can only be at the start, so a lost offset does not matter.
    size, is_lost = (
        regions.sizes[found.object],
        solution.is_collapsed[found.object] & ~addresses.is_direct[found.address],
    )
    is_lost &= ~(
        (size > 0) & (sizes[found.address] >= size) & (sizes[found.address] < OPEN_ENDED) & (found.stride == 0)
    )
    is_certain = is_single[found.address] & regions.is_single[found.object] & ~is_lost
    # A block takes the type of a header that is laid over it. Optimised code does not show where a member ends.
    has_pointers = regions.lowered.constraints.types.has_pointers[solution.memory.types[found.object]]
    runs_on = (solution.memory.sizes[found.object] == 0) | ~(has_pointers | regions.is_variable[found.object])
    runs_on &= addresses.is_string[found.address] & regions.lowered.addressing.conversions.is_typed
    in_found = regions.ranges(_anywhere(found, is_lost), np.where(runs_on, OPEN_ENDED, sizes[found.address]))
    exact = _members(regions, found, in_found, is_certain, ~runs_on)

    is_lost = solution.is_collapsed[whole.object] | is_uncut[whole.object]
    in_whole = regions.ranges(_anywhere(whole, is_lost), 1)
    parts = _members(regions, whole, in_whole, *np.zeros((2, len(is_lost)), np.bool_))
    blocks = where(sight == Sight.BLOCK | Sight.UNTYPED)
    is_block = ~regions.places.is_accessible & (located.span == UNBOUNDED)
    opaque = solution.images(sets[blocks], np.where(is_block, located.owner, np.uint32(NONE)), by_location=True)
    members = concatenated(
        [
            parts,
            _whole_objects(regions, blocks[owners(opaque.starts)], opaque.values),
            _members_by_offset(regions, sets, member),
            exact._replace(footprint=exact.footprint + len(sets)),
        ]
    )
    footprint = np.concatenate([by_set, by_address + len(sets)])
    if not with_views:
        return Footprints(
            len(sets) + len(example), np.tile(every, 2), footprint, members, np.append(struct, addresses.struct)
        )
    viewed = np.hstack(
        [
            _views_of_bytes(regions, sets, sight),
            _views_in_structs(regions, whole, in_whole, sight),
            _views_in_structs(regions, found, in_found, addresses.sight) + np.array([[len(sets)], [0]]),
        ]
    )
    members = _with_views(regions, members, viewed.astype(np.uint32), np.append(writes != 0, is_write[example]))
    return Footprints(
        len(sets) + len(example), np.tile(every, 2), footprint, members, np.append(struct, addresses.struct)
    )


def without_lookalikes(regions: Regions, footprints: Footprints) -> Footprints:
    """Where an access has a struct of its own type to go to, it leaves those alone that only begin alike."""
    memory, members, related = regions.solution.memory, footprints.members, regions.lowered.layouts.related
    struct, objects = footprints.struct[members.footprint], regions.object_of[members.region]
    chosen = where((struct != 0) & (memory.sizes[objects] != 0))
    is_own = holds(related, struct[chosen], memory.types[objects[chosen]])
    has_own = mask_of(members.footprint[chosen[is_own]], footprints.count)
    is_served = mask_of(footprints.access[has_own[footprints.footprint]], len(footprints.access))
    is_needed = mask_of(footprints.footprint[~is_served[footprints.access]], footprints.count)
    alike = chosen[~is_own & ~is_needed[members.footprint[chosen]]]
    return replace(footprints, members=rows_at(members, ~mask_of(alike, len(struct))))


def _anywhere(found: Locations, is_chosen: Mask) -> Locations:
    return found._replace(stride=np.where(is_chosen, 1, found.stride), span=np.where(is_chosen, UNBOUNDED, found.span))


def _members(regions: Regions, found: Locations, ranges: Ranges, is_certain: Mask, is_filled: Mask) -> Members:
    """A footprint for each address."""
    region, which = regions.overlapping(found.object, ranges.begin, ranges.end)
    # A region of an array of structs stands for many elements.
    is_certain = (is_certain & ranges.is_exact & ~ranges.is_element)[which]
    starts, ends = regions.extents()
    is_inside = (starts[region] >= ranges.begin[which]) & (ends[region] <= ranges.end[which])
    is_covered = is_certain & is_inside & is_filled[which]
    is_begun = is_certain & (starts[region] == ranges.begin[which])
    member, (footprint, region) = number_rows(np.stack([found.address[which], region]))
    return Members(footprint, region, mask_of(member[is_covered], len(region)), mask_of(member[is_begun], len(region)))


def _with_views(regions: Regions, members: Members, viewed: Words, is_write: Mask) -> Members:
    """A write of some bytes reaches all of each view over them, and a write of a view reaches a read of those bytes.

    The second goes by way of an object of the view's type, so that the bytes under one view stay apart.
    """
    memory, (footprint, view) = regions.solution.memory, viewed
    written = rows_at(
        members,
        is_write[members.footprint] & mask_of(memory.links.view, len(memory.sizes))[regions.object_of][members.region],
    )
    objects = (
        np.where(is_write[footprint], view, memory.transit_of(view)),
        memory.transit_of(regions.object_of[written.region]),
    )
    added = distinct(np.stack([np.append(footprint, written.footprint), np.concatenate(objects)]))
    return concatenated([members, _whole_objects(regions, *added)])


def _views_in_structs(regions: Regions, found: Locations, ranges: Ranges, sight: Words) -> Words:
    """Addresses, and the views that lie over the bytes that they reach in a struct."""
    memory, links = regions.solution.memory, regions.solution.memory.links
    inside = where(memory.sizes[links.owner] != 0)
    rows = where(mask_of(links.owner[inside], len(memory.sizes))[found.object])
    # Many addresses reach the same bytes, and an object may have many links to one view.
    columns = found.object, ranges.begin, ranges.end, found.stride != 1, sight[found.address]
    kind_of, (owner, begin, end, is_placed, seen) = number_rows(
        np.stack([each[rows] for each in columns], dtype=np.int64)
    )
    link, kind = join(group(len(memory.sizes), links.owner[inside], inside), owner.astype(np.uint32))
    first = links.offset[link].astype(np.int64)
    meets = (first < end[kind]) & (begin[kind] <= first + links.span[link])
    is_overlay = (first < memory.sizes[links.owner[link]]) & (is_placed[kind] != 0) & (links.is_guessed[link] == 0)
    meets &= _sees(seen[kind].astype(np.uint32), _sight_needed(regions)[link]) | is_overlay
    views = group(len(owner), *distinct(np.stack([kind[meets], links.view[link[meets]]])))
    view, address = join(views, kind_of, found.address[rows])
    return np.stack([address, view])


def _sees(sight: Words, needed: Words) -> Mask:
    sees: Mask = (needed == 0) | (sight & (needed | Sight.WORD) != 0)
    return sees


def _sight_needed(regions: Regions) -> Words:
    """For each link, the flags of which an access needs one, or 0."""
    memory, links = regions.solution.memory, regions.solution.memory.links
    has_pointers = regions.lowered.constraints.types.has_pointers[memory.types[links.view]]
    is_reused = (links.is_guessed != 0) & (links.span == UNBOUNDED) & (memory.sizes[links.owner] != 0)
    guessed = np.where(memory.types[links.owner] == SCALARS, Sight.BLOCK, Sight.UNTYPED)
    cast = np.where((links.is_overlay != 0) & memory.holds_pointers[links.owner], 0, Sight.BLOCK | Sight.UNTYPED)
    needed = np.where(links.is_guessed, guessed, cast)
    return np.where(has_pointers | is_reused, needed, 0).astype(np.uint32)


def _views_of_bytes(regions: Regions, sets: Words, sight: Words) -> Words:
    """Sets, and the views over its objects that are no structs. Many such objects have the same views."""
    memory, links, levels = regions.solution.memory, regions.solution.memory.links, 1 << len(Sight)
    rows = np.stack([links.owner, levels * links.view + _sight_needed(regions)])
    views, numbers = group(len(memory.sizes), *distinct(rows[:, memory.sizes[links.owner] == 0])), {b"": NONE}
    list_of = np.full(len(memory.sizes), NONE, np.uint32)
    for each in where(views.counts > 0).tolist():
        list_of[each] = numbers.setdefault(views.of(each).tobytes(), each)
    image = np.where(
        list_of[memory.object_of] == NONE,
        np.uint32(NONE),
        2 * list_of[memory.object_of] + (regions.places.located.role == TEXT),
    )
    lists = regions.solution.images(sets, image, by_location=True)
    view, row = join(views, lists.values // 2)
    footprint = owners(lists.starts)[row]
    is_seen = _sees(
        sight[footprint] & np.where(lists.values[row] % 2, Sight.BLOCK | Sight.WORD, levels - 1), view % levels
    )
    return np.stack([footprint[is_seen], view[is_seen] // levels])


def _members_by_offset(regions: Regions, sets: Words, member: Words) -> Members:
    """For each set, the members of that type in the structs that its converted and opaque pointers lead to."""
    memory, located, chosen = regions.solution.memory, regions.places.located, where(member != VOID)
    found = regions.solution.locations(sets[chosen], located.role >= CONVERTED)
    footprint, at = chosen[owners(found.starts)], rows_at(located, found.values)
    objects = at.owner
    pair, pairs = number_rows(np.stack([memory.types[objects], member[footprint]]))
    listed = [(number, at) for number, each in enumerate(pairs.T.tolist()) for at in regions.members.offsets_of(*each)]
    offsets, row = join(group(pairs.shape[1], *np.array(listed, np.uint32).reshape(-1, 2).T.copy()), pair)
    is_inside = (at.role[row] == OPAQUE) | (at.stride[row] != 1) | (offsets - at.offset[row] <= at.span[row])
    offsets, row = offsets[is_inside], row[is_inside]
    region, which = regions.overlapping(objects[row], offsets, offsets.astype(np.int64) + 1)
    return Members(footprint[row[which]], region, *np.zeros((2, len(region)), np.bool_))


def _whole_objects(regions: Regions, footprints: Words, objects: Words) -> Members:
    region, which = regions.overlapping(objects, 0, NONE)
    return Members(footprints[which], region, *np.zeros((2, len(region)), np.bool_))
