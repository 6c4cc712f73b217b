"""The edges of the control flow along which a number has an upper limit, or a string equals a constant."""

from dataclasses import dataclass

import numpy as np

from headrace.checks.taint.expressions import ADD, AND, DEEPEST, MULTIPLY, OR, XOR, ZERO_EXTEND, Expressions, Names
from headrace.llvm.code import Kind, Op
from headrace.llvm.uses import Uses
from headrace.memory.dependence.regions import Numbers
from headrace.ops.arrays import NONE, Mask, Words, mask_of, starts_of, where
from headrace.ops.relations import number_rows

CONSTANT = -1
"""As the limit of a string's length: the string is one that the program holds."""
SOME = 1 << 31
"""As a limit: there is one, but its value is not known."""

_EQUAL, _UNEQUAL, _ABOVE, _GREATER, _AT_MOST = 32, 33, 34, 38, 41
"""LLVM's predicates. From `_ABOVE` on they are >, >=, < and <=, and from `_GREATER` on the same with a sign."""


@dataclass(frozen=True)
class Guards:
    edge: Words
    """Into `Code.block_edges`."""
    other_edge: Words
    """The branch's other way."""
    subject: Words
    """The number, or the string."""
    name: Names
    """Of the number, or of the string's length."""
    limit: Numbers
    bound: Words
    """What it was compared with."""


def find_guards(uses: Uses, expressions: Expressions) -> Guards:
    values, sources = uses.values, uses.code.block_edges[0]
    edge_starts = starts_of(np.bincount(sources, minlength=int(uses.code.functions.block_starts[-1])))
    branches = values.having(Op.BRANCH)
    branches = branches[(np.diff(edge_starts)[values.block[branches]] == 2) & (values.operands.counts[branches] > 0)]
    first_edge = edge_starts[values.block[branches]]
    tests, is_negated = _comparisons(uses, expressions, values.operand(branches, 0))
    is_test = (values.op[tests] == Op.COMPARE) & (values.detail[tests] >= _EQUAL) & (values.detail[tests] <= _AT_MOST)
    is_test[is_test] = values.kind[values.operand(tests[is_test], 0)] == Kind.INTEGER

    # Each test twice, with either side as the subject. The first edge is taken if the test holds.
    tests, first_edge = np.tile(tests[is_test], 2), np.tile(first_edge[is_test], 2)
    is_negated = np.tile(is_negated[is_test], 2)
    is_right, predicate = np.arange(len(tests)) >= len(tests) // 2, values.detail[tests].astype(np.int64)
    left, right = values.operand(tests, 0), values.operand(tests, 1)
    subject, bound = np.where(is_right, right, left), np.where(is_right, left, right)
    is_order, order = predicate >= _ABOVE, (predicate - _ABOVE) % 4
    if_true = np.where(is_order, (order >= 2) != is_right, predicate == _EQUAL)
    is_strict = is_order & ((order % 2 == 0) == if_true)
    is_constant = values.op[bound] == Op.INTEGER
    limit = np.where(is_constant, np.minimum(values.number[bound] - is_strict, SOME), SOME)
    # `strnlen(text, 16) != 16` is a test from above, since it cannot be more.
    counted, is_capped = _capped_lengths(uses, expressions, subject)
    is_full = is_capped & is_constant & ~is_order & (limit == counted)
    limit, if_true = limit - is_full, if_true != is_full
    kept = where(is_constant | is_order & ~_is_counter(uses, expressions, bound))
    short = where(is_capped & is_constant & (limit >= 0) & (limit < counted))
    measured = uses.argument(subject[short], 0)

    test, terms, limits, is_natural = _terms(uses, expressions, subject[kept], limit[kept])
    test, names = kept[test], expressions.names(terms)
    # `(length = strlen(text)) < 16` limits the variable too.
    assigned = where(_is_assigned(uses, subject[kept]))
    addresses = values.operand(subject[kept[assigned]] + 1, 0)
    test, terms = np.concatenate([test, kept[assigned]]), np.concatenate([terms, addresses])
    names = np.concatenate([names, expressions.loads(addresses, values.size[subject[kept[assigned]]])])
    limits = np.concatenate([limits, limit[kept[assigned]]])
    is_natural = np.concatenate([is_natural, _is_natural(uses, expressions, subject[kept[assigned]])])
    # A negative `int` passes a test from above, and then becomes a huge size.
    is_natural |= (predicate[test] < _GREATER) | _has_lower_test(values.function[terms], names, limits)
    is_sound = limits >= 0
    limits = np.where(is_natural, limits, SOME)

    same = where(~is_order & is_constant & (limit == 0) & expressions.calls_of("strcmp", "strcasecmp")[subject])
    equal, strings = _equal_to_constants(uses, subject[same])
    test, if_true = np.concatenate([test[is_sound], same[equal], short]), if_true != is_negated
    return Guards(
        first_edge[test] + ~if_true[test],
        first_edge[test] + if_true[test],
        np.concatenate([terms[is_sound], strings, measured]),
        np.concatenate([names[is_sound], expressions.lengths(strings), expressions.lengths(measured)]),
        np.concatenate([limits[is_sound], np.full(len(strings), CONSTANT), limit[short]]),
        bound[test],
    )


