"""What each object of a C++ or Rust program can hold, by its size and the source's types.

Their bitcode does not show where a pointer is converted, so the struct types of C are of no use. But a reference
always leads to what it is declared to. So each is *narrowed* to the objects that hold its class. That sorts out the
pointers that have met in the variants of an enum, in the receiver of a virtual call, or in a shared helper.
"""

from headrace.analysis.pointers.constraints import PLAIN_DATA, Bounds
from headrace.llvm.listing import Listing
from headrace.llvm.mangling import Language
from headrace.llvm.uses import Uses
from headrace.memory.holdings.classes import Classes
from headrace.memory.holdings.kinds import object_bounds, object_types
from headrace.memory.holdings.references import narrowed_values
from headrace.memory.holdings.slots import Slots
from headrace.ops.arrays import Mask, mask_of, owners


class Holdings:
    def __init__(self, listing: Listing, uses: Uses) -> None:
        self._listing, self._classes, self._made = listing, Classes(listing.code), object_types(listing.code)
        self.typing = uses.code.typing
        self.slots = Slots(uses, self._classes, self._made) if Language.RUST in uses.code.typing.languages else None
        self.narrowed = narrowed_values(uses, self._classes, self.slots)
        """For each value, the class that it points to, or `NONE`."""

    def bounds(self) -> Bounds:
        """For each value, those of the object that it declares or allocates. No class may be asked for after this."""
        return object_bounds(self._listing, self._classes, self._made)

    def has_no_pointers(self, bounds: Bounds) -> Mask:
        """For each kind, whether it is that of plain data in a Rust program."""
        held = bounds.classes
        is_plain = (held.values <= PLAIN_DATA) | (held.values >= self._classes.first_union) & (
            held.values < self._classes.table
        )
        is_so: Mask = (held.counts > 0) & ~mask_of(owners(held.starts)[~is_plain], len(held.counts))
        is_so[0] = False
        return is_so & (self.slots is not None)
