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

        mutable = {loan.issue: loan for loan in self.loans if loan.kind is Effect.BORROW_MUTABLY}
        self._two_phase = TwoPhase(body, list(mutable))
        self._activated: dict[int | None, list[Loan]] = defaultdict(list)
        for issue, use in self._two_phase.activation.items():
            self._activated[use].append(mutable[issue])
        # The loans of each local whose origins hold the current statement. Dictionaries serve as ordered sets.
        self._current: dict[str, dict[Loan, None]] = defaultdict(dict)
        self._current_mutable: dict[str, dict[Loan, None]] = defaultdict(dict)
        self._current_direct: dict[Loan, None] = {}
        if self.loans:
            self._sweep()
            self._invalidate_at_exits()

    def _sweep(self) -> None:
        body = self._body
        changes: dict[int, list[Loan]] = defaultdict(list)
        for loan in self.loans:
            for run in body.runs(body.values[loan.origin]):
                changes[run.start].append(loan)
                changes[run.stop].append(loan)
        yields = Counter(body.targets[at][0] for at in body.targets if " = yield(" in body.code[at])
        for at, effects in enumerate(body.effects):
            for loan in changes.get(at, ()):
                self._toggle(loan)
            if at in yields:
                self.invalidated += [(loan, at) for loan in self._current_direct] * yields[at]
            for loan in self._activated.get(at, ()):
                self.invalidated += [(each, at) for each in self._touched(loan.place, Depth.DEEP) if each is not loan]
            for effect, place in effects:
                if self._current.get(place.local):
                    self._access(effect, place, at)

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
            # The rules know a reservation by its activation, which invalidates the same shared loans.
            if effect is Effect.BORROW_MUTABLY and (use := self._two_phase.activation.get(at)) is not None:
                self.invalidated += [(loan, use) for loan in touched if loan.kind is not Effect.BORROW_MUTABLY]
        if effect in _KILLS:
            self.killed += [(loan, at) for loan in self._current[place.local] if is_overwritten(loan.place, place)]

    def _invalidate_at_exits(self) -> None:
        direct = [loan for loan in self.loans if not loan.place.is_indirect]
        for at in self._body.targets:
            if self._body.code[at] in _EXITS:
                self.invalidated += [(loan, at) for loan in direct]


def _loan(body: Body, name: str, location: str, origin: str) -> Loan:
    at = body.number(location)
    kind, place = body.effects[at][0]
    if kind not in _BORROWS:
        raise ValueError(body.code[at])
    return Loan(name, origin, at, kind, place)