def _comparisons(uses: Uses, expressions: Expressions, conditions: Words) -> tuple[Words, Mask]:
    """The test under each `!`, `unlikely(...)` or flag that was just assigned, and whether it is negated."""
    values, tests, rows = uses.values, conditions.copy(), conditions.copy()
    is_negated, is_odd = np.zeros((2, len(rows)), np.bool_)
    is_expected, stored = expressions.calls_of("llvm.expect.i64", "llvm.expect.i32"), expressions.just_stored
    pending = np.arange(len(rows))
    for _ in range(2 * DEEPEST):
        current = rows[pending]
        op, code, inner = values.op[current], values.detail[current], stored[current]
        is_test = op == Op.COMPARE
        tests[pending[is_test]], is_negated[pending[is_test]] = current[is_test], is_odd[pending[is_test]]
        is_not = (op == Op.BINARY) & (code == XOR) & (values.size[current] == 1)
        is_not[is_not] = uses.constant(values.operand(current[is_not], 1)) == -1
        is_truth = is_test & ((code == _EQUAL) | (code == _UNEQUAL))
        others = values.operand(current[is_truth], 1)
        is_truth[is_truth] = (values.op[others] == Op.INTEGER) & (values.number[others] == 0)
        is_wrapped = is_not | is_truth | (op == Op.CAST)
        inner[is_wrapped] = values.operand(current[is_wrapped], 0)
        inner[is_expected[current]] = uses.argument(current[is_expected[current]], 0)
        is_odd[pending] ^= is_not | is_truth & (code == _EQUAL)
        rows[pending], pending = inner, pending[inner != NONE]
    return tests, is_negated


def _capped_lengths(uses: Uses, expressions: Expressions, rows: Words) -> tuple[Numbers, Mask]:
    """How far each counts if it is a call of `strnlen`, and whether it is one."""
    is_capped, counted = expressions.calls_of("strnlen")[rows], np.zeros(len(rows), np.int64)
    counted[is_capped] = uses.constant(uses.argument(rows[is_capped], 1))
    return counted, counted > 0


def _is_counter(uses: Uses, expressions: Expressions, rows: Words) -> Mask:
    """After `for (at = 0; at < length; at++)`, the length is at most `at`, and that limits nothing."""
    values, stores = uses.values, expressions.stores
    stored = values.operand(stores, 1)
    is_sum = (values.op[stored] == Op.BINARY) & (values.detail[stored] == ADD)
    targets, added_to = values.operand(stores[is_sum], 0), expressions.bare(values.operand(stored[is_sum], 0))
    is_counter = mask_of(targets[expressions.variables(added_to) == targets], len(values) + 1)
    return is_counter.take(expressions.variables(expressions.bare(rows)), mode="clip")


