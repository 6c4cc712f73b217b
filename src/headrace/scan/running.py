"""Runs each job as a `headrace` process of its own, so that a crash, a hang or a huge project costs only that job."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from headrace.processes import POLL_SECONDS, as_completed
from headrace.report.document import failure_as_json
from headrace.scan.jobs import Job
from headrace.scan.results import FAILED, Result

_GUARD = 'read -r done || { kill -s KILL -- "-$1"; sleep 1; rm -rf -- "$2"; }'
"""Its input ends without a line only if we die first."""


class Flag(Protocol):
    def is_set(self) -> bool: ...


@dataclass(frozen=True)
class Settings:
    directory: str
    """What the projects' paths are relative to."""
    device: str | None = None
    timeout: float | None = None
    profiles: bool = False


def failure(job: Job, message: str, seconds: float = 0.0) -> Result:
    return Result(job, FAILED, json.loads(failure_as_json(message)), seconds)


def run_job(job: Job, settings: Settings, stopping: Flag | None = None) -> Result:
    # A process that is killed cannot delete its facts, which run to gigabytes.
    with TemporaryDirectory(prefix="headrace-", ignore_cleanup_errors=True) as scratch:
        return _run_process(job, settings, stopping, scratch)


@contextlib.contextmanager
def _guarded(group: int, scratch: str) -> Iterator[None]:
    """A job has a session of its own, so it would outlive a scan or a worker that is killed or loses its terminal."""
    command = ["/bin/sh", "-c", _GUARD, "headrace-guard", str(group), scratch]
    quiet = subprocess.DEVNULL
    guard = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
    try:
        yield
    finally:
        guard.communicate(b"\n")


def _run_process(job: Job, settings: Settings, stopping: Flag | None, scratch: str) -> Result:
    path = os.path.join(os.curdir, job.project) if job.project.startswith("-") else job.project
    device = ["--device", settings.device] if settings.device else []
    trace = Path(scratch, "trace.json")
    profile = ["--profile-trace", str(trace)] if settings.profiles else []
    # With -P, a project in the working directory cannot shadow our modules.
    command = [sys.executable, "-P", "-m", "headrace", job.analysis, path, "--format", "json"]
    command += *device, *profile, *job.options
    start, pipe = time.monotonic(), subprocess.PIPE
    with (
        subprocess.Popen(
            command,
            cwd=settings.directory,
            env=os.environ | {"TMPDIR": scratch},
            stdin=subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        ) as process,
        _guarded(process.pid, scratch),
    ):
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                output, complaints = process.communicate(timeout=POLL_SECONDS)
                break
            seconds = time.monotonic() - start
            if (stopping and stopping.is_set()) or (settings.timeout and seconds > settings.timeout):
                # Its compilers are in the same group.
                os.killpg(process.pid, signal.SIGKILL)
                return failure(job, f"stopped after {seconds:.1f} s. Give a longer --timeout.", seconds)
    seconds = time.monotonic() - start
    with contextlib.suppress(ValueError):
        if 0 <= process.returncode <= FAILED:
            return Result(
                job, process.returncode, json.loads(output), seconds, trace.read_text() if trace.exists() else ""
            )
    if process.returncode < 0:
        return failure(job, f"killed: {signal.strsignal(-process.returncode)}. It may need more memory.", seconds)
    last_words = complaints.decode(errors="replace").strip().splitlines()[-1:]
    return failure(job, "".join(last_words) or "it printed no JSON. Take --output and --format off its line.", seconds)


def run_locally(jobs: Sequence[Job], settings: Settings, at_once: int) -> Generator[Result, None, None]:
    """Results as they come. Closing the iterator stops the processes."""
    stopping, pool = threading.Event(), ThreadPoolExecutor(at_once)
    try:
        for future in as_completed([pool.submit(run_job, job, settings, stopping) for job in jobs]):
            yield future.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
