"""The data dependences of instructions, and of calls to the program's own functions."""

from typing import NamedTuple

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Kind, Op, Values
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog, Phase
from headrace.memory.dependence.dispatchers import Ends, with_callees
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, ranges, where
from headrace.ops.relations import distinct_values, group, join
from headrace.ops.tables import rows_at

_MEMORY_INSTRUCTIONS = (
    (Op.LOAD, None, [Access.READ]),
    (Op.STORE, 1, [Access.WRITE]),
    (Op.EXCHANGE, 1, [Access.READ, Access.WRITE]),
    (Op.COMPARE_EXCHANGE, 2, [Access.READ, Access.WEAK_WRITE]),
)
"""Each with the position of the operand that it writes, and its accesses."""


class CallArguments(NamedTuple):
    call: Words
    """An index into the calls that were asked about."""
    position: Words
    slot: Words
    """Among all operands."""


def arguments_of(values: Values, calls: Words) -> CallArguments:
    # The first operand of a call is its callee.
    first = values.operands.starts[calls] + 1
    slot, call = ranges(first, values.operands.starts[calls + 1])
    return CallArguments(call, slot - first[call], slot)


def add_operations(graph: GraphBuilder, uses: Uses, is_data: Mask) -> None:
    """Each instruction other than a call depends on its operands, or on those of them that `is_data` marks."""
    values, upper, word = uses.values, graph.upper, uses.code.pointer_size
    slots = np.flatnonzero(is_data & graph.is_computed & (uses.user_op != Op.CALL))
    used, user = uses.used[slots], uses.user[slots]
    # Taking a member out of a struct in two registers reads only the register that holds it.
    is_member, offset = values.op[user] == Op.EXTRACT, values.offset(user)
    is_upper, is_lower = is_member & (offset >= word), is_member & (offset + values.size[user] <= word)
    graph.local.add(np.where(is_upper, upper[used], used), user)
    has_upper = ((upper[used] != used) | (upper[user] != user)) & ~is_lower
    graph.local.add(upper[used[has_upper]], upper[user[has_upper]])


def add_loads_and_stores(graph: GraphBuilder, accesses: AccessLog, regions: Regions) -> None:
    uses, values, word = regions.uses, regions.uses.values, regions.uses.code.pointer_size
    for op, position, kinds in _MEMORY_INSTRUCTIONS:
        rows = values.having(op)
        pointers = values.address(rows)
        is_variable = uses.is_variable[pointers]
        variables, at = pointers[is_variable], rows[is_variable]
        nodes = _stored_versions(graph, accesses, values, at) if op is Op.STORE else at
        accesses.add_variable(Phase.READ, at, variables, nodes, op is Op.STORE)

        rows, pointers = rows[~is_variable], pointers[~is_variable]
        moved = rows if position is None else values.operand(rows, position)
        addresses, sizes = regions.addresses(pointers), values.size[moved]
        is_pair = (graph.upper[rows] != rows) & (sizes > word)
        for kind in kinds:
            accesses.add(kind, rows, addresses, np.where(is_pair, word, sizes))
            accesses.add(kind, graph.upper[rows[is_pair]], addresses[is_pair].moved(word), sizes[is_pair] - word)
    rows = values.having(Op.NEXT_ARGUMENT)
    areas, which = regions.dereference(regions.addresses(values.operand(rows, 0)))
    accesses.add(Access.READ, rows[which], areas, 1)


def _stored_versions(graph: GraphBuilder, accesses: AccessLog, values: Values, stores: Words) -> Words:
    """The node that stands for the variable after each store.

    A store to a narrow member of a union leaves the other bytes alone, so its node also reads the old value.
    """
    loads, widest = values.having(Op.LOAD), np.zeros_like(values.size)
    np.maximum.at(widest, values.address(loads), values.size[loads])
    variables, nodes = values.address(stores), stores.copy()
    narrow = where(values.size[values.stored(stores)] < widest[variables])
    nodes[narrow] = graph.auxiliary_nodes(stores[narrow])
    graph.local.add(stores[narrow], nodes[narrow])
    accesses.add_variable(Phase.ENTRY, stores[narrow], variables[narrow], nodes[narrow], False)
    return nodes


