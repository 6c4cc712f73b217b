"""Loan errors: borrowed here, invalidated here, used later here."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import replace

from headrace.rust.diagnostics import blame
from headrace.rust.diagnostics.flow import Liveness
from headrace.rust.diagnostics.function import Function, Mark
from headrace.rust.diagnostics.names import Names
from headrace.rust.diagnostics.sites import BORROWS, Site, borrow_site, site_of
from headrace.rust.findings import Finding
from headrace.rust.mir.dump import Constraint
from headrace.rust.mir.places import Place
from headrace.rust.mir.statements import Access, Action, Span
from headrace.rust.queries import natural


def why_live(function: Function, names: Names, loan: str, point: str) -> tuple[Mark, Constraint | None]:
    """Why the loan is still live at the point, and the constraint to blame if it must outlive the body."""
    flow = function.flow
    liveness = flow.liveness(loan, point) or Liveness([], None)
    if use := liveness.use:
        statement = function.statement(use.point)
        again = ", in a later turn of the loop" if flow.order[use.point] < flow.order[point] else ""
        if use.is_drop:
            holder = names.quoted(Place(use.variable))
            words = f"the borrow may be used later here{again}, when {holder} is dropped"
            return Mark("used_later", function.span(use.point), words), None
        if statement.is_call and function.is_own(statement.callee):
            return Mark("used_later", statement.callee, f"the borrow is used later by this call{again}"), None
        verb = "stored" if statement.code.startswith("FakeRead(ForLet") else "used"
        return Mark("used_later", function.span(use.point), f"the borrow is {verb} later here{again}"), None
    if not liveness.chain:
        return Mark("used_later", None, ""), None
    origin = flow.issues[loan].origin
    bound = flow.universal_bound(origin) or liveness.chain[-1]
    constraint = blame.blamed(function, flow.chain(origin, bound))
    words = f"{blame.cause(constraint)} requires the borrow to last for {names.lifetime(bound).words}"
    return Mark("required", function.own(constraint.span, constraint.location), words), constraint


class LoanErrors:
    """The facts give an error for each loan at each point. This reports one for each access in the source."""

    def __init__(self, function: Function, names: Names) -> None:
        self._function, self._names = function, names
        self._reported: set[Hashable] = set()

    def describe(self, findings: list[Finding]) -> Iterator[Finding]:
        function, flow = self._function, self._function.flow

        def turn(finding: Finding) -> tuple[bool, int, tuple[int, str]]:
            point = finding.point or ""
            return flow.is_unwinding(point), flow.order[point], natural(finding.atoms[0])

        for finding in sorted(findings, key=turn):
            point = finding.point or ""
            if borrow := borrow_site(function, self._names, finding.atoms[0]):
                yield from self._describe(finding, point, borrow)
            else:
                yield function.located(finding, Mark("invalidated", function.span(point), "invalidated here"), [])

    def _is_new(self, *key: Hashable) -> bool:
        is_new = key not in self._reported
        self._reported.add(key)
        return is_new

    def _describe(self, finding: Finding, point: str, borrow: Site) -> Iterator[Finding]:
        function = self._function
        # The fields of a union overlap though their places differ, which only the facts know.
        accesses = (self._conflicting_access(point, borrow, each) for each in (borrow.place, Place(borrow.place.local)))
        access = next(filter(None, accesses), None)
        if access is None and (reserved := self._activated(point, borrow)):
            if ("reserved", reserved) in self._reported:
                return
            access = Access(Action.BORROW_MUTABLY, reserved)
        elif access and access.action is Action.BORROW_MUTABLY:
            self._reported.add(("reserved", access.place))
        # Moving what a `match` looks at is for the move rule to judge.
        if access and access.action is Action.MOVE and borrow.action is Action.GUARD:
            return
        if access and not self._is_new("access", access.place, function.statement(point).span, function.span(point)):
            return
        if access and access.action is Action.DROP and self._is_replacing(point, access.place):
            access = Access(Action.WRITE, access.place)

        if access and access.action not in (Action.DROP, Action.FREE):
            yield self._conflict(finding, borrow, site_of(function, self._names, point, access))
        elif self._is_new("outlived", borrow.place.local, borrow.mention or borrow.span):
            yield self._outlived(finding, point, borrow, access)

    def _conflicting_access(self, point: str, borrow: Site, borrowed: Place) -> Access | None:
        for action, place in self._function.statement(point).accesses:
            beyond = Place("", borrowed.projections[len(place.projections) :])
            if action in (Action.MENTION, Action.GUARD) or not place.overlaps(borrowed):
                continue
            if action in (Action.READ, Action.SHARE, Action.INSPECT) and borrow.action is not Action.BORROW_MUTABLY:
                continue
            # Overwriting a pointer leaves what it pointed to alone.
            if not (action is Action.WRITE and beyond.is_indirect):
                return Access(action, place)
        return None

    def _activated(self, point: str, borrow: Site) -> Place | None:
        """In `v.push(..)`, the `&mut v` that was reserved before the arguments takes effect at the call."""
        function = self._function
        for action, used in function.statement(point).accesses:
            if action is not Action.FREE and (at := function.definitions.get(used.local)):
                reserved = function.mir.statements[at].place(Action.BORROW_MUTABLY)
                if reserved and reserved.local == borrow.place.local:
                    return reserved
        return None

    def _is_replacing(self, point: str, place: Place) -> bool:
        """An assignment first drops the old value."""
        target = re.search(r"return: bb(\d{1,9})", self._function.statement(point).code)
        following = target and self._function.mir.statements.get((int(target[1]), 0))
        return bool(following and following.place(Action.WRITE) == place and not following.is_bookkeeping)

    def _is_unique(self, site: Site) -> bool:
        """A closure that writes through a `&mut`, or to an immutable variable, takes it uniquely, not mutably."""
        variable = self._names.variable(site.place)
        is_immutable = variable and not self._names.is_mutable(variable)
        is_reference = self._names.type_of(site.place).startswith("&mut ")
        return bool(site.closure and site.action is Action.BORROW_MUTABLY and (is_immutable or is_reference))

    def _conflict(self, finding: Finding, borrow: Site, site: Site) -> Finding:
        name = site.name
        held = f"{'it' if borrow.name == name else borrow.name} is borrowed"
        if borrow.action is Action.GUARD:
            code, label = "E0510", f"{name} may be changed{site.by}"
            message = f"cannot change {name} while a `match` or an index is looking at it"
        elif site.action in BORROWS:
            is_twice = site.action is borrow.action
            unique = self._is_unique(borrow), self._is_unique(site)
            codes = {(True, True): "E0524", (True, False): "E0501", (False, True): "E0500"}
            code = codes.get(unique, "E0499" if is_twice else "E0502")
            again = " again" if is_twice else ""
            message = f"cannot borrow {name} {site.manner}{again} while {held} {borrow.manner}"
            label = f"{name} is borrowed {site.manner}{again}{site.by}"
        elif site.action is Action.MOVE:
            code, message, label = "E0505", f"cannot move {name} while {held}", f"{name} is moved{site.by}"
        elif site.action is Action.WRITE:
            code, message, label = "E0506", f"cannot assign to {name} while {held}", f"{name} is assigned here"
        else:
            code, message, label = "E0503", f"cannot use {name} while {held} mutably", f"{name} is used{site.by}"

        later, _ = why_live(self._function, self._names, finding.atoms[0], site.point)
        order = self._function.flow.order
        earlier = ", in an earlier turn of the loop" if order[borrow.point] > order[site.point] else ""
        borrowed = Mark("borrowed", borrow.span, f"{borrow.name} is borrowed {borrow.manner}{borrow.by}{earlier}")
        if borrow.action is Action.GUARD:
            borrowed, later = (
                Mark("borrowed", borrow.span, "it must stay as it is from here"),
                later._replace(span=None),
            )
        primary, others = Mark("invalidated", site.span, label), [borrowed, borrow.capture, site.capture, later]
        return self._function.located(replace(finding, code=code, message=message), primary, others)

    def _outlived(self, finding: Finding, point: str, borrow: Site, access: Access | None) -> Finding:
        """What is borrowed is dropped, or goes out of scope."""
        function, names = self._function, self._names
        later, constraint = why_live(function, names, finding.atoms[0], point)
        kind = blame.kind_of(constraint) if constraint and not self._is_closures(constraint) else None
        root = Place(borrow.place.local)
        is_named = names.place(borrow.place) is not None
        owner = names.quoted(root) if names.place(root) else borrow.name if is_named else "the temporary"
        end = function.span(point)
        # An exit has the span of the whole body, and drops the arguments at its closing brace.
        end = end and (end if access else Span(end.file, end.end_line, max(end.end_column - 1, 1), *end.end))
        dropped = Mark("invalidated", end, f"{owner} is dropped here while it is still borrowed")
        borrowed = Mark("borrowed", borrow.span, f"{borrow.name} is borrowed{borrow.by}")
        if not is_named:
            made = function.own(function.declaration(root.local), function.definitions.get(root.local))
            borrowed = Mark("borrowed", made or borrow.span, "this makes a temporary, which is borrowed")

        def result(code: str, message: str, primary: Mark, *others: Mark) -> Finding:
            return function.located(replace(finding, code=code, message=message), primary, others)

        if function.statement(point).value.startswith("yield(") and not access:
            message = f"the borrow of {borrow.name} is still live when the coroutine yields"
            return result(
                "E0626", message, borrowed, Mark("invalidated", function.span(point), "it yields here"), later
            )
        if access and access.action is Action.DROP and self._is_behind_reference(borrow.place, access.place):
            message = f"the destructor of {owner} may run while {borrow.name} is borrowed"
            return result("E0713", message, borrowed, dropped, later)
        if borrow.closure and is_named and kind in ("Return", "OpaqueType", "CallArgument", "ClosureUpvar"):
            message = f"this {borrow.closure} borrows {borrow.name}, but may outlive the function that owns it"
            finding = result("E0373", message, borrowed, borrow.capture, later)
            return replace(
                finding,
                notes=(
                    *finding.notes,
                    f"`move` would make the {borrow.closure} take ownership of {owner}",
                ),
            )
        if kind in ("Return", "Yield"):
            verb = "return" if kind == "Return" else "yield"
            message = (
                f"cannot {verb} a value that borrows {owner if is_named else 'a temporary'}, which the function owns"
            )
            return result("E0515", message, later._replace(message=f"the borrow is {verb}ed here"), borrowed, dropped)
        if not is_named:
            return result("E0716", "a temporary is dropped while it is still borrowed", borrowed, dropped, later)
        declared = Mark("declared", function.declaration(root.local), f"{owner} is declared here")
        borrowed = borrowed._replace(span=borrow.mention or borrow.span)
        others = [dropped, later, *([declared] if function.is_own(declared.span) else [])]
        if constraint and kind == "Assignment" and self._assigns_to_capture(constraint):
            return result(
                "E0521", f"a borrow of {borrow.name} escapes the closure that owns it", later, borrowed, dropped
            )
        return result("E0597", f"{borrow.name} is dropped while it is still borrowed", borrowed, *others)

    def _is_behind_reference(self, borrowed: Place, dropped: Place) -> bool:
        """Only a destructor can reach what a reference points to."""
        steps = list(enumerate(borrowed.projections))[len(dropped.projections) :]
        pointers = (self._names.type_of(borrowed.prefix(depth)) for depth, step in steps if step.kind == "deref")
        return any(pointer.startswith("&") for pointer in pointers)

    def _is_closures(self, constraint: Constraint) -> bool:
        """A closure hands its own constraints to the statement that makes it."""
        statement = constraint.location and self._function.mir.statements.get(constraint.location)
        return bool(statement and statement.closure and not _is_around(constraint.span, statement.closure[1]))

    def _assigns_to_capture(self, constraint: Constraint) -> bool:
        statement = constraint.location and self._function.mir.statements.get(constraint.location)
        target = statement and statement.place(Action.WRITE)
        variable = target and self._names.variable(target)
        return bool(variable and variable.place.local == "_1" and variable.place.projections)


def _is_around(span: Span | None, part: Span) -> bool:
    return span is not None and span.contains(part)
