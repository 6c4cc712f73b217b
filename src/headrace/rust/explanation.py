"""What `check(explain=)` returns: where each loan of a body is live, and why."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Row:
    """A line of source or, without MIR, a point. The other classes refer to rows by `key`."""

    key: str
    """The number of the line, or the spelling of the point."""
    text: str


@dataclass(frozen=True, slots=True)
class Link:
    """The outlives constraints that one piece of source asks for."""

    origins: tuple[str, ...]
    """As the facts spell them. Each outlives the next, and the last is the first of the next link."""
    cause: str | None
    """What asks for it, in words. The facts alone do not say."""
    row: str | None
    code: str | None
    """The start of the source that asks for it."""


@dataclass(frozen=True, slots=True)
class Reason:
    """Why a loan is live at some rows: it flows along the chain, into an origin that is live there."""

    rows: tuple[str, ...]
    chain: tuple[Link, ...]
    conclusion: str
    use_row: str | None
    """That of the later use. There is none when the chain ends in a universal origin."""


@dataclass(frozen=True, slots=True)
class LiveRange:
    loan: str
    origin: str
    description: str
    issued: str
    live: tuple[str, ...]
    conflicts: tuple[str, ...]
    """The rows that invalidate it while it is live."""
    reasons: tuple[Reason, ...]


@dataclass(frozen=True, slots=True)
class Explanation:
    function: str
    crate: str | None
    file: str | None
    """`None` if the rows are points."""
    rows: tuple[Row, ...]
    loans: tuple[LiveRange, ...]
    hidden_loans: int
    """How many more there are inside other crates' macros. None of those has a conflict."""
