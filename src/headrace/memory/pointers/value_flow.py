"""Where values are visibly copied to, without passing through memory. Some constraints depend on that."""

from functools import cached_property

import numpy as np

from headrace.llvm.code import Kind, Op, Values
from headrace.llvm.opcodes import Binary, Cast
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, join, reachable, select


def distances(values: Values) -> Words:
    """The subtractions of a pointer."""
    rows = where(values.operator() == Binary.SUB)
    return rows.compress(values.cast(values.operand(rows, 1)) == Cast.PTRTOINT)


class ValueFlow:
    """Through plain variables, casts, choices, address arithmetic, and the arguments and results of direct calls."""

    def __init__(self, uses: Uses) -> None:
        self._uses = uses

    @cached_property
    def passed(self) -> tuple[Words, Words]:
        """The slots of the arguments of direct calls, and the parameters that they become."""
        uses, values, functions = self._uses, self._uses.values, self._uses.code.functions
        slots = where((uses.user_op == Op.CALL) & ~uses.is_first)
        callee, position = values.callee(uses.user[slots]), uses.position[slots] - 1
        is_bound = position < lookup(functions.parameter_count * functions.is_defined, callee, 0)
        return slots[is_bound], functions.body_starts[callee[is_bound]] + position[is_bound]

    @cached_property
    def _edges(self) -> tuple[Words, Words]:
        uses, values, op = self._uses, self._uses.values, self._uses.user_op
        slots = where(
            (op == Op.CAST)
            | (op == Op.BINARY)
            | (op == Op.PHI)
            | (op == Op.SELECT)
            | (op == Op.ADDRESS) & uses.is_first
        )
        accesses, variables = uses.variable_accesses
        is_load, (arguments, parameters) = values.op[accesses] == Op.LOAD, self.passed
        returns, (calls, callees) = where(op == Op.RETURN), values.direct_calls()
        returned_by = group(len(uses.code.functions), values.function[uses.user[returns]], uses.used[returns])
        returned, calls = join(returned_by, callees, calls)
        stored = values.stored(accesses[~is_load])
        sources = uses.used[slots], variables[is_load], stored, uses.used[arguments], returned
        targets = uses.user[slots], accesses[is_load], variables[~is_load], parameters, calls
        return np.concatenate(sources), np.concatenate(targets)

    @property
    def moves(self) -> Words:
        """The sources and the targets of the steps that leave a value as it is."""
        edges, op = np.stack(self._edges), self._uses.values.op
        return select(edges, (op[edges[1]] != Op.BINARY) & (op[edges[1]] != Op.ADDRESS))

    def leading_to(self, rows: Words) -> Mask:
        """For each value, whether it may become one of these."""
        return reachable(group(len(self._uses.values), *self._edges[::-1]), rows[rows != NONE])

    def leading_from(self, rows: Words, may_pass: Mask) -> Mask:
        """For each value, whether one of these may become it, by way of values that `may_pass`."""
        source, target = self._edges
        return reachable(group(len(may_pass), source[may_pass[source]], target[may_pass[source]]), rows)

    @cached_property
    def is_address_number(self) -> Mask:
        """For each value, whether it is an integer that may be made of a pointer. A distance is none."""
        values, is_variable = self._uses.values, self._uses.is_variable
        is_number = (values.kind == Kind.INTEGER) & (values.size >= self._uses.code.pointer_size)
        is_number &= ~mask_of(distances(values), len(values))
        is_made = self.leading_from(where(values.cast() == Cast.PTRTOINT), is_number | is_variable)
        is_made &= is_number
        return is_made

    @cached_property
    def is_between_pointers(self) -> Mask:
        """For each value, whether it is such an integer, and a pointer may be made of it again."""
        values = self._uses.values
        is_between = self.leading_to(values.operand(where(values.cast() == Cast.INTTOPTR), 0))
        is_between &= self.is_address_number
        return is_between

    @cached_property
    def is_followed(self) -> Mask:
        """For each value, whether the program loads from it, stores to it or calls it. A handle is only passed on."""
        uses, op = self._uses, self._uses.user_op
        followed = uses.used[uses.is_first & ((op == Op.LOAD) | (op == Op.STORE) | (op == Op.CALL))]
        return self.leading_to(followed[~uses.is_variable[followed]])
