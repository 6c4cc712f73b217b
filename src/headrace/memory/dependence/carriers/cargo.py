"""What each value of the program can carry, by its type."""

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Kind, Op
from headrace.llvm.source_types import VOID
from headrace.llvm.uses import Uses
from headrace.memory.dependence.carriers.containers import BOTH, Cargo, Containers, members_at
from headrace.memory.pointers.lowering import Lowered
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import number_rows

_ADDRESSES_IN_A_ROW = 4


class Cargoes:
    """Each member is a column with a row for each value."""

    def __init__(self, uses: Uses, lowered: Lowered, containers: Containers) -> None:
        self._values, self._by_type, addressing = uses.values, containers.cargo, lowered.addressing
        values, conversions, types = uses.values, addressing.conversions, uses.code.typing.types
        pointee = np.where(addressing.type != NONE, addressing.type, conversions.pointee)
        self.own, declared = self._of(pointee), self._of(conversions.pointee)
        """By the type that it is used as."""

        # A counter that a callback gets as a `void *`, or a `%n` as its argument, has nothing to do with text there.
        is_struct, is_converted = addressing.struct != NONE, addressing.is_converted
        is_counter = is_converted & ~is_struct & ((conversions.pointee == VOID) | conversions.is_chosen)
        is_counter &= (self.own == Cargo.TEXT) & (lookup(types.size, pointee, 0) > 1) & (values.op != Op.CALL)
        self.own[is_counter] = 0
        is_cast = is_converted & is_struct & (self.own != Cargo.TEXT) & (declared & Cargo.TEXT != 0)
        self.is_overlay: Mask = is_cast
        """Whether it lays a struct over what may be text."""
        self.is_over_text: Mask = is_cast & (declared == Cargo.TEXT) & ~addressing.is_by_offset
        """Whether that surely is text."""

        self.is_handle: Mask = lookup(containers.is_handle, pointee, True)
        """Whether its type does not show what lies there."""
        self.is_slot = lookup(conversions.is_pointer, pointee, False)
        """Whether it points to a pointer."""
        targets = np.array([lowered.layouts.model.element(each) for each in types.target.tolist()], np.uint32)
        self.behind = np.where(self.is_slot, lookup(containers.cargo[targets], pointee, 0), np.uint32(BOTH))
        """The cargo of a pointer that is stored where it points."""
        self.leading = lookup(np.array(list(map(containers.leading, range(len(targets)))), np.uint32), pointee, 0)
        """As `Containers.leading` says of its record."""
        is_whole = is_converted & is_struct & (self.own == Cargo.POINTERS) | addressing.is_by_offset
        self.extent = (lookup(types.size, pointee, 0).clip(0, OPEN_ENDED) * is_whole).astype(np.uint32)
        """If a conversion makes it, the size of the container or member that it points to. Else 0."""

        rows = values.having(Op.ADDRESS)
        member, members = number_rows(members_at(uses, lowered, rows))
        ways = [(containers.ways.get(struct), offset) for struct, offset in members.T.tolist()]
        is_inside = np.array([each is not None for each, _ in ways], np.bool_)[member]
        is_way = np.array([offset in (each or ()) for each, offset in ways], np.bool_)[member]
        is_member = is_inside | (values.field[rows] != NONE) & np.isin(self.own[values.address(rows)], (0, BOTH))
        self.is_apart = mask_of(rows[is_member & ~is_way], len(values))
        """Whether it is the address of a member that its base does not carry."""

    def _of(self, pointee: Words) -> Words:
        """Adding bytes to a pointer leaves it what it was."""
        values = self._values
        cargo: Words = lookup(self._by_type, pointee, BOTH) * (values.kind == Kind.POINTER)
        rows = where((values.op == Op.ADDRESS) & (values.field == NONE))
        is_untyped = (pointee[values.address(rows)] == VOID) & (cargo[rows] == Cargo.TEXT)
        rows = rows[(pointee[rows] == NONE) | is_untyped]
        for _ in range(_ADDRESSES_IN_A_ROW):
            cargo[rows] = cargo[values.address(rows)]
        return cargo
