"""Finds the strings that were validated before a call reads them, and the rules that they are harmless to."""

from collections import defaultdict
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from headrace.checks.taint.arguments import pick
from headrace.checks.taint.binding import Binding
from headrace.checks.taint.buffers import Buffers
from headrace.checks.taint.control_flow import ControlFlow
from headrace.checks.taint.counters import exit_tests
from headrace.checks.taint.expressions import Expressions
from headrace.checks.taint.relations.analysis import Relations
from headrace.checks.taint.relations.budget import OutOfStepsError
from headrace.checks.taint.relations.characters import ANY_TEXT, COMPARISONS, CONSTANT_TEXT, TWO_DOTS, Characters, bits
from headrace.checks.taint.relations.conditions import Conditions
from headrace.checks.taint.relations.instructions import Lists, column
from headrace.checks.taint.relations.knowledge import Known, all_of
from headrace.checks.taint.relations.proofs import possible_cases
from headrace.checks.taint.relations.terms import Term
from headrace.checks.taint.relations.writers import Path, Paths
from headrace.llvm.code import Kind, Op
from headrace.ops.arrays import NONE, Mask, mask_of, where
from headrace.ops.relations import group

_HARMLESS_WITHOUT = {
    "command-injection": [bits(";|&$`\n")],
    "format-string": [bits("%")],
    "path-traversal": [bits("/"), TWO_DOTS],
    "sql-injection": [bits("'")],
}
"""A string is harmless to a rule if it has no character of one of these sets."""
_SEARCHES = "strchr", "strrchr", "strstr", "strpbrk", "strspn", "strcspn"
_CALLS_DEEP = 3
_OPERATIONS_DEEP = 8


class Validated(NamedTuple):
    """Each mask has an element for each operand."""

    is_constant: Mask
    """Whether the string equals one of the program's own."""
    harmless: dict[frozenset[str], Mask]
    """By the rules that it cannot harm."""


def find_validated(
    relations: Relations, expressions: Expressions, buffers: Buffers, flow: ControlFlow, bindings: list[Binding]
) -> Validated:
    """Among the arguments that these sinks and propagators read."""
    uses, values, search = expressions.uses, expressions.values, _Search(relations, expressions, buffers, flow)
    read = ((each.rows, selector) for each in bindings for selector in each.entry.inputs if selector.kind == "arg")
    slots = np.unique(np.concatenate([uses.used[:0], *(pick(uses, *each).slot for each in read)]))
    # The length of a validated string is as dangerous as that of any other.
    slots = slots[(values.kind[uses.used[slots]] == Kind.POINTER) & ~expressions.is_length[uses.user[slots]]]
    constant, harmless = [], defaultdict(list)
    for slot, call, pointer in zip(slots.tolist(), uses.user[slots].tolist(), uses.used[slots].tolist(), strict=True):
        relations.frames.budget.renew(len(slots))
        characters = ANY_TEXT
        with suppress(OutOfStepsError):
            characters = search.characters(call, pointer, (), relations.writers.paths(pointer))
        if characters == CONSTANT_TEXT:
            constant.append(slot)
        elif characters != ANY_TEXT:
            rules = (rule for rule, sets in _HARMLESS_WITHOUT.items() if any(not characters & each for each in sets))
            harmless[frozenset(rules)].append(slot)

    def marked(found: list[int]) -> Mask:
        return mask_of(np.array(found, np.uint32), len(uses.used))

    return Validated(marked(constant), {rules: marked(found) for rules, found in harmless.items() if rules})


