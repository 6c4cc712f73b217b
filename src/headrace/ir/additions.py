"""What a launch adds to the caller's arguments, for the parameters that lowering made.

They come in this order: the log, the extents of arrays, and the extents of a launch of several axes.

The log is `u32` words. Its header is followed by records of one length: first the slots for failures, and then the
printed lines. A record is an invocation, the number of a report, and that report's values, the low word first.
"""

from collections.abc import Sequence
from typing import NamedTuple

from headrace.ir.codes import Code
from headrace.ir.types import Location, Scalar

PRINTED, FAILURES, FIRST_FAILED, HEADER_WORDS = range(4)
"""The header: the number of lines, the number of recorded failures, and the inverted bits of the least that failed."""
FAILURE_SLOTS = 1024


class Report(NamedTuple):
    """A place that prints, or that can fail."""

    code: Code | None
    """None if it prints."""
    location: Location
    texts: tuple[str, ...]
    types: tuple[Scalar, ...]


class ShapedParameter(NamedTuple):
    position: int
    rank: int
    """How many of its extents the program takes."""
    is_exact: bool
    """Whether it is indexed by axis, and so may have no more."""


class Additions(NamedTuple):
    workgroup_shape: tuple[int, ...]
    arrays: tuple[ShapedParameter, ...] = ()
    reports: tuple[Report, ...] = ()

    @property
    def is_empty(self) -> bool:
        return len(self.workgroup_shape) == 1 and not self.arrays and not self.reports


def record_words(reports: Sequence[Report]) -> int:
    return 2 + max(sum(-(-kind.bits // 32) for kind in report.types) for report in reports)
