"""A finding, and its path in the source's terms."""

from dataclasses import dataclass
from enum import StrEnum


class SourceKind(StrEnum):
    """Where input comes from, the most dangerous first."""

    NETWORK = "network"
    FILE = "file"
    STDIN = "stdin"
    ENVIRONMENT = "environment"
    ARGV = "argv"


class Severity(StrEnum):
    """The worst first."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


def severity_of(rule: str, kind: SourceKind) -> Severity:
    """A program is meant to open the files that its own user names."""
    if kind is SourceKind.NETWORK:
        return Severity.ERROR
    is_own_file = rule == "path-traversal" and kind in (SourceKind.ENVIRONMENT, SourceKind.ARGV)
    return Severity.NOTE if is_own_file else Severity.WARNING


@dataclass(frozen=True, slots=True)
class PathStep:
    function: str | None
    file: str | None
    line: int | None
    column: int | None
    message: str
    depth: int
    """Calls made less calls left since the source."""
    is_guessed: bool = False
    """Whether the step rests on an unknown function, or on one of many targets of a call."""


@dataclass(frozen=True, slots=True)
class Finding:
    """Outside input may reach this call."""

    rule: str
    cwe: int | None
    function: str
    file: str | None
    line: int | None
    column: int | None
    message: str
    sink: str
    """The function that is called."""
    path: tuple[PathStep, ...]
    """From the most dangerous source to the call."""
    sources: tuple[PathStep, ...]
    """Every source that reaches the call, the most dangerous first."""
    source_kind: SourceKind = SourceKind.FILE
    """Of the path's first step."""
    severity: Severity = Severity.WARNING
    caller: PathStep | None = None
    """If the call is in a thin wrapper, the call of that wrapper which this path is for. Each has its own finding."""
