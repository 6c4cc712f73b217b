"""Guards: the control-flow edges along which a number has an upper limit.

The joins here are NumPy because, as rules, they take 8 times as long on SQLite and 25 times on a small program.
"""

from typing import NamedTuple

import numpy as np

from headrace.checks.taint.expressions import MAX_DEPTH, Expressions, Names
from headrace.checks.taint.ranges import SOME_LIMIT
from headrace.llvm.code import Kind, Numbers, Op
from headrace.llvm.opcodes import Binary, Cast, Predicate
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, starts_of, where
from headrace.ops.relations import number_rows
from headrace.ops.tables import concatenated, rows_at

_LESS = Predicate.ULT, Predicate.ULE, Predicate.SLT, Predicate.SLE
_STRICT = Predicate.ULT, Predicate.UGT, Predicate.SLT, Predicate.SGT


class Guards(NamedTuple):
    """Along `edge`, the expression with this `name` is at most `limit`."""

    function: Words
    edge: Words
    """Into `Code.block_edges`."""
    other_edge: Words
    """The branch's other way."""
    bound: Words
    """The other side of the comparison."""
    subject: Words
    name: Names
    limit: Numbers


class _Tests(NamedTuple):
    """A branch on a comparison of integers, with either side as the subject. The columns are as for `Guards`."""

    function: Words
    edge: Words
    other_edge: Words
    bound: Words
    subject: Words
    limit: Numbers
    is_signed: Mask


class _Terms(NamedTuple):
    """The loads and lengths that tests put a limit on."""

    test: Words
    row: Words
    name: Names
    limit: Numbers
    is_natural: Mask
    """Whether it cannot be negative."""


def _tests(expressions: Expressions) -> _Tests:
    # test(edge, v, n - gap) :- below(edge, v, bound, gap), constant(bound, n).
    # test(edge, v, SOME_LIMIT) :- below(edge, v, bound, _), !constant(bound, _), !counter(bound).
    # test(edge, v, n) :- equal(edge, v, bound), constant(bound, n).
    code, values = expressions.uses.code, expressions.values
    sources, _ = code.block_edges
    edge_starts = starts_of(np.bincount(sources, minlength=int(code.functions.block_starts[-1])))
    branches = values.having(Op.BRANCH)
    branches = branches[(np.diff(edge_starts)[values.block[branches]] == 2) & (values.operands.counts[branches] > 0)]
    comparisons, is_negated = _comparisons(expressions, values.operand(branches, 0))
    chosen = where((values.predicate(comparisons) >= Predicate.EQ) & (values.predicate(comparisons) <= Predicate.SLE))
    chosen = chosen[values.kind[values.operand(comparisons[chosen], 0)] == Kind.INTEGER]

    left, right = (values.operand(comparisons[chosen], side) for side in (0, 1))
    subject, bound = np.concatenate([left, right]), np.concatenate([right, left])
    is_right, chosen = np.repeat([False, True], len(chosen)), np.tile(chosen, 2)
    branches, predicate = branches[chosen], values.predicate(comparisons[chosen])
    is_equality = predicate <= Predicate.NE
    limits_if_true = np.where(is_equality, predicate == Predicate.EQ, np.isin(predicate, _LESS) != is_right)
    is_strict = ~is_equality & (np.isin(predicate, _STRICT) == limits_if_true)
    is_constant = values.op[bound] == Op.INTEGER
    limit = np.where(is_constant, np.minimum(values.integer(bound) - is_strict, SOME_LIMIT), SOME_LIMIT)

    # A branch takes its first edge if its condition holds.
    is_first = limits_if_true ^ is_negated[chosen]
    first = edge_starts[values.block[branches]]
    edges, is_signed = (first + ~is_first, first + is_first), predicate >= Predicate.SGT
    tests = _Tests(values.function[branches], *edges, bound, subject, limit, is_signed)
    is_limit = is_constant | ~is_equality & ~_is_counter(expressions, bound)
    return rows_at(tests, is_limit & (values.op[subject] != Op.INTEGER))


def _comparisons(expressions: Expressions, conditions: Words) -> tuple[Words, Mask]:
    """The innermost comparison under `!`, `!= 0`, casts or a flag that was just set, and whether it is negated."""
    values, comparisons, rows = expressions.values, conditions.copy(), conditions
    is_negated, is_odd = np.zeros((2, len(rows)), np.bool_)
    pending = np.arange(len(rows))
    for _ in range(2 * MAX_DEPTH):
        if not len(pending):
            break
        predicate = values.predicate(rows)
        found = pending[predicate != NONE]
        comparisons[found], is_negated[found] = rows[predicate != NONE], is_odd[found]

        is_not = (values.operator(rows) == Binary.XOR) & (values.size[rows] == 1)
        is_not[is_not] = values.integer(values.operand(rows[is_not], 1)) == -1
        is_truth = (predicate == Predicate.EQ) | (predicate == Predicate.NE)
        is_truth[is_truth] = values.integer(values.operand(rows[is_truth], 1), default=1) == 0
        is_odd[pending] ^= is_not | is_truth & (predicate == Predicate.EQ)

        inner, is_wrapper = np.full_like(rows, NONE), is_not | is_truth | (values.op[rows] == Op.CAST)
        inner[is_wrapper] = values.operand(rows[is_wrapper], 0)
        flags = where((expressions.variable[rows] != NONE) & (values.op[rows - 1] == Op.STORE))
        flags = flags[values.address(rows[flags] - 1) == expressions.variable[rows[flags]]]
        inner[flags] = values.stored(rows[flags] - 1)
        rows, pending = inner[inner != NONE], pending[inner != NONE]
    return comparisons, is_negated


