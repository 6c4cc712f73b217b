"""Who can call whom."""

from dataclasses import dataclass
from enum import StrEnum


@dataclass(frozen=True, slots=True)
class Function:
    id: int
    """Its index in `CallGraph.functions`."""
    name: str
    file: str | None
    """Relative to the working directory."""
    line: int | None
    external: bool
    """Only declared."""


class NoTarget(StrEnum):
    """Why a call through a pointer has no callee."""

    UNREACHABLE = "unreachable"
    """No entry reaches the caller, so nothing gives the pointer a value."""
    EXTERNAL = "external"
    """The pointer comes from outside the program."""
    FILTERED = "filtered"
    """Functions reach the pointer, but the type filter removed them all."""
    NEVER_SET = "never-set"
    """No function's address reaches the pointer."""


@dataclass(frozen=True, slots=True)
class Call:
    caller_id: int
    callee_ids: tuple[int, ...]
    indirect: bool
    via: str | None
    """For a callback: the external function, called here, that makes it."""
    file: str | None
    line: int | None
    column: int | None
    may_be_external: bool
    """Whether the pointer may also hold a function from outside the program."""
    no_target: NoTarget | None


@dataclass(frozen=True)
class CallGraph:
    functions: list[Function]
    calls: list[Call]
    entries: list[int]
    """The functions that run without a call from the program."""
    unknown_externals: list[str]
    """External functions that are used and have no model."""
    device: str
