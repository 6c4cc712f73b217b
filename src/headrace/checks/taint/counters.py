"""The lengths that a loop counts. They depend on a string, though no data flows from it to them."""

from typing import NamedTuple

import numpy as np

from headrace.checks.taint.control_flow import ControlFlow
from headrace.checks.taint.expressions import MAX_DEPTH, Expressions
from headrace.llvm.code import Op
from headrace.llvm.opcodes import Binary
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import Multimap, distinct, group, join


class Counts(NamedTuple):
    """The number `row` grows for as long as a loop's test of `character` lets it."""

    character: Words
    row: Words


def find_counts(expressions: Expressions, flow: ControlFlow) -> Counts:
    # count(character, step) :- exit_test(loop, character), advances(step, variable, loop), integer(variable).
    # count(character, distance) :- exit_test(loop, character), advances(_, variable, loop), end(distance, variable).
    values, (variable, step) = expressions.values, expressions.assignments
    is_sum = values.operator(step) == Binary.ADD
    is_step = (is_sum | (values.op[step] == Op.ADDRESS)) & (values.block[step] != NONE)
    variable, step, is_sum = variable[is_step], step[is_step], is_sum[is_step]
    is_step = expressions.variable[values.operand(step, 0)] == variable
    is_step[is_sum] &= values.integer(values.operand(step[is_sum], 1)) == 1
    loop = flow.loop[values.block[step]]
    is_step &= loop != NONE
    characters, steps = join(exit_tests(expressions, flow), loop[is_step], where(is_step))

    distances = where(expressions.is_distance & (values.block != NONE))
    ends = expressions.variable[expressions.base[distances]]
    ending_at = group(len(values), ends[ends != NONE], distances[ends != NONE])
    distances, moved_by = join(ending_at, variable[steps[~is_sum[steps]]], characters[~is_sum[steps]])
    found = np.hstack([[characters[is_sum[steps]], step[steps[is_sum[steps]]]], [moved_by, distances]])
    return Counts(*distinct(found))


def exit_tests(expressions: Expressions, flow: ControlFlow) -> Multimap:
    """For each loop, the characters that decide whether it ends."""
    values, (sources, targets) = expressions.values, expressions.uses.code.block_edges
    leaves = (flow.if_true[sources] != NONE) & (flow.loop_depth[targets] < flow.loop_depth[sources])
    loops, rows = flow.loop[sources[leaves]], values.operand(flow.last[sources[leaves]], 0)
    is_character = (values.op == Op.LOAD) & (values.size == 1) & (expressions.variable == NONE)
    is_character |= expressions.calls_of("getc", "fgetc") | _calls_of_getchar(expressions)
    # A test passes through a table such as that of `isalpha`, and through a variable that holds the character.
    is_operation = mask_of(np.array([Op.CAST, Op.COMPARE, Op.BINARY, Op.PHI]), len(Op))
    found = []
    for _ in range(2 * MAX_DEPTH):
        rows = expressions.propagated(rows)
        found.append(np.stack([loops, rows])[:, is_character[rows]])
        is_passed = is_operation[values.op[rows]]
        operands, of_operands = join(values.operands, rows[is_passed], loops[is_passed])
        is_lookup = (values.op[rows] == Op.LOAD) & (values.size[rows] == 2)
        indices, of_indices = expressions.index[values.address(rows[is_lookup])], loops[is_lookup]
        rows = np.concatenate([operands, indices[indices != NONE]])
        loops = np.concatenate([of_operands, of_indices[indices != NONE]])
    return group(len(flow.loop), *distinct(np.hstack(found)))


def _calls_of_getchar(expressions: Expressions) -> Mask:
    calls, callees = expressions.values.direct_calls()
    return mask_of(calls[expressions.uses.code.functions.named("getchar")[callees]], len(expressions.values))
