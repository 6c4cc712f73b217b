"""The assignments and conditions that the interval analysis takes, and their checked form."""

from enum import IntEnum
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from headrace.errors import InputError
from headrace.graphs.graph import PackedGraphs
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import Integers, Mask, Words, indices, integers, starts_of

LEAST, GREATEST = -(1 << 31), (1 << 31) - 1
Signed = NDArray[np.int32]

# Far from any variable's number, so that a stray integer is refused and not taken for a literal.
_LITERAL_ZERO = 1 << 40


class Operation(IntEnum):
    """Over 32-bit signed integers, which wrap. An operand that an operation does not need is ignored."""

    UNKNOWN = 0
    """Any value, such as one read from memory."""
    COPY = 1
    NEGATE = 2
    ADD = 3
    SUBTRACT = 4
    MULTIPLY = 5
    DIVIDE = 6
    """Rounds toward zero. A run that divides by zero ends there."""
    REMAINDER = 7
    """Has the sign of the left operand."""
    AND = 8
    OR = 9
    XOR = 10
    SHIFT_LEFT = 11
    """Shift counts are taken modulo 32."""
    SHIFT_RIGHT = 12
    """Keeps the sign."""
    MINIMUM = 13
    MAXIMUM = 14


class Comparison(IntEnum):
    """Signed."""

    EQUAL = 0
    NOT_EQUAL = 1
    LESS = 2
    LESS_EQUAL = 3
    GREATER = 4
    GREATER_EQUAL = 5


@overload
def literal(value: int) -> int: ...
@overload
def literal(value: Integers | list[int]) -> NDArray[np.int64]: ...
def literal(value: int | Integers | list[int]) -> int | NDArray[np.int64]:
    """The operand that stands for this constant, or an array of them. A plain number stands for a variable."""
    is_single = np.isscalar(value)
    given = integers([value] if is_single else value, "A literal")
    for wide in given[(given < LEAST) | (given > GREATEST)][:1]:
        raise InputError(f"The literal {wide} does not fit 32 signed bits. Use a value from {LEAST} to {GREATEST}.")
    encoded = given.astype(np.int64) + _LITERAL_ZERO
    return int(encoded[0]) if is_single else encoded


class Operands(NamedTuple):
    variable: Signed
    """-1 for a literal."""
    literal: Signed


def decode_operands(given: Integers, role: str, is_needed: Mask | bool = True) -> Operands:
    wide = np.where(is_needed, given.astype(np.int64), _LITERAL_ZERO)
    is_literal = (wide >= _LITERAL_ZERO + LEAST) & (wide <= _LITERAL_ZERO + GREATEST)
    for row in np.flatnonzero(~is_literal & ((wide < 0) | (wide >= MAX_ELEMENTS - 1)))[:1]:
        raise InputError(f"{role}, row {row}: {given[row]} is no variable. For a constant, write `literal(value)`.")
    return Operands(
        np.where(is_literal, -1, wide).astype(np.int32), ((wide - _LITERAL_ZERO) * is_literal).astype(np.int32)
    )


class Code:
    """Checked, in the order given. Each graph numbers its own variables, and no comparison is a greater-than."""

    def __init__(self, graphs: PackedGraphs, assignments: object, conditions: object) -> None:
        self.graphs = graphs
        node, target, operation, left, right = integers(assignments, "`assignments`", columns=5).T
        self.node: Words = indices(node, graphs.node_count, "The nodes of `assignments`")
        self.target: Words = indices(target, MAX_ELEMENTS - 1, "The targets of `assignments`")
        self.operation: Words = indices(operation, len(Operation), "The operations of `assignments`")
        self.left = decode_operands(left, "The left operands of `assignments`", operation != Operation.UNKNOWN)
        self.right = decode_operands(right, "The right operands of `assignments`", operation >= Operation.ADD)

        edge, left, comparison, right = integers(conditions, "`conditions`", columns=4).T
        self.edge: Words = indices(edge, len(graphs.sources), "The edges of `conditions`")
        given = indices(comparison, len(Comparison), "The comparisons of `conditions`")
        sides = np.array([decode_operands(side, "The operands of `conditions`") for side in (left, right)])
        is_mirrored = given >= Comparison.GREATER
        self.comparison: Words = np.where(is_mirrored, given - (Comparison.GREATER - Comparison.LESS), given)
        self.lesser, self.greater = (Operands(*side) for side in np.where(is_mirrored, sides[::-1], sides))
        """The left and the right side of each condition."""

        self.assignment_graph: Words = graphs.graph_of[self.node]
        self.condition_graph: Words = graphs.graph_of[graphs.sources[self.edge]]
        highest = np.full(graphs.graph_count, -1, np.int32)
        np.maximum.at(highest, self.assignment_graph, self.target.view(np.int32))
        np.maximum.at(highest, self.assignment_graph, np.maximum(self.left.variable, self.right.variable))
        np.maximum.at(highest, self.condition_graph, np.maximum(self.lesser.variable, self.greater.variable))
        self.variable_starts: Words = starts_of(highest + 1, "variables")
