"""Runs jobs on a Dask cluster. The scheduler gives a dead worker's jobs to others, and only the client writes."""

from __future__ import annotations

import logging
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING

from headrace.errors import InputError
from headrace.scan.jobs import Job
from headrace.scan.results import Result
from headrace.scan.running import Settings, failure, run_job

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 10
WORKER_SECONDS = 120
_OPEN_DEVICE = """
import sys, headrace
try:
    headrace.device(sys.argv[1])
except headrace.HeadraceError as error:
    sys.exit(str(error))
"""


@contextmanager
def run_on_cluster(jobs: Sequence[Job], settings: Settings, address: str) -> Iterator[Iterator[Result]]:
    """Connects, and gives the results as they come.

    Trouble with the cluster raises, so that it is never stored as a project's result.
    """
    try:
        import distributed
    except ImportError:
        raise InputError("--cluster needs Dask. Install Headrace with its `cluster` extra.") from None

    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`.") from None
    with _without_logs(), client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"The cluster has no worker. Start one with `dask worker {address}`.") from None
        _check_workers(client, jobs, settings)
        yield _results(client, jobs, settings)


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask logs a traceback for each attempt to reach a scheduler that has died. Our error says it once."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _check_workers(client: Client, jobs: Sequence[Job], settings: Settings) -> None:
    """A fault of a worker's would fail each project that it takes, and --resume would keep those results."""
    seen_here = [project for project in dict.fromkeys(job.project for job in jobs) if os.path.exists(project)]
    try:
        faults = client.run(_fault_of_worker, seen_here, settings)
    except Exception as error:
        raise _cluster_error(client, "check its workers", error) from None
    for worker, fault in faults.items():
        if fault:
            raise InputError(f"The worker {worker} {fault}")


def _fault_of_worker(projects: Sequence[str], settings: Settings) -> str | None:
    for path in (settings.directory, *(os.path.join(settings.directory, project) for project in projects)):
        if not os.path.exists(path):
            return f"does not see {path}. Mount the projects at the same paths on every worker."
    if settings.device:
        # In a process of its own, or the worker would hold the device's memory for good.
        command = [sys.executable, "-P", "-c", _OPEN_DEVICE, settings.device]
        opening = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if opening.returncode != 0:
            return f"cannot use --device {settings.device}: {opening.stderr.strip()}"
    return None


def _cluster_error(client: Client, action: str, error: BaseException) -> InputError:
    if client.status != "running" or isinstance(error, CancelledError):
        return InputError("The connection to the Dask scheduler was lost. Start it again, and go on with --resume.")
    return InputError(
        f"The cluster could not {action}: {error}. Its scheduler and workers need this version of Headrace, and the "
        "workers the same paths. Then go on with --resume."
    )


def _results(client: Client, jobs: Sequence[Job], settings: Settings) -> Iterator[Result]:
    import distributed

    waiting = dict(zip(client.map(_run_while_wanted, jobs, settings=settings, pure=False), jobs, strict=True))
    for future in distributed.as_completed(waiting, loop=client.loop):
        job = waiting.pop(future)
        try:
            result = future.result()
        except distributed.KilledWorker:
            result = failure(job, "every worker that took it died. It may need more memory.")
        except Exception as error:
            raise _cluster_error(client, f"run {job.project}", error) from None
        future.release()
        yield result


class _Cancellation:
    """Dask only marks the task of a client that has left, and lets it keep its thread."""

    def __init__(self) -> None:
        import distributed

        worker = distributed.get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]
        self.was_seen = False

    def is_set(self) -> bool:
        self.was_seen |= self._task.state == "cancelled"
        return self.was_seen


def _run_while_wanted(job: Job, settings: Settings) -> Result:
    import distributed

    cancellation = _Cancellation()
    result = run_job(job, settings, cancellation)
    if cancellation.was_seen:
        # The scheduler may want the task again by now, and being stopped is no result of the project's.
        raise distributed.Reschedule
    return result
