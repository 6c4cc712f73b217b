"""Where each loan is killed, and where it is invalidated.

rustc pairs every loan of a local with every access of it, which is quadratic. A loan is in scope only at statements in
the value of its origin, so only those are paired here, plus the few that the corrections in `rules` look up.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from headrace.rust.mir.body import Body
from headrace.rust.mir.conflicts import Depth, conflicts, is_overwritten
from headrace.rust.mir.effects import Effect
from headrace.rust.mir.places import Place
from headrace.rust.mir.two_phase import TwoPhase

_READS = {
    Effect.COPY: Depth.DEEP,
    Effect.SHARE: Depth.DEEP,
    Effect.READ_DISCRIMINANT: Depth.SHALLOW,
    Effect.READ_LENGTH: Depth.SURFACE,
}
_WRITES = {
    Effect.MOVE: Depth.DEEP,
    Effect.BORROW_MUTABLY: Depth.DEEP,
    Effect.POINT_MUTABLY: Depth.DEEP,
    Effect.RECEIVE_RESULT: Depth.DEEP,
    Effect.RECEIVE_OUTPUT: Depth.SHALLOW,
    Effect.ASSIGN: Depth.SHALLOW,
    Effect.DROP: Depth.OWNED,
    Effect.FREE: Depth.OWNED,
}
_KILLS = {Effect.ASSIGN, Effect.RECEIVE_RESULT, Effect.FREE}
_BORROWS = {Effect.SHARE, Effect.BORROW_MUTABLY, Effect.GUARD}
_EXITS = {"return", "resume", "coroutine_drop"}


@dataclass(eq=False, slots=True)
class Loan:
    name: str
    origin: str
    issue: int
    kind: Effect
    place: Place


class Loans:
    def __init__(self, body: Body) -> None:
        self._body = body
        self.loans = [_loan(body, *issue) for issue in body.issues]
        self.killed: list[tuple[Loan, int]] = []
        self.invalidated: list[tuple[Loan, int]] = []

        self._mutable = {loan.issue: loan for loan in self.loans if loan.kind is Effect.BORROW_MUTABLY}
        self._two_phase = TwoPhase(body, list(self._mutable))
        self._activated: dict[int | None, list[Loan]] = defaultdict(list)
        for issue, use in self._two_phase.activation.items():
            self._activated[use].append(self._mutable[issue])
        # The loans of each local whose origins hold the current statement. Dictionaries serve as ordered sets.
        self._current: dict[str, dict[Loan, None]] = defaultdict(dict)
        self._current_mutable: dict[str, dict[Loan, None]] = defaultdict(dict)
        self._current_direct: dict[Loan, None] = {}
        if self.loans:
            self._sweep()

    def _sweep(self) -> None:
        body = self._body
        changes: dict[int, list[Loan]] = defaultdict(list)
        for loan in self.loans:
            for run in body.runs(body.values[loan.origin]):
                changes[run.start].append(loan)
                changes[run.stop].append(loan)
        yields = Counter(body.targets[at][0] for at in body.targets if " = yield(" in body.code[at])
        exits = {at: set[Loan]() for at in body.targets if body.code[at] in _EXITS}
        suspended: set[Loan] = set()
        for at, effects in enumerate(body.effects):
            for loan in changes.get(at, ()):
                self._toggle(loan)
            if at in yields:
                self.invalidated += [(loan, at) for loan in self._current_direct] * yields[at]
                suspended.update(self._current_direct)
            if at in exits:
                exits[at].update(self._current_direct)
            for loan in self._activated.get(at, ()):
                self._activate(loan, at)
            for effect, place in effects:
                if self._current.get(place.local):
                    self._access(effect, place, at)
        # The rules discount an invalidation after a `yield` only if they see it at an exit too.
        for at, loans in exits.items():
            self.invalidated += [(loan, at) for loan in sorted(loans | suspended, key=lambda loan: loan.issue)]

    def _toggle(self, loan: Loan) -> None:
        holders = [self._current[loan.place.local]]
        if loan.kind is Effect.BORROW_MUTABLY:
            holders.append(self._current_mutable[loan.place.local])
        if not loan.place.is_indirect:
            holders.append(self._current_direct)
        for holder in holders:
            if loan in holder:
                del holder[loan]
            else:
                holder[loan] = None

    def _touched(self, place: Place, depth: Depth) -> list[Loan]:
        return [
            loan
            for loan in self._current[place.local]
            if conflicts(self._body, loan.place, place, depth, is_guard=loan.kind is Effect.GUARD)
        ]

    def _activate(self, borrow: Loan, at: int) -> None:
        """The rules know an activation by its reservation, which invalidates the same loans."""
        for loan in self._touched(borrow.place, Depth.DEEP):
            if loan is not borrow:
                self.invalidated += [(loan, at), (loan, borrow.issue)]

    def _access(self, effect: Effect, place: Place, at: int) -> None:
        if effect in _READS:
            self.invalidated += [
                (loan, at)
                for loan in self._current_mutable[place.local]
                if conflicts(self._body, loan.place, place, _READS[effect], is_guard=False)
                and not self._two_phase.is_only_reserved(loan.issue, at)
            ]
        elif effect in _WRITES:
            touched = self._touched(place, _WRITES[effect])
            self.invalidated += [(loan, at) for loan in touched]
            if effect is Effect.BORROW_MUTABLY and at in self._mutable:
                self._show_phases(self._mutable[at], [each for each in touched if each.kind is not effect])
        if effect in _KILLS:
            self.killed += [(loan, at) for loan in self._current[place.local] if is_overwritten(loan.place, place)]

    def _show_phases(self, borrow: Loan, shared: list[Loan]) -> None:
        """Adds the rows by which the rules tell whether a `&mut` that meets shared loans is only a reservation."""
        if borrow.issue not in self._two_phase.activation:
            self.invalidated += [(borrow, loan.issue) for loan in shared if loan.kind is Effect.SHARE]
        elif (use := self._two_phase.activation[borrow.issue]) is not None:
            self.invalidated += [(loan, use) for loan in shared]


def _loan(body: Body, name: str, location: str, origin: str) -> Loan:
    at = body.number(location)
    kind, place = body.effects[at][0]
    if kind not in _BORROWS:
        raise ValueError(body.code[at])
    return Loan(name, origin, at, kind, place)
