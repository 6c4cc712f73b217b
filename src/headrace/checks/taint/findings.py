"""A finding, and its path in the source's terms."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class PathStep:
    function: str | None
    file: str | None
    line: int | None
    column: int | None
    message: str
    depth: int
    """Calls made less calls left since the source."""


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
    """From the nearest source to the call."""
    sources: tuple[PathStep, ...]
    """Every source that reaches the call."""
