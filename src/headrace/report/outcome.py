"""What every report on a program says beside its answer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace.memory.program import AnalysedProgram


@dataclass(frozen=True)
class Outcome:
    errors: Sequence[str] = ()
    warnings: Sequence[str] = ()
    device: str | None = None
    functions: int = 0
    seconds: Mapping[str, float] = field(default_factory=lambda: dict.fromkeys(("compile", "load", "solve"), 0.0))

    @classmethod
    def of(cls, program: AnalysedProgram) -> Outcome:
        return cls(program.errors, program.warnings, program.device.name, program.defined_functions, program.seconds)

    def warned(self, more: Iterable[str]) -> Outcome:
        return replace(self, warnings=list(dict.fromkeys([*self.warnings, *more])))

    def members(self, **more_stats: object) -> dict[str, object]:
        """The last members of a JSON report."""
        stats = {"device": self.device, "functions": self.functions, "seconds": self.seconds}
        return {"errors": self.errors, "warnings": self.warnings, "stats": stats | more_stats}

    def summary(self, text: str) -> str:
        return f"{'Incomplete: ' if self.errors else ''}{text}; {sum(self.seconds.values()):.2f} s on {self.device}"
