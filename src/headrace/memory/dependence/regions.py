"""Cuts objects into regions, such as the members of a struct, and finds the regions that an access touches.

A region runs from one boundary of its object to the next. In an array of structs, offsets are taken modulo the size of
the struct, which is the object's *period*. An array of characters is never cut, so a string lies in one region.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from headrace.analysis.pointers.solver import Solution
from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, GlobalFlag, Kind, Op
from headrace.llvm.uses import ANYWHERE, Places, Uses
from headrace.memory.pointers.builder import Origin
from headrace.memory.pointers.lowering import Lowered
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, starts_of, where
from headrace.ops.relations import Multimap, distinct, group, join, number_rows, select

Numbers = NDArray[np.int64]

_WIDEST_CUTTER = 16
"""A pointer to more locations than this is too vague to say where their members are."""
_COPY_CHAIN = 3


@dataclass(frozen=True)
class AddressSets:
    """Points-to sets, each moved by a step."""

    sets: Words
    steps: Numbers
    is_direct: Mask
    """Whether the address is a variable's own, so that its offset is known even in a whole object."""

    def __getitem__(self, chosen: Words | Mask) -> "AddressSets":
        return AddressSets(self.sets[chosen], self.steps[:, chosen], self.is_direct[chosen])

    def anywhere(self) -> "AddressSets":
        return AddressSets(self.sets, np.broadcast_to(ANYWHERE, self.steps.shape), self.is_direct)

    def moved(self, offsets: Numbers | int) -> "AddressSets":
        return AddressSets(self.sets, np.vstack([self.steps[0] + offsets, self.steps[1:]]), self.is_direct)

    @property
    def rows(self) -> Words:
        return np.vstack([self.sets, self.steps, self.is_direct]).astype(np.uint32)

    @classmethod
    def from_rows(cls, rows: Words) -> "AddressSets":
        return cls(rows[0], np.vstack([rows[1].astype(np.int32), rows[2:4]]).astype(np.int64), rows[4] != 0)


@dataclass(frozen=True)
class Footprints:
    """Each access has two footprints: the whole objects that it may touch, and the other regions."""

    of_access: Words
    regions: Multimap
    is_covered: Mask
    """For each entry of `regions`: the access certainly replaces all of it."""
    is_begun: Mask
    """The access certainly starts at its first byte."""


