"""The outcome of a compile on disk, valid while the files that it read stay the same and its searches end alike."""

import hashlib
import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from headrace.backends.cache import fetch, store

_SECTION = "units-2"
"""The number is that of the layout of an entry."""
_PROBE = re.compile(rb'__has_(?:include|include_next|embed)[\s\\]*\([\s\\]*(?:[<"]([^>"\n\0]+)[>"]|\w+(?!\w|\)\s+0))')
"""Has no name if a macro gives it. `#define __has_include(x) 0`, for old compilers, is no probe."""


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
        self._digest = cache(lambda path: _digest(_content(path)))
        self._listing = cache(_listing)
        self._is_file = cache(os.path.isfile)

    def fetch(self, key: Sequence[str]) -> Outcome | None:
        if (payload := fetch(_SECTION, key)) is None:
            return None
        header, _, bitcode = payload.partition(b"\n")
        errors, digests, folders, names, found = json.loads(header)
        if any(self._digest(path) != digest for path, digest in digests.items()):
            return None
        return Outcome(bitcode, errors, tuple(digests)) if self._found(folders, names) == found else None

    def store(self, key: Sequence[str], outcome: Outcome, search_path: Sequence[str], started_ns: int) -> None:
        """A new file on the search path, or beside any file that was read, may hide a header or answer a probe."""
        contents = {path: _content(path) for path in outcome.reads}
        texts = [os.fsencode(" ".join(key)), *filter(None, contents.values())]
        probed = {os.fsdecode(name) for text in texts for name in _PROBE.findall(text)}
        if not contents or None in contents.values() or "" in probed:
            return
        folders = sorted({os.path.join(each, "") for each in (*search_path, *map(os.path.dirname, contents))})
        names = sorted(
            probed | {path.removeprefix(each) for each in folders for path in contents if path.startswith(each)}
        )
        found = self._found(folders, names)
        # A file saved during the compile may have been read before or after.
        if not any(_changed_since(path, started_ns) for path in {*contents, *found}):
            digests = {path: _digest(content) for path, content in contents.items()}
            header = json.dumps([outcome.errors, digests, folders, names, found])
            store(_SECTION, key, header.encode() + b"\n" + outcome.bitcode)

    def _found(self, folders: Iterable[str], names: Iterable[str]) -> list[str]:
        """The files that the names give in any of the folders. Listings spare asking for each pair."""
        by_start = defaultdict(list)
        for name in names:
            by_start[name.partition("/")[0].casefold()].append(name)
        paths = (
            os.path.join(folder, name)
            for folder in folders
            for start in self._listing(folder).intersection(by_start)
            for name in by_start[start]
        )
        return sorted(set(filter(self._is_file, paths)))


def _listing(folder: str) -> frozenset[str]:
    """What a name that is found here may start with. Some file systems ignore case."""
    try:
        return frozenset(map(str.casefold, ("", os.curdir, os.pardir, *os.listdir(folder))))
    except OSError:
        return frozenset()


def _content(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes()
    except OSError:
        return None


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _changed_since(path: str, moment_ns: int) -> bool:
    try:
        status = os.stat(path)
    except OSError:
        return True
    # A time in the future comes from another machine's clock, not from an edit. A move changes only the second time.
    return any(moment_ns <= each <= time.time_ns() for each in (status.st_mtime_ns, status.st_ctime_ns))
