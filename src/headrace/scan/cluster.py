"""Runs jobs on a Dask cluster. The scheduler gives a dead worker's jobs to others, and only the client writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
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
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"The cluster has no worker. Start one with `dask worker {address}`.") from None
        yield _results(client, jobs, settings)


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
            raise InputError(
                f"The cluster could not run {job.project}: {error}. Its scheduler and workers need this version of "
                f"Headrace, and the workers {settings.directory}. Then go on with --resume."
            ) from None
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
