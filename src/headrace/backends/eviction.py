"""Keeps the cache within its limit, by deleting what has gone unused for longest."""

import contextlib
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from headrace.errors import InputError

LOCK = "headrace.lock"
"""A build folder has this file, which each run writes and then holds while it builds there."""
_DEFAULT_MIB = 10_240
_SECONDS_BETWEEN_TRIMS = 600
_SECTION = re.compile(r"kernels|compilers|cargo|bodies|units-\d+")
_ENTRY = re.compile(r"[0-9a-f]{64}(\.\d+\.\d+)?|[0-9a-f]{16}")
"""The cache may have been pointed at a folder that holds other things, so we touch only names of our own making."""


@dataclass(frozen=True)
class Entry:
    path: Path
    size: int
    used_at: float


def most_bytes() -> int:
    given = os.environ.get("HEADRACE_CACHE_MIB") or str(_DEFAULT_MIB)
    if not given.isdecimal():
        raise InputError(f"HEADRACE_CACHE_MIB is {given}. Give a whole number of MiB, such as {_DEFAULT_MIB}.")
    return int(given) << 20


def entries(cache: Path) -> Iterator[Entry]:
    for path in cache.glob("*/*"):
        if _SECTION.fullmatch(path.parent.name) and _ENTRY.fullmatch(path.name):
            # Another process may delete it meanwhile.
            with contextlib.suppress(OSError):
                if not path.is_dir():
                    yield Entry(path, (status := path.stat()).st_size, status.st_mtime)
                elif size := sum(_sizes(path)):
                    yield Entry(path, size, (path / LOCK).stat().st_mtime)


def trim(cache: Path, most: int) -> None:
    """What is in use, or cannot be deleted, stays."""
    oldest_first = sorted(entries(cache), key=attrgetter("used_at"))
    total = sum(entry.size for entry in oldest_first)
    for entry in oldest_first:
        if most and total <= most:
            break
        with contextlib.suppress(OSError):
            _delete(entry.path)
            total -= entry.size


def trim_when_due(cache: Path) -> None:
    """Measuring a large cache takes longer than many a run, so the time of an empty folder says when it was done."""
    stamp, most = cache / "trimmed", most_bytes()
    with contextlib.suppress(OSError):
        if not stamp.exists() or abs(time.time() - stamp.stat().st_mtime) > _SECONDS_BETWEEN_TRIMS:
            stamp.mkdir(exist_ok=True)
            os.utime(stamp)
            trim(cache, most)


def _sizes(folder: Path) -> Iterator[int]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                status = os.lstat(os.path.join(parent, name))
                # Cargo links each result into a second folder.
                yield status.st_size // max(status.st_nlink, 1)


def _delete(path: Path) -> None:
    if not path.is_dir():
        path.unlink()
    elif sys.platform != "win32":
        import fcntl

        # The lock itself stays, since another run may be waiting for it.
        with (path / LOCK).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for part in path.iterdir():
                if part.is_dir() and not part.is_symlink():
                    shutil.rmtree(part)
                elif part.name != LOCK:
                    part.unlink()
