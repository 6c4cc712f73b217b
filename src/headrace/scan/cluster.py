"""Runs jobs on a Dask cluster. The scheduler gives a dead worker's jobs to others, and only the client writes."""

from collections.abc import Generator, Sequence

from headrace.errors import InputError
from headrace.scan.jobs import Job
from headrace.scan.results import Result
from headrace.scan.running import Settings, failure, run_job

CONNECT_SECONDS = 10
WORKER_SECONDS = 120


def run_on_cluster(jobs: Sequence[Job], settings: Settings, address: str) -> Generator[Result, None, None]:
    """Results as they come. Trouble with the cluster raises, so that it is never stored as a project's result."""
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
        waiting = dict(zip(client.map(run_job, jobs, settings=settings, pure=False), jobs, strict=True))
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
