"""The untyped points-to analysis as its definition reads: plain sets, and every rule applied until nothing changes."""

from collections import defaultdict
from dataclasses import dataclass, field
from math import gcd
from typing import NamedTuple

from headrace.analysis.pointers.constraints import (
    ANY_INSIDE,
    COLLAPSED,
    EMPTY,
    ESCAPES,
    FOREIGN,
    NARROWS,
    OF_COPY,
    OPEN_ENDED,
    PLAIN_DATA,
    READ_ONLY,
    UNBOUNDED,
    UNTYPED,
    WRITE_ONLY,
    Access,
)


class Location(NamedTuple):
    object: int
    offset: int = 0
    stride: int = 0
    span: int = 0


class Operation(NamedTuple):
    kind: Access
    pointer: int
    other: int
    step: tuple = (0, 0, 0)
    """(offset, stride, span)"""
    how: int = 0
    struct: int = UNTYPED
    wanted: int = UNTYPED
    """The class that it `NARROWS` to."""


class Shape(NamedTuple):
    """What `Bounds` says of one object."""

    extent: int = 0
    period: int = 0
    kind: int = 0


class Class(NamedTuple):
    size: int = 0
    kinds: frozenset = frozenset()
    """Those that hold it."""
    is_constant: bool = False


class Site(NamedTuple):
    pointer: int
    arguments: tuple = ()
    result: int | None = None
    signature: int | None = None
    allocation: int | None = None
    takes_cast: bool = False


class Callee(NamedTuple):
    parameters: tuple = ()
    result: int | None = None
    signature: int | None = None
    rest: int | None = None
    allocates: bool = False
    allocated: int | None = None
    resized: int | None = None
    is_cast: bool = False


@dataclass
class Problem:
    node_count: int
    flags: list
    addresses: list = field(default_factory=list)
    """(node, object)"""
    copies: list = field(default_factory=list)
    """(source, target)"""
    accesses: list = field(default_factory=list)
    sites: list = field(default_factory=list)
    callees: list = field(default_factory=list)
    types: dict = field(default_factory=dict)
    """Of the objects that have one. The oracle ignores it, so it only answers for those of literals."""
    width: int = 8
    most_locations: int = 200
    shapes: dict = field(default_factory=dict)
    """Of the objects that have one."""
    classes: list = field(default_factory=list)
    """The constant ones come last."""


class Answer(NamedTuple):
    sets: list
    contents: list
    collapsed: set
    calls: list


def take(location, step):
    offset, stride, span = step
    common = gcd(location.stride, stride)
    if location.stride and location.span != UNBOUNDED:
        if offset > 0 and offset % location.stride == 0:
            offset = 0
        if span == UNBOUNDED:
            offset %= common
        if span >= OPEN_ENDED or location.stride == 1:
            # It stays in its array, and may get to the end of the last element.
            span = location.stride - common
    if UNBOUNDED in (location.span, span):
        return Location(location.object, (location.offset + offset) % common, common, UNBOUNDED)
    return Location(location.object, location.offset + offset, common, min(location.span + span, OPEN_ENDED))


def in_each_element(location, period):
    if not period or location.span == UNBOUNDED or 0 <= location.offset < period:
        return location
    stride = gcd(location.stride, period)
    return Location(location.object, location.offset % stride, stride, UNBOUNDED)


def may_overlap(one, two, width):
    def end(location):
        return location.offset + location.span + min(location.stride or width, width)

    ranges_meet = UNBOUNDED in (one.span, two.span) or (one.offset < end(two) and two.offset < end(one))
    distance, period = one.offset - two.offset, gcd(one.stride, two.stride)
    return ranges_meet and (period == 0 or any((gap - distance) % period == 0 for gap in range(1 - width, width)))


def solve(problem):
    """Starts again whenever more objects turn out to be collapsed."""
    collapsed = {number for number, flags in enumerate(problem.flags) if flags & COLLAPSED}
    while True:
        attempt = _Attempt(problem, collapsed)
        before = None
        while not attempt.collapsing() and before != (before := attempt.size()):
            attempt.apply_accesses()
            attempt.apply_calls()
            attempt.apply_copies()
        if not attempt.collapsing():
            contents = [attempt.contents(number) for number in range(len(problem.flags))]
            return Answer(attempt.sets, contents, collapsed, sorted(attempt.calls))
        collapsed = collapsed | attempt.collapsing()


