"""The limits that a function's own tests put on its numbers, at each place where it uses them.

Input that passes such a place is harmless to a copy with that much room, however far away the copy is.

Each tested expression becomes a variable of the interval analysis. A guard is a condition on it, and a write to the
expression, or to any part of it, makes it unknown again.
"""

from typing import NamedTuple

import numpy as np

from headrace.analysis.flow.intervals.language import Comparison, Operation, literal
from headrace.analysis.flow.intervals.solver import integer_intervals
from headrace.checks.taint.control_flow import ControlFlow
from headrace.checks.taint.expressions import MAX_DEPTH, Expressions, Names
from headrace.checks.taint.guards import Guards, find_guards
from headrace.checks.taint.ranges import NO_LIMIT, SOME_LIMIT, result_limits, table
from headrace.checks.taint.relations.writers import written_arguments
from headrace.graphs.graph import GraphBatch
from headrace.llvm.code import Kind, Numbers, Op
from headrace.llvm.opcodes import Binary
from headrace.llvm.uses import Uses
from headrace.memory.dependence.statements import arguments_of
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, lookup, mask_of, where
from headrace.ops.relations import distinct, group, join, number_rows
from headrace.ops.tables import rows_at

_GLOBALS = np.uint64(0)
"""The name that stands for all global variables, which any call of the program's own code may write."""
_ANY = 0
"""In each function, a variable of the interval analysis that is never assigned."""
_VARIABLES_AT_ONCE = 256
"""The interval analysis stores each variable at each block, so a huge function is solved in batches to save memory."""


class NumberLimits(NamedTuple):
    row: Words
    limit: Numbers


class _Accesses(NamedTuple):
    """Instructions that read or write a variable of the interval analysis."""

    row: Words
    variable: Words


def find_limits(program: AnalysedProgram, expressions: Expressions, flow: ControlFlow) -> NumberLimits:
    """The numbers that have a limit."""
    values = program.values
    is_named = (values.op == Op.LOAD) | expressions.is_length | expressions.is_distance
    numbers = where(is_named & (values.kind == Kind.INTEGER))
    limits = _limits_at(program, expressions, flow, numbers)
    return _after_arithmetic(program.uses, rows_at(NumberLimits(numbers, limits), limits < NO_LIMIT))


def _limits_at(program: AnalysedProgram, expressions: Expressions, flow: ControlFlow, rows: Words) -> Numbers:
    """The limit of each named expression, just before its instruction."""
    guards = find_guards(expressions)
    keys, guarded = np.unique(_keys(guards.function, guards.name), return_inverse=True)
    key = _find(keys, _keys(program.values.function[rows], expressions.names(rows)))
    limits, tested = np.full(len(rows), NO_LIMIT), where(key != NONE)
    if not len(tested):
        return limits

    # Only the expressions that are both tested and read get a variable. Each function numbers its own.
    is_read = mask_of(key[tested], len(keys))[guarded]
    guards, guarded, number_of = rows_at(guards, is_read), guarded[is_read], np.zeros(len(keys), np.uint32)
    number, (function, _) = number_rows(np.stack([guards.function, guarded.astype(np.uint32)]))
    number_of[guarded] = number - np.searchsorted(function, guards.function)
    batch_of, variable_of = number_of // _VARIABLES_AT_ONCE, number_of % _VARIABLES_AT_ONCE + _ANY + 1
    for batch in range(int(batch_of.max()) + 1):
        chosen, is_own = tested[batch_of[key[tested]] == batch], batch_of[guarded] == batch
        reads = _Accesses(rows[chosen], variable_of[key[chosen]])
        limits[chosen] = _solve(
            program, expressions, flow, rows_at(guards, is_own), variable_of[guarded[is_own]], reads
        )
    return limits


def _solve(
    program: AnalysedProgram,
    expressions: Expressions,
    flow: ControlFlow,
    guards: Guards,
    variables: Words,
    reads: _Accesses,
) -> Numbers:
    """The limit at each read. `variables` has the one that each guard tests."""
    code, values = program.code, program.values
    writes = _writes(program, expressions, guards, variables)
    clamps = literal(_clamps(expressions, guards, variables, writes))
    assignments = np.concatenate(
        [
            table(values.block[reads.row], reads.variable, Operation.COPY, reads.variable, _ANY),
            table(values.block[writes.row], writes.variable, Operation.MINIMUM, _ANY, clamps),
        ]
    )
    # The sort is stable, so that an instruction reads before it writes.
    order = np.argsort(np.concatenate([reads.row, writes.row]), kind="stable")
    conditions = np.concatenate(
        [
            table(guards.edge, variables, Comparison.LESS_EQUAL, literal(guards.limit)),
            table(where(flow.stops[code.block_edges[0]]), literal(0), Comparison.EQUAL, literal(1)),
        ]
    )
    graphs = GraphBatch.from_edges(np.diff(code.functions.block_starts), np.transpose(code.block_edges))
    intervals = integer_intervals(graphs, assignments[order], conditions, device=program.device)
    low, high = intervals.assigned[np.argsort(order)[: len(reads.row)]].T
    # Code that never runs has empty intervals.
    return np.where(low > high, NO_LIMIT, high)


def _keys(functions: Words, names: Names) -> Names:
    """Two functions that test the same global have a variable each."""
    return names ^ functions.astype(np.uint64) << np.uint64(40)


