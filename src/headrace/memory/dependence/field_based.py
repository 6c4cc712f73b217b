"""Keeps taint from flooding the heap of a large program.

There the points-to analysis ends with one crowd of objects that most pointers may point into, so that any write would
reach any read. The crowd is instead cut by *channel*: one for each struct member, one for other pointers, and one for
all other data. This is no longer sound, since a `memcpy` or a cast can carry data from one channel to another.
"""

import numpy as np

from headrace.llvm.code import Kind
from headrace.llvm.uses import Uses
from headrace.memory.dependence.regions import Footprints, Regions
from headrace.ops.arrays import NONE, Mask, Words, owners

DATA, _POINTERS = NONE, NONE - 1

WIDEST_FOOTPRINT = 64
MOST_VAGUE_ACCESSES = 1000
"""An object is in the crowd if more accesses than this, each with a wider footprint than that, may touch it."""


def fields_of(uses: Uses, addresses: Words, moved: Words) -> Words:
    """For loads and stores. A member whose address is handed out is also reached by accesses that do not name it."""
    fields = uses.values.field[addresses]
    unnamed = np.where(uses.values.kind[moved] == Kind.POINTER, np.uint32(_POINTERS), np.uint32(DATA))
    return np.where((fields == NONE) | np.isin(fields, uses.open_fields), unnamed, fields)


def field_based_regions(regions: Regions, footprints: Footprints, is_shared: Mask) -> Mask:
    """For each region, whether it is in the crowd."""
    widths = footprints.regions.counts
    weight = np.bincount(footprints.of_access.ravel(), minlength=len(widths)) * (widths > WIDEST_FOOTPRINT)
    vague = np.bincount(footprints.regions.values, weight[owners(footprints.regions.starts)], len(is_shared))
    is_crowded: Mask = is_shared & (vague > MOST_VAGUE_ACCESSES) & ~regions.is_constant[regions.object_of]
    return is_crowded
