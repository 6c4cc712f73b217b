"""What a borrow check returns."""

from dataclasses import dataclass, field
from typing import Literal

Rule = Literal["loan", "move", "lifetime", "rustc"]
"""`rustc` marks a borrow error that the facts do not show, passed on in rustc's words."""
Rules = Literal["nll", "polonius"]
Role = Literal["borrowed", "invalidated", "used_later", "moved", "used", "declared", "required", "captured", "rustc"]


@dataclass(frozen=True, slots=True)
class Label:
    """A stretch of source that has a part in a finding. Columns count code points from 1, and the end is exclusive."""

    role: Role
    message: str
    primary: bool
    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    text: str | None
    """The whole of `line`, if the file could be read."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One error, or one place where the facts cannot tell."""

    rule: Rule
    code: str | None
    """rustc's likely error code, where the facts suggest one."""
    function: str
    """Empty for a `rustc` error that lies in no dumped body."""
    message: str
    point: str | None
    """The point at fault, as the facts spell it. A `lifetime` or `rustc` error has none."""
    file: str | None = None
    line: int | None = None
    column: int | None = None
    labels: tuple[Label, ...] = ()
    """In source order. There are none without a position; otherwise one is primary, and starts at the position."""
    notes: tuple[str, ...] = ()
    atoms: tuple[str, ...] = ()
    """What is at fault, as the facts spell it: a loan, a variable, or an origin and the one that it must outlive."""
    crate: str | None = None
    """As rustc names it. A folder of facts does not say."""


def source_order(entry: Finding) -> tuple[str, int, int, str]:
    return entry.file or "", entry.line or 0, entry.column or 0, entry.function


@dataclass(frozen=True)
class Verdict:
    """The lists are ordered by position or else by body, the same way on every device."""

    findings: list[Finding]
    undecided: list[Finding]
    """A loan is undecided only by the location-sensitive rules, and rustc rejects it."""
    nll_only: list[Finding] = field(default_factory=list)

    @property
    def rejected_by_nll(self) -> list[Finding]:
        return [*self.findings, *self.nll_only, *(entry for entry in self.undecided if entry.rule == "loan")]
