"""Has one `cargo check` dump the facts of the selected crates, each into a folder of its own."""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from headrace.backends.cache import cache_folder
from headrace.backends.eviction import LOCK, trim_when_due
from headrace.errors import InputError
from headrace.rust import rustc_wrapper
from headrace.rust.compilation import Build
from headrace.rust.rustc import run_tool
from headrace.rust.rustc_errors import RustcError, is_error
from headrace.rust.selection import Selection
from headrace.rust.units import Unit, compiled_unit, forget, unchanged_unit
from headrace.rust.workspace import Workspace, read_workspace

# A shell in between would drop variables such as `CARGO_BIN_EXE_my-tool`, and a path here could hold no space.
_SHEBANG = "#!/usr/bin/env -S ${HEADRACE_PYTHON} -IS\n"


@dataclass(frozen=True)
class _CargoRun:
    status: int
    stderr: str
    messages: list[dict[str, Any]]
    skipped: list[dict[str, Any]]
    """The artifacts of the crates that were to be dumped, and that Cargo found unchanged."""


@contextmanager
def build(manifest: Path, selection: Selection, scratch: Path, *, afresh: bool) -> Iterator[Build]:
    """Its crates can be compiled again until the context ends. With `afresh`, unchanged bodies are dumped too."""
    selection.refuse({"edition"}, f"{manifest} sets its own edition")
    workspace = read_workspace(manifest, selection)
    if not selection.bin and not any(target.is_asked_for(selection) for target in workspace.targets):
        raise InputError(f"{manifest} has no target that these options select. Try --workspace or --all-targets.")
    if selection.package:
        selection = replace(selection, package=workspace.package_ids)
    with build_folder(workspace.root, scratch) as folder:
        if afresh:
            forget(folder)
        run = _check(manifest, selection, workspace, folder, scratch)
        skipped = {
            each["filenames"][0]: None if afresh else unchanged_unit(each, workspace, scratch) for each in run.skipped
        }
        # Cargo also has a crate's metadata after a run that was killed, or that only depended on the crate.
        if unknown := [metadata for metadata, unit in skipped.items() if unit is None]:
            for metadata in unknown:
                Path(metadata).unlink(missing_ok=True)
            run = _check(manifest, selection, workspace, folder, scratch)
        units = [skipped.get(each["filenames"][0]) for each in run.skipped]
        units += [compiled_unit(record, workspace) for record in sorted(scratch.glob(f"*/{rustc_wrapper.RECORD}"))]
        yield _outcome(run, [unit for unit in units if unit], workspace, selection)


def _check(manifest: Path, selection: Selection, workspace: Workspace, folder: Path, scratch: Path) -> _CargoRun:
    wrapper = install_script(folder / "rustc-wrapper", Path(rustc_wrapper.__file__))
    settings = {
        "RUSTC_WORKSPACE_WRAPPER": str(wrapper),
        "CARGO_INCREMENTAL": "1",
        rustc_wrapper.SCRATCH_VARIABLE: str(scratch),
    }
    run, messages = run_check(manifest, selection, own_folder_settings(folder) | settings)
    return _CargoRun(run.returncode, run.stderr, messages, _skipped(messages, workspace))


def run_check(
    manifest: Path, selection: Selection, settings: dict[str, str]
) -> tuple[subprocess.CompletedProcess[str], list[dict[str, Any]]]:
    """A run of `cargo check`, and its messages."""
    command = ["cargo", "check", f"--manifest-path={manifest}", "--keep-going", "--message-format=json", "--quiet"]
    environment = os.environ | settings
    environment.pop("CARGO_PRIMARY_PACKAGE", None)
    # The project's toolchain and configuration are found from the working directory.
    run = run_tool([*command, *selection.flags()], manifest.parent, environment)
    # Procedural macros may print to the same stream.
    messages = [json.loads(line) for line in run.stdout.split("\n") if line.startswith('{"reason":')]
    if run.returncode != 0 and not messages:
        raise InputError(f"Cargo cannot check {manifest}:\n{run.stderr.strip()}")
    return run, messages


