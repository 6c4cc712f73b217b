"""What memory holds at an instruction: a number or a pointer, or a string of some length."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from headrace.checks.taint.relations import libc
from headrace.checks.taint.relations.instructions import Version
from headrace.checks.taint.relations.terms import ZERO, Atom, Origin, Term, starts
from headrace.checks.taint.relations.writers import Paths
from headrace.llvm.code import Kind, Op
from headrace.ops.arrays import NONE

if TYPE_CHECKING:
    from headrace.checks.taint.relations.frames import Frame

_BLOCKS_IN_A_STEP = 4
TEXT = 0
"""As the size of a place: it is a string, and its value is the length."""


class Place(NamedTuple):
    address: Term
    size: int
    paths: Paths
    row: int
    """The load that reads it, or the pointer to the string."""
    reader: Frame
    """The frame of that row."""


class Contents:
    def __init__(self, frame: Frame) -> None:
        self._frame, self._code, self._writers = frame, frame.code, frame.shared.writers
        self._found: dict[tuple[Term, int, Version], Term] = {}

    def loaded(self, load: int) -> Term:
        pointer = self._code.operands[load][0]
        return self.before(
            load,
            Place(self._frame.value(pointer), self._code.size[load], self._writers.paths(pointer), load, self._frame),
        )

    def length(self, pointer: int, row: int, address: Term | None = None) -> Term:
        """Of the string at the pointer, or at another address in the same memory, just before an instruction."""
        address = self._frame.value(pointer) if address is None else address
        return self.before(row, Place(address, TEXT, self._writers.paths(pointer), pointer, self._frame))

    def before(self, row: int, place: Place) -> Term:
        if place.size == TEXT and (text := libc.literal(place.address) if place.address.parts else "") is not None:
            return Term(constant=len(text))
        versions = self._writers.versions(self._frame.function, place.paths)
        self._frame.shared.budget.spend(len(versions.writes) // _BLOCKS_IN_A_STEP)
        version = self._code.version_before(row, versions)
        if (key := (place.address, place.size, version)) not in self._found:
            with self._frame.shared.budget:
                self._found[key] = self._of_version(version, place, row)
        return self._found[key]

    def _of_version(self, version: Version, place: Place, row: int) -> Term:
        frame, code, start = self._frame, self._code, place.address.pointer
        if version.write != NONE and (written := self._after(version.write, place)) is not None:
            return written
        if place.size == TEXT and start and start.cases and not start.is_in_loop_head:
            return self._of_chosen_string(start, place, row, version)
        if version.write != NONE:
            return self._unknown(place, version, row)
        if version.merge != NONE:
            # An address that is computed in a loop meant other memory in the round before.
            own = [atom.block for atom in place.address.atoms() if atom.frame is frame and atom.block != NONE]
            if any(code.dominates(version.merge, block) for block in own):
                return self._unknown(place, version, row)
            return frame.choice(
                place[:2], place.row, version.merge, lambda last: self.before(last, place), **_traits(place)
            )
        if frame.caller and (paths := self._writers.in_caller(place.paths, frame.function, frame.call)):
            return frame.caller.contents.before(frame.call, place._replace(paths=paths))
        if place.size == TEXT and start and start.function == "strdup" and start.size and place.address == start.term:
            return start.size - 1
        return self._unknown(place, version, row)

    def _of_chosen_string(self, start: Atom, place: Place, row: int, version: Version) -> Term:
        """For `name = given ? given : "none"`, the length is chosen along with the pointer."""

        def describe(atom: Atom) -> None:
            atom.frame, atom.block = start.frame, start.block
            atom.find_cases = lambda: [
                case._replace(value=self.before(row, place._replace(address=place.address.replaced(start, case.value))))
                for case in start.cases
            ]

        key = self._frame, place.address, TEXT, version
        return self._frame.atom(key, place.row, describe, origin=Origin.CHOICE, **_traits(place))

    def _after(self, write: int, place: Place) -> Term | None:
        frame, code = self._frame, self._code
        if code.op[write] == Op.STORE:
            pointer, stored = code.operands[write]
            distance = frame.value(pointer) - place.address
            if _are_apart(frame.value(pointer), place.address):
                return self.before(write, place)
            if place.size == TEXT:
                return self.ended(write, place, distance) if frame.value(stored) == ZERO else None
            if distance == ZERO and code.size[stored] == place.size:
                return frame.value(stored)
            is_beside = not distance.parts and not -code.size[stored] < distance.constant < place.size
            return self.before(write, place) if is_beside else None
        if name := code.library_name(write):
            given = [frame.value(each) for each in code.arguments(write) if code.kind[each] == Kind.POINTER]
            if all(_are_apart(each, place.address) for each in given):
                return self.before(write, place)
            return libc.length_after(frame, write, name, place) if place.size == TEXT else None
        if (helper := frame.helper(write)) and (paths := self._writers.in_callee(place.paths, helper.function, write)):
            return helper.contents.before(helper.exit, place._replace(paths=paths))
        return None

    def ended(self, write: int, place: Place, distance: Term) -> Term:
        """The length of a string after a terminator is stored at that distance from its start."""
        if distance == ZERO:
            return ZERO
        is_inside = (start := place.address.pointer) and place.address == start.term and not start.cases
        return self.at_most(write, place, self.before(write, place), *([distance] if is_inside else []))

    def at_most(self, write: int, place: Place, *bounds: Term) -> Term:
        """A new length, which the instruction keeps within these bounds."""

        def describe(atom: Atom) -> None:
            atom.facts += [atom.term - bound for bound in bounds]

        key = self._frame, place.address, TEXT, write
        return self._frame.atom(key, place.row, describe, block=self._code.block[write], **_traits(place))

    def _unknown(self, place: Place, version: Version, row: int) -> Term:
        def describe(atom: Atom) -> None:
            # The tail of a string is shorter by what comes before it.
            if place.size == TEXT and len(found := starts(place.address)) == 1 and place.address != found[0].term:
                whole = self.before(row, place._replace(address=found[0].term))
                atom.facts.append(atom.term + place.address - found[0].term - whole)

        block = version.merge if version.write == NONE else self._code.block[version.write]
        origin = Origin.MEMORY if version == Version() else Origin.WRITTEN
        key = self._frame, place.address, place.size, version
        return self._frame.atom(key, place.row, describe, block=block, origin=origin, **_traits(place))


def _traits(place: Place) -> dict[str, Any]:
    if place.size != TEXT:
        return {"inputs": (place.address,), "reader": place.reader}
    return {"inputs": (place.address,), "function": "strlen", "low": 0, "is_pointer": False}


def _are_apart(one: Term, other: Term) -> bool:
    first, second = one.pointer, other.pointer
    if not (first and second and first.size and second.size) or first is second:
        return False
    return not any(
        outer in inner.inputs[0].atoms() for outer, inner in ((first, second), (second, first)) if inner.inputs
    )