def _terms(uses: Uses, expressions: Expressions, rows: Words, limits: Numbers) -> tuple[Words, Words, Numbers, Mask]:
    """The loads and lengths that a limit on each row limits: its index, the term, its limit, and if it is unsigned."""
    values = uses.values
    targets, stored = values.operand(expressions.stores, 0), values.operand(expressions.stores, 1)
    may_be_negative = mask_of(np.append(targets[~_is_natural(uses, expressions, stored)], len(values)), len(values) + 1)

    index, is_widened, found = np.arange(len(rows), dtype=np.uint32), np.zeros(len(rows), np.bool_), []
    for _ in range(DEEPEST):
        op, variables = values.op[rows], expressions.variables(rows)
        is_length = expressions.is_length[rows] | expressions.is_distance[rows]
        is_term = (op == Op.LOAD) | is_length
        is_natural = is_widened | is_length | ~may_be_negative.take(variables, mode="clip")
        found.append((index[is_term], rows[is_term], limits[is_term], is_natural[is_term]))

        # A length that was cut to a `char` or a `short` says nothing of the whole.
        casts = where((op == Op.CAST) & (values.size[rows] >= 4))
        copies = expressions.only_value.take(variables, mode="clip")
        sums = where((op == Op.BINARY) & ((values.detail[rows] == ADD) | (values.detail[rows] == MULTIPLY)))
        sides = np.concatenate([values.operand(rows[sums], side) for side in (0, 1)])
        sums, other = np.tile(sums, 2), uses.constant(np.roll(sides, len(sums)))
        rest = np.where(values.detail[rows[sums]] == ADD, limits[sums] - other, limits[sums] // np.maximum(other, 1))
        plain = np.concatenate([casts, where(copies != NONE)])
        is_widened |= (op == Op.CAST) & (values.detail[rows] == ZERO_EXTEND)
        limits = np.concatenate([limits[plain], np.where(limits[sums] == SOME, SOME, np.minimum(rest, SOME))])
        rows = np.concatenate([values.operand(rows[casts], 0), copies[copies != NONE], sides])
        index, is_widened = (each[np.concatenate([plain, sums])] for each in (index, is_widened))
    index, rows, limits, is_natural = map(np.concatenate, zip(*found, strict=True))
    return index, rows, limits, is_natural


def _is_assigned(uses: Uses, rows: Words) -> Mask:
    """Whether the very next instruction stores each."""
    values = uses.values
    is_assigned: Mask = (values.block[rows] != NONE) & (values.op.take(rows + 1, mode="clip") == Op.STORE)
    is_assigned[is_assigned] = values.operand(rows[is_assigned] + 1, 1) == rows[is_assigned]
    return is_assigned


def _is_natural(uses: Uses, expressions: Expressions, rows: Words) -> Mask:
    """Whether each is plainly not negative: a constant, a length, a byte, or bytes that are joined."""
    values = uses.values
    op, code = values.op[rows], values.detail[rows]
    is_natural: Mask = (op == Op.INTEGER) & (values.number[rows] >= 0) | expressions.is_length[expressions.bare(rows)]
    is_natural |= expressions.is_distance[expressions.bare(rows)]
    is_natural |= (op == Op.CAST) & (code == ZERO_EXTEND) | (op == Op.BINARY) & ((code == AND) | (code == OR))
    return is_natural


def _has_lower_test(functions: Words, names: Names, limits: Numbers) -> Mask:
    """Whether the function also compares the same number with a smaller constant."""
    which, distinct = number_rows(np.stack([functions, names >> np.uint64(32), names]).astype(np.uint32))
    least = np.full(distinct.shape[1], SOME, np.int64)
    np.minimum.at(least, which, limits)
    has_lower: Mask = least[which] < limits
    return has_lower


def _equal_to_constants(uses: Uses, calls: Words) -> tuple[Words, Words]:
    """The indices of the comparisons that have a constant string on one side, and the other side."""
    index = where(uses.argument(calls, 1) != NONE)
    sides = np.concatenate([uses.argument(calls[index], position) for position in (0, 1)])
    is_constant = mask_of(uses.code.texts.owner, len(uses.values))[uses.places(sides).base]
    return np.tile(index, 2)[is_constant], np.roll(sides, len(index))[is_constant]
