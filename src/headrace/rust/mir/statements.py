"""What a MIR statement does to which places."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from headrace.rust.mir.places import Place, places_in, without_literals

_SPAN = re.compile(r"(.+):(\d{1,9}):(\d{1,9}): (\d{1,9}):(\d{1,9})")
_CLOSURE = re.compile(r"\{(closure|coroutine|coroutine-closure)@(.+?:\d+:\d+: \d+:\d+)")


class Span(NamedTuple):
    """Lines and columns count from 1, columns in code points. The end is exclusive."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def start(self) -> tuple[int, int]:
        return self.line, self.column

    @property
    def end(self) -> tuple[int, int]:
        return self.end_line, self.end_column

    def contains(self, other: "Span") -> bool:
        return self.file == other.file and self.start <= other.start and other.end <= self.end


def parse_span(text: str) -> Span | None:
    """None for `no-location`."""
    match = _SPAN.fullmatch(text)
    span = match and Span(match[1], *map(int, match.groups()[1:]))
    return span if span and min(span[1:]) > 0 and span.start <= span.end else None


class Action(Enum):
    READ = auto()
    MOVE = auto()
    SHARE = auto()
    BORROW_MUTABLY = auto()
    GUARD = auto()
    """The borrow by which a `match` or an index keeps its subject from changing."""
    WRITE = auto()
    DROP = auto()
    FREE = auto()
    """The end of a local's storage."""
    INSPECT = auto()
    """Needs the place itself to be there, but not its parts."""
    MENTION = auto()
    """Reads nothing."""


_ACTION_AFTER = {
    "move ": Action.MOVE,
    "&mut ": Action.BORROW_MUTABLY,
    "&raw mut ": Action.BORROW_MUTABLY,
    "&": Action.SHARE,
    "&raw const ": Action.SHARE,
    "&fake shallow ": Action.GUARD,
    "&fake ": Action.GUARD,
    "(fake) ": Action.INSPECT,
    "discriminant(": Action.INSPECT,
    "Len(": Action.INSPECT,
}
_ACTION_OF_STATEMENT = {
    "drop": Action.DROP,
    "StorageDead": Action.FREE,
    "FakeRead": Action.INSPECT,
    "StorageLive": Action.MENTION,
    "PlaceMention": Action.MENTION,
    "AscribeUserType": Action.MENTION,
}


class Access(NamedTuple):
    action: Action
    place: Place


@dataclass(frozen=True)
class Statement:
    code: str
    span: Span | None
    callee: Span | None = None
    """The span of its first constant. In a call, that is the name of the function."""

    @cached_property
    def accesses(self) -> list[Access]:
        """In the order in which they happen, so a write is last."""
        code = without_literals(self.code)
        whole = _ACTION_OF_STATEMENT.get(code.partition("(")[0])
        accesses, writes = [], []
        for place, start, end in places_in(code):
            if start == 0 and code.startswith(" = ", end):
                writes.append(Access(Action.WRITE, place))
            else:
                actions = (action for before, action in _ACTION_AFTER.items() if code.endswith(before, 0, start))
                accesses.append(Access(whole or next(actions, Action.READ), place))
            indices = (each.key for each in place.projections if each.kind == "index" and each.key.startswith("_"))
            accesses += [Access(Action.READ, Place(index)) for index in indices]
        return accesses + writes

    def place(self, *actions: Action) -> Place | None:
        return next((place for action, place in self.accesses if action in actions), None)

    @property
    def value(self) -> str:
        """What an assignment assigns."""
        return self.code.partition(" = ")[2]

    @property
    def is_call(self) -> bool:
        return self.value != "" and re.search(r"\) -> (\[(return|unwind)|bb\d+$|unwind )", self.value) is not None

    @property
    def is_bookkeeping(self) -> bool:
        """Whether rustc made it for control flow or storage. Its span is then that of a scope, or of a scope's end."""
        return self.code.startswith(
            ("Storage", "drop(", "goto", "false", "resume", "unreachable", "coroutine_drop", "nop", "return")
        ) or self.code.endswith("= const ()")

    @property
    def closure(self) -> tuple[str, Span] | None:
        """If it makes a closure or a coroutine: which of the two, and the span of its head."""
        match = _CLOSURE.match(self.value)
        head = match and parse_span(match[2])
        return ("async block" if match[1] == "coroutine" else "closure", head) if match and head else None
