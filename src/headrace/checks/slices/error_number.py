"""`errno` as a variable of its own.

To the points-to analysis it is part of the library's memory, where `errno = 0` would reach every read of `argv`.
"""

import numpy as np

from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import AccessLog, Phase
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.leaving import calls_to
from headrace.ops.arrays import Mask, Words, mask_of

_LOCATORS = ("__errno_location", "__error", "__errno", "_errno")


def _is_locator(uses: Uses) -> Mask:
    functions = uses.code.functions
    return np.array([symbol in _LOCATORS for symbol in functions.symbols], np.bool_) & ~functions.is_defined


def errno_accesses(uses: Uses) -> Words:
    values, calls = uses.values, uses.values.having(Op.CALL)
    calls = calls[mask_of(uses.code.functions.value[_is_locator(uses)], len(values))[values.operand(calls, 0)]]
    return uses.user.compress(uses.is_access & mask_of(calls, len(values))[uses.used])


def add_errno(graph: GraphBuilder, accesses: AccessLog, uses: Uses, calls: Calls) -> None:
    """A read depends on every assignment, and on its own function's external calls since the last one there."""
    values, functions, rows = uses.values, uses.code.functions, errno_accesses(uses)
    loads, stores, hub = rows[values.op[rows] == Op.LOAD], rows[values.op[rows] == Op.STORE], graph.global_nodes()
    graph.context_insensitive.add(stores, hub)
    graph.context_insensitive.add(hub, loads)

    # A variable is named by a row, and no local is the first.
    variable = 0
    accesses.add_variable(Phase.READ, rows, variable, rows, values.op[rows] == Op.STORE)
    is_intrinsic = np.array([symbol.startswith("llvm.") for symbol in functions.symbols], np.bool_)
    external = calls_to(calls, ~functions.is_defined & ~is_intrinsic & ~_is_locator(uses))
    external = external[mask_of(values.function[loads], len(functions))[values.function[external]]]
    versions = graph.auxiliary_nodes(external)
    graph.local.add(external, versions)
    accesses.add_variable(Phase.READ, external, variable, versions, False)
    accesses.add_variable(Phase.WRITE, external, variable, versions, True)
