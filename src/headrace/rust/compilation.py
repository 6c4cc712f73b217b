"""One crate's facts, with what is known of the run of rustc that dumped them."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.rust.history import Checked

if TYPE_CHECKING:
    from headrace.rust.rustc_errors import RustcError

MIR_SUFFIX = ".-------.nll.0.mir"
_MIR_FOLDERS = "mir_dump", "mir"
_MOST_FILTER_TERMS = 500
"""Keeps the filter well inside the system's limit on one argument."""


@dataclass
class Compilation:
    """Its folders last only until the check returns."""

    crate: str
    facts: Path
    accepted: bool | None
    """rustc's verdict; `None` for a folder of facts."""
    directory: Path
    """What rustc's relative paths are relative to."""
    title: str = ""
    """Tells apart crates of one name, as in "binary `mill`"."""
    refusals: Sequence["RustcError"] = ()
    crash: "RustcError | None" = None
    """What stopped the dump of some bodies. The verdict and the refusals are then those of a run without it."""
    rerun: Callable[[Sequence[str]], object] | None = None
    """Runs rustc on the crate again, with more flags."""
    earlier: Checked = field(default_factory=Checked)
    """The bodies that are not among `facts`, because they are as they were when rustc accepted them."""
    remember: Callable[[Checked], None] | None = None
    """Keeps all the bodies for the next run."""
    _mir: Path | None = None
    _dumped: set[str] = field(default_factory=set)

    @classmethod
    def of_facts(cls, folder: Path) -> "Compilation":
        facts = folder.resolve()
        directory = facts.parent.parent if (facts / "cfg_edge.facts").is_file() else facts.parent
        for name in _MIR_FOLDERS:
            for dump in (directory / name).glob(f"*{MIR_SUFFIX}"):
                return cls(dump.name.partition(".")[0], folder, None, directory, _mir=dump.parent)
        return cls(facts.name, folder, None, directory)

    @property
    def dumped_bodies(self) -> list[str]:
        return os.listdir(self.facts) if self.facts.exists() else []

    @property
    def has_mir(self) -> bool:
        return bool(self.rerun or self._mir)

    def dump_mir(self, bodies: Sequence[str]) -> dict[str, Path] | None:
        """The MIR dumps of these bodies, their closures, and perhaps others. `None` if there is no MIR to be had.

        Bodies go by the names of their folders of facts. rustc runs only for those not asked for before.
        """
        from headrace.rust.mir.dump import dumps_in

        terms = {_filter_term(body) for body in bodies} - self._dumped
        if self.rerun and terms and "nll" not in self._dumped:
            if "nll" in terms or len(terms) > _MOST_FILTER_TERMS:
                terms = {"nll"}
            self._mir = self._mir or Path(tempfile.mkdtemp(prefix="mir-", dir=self.facts.parent))
            self.rerun([f"-Zdump-mir={'|'.join(sorted(terms))}", f"-Zdump-mir-dir={self._mir}"])
            self._dumped |= terms
        return dumps_in(self._mir) if self._mir else None


@dataclass(frozen=True)
class Build:
    compilations: list[Compilation]
    errors: list[str]
    """Failures outside those crates: in Cargo, a dependency or a build script."""
    blocked: list[str]
    """Titles of the targets that were not compiled because something else failed."""
    warnings: list[str]


def _filter_term(body: str) -> str:
    """rustc matches the filter against a path in which only the last name is sure to be spelled as in the folder's."""
    names = re.findall(r"(?:^|-)(?:r#)?(\w+)", body)
    return f"nll&{names[-1]}" if names else "nll"
