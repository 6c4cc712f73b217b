"""What each value of the program can carry, by its type."""

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Kind, Op
from headrace.llvm.conversions import Conversions
from headrace.llvm.source_types import VOID
from headrace.llvm.uses import Uses
from headrace.memory.dependence.carriers.containers import BOTH, Cargo, Containers, members_at
from headrace.memory.pointers.lowering import Lowered
from headrace.memory.pointers.value_flow import ValueFlow
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, number_rows, reachable

_ADDRESSES_IN_A_ROW = 4


class Cargoes:
    """Each member is a column with a row for each value."""

    def __init__(self, uses: Uses, lowered: Lowered, containers: Containers) -> None:
        self._values, self._by_type, addressing = uses.values, containers.cargo, lowered.addressing
        values, conversions, types = uses.values, addressing.conversions, uses.code.typing.types
        pointee = np.where(addressing.type != NONE, addressing.type, conversions.pointee)
        self.own, declared = self._of(pointee), self._of(conversions.pointee)
        """By the type that it is used as."""
        # The types of C++ and Rust are erased here. As a `void *`, each pointer would mix all the members behind it.
        self.own *= uses.code.is_plain_c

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
        # A union's array is not selected, and shows only where it decays.
        is_member |= (self.own[values.address(rows)] == 0) & (values.op[values.address(rows)] == Op.ADDRESS)
        # An offset in bytes from a `void *` may select any member of a record.
        is_offset = (values.stride[rows] == 1) & (pointee[values.address(rows)] == VOID) & _moves_pointer(uses)[rows]
        self.is_apart = mask_of(rows[is_member & ~is_way | is_offset], len(values))
        """Whether it is the address of a member that its base does not carry."""
        self.is_disguised = _disguised_pointers(uses, conversions)
        """Whether it is an integer that may put a pointer into memory."""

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


def _moves_pointer(uses: Uses) -> Mask:
    """For each value, whether a pointer is loaded or stored there."""
    values, slots = uses.values, where(uses.is_access)
    moved, is_store = uses.user[slots], uses.user_op[slots] == Op.STORE
    moved[is_store] = values.stored(moved[is_store])
    return mask_of(uses.used[slots[values.kind[moved] == Kind.POINTER]], len(values))


def _disguised_pointers(uses: Uses, conversions: Conversions) -> Mask:
    """One is cast from a pointer, is loaded for an atomic operation, or is a union on its way through a call."""
    values, flow = uses.values, ValueFlow(uses)
    is_word = (values.kind == Kind.INTEGER) & (values.size >= uses.code.pointer_size)
    loads, stores = where(is_word & (values.op == Op.LOAD) & ~conversions.is_chosen), values.having(Op.STORE)
    loads = loads[conversions.may_hold_pointer(at := values.address(loads)) & (conversions.pointee[at] != VOID)]
    stored = values.stored(stores[conversions.may_hold_pointer(values.address(stores))])
    is_loaded = reachable(group(len(values), *flow.moves), np.append(loads, values.having(Op.EXCHANGE)))
    is_moved = (flow.is_address_number | is_loaded) & mask_of(stored, len(values)) | mask_of(loads, len(values))
    is_disguised: Mask = is_word & (is_moved | conversions.is_in_registers)
    return is_disguised
