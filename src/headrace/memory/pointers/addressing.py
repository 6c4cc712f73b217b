"""Where addresses lead, by C's rules: indexing stays in its array, and a converted pointer starts anew."""

import numpy as np

from headrace.llvm.address_types import AddressTypes
from headrace.llvm.address_types import Places as TypedPlaces
from headrace.llvm.code import OPEN_ENDED, UNBOUNDED, Kind, Op
from headrace.llvm.conversions import Conversions
from headrace.llvm.source_types import VOID, TypeKind
from headrace.llvm.uses import LONGEST_CHAIN, Places, Uses
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, where
from headrace.ops.relations import Multimap, group, reachable


class Addressing:
    def __init__(self, uses: Uses, types: AddressTypes, conversions: Conversions) -> None:
        values, self._values, self.conversions = uses.values, uses.values, conversions
        self._model, pointee, used_as = types.model, conversions.pointee, conversions.used_as
        is_computed = (values.block != NONE) & (values.op != Op.LOCAL)
        is_typed = conversions.is_struct | conversions.is_scalar
        is_struct, is_used_typed = lookup(conversions.is_struct, used_as, False), lookup(is_typed, used_as, False)
        is_changed = np.where(is_struct, pointee != used_as, ~lookup(conversions.is_scalar, pointee, False))
        is_changed &= is_struct | (values.op != Op.ADDRESS) | lookup(conversions.is_struct, pointee, False)
        # An offset in bytes may lead to a member that is a pointer.
        is_to_pointer = lookup(uses.code.typing.types.kind, used_as, TypeKind.VOID) == TypeKind.POINTER
        is_bytewise = (values.op == Op.ADDRESS) & (values.stride == 1) & (values.span == UNBOUNDED)
        is_changed |= is_to_pointer & is_bytewise
        self.is_converted: Mask = is_computed & is_used_typed & (is_changed | conversions.is_chosen)
        """For each value, whether it becomes a pointer to a struct, or to scalars, and was not declared so."""
        # A function that is cast may be given pointers of other types than it declares.
        parameters = values.having(Op.PARAMETER)
        is_cast = (conversions.is_cast_function & uses.is_address_taken)[values.function[parameters]]
        self.is_converted[parameters] = is_used_typed[parameters] & is_cast
        self.declared = np.where(is_computed & lookup(is_typed, pointee, False), pointee, np.uint32(NONE))
        is_variable = ((values.op == Op.LOCAL) & ~uses.is_variable | (values.op == Op.GLOBAL)) & lookup(
            conversions.is_struct, pointee, False
        )
        self.type = np.where(self.is_converted, used_as, pointee)
        """For each value, the struct or scalar that it is used to point to, or `NONE`."""
        self.type[~(lookup(is_typed, self.type, False) & (is_computed | (values.op == Op.PARAMETER) | is_variable))] = (
            NONE
        )
        self.struct = np.where(lookup(conversions.is_struct, self.type, False), self.type, np.uint32(NONE))

        members = uses.code.typing.members
        is_followed = (members.owner[:-1] == members.owner[1:]) & (members.bit_offset[:-1] < members.bit_offset[1:])
        self._followed = set(members.type[:-1][is_followed].tolist())
        """The types that some struct has another member after."""
        rows = values.having(Op.ADDRESS)
        self._element, self._length = np.zeros((2, len(values)), np.uint32)
        """Of the array that each `ADDRESS` starts, in bytes, or 0."""
        numbers = where(mask_of(types.number[rows], len(types.places)))
        arrays = np.zeros((len(types.places), 2), np.uint32)
        arrays[numbers] = [self._member_array(types.places[each]) for each in numbers.tolist()] or 0
        self._element[rows], self._length[rows] = arrays[types.number[rows]].T
        # A union's array is not selected, and shows only where it decays.
        evidence, layouts = uses.code.typing.evidence, uses.code.typing.layouts
        decays, bases = values.decayed_size(rows) > 1, values.address(rows)
        decays = rows[decays & (values.op[bases] == Op.ADDRESS) & (self._element[bases] == 0)]
        self._element[decays] = [layouts[each].element_size for each in evidence.layout[decays].tolist()]
        is_longer = values.decayed_size(decays) <= self._element[decays]
        self._length[decays] = np.where(is_longer, OPEN_ENDED, np.minimum(values.decayed_size(decays), OPEN_ENDED))
        # The C++ library builds objects in arrays of bytes, whose start is then no place anywhere in them.
        is_storage = (self._element[rows] == 1) & lookup(uses.code.functions.is_library, values.function[rows], False)
        self._element[rows[is_storage]] = 0

        # What follows a struct is an array of bytes, as are the bytes of one that are used as another struct.
        sizes, offset = uses.code.typing.types.size, values.offset(rows) + values.index_bytes[rows].view(np.int32)
        own, wanted = self.struct[values.address(rows)], used_as[rows]
        is_arithmetic = (uses.code.typing.evidence.index_count[rows] == 1) & (values.index_bytes[rows] != NONE)
        is_arithmetic &= (offset > 0) & (wanted != own)
        is_arithmetic[is_arithmetic] = ~conversions.begins_with(own[is_arithmetic], wanted[is_arithmetic])
        is_past = (own != NONE) & (offset >= lookup(sizes, own, 0))
        # `memcpy(header + 1, ...)` shows no type, so it goes by what is done with such headers elsewhere.
        is_past &= np.isin(own, own[is_arithmetic & is_past & (wanted != NONE)]) | (pointee[rows] != own)
        is_inside = self.is_converted[rows] & is_struct[rows] & (values.stride[rows] == 0)
        chosen = where(is_arithmetic & (is_past | is_inside))
        self._element[rows[chosen]] = 1
        self._length[rows[chosen]] = np.where(is_past, OPEN_ENDED, lookup(sizes, wanted, VOID))[chosen]

        # A function that adds bytes to a struct which it has just been given as a `void *` lays out what follows it.
        flow, calls = _local_flow(uses), values.having(Op.CALL)
        is_new = reachable(flow, calls[self.is_converted[calls]])
        moved = rows[(values.stride[rows] == 1) & (values.span[rows] == UNBOUNDED) & (own != NONE)]
        is_tail = is_new[values.address(moved)] & ~mask_of(uses.used[uses.is_access], len(values))[moved]
        tails, others = moved[is_tail], moved[~is_tail]
        self._offset, self._is_exact = values.offset() + values.index_bytes.view(np.int32), values.index_bytes != NONE
        self._element[tails], self._length[tails], self._is_exact[tails] = 1, OPEN_ENDED, True
        self._offset[tails] = sizes[self.struct[values.address(tails)]]
        # A pointer is used as its scalars if they are accessed, or if it leaves its function with that type.
        slots = where(uses.is_access & ~uses.is_variable[uses.used] | conversions.is_handed_on_typed)
        self.is_kept = reachable(group(len(values), flow.values, owners(flow.starts)), uses.used[slots])
        """For each value, whether its function uses it as the scalars that it points to, and not only to add bytes."""
        slots = where(uses.is_access & (lookup(sizes, pointee[uses.used], 0) == 1))
        moved, is_store = uses.user[slots], uses.user_op[slots] == Op.STORE
        moved[is_store] = values.stored(moved[is_store])
        self.is_word_in_bytes = mask_of(uses.used[slots[values.size[moved] >= uses.code.pointer_size]], len(values))
        """For each value, whether it is declared to point to bytes, and a word is loaded or stored there."""
        self.is_given = reachable(flow, parameters)
        """For each value, whether its function computes it from a parameter."""
        is_untyped = (values.kind == Kind.POINTER) & (pointee == VOID) & ~uses.is_variable
        self.is_from_void = reachable(flow, where(is_untyped)) | (pointee == NONE)
        """Whether it computes it from a `void *`, or its type is not known."""
        is_moved = reachable(flow, rows[(values.stride[rows] == 1) & (values.span[rows] == UNBOUNDED)])
        self.is_by_offset = is_moved & (lookup(sizes, self.type, 0) > 1)
        """For each value, whether it is a pointer to more than a byte that its function computes by adding bytes."""
        is_member = (
            (values.field[rows] != NONE)
            & (self._element[rows] != 1)
            & ~lookup(conversions.is_struct, pointee[rows], False)
        )
        self.is_in_struct = reachable(flow, others) | mask_of(
            rows[is_member | is_arithmetic & is_inside & ~is_past & (own != NONE)], len(values)
        )
        """For each value, whether it is the address of a scalar member, or visibly that of a struct plus some bytes."""

    def _member_array(self, places: TypedPlaces) -> tuple[int, int]:
        """An array that ends its struct may be longer than it is declared, unless that struct lies amid others."""
        model = self._model
        if (
            len(places) != 1
            or not (place := places[0]).path
            or model.kind[place.type] != TypeKind.ARRAY
            or place.offset
        ):
            return 0, 0
        if place.path[-1].type != place.type:
            return 0, 0
        owner, size = place.path[-1].owner, min(model.size[model.element(place.type)], OPEN_ENDED)
        is_last = place.path[-1] is model.members(owner)[-1]
        is_last &= model.size[place.type] <= size or owner not in self._followed
        return size, OPEN_ENDED if is_last else min(model.size[place.type], OPEN_ENDED)

    def folded(self, places: Places, *, is_passed_on: bool = False) -> Places:
        """The same places with the chains of `ADDRESS` rows at their bases folded in, as far as the last conversion.

        A pointer that `is_passed_on` may be moved again, so there a constant index stands for any. Such a pointer is
        itself a row, and is folded even if it is converted.
        """
        values, places = self._values, places[np.ones(len(places.base), np.bool_)]
        pending = where(places.base < len(values))
        for depth in range(LONGEST_CHAIN):
            rows = places.base[pending]
            is_folded = (values.op[rows] == Op.ADDRESS) & (~self.is_converted[rows] | (is_passed_on and not depth))
            pending, rows = pending[is_folded], rows[is_folded]
            if not len(pending):
                break
            moved = self._confined(places[pending], rows, is_passed_on)
            is_exact = self._is_exact[rows] & ((self._element[rows] != 0) | (not is_passed_on))
            offset = np.where(is_exact, self._offset[rows], values.offset(rows))
            # The characters in the first element of an array of structs stand for those in all.
            is_indexed = ~is_exact & ~((moved.stride == 1) & (moved.span < values.stride[rows]))
            moved = moved.moved(offset, values.stride[rows] * is_indexed, values.span[rows] * is_indexed)
            places.base[pending], places.offset[pending] = values.address(rows), moved.offset
            places.stride[pending], places.span[pending] = moved.stride, moved.span
        return places

    def _confined(self, steps: Places, rows: Words, is_passed_on: bool) -> Places:
        """Keeps the steps that are taken from the start of an array within it."""
        element, length = self._element[rows].astype(np.int64), self._length[rows]
        chosen = where((element != 0) & (steps.offset >= 0) & ((steps.span >= OPEN_ENDED) | is_passed_on))
        stride = np.gcd(steps.stride[chosen], element[chosen] if is_passed_on else 0)
        steps.offset[chosen] = np.where(
            steps.span[chosen] == OPEN_ENDED, steps.offset[chosen], steps.offset[chosen] % stride
        )
        steps.stride[chosen] = stride
        steps.span[chosen] = np.where(
            length[chosen] == OPEN_ENDED,
            OPEN_ENDED,
            np.maximum(length[chosen] - steps.offset[chosen] - 1, 0) // stride * stride,
        )
        return steps


def _local_flow(uses: Uses) -> Multimap:
    """From each pointer to those that its function makes of it, through plain variables and address arithmetic."""
    values, (accesses, variables) = uses.values, uses.variable_accesses
    rows, is_load = values.having(Op.ADDRESS), values.op[accesses] == Op.LOAD
    source = np.concatenate([values.address(rows), variables[is_load], values.stored(accesses[~is_load])])
    return group(len(values), source, np.concatenate([rows, accesses[is_load], variables[~is_load]]))
