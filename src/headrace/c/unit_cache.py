"""The outcome of a compile on disk, valid for as long as the files that it read stay the same."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from headrace.backends.cache import fetch, store

_SECTION = "units-1"
"""The number is that of the layout of an entry."""
_HEADERS = (b".h", b".hh", b".hpp", b".hxx")


@dataclass(frozen=True)
class Outcome:
    bitcode: bytes
    errors: str
    """Empty exactly when there is bitcode."""
    reads: tuple[str, ...]
    """The source and its headers. Empty when the compiler stopped before it could tell."""


class UnitCache:
    """Serves one run, in which each file is checked once."""

    def __init__(self) -> None:
        self._digests: dict[str, str | None] = {}

    def fetch(self, key: Sequence[str]) -> Outcome | None:
        if (payload := fetch(_SECTION, key)) is None:
            return None
        header, _, bitcode = payload.partition(b"\n")
        errors, reads, digests = json.loads(header)
        if any(self._known_digest(path) != digest for path, digest in digests.items()):
            return None
        return Outcome(bitcode, errors, tuple(reads))

    def store(self, key: Sequence[str], outcome: Outcome, folders: Sequence[str], started_ns: int) -> None:
        """`folders` are those that were searched: a new header in one of them may hide the one that was read."""
        digests = {path: _digest(path) for path in (*outcome.reads, *folders)}
        # A file saved during the compile may have been read before or after.
        if outcome.reads and all(digests[path] and not _changed_since(path, started_ns) for path in outcome.reads):
            header = json.dumps([outcome.errors, outcome.reads, digests])
            store(_SECTION, key, header.encode() + b"\n" + outcome.bitcode)

    def _known_digest(self, path: str) -> str | None:
        if path not in self._digests:
            self._digests[path] = _digest(path)
        return self._digests[path]


def _digest(path: str) -> str | None:
    """Of a file's content, or of the names of a folder's headers."""
    try:
        if os.path.isdir(path):
            names = sorted(name for name in os.listdir(os.fsencode(path)) if name.endswith(_HEADERS))
            return hashlib.sha256(b"\0".join(names)).hexdigest()
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()
    except OSError:
        return None


def _changed_since(path: str, moment_ns: int) -> bool:
    try:
        # A time in the future comes from another machine's clock, not from an edit.
        return moment_ns <= os.stat(path).st_mtime_ns <= time.time_ns()
    except OSError:
        return True
