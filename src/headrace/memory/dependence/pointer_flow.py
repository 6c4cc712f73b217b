"""What each pointer to text is computed from, without going through memory."""

from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import FIRST_STRUCT
from headrace.llvm.code import Kind, Op
from headrace.memory.calls import Calls
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.statements import arguments_of, internal_calls
from headrace.memory.pointers.builder import Origin
from headrace.memory.pointers.outside import outside_object
from headrace.memory.versions import link_versions
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import distinct_values, group, join, reachable
from headrace.ops.tables import Table, rows_at


class Steps(NamedTuple):
    """The target is computed from the source."""

    source: Words
    target: Words
    site: Words
    """The call that it enters or leaves, or `NONE`."""
    is_return: Words


class PointerFlow:
    """Its nodes are the values, and then the phis of plain variables."""

    def __init__(self, regions: Regions, calls: Calls, device: hr.Device) -> None:
        self._regions, self._calls, self._uses, values = regions, calls, regions.uses, regions.uses.values
        self._steps, self.function = Table(Steps), values.function
        is_pointer: Mask = values.kind == Kind.POINTER
        self._is_struct = is_pointer & (regions.lowered.struct_of >= FIRST_STRUCT)
        self._add_local_steps()
        self._add_variables(device)
        self._add_calls()
        self.listed_structs = self._add_variadic_arguments()
        """The pointers to structs among variadic arguments. They carry the text that their members point to."""
        self.edges = rows_at(
            self._steps.rows, ~mask_of(where(self._is_struct), len(self.function))[self._steps.rows.target]
        )
        is_computed = mask_of(self.edges.target, len(self.function))[: len(values)]
        self.is_origin: Mask = is_pointer & (self._from_outside() | ~is_computed & ~self._is_unset())
        """For each value, whether it may be a pointer that no edge leads to."""

    def _add_local_steps(self) -> None:
        uses, values, op = self._uses, self._uses.values, self._uses.user_op
        is_moved = (op == Op.ADDRESS) & uses.is_first & ~self._is_struct[uses.used] & (values.field[uses.user] == NONE)
        is_moved &= ~np.isin(values.op[uses.used], (Op.LOCAL, Op.GLOBAL))
        is_chosen = ((op == Op.PHI) | (op == Op.SELECT)) & (values.kind[uses.used] == Kind.POINTER)
        slots = where((is_moved | is_chosen) & (values.block[uses.user] != NONE))
        self._steps.add(uses.used[slots], uses.user[slots], NONE, False)
        calls, callees = values.direct_calls()
        calls = calls[self._regions.lowered.externals.returns_first[callees] & (values.argument(calls, 0) != NONE)]
        self._steps.add(values.argument(calls, 0), calls, NONE, False)

    def _add_variables(self, device: hr.Device) -> None:
        uses, values = self._uses, self._uses.values
        rows, variables = uses.variable_accesses
        is_write = values.op[rows] == Op.STORE
        wanted = where(mask_of(variables[~is_write & (values.kind[rows] == Kind.POINTER)], len(values))[variables])
        rows, is_write = rows[wanted], is_write[wanted]
        links, phi_function = link_versions(uses, rows, variables[wanted], is_write, device)
        nodes = np.concatenate([rows, len(values) + np.arange(len(phi_function), dtype=np.uint32)])
        self.function = np.concatenate([self.function, phi_function])
        self._steps.add(*nodes[links], NONE, False)
        self._steps.add(values.stored(rows[is_write]), rows[is_write], NONE, False)

    def _add_calls(self) -> None:
        uses, values, calls, functions = self._uses, self._uses.values, self._calls, self._uses.code.functions
        site, callee = rows_at(edges := internal_calls(uses, calls), calls.via[edges.site] == NONE)
        arguments = arguments_of(values, calls.row[site])
        call, position, slot = rows_at(
            arguments, arguments.position < functions.parameter_count[callee[arguments.call]]
        )
        self._steps.add(uses.used[slot], functions.body_starts[callee[call]] + position, site[call], False)

        is_followed = ~self._regions.lowered.constraints.callees.allocates[callee]
        returns = where((uses.user_op == Op.RETURN) & (values.kind[uses.used] == Kind.POINTER))
        by_function = group(len(functions), values.function[uses.user[returns]], uses.used[returns])
        returned, site = join(by_function, callee[is_followed], site[is_followed])
        self._steps.add(returned, calls.row[site], site, True)

    def _is_unset(self) -> Mask:
        """A parameter gets its pointers from calls alone."""
        return np.equal(self._uses.values.op, Op.PARAMETER) & ~self._is_struct

    def _from_outside(self) -> Mask:
        """The results of allocators and of outside code, and what a library or a user passes."""
        values, calls, functions, regions = self._uses.values, self._calls, self._uses.code.functions, self._regions
        site, callee = calls.edges
        is_own = (
            regions.lowered.constraints.callees.allocates[callee]
            | ~functions.is_defined[callee] & calls.is_indirect[site]
        )
        results = calls.row[np.append(site[is_own & (calls.via[site] == NONE)], where(calls.may_be_external))]
        parameters = values.having(Op.PARAMETER)
        user = mask_of(np.array([outside_object(self._uses.code, "user")]), len(regions.has_regions))
        is_given = regions.count(regions.set_of(parameters), user) > 0
        is_given &= mask_of(calls.entry_points, len(functions))[values.function[parameters]]
        is_given |= mask_of(callee[calls.via[site] != NONE], len(functions))[values.function[parameters]]
        return mask_of(np.append(results, parameters[is_given]), len(values))

    def _add_variadic_arguments(self) -> Words:
        """A `va_list` carries the text of all the arguments, and so does each pointer that is read by way of it."""
        uses, values, calls, functions = self._uses, self._uses.values, self._calls, self._uses.code.functions
        is_start = np.array([each.startswith("llvm.va_start") for each in functions.symbols], np.bool_)
        starts = calls.row[calls.sites_of(where(is_start)).site]
        lists = uses.places(values.argument(starts, 0)).base
        is_of_list = self._leading_only_to(np.append(starts, lists))
        loads = self._follow_members(is_of_list)

        # A struct among them, such as a string with its length, is followed one step further.
        steps = rows_at(self._steps.rows, self._steps.rows.site == NONE)
        is_listed = reachable(group(len(self.function), steps.source, steps.target), loads)[: len(values)]
        is_listed &= self._is_struct & ~is_of_list
        members = where(
            (values.op == Op.ADDRESS)
            & lookup(is_listed, uses.places(np.arange(len(values), dtype=np.uint32)).base, False)
        )
        self._follow_members(is_listed | mask_of(members, len(values)))
        self._is_struct &= ~(is_of_list | is_listed | mask_of(members, len(values)))

        site, which = join(group(len(functions), *calls.edges[::-1]), values.function[starts])
        site, which = site[calls.via[site] == NONE], which[calls.via[site] == NONE]
        call, position, slot = arguments_of(values, calls.row[site])
        is_rest = position >= functions.parameter_count[values.function[starts[which[call]]]]
        is_rest &= values.kind[uses.used[slot]] == Kind.POINTER
        self._steps.add(passed := uses.used[slot[is_rest]], lists[which[call[is_rest]]], site[call[is_rest]], False)
        is_struct = lookup(
            self._regions.lowered.addressing.conversions.is_struct,
            self._regions.lowered.addressing.conversions.pointee[passed],
            False,
        )
        return distinct_values(passed[is_struct]) if is_listed.any() else passed[:0]

    def _leading_only_to(self, rows: Words) -> Mask:
        """The pointers to the objects of these values and to no other of the program's."""
        values, regions, lowered = self._uses.values, self._regions, self._regions.lowered
        is_wanted = np.isin(lowered.object_row, rows)
        is_other = ~is_wanted & np.isin(lowered.object_origin, (Origin.GLOBAL, Origin.LOCAL, Origin.HEAP))
        pointers = where((values.kind == Kind.POINTER) & (values.function != NONE))
        sets = regions.addresses(pointers).sets
        has_one = regions.count(sets, is_wanted) > 0
        return mask_of(pointers[has_one][regions.count(sets[has_one], is_other) == 0], len(values))

    def _follow_members(self, is_base: Mask) -> Words:
        """Adds a step from these pointers to the addresses and the pointers that come of them. Gives the latter."""
        uses, values = self._uses, self._uses.values
        slots = where(uses.is_first & np.isin(uses.user_op, (Op.ADDRESS, Op.LOAD)) & is_base[uses.used])
        slots = slots[(values.kind[uses.user[slots]] == Kind.POINTER) & ~uses.is_variable[uses.used[slots]]]
        self._steps.add(uses.used[slots], uses.user[slots], NONE, False)
        loads: Words = uses.user[slots[uses.user_op[slots] == Op.LOAD]]
        return loads