def _find(keys: Names, wanted: Names) -> Words:
    """The place of each among the ascending keys, or `NONE`."""
    places = np.searchsorted(keys, wanted)
    is_found = (places < len(keys)) & (np.append(keys, _GLOBALS)[places] == wanted)
    return np.where(is_found, places, NONE).astype(np.uint32)


def _pointer_arguments(uses: Uses, calls: Words) -> Words:
    slots = arguments_of(uses.values, calls).slot
    return slots.compress(uses.values.kind[uses.used[slots]] == Kind.POINTER)


def _writes(program: AnalysedProgram, expressions: Expressions, guards: Guards, variables: Words) -> _Accesses:
    """The instructions that may change a tested expression."""
    # write(row, variable) :- guard(subject, variable), part(subject, name), overwrites(row, name).
    uses, values = program.uses, program.values
    parts, rows, guard = [], guards.subject, np.arange(len(variables), dtype=np.uint32)
    for _ in range(MAX_DEPTH):
        of_global = guard[values.op[rows] == Op.GLOBAL]
        parts += [(guard, expressions.names(rows)), (of_global, np.full(len(of_global), _GLOBALS))]
        guard, rows = np.tile(guard, 2), np.concatenate([expressions.base[rows], expressions.index[rows]])
        guard, rows = guard[rows != NONE], rows[rows != NONE]
    guard, names = map(np.concatenate, zip(*parts, strict=True))
    keys, which = np.unique(_keys(guards.function[guard], names), return_inverse=True)
    variables_of = group(len(keys), *distinct(np.stack([which.astype(np.uint32), variables[guard]])))

    has_guard = mask_of(guards.function, len(program.code.functions))
    stores, calls = (rows[has_guard[values.function[rows]]] for rows in map(values.having, (Op.STORE, Op.CALL)))
    slots = _pointer_arguments(uses, calls)
    position = np.minimum(slots - values.operands.starts[uses.user[slots]] - 1, 62)
    written = lookup(written_arguments(program.code, program.models), values.callee(uses.user[slots]), -1)
    slots = slots[written >> position & 1 != 0]
    calls = calls[lookup(program.code.functions.is_defined, values.callee(calls), True)]
    rows = np.concatenate([stores, uses.user[slots], calls])
    names = expressions.names(np.concatenate([values.address(stores), uses.used[slots]]))
    part = _find(keys, _keys(values.function[rows], np.append(names, np.full(len(calls), _GLOBALS))))
    variable, row = join(variables_of, part[part != NONE], rows[part != NONE])
    return _Accesses(row, variable)


def _clamps(expressions: Expressions, guards: Guards, variables: Words, writes: _Accesses) -> Numbers:
    """The limit after each write. Only a clamp leaves one, as in `if (length > room) length = room;`."""
    # clamp(store) :- write(store, variable), guard(variable, bound, other_edge), edge_into(other_edge, store),
    #     (stores_constant(store) ; stores(store, bound)).
    code, values = expressions.uses.code, expressions.values
    numbers = where(values.op[guards.subject] == Op.LOAD)
    _, targets = code.block_edges
    failed_at = group(int(code.functions.block_starts[-1]), targets[guards.other_edge[numbers]], numbers)
    stores = where(values.op[writes.row] == Op.STORE)
    guard, write = join(failed_at, values.block[writes.row[stores]], stores)
    stored = values.stored(writes.row[write])
    constant = values.integer(stored, default=-1)
    own, bound = (expressions.names(expressions.without_constants(each)) for each in (stored, guards.bound[guard]))
    is_clamp = (variables[guard] == writes.variable[write]) & (values.kind[stored] == Kind.INTEGER)
    is_clamp &= (constant >= 0) | (own == bound)
    limits = np.full(len(writes.row), NO_LIMIT)
    limits[write[is_clamp]] = np.where(constant >= 0, np.minimum(constant, SOME_LIMIT), SOME_LIMIT)[is_clamp]
    return limits


def _after_arithmetic(uses: Uses, numbers: NumberLimits) -> NumberLimits:
    """Gives each number the limit of the expression that it is part of, or drops it if that has none.

    A digit that was tested does not limit the number that is built from it.
    """
    values, user_of = uses.values, np.full(len(uses.values), NONE, np.uint32)
    is_computed = (uses.user_op == Op.CAST) | (uses.user_op == Op.BINARY)
    user_of[uses.used[is_computed]] = uses.user[is_computed]
    current, limits, is_kept = numbers.row, np.maximum(numbers.limit, 0), np.ones(len(numbers.row), np.bool_)
    for _ in range(MAX_DEPTH):
        current = lookup(user_of, current, NONE)
        steps = where(lookup(values.op, current, Op.CAST) == Op.BINARY)
        operator = values.operator(current[steps])
        constant = np.add(*(values.integer(values.operand(current[steps], side)) for side in (0, 1)))
        is_scaled = ((operator == Binary.ADD) | (operator == Binary.MUL)) & (constant > 0)
        is_kept[steps[~is_scaled]], steps = False, steps[is_scaled]
        limits[steps] = result_limits(operator[is_scaled], limits[steps], constant[is_scaled])
    return rows_at(NumberLimits(numbers.row, limits), is_kept)
