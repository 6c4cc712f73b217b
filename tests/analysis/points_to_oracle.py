"""The points-to analysis as its definition reads: plain sets, and every rule applied until nothing changes."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations, zip_longest
from math import gcd
from typing import NamedTuple

from headrace.analysis.pointers.constraints import (
    COLLAPSED,
    EMPTY,
    OPEN_ENDED,
    READ_ONLY,
    UNBOUNDED,
    WRITE_ONLY,
    Access,
)


class Location(NamedTuple):
    object: int
    offset: int = 0
    stride: int = 0
    span: int = 0


class Site(NamedTuple):
    pointer: int
    arguments: tuple = ()
    result: int | None = None
    signature: int | None = None
    allocation: int | None = None


class Callee(NamedTuple):
    parameters: tuple = ()
    result: int | None = None
    signature: int | None = None
    rest: int | None = None
    allocates: bool = False


@dataclass
class Problem:
    node_count: int
    flags: list
    addresses: list = field(default_factory=list)
    """(node, object)"""
    copies: list = field(default_factory=list)
    """(source, target)"""
    accesses: list = field(default_factory=list)
    """(kind, pointer, other, (offset, stride, span))"""
    sites: list = field(default_factory=list)
    callees: list = field(default_factory=list)
    width: int = 8
    most_locations: int = 200


class Answer(NamedTuple):
    sets: list
    contents: list
    collapsed: set
    calls: list


def take(location, step):
    offset, stride, span = step
    offset, stride = location.offset + offset, gcd(location.stride, stride)
    if UNBOUNDED in (location.span, span):
        return Location(location.object, offset % stride, stride, UNBOUNDED)
    return Location(location.object, offset, stride, min(location.span + span, OPEN_ENDED))


def may_overlap(one, two, width):
    # They overlap if one starts some `gap` bytes after the other, and both the ranges and the strides allow that gap.
    distance, period = one.offset - two.offset, gcd(one.stride, two.stride)
    return any(
        (UNBOUNDED in (one.span, two.span) or distance - two.span <= gap <= distance + one.span)
        and (gap == distance if period == 0 else (gap - distance) % period == 0)
        for gap in range(1 - width, width)
    )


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
        return {
            number
            for number, (locations, cells) in enumerate(zip(self.locations, self.cells, strict=True))
            if len(locations) > self.problem.most_locations
            or any(each.span == UNBOUNDED and each.stride <= self.problem.width for each in cells)
        }

    def contents(self, number):
        return set().union(*self.cells[number].values())

    def reach(self, location, step):
        if location.object not in self.collapsed:
            location = take(location, step)
            self.locations[location.object].add(location)
        return location

    def apply_accesses(self):
        for kind, pointer, other, step in self.problem.accesses:
            for location in list(self.sets[pointer]):
                flags, cells = self.problem.flags[location.object], self.cells[location.object]
                if kind == Access.SHIFT:
                    self.sets[other].add(self.reach(location, step))
                elif kind == Access.CONTENTS:
                    self.sets[other] |= self.contents(location.object)
                elif flags & (EMPTY | {Access.STORE: READ_ONLY, Access.LOAD: WRITE_ONLY}.get(kind, 0)):
                    continue
                elif kind == Access.LOAD:
                    self.sets[other] |= cells[self.reach(location, step)]
                else:
                    cells[self.reach(location, step)] |= self.sets[other]

    def apply_calls(self):
        for number, site in enumerate(self.problem.sites):
            for function, callee in enumerate(self.problem.callees):
                matches = None in (site.signature, callee.signature) or site.signature == callee.signature
                if matches and Location(function) in self.sets[site.pointer]:
                    self.calls.add((number, function))
                    self.bind(site, callee)

    def bind(self, site, callee):
        for argument, parameter in zip_longest(site.arguments, callee.parameters, fillvalue="lacking"):
            if argument != "lacking":
                self.copy(argument, callee.rest if parameter == "lacking" else parameter)
        self.copy(callee.result, site.result)
        if callee.allocates and None not in (site.result, site.allocation):
            self.sets[site.result].add(Location(site.allocation))

    def copy(self, source, target):
        if None not in (source, target):
            self.sets[target] |= self.sets[source]

    def apply_copies(self):
        for source, target in self.problem.copies:
            self.copy(source, target)
        for cells in self.cells:
            for one, two in combinations(cells, 2):
                if cells[one] != cells[two] and may_overlap(one, two, self.problem.width):
                    cells[one] |= cells[two]
                    cells[two] |= cells[one]
