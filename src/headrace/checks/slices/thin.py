"""The operands that a thin slice follows: those that a value is made of, after Sridharan, Fink and Bodík."""

from typing import NamedTuple

import numpy as np

from headrace.llvm.code import Kind, Op
from headrace.llvm.uses import Uses
from headrace.memory.dependence.statements import arguments_of
from headrace.memory.effects import RESULT, AccessPath, Assign, Callback, Copy, Model, Move, Root, Store
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, mask_of, where
from headrace.ops.relations import group, reachable

_ACCESSES = (Op.LOAD, Op.STORE, Op.EXCHANGE, Op.COMPARE_EXCHANGE, Op.NEXT_ARGUMENT)


class Producers(NamedTuple):
    is_followed: Mask
    """For each operand."""
    is_addressing: Mask
    """For each row, whether its result serves only to say where something is read or written."""


def find_producers(program: AnalysedProgram) -> Producers:
    uses, values = program.uses, program.values
    is_handle, is_extent = _library_operands(program)
    is_address = access_addresses(uses) | is_extent
    # produces(V) :- unused(V) ; operand(Call, V), !address(Call, V).
    # produces(V) :- operand(User, V), !address(User, V), produces(User).
    is_call = uses.user_op == Op.CALL
    roots = np.concatenate([where(~mask_of(uses.used, len(values))), uses.used[is_call & ~is_address]])
    is_addressing = ~reachable(group(len(values), uses.user[~is_address], uses.used[~is_address]), roots)
    # The pointer of a call and the condition of a `select` choose among values, as a branch does.
    chooses = uses.is_first & (is_call | (uses.user_op == Op.SELECT))
    is_cut = is_address | is_handle | chooses | is_addressing[uses.user] & ~is_call
    return Producers(~is_cut, is_addressing & (values.block != NONE))


def access_addresses(uses: Uses) -> Mask:
    """For each operand, whether it is the address that an instruction reads or writes."""
    return uses.is_first & np.isin(uses.user_op, _ACCESSES)


def _library_operands(program: AnalysedProgram) -> tuple[Mask, Mask]:
    """The pointers that the library only reads or writes through, and the places and lengths of its copies."""
    uses, values, calls, functions = program.uses, program.values, program.calls, program.code.functions
    is_used, is_fill = mask_of(uses.used, len(values)), functions.named("memset", "llvm.memset")
    is_handle, is_extent, is_kept = np.zeros((3, len(uses.used)), np.bool_)
    is_kept[arguments_of(values, calls.row[calls.sites_of(where(functions.is_defined)).site]).slot] = True
    for model, members in program.models.group(functions.symbols, ~functions.is_defined).items():
        site, callee = calls.sites_of(members)
        call, position, slot = arguments_of(values, calls.row[site])
        if model is None:
            is_kept[slot] = True
            continue
        is_handle[slot[values.kind[uses.used[slot]] == Kind.POINTER]] = True
        is_extent[slot[is_fill[callee[call]] & (position != 1)]] = True
        for copy in (
            each for each in model if isinstance(each, Copy) and not (each.pointer.steps or each.source.steps)
        ):
            places = [each.position for each in (copy.pointer, copy.source) if each.root is Root.ARGUMENT]
            is_extent[slot[np.isin(position, [*places, *(copy.size.positions if copy.size else ())])]] = True
        for path, is_result in _handed_on(model):
            is_rest = position >= functions.parameter_count[callee[call]]
            is_named = is_rest if path.root is Root.REST else position == path.position
            is_kept[slot[is_named & (is_used[uses.user[slot]] | (not is_result))]] = True
    return is_handle & ~is_kept, is_extent & ~is_kept


def _handed_on(model: Model) -> list[tuple[AccessPath, bool]]:
    """The arguments that the function returns, keeps, stores or passes to a callback, and whether it is the first."""
    found = []
    for effect in model:
        if isinstance(effect, Assign | Store):
            found.append((effect.value, isinstance(effect, Assign) and effect.target == RESULT))
        elif isinstance(effect, Callback):
            found += [(each, False) for each in effect.arguments]
    return [
        (path, is_result)
        for path, is_result in found
        if path.root in (Root.ARGUMENT, Root.REST) and all(step.move is Move.INSIDE for step in path.steps)
    ]
