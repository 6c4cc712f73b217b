"""Shows what a launch printed, and raises what failed in it."""

import sys
from collections.abc import Iterator

import numpy as np

from headrace.backends.device import DTYPES, Device
from headrace.errors import KernelError
from headrace.ir.additions import FAILURE_SLOTS, HEADER_WORDS, Additions, Report, record_words
from headrace.ir.codes import Code
from headrace.ir.types import Scalar
from headrace.lang.grids import Threads, coordinates

MOST_LINES = 10_000


class Log:
    def __init__(self, device: Device, additions: Additions, threads: Threads) -> None:
        self._additions, self._threads, self._width = additions, threads, record_words(additions.reports)
        slots = FAILURE_SLOTS + MOST_LINES * any(report.code is None for report in additions.reports)
        self.array = device.zeros(HEADER_WORDS + slots * self._width)

    def report(self) -> None:
        """Waits for the launch. Lines come in the order of their invocations, whichever device ran them."""
        printed, failures, _ = self.array.view((HEADER_WORDS,)).numpy().tolist()
        if not printed and not failures:
            return
        records = self.array.numpy()[HEADER_WORDS:].reshape(-1, self._width).tolist()
        for record in sorted(records[FAILURE_SLOTS : FAILURE_SLOTS + printed], key=self._place):
            print(_text(self._additions.reports[record[1]], iter(record[2:])))
        if printed > MOST_LINES:
            print(f"{printed - MOST_LINES:,} more lines were dropped. Print from fewer invocations.", file=sys.stderr)
        if failures:
            raise self._failure(min(records[: min(failures, FAILURE_SLOTS)]))

    def _place(self, record: list[int]) -> tuple[int, ...]:
        return coordinates(record[0], self._additions.workgroup_shape, self._threads)

    def _failure(self, record: list[int]) -> KernelError:
        report, place = self._additions.reports[record[1]], self._place(record)
        invocation, text = f"invocation {place if len(place) > 1 else place[0]}", _text(report, iter(record[2:]))
        if report.code is Code.OUT_OF_BOUNDS:
            fix = "compare the index with `len(...)` or `.shape` first, or pass a larger array."
            return KernelError([report.code.at(report.location, f"out of bounds: {invocation} {text}", fix)])
        if report.code is Code.WRAPPED_RANGE:
            fix = "cast the bounds with `hr.i32(...)`, or start at `max(index, radius) - radius`."
            return KernelError([report.code.at(report.location, f"{invocation} {text}", fix)])
        message = f"an assertion fails in {invocation}{f': {text}' if text else ''}"
        return KernelError([Code.FAILED_ASSERTION.at(report.location, message, "correct the kernel or its arguments.")])


def _text(report: Report, words: Iterator[int]) -> str:
    pieces = [report.texts[0]]
    for kind, text in zip(report.types, report.texts[1:], strict=True):
        bits = np.array([next(words) for _ in range(-(-kind.bits // 32))], np.uint32)
        pieces += str(bool(bits[0]) if kind is Scalar.BOOL else bits.view(DTYPES[kind])[0]), text
    return "".join(pieces)