def internal_sites(uses: Uses, calls: Calls) -> Words:
    """Where a function with a body may be called, by an instruction or by a library function that it calls."""
    return where(calls.targets.having(uses.code.functions.is_defined) & (calls.row != NONE))


def called_back(uses: Uses, calls: Calls) -> Mask:
    """For each function, whether it has a body and an instruction makes a library function call it."""
    return calls.called_by((calls.via != NONE) & (calls.row != NONE)) & uses.code.functions.is_defined


def has_arguments(values: Values, calls: Calls) -> Mask:
    """For each site, whether its instruction passes anything."""
    return np.greater(lookup(values.operands.counts, calls.row, 0), 1)


def add_calls(graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls) -> None:
    """Joins arguments to parameters, and returns to results."""
    uses, values, functions = regions.uses, regions.uses.values, regions.uses.code.functions
    sites = internal_sites(uses, calls)
    rows = calls.row[sites]
    arguments = arguments_of(values, rows)
    slots = distinct_values(arguments.slot)
    actual_in = np.empty(len(uses.used), np.uint32)
    actual_in[slots] = graph.statement_nodes(uses.user[slots])
    graph.add_operands(actual_in[slots], slots)

    is_callback = (calls.via[sites] != NONE)[arguments.call]
    variadic_in = graph.function_nodes(np.arange(len(functions)))
    call, position, slot = rows_at(arguments, ~is_callback)
    given, callee = with_callees(graph, calls, Ends(actual_in[slot], sites[call], position), functions.is_defined)
    is_named = given.key < functions.parameter_count[callee]
    formal_in = np.where(is_named, functions.body_starts[callee] + given.key, variadic_in[callee])
    graph.call_edges.add(given.node, formal_in, given.site)
    _add_variadic(graph, accesses, regions, calls, variadic_in)
    # A variadic struct in memory is copied among the other variadic arguments, so its address does not lead to it.
    is_variadic = position >= _fewest_parameters(uses, calls)[sites[call]]
    copied = distinct_values(slot[is_variadic & values.is_by_value(rows[call], position)])
    accesses.add(Access.READ, actual_in[copied], regions.addresses(uses.used[copied]), OPEN_ENDED)

    # The library may give a callback any pointer that it was given, as any parameter.
    parameters = values.having(Op.PARAMETER)
    call, _, slot = rows_at(arguments, is_callback & (values.kind[uses.used[arguments.slot]] == Kind.POINTER))
    callee, end = calls.callees_of(sites[call], functions.is_defined)
    formal_in, end = join(group(len(functions), values.function[parameters], parameters), callee, end)
    graph.call_edges.add(actual_in[slot[end]], formal_in, sites[call[end]])

    returns = values.having(Op.RETURN)
    returns = returns[values.operands.counts[returns] > 0]
    gives_result = mask_of(values.function[returns], len(functions))
    for results, exits in (rows, returns), (graph.upper[rows], graph.upper[returns]):
        ends = Ends(results, sites, np.zeros_like(sites))
        taken, callee = with_callees(graph, calls, ends, gives_result, is_return=True)
        formal_out, end = join(group(len(functions), values.function[returns], exits), callee)
        graph.return_edges.add(formal_out, taken.node[end], taken.site[end])


def _fewest_parameters(uses: Uses, calls: Calls) -> Words:
    """For each site, those of any of its targets that has a body."""
    functions, lists = uses.code.functions, calls.targets.lists
    fewest, is_defined = np.full(len(lists.counts), NONE, np.uint32), functions.is_defined[lists.values]
    np.minimum.at(fewest, owners(lists.starts)[is_defined], functions.parameter_count[lists.values[is_defined]])
    return fewest[calls.targets.which]


def _add_variadic(graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls, variadic_in: Words) -> None:
    """`va_start` writes the variadic arguments to the memory that the list points to."""
    uses = regions.uses
    is_start = np.array([each.startswith("llvm.va_start") for each in uses.code.functions.symbols], np.bool_)
    rows = calls.row[calls.targets.having(is_start)]
    areas, which = regions.dereference(regions.addresses(uses.values.argument(rows, 0)))
    graph.local.add(variadic_in[uses.values.function[rows]], rows)
    accesses.add(Access.WEAK_WRITE, rows[which], areas, 1)
