"""The pointers that cannot be tainted themselves. One that is taints all that it leads to, so a mistake spreads far."""

import numpy as np

from headrace.analysis.pointers.constraints import FIRST_STRUCT, FOREIGN, LENT
from headrace.checks.taint.binding import Binding, Bindings
from headrace.checks.taint.rules import RESULT, Role
from headrace.llvm.code import Kind, Op
from headrace.memory.dependence.non_returning import calls_to
from headrace.memory.dependence.regions import Regions
from headrace.memory.pointers.value_flow import ValueFlow
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, lookup, mask_of, where
from headrace.ops.relations import group, reachable


def clean_pointers(program: AnalysedProgram, regions: Regions, bindings: Bindings) -> Words:
    """What an allocator returns, and each pointer to a struct that cannot lead to one that came as input."""
    uses, values, lowered, memory = program.uses, program.values, program.lowered, regions.solution.memory
    callees = lowered.constraints.callees
    is_fresh = lookup(callees.allocates & (callees.resized == NONE), values.function, False)

    bound = [each for role in (Role.SOURCE, Role.PROPAGATOR) for each in bindings.calls[role]]
    results = [each.rows for each in bound if RESULT in each.entry.outputs and each.entry.is_built_in]
    given = [each.rows for each in bound if RESULT in each.entry.outputs and not each.entry.is_built_in]
    given += [np.array([each.node for each in bindings.values if not each.entry.is_built_in], np.uint32)]
    given += [_filled_pointers(program, each) for each in bindings.calls[Role.SOURCE]]
    given += [calls_to(program.calls, lowered.externals.is_unknown)]
    is_result, is_given = (
        mask_of(regions.objects(regions.set_of(np.concatenate([uses.used[:0], *rows])))[0], len(memory.flags))
        for rows in (results, given)
    )
    # All of a library's structs are views of the same memory, so only those that were given count.
    is_result[
        memory.links.view[(is_result & (memory.flags & LENT == 0))[memory.links.owner] & (memory.links.is_guessed == 0)]
    ] = True
    is_input = is_result & (memory.flags & (LENT | FOREIGN) == 0) | regions.solution.reachable(is_given, uses.used[:0])
    structs = where(
        (lowered.struct_of >= FIRST_STRUCT) & (values.kind == Kind.POINTER) & np.isin(values.op, (Op.LOAD, Op.CAST))
    )
    sets = regions.set_of(structs)
    structs = structs[(regions.count(sets, is_input) == 0) & (sets != 0)]
    # A wrapper of `strdup` is an allocator too.
    is_copy = reachable(group(len(values), *ValueFlow(uses).moves), np.concatenate([uses.used[:0], *results]))
    returned = where((uses.user_op == Op.RETURN) & is_fresh[uses.user] & ~is_copy[uses.used])
    return np.concatenate([structs, uses.user[returned], _offsets(regions)])


def _offsets(regions: Regions) -> Words:
    """What is only added to an address that is held as an integer. It chooses a place, as an index does."""
    uses, values = regions.uses, regions.uses.values
    is_added = (uses.user_op == Op.BINARY) & ValueFlow(uses).is_between_pointers[uses.user]
    rows = where(mask_of(uses.used[is_added], len(values)) & ~mask_of(uses.used[~is_added], len(values)))
    return rows.compress((regions.set_of(rows) == 0) & (values.block[rows] != NONE))


def _filled_pointers(program: AnalysedProgram, binding: Binding) -> Words:
    """The arguments through which a source hands out a pointer to more than text, as `scandir` does its list."""
    conversions = program.lowered.addressing.conversions
    positions = [each.position for each in binding.entry.outputs if each.kind == "arg" and not each.is_behind]
    rows = np.concatenate([binding.rows[:0], *(program.values.argument(binding.rows, each) for each in positions)])
    held, types = lookup(conversions.pointee, rows, NONE), program.code.typing.types
    is_text = lookup(types.size, lookup(types.target, held, NONE), 0) == 1
    return rows.compress(lookup(conversions.is_pointer, held, False) & ~is_text)
