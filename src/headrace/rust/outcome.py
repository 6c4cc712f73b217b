"""What `check` returns."""

from dataclasses import dataclass
from typing import Literal

from headrace.rust.findings import Finding

Dialect = Literal["rustc", "plain", "mixed"]


@dataclass(frozen=True)
class Stats:
    device: str
    functions: int
    points: int
    loans: int
    dialect: Dialect | None
    """Whether the corrections for rustc's facts applied to all bodies, to none or to some. `None` without bodies."""
    seconds: dict[str, float]
    """Wall time of `load` and `solve`, and of `compile` when rustc ran."""


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    undecided: list[Finding]
    """Places where the facts cannot tell an error from valid code."""
    errors: list[str]
    """Why the check is incomplete. With any of these, a report without findings does not mean clean."""
    warnings: list[str]
    stats: Stats
