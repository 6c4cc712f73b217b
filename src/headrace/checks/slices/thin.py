"""The operands that a thin slice follows: those that a value is made of, after Sridharan, Fink and Bodík."""

from typing import NamedTuple

import numpy as np

from headrace.llvm.code import Kind, Op
from headrace.llvm.uses import Uses
from headrace.memory.dependence.statements import arguments_of
from headrace.memory.effects import (
    NEW,
    RESULT,
    AccessPath,
    Assign,
    Callback,
    Copy,
    Effect,
    Model,
    Read,
    Root,
    Store,
    Transfer,
    Write,
)
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, lookup, mask_of, where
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
    # A new block is made of nothing, wherever the program's allocator finds its address.
    allocates = program.lowered.constraints.callees.allocates
    is_new = (uses.user_op == Op.RETURN) & lookup(allocates, values.function[uses.user], False)
    is_cut = is_address | is_handle | chooses | is_new | is_addressing[uses.user] & ~is_call
    return Producers(~is_cut, is_addressing & (values.block != NONE))


def access_addresses(uses: Uses) -> Mask:
    """For each operand, whether it is the address that an instruction reads or writes."""
    return uses.is_first & np.isin(uses.user_op, _ACCESSES)


def _library_operands(program: AnalysedProgram) -> tuple[Mask, Mask]:
    """The arguments that only say what memory a library function works on, and those of its copies and fills alone."""
    uses, values, calls, functions = program.uses, program.values, program.calls, program.code.functions
    is_used = mask_of(uses.used, len(values))
    is_handle, is_extent, is_kept = np.zeros((3, len(uses.used)), np.bool_)
    is_kept[arguments_of(values, calls.rows_calling(functions.is_defined)).slot] = True
    for model, members in program.models.group(functions.symbols, ~functions.is_defined).items():
        site, callee = calls.sites_of(members)
        call, position, slot = arguments_of(values, calls.row[site])
        if model is None:
            is_kept[slot] = True
            continue
        is_handle[slot[(values.kind[uses.used[slot]] == Kind.POINTER) | _only_allocates(model)]] = True
        for effect in model:
            if isinstance(effect, Read | Write | Transfer | Copy) and effect.size:
                is_handle[slot[np.isin(position, effect.size.positions)]] = True
            is_extent[slot[np.isin(position, _extent(effect))]] = True
        for path, is_result in _handed_on(model):
            is_rest = position >= functions.parameter_count[callee[call]]
            is_named = is_rest if path.root is Root.REST else position == path.position
            is_kept[slot[is_named & (is_used[uses.user[slot]] | (not is_result))]] = True
    return is_handle & ~is_kept, is_extent & ~is_kept


def _only_allocates(model: Model) -> bool:
    """Whether the result is a new block that no argument is written into, so that none is made of a size."""
    return Assign(RESULT, NEW) in model and not any(isinstance(each, Write) and each.pointer == NEW for each in model)


def _extent(effect: Effect) -> list[int]:
    """The positions of the places and the length of a copy or a fill. These stand for an assignment of a struct."""
    if not (isinstance(effect, Copy) or (isinstance(effect, Write) and effect.fills)):
        return []
    paths = (effect.pointer, effect.source) if isinstance(effect, Copy) else (effect.pointer,)
    places = [each.position for each in paths if each.root is Root.ARGUMENT]
    return [*places, *(effect.size.positions if effect.size else ())]


def _handed_on(model: Model) -> list[tuple[AccessPath, bool]]:
    """The arguments that the function returns, keeps, stores or passes to a callback, and whether it returns each."""
    found = []
    for effect in model:
        if isinstance(effect, Assign | Store):
            found.append((effect.value, isinstance(effect, Assign) and effect.target == RESULT))
        elif isinstance(effect, Callback):
            found += [(each, False) for each in effect.arguments]
    return [each for each in found if each[0].root in (Root.ARGUMENT, Root.REST) and not each[0].loaded_from()]