class _Attempt:
    def __init__(self, problem, collapsed):
        self.problem, self.collapsed = problem, collapsed
        self.sets = [set() for _ in range(problem.node_count)]
        self.locations = [{Location(number)} for number in range(len(problem.flags))]
        self.cells = [defaultdict(set) for _ in problem.flags]
        self.calls = set()
        for node, target in problem.addresses:
            self.sets[node].add(Location(target))

    def size(self):
        held = [each for cells in self.cells for each in cells.values()]
        return sum(map(len, [*self.sets, *self.locations, *self.cells, *held, self.calls]))

    def collapsing(self):
        return {number for number, each in enumerate(self.locations) if len(each) > self.problem.most_locations}

    def contents(self, number):
        return set().union(*self.cells[number].values())

    def shape(self, location):
        return self.problem.shapes.get(location.object, Shape())

    def stays_inside(self, location, step, kind, how):
        """A pointer may lead just past the end, but nothing is there to access."""
        (offset, stride, span), extent = step, self.shape(location).extent
        if not extent or location.object in self.collapsed:
            return True
        if kind == Access.SHIFT and location[1:] == (0, 1, UNBOUNDED):
            # A pointer to any byte stays one.
            return True
        if stride > extent and not how & OF_COPY:
            return False
        first = location.offset + offset
        last = first + location.span + span
        return UNBOUNDED in (location.span, span) or (last >= 0 and first < extent + (kind == Access.SHIFT))

    def can_hold(self, location, number):
        shape, flags, wanted = self.shape(location), self.problem.flags[location.object], self.problem.classes[number]
        start = 0 if location.stride else max(location.offset, 0)
        if shape.extent and start + wanted.size > shape.extent:
            return False
        if shape.kind:
            is_inside = location != Location(location.object) or location.object in self.collapsed
            holds_any = is_inside and shape.kind in self.problem.classes[ANY_INSIDE].kinds
            return shape.kind in wanted.kinds or (holds_any and not wanted.is_constant)
        if number == PLAIN_DATA:
            return not flags & READ_ONLY or bool(flags & (EMPTY | FOREIGN))
        return not wanted.is_constant or bool(flags & (READ_ONLY | FOREIGN))

    def reach(self, location, step):
        if location.object not in self.collapsed:
            location = in_each_element(take(location, step), self.shape(location).period)
            self.locations[location.object].add(location)
        return location

    def apply_accesses(self):
        for kind, pointer, other, step, how, _, wanted in self.problem.accesses:
            for location in list(self.sets[pointer]):
                flags, cells = self.problem.flags[location.object], self.cells[location.object]
                barred = {Access.STORE: READ_ONLY, Access.INITIALIZE: 0}.get(kind, 0 if how & ESCAPES else WRITE_ONLY)
                if how & NARROWS:
                    self.sets[other] |= {location} if self.can_hold(location, wanted) else set()
                elif not self.stays_inside(location, step, kind, how):
                    continue
                elif kind == Access.SHIFT:
                    self.sets[other].add(self.reach(location, step))
                elif flags & (EMPTY | barred):
                    continue
                elif kind == Access.CONTENTS:
                    self.sets[other] |= self.contents(location.object)
                elif kind == Access.LOAD:
                    loaded = self.reach(location, step)
                    for stored, held in cells.items():
                        if not held <= self.sets[other] and may_overlap(loaded, stored, self.problem.width):
                            self.sets[other] |= held
                else:
                    cells[self.reach(location, step)] |= self.sets[other]

    def apply_calls(self):
        for number, site in enumerate(self.problem.sites):
            for function, callee in enumerate(self.problem.callees):
                matches = None in (site.signature, callee.signature) or site.signature == callee.signature
                if (matches or (site.takes_cast and callee.is_cast)) and Location(function) in self.sets[site.pointer]:
                    self.calls.add((number, function))
                    self.bind(site, callee)

    def bind(self, site, callee):
        for position, argument in enumerate(site.arguments):
            self.copy(argument, callee.parameters[position] if position < len(callee.parameters) else callee.rest)
            if position == callee.resized:
                self.copy(argument, site.result)
        self.copy(callee.result, site.result)
        if callee.allocates:
            self.copy(site.allocation, site.result)
            self.copy(site.allocation, callee.allocated)

    def copy(self, source, target):
        if None not in (source, target):
            self.sets[target] |= self.sets[source]

    def apply_copies(self):
        for source, target in self.problem.copies:
            self.copy(source, target)
