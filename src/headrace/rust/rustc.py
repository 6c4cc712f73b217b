"""Runs rustc: on a single file, or again as Cargo ran it."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from headrace.errors import InputError
from headrace.processes import kill_tree, signals_deferred
from headrace.rust.compilation import Compilation
from headrace.rust.rustc_errors import RustcError, refusals_of
from headrace.rust.rustc_wrapper import (
    CRASH_STATUS,
    FACTS,
    FEATURE_LINT,
    MIR,
    PLAIN_MIR,
    SETTINGS,
    dump,
)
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
    state: Path | None = None
    """rustc's incremental folder, if it is to dump only the bodies that changed."""

    def dump(self) -> tuple[int, str]:
        """rustc's status and errors."""
        environment = {**self.environment, **SETTINGS}
        state = str(self.state) if self.state else None
        return dump(lambda flags: _started(self._command(flags), self.directory, environment), str(self.scratch), state)

    def compilation(self, crate: str, title: str, status: int, stderr: str) -> Compilation:
        """From what `dump` gave."""
        refusals = refusals_of(status, stderr, self.directory)
        crash = None
        # Until it accepts the crate, an incremental rustc redoes the same bodies each time. After that it redoes none.
        again = [PLAIN_MIR, f"-Cincremental={self.state}"] if self.state and status == 1 else [PLAIN_MIR]
        if status == CRASH_STATUS:
            crash = next(refusal for refusal in refusals if refusal.is_crash)
            status, refusals = self._plain_verdict()
        elif shows_feature(stderr):
            refusals += [refusal for refusal in self._plain_verdict()[1] if refusal.is_refused_feature]
        facts = self.scratch / FACTS
        if (self.scratch / MIR).exists():
            from headrace.rust.mir.dump import dumps_in
            from headrace.rust.mir.facts import write_facts

            # The rustc that was stopped may have left half a body.
            facts = self.scratch / "derived"
            write_facts(dumps_in(self.scratch / MIR), facts)
            if status == 1:  # The flags of that dump put rustc's internal notation into its errors.
                refusals = self._plain_verdict()[1] or refusals
        return Compilation(
            crate, facts, status == 0, self.directory, title, refusals, crash, lambda flags: self._run([*again, *flags])
        )

    def _command(self, flags: Sequence[str]) -> list[str]:
        return [*self.arguments, f"--out-dir={self.scratch}", "--cap-lints=allow", *flags]

    def _run(self, flags: Sequence[str], settings: Mapping[str, str] = SETTINGS) -> subprocess.CompletedProcess[str]:
        return run_tool(self._command(flags), self.directory, {**self.environment, **settings})

    def _plain_verdict(self) -> tuple[int, list[RustcError]]:
        """Without the dump, and in the user's own environment, which decides whether a `#![feature]` is allowed."""
        run = self._run([], {"RUSTC_ICE": "0"})
        return run.returncode, refusals_of(run.returncode, run.stderr, self.directory)


def shows_feature(stderr: str) -> bool:
    return f'"code":"{FEATURE_LINT}"' in stderr


def compile_file(path: Path, selection: Selection, scratch: Path) -> Compilation:
    """As a library, so that it needs no `main`."""
    crate, arguments = file_arguments(path, selection, "lib")
    invocation = Invocation([*arguments, "--emit=metadata"], path.parent.resolve(), os.environ, scratch)
    return invocation.compilation(crate, str(path), *invocation.dump())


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
    with _started(arguments, directory, environment) as process:
        stdout, stderr = process.communicate()
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


@contextmanager
def _started(
    arguments: Sequence[str], directory: Path, environment: Mapping[str, str]
) -> Iterator["subprocess.Popen[str]"]:
    with ExitStack() as cleanup:
        with signals_deferred():
            process = cleanup.enter_context(_start(arguments, directory, environment))
            cleanup.callback(_end, process)
        yield process


def _end(process: "subprocess.Popen[str]") -> None:
    """Killing Cargo alone would leave its compilers and build scripts running."""
    if process.poll() is None:
        kill_tree(process.pid)


def _start(arguments: Sequence[str], directory: Path, environment: Mapping[str, str]) -> "subprocess.Popen[str]":
    try:
        return subprocess.Popen(
            arguments,
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise InputError(
            f"`{arguments[0]}` cannot be run in {directory}: {error.strerror}. "
            "Install Rust with rustup and put it on PATH."
        ) from error