class Regions:
    def __init__(self, uses: Uses, lowered: Lowered, solution: Solution) -> None:
        self.uses, self.lowered, self.solution = uses, lowered, solution
        values, origin, row = uses.values, lowered.object_origin, lowered.object_row
        self.is_variable: Mask = (origin == Origin.GLOBAL) | (origin == Origin.LOCAL)
        self.sizes = np.where(self.is_variable, values.number.take(row, mode="clip"), 0)
        self.is_constant: Mask = (origin == Origin.GLOBAL) & (
            values.detail.take(row, mode="clip") & GlobalFlag.CONSTANT != 0
        )
        is_literal = self.is_constant & (values.name.take(row, mode="clip") == NONE)
        self.has_regions: Mask = (origin != Origin.FUNCTION) & ~is_literal
        self.periods = np.zeros(len(origin), np.int64)
        self.boundaries = where(self.has_regions).astype(np.int64) << 32
        """Object and offset of each region, in order."""
        self._cut_at_members()

    @property
    def object_of(self) -> Words:
        return (self.boundaries >> 32).astype(np.uint32)

    def set_of(self, rows: Words) -> Words:
        """The points-to set of each value."""
        nodes = np.append(self.lowered.node_of, np.uint32(NONE)).take(rows, mode="clip")
        return np.append(self.solution.sets, np.uint32(0)).take(nodes, mode="clip")

    def addresses(self, addresses: Words) -> AddressSets:
        places = self.uses.places(addresses)
        return AddressSets(
            self.set_of(places.base), places.steps, np.isin(self.uses.values.op[places.base], (Op.LOCAL, Op.GLOBAL))
        )

    def objects(self, sets: Words) -> Words:
        """(object, index of the set) pairs."""
        which, (names,) = number_rows(sets[None])
        return join(self.solution.objects(names, np.ones_like(self.has_regions)), which)

    def count(self, sets: Words, is_wanted: Mask | None = None) -> Words:
        """How many objects, or how many of the wanted ones, each set has."""
        which, (names,) = number_rows(sets[None])
        is_wanted = np.ones_like(self.has_regions) if is_wanted is None else is_wanted
        return self.solution.objects(names, is_wanted).counts[which]

    def dereference(self, addresses: AddressSets) -> tuple[AddressSets, Words]:
        """Where the pointers in the addresses' objects lead, and the index of each one's spot."""
        which, (names,) = number_rows(addresses.sets[None])
        held, (contents,) = number_rows(self.solution.contents[None])
        held[self.solution.contents == 0] = NONE
        found, spot = join(self.solution.images(names, held), which)
        sets = contents[found]
        return AddressSets(sets, np.zeros((3, len(sets)), np.int64), np.zeros(len(sets), np.bool_)), spot

    def _located(self, addresses: AddressSets, *, widest: int = NONE) -> tuple[Words, Words, Numbers, Mask]:
        """For each location whose offset is known: its spot, object and step, and whether it is the spot's only one."""
        solution = self.solution
        sizes, found = solution.sizes(addresses.sets), []
        for is_direct, is_wanted in ((True, self.has_regions), (False, self.has_regions & ~solution.is_collapsed)):
            chosen = where((addresses.is_direct == is_direct) & (sizes <= widest))
            which, (names,) = number_rows(addresses.sets[None, chosen])
            found.append(join(solution.locations_in(names, is_wanted), which, chosen))
        location, spot = np.hstack(found)
        owner, offset, stride, span = solution.memory.describe(location)
        # Every element of an array of structs has the same regions, so which one it is does not widen the step.
        stride = stride * ((self.periods[owner] == 0) | (stride % np.maximum(self.periods[owner], 1) != 0))
        span = span * (stride != 0)
        steps = Places(spot, addresses.steps[:, spot]).moved(offset.astype(np.int32), stride, span).steps
        return spot, owner, steps, sizes[spot] == 1

    def _cut(self, objects: Words, offsets: Numbers) -> None:
        offsets = self._folded(objects, offsets)
        sizes = self.sizes[objects]
        is_inside = (offsets > 0) & ((offsets < sizes) | (sizes == 0))
        keys = np.sort(np.concatenate([self.boundaries, (objects.astype(np.int64) << 32 | offsets)[is_inside]]))
        self.boundaries = keys[np.diff(keys, prepend=-1) != 0]

    def _folded(self, objects: Words, offsets: Numbers) -> Numbers:
        periods = self.periods[objects]
        return np.where(periods > 0, offsets % np.maximum(periods, 1), offsets)

    def _cut_at_members(self) -> None:
        """Where a member is selected, and around each pointer or member that is loaded or stored."""
        uses, values = self.uses, self.uses.values
        rows = where((values.op == Op.ADDRESS) & (values.field != NONE))
        members = rows[values.field[rows] != values.field[values.operand(rows, 0)]]
        spot, owner, (offset, stride, span), _ = self._located(self.addresses(members), widest=_WIDEST_CUTTER)
        repeats = (stride > 0) & (span + stride >= np.where(self.sizes[owner] > 0, self.sizes[owner], OPEN_ENDED))
        np.gcd.at(self.periods, owner[repeats], stride[repeats])
        self._cut(owner[repeats | (stride == 0)], offset[repeats | (stride == 0)])

        slots = where(uses.is_access & ~uses.is_variable[uses.used])
        moved = np.where(uses.user_op[slots] == Op.LOAD, uses.user[slots], uses.used.take(slots + 1, mode="clip"))
        addresses = uses.used[slots]
        is_apart = (values.kind[moved] == Kind.POINTER) | (values.size[moved] > 1) & (values.field[addresses] != NONE)
        spot, owner, (offset, stride, _), _ = self._located(self.addresses(addresses[is_apart]), widest=_WIDEST_CUTTER)
        exact = stride == 0
        for end in (0, values.size[moved[is_apart]][spot]):
            self._cut(owner[exact], (offset + end)[exact])

    def split_copies(
        self, targets: AddressSets, sources: AddressSets, sizes: Numbers
    ) -> tuple[Words, Numbers, Numbers]:
        """Cuts copies of known size where either side has a boundary. Gives each lane's copy, offset and size.

        Both sides gain those boundaries, so that members stay apart on their way through a temporary.
        """
        sides = [self._located(side, widest=_WIDEST_CUTTER) for side in (targets, sources)]
        copy, owner = np.hstack([side[:2] for side in sides])
        offset, stride, _ = np.hstack([side[2] for side in sides])
        is_fixed = np.where(self.periods[owner] > 0, stride % np.maximum(self.periods[owner], 1), stride) == 0
        copy, owner, offset = copy[is_fixed], owner[is_fixed], self._folded(owner, offset)[is_fixed]
        begin = owner.astype(np.int64) << 32 | np.maximum(offset, 0)
        every = np.arange(len(sizes), dtype=np.uint32)
        for _ in range(_COPY_CHAIN):
            inside, location = _ranges(*(np.searchsorted(self.boundaries, begin + reach) for reach in (1, sizes[copy])))
            found = np.stack([copy[location], self.boundaries[inside] - begin[location]]).astype(np.uint32)
            cuts = distinct(np.hstack([found, [every, np.zeros_like(every)]]))
            distance, location = join(group(len(sizes), *select(cuts, cuts[1] != 0)), copy)
            self._cut(owner[location], offset[location] + distance)
        lane, start = cuts
        is_last = np.diff(lane, append=NONE) != 0
        return lane, start.astype(np.int64), np.where(is_last, sizes[lane], np.roll(start, -1)) - start

    def footprints(self, addresses: AddressSets, sizes: Words) -> Footprints:
        """The regions that accesses of these sizes touch. No more may be cut after this."""
        loose, (sets,) = number_rows(np.where(addresses.is_direct, np.uint32(0), addresses.sets)[None])
        objects = self.solution.objects(sets, self.solution.is_collapsed & self.has_regions)
        owner, holder = objects.values, owners(objects.starts)
        whole, pair = _ranges(*(np.searchsorted(self.boundaries, owner.astype(np.int64) + end << 32) for end in (0, 1)))
        holder = holder[pair]
        exact, kinds = number_rows(np.vstack([addresses.rows, sizes]))

        spot, owner, (offset, stride, span), is_only = self._located(AddressSets.from_rows(kinds))
        period = self.periods[owner]
        is_fixed = np.where(period > 0, stride % np.maximum(period, 1), stride) == 0
        begin = self._folded(owner, offset)
        end = begin + kinds[5, spot] + np.where(is_fixed, 0, span)
        is_all = ~is_fixed & (span == UNBOUNDED) | (period > 0) & (end > period)
        base = owner.astype(np.int64) << 32
        first = np.searchsorted(self.boundaries, base + np.where(is_all, 0, np.maximum(begin, 0)), "right") - 1
        region, pair = _ranges(
            first, np.searchsorted(self.boundaries, base + np.where(is_all, NONE, end.clip(1, NONE)))
        )

        starts, ends = self._extents()
        is_certain = (is_only & (stride == 0) & (period == 0) & self.is_variable[owner])[pair]
        is_covered = is_certain & (starts[region] >= begin[pair]) & (ends[region] <= end[pair])
        is_begun = is_certain & (starts[region] == begin[pair])
        entry, (footprint, listed) = number_rows(np.stack([spot[pair] + len(sets), region]))

        # A pointer to a scalar that has lost its offsets can still only be at its start.
        is_single = self.solution.sizes(sets) == 1
        narrowest = np.full(len(sets), NONE, np.uint32)
        np.minimum.at(narrowest, loose, sizes)
        extent = self.sizes[self.object_of[whole]]
        fills = is_single[holder] & (extent > 0) & (narrowest[holder] >= extent) & (narrowest[holder] < OPEN_ENDED)
        counts = np.bincount(np.concatenate([holder, footprint]), minlength=len(sets) + kinds.shape[1])
        return Footprints(
            np.stack([loose, exact + len(sets)]),
            Multimap(starts_of(counts), np.concatenate([whole, listed])),
            np.concatenate([fills, mask_of(entry[is_covered], len(listed))]),
            np.concatenate([np.zeros_like(fills), mask_of(entry[is_begun], len(listed))]),
        )

    def _extents(self) -> tuple[Numbers, Numbers]:
        starts, owner = self.boundaries & NONE, self.object_of
        is_last = np.diff(owner, append=NONE) != 0
        return starts, np.where(is_last, np.where(self.sizes[owner] > 0, self.sizes[owner], NONE), np.roll(starts, -1))


def _ranges(first: NDArray[np.intp], last: NDArray[np.intp]) -> tuple[Words, Words]:
    """Every number of each range, and its range."""
    starts = starts_of(np.maximum(last - first, 0), "pairs of an access and a region")
    which = owners(starts)
    return (first[which] + np.arange(len(which)) - starts[which]).astype(np.uint32), which
