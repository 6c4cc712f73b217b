"""Move errors: moved here, used here. The MIR names the part that is used, so it settles what the facts leave open."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from headrace.rust.diagnostics.flow import breadth_first
from headrace.rust.diagnostics.function import Function, Mark
from headrace.rust.diagnostics.names import Names
from headrace.rust.diagnostics.sites import BORROWS, Site, site_of
from headrace.rust.findings import Finding
from headrace.rust.mir.places import Place
from headrace.rust.mir.statements import Access, Action

_ENTRY = "Start(bb0[0])"
_MODULES = re.compile(r"(?<![\w:])(?:[a-z_][a-z\d_]*::)+")


class _Move(NamedTuple):
    point: str
    place: Place


class _Error(NamedTuple):
    finding: Finding
    use: Site
    moves: frozenset[_Move]
    """Empty if the variable never had a value."""


class MoveErrors:
    def __init__(self, function: Function, names: Names) -> None:
        self._function, self._flow, self._names = function, function.flow, names

    def describe(self, findings: list[Finding], undecided: list[Finding]) -> Iterator[Finding]:
        """One finding for all uses that the same moves reach. An undecided entry becomes a finding, or is dropped."""
        errors: dict[object, _Error] = {}
        entries = [(each, True) for each in findings] + [(each, False) for each in undecided]
        for finding, is_certain in sorted(entries, key=lambda entry: self._flow.order[entry[0].point or ""]):
            point = finding.point or ""
            if error := self._error(finding, point, is_certain):
                errors.setdefault(error.moves or finding.atoms, error)
        for error in errors.values():
            yield self._moved(error) if error.moves else self._uninitialized(error)

    def _error(self, finding: Finding, point: str, is_certain: bool) -> _Error | None:
        idle = (Action.FREE, Action.DROP) if is_certain else (Action.FREE, Action.DROP, Action.MENTION)
        accesses = [
            Access(action, place)
            for action, place in self._function.statement(point).accesses
            if place.local == finding.atoms[0]
            and action not in idle
            and (action is not Action.WRITE or place.projections)
        ]
        attempts = [(access, self._reaching_moves(point, access)) for access in accesses]
        if is_certain:
            # Only the facts know that moving one field of a union moves them all, and what an `assert` would print.
            whole = Access(Action.READ, Place(finding.atoms[0]))
            attempts.append(((*accesses, whole)[0], self._reaching_moves(point, whole) or frozenset()))
        for access, moves in attempts:
            if moves is not None:
                return _Error(finding, site_of(self._function, self._names, point, access), moves)
        return None

    def _reaching_moves(self, point: str, access: Access) -> frozenset[_Move] | None:
        """Empty if the access may come before any assignment, and `None` if it is valid."""
        action, needed = access
        if action is Action.WRITE:
            needed = needed.prefix(len(needed.projections) - 1)
        needs_parts = action not in (Action.WRITE, Action.INSPECT, Action.GUARD)
        moves = [
            move
            for move in self._moves(needed.local)
            if move.place.overlaps(needed) and (needs_parts or len(move.place.projections) <= len(needed.projections))
        ]
        is_unset = needed.local not in self._function.mir.arguments and _ENTRY in self._before(point, needed, [], False)
        for around_loops in (False, True):
            reached = {place: self._before(point, place, moves, around_loops) for place in {m.place for m in moves}}
            if found := frozenset(move for move in moves if move.point in reached[move.place]):
                return found
            if is_unset:
                return frozenset()
        return None

    def _moves(self, local: str) -> list[_Move]:
        """The facts leave out a move that is itself illegal, such as one out of a reference."""
        points = [point for point in self._flow.moves[local] if point != _ENTRY]
        accesses = ((point, access) for point in points for access in self._function.statement(point).accesses)
        return [
            _Move(point, place) for point, (action, place) in accesses if action is Action.MOVE and place.local == local
        ]

    def _before(self, point: str, place: Place, moves: list[_Move], around_loops: bool) -> set[str]:
        """The points from which the place comes to `point` with no assignment, and no other of the moves."""
        flow, stops = self._flow, {move.point for move in moves}

        def assigns(at: str) -> bool:
            written = self._function.statement(at).place(Action.WRITE)
            return at.startswith("Mid") and written is not None and written.contains(place)

        def earlier(at: str) -> list[str]:
            sources = [] if at in stops else flow.predecessors[at]
            return [
                each for each in sources if not assigns(each) and (around_loops or flow.order[each] < flow.order[at])
            ]

        return set(breadth_first([point.replace("Mid", "Start")], earlier))

    def _moved(self, error: _Error) -> Finding:
        function, names, use = self._function, self._names, error.use
        sites = [
            site_of(function, names, point, Access(Action.MOVE, place)) for point, place in sorted(error.moves, key=str)
        ]
        is_partial = all(len(site.place.projections) > len(use.place.projections) for site in sites)
        subject = use.name if is_partial else sites[0].name
        verb = "borrowed" if use.action in BORROWS else "assigned to" if use.action is Action.WRITE else "used"
        after = "a part of it is moved" if is_partial else "it is moved"
        others = [use.capture]
        for site in sites:
            earlier = (
                ", in an earlier turn of the loop"
                if self._flow.order[site.point] >= self._flow.order[use.point]
                else ""
            )
            others += [Mark("moved", site.span, f"{site.name} is moved{site.by}{earlier}"), site.capture]
        finding = replace(error.finding, code="E0382", message=f"{subject} is {verb} after {after}")
        primary = Mark("used", use.span, f"{use.name} is {verb}{use.by}, after the move")
        moved = sites[0].place
        type_name = "" if moved.projections and moved.projections[-1].kind != "field" else names.type_of(moved)
        type_name = _MODULES.sub("", type_name)
        is_plain = type_name and "{" not in type_name
        notes = [f"{sites[0].name} has type `{type_name}`, which is not `Copy`"] if is_plain else []
        return function.located(finding, primary, others, notes=notes)

    def _uninitialized(self, error: _Error) -> Finding:
        function, use = self._function, error.use
        root = Place(use.place.local)
        name, declared = self._names.quoted(root), function.declaration(root.local)
        verb = "partly assigned" if use.action is Action.WRITE and not use.place.is_indirect else "used"
        is_ever_set = root.local in function.definitions
        state = "may not have a value" if is_ever_set else "has no value"
        finding = replace(error.finding, code="E0381", message=f"{name} is {verb} where it {state} yet")
        others = [
            Mark(
                "declared", declared if function.is_own(declared) else None, f"{name} is declared here without a value"
            )
        ]
        return function.located(
            finding, Mark("used", use.span, f"{use.name} is {verb}{use.by}"), [*others, use.capture]
        )
