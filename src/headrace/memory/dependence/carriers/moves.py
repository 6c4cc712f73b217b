"""What each pointer is computed from, without going through memory."""

from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.llvm.address_types import intrinsic_calls
from headrace.llvm.code import Kind, Op
from headrace.memory.calls import Calls
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.statements import arguments_of, called_back, has_arguments
from headrace.memory.pointers.builder import Origin
from headrace.memory.pointers.outside import outside_object
from headrace.memory.pointers.value_flow import ValueFlow
from headrace.memory.versions import link_versions
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import group, join
from headrace.ops.tables import Table


class Move(NamedTuple):
    source: Words
    target: Words
    at: Words
    """The instruction that uses the source."""
    site: Words
    """The call that it enters or leaves, or `NONE`."""
    is_return: Words


class Moves:
    """Its nodes are the values, and then the phis of plain variables."""

    def __init__(self, regions: Regions, calls: Calls, unread: Words, device: hr.Device) -> None:
        self._regions, self._calls, self._uses, values = regions, calls, regions.uses, regions.uses.values
        self._moves, self.function = Table(Move), values.function
        self.is_address_number = ValueFlow(regions.uses).is_between_pointers
        self._is_pointer = (values.kind == Kind.POINTER) | self.is_address_number
        self._add_instructions()
        self._add_variables(device)
        self._add_calls()
        self.is_listed = self._add_variadic_arguments(unread)
        """For each value, whether it leads to a `va_list` or its arguments. It stands for each of those pointers."""
        self.rows = self._moves.rows
        self.is_new, self.is_given = self._new_pointers(), self._from_outside()
        """For each value, whether it may be the address of new memory, and whether outside code may supply it."""

    def _add(self, sources: Words, targets: Words) -> None:
        self._moves.add(sources, targets, targets, NONE, False)

    def _add_instructions(self) -> None:
        uses, values, op = self._uses, self._uses.values, self._uses.user_op
        is_chosen = (
            np.isin(op, (Op.PHI, Op.SELECT, Op.CAST, Op.BINARY))
            & self._is_pointer[uses.used]
            & self._is_pointer[uses.user]
        )
        slots = where(((op == Op.ADDRESS) & uses.is_first | is_chosen) & (values.block[uses.user] != NONE))
        self._add(uses.used[slots], uses.user[slots])
        calls, callees = values.direct_calls()
        calls = calls[self._regions.lowered.externals.returns_first[callees] & (values.argument(calls, 0) != NONE)]
        self._add(values.argument(calls, 0), calls)

    def _add_variables(self, device: hr.Device) -> None:
        uses, values = self._uses, self._uses.values
        rows, variables = uses.variable_accesses
        is_write = values.op[rows] == Op.STORE
        wanted = where(mask_of(variables[~is_write & self._is_pointer[rows]], len(values))[variables])
        rows, is_write = rows[wanted], is_write[wanted]
        (source, target), phi_function = link_versions(uses, rows, variables[wanted], is_write, device)
        nodes = np.concatenate([rows, len(values) + np.arange(len(phi_function), dtype=np.uint32)])
        self.function, held = np.concatenate([self.function, phi_function]), nodes.copy()
        held[where(is_write)] = values.stored(rows[is_write])
        self._moves.add(
            held[source], nodes[target], np.append(rows, np.full_like(phi_function, NONE))[source], NONE, False
        )

    def _add_calls(self) -> None:
        """An allocator is not entered. It gives a new block, or the one that it resizes."""
        uses, values, calls, functions = self._uses, self._uses.values, self._calls, self._uses.code.functions
        callees, is_own = self._regions.lowered.constraints.callees, calls.via == NONE
        site, callee = calls.edges(is_own & has_arguments(values, calls))
        call, position, slot = arguments_of(values, calls.row[site])
        is_resized = position == callees.resized[callee[call]]
        self.is_resized = mask_of(uses.user[slot[is_resized]], len(values))
        """For each value, whether it is such a call."""
        self._add(uses.used[slot[is_resized]], uses.user[slot[is_resized]])

        is_entered = functions.is_defined & ~callees.allocates[: len(functions)]
        is_passed = is_entered[callee[call]] & (position < functions.parameter_count[callee[call]])
        call, position, slot = call[is_passed], position[is_passed], slot[is_passed]
        parameters = functions.body_starts[callee[call]] + position
        self._moves.add(uses.used[slot], parameters, uses.user[slot], site[call], False)
        returns = where((uses.user_op == Op.RETURN) & self._is_pointer[uses.used])
        by_function = group(len(functions), values.function[uses.user[returns]], returns)
        site, callee = calls.edges(is_own, is_entered & (by_function.counts > 0))
        slot, site = join(by_function, callee, site)
        self._moves.add(uses.used[slot], calls.row[site], uses.user[slot], site, True)

    def _new_pointers(self) -> Mask:
        lowered, calls, count = self._regions.lowered, self._calls, self._calls.function_count
        allocates = lowered.constraints.callees.allocates[:count] | lowered.externals.returns_new[:count]
        is_local: Mask = (self._uses.values.op == Op.LOCAL) & ~self._uses.is_variable
        return is_local | mask_of(calls.rows_calling(allocates), len(is_local))

    def _from_outside(self) -> Mask:
        """The results of outside code, and what a library or a user passes."""
        values, calls, functions, regions = self._uses.values, self._calls, self._uses.code.functions, self._regions
        is_foreign = ~functions.is_defined & ~regions.lowered.constraints.callees.allocates[: len(functions)]
        outside = np.array([outside_object(self._uses.code, name) for name in ("unknown", "user")])
        results = calls.row[calls.may_be_external & (calls.via == NONE)]
        results = results[regions.count(regions.set_of(results), mask_of(outside, len(regions.has_regions))) > 0]
        foreign = calls.rows_calling(is_foreign)
        results = np.append(results, foreign[calls.is_indirect[calls.site_of(foreign)]])
        parameters = values.having(Op.PARAMETER)
        user = mask_of(np.array([outside_object(self._uses.code, "user")]), len(regions.has_regions))
        is_given = regions.count(regions.set_of(parameters), user) > 0
        is_given &= mask_of(calls.entry_points, len(functions))[values.function[parameters]]
        is_given |= called_back(self._uses, calls)[values.function[parameters]]
        return mask_of(np.append(results, parameters[is_given]), len(values))

    def _add_variadic_arguments(self, unread: Words) -> Mask:
        uses, values, calls, functions = self._uses, self._uses.values, self._calls, self._uses.code.functions
        starts, copies = intrinsic_calls(uses, "llvm.va_start", 1), intrinsic_calls(uses, "llvm.va_copy", 2)
        lists, others = uses.places(values.argument(starts, 0)).base, intrinsic_calls(uses, "llvm.memcpy", 2)
        # On AArch64 a list is a struct, so it is passed as a copy.
        sizes = values.variable_size(values.argument(others, 0))
        others = others[(sizes > 0) & np.isin(sizes, values.variable_size(lists))]
        while True:
            every = np.append(lists, uses.places(values.argument(copies, 0)).base)
            is_listed = self._leading_only_to(np.append(starts, every)) | mask_of(every, len(values))
            if not (is_copy := is_listed[values.argument(others, 1)]).any():
                break
            copies, others = np.append(copies, others[is_copy]), others[~is_copy]
        slots = where(uses.is_first & (uses.user_op == Op.LOAD) & (is_listed & ~uses.is_variable)[uses.used])
        self._add(uses.used[slots], uses.user[slots])
        self._moves.add(values.argument(copies, 1), uses.places(values.argument(copies, 0)).base, copies, NONE, False)

        site, callee = calls.edges(calls.via == NONE, mask_of(values.function[starts], len(functions)))
        site, which = join(group(len(functions), callee, site), values.function[starts])
        call, position, slot = arguments_of(values, calls.row[site])
        is_rest = position >= functions.parameter_count[values.function[starts[which[call]]]]
        is_rest &= ~np.isin(slot, unread)
        call, slot = (each[is_rest & (values.kind[uses.used[slot]] == Kind.POINTER)] for each in (call, slot))
        self._moves.add(uses.used[slot], lists[which[call]], uses.user[slot], site[call], False)
        return is_listed

    def _leading_only_to(self, rows: Words) -> Mask:
        """The pointers to the objects of these values and to no other of the program's."""
        values, regions, lowered = self._uses.values, self._regions, self._regions.lowered
        is_wanted = np.isin(lowered.object_row, rows)
        is_other = ~is_wanted & np.isin(lowered.object_origin, (Origin.GLOBAL, Origin.LOCAL, Origin.HEAP))
        pointers = where((values.kind == Kind.POINTER) & (values.function != NONE))
        sets = regions.addresses(pointers).sets
        has_one = regions.count(sets, is_wanted) > 0
        return mask_of(pointers[has_one][regions.count(sets[has_one], is_other) == 0], len(values))
