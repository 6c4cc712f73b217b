"""`hr.profile`: where the devices' time goes, as a table and as a trace."""

import json
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from headrace.backends.metering import Activity, Event, metering, report
from headrace.errors import InputError


@dataclass
class _Total:
    calls: int = 0
    seconds: float = 0.0
    nbytes: int = 0


class _Profile:
    def __init__(self, *, keeps_events: bool) -> None:
        self._totals: defaultdict[tuple[str, str], _Total] = defaultdict(_Total)
        self._events: list[Event] = []
        self._keeps_events, self._lock, self._start = keeps_events, threading.Lock(), time.perf_counter()

    def add(self, event: Event) -> None:
        with self._lock:
            total = self._totals[event.device, _label(event)]
            total.calls += 1
            total.seconds += event.seconds
            total.nbytes += event.nbytes
            if self._keeps_events:
                self._events.append(event)

    def table(self) -> str:
        with self._lock:
            totals = sorted(self._totals.items(), key=lambda row: -row[1].seconds)
        width = max(map(len, ["device", *(device for (device, _), _ in totals)]))
        lines = [f"{'ms':>11}  {'calls':>9}  {'bytes':>17}  {'device':{width}}  kernel"]
        for (device, label), total in totals:
            figures = f"{1000 * total.seconds:11,.3f}  {total.calls:9,}  {total.nbytes:17,}"
            lines.append(f"{figures}  {device:{width}}  {label}")
        measured, elapsed = sum(total.seconds for _, total in totals), time.perf_counter() - self._start
        lines.append(f"{1000 * measured:11,.3f}  in all, of {1000 * elapsed:,.3f} elapsed\n")
        return "\n".join(lines)

    def trace(self) -> Iterator[str]:
        """Chrome's trace event format, in parts. Events on one track may not overlap, so each thread has its own."""
        process = os.getpid()
        title = {"ph": "M", "name": "process_name", "pid": process, "args": {"name": "headrace"}}
        yield f'{{"traceEvents": [\n{json.dumps(title)}'
        for event in self._events:
            sizes = {"bytes": event.nbytes, "threads": event.invocations}
            complete = {
                "ph": "X",
                "name": f"compile {event.kernel}" if event.activity is Activity.COMPILE else _label(event),
                "cat": event.activity,
                "ts": round(1e6 * (event.start - self._start), 3),
                "dur": round(1e6 * event.seconds, 3),
                "pid": process,
                "tid": event.thread,
                "args": {"device": event.device} | {name: size for name, size in sizes.items() if size},
            }
            yield f",\n{json.dumps(complete)}"
        yield "\n]}\n"


def include_trace(trace: str, start: float) -> None:
    """Adds to the running profile the trace of another process, which began at that `time.perf_counter`."""
    for event in json.loads(trace)["traceEvents"][1:]:
        activity, details = Activity(event["cat"]), event["args"]
        kernel = event["name"].removeprefix("compile ") if activity in (Activity.KERNEL, Activity.COMPILE) else ""
        sizes, track = (details.get("bytes", 0), details.get("threads", 0)), hash((event["pid"], event["tid"])) % 2**31
        report(Event(details["device"], activity, kernel, *sizes, track, start + event["ts"] / 1e6, event["dur"] / 1e6))


def _label(event: Event) -> str:
    return event.kernel if event.activity is Activity.KERNEL else f"({event.activity})"


@contextmanager
def profile(trace: str | os.PathLike[str] | None = None) -> Iterator[None]:
    """Times each kernel and transfer of the block, and then prints a table on stderr.

    `trace` names a JSON file for Perfetto. Meanwhile every call waits for its device, so that the times are true.
    """
    path = None if trace is None else Path(trace).absolute()
    taken = _Profile(keeps_events=path is not None)
    with metering(taken.add):
        # A path that cannot be written should not cost the whole run.
        _write_trace(path, taken)
        try:
            yield
        finally:
            # Nobody may be listening, and the work still counts.
            with suppress(OSError):
                print(taken.table(), end="", file=sys.stderr)
            _write_trace(path, taken)


def _write_trace(path: Path | None, taken: _Profile) -> None:
    if path is None:
        return
    try:
        with path.open("w", encoding="utf-8") as file:
            file.writelines(taken.trace())
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}. Name another file for the trace.") from error
