"""Where a body's dump says that each origin is live."""

import re
from dataclasses import dataclass
from functools import cached_property

_ORIGIN = r"^\| '(?:\?|_#)(\d{1,9})r? +"
_LIVE = re.compile(_ORIGIN + r"live at \{(.*)\}", re.MULTILINE)
_VALUE = re.compile(_ORIGIN + r"\| U\d+ \| \{(.*)\}", re.MULTILINE)
_RUN = re.compile(r"bb(\d{1,9})\[(\d{1,9})(?:\.\.=(\d{1,9}))?\]")
_STATIC = 0

_Runs = dict[tuple[int, int], list[range]]
"""Statements, by the numbers of an origin and a block."""


@dataclass(frozen=True)
class Liveness:
    _dump: str

    @property
    def statement_count(self) -> int:
        """`'static` is live at every statement."""
        return sum(len(run) for (origin, _), runs in self._live.items() if origin == _STATIC for run in runs)

    def is_live(self, origin: int, block: int, statement: int) -> bool:
        return any(statement in run for run in self._live.get((origin, block), ()))

    def is_in_value(self, origin: int, block: int, statement: int) -> bool:
        """An origin's value holds the statements where it, or any that it outlives, is live."""
        return any(statement in run for run in self._values.get((origin, block), ()))

    @cached_property
    def _live(self) -> _Runs:
        return self._runs(_LIVE)

    @cached_property
    def _values(self) -> _Runs:
        return self._runs(_VALUE)

    def _runs(self, line: re.Pattern[str]) -> _Runs:
        runs: _Runs = {}
        for origin, listed in line.findall(self._dump):
            for block, first, last in _RUN.findall(listed):
                runs.setdefault((int(origin), int(block)), []).append(range(int(first), int(last or first) + 1))
        return runs
