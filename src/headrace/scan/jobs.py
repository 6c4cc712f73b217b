"""The list of projects, and the analyses to run on each."""

import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from headrace.errors import InputError
from headrace.files import read_at_most

MOST_BYTES = 64 << 20
RUST_ANALYSES, C_ANALYSES = ("borrowck",), ("callgraph", "taint")


@dataclass(frozen=True)
class Job:
    project: str
    """As the list spells it."""
    analysis: str
    options: tuple[str, ...] = ()
    """From the project's line."""


def read_jobs(listing: Path, analyses: Sequence[str]) -> list[Job]:
    """A line has a path and, after a tab, that project's own options. With no analyses, each gets its language's."""
    try:
        content = sys.stdin.buffer.read() if str(listing) == "-" else read_at_most(listing, MOST_BYTES, "Split it.")
    except OSError as error:
        raise InputError(
            f"{listing}: cannot be read: {error.strerror}. Give a file with a project on each line."
        ) from None
    if b"\0" in content:
        raise InputError(f"{listing} is not UTF-8 text. Save it as UTF-8, with a project on each line.")

    jobs = []
    # Unlike text, bytes break only at line ends, and not at a separator that a name may hold.
    for number, line in enumerate(content.splitlines(), 1):
        project, _, rest = line.decode("utf-8-sig", "surrogateescape").strip().partition("\t")
        if not project or project.startswith("#"):
            continue
        try:
            options = tuple(shlex.split(rest))
        except ValueError as error:
            raise InputError(f"{listing}:{number}: {error}. Quote its options as in a shell.") from None
        jobs += [Job(project.rstrip(), analysis, options) for analysis in _fitting(Path(project.rstrip()), analyses)]
    if not jobs:
        raise InputError(f"{listing} names no project. Give a path on each line.")
    return list(dict.fromkeys(jobs))


def _fitting(project: Path, analyses: Sequence[str]) -> Sequence[str]:
    """A project that none fits gets the first, whose error then says so: no project goes unreported."""
    is_crate = project.suffix == ".rs" or project.name == "Cargo.toml" or os.path.isfile(project / "Cargo.toml")
    own = (*C_ANALYSES, *RUST_ANALYSES) if is_crate else RUST_ANALYSES if _holds_facts(project) else C_ANALYSES
    return [each for each in analyses if each in own] or analyses[:1] or own[-1:]


def _holds_facts(project: Path) -> bool:
    patterns = "*.facts", "*/*.facts", "*/*/cfg_edge.facts"
    return os.path.isdir(project) and any(next(project.glob(pattern), None) for pattern in patterns)