def _is_counter(expressions: Expressions, rows: Words) -> Mask:
    """A counter is no bound: after `for (at = 0; at < length; at++)`, `length <= at` says nothing about `length`."""
    # counter(variable) :- assignment(variable, sum), add(sum, old, _), loads(old, variable).
    values, assignments = expressions.values, expressions.assignments
    sums = rows_at(assignments, values.operator(assignments.value) == Binary.ADD)
    added_to = expressions.variable[expressions.without_constants(values.operand(sums.value, 0))]
    is_counter = mask_of(sums.variable[added_to == sums.variable], len(values))
    return lookup(is_counter, expressions.variable[expressions.without_constants(rows)], False)


def find_guards(expressions: Expressions) -> Guards:
    tests = _tests(expressions)
    terms = concatenated([*_terms(expressions, tests), _assigned_variables(expressions, tests)])
    # A negative `int` passes `length < 16` and then becomes a huge size. So a signed limit needs a second, lower test.
    words = np.stack([tests.function[terms.test], terms.name >> np.uint64(32), terms.name]).astype(np.uint32)
    expression, _ = number_rows(words)
    lowest = np.full(len(expression), SOME_LIMIT)
    np.minimum.at(lowest, expression, terms.limit)
    is_exact = terms.is_natural | ~tests.is_signed[terms.test] | (lowest[expression] < terms.limit)
    own, limit = rows_at(tests, terms.test), np.where(is_exact, terms.limit, SOME_LIMIT)
    guards = Guards(own.function, own.edge, own.other_edge, own.bound, terms.row, terms.name, limit)
    return rows_at(guards, terms.limit >= 0)


def _terms(expressions: Expressions, tests: _Tests) -> list[_Terms]:
    """Solves each test for the loads and lengths in it: `2 * count + 1 <= 9` gives `count <= 4`."""
    values, assignments = expressions.values, expressions.assignments
    may_be_negative = mask_of(assignments.variable[~_is_natural(expressions, assignments.value)], len(values))
    test, rows, limits = np.arange(len(tests.subject), dtype=np.uint32), tests.subject, tests.limit
    is_unsigned, found = np.zeros(len(rows), np.bool_), []
    for _ in range(MAX_DEPTH):
        is_length = expressions.is_length[rows] | expressions.is_distance[rows]
        is_natural = is_unsigned | is_length | ~lookup(may_be_negative, expressions.variable[rows], True)
        kept = where(is_length | (values.op[rows] == Op.LOAD))
        found.append(_Terms(test[kept], rows[kept], expressions.names(rows[kept]), limits[kept], is_natural[kept]))

        # A test of a length that was truncated to a `char` or a `short` does not limit the length itself.
        casts = where((values.op[rows] == Op.CAST) & (values.size[rows] >= 4))
        copied = expressions.only_value(rows)
        copies, operator = where(copied != NONE), values.operator(rows)
        binaries = where((operator == Binary.ADD) | (operator == Binary.MUL))
        sides = np.concatenate([values.operand(rows[binaries], side) for side in (0, 1)])
        other_side, binaries = values.integer(np.roll(sides, len(binaries))), np.tile(binaries, 2)
        if not len(parent := np.concatenate([casts, copies, binaries])):
            break
        total = limits[binaries]
        rest = np.where(operator[binaries] == Binary.ADD, total - other_side, total // np.maximum(other_side, 1))
        rest = np.where(total == SOME_LIMIT, SOME_LIMIT, np.minimum(rest, SOME_LIMIT))
        test, is_unsigned = test[parent], (is_unsigned | (values.cast(rows) == Cast.ZEXT))[parent]
        limits = np.concatenate([limits[casts], limits[copies], rest])
        rows = np.concatenate([values.operand(rows[casts], 0), copied[copies], sides])
    return found


def _assigned_variables(expressions: Expressions, tests: _Tests) -> _Terms:
    """`(length = strlen(text)) < 16` limits `length` too. The store is the instruction after the tested value."""
    values = expressions.values
    test = where(values.block[tests.subject] != NONE)
    test = test[values.op[tests.subject[test] + 1] == Op.STORE]
    test = test[values.stored(tests.subject[test] + 1) == tests.subject[test]]
    stored, addresses = tests.subject[test], values.address(tests.subject[test] + 1)
    names = expressions.load_names(addresses, values.size[stored])
    return _Terms(test, addresses, names, tests.limit[test], _is_natural(expressions, stored))


def _is_natural(expressions: Expressions, rows: Words) -> Mask:
    """Whether each is taken not to be negative: such a constant, a length, or bytes that are widened or combined."""
    values, bare = expressions.values, expressions.without_constants(rows)
    is_length = expressions.is_length[bare] | expressions.is_distance[bare]
    is_bytes = (values.cast(rows) == Cast.ZEXT) | np.isin(values.operator(rows), (Binary.AND, Binary.OR))
    is_natural: Mask = (values.integer(rows, default=-1) >= 0) | is_length | is_bytes
    return is_natural