@contextmanager
def build_folder(root: Path, scratch: Path, purpose: str = "") -> Iterator[Path]:
    """Our own for this workspace and purpose, and no other run's while the context lasts."""
    if sys.platform == "win32":
        raise InputError(f"Headrace cannot run Cargo on Windows, as {root} needs. Use WSL.")
    import fcntl

    folder = (cache_folder() / "cargo" / hashlib.sha256(os.fsencode(f"{root}{purpose}")).hexdigest()[:16]).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / LOCK).open("w")
    except OSError:
        # Without a cache, the dependencies are built on every run.
        folder, lock = scratch, (scratch / LOCK).open("w")
    with lock:
        # Another run would discard metadata that this one still needs.
        fcntl.flock(lock, fcntl.LOCK_EX)
        trim_when_due(cache_folder())
        yield folder


def install_script(path: Path, module: Path) -> Path:
    text = _SHEBANG + module.read_text()
    # Cargo asks rustc for its version and targets again whenever the wrapper is touched.
    if not os.access(path, os.X_OK) or path.read_text() != text:
        path.write_text(text)
        path.chmod(0o755)
    return path


def own_folder_settings(folder: Path) -> dict[str, str]:
    return {
        "HEADRACE_PYTHON": sys.executable,
        "RUSTC_WRAPPER": "",  # A compiler cache would answer without running rustc.
        "RUSTC_ICE": "0",
        "CARGO_INCREMENTAL": "0",
        "CARGO_TARGET_DIR": str(folder),
        "CARGO_BUILD_BUILD_DIR": str(folder),
        "CARGO_TERM_COLOR": "never",
    }


def _skipped(messages: list[dict[str, Any]], workspace: Workspace) -> list[dict[str, Any]]:
    return [
        message
        for message in messages
        if message["reason"] == "compiler-artifact"
        and message["fresh"]
        and message["package_id"] in workspace.package_ids
        and all(name.endswith(".rmeta") for name in message["filenames"])
    ]


def cargo_errors(stderr: str, messages: list[dict[str, Any]], known: set[RustcError], root: Path) -> list[str]:
    """A dumped crate that a build script or a macro needs too is built twice, and so has its `known` errors twice."""
    diagnostics = [message["message"] for message in messages if message["reason"] == "compiler-message"]
    refusals = [RustcError.from_json(entry, root) for entry in diagnostics if is_error(entry)]
    # The two builds word an error differently where it names a type.
    identities = {refusal.primary_lines or refusal for refusal in known}
    errors = [f"rustc: {refusal.text}" for refusal in refusals if (refusal.primary_lines or refusal) not in identities]
    for complaint in re.split(r"^(?=error|warning)", stderr, flags=re.MULTILINE):
        if complaint.startswith("error") and not complaint.startswith("error: could not compile"):
            errors.append(f"cargo: {complaint.removeprefix('error: ').strip()}")
    return list(dict.fromkeys(errors))


def _outcome(run: _CargoRun, units: list[Unit], workspace: Workspace, selection: Selection) -> Build:
    units.sort(key=lambda unit: (workspace.targets.index(unit.target), unit.compilation.title))
    build = Build([unit.compilation for unit in units], [], [], [])
    if run.status != 0:
        known = {refusal for compilation in build.compilations for refusal in compilation.refusals}
        build.errors.extend(cargo_errors(run.stderr, run.messages, known, workspace.root))
        if not build.errors and all(compilation.accepted for compilation in build.compilations):
            build.errors.append(f"cargo: ended with status {run.status}\n{run.stderr.strip()}".strip())
    seen = {unit.target for unit in units}
    for target in workspace.targets:
        if target in seen or not target.is_asked_for(selection):
            continue
        if run.status != 0:
            build.blocked.append(target.title())
        elif target.required_features:
            needs = ",".join(target.required_features)
            build.warnings.append(f"{target.title()} was not checked: it needs --features {needs}")
        elif target.kind != "benchmark":  # Cargo's metadata does not say which have `bench = false`.
            build.errors.append(f"Cargo did not compile {target.title()}, so it was not checked")
    return build
