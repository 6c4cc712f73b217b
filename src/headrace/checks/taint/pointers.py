"""The pointers that cannot be tainted themselves. One that is taints all that it leads to, so a mistake spreads far."""

import numpy as np

from headrace.analysis.pointers.constraints import FIRST_STRUCT, FOREIGN, LENT
from headrace.checks.taint.binding import Binding, Bindings
from headrace.checks.taint.rules import RESULT, Role
from headrace.llvm.code import Kind, Op
from headrace.llvm.opcodes import Cast
from headrace.memory.dependence.non_returning import calls_to
from headrace.memory.dependence.regions import Regions
from headrace.memory.pointers.value_flow import ValueFlow
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, lookup, mask_of, where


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
    has_pointers = (memory.sizes != 0) & lowered.constraints.types.has_pointers[memory.types].astype(np.bool_)
    is_input = is_result & (memory.flags & (LENT | FOREIGN) == 0) & ~has_pointers | regions.solution.reachable(
        is_given, uses.used[:0]
    )
    structs = where(
        (lowered.struct_of >= FIRST_STRUCT) & (values.kind == Kind.POINTER) & np.isin(values.op, (Op.LOAD, Op.CAST))
    )
    sets = regions.set_of(structs)
    structs = structs[(regions.count(sets, is_input) == 0) & (sets != 0)]
    # What is added to an address only chooses a place, as an index does.
    flow, is_sum = ValueFlow(uses), (uses.user_op == Op.BINARY)
    is_added = (
        is_sum
        & (flow.is_address_number & flow.leading_to(values.operand(where(values.cast() == Cast.INTTOPTR), 0)))[
            uses.user
        ]
    )
    is_index = mask_of(uses.used[is_added], len(values)) & ~mask_of(uses.used[~is_added], len(values))
    structs = np.append(
        structs,
        where(is_index & (regions.set_of(np.arange(len(values), dtype=np.uint32)) == 0) & (values.block != NONE)),
    )
    return np.append(structs, where(is_fresh & (values.op == Op.RETURN)))


def _filled_pointers(program: AnalysedProgram, binding: Binding) -> Words:
    """The arguments through which a source hands out a pointer to more than text, as `scandir` does its list."""
    conversions = program.lowered.addressing.conversions
    positions = [each.position for each in binding.entry.outputs if each.kind == "arg" and not each.is_behind]
    rows = np.concatenate([binding.rows[:0], *(program.values.argument(binding.rows, each) for each in positions)])
    held, types = lookup(conversions.pointee, rows, NONE), program.code.typing.types
    is_text = lookup(types.size, lookup(types.target, held, NONE), 0) == 1
    return rows.compress(lookup(conversions.is_pointer, held, False) & ~is_text)
