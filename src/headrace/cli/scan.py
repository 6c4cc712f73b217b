"""`headrace scan`."""

import os
import time
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from headrace.cli.options import add_device_option
from headrace.cli.profiling import add_profile_options
from headrace.cli.streams import OutputError, ReaderLeftError, Status, progress_bar, tell, write_result
from headrace.errors import InputError
from headrace.scan.jobs import C_ANALYSES, RUST_ANALYSES, Job, read_jobs
from headrace.scan.results import Result, read_statuses


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("list", type=Path, metavar="LIST", help="a file, or -, with a path on each line, and after a tab its options")
    add(
        "--analysis",
        action="append",
        default=[],
        choices=RUST_ANALYSES + C_ANALYSES,
        help="repeatable; the default is borrowck for Rust and taint for C",
    )
    add("--output", "-o", type=Path, metavar="FILE", help="write the lines here, not to stdout")
    add("--resume", action="store_true", help="keep the lines that --output has, and run only the rest")
    add("--timeout", type=float, metavar="SECONDS", help="give up on a project after this long")
    place = parser.add_mutually_exclusive_group().add_argument
    place("--jobs", "-j", type=int, metavar="N", help="projects at once; the default is the number of cores")
    place("--cluster", metavar="ADDRESS", help="a Dask scheduler, whose workers see the same paths")
    add_device_option(parser)
    add_profile_options(parser)


def run(options: Namespace) -> Status:
    from headrace.scan.cluster import run_on_cluster
    from headrace.scan.running import Settings, run_locally

    for name in ("jobs", "timeout"):
        if (value := getattr(options, name)) is not None and not value > 0:
            raise InputError(f"--{name} is {value}. Give more than 0.")
    jobs = read_jobs(options.list, list(dict.fromkeys(options.analysis)))
    statuses, kept_bytes = _earlier(options, jobs)
    left, settings = (
        [job for job in jobs if job not in statuses],
        Settings(os.getcwd(), options.device, options.timeout, options.profile),
    )
    running: AbstractContextManager[Iterator[Result]]
    if options.cluster and left:
        running = run_on_cluster(left, settings, options.cluster)
    else:
        # A failure of every project would be kept by --resume. A cluster's devices are not this machine's.
        if options.device:
            from headrace.backends.selection import device

            device(options.device)
        running = closing(run_locally(left, settings, options.jobs or os.cpu_count() or 1))

    # The earlier file is emptied only once the cluster answers. A bar would be drawn over the lines on stdout.
    with (
        running as results,
        _writer(options.output, kept_bytes) as write,
        progress_bar(bool(options.output)) as progress,
    ):
        for done, result in enumerate(results, len(jobs) - len(left) + 1):
            write(result.as_line())
            statuses[result.job] = result.status
            if result.trace:
                from headrace.backends.profiles import include_trace

                include_trace(result.trace, time.perf_counter() - result.seconds)
            if progress:
                progress("Scanning", done, len(jobs))
    counts = Counter(statuses[job] for job in jobs)
    tell("note", [f"{counts[0]:,} clean, {counts[1]:,} with findings, {counts[2]:,} could not finish"])
    return Status(max(counts))


def _earlier(options: Namespace, jobs: list[Job]) -> tuple[dict[Job, int], int]:
    output = options.output
    if not output:
        if options.resume:
            raise InputError("--resume goes on from a file of results. Name it with --output.")
        return {}, 0
    if output.exists() and options.list.exists() and output.samefile(options.list):
        raise InputError(f"--output {output} is the list itself. Name another file.")
    if options.resume:
        return read_statuses(output)
    earlier: dict[Job, int] = {}
    with suppress(InputError):
        earlier = read_statuses(output)[0]
    if 0 < (done := sum(job in earlier for job in jobs)) < len(jobs):
        raise InputError(f"{output} has {done:,} of these {len(jobs):,} results. Go on with --resume, or delete it.")
    return {}, 0


@contextmanager
def _writer(output: Path | None, kept_bytes: int) -> Iterator[Callable[[str], None]]:
    if not output:
        yield lambda line: write_result(line, None)
        return
    with _naming(output):
        file = output.open("a+b" if kept_bytes else "ab", buffering=0)
    with file:
        with _naming(output):
            if output.is_file():
                _lock(file.fileno(), output)
                file.truncate(kept_bytes)
            if kept_bytes and os.pread(file.fileno(), 1, kept_bytes - 1) != b"\n":
                file.write(b"\n")

        def write(line: str) -> None:
            rest = memoryview(line.encode())
            with _naming(output):
                while rest:
                    rest = rest[file.write(rest) :]

        yield write


def _lock(descriptor: int, output: Path) -> None:
    """A second scan into one file would run the same projects, and double their lines."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise OutputError(f"Another scan is writing {output}. Wait for it, or name another file.") from None
    except OSError:
        pass  # Some shared file systems have no locks.


@contextmanager
def _naming(output: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise ReaderLeftError from None
    except OSError as error:
        raise OutputError(f"{output}: cannot be written: {error.strerror}. Name another file, or make room.") from error
