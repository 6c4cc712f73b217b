"""What earlier runs found in the bodies of a crate, which an incremental rustc does not dump again."""

import pickle
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from headrace.backends.cache import fetch, generator_digest, store
from headrace.rust.facts.crate import Crate

_SECTION = "bodies"
_BODY_COUNT = re.compile(r"^\[incremental\] +mir_promoted *\|[^|]*\| *(\d+)", re.MULTILINE)
_CLOSURES = re.compile(r"(-\{closure#\d+\})+$")


@dataclass(frozen=True)
class Checked:
    """Bodies that the rules were applied to."""

    facts: Mapping[str, Crate] = field(default_factory=dict)
    """By the name of each body, the facts that were loaded along with it."""
    disputed: frozenset[str] = frozenset()
    """Those that rustc accepts and the rules reject."""

    def without(self, redone: Collection[str]) -> "Checked":
        """rustc checks closures with their parent, so one that it did not redo then is gone."""
        redone = set(redone)
        facts = {name: crate for name, crate in self.facts.items() if _CLOSURES.sub("", name) not in redone}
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
    metadata_time: int | None
    """Of the file by which Cargo tells that the crate is unchanged. None if that would not make the crate clean."""

    def accounts_for(self, names: Collection[str], body_count: int) -> bool:
        """Whether these are all the bodies now. rustc dumps nothing for one that was removed, but its count falls."""
        return len(names) - len(self.checked.facts) == body_count - self.body_count


def body_count(stderr: str) -> int:
    """From the statistics of an incremental run that accepted the crate."""
    count = _BODY_COUNT.search(stderr)
    return int(count[1]) if count else 0


def recall(state: Path) -> History | None:
    """`state` is rustc's incremental folder for the crate."""
    stored = fetch(_SECTION, _key(state))
    history: History | None = None if stored is None else pickle.loads(stored)
    return history


def remember(state: Path, history: History) -> None:
    store(_SECTION, _key(state), pickle.dumps(history, pickle.HIGHEST_PROTOCOL))


def _key(state: Path) -> list[str]:
    return [str(state), generator_digest("rust", "rust/facts", "rust/mir", "rust/rules", "analysis/borrows")]
