"""What each object of a C++ or Rust program can hold, by its size and the source's types.

Their bitcode does not show where a pointer is converted, so the struct types of C are of no use. But a reference
always leads to what it is declared to. So each is *narrowed* to the objects that hold its class. That sorts out the
pointers that have met in the variants of an enum, in the receiver of a virtual call, or in a shared helper.
"""

from typing import NamedTuple

from headrace.analysis.pointers.constraints import Bounds
from headrace.llvm.listing import Listing
from headrace.llvm.uses import Uses
from headrace.memory.holdings.classes import Classes
from headrace.memory.holdings.kinds import object_bounds
from headrace.memory.holdings.references import narrowed_values
from headrace.ops.arrays import Words


class Holdings(NamedTuple):
    narrowed: Words
    """For each value, the class that it points to, or `NONE`."""
    bounds: Bounds
    """With an element for each value, which holds for the object that it declares or allocates."""


def find_holdings(listing: Listing, uses: Uses) -> Holdings:
    classes = Classes(listing.code)
    narrowed = narrowed_values(uses, classes)
    return Holdings(narrowed, object_bounds(listing, classes))
