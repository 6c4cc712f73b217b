"""Sums of unknown values. A pointer is such a sum too: the start of an object, plus an offset."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from headrace.ops.arrays import NONE

if TYPE_CHECKING:
    from headrace.checks.taint.relations.frames import Frame

INFINITE = 1 << 200
"""As a bound: there is none. It stays out of reach of any sum of 64-bit numbers."""


class Origin(Enum):
    COMPUTED = auto()
    """By an operation or a library function, in a way that no sum describes."""
    PARAMETER = auto()
    """Of a function whose caller is not known."""
    MEMORY = auto()
    """Memory held it before the outermost function was called."""
    WRITTEN = auto()
    """A store or a call that is not understood may have put it in memory."""
    RETURNED = auto()
    """By one of the program's functions that is not looked into."""
    CHOICE = auto()
    """It is one of its `cases`."""


class Case(NamedTuple):
    value: Term
    predecessor: int = NONE
    """The value is chosen if control comes from this block."""
    test: Term | None = None
    """Or else if this is not zero."""


class Test(NamedTuple):
    predicate: int
    left: Term
    right: Term


@dataclass(eq=False)
class Atom:
    """An unknown value. It is the same wherever its frame uses it, as in SSA form."""

    number: int
    frame: Frame
    row: int
    """The value of the program that first gave it."""
    block: int
    origin: Origin = Origin.COMPUTED
    inputs: tuple[Term, ...] = ()
    """What it is computed from. For what is in memory, the address."""
    facts: list[Term] = field(default_factory=list)
    """Terms that are never above zero."""
    low: int | None = None
    high: int = INFINITE
    is_signed: bool = False
    """Whether the program treats it as signed. If not, and without a `low`, it is taken to be natural."""
    is_pointer: bool = False
    size: Term | None = None
    """For a pointer to the start of an object, the bytes of that."""
    reader: Frame | None = None
    """For what is loaded from memory, the frame of the load. The value may be older than that frame."""
    test: Test | None = None
    """The comparison whose truth it is."""
    function: str = ""
    """The library function whose result it is. The length of any string has `strlen`."""
    find_cases: Callable[[], list[Case]] = list
    """Called late, since a case in a loop may hold the atom itself."""

    @cached_property
    def cases(self) -> list[Case]:
        return self.find_cases()

    @property
    def is_in_loop_head(self) -> bool:
        """Whether it is chosen anew in each round of a loop."""
        is_merge = (
            self.origin is Origin.CHOICE and self.block != NONE and self.frame.code.loop[self.block] == self.block
        )
        return is_merge and self.cases[0].test is None

    @property
    def least(self) -> int:
        if self.low is not None:
            return self.low
        return -INFINITE if self.is_signed or self.is_pointer else 0

    @cached_property
    def term(self) -> Term:
        return Term(((self, 1),))


Parts = tuple[tuple[Atom, int], ...]


@dataclass(frozen=True, slots=True)
class Term:
    """Arithmetic is that of the integers, without wrapping."""

    parts: Parts = ()
    """Atoms in the order of their numbers, each with a factor that is not zero."""
    constant: int = 0

    def __add__(self, other: Term | int) -> Term:
        return self.plus(other, 1)

    def __sub__(self, other: Term | int) -> Term:
        return self.plus(other, -1)

    def __mul__(self, factor: int) -> Term:
        if factor == 1:
            return self
        return Term(tuple((atom, own * factor) for atom, own in self.parts if factor), self.constant * factor)

    def __neg__(self) -> Term:
        return self * -1

    def plus(self, other: Term | int, factor: int) -> Term:
        if isinstance(other, int):
            return Term(self.parts, self.constant + other * factor)
        if not other.parts:
            return Term(self.parts, self.constant + other.constant * factor)
        factors = dict(self.parts)
        for atom, own in other.parts:
            factors[atom] = factors.get(atom, 0) + own * factor
        parts = sorted((part for part in factors.items() if part[1]), key=lambda part: part[0].number)
        return Term(tuple(parts), self.constant + other.constant * factor)

    def replaced(self, atom: Atom, value: Term) -> Term:
        factor = dict(self.parts).get(atom)
        return self.plus(value - atom.term, factor) if factor else self

    def atoms(self, sign: int = 0) -> Iterator[Atom]:
        """All of them, or those whose factor has this sign."""
        return (atom for atom, factor in self.parts if factor * sign >= 0)

    @property
    def atom(self) -> Atom | None:
        """The atom, if the term is one atom plus a constant."""
        return self.parts[0][0] if len(self.parts) == 1 and self.parts[0][1] == 1 else None

    @property
    def pointer(self) -> Atom | None:
        """The atom that an address is counted from."""
        found = [part for part in self.parts if part[0].is_pointer]
        return found[0][0] if len(found) == 1 and found[0][1] == 1 else None

    @property
    def most(self) -> int:
        """By the bounds of its atoms alone."""
        total = self.constant
        for atom, factor in self.parts:
            if abs(bound := atom.high if factor > 0 else atom.least) >= INFINITE:
                return INFINITE
            total += factor * bound
        return total


ZERO, ONE = Term(), Term(constant=1)


def starts(address: Term) -> list[Atom]:
    """The pointers that an address may be counted from, through any choices. Null is left out."""
    found, seen, pending = [], set(), [address]
    while pending:
        term = pending.pop()
        for atom in [term.pointer] if term.pointer else term.atoms():
            if atom not in seen:
                seen.add(atom)
                if atom.cases:
                    pending += [case.value for case in atom.cases]
                else:
                    found.append(atom)
    return found


def ingredients(term: Term) -> list[Atom]:
    """The atoms that it is computed or chosen from, with its own. An address is no ingredient of what lies there."""
    found = dict.fromkeys(term.atoms())
    pending = list(found)
    while pending:
        atom = pending.pop()
        is_computed = atom.origin in (Origin.COMPUTED, Origin.RETURNED) and not atom.function
        for each in [*(atom.inputs if is_computed else ()), *(case.value for case in atom.cases)]:
            pending += (new := [other for other in each.atoms() if other not in found])
            found.update(dict.fromkeys(new))
    return list(found)
