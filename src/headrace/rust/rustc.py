"""Runs rustc: on a single file, or again as Cargo ran it."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from headrace.errors import InputError
from headrace.rust.compilation import Compilation
from headrace.rust.rustc_errors import RustcError, refusals_of
from headrace.rust.rustc_wrapper import FACTS, FEATURE_LINT, SETTINGS, fact_flags
from headrace.rust.selection import Selection

EDITIONS = "2015", "2018", "2021", "2024"
DEFAULT_EDITION = "2021"


@dataclass(frozen=True)
class Invocation:
    """A command that checks one crate, less the flags that say where the output goes."""

    arguments: Sequence[str]
    directory: Path
    environment: Mapping[str, str]
    scratch: Path

    def run(self, flags: Sequence[str], settings: Mapping[str, str] = SETTINGS) -> subprocess.CompletedProcess[str]:
        arguments = [*self.arguments, f"--out-dir={self.scratch}", "--cap-lints=allow", *flags]
        return run_tool(arguments, self.directory, {**self.environment, **settings})

    def compilation(self, crate: str, title: str, status: int, stderr: str) -> Compilation:
        refusals = refusals_of(status, stderr, self.directory)
        if f'"code":"{FEATURE_LINT}"' in stderr:
            refusals += self._refused_features()
        return Compilation(crate, self.scratch / FACTS, status == 0, self.directory, title, refusals, self.run)

    def _refused_features(self) -> list[RustcError]:
        """Only a run in the user's own environment tells whether their compiler allows a `#![feature]`."""
        run = self.run([], {"RUSTC_ICE": "0"})
        return [each for each in refusals_of(run.returncode, run.stderr, self.directory) if each.is_refused_feature]


def compile_file(path: Path, selection: Selection, scratch: Path) -> Compilation:
    """As a library, so that it needs no `main`."""
    crate, arguments = file_arguments(path, selection, "lib")
    invocation = Invocation([*arguments, "--emit=metadata"], path.parent.resolve(), os.environ, scratch)
    run = invocation.run(fact_flags(str(scratch)))
    return invocation.compilation(crate, str(path), run.returncode, run.stderr)


def file_arguments(path: Path, selection: Selection, kind: str) -> tuple[str, list[str]]:
    """The name of the crate, and the start of a command that compiles it in its own folder."""
    selection.refuse(set(selection.given()) - {"edition", "target", "lib"}, f"{path} is not a Cargo project")
    edition = str(selection.edition or DEFAULT_EDITION)
    if edition not in EDITIONS:
        raise InputError(f"Rust has no edition `{edition}`. Give one of {', '.join(EDITIONS)}.")
    # rustc runs beside the file, where its toolchain is pinned, so the path of a target's file must not be relative.
    target = selection.target
    if target and os.path.isfile(target):
        target = os.path.abspath(target)
    arguments = ["rustc", f"--crate-type={kind}", "--error-format=json"]
    arguments += replace(selection, edition=edition, target=target, lib=False).flags()
    crate = re.sub(r"\W", "_", path.stem)
    # Naming the crate without need would contradict a `#![crate_name]`.
    if crate != path.stem.replace("-", "_") or path.name.startswith("-"):
        arguments.append(f"--crate-name={crate}")
    return crate, [*arguments, f"./{path.name}" if path.name.startswith(("-", "@")) else path.name]


def run_tool(
    arguments: Sequence[str], directory: Path, environment: Mapping[str, str]
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            arguments,
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise InputError(
            f"`{arguments[0]}` cannot be run in {directory}: {error.strerror}. "
            "Install Rust with rustup and put it on PATH."
        ) from error
