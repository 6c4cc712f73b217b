"""What a borrow check returns."""

from dataclasses import dataclass
from typing import Literal

Rule = Literal["loan", "move", "lifetime"]


@dataclass(frozen=True, slots=True)
class Finding:
    """One error, or one place where the facts cannot tell."""

    rule: Rule
    code: str | None
    """rustc's likely error code, where the facts suggest one."""
    function: str
    message: str
    point: str | None
    """The point at fault, as the facts spell it. A lifetime error has none."""
    file: str | None = None
    line: int | None = None
    column: int | None = None


@dataclass(frozen=True)
class Verdict:
    """Both lists are ordered by body, and within one the same way on every device."""

    findings: list[Finding]
    undecided: list[Finding]
