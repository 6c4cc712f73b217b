"""The result of slicing, which can be imported without the analysis."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Line:
    file: str
    line: int
    function: str | None
    """None for the definition of a global or static variable."""
    is_criterion: bool
    """Whether it is the line that was asked about."""
