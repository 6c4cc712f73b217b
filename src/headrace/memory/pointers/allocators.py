"""Finds the program's own allocators. Each call of one gets an object of its own, also through a pointer.

A *wrapper* does nothing with another allocator's object but clear it and return it. A *pool* returns memory that it
takes from a bump pointer or a free list, and calls an allocator when it has none. What the pool's memory held before
is no concern of its caller, so the pointers that it really returns are not followed.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from headrace.llvm.code import Kind, Op
from headrace.llvm.conversions import Conversions
from headrace.llvm.source_types import VOID
from headrace.llvm.uses import Uses
from headrace.memory.effects import NEW, RESULT, Assign, Copy, Model, Read, Root, Write, argument, is_allocator
from headrace.memory.models import Models
from headrace.ops.arrays import NONE, Mask, lookup, where
from headrace.ops.relations import group

_COMPUTED = (Op.CAST, Op.PHI, Op.SELECT, Op.BINARY)


class Allocator(NamedTuple):
    is_pool: bool = False
    resized: int = NONE
    """The position of the parameter that it may return instead."""
    holders: tuple[int, ...] = ()
    """The values in its body that may hold what it returns."""
    is_shifted: bool = False
    """Whether they may point elsewhere in the object, such as to a header."""
    callees: tuple[int, ...] = ()
    """The allocators that it gets its objects from."""


def find_allocators(uses: Uses, conversions: Conversions, models: Models, is_taken: Mask) -> dict[int, Allocator]:
    """By function, each after its callees. Those without a body are among them."""
    return _Search(uses, conversions, models).run(is_taken)


class _Search:
    """Few functions return a `void *` or have their address taken, so this is plain Python."""

    def __init__(self, uses: Uses, conversions: Conversions, models: Models) -> None:
        values, functions = uses.values, uses.code.functions
        self._uses, self._values, self._functions, self._pointee = uses, values, functions, conversions.pointee
        self._is_struct = conversions.is_struct
        self._models: dict[int, Model | None] = {
            function: model
            for model, members in models.group(functions.symbols, ~functions.is_defined).items()
            for function in members.tolist()
        }
        self._result = conversions.results(conversions.pointee[functions.value])
        calls, callees = values.direct_calls()
        self._callers, self._callees = (
            group(len(functions), *pair)
            for pair in ((callees, values.function[calls]), (values.function[calls], callees))
        )
        returns_first = Assign(RESULT, argument(0))
        echoes = [
            each for each, model in self._models.items() if returns_first in (model or ()) and not is_allocator(model)
        ]
        self._body = cache(lambda function: _Body(uses, function, set(functions.value[echoes].tolist())))
        self._found: dict[int, Allocator] = {}

    def run(self, is_taken: Mask) -> dict[int, Allocator]:
        values, found = self._values, self._found
        for function, model in self._models.items():
            results = {each.value for each in model or () if isinstance(each, Assign) and each.target == RESULT}
            if is_allocator(model) and results <= {NEW, argument(0)}:
                found[function] = Allocator(resized=0 if len(results) > 1 else NONE)
        returns = values.having(Op.RETURN)
        returns = returns[values.operands.counts[returns] != 0]
        is_candidate = np.zeros_like(is_taken)
        is_candidate[
            values.function[returns[values.size[values.operand(returns, 0)] == self._uses.code.pointer_size]]
        ] = True
        is_candidate &= (self._result == VOID) | (self._result == NONE) | is_taken

        pending = list(found)
        for function in where(is_candidate & (self._result == VOID)).tolist():
            if pool := self._as_pool(function):
                found[function] = pool
                pending.append(function)
        # The list grows as the loop runs.
        for allocator in pending:
            for caller in set(self._callers.of(allocator).tolist()) - found.keys():
                if is_candidate[caller] and (wrapper := self._as_wrapper(caller)):
                    found[caller] = wrapper
                    pending.append(caller)
        return found

    def _as_pool(self, function: int) -> Allocator | None:
        body = self._body(function)
        holders = body.sources(body.returned)
        origins = body.origins(holders)
        loads = [each for each in origins if body.op[each] == Op.LOAD]
        if not (loads and body.tests_size and all(body.op[each] in (Op.LOAD, Op.CALL) for each in origins)):
            return None
        advanced = {
            body.place(address)
            for address, value in body.stores
            if any(body.op[each] == Op.LOAD for each in body.origins(body.sources([value])))
        }
        if not (all(body.place(body.operands[each][0]) in advanced for each in loads) and self._refills(function, 3)):
            return None
        return Allocator(True, NONE, body.rows(holders) + self._fallbacks(body, origins), False)

    def _fallbacks(self, body: "_Body", origins: set[int]) -> tuple[int, ...]:
        """What a pool returns may be prepared by another function, as when it is full. These values hold it there."""
        callees = {body.callee(each) for each in origins if body.op[each] == Op.CALL} - {NONE, *self._found}
        bodies = [self._body(each) for each in sorted(callees) if self._functions.is_defined[each]]
        return tuple(
            row for each in bodies for row in each.rows(each.uses_of(each.origins(each.sources(each.returned))))
        )

    def _refills(self, function: int, depth: int) -> bool:
        """Whether it gets new memory within so many calls."""
        for callee in set(self._callees.of(function).tolist()):
            is_allocator = callee in self._found and self._found[callee].resized == NONE
            if is_allocator or (self._result[callee] == VOID and self._body(callee).takes_integer):
                return True
            if depth > 1 and self._refills(callee, depth - 1):
                return True
        return False

    def _as_wrapper(self, function: int) -> Allocator | None:
        body, found = self._body(function), self._found
        holders = body.sources(body.returned)
        origins = body.origins(holders)
        origins = {each for each in origins if body.op[each] != Op.CALL or body.callee(each) != function}
        calls = {each: body.callee(each) for each in origins if body.op[each] == Op.CALL}
        resized = {each for each in origins if each not in calls}
        callees = tuple(each for each in calls.values() if each in found)
        # A pool's caller cannot tell whether it was served by the pool, so it counts on nothing from the other calls.
        is_pool = any(found[each].is_pool for each in callees)
        if not callees or not (is_pool or len(callees) == len(calls)):
            return None
        for call, callee in calls.items():
            for position, given in enumerate(body.operands[call][1:]):
                is_untyped = given >= 0 and self._pointee[body.first + given] == VOID
                if position == found[callee].resized if callee in found else is_untyped:
                    resized |= body.origins(body.sources([given])) - calls.keys()
        is_shifted = any(body.op[each] in (Op.ADDRESS, Op.BINARY) for each in holders)
        if len(resized) > 1 or any(body.op[each] != Op.PARAMETER for each in resized):
            return None
        if (is_shifted and self._result[function] != VOID) or not self._only_returns(body, calls, resized):
            return None
        rows = body.rows(body.uses_of(calls) | holders)
        # A constructor is cloned instead, so that its objects have its type.
        if lookup(self._is_struct, self._pointee[list(rows)], False).any():
            return None
        return Allocator(is_pool, next(iter(resized), NONE), rows + self._fallbacks(body, origins), is_shifted, callees)

    def _only_returns(self, body: "_Body", calls: Iterable[int], resized: set[int]) -> bool:
        """Whether the objects of these calls get no pointer, give none, and go nowhere else."""
        holders = body.uses_of(calls)
        for row, operands in enumerate(body.operands):
            op = body.op[row]
            if holders.isdisjoint(operands) or (row in holders and op != Op.CALL) or op in (Op.COMPARE, Op.RETURN):
                continue
            if op == Op.STORE:
                is_harmless = body.is_variable(operands[0]) or (
                    operands[1] not in holders and not body.is_pointer(operands[1])
                )
            elif op == Op.CALL:
                effects = self._models.get(body.callee(row))
                is_harmless = effects is not None and all(
                    self._is_harmless(body, operands[1:], each, resized) for each in effects
                )
            else:
                is_harmless = op == Op.LOAD and not body.is_pointer(row)
            if not is_harmless:
                return False
        return True

    def _is_harmless(self, body: "_Body", arguments: list[int], effect: object, resized: set[int]) -> bool:
        if isinstance(effect, Copy):
            is_given = effect.source.root is Root.ARGUMENT and effect.source.position < len(arguments)
            return (
                is_given
                and bool(resized)
                and body.origins(body.sources([arguments[effect.source.position]])) == resized
            )
        return isinstance(effect, Read | Write) or (isinstance(effect, Assign) and effect.target == RESULT)


class _Body:
    """The rows of a function, counted from its first. A value from outside it is a negative number."""

    def __init__(self, uses: Uses, function: int, echoes: set[int]) -> None:
        """`echoes` are the functions that return their first argument."""
        self._values = values = uses.values
        functions = uses.code.functions
        self.first, end = int(functions.body_starts[function]), int(functions.body_ends[function])
        rows = slice(self.first, end)
        self.op: dict[int, int] = defaultdict(lambda: Op.GLOBAL, enumerate(ops := values.op[rows].tolist()))
        self._kind, self._is_variable = values.kind[rows].tolist(), uses.is_variable[rows].tolist()
        starts = values.operands.starts[self.first : end + 1]
        used = values.operands.values[starts[0] : starts[-1]].astype(np.int64)
        listed, bounds = (
            np.where(values.function[used] == function, used - self.first, ~used).tolist(),
            (starts - starts[0]).tolist(),
        )
        self.operands: list[list[int]] = [listed[first:last] for first, last in pairwise(bounds)]
        self.takes_integer = Kind.INTEGER in self._kind[: functions.parameter_count[function]]
        self.returned = [each[0] for op, each in zip(ops, self.operands, strict=True) if op == Op.RETURN and each]
        self.stores: list[list[int]] = []
        """The address and the value of each store to memory."""
        self._flows_from: dict[int, list[int]] = defaultdict(list)
        for row, (op, operands) in enumerate(zip(ops, self.operands, strict=True)):
            if op == Op.STORE and self.is_variable(operands[0]):
                self._flows_from[operands[0]].append(operands[1])
            elif op == Op.STORE:
                self.stores.append(operands)
            elif op == Op.ADDRESS or (op == Op.LOAD and self.is_variable(operands[0])):
                self._flows_from[row] = operands[:1]
            elif op == Op.CALL and ~operands[0] in echoes:
                self._flows_from[row] = operands[1:2]
            elif op in _COMPUTED:
                self._flows_from[row] = operands[op == Op.SELECT :]

    @property
    def tests_size(self) -> bool:
        """Whether it computes with an integer parameter. A free list that does not is a cache of one kind of object."""
        sizes = self.uses_of(
            each for each, kind in enumerate(self._kind) if self.op[each] == Op.PARAMETER and kind == Kind.INTEGER
        )
        return any(
            self.op[row] in (Op.COMPARE, Op.BINARY, Op.ADDRESS) and not sizes.isdisjoint(each)
            for row, each in enumerate(self.operands)
        )

    def is_variable(self, value: int) -> bool:
        return value >= 0 and bool(self._is_variable[value])

    def is_pointer(self, value: int) -> bool:
        if value < 0:
            return bool(self._values.kind[~value] != Kind.INTEGER and self._values.op[~value] != Op.INTEGER)
        return self._kind[value] not in (Kind.INTEGER, Kind.FLOAT)

    def rows(self, values: set[int]) -> tuple[int, ...]:
        """Those of the values that are pointers of this function, as rows of the program."""
        return tuple(self.first + each for each in sorted(values) if each >= 0 and self.is_pointer(each))

    def callee(self, call: int) -> int:
        return int(self._values.callee(np.array([self.first + call], np.uint32))[0])

    def place(self, address: int) -> tuple[int, int]:
        """The same for two addresses of one member or global variable."""
        row = ~address if address < 0 else self.first + address
        field = int(self._values.field[row])
        return field, row if field == NONE else 0

    def sources(self, values: Iterable[int]) -> set[int]:
        """These values, and those that they are computed from without going through memory."""
        return _reached(self._flows_from, values)

    def uses_of(self, values: Iterable[int]) -> set[int]:
        flows_to = defaultdict(list)
        for target, sources in self._flows_from.items():
            for source in sources:
                flows_to[source].append(target)
        return _reached(flows_to, values)

    def origins(self, sources: set[int]) -> set[int]:
        """The pointers among them that are not computed from others."""
        return {
            each
            for each in sources
            if each not in self._flows_from and self.is_pointer(each) and not self.is_variable(each)
        }


def _reached(edges: dict[int, list[int]], starts: Iterable[int]) -> set[int]:
    found = list(starts)
    seen = set(found)
    for each in found:
        found += (new := set(edges.get(each, ())) - seen)
        seen |= new
    return seen
