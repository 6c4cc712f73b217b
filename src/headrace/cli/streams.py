"""How a command talks to its caller: the result, messages, progress and the exit status."""

import atexit
import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path

from headrace.errors import HeadraceError
from headrace.escaping import printable

Content = Callable[[], Iterable[bytes | memoryview]]
"""Gives a result block by block, from its start on each call."""

_DESCRIPTOR_FOLDERS = Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")


class OutputError(HeadraceError):
    """The result could not be written, so no report of that is written in its place."""


class ReaderLeftError(OutputError):
    """The pipe was closed, as by `head`. That needs no message."""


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
    # Nobody may be listening, and the result and the status still count.
    with suppress(OSError):
        for message in messages:
            print(f"{level}: {printable(message)}", file=sys.stderr)


def write_result(text: str, output: Path | None) -> None:
    write_blocks(lambda: [text.encode(errors="backslashreplace")], output)


def write_blocks(content: Content, output: Path | None) -> None:
    try:
        if output:
            _write_file(output, content)
        else:
            for block in content():
                # Under `python -u`, one call may write only a part.
                rest = memoryview(block)
                while rest:
                    rest = rest[sys.stdout.buffer.write(rest) :]
            sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise ReaderLeftError from None
    except OSError as error:
        cure = "Name another file, or make room." if output else "Name a file with --output."
        raise OutputError(f"{output or 'stdout'}: cannot be written: {error.strerror}. {cure}") from error


def _write_file(output: Path, content: Content) -> None:
    """A regular file is replaced in one step, so that it is never seen half written."""
    if output.absolute().parent in _DESCRIPTOR_FOLDERS or (output.exists() and not output.is_file()):
        # Truncating /dev/stdout would undo the shell's `>>`.
        with output.open("ab") as stream:
            stream.writelines(content())
        return
    target = Path(os.path.realpath(output))
    try:
        _replace(target, content)
    except OSError as error:
        # The folder is not ours to change, or the file is mounted into a container.
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY):
            raise
        with target.open("wb") as file:
            file.writelines(content())


def _replace(target: Path, content: Content) -> None:
    draft = target.with_name(f".headrace-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                # A rename would not ask whether the file is write-protected.
                os.close(os.open(target, os.O_WRONLY))
                draft.chmod(target.stat().st_mode & 0o777)
            file.writelines(content())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def standard_streams() -> Iterator[None]:
    """Keeps a closed or full stream from changing the exit status."""
    if sys.stdout is None:
        # Writing to it fails, as it should.
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    try:
        yield
    except SystemExit:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:
                # Python flushes once more as it exits, and would fail again.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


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
        # Ctrl-C may end the process without unwinding, and the bar hides the cursor.
        atexit.register(bar.stop)
        try:
            yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)
        finally:
            atexit.unregister(bar.stop)
