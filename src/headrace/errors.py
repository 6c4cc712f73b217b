"""The errors that Headrace raises on purpose. Each message names the place, the cause and the cure."""

import linecache
from collections.abc import Iterable
from dataclasses import dataclass


class HeadraceError(Exception):
    """The base of every error below."""


class InputError(HeadraceError):
    """An argument or a file is not what the operation needs."""


class LimitError(HeadraceError):
    """The input is well formed but past a stated limit."""


class OutputTooLargeError(LimitError):
    """A count asks for more output than data movement allows. Both sizes are in bytes."""

    def __init__(self, requested: int, limit: int) -> None:
        super().__init__(requested, limit)
        self.requested = requested
        self.limit = limit

    def __str__(self) -> str:
        return f"The output would take {self.requested:,} bytes, and the limit is {self.limit:,}. Make it in parts."


class DeviceError(HeadraceError):
    """A device is missing, or failed."""


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One fault in a kernel."""

    code: str
    message: str
    file: str
    line: int
    fix: str
    note: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}    {linecache.getline(self.file, self.line).strip()[:160]}".rstrip()
        lines = [f"error {self.code}: {self.message}", place if self.line else "", self.note, f"Fix: {self.fix}"]
        return "\n  ".join(line for line in lines if line)


class KernelError(HeadraceError):
    """A kernel was refused. `errors` holds every independent fault."""

    def __init__(self, errors: Iterable[Diagnostic]) -> None:
        self.errors = tuple(errors)
        super().__init__(self.errors)

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))
