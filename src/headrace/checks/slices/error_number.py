"""`errno` as a variable of its own.

To the points-to analysis it is part of the library's memory, where `errno = 0` would reach every read of `argv`.
"""

import numpy as np

from headrace.llvm.code import Op
from headrace.llvm.symbols import is_intrinsic
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import AccessLog, Phase
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.non_returning import calls_to
from headrace.ops.arrays import Mask, Words, lookup, mask_of

_LOCATORS = ("__errno_location", "__error", "__errno", "_errno")
_ERRNO = 0
"""As a variable. Locals are named by their rows, and none has this one."""


def _is_locator(uses: Uses) -> Mask:
    functions = uses.code.functions
    return np.array([symbol in _LOCATORS for symbol in functions.symbols], np.bool_) & ~functions.is_defined


def errno_accesses(uses: Uses) -> Words:
    values, calls = uses.values, uses.values.having(Op.CALL)
    addresses = calls[lookup(_is_locator(uses), values.callee(calls), False)]
    return uses.user.compress(uses.is_access & mask_of(addresses, len(values))[uses.used])


def add_errno(graph: GraphBuilder, accesses: AccessLog, uses: Uses, calls: Calls, rows: Words) -> None:
    """A read depends on every assignment, and on its own function's external calls since the last one there."""
    values, functions = uses.values, uses.code.functions
    is_store = values.op[rows] == Op.STORE
    graph.add_all_to_all(rows[is_store], rows[~is_store])
    accesses.add_variable(Phase.READ, rows, _ERRNO, rows, is_store)

    may_set = (
        ~functions.is_defined & ~_is_locator(uses) & ~np.array(list(map(is_intrinsic, functions.symbols)), np.bool_)
    )
    setters = calls_to(calls, may_set)
    setters = setters[mask_of(values.function[rows[~is_store]], len(functions))[values.function[setters]]]
    versions = graph.auxiliary_nodes(setters)
    graph.local.add(setters, versions)
    accesses.add_variable(Phase.READ, setters, _ERRNO, versions, False)
    accesses.add_variable(Phase.WRITE, setters, _ERRNO, versions, True)
