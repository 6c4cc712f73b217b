"""The functions that call an entry of a constant table, where their caller's constant says which."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from headrace.analysis.paths.specialisation import Selection
from headrace.checks.taint.expressions import Expressions
from headrace.llvm.code import GlobalFlag, Op
from headrace.llvm.uses import LONGEST_CHAIN
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, where


def find_selections(program: AnalysedProgram, expressions: Expressions) -> Iterator[Selection]:
    values, calls, given = program.values, program.calls, program.code.initializers
    sites = where(calls.is_indirect & (calls.via == NONE) & (calls.callees.counts > 1))
    entries = expressions.propagated(values.called(calls.row[sites]))
    sites, entries = (each[values.op[entries] == Op.LOAD] for each in (sites, entries))
    places = program.uses.places(addresses := values.address(entries))
    for at in where(values.has_flag(places.base, GlobalFlag.CONSTANT) & (places.stride != 0)).tolist():
        parameter, rows = _only_index(expressions, addresses[at : at + 1]), where(given.owner == places.base[at])
        # The entries of a long table are not told apart.
        if parameter == NONE or given.stride[rows].any():
            continue
        function, table = (
            values.function[parameter : parameter + 1],
            dict(zip(given.offset[rows], given.value[rows], strict=True)),
        )
        callers = calls.sites_of(function).site
        indices = values.argument(calls.row[callers], parameter - program.code.functions.body_starts[function].item())
        by_target = defaultdict(list)
        for caller, index in zip(callers.tolist(), values.integer(indices, -1).tolist(), strict=True):
            entry = table.get(places.offset[at] + index * places.stride[at])
            if index >= 0 and entry is not None and values.op[entry] == Op.FUNCTION:
                by_target[values.detail.item(entry)].append(caller)
        for target, chosen in by_target.items():
            yield Selection(function.item(), np.array(chosen, np.uint32), sites.item(at), target)


def _only_index(expressions: Expressions, address: Words) -> int:
    """The parameter that is the one variable index on the way to the address, or `NONE`."""
    values, indices = expressions.values, list[int]()
    for _ in range(LONGEST_CHAIN):
        if values.op[address] != Op.ADDRESS:
            break
        indices += values.operands.of(address.item())[1:].tolist()
        address = values.address(address)
    index = expressions.propagated(expressions.without_cast(np.array(indices, np.uint32)))
    return index.item() if len(index) == 1 and values.op[index] == Op.PARAMETER else NONE