class _Search:
    def __init__(self, relations: Relations, expressions: Expressions, buffers: Buffers, flow: ControlFlow) -> None:
        self._relations, self._code, self._writers = relations, relations.code, relations.writers
        values, function_count = expressions.values, len(expressions.uses.code.functions)
        comparisons = where(expressions.calls_of(*COMPARISONS))
        comparisons = np.tile(comparisons[values.argument(comparisons, 1) != NONE], 2)
        sides = np.concatenate([values.argument(each, side) for side, each in enumerate(np.split(comparisons, 2))])
        is_constant = buffers.is_constant(sides)
        characters = Characters(column(mask_of(sides[is_constant], len(values))))

        is_tested, searches = np.roll(is_constant, len(sides) // 2), where(expressions.calls_of(*_SEARCHES))
        loads = exit_tests(expressions, flow).values
        loads = loads[values.op[loads] == Op.LOAD]
        rows = np.concatenate([comparisons[is_tested], searches, loads])
        strings = np.concatenate([sides[is_tested], values.argument(searches, 0), values.address(loads)])
        self._string_of = dict(zip(rows.tolist(), strings.tolist(), strict=True))
        """For each instruction that may test a string, that string."""
        self._tests_in = Lists(group(function_count, values.function[rows], rows))
        self._tested = cache(self._find_tested)
        self._is_about_text = cache(self._find_whether_about_text)
        self._conditions = Conditions(lambda row: self._is_about_text(row, _OPERATIONS_DEEP), characters)

    def characters(self, call: int, pointer: int, chain: tuple[int, ...], paths: Paths) -> int:
        """Those that the string may hold, by this chain of calls. `paths` spell it for the outermost function."""
        code, function = self._code, self._code.function[(*chain, call)[0]]
        if all(code.is_constant(path[0]) for path in paths):
            return CONSTANT_TEXT if chain and paths and all(len(path) == 2 for path in paths) else ANY_TEXT
        found = ANY_TEXT
        # Reading the branches costs much more than this first look.
        tested, here = self._tested(function, _CALLS_DEEP), (*chain, call)[0]
        if any(tested.get(path, here) < here for path in paths):
            self._relations.frames.budget.extend()
            frame = self._relations.frames.through(chain, call)
            found = self._allowed(frame.contents.length(pointer, call), self._conditions.before(frame, call), 0)
        is_passed = all(code.op[path[0]] == Op.PARAMETER for path in paths) and not code.is_entry_point[function]
        if found != ANY_TEXT or not is_passed or len(chain) == _CALLS_DEEP or not code.callers(function):
            return found
        found = CONSTANT_TEXT
        for caller in code.callers(function):
            self._relations.frames.budget.spend()
            found |= self.characters(call, pointer, (caller, *chain), self._writers.in_caller(paths, function, caller))
            if found == ANY_TEXT:
                break
        return found

    def _allowed(self, length: Term, known: Known, depth: int) -> int:
        if length in known.characters:
            return known.characters[length]
        if not length.parts:
            return CONSTANT_TEXT if depth else ANY_TEXT
        if not (chosen := length.atom) or not chosen.cases or chosen.is_in_loop_head or depth == _CALLS_DEEP:
            return ANY_TEXT
        found = CONSTANT_TEXT
        for case in possible_cases(chosen, known):
            if (taken := self._conditions.of_case(chosen, case)) is not None:
                found |= self._allowed(case.value, all_of([known, taken]), depth + 1)
        return found

    def _find_tested(self, function: int, depth: int) -> dict[Path, int]:
        """The strings that the function or its helpers test, each with the first instruction that does."""
        code, writers = self._code, self._writers
        found = [(row, path) for row in self._tests_in[function] for path in writers.paths(self._string_of[row])]
        for call in code.stores_and_calls[function] if depth else ():
            if code.op[call] == Op.CALL and (own := self._tested_by(call, depth - 1)):
                # What the helper returns may be the string.
                found += [(call, path) for path in (*writers.in_caller(own, code.callee(call), call), (call, NONE))]
        return {path: row for row, path in sorted(found, reverse=True)}

    def _tested_by(self, call: int, depth: int) -> Paths:
        """What a helper is given and tests."""
        code, callee = self._code, self._code.callee(call)
        if not code.is_helper(callee):
            return frozenset()
        return frozenset(path for path in self._tested(callee, depth) if code.op[path[0]] == Op.PARAMETER)

    def _find_whether_about_text(self, row: int, depth: int) -> bool:
        """Whether a condition, or a call that may not return, can say anything of a string's characters."""
        code, op = self._code, self._code.op[row]
        operands = code.operands[row]
        if op == Op.CALL:
            if row in self._string_of or code.library_name(row) == "strlen" or self._tested_by(row, _CALLS_DEEP - 1):
                return True
            operands = [each for each in operands[1:] if code.kind[each] == Kind.INTEGER]
        elif op == Op.LOAD:
            if not code.is_variable[operands[0]]:
                return code.size[row] == 1 and code.field[operands[0]] == NONE
            operands = [code.operands[store][1] for store in code.stores_to[operands[0]]]
            # A flag may be set where a string was tested.
            if len(operands) > 1 and all(code.op[each] == Op.INTEGER for each in operands):
                return True
        elif op == Op.PARAMETER:
            return bool(code.may_stop[code.function[row]])
        return depth > 0 and any(self._is_about_text(each, depth - 1) for each in operands)
