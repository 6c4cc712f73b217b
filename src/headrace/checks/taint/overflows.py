"""Decides which arguments of a copy may overflow its buffer, caller by caller."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from headrace.checks.taint.arguments import Arguments, pick
from headrace.checks.taint.copies import Copy
from headrace.checks.taint.fitting import ANY_LIMIT, FITS, NO_LIMIT_HELPS, Fitting, Verdict
from headrace.checks.taint.limits import NumberLimits
from headrace.checks.taint.ranges import NO_LIMIT
from headrace.checks.taint.relations.analysis import Relations
from headrace.checks.taint.relations.budget import OutOfStepsError
from headrace.checks.taint.relations.terms import Term, ingredients
from headrace.checks.taint.rules import INPUT, Entry
from headrace.llvm.code import Kind, Numbers, Op
from headrace.llvm.uses import Uses
from headrace.ops.arrays import NONE, Mask, Words
from headrace.ops.tables import rows_at

Chain = tuple[int, ...]
"""The calls that lead to a function, the outermost first."""
_CALLERS_DEEP = 3


class Risks(NamedTuple):
    """Of some calls of a sink."""

    may_overflow: Mask
    room: Numbers
    """The limit that input must keep for the call to be safe, or 0 if any will do."""
    suspects: set[int]
    """The operands that may be too long."""

    def among(self, given: Arguments) -> Arguments:
        return rows_at(given, np.array([slot in self.suspects for slot in given.slot.tolist()], np.bool_))


class Overflows:
    def __init__(self, uses: Uses, relations: Relations, copy_count: int) -> None:
        self._copy_count = copy_count
        self._uses, self._relations, self._code = uses, relations, relations.code
        self._limits: dict[int, int] = {}
        self._safe_calls: set[int] = set()
        self._unsafe_calls: set[int] = set()

    def risks(self, calls: Words, entry: Entry) -> Risks:
        suspects = self._suspects(calls, entry)
        risks = Risks(np.zeros(len(calls), np.bool_), np.zeros(len(calls), np.int64), set())
        if not entry.into:
            risks.suspects.update(slot for each in suspects.values() for slot, _ in each)
            return risks._replace(may_overflow=~risks.may_overflow)
        targets = pick(self._uses, calls, entry.into, entry)
        # A call without a prototype may lack arguments.
        last = max(
            each.position * (not each.is_onward) for each in (*entry.size, *entry.inputs, entry.format or entry.into)
        )
        targets = rows_at(targets, self._uses.values.argument(targets.row, last) != NONE)
        for index, call, target, width in np.column_stack(
            [targets.call, targets.row, targets.value, targets.width]
        ).tolist():
            for slot, suspect in suspects[index] if width else ():
                if (room := self._room(Copy(call, entry, target, suspect, width))) is not None:
                    risks.may_overflow[index], risks.room[index] = True, room
                    risks.suspects.add(slot)
        return risks

    def limits(self) -> NumberLimits:
        """What was learnt on the way about single numbers. Without it, input would reach a copy by its safe callers."""
        code = self._code
        for call in self._safe_calls - self._unsafe_calls:
            self._limits.update((each, 0) for each in code.arguments(call) if code.kind[each] == Kind.INTEGER)
        return NumberLimits(np.array(list(self._limits), np.uint32), np.array(list(self._limits.values()), np.int64))

    def _suspects(self, calls: Words, entry: Entry) -> dict[int, list[tuple[int, int]]]:
        """For each call, the operands that input may come by, each with its value if that is a string."""
        found: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for selector in entry.inputs:
            if selector == INPUT:
                found.update((index, [(NONE, NONE)]) for index in range(len(calls)))
                continue
            given = pick(self._uses, calls, selector, entry)
            if entry.into:
                is_literal = np.array([each in self._uses.code.texts for each in given.value.tolist()], np.bool_)
                is_constant = is_literal | (self._uses.values.op[given.value] == Op.INTEGER)
                given = rows_at(given, (given.width > 0) & ~is_constant)
            strings = np.where(given.is_pointer & (not selector.is_behind), given.value, NONE)
            for index, slot, string in zip(given.call.tolist(), given.slot.tolist(), strings.tolist(), strict=True):
                found[index].append((slot, string))
        return found

    def _room(self, copy: Copy) -> int | None:
        """The least room among the chains of callers with which the copy may overflow."""
        self._relations.frames.budget.renew(self._copy_count)
        rooms: list[int] = []
        safe: list[int] = []
        for chain, verdict in self._verdicts(copy, ()):
            if verdict.room is None:
                safe += chain[:1]
                continue
            rooms.append(verdict.room)
            self._unsafe_calls.update(chain)
            if verdict.length and verdict.room > NO_LIMIT_HELPS and copy.entry.is_number:
                with suppress(OutOfStepsError):
                    self._limit_stores(verdict.length, verdict.room)
        if rooms and copy.entry.is_number:
            self._safe_calls.update(safe)
        return min(rooms, key=lambda room: NO_LIMIT if room == ANY_LIMIT else room, default=None)

    def _verdicts(self, copy: Copy, chain: Chain, inner: Verdict = FITS) -> Iterator[tuple[Chain, Verdict]]:
        """A chain grows only while the verdict depends on it. `inner` is the verdict without its first call."""
        code, budget = self._code, self._relations.frames.budget
        if budget.is_spent:
            yield chain, inner._replace(length=None) if inner.needs_proof else FITS
            return
        verdict = Fitting(self._relations, copy, chain).verdict()
        if budget.is_spent and inner.needs_proof:
            verdict = inner._replace(depends_on_caller=False)
        function = code.function[(*chain, copy.call)[0]]
        callers = [each for each in code.callers(function) if each not in chain] if verdict.depends_on_caller else []
        if not callers or code.is_entry_point[function]:
            yield chain, verdict
        elif len(chain) == _CALLERS_DEEP:
            # A further caller may know more of a length that is given. Nothing bounds a string that is copied whole.
            unproven = FITS if copy.entry.is_number else Verdict(ANY_LIMIT)
            yield chain, verdict if verdict.needs_proof else unproven
        for caller in callers if len(chain) < _CALLERS_DEEP else ():
            yield from self._verdicts(copy, (caller, *chain), verdict)

    def _limit_stores(self, length: Term, room: int) -> None:
        """A length may have been tested before it was stored in the member that the copy takes it from."""
        relations = self._relations
        for atom in ingredients(length) if length.atom else ():
            for store in relations.stores_that_give(atom):
                frame, stored = relations.frames.through((), store), self._code.operands[store][1]
                prover = relations.prover([store])
                value, known = frame.value(stored), prover.conditions.before(frame, store)
                if all(prover.at_most_zero(each, known) for each in (value + length.constant - room, -value)):
                    self._limits[stored] = min(room, self._limits.get(stored, room))
