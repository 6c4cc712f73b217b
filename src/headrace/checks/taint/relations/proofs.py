"""Proves that a term is never above zero, by cancelling its atoms against facts and by going through their cases."""

from collections.abc import Callable, Iterator
from math import gcd
from typing import NamedTuple

from headrace.checks.taint.relations.arithmetic import mark_signed
from headrace.checks.taint.relations.budget import Budget
from headrace.checks.taint.relations.conditions import Conditions
from headrace.checks.taint.relations.knowledge import Known, all_of, at_most_zero
from headrace.checks.taint.relations.terms import INFINITE, Atom, Case, Term, starts
from headrace.ops.arrays import NONE

_MOST_STEPS = 200
_STEPS_FOR_A_CASE = 5
_MOST_FACTS = 6
_MOST_CHOICES = 8
"""A proof that takes more steps in all, or more facts or choices in a row, is given up."""


class _Goal(NamedTuple):
    term: Term
    known: Known
    split: tuple[Atom, ...]
    """The choices that were made on the way here."""


class Prover:
    def __init__(
        self, conditions: Conditions, budget: Budget, longest: Callable[[Atom], int], capacity: Callable[[Atom], int]
    ) -> None:
        """`longest` gives a limit for the length of a string, from the objects that it may lie in.

        `capacity` gives one for a member that counts the bytes in an array, or 0.
        """
        self._capacity = capacity
        self.conditions, self._longest, self._steps = conditions, longest, 0
        self._budget, self.has_given_up = budget, False

    def at_most_zero(self, term: Term, known: Known) -> bool:
        self._steps = _MOST_STEPS
        is_proved = self._proves(_Goal(term, known, ()))
        self.has_given_up |= not is_proved and self._steps <= 0
        return is_proved

    def _proves(self, goal: _Goal) -> bool:
        self._steps -= _STEPS_FOR_A_CASE
        self._budget.spend(1 + len(goal.known.limits) // 4)
        by_atom: dict[Atom, list[Term]] = {}
        for fact in goal.known.facts:
            for atom in fact.atoms():
                by_atom.setdefault(atom, []).append(fact)
        met = dict.fromkeys(reversed(list(goal.term.atoms())))
        if self._follows(goal.term, by_atom, (), met):
            return True
        if len(goal.split) == _MOST_CHOICES:
            return False
        choices = [atom for atom in met if atom not in goal.split and atom.cases]
        return any(self._steps > 0 and all(map(self._proves, self._cases(goal, atom))) for atom in choices[:3])

    def _follows(
        self, term: Term, by_atom: dict[Atom, list[Term]], used: tuple[Term, ...], met: dict[Atom, None]
    ) -> bool:
        """Any proof must get rid of each atom, so it is enough to try all the ways for one."""
        if term.most <= 0:
            return True
        self._steps -= 1
        self._budget.spend()
        if not term.parts or self._steps <= 0:
            return False
        met.update(dict.fromkeys(term.atoms()))
        own = [fact for atom in term.atoms() for fact in atom.facts if fact not in used]
        options = [
            (atom, factor, self._facts(atom, factor, [*by_atom.get(atom, ()), *own], used))
            for atom, factor in term.parts
        ]
        atom, factor, facts = min(options, key=lambda each: len(each[2]) + (Term((each[:2],)).most < INFINITE))
        for fact, theirs in facts if len(used) < _MOST_FACTS else ():
            if self._follows(_reduced((term * abs(theirs)).plus(fact, -abs(factor))), by_atom, (*used, fact), met):
                return True
        most = Term(((atom, factor),)).most
        return most < INFINITE and self._follows(term.plus(atom.term, -factor) + most, by_atom, used, met)

    def _facts(self, atom: Atom, factor: int, facts: list[Term], used: tuple[Term, ...]) -> list[tuple[Term, int]]:
        """Those that limit the atom on the side that matters, each with the atom's factor there."""
        if atom.function == "strlen" and factor > 0:
            facts += self._within_array(atom)
        elif atom.reader and factor > 0 and (capacity := self._capacity(atom)):
            facts.append(atom.term - capacity)
        return [
            (fact, own) for fact in facts if (own := dict(fact.parts).get(atom, 0)) * factor > 0 and fact not in used
        ]

    def _within_array(self, length: Atom) -> Iterator[Term]:
        """A string is taken to end inside the object that holds it."""
        found = starts(address := length.inputs[0])
        if len(found) == 1 and found[0].size:
            yield length.term + address - found[0].term + 1 - found[0].size
            yield length.term + 1 - found[0].size
        elif (longest := self._longest(length)) < INFINITE:
            yield length.term - longest

    def _cases(self, goal: _Goal, atom: Atom) -> Iterator[_Goal]:
        """At the head of a loop this is induction: a later round may assume the goal for the round before."""
        code = atom.frame.code
        for case in possible_cases(atom, goal.known):
            if (taken := self.conditions.of_case(atom, case)) is None:
                continue
            if atom.is_signed and atom.low is None:
                mark_signed(case.value)
            # All that is chosen at one block is chosen at once.
            chosen = {atom: case.value} | {
                other: each.value
                for other in goal.term.atoms()
                if other is not atom and (other.frame, other.block) == (atom.frame, atom.block)
                for each in other.cases
                if each.predecessor == case.predecessor != NONE
            }
            if atom.is_in_loop_head:
                # What is known of the last round says nothing of an earlier one.
                facts = [fact for fact in goal.known.facts if not any(_varies(each, atom) for each in fact.atoms())]
                facts += [goal.term] * code.dominates(atom.block, case.predecessor)
                known = all_of([at_most_zero(*facts), Known(taken.limits)])
            else:
                facts = [_substituted(fact, chosen) for fact in goal.known.facts]
                if any(not fact.parts and fact.constant > 0 for fact in facts):
                    continue
                known = all_of([at_most_zero(*facts), Known(ways=goal.known.ways), taken])
            yield _Goal(_substituted(goal.term, chosen), known, (*goal.split, *chosen))


def possible_cases(atom: Atom, known: Known) -> list[Case]:
    ways = known.ways.get((atom.frame, atom.block))
    return [case for case in atom.cases if ways is None or case.predecessor in ways or case.predecessor == NONE]


def _substituted(term: Term, values: dict[Atom, Term]) -> Term:
    found = term
    for atom, factor in term.parts:
        if atom in values:
            found = found.plus(values[atom] - atom.term, factor)
    return found


def _varies(atom: Atom, head: Atom) -> bool:
    """Whether it gets its value in or after the loop at whose head the other is chosen."""
    return atom.frame is head.frame and atom.block != NONE and head.frame.code.dominates(head.block, atom.block)


def _reduced(term: Term) -> Term:
    """Over the integers, `4 * n - 3 <= 0` is `n <= 0`."""
    if (divisor := gcd(*(factor for _, factor in term.parts))) <= 1:
        return term
    return Term(tuple((atom, factor // divisor) for atom, factor in term.parts), -(-term.constant // divisor))
