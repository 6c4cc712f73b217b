"""An access of the MIR, as the source shows it."""

from typing import NamedTuple

from headrace.rust.diagnostics.function import Function, Mark
from headrace.rust.diagnostics.names import Names
from headrace.rust.mir.places import Place
from headrace.rust.mir.statements import Access, Action, Span

BORROWS = Action.SHARE, Action.BORROW_MUTABLY, Action.GUARD


class Site(NamedTuple):
    point: str
    action: Action
    place: Place
    name: str
    span: Span | None
    """For a capture, the head of the closure."""
    closure: str | None
    """The kind of closure that captures the place."""
    mention: Span | None
    """Where that closure names it."""

    @property
    def manner(self) -> str:
        return "mutably" if self.action is Action.BORROW_MUTABLY else "immutably"

    @property
    def by(self) -> str:
        return f" by this {self.closure}" if self.closure else " here"

    @property
    def capture(self) -> Mark:
        return Mark("captured", self.mention, f"the {self.closure} captures {self.name} because of this use")


def site_of(function: Function, names: Names, point: str, access: Access) -> Site:
    span = function.span(point)
    name = names.quoted(access.place, span)
    if access.action is not Action.WRITE and (closure := function.closure_made_with(point)):
        kind, head, whole = closure
        return Site(point, *access, name, head, kind, names.mention(access.place, whole))
    return Site(point, *access, name, span, None, None)


def borrow_site(function: Function, names: Names, loan: str) -> Site | None:
    point = function.flow.issues[loan].point
    borrows = [access for access in function.statement(point).accesses if access.action in BORROWS]
    return site_of(function, names, point, borrows[0]) if borrows else None
