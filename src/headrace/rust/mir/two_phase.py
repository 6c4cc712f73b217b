"""Tells which `&mut` borrows are only reserved until their first use. The dump prints them like any other."""

import re
from functools import cached_property

from headrace.rust.mir.body import Body
from headrace.rust.mir.effects import Effect

_OVERLOADED_PLACE = re.compile(r"::(?:deref_mut|index_mut)\}\)\(")
_NAMED_FIELDS = re.compile(r" \{ \w+: .* \}$")


class TwoPhase:
    """A borrow counts as two-phase if it goes into a temporary that is at most moved, once, as an argument would be.

    That takes in a few ordinary borrows too, which can hide an error but cannot make one up.
    """

    def __init__(self, body: Body, issues: list[int]) -> None:
        """`issues` are the statements that issue a `&mut` loan."""
        self._body = body
        self._reserved: dict[int, set[int]] = {}
        self.activation: dict[int, int | None] = {}
        """For the statement of each two-phase borrow, that of its use. None if the use is never reached."""

        destinations = {at: body.effects[at][1][1] for at in issues}
        uses: dict[str, list[tuple[int, bool]]] = {
            place.local: [] for place in destinations.values() if not place.projections
        }
        for at, effects in enumerate(body.effects if uses else ()):
            for effect, place in effects:
                if place.local in uses and effect not in (Effect.ALLOCATE, Effect.FREE):
                    uses[place.local].append((at, effect is Effect.MOVE and not place.projections))
        for at, temporary in destinations.items():
            if temporary.projections or temporary.local in body.named or temporary.local == "_0":
                continue
            match [use for use in uses[temporary.local] if use[0] != at]:
                case [] if body.code[at + 1] != f"StorageDead({temporary.local})":
                    self.activation[at] = None
                case [(use, True)] if self._is_argument(at, use):
                    self.activation[at] = use

    def is_only_reserved(self, issue: int, at: int) -> bool:
        """Whether reads are still allowed at a statement, despite the `&mut` of another."""
        if issue not in self.activation:
            return False
        if self.activation[issue] is None:
            return True
        if issue not in self._reserved:
            self._reserved[issue] = self._before_activation(issue)
        return at in self._reserved[issue]

    def _before_activation(self, issue: int) -> set[int]:
        body, reached, pending = self._body, set[int](), [issue + 1]
        end_of_temporary = f"StorageDead({body.effects[issue][1][1].local})"
        while pending:
            at = pending.pop()
            if at in reached or at in body.cleanup or at == self.activation[issue]:
                continue
            reached.add(at)
            if body.code[at] != end_of_temporary:
                pending += body.successors(at)
        return reached

    def _is_argument(self, issue: int, use: int) -> bool:
        """Calls take arguments, and so do the casts, tuples and tuple structs that rustc makes of calls."""
        body, code = self._body, self._body.code[use]
        (_, borrowed), (_, temporary) = body.effects[issue][:2]
        is_first = body.effects[use][0][1] == temporary
        # Any argument may be reborrowed implicitly, but only a receiver is borrowed so.
        is_reborrow = bool(borrowed.projections) and borrowed.projections[-1].kind == "deref"
        if use not in body.targets:
            is_plain_move = code.endswith(f" = move {temporary.local}")
            is_cast = f" = move {temporary.local} as " in code
            return is_cast or (is_reborrow and not is_plain_move and not _NAMED_FIELDS.search(code))
        if not is_first:
            return is_reborrow
        if _OVERLOADED_PLACE.search(code):
            return body.locations[use] in self._written_calls
        return "::call_mut})(" not in code

    @cached_property
    def _written_calls(self) -> set[str]:
        """Those in the source, unlike the ones that `*x` and `x[i]` stand for."""
        return {each.location for each in self._body.constraints if each.category == "CallArgument"}
