"""What the tests on the way to an instruction have shown."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from headrace.checks.taint.relations.terms import Parts, Term

if TYPE_CHECKING:
    from headrace.checks.taint.relations.frames import Frame


@dataclass(frozen=True, slots=True)
class Known:
    """Where a function gives `None` instead, control cannot come."""

    limits: dict[Parts, int] = field(default_factory=dict)
    """The most that each sum can be."""
    characters: dict[Term, int] = field(default_factory=dict)
    """For a string, which its length stands for: a bit for each character that it may hold."""
    ways: dict[tuple[Frame, int], frozenset[int]] = field(default_factory=dict)
    """For a block, the predecessors that control may have come from."""

    def __bool__(self) -> bool:
        return bool(self.limits or self.characters or self.ways)

    def __or__(self, other: Known) -> Known:
        """What holds if one of them does."""
        return Known(
            {key: max(own, other.limits[key]) for key, own in self.limits.items() if key in other.limits},
            {key: own | other.characters[key] for key, own in self.characters.items() if key in other.characters},
            {key: own | other.ways[key] for key, own in self.ways.items() if key in other.ways},
        )

    @property
    def facts(self) -> list[Term]:
        """Terms that are not above zero."""
        return [Term(parts, -limit) for parts, limit in self.limits.items()]


NOTHING = Known()


def at_most_zero(*terms: Term) -> Known:
    found = Known()
    for term in terms:
        if term.parts:
            found.limits[term.parts] = min(-term.constant, found.limits.get(term.parts, -term.constant))
    return found


def all_of(parts: Iterable[Known]) -> Known:
    if len(parts := [each for each in parts if each]) <= 1:
        return parts[0] if parts else NOTHING
    found = Known()
    for each in parts:
        for parts_of_sum, limit in each.limits.items():
            found.limits[parts_of_sum] = min(limit, found.limits.get(parts_of_sum, limit))
        for string, characters in each.characters.items():
            found.characters[string] = characters & found.characters.get(string, characters)
        for block, ways in each.ways.items():
            found.ways[block] = ways & found.ways.get(block, ways)
    return found


def any_of(parts: Iterable[Known | None]) -> Known | None:
    """Stops asking for parts once nothing is left."""
    found = None
    for each in parts:
        if each is not None and not (found := each if found is None else found | each):
            break
    return found
