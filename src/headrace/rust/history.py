"""What earlier runs found in the bodies of a crate, which an incremental rustc does not dump again."""

import os
import pickle
import re
from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from headrace.backends.cache import fetch, generator_digest, holds, store
from headrace.errors import InputError
from headrace.rust.facts.crate import Crate

_SECTION = "bodies"
_QUERY_COUNT = re.compile(r"^\[incremental\] +(\w+) *\|[^|]*\| *(\d+)", re.MULTILINE)
_CLOSURES = re.compile(r"(-\{closure#\d+\})+$")

Stamp = tuple[int, int, int]


class Dump:
    """Bodies whose facts were loaded together. Those of an earlier run stay in the cache until a question comes."""

    def __init__(self, crate: Crate) -> None:
        # The copy leaves behind what the verdict derived from the facts, some of which lies on a device.
        self._crate: Crate | None = replace(crate, facts=replace(crate.facts))
        self._key = [os.urandom(16).hex()]
        points, loans = np.diff(crate.facts.point_starts), np.diff(crate.facts.loan_starts)
        sizes = zip(crate.spelled_by_rustc.tolist(), points.tolist(), loans.tolist(), strict=True)
        self.sizes: dict[str, tuple[bool, int, int]] = dict(zip(crate.body_names, sizes, strict=True))
        """Per body: whether rustc spelled it, and its numbers of points and of loans."""

    def crate(self) -> Crate:
        if self._crate is None:
            if (stored := fetch(_SECTION, self._key)) is None:
                raise InputError("Headrace's cache has lost the facts of this body. Check the crate again.")
            self._crate = pickle.loads(stored)
        return self._crate

    @property
    def is_stored(self) -> bool:
        return holds(_SECTION, self._key)

    def stored(self) -> "Dump":
        """A copy that leaves the facts in the cache."""
        if self._crate is None:
            return self
        store(_SECTION, self._key, pickle.dumps(self._crate, pickle.HIGHEST_PROTOCOL))
        light = copy(self)
        light._crate = None
        return light


@dataclass(frozen=True)
class Checked:
    """Bodies that the rules were applied to."""

    facts: Mapping[str, Dump] = field(default_factory=dict)
    """By the name of each body. A dump may also have older versions of other bodies."""
    disputed: frozenset[str] = frozenset()
    """Those that rustc accepts and the rules reject."""

    def without(self, redone: Collection[str]) -> "Checked":
        """rustc checks closures with their parent, so one that it did not redo then is gone."""
        redone = set(redone)
        facts = {name: dump for name, dump in self.facts.items() if _CLOSURES.sub("", name) not in redone}
        return Checked(facts, frozenset(self.disputed & facts.keys()))

    def __or__(self, other: "Checked") -> "Checked":
        return Checked({**self.facts, **other.facts}, self.disputed | other.disputed)


@dataclass(frozen=True)
class History:
    """A crate when rustc last accepted it."""

    checked: Checked
    session: str
    """rustc's name for that run."""
    body_count: int
    """rustc's own. It differs from ours by the bodies that have no dump, or that share one."""
    stamps: Mapping[str, Stamp] | None
    """Of the crate's sources and its metadata. None if the verdict may change while they stay as they are."""

    @property
    def is_current(self) -> bool:
        """Cargo sees only files that became newer, and so misses a folder or a file that was moved into place."""
        return self.stamps is not None and stamps_of(self.stamps) == self.stamps

    def accounts_for(self, names: Collection[str], body_count: int) -> bool:
        """Whether these are all the bodies now. rustc dumps nothing for one that was removed, but its count falls."""
        return len(names) - len(self.checked.facts) == body_count - self.body_count


def body_count(stderr: str) -> int:
    """From the statistics of an incremental run that accepted the crate."""
    counts = dict(_QUERY_COUNT.findall(stderr))
    # An async closure has a second body, which is not checked.
    return int(counts.get("mir_promoted", 0)) - int(counts.get("coroutine_by_move_body_def_id", 0))


def stamps_of(files: Iterable[str]) -> dict[str, Stamp]:
    """A file that is missing is left out."""
    statuses = {file: os.stat(file) for file in files if os.path.exists(file)}
    return {file: (status.st_ino, status.st_size, status.st_mtime_ns) for file, status in statuses.items()}


def recall(state: Path) -> History | None:
    """`state` is rustc's incremental folder for the crate."""
    if (stored := fetch(_SECTION, _key(state))) is None:
        return None
    history: History = pickle.loads(stored)
    return history if all(dump.is_stored for dump in set(history.checked.facts.values())) else None


def remember(state: Path, history: History) -> None:
    facts = history.checked.facts
    stored = {dump: dump.stored() for dump in set(facts.values())}
    checked = replace(history.checked, facts={name: stored[dump] for name, dump in facts.items()})
    store(_SECTION, _key(state), pickle.dumps(replace(history, checked=checked)))


def _key(state: Path) -> list[str]:
    return [str(state), generator_digest("rust", "rust/facts", "rust/mir", "rust/rules", "analysis/borrows")]
