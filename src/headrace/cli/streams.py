"""How a command talks to its caller: the result, messages, progress and the exit status."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

from headrace.errors import HeadraceError, InputError
from headrace.escaping import printable


class Status(IntEnum):
    CLEAN = 0
    FINDINGS = 1
    INCOMPLETE = 2
    INTERRUPTED = 130


def describe(error: Exception) -> str:
    if isinstance(error, HeadraceError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory"
    return f"a bug in Headrace stopped the run: {error!r}"


def tell(level: str, messages: Iterable[str]) -> None:
    for message in messages:
        print(f"{level}: {printable(message)}", file=sys.stderr)


def write_result(text: str, output: Path | None) -> None:
    try:
        if output:
            output.write_bytes(text.encode())
        else:
            sys.stdout.buffer.write(text.encode())
            sys.stdout.buffer.flush()
    except OSError as error:
        if not output:
            # Python flushes stdout once more as it exits, and would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise InputError(f"{output or 'stdout'}: cannot be written: {error.strerror}") from error


@contextmanager
def progress_bar(is_wanted: bool = True) -> Iterator[Callable[[str, int, int], None] | None]:
    """A callback that draws on stderr, if that is a terminal."""
    if not (is_wanted and sys.stderr.isatty()):
        yield None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
