"""Compiled code on disk. Entries are disposable: a damaged or unwritable one only costs a compile."""

import contextlib
import functools
import hashlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from headrace.backends.eviction import trim_when_due

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_IMPORTED_AT = time.time_ns()
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SECONDS_BETWEEN_MARKS = 3600


def cache_folder() -> Path:
    if folder := os.environ.get("HEADRACE_CACHE_DIR"):
        return Path(folder)
    import platformdirs

    return platformdirs.user_cache_path("headrace")


@functools.cache
def generator_digest(*packages: str) -> str:
    """Changes whenever the source of one of these packages of ours does, so stale code is never loaded."""
    digest = hashlib.sha256()
    for package in packages:
        for path in sorted(Path(PACKAGE_FOLDER, package).glob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def package_stamp() -> str | None:
    """A hash of the sizes and times of the package's files. None if one changed while this process ran."""
    stamps, folders = [], [PACKAGE_FOLDER]
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as found:
            for entry in found:
                if entry.name.endswith(".py"):
                    status = entry.stat()
                    stamps.append((status.st_ctime_ns, status.st_mtime_ns, status.st_size))
                elif entry.name != "__pycache__" and entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    stamps.sort()
    return str(hash(tuple(stamps))) if stamps and stamps[-1][0] < _IMPORTED_AT else None


def cached(key: Sequence[str], build: Callable[[], bytes], *, section: str = "kernels") -> bytes:
    """The bytes stored under `key`, which are built and stored if they are missing."""
    payload = fetch(section, key)
    if payload is None:
        payload = build()
        store(section, key, payload)
    return payload


def fetch(section: str, key: Sequence[str]) -> bytes | None:
    """The bytes stored under `key` in that subfolder of the cache, if they are there and intact."""
    path = _entry(section, key)
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        payload = stored[_CHECKSUM_BYTES:]
        # Loading a damaged object file crashes the process, so check the digest first.
        if stored[:_CHECKSUM_BYTES] == _checksum(path.name, payload):
            _mark_as_used(path)
            return payload
        path.unlink()
    return None


def holds(section: str, key: Sequence[str]) -> bool:
    """Whether there is such an entry, which then counts as used. It is not read, so it may yet prove damaged."""
    _mark_as_used(path := _entry(section, key))
    return os.path.exists(path)


def store(section: str, key: Sequence[str], payload: bytes) -> None:
    """Renames a draft into place, so that no other process sees part of an entry."""
    path = _entry(section, key)
    draft = path.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
    with contextlib.suppress(OSError):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_checksum(path.name, payload) + payload)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    trim_when_due(cache_folder())


def _mark_as_used(path: Path) -> None:
    """Many file systems keep no time of access."""
    with contextlib.suppress(OSError):
        if time.time() - path.stat().st_mtime > _SECONDS_BETWEEN_MARKS:
            os.utime(path)


def _entry(section: str, key: Sequence[str]) -> Path:
    return cache_folder() / section / hashlib.sha256("\0".join(key).encode(errors="surrogatepass")).hexdigest()


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()
