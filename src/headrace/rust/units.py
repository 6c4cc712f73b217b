"""The crates of one `cargo check`, each with the bodies that rustc dumped and those that earlier runs had."""

import marshal
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from headrace.rust.compilation import Compilation
from headrace.rust.history import Checked, History, body_count, recall, remember, stamps_of
from headrace.rust.rustc import Invocation, shows_feature
from headrace.rust.rustc_wrapper import FACTS, STATE_SUFFIX, last_session
from headrace.rust.workspace import Target, Workspace, kind_of


@dataclass(frozen=True)
class Unit:
    """Cargo's word for one compilation of a target."""

    target: Target
    compilation: Compilation


def forget(build_folder: Path) -> None:
    """Has the next `cargo check` dump every body."""
    for state in build_folder.glob(f"**/lib*{STATE_SUFFIX}"):
        state.with_suffix(".rmeta").unlink(missing_ok=True)
        shutil.rmtree(state)


def unchanged_unit(artifact: dict[str, Any], workspace: Workspace, scratch: Path) -> Unit | None:
    """For a crate that Cargo did not compile. None unless we checked the very build that Cargo has."""
    metadata, described = Path(artifact["filenames"][0]), artifact["target"]
    history = recall(metadata.with_suffix(STATE_SUFFIX))
    if history is None or not history.is_current:
        return None
    identity = artifact["package_id"], kind_of(described), described["name"]
    target = next(each for each in workspace.targets if (each.package_id, each.kind, each.name) == identity)
    title = target.title(as_test=artifact["profile"]["test"])
    compilation = Compilation(target.crate, scratch / FACTS, True, workspace.root, title, earlier=history.checked)
    return Unit(target, compilation)


def compiled_unit(record: Path, workspace: Workspace) -> Unit | None:
    """From what the wrapper wrote. rustc runs again, on all bodies, if some are neither dumped nor remembered."""
    command, directory, environment, metadata, session, status, stderr = marshal.loads(record.read_bytes())
    target = _target_of(command, directory, environment, workspace)
    if target is None:
        return None
    environment.pop("CARGO_MAKEFLAGS", None)  # Its job server is gone.
    state, title = Path(metadata).with_suffix(STATE_SUFFIX), target.title(as_test="--test" in command)
    invocation = Invocation(command, Path(directory), environment, record.parent, state)
    compilation = invocation.compilation(target.crate, title, status, stderr)
    if session:
        history = recall(state)
        earlier = _earlier(history, compilation, stderr) if history and history.session == session else None
        if earlier is None:
            shutil.rmtree(state)
            invocation = replace(invocation, scratch=record.parent / "afresh")
            status, stderr = invocation.dump()
            compilation = invocation.compilation(target.crate, title, status, stderr)
        else:
            compilation.earlier = earlier
    if status == 0:
        # Whether a `#![feature]` is allowed depends on the environment.
        stamps = None if shows_feature(stderr) else stamps_of([metadata, *_sources(Path(metadata), directory)])
        this_run = last_session(str(state)), body_count(stderr), stamps
        compilation.remember = lambda checked: remember(state, History(checked, *this_run))
    return Unit(target, compilation)


def _sources(metadata: Path, directory: str) -> list[str]:
    """From the rules for Make that rustc wrote beside the metadata, which end with an empty rule for each source."""
    rules = metadata.with_name(metadata.stem.removeprefix("lib") + ".d").read_bytes()
    names = (os.fsdecode(line[:-1]).replace("\\ ", " ") for line in rules.splitlines() if line.endswith(b":"))
    return [os.path.join(directory, name) for name in names]


def _earlier(history: History, compilation: Compilation, stderr: str) -> Checked | None:
    """The bodies that have not changed. None if they cannot be told from those that were removed."""
    # Other errors keep bodies that did change from being dumped. The check is then reported as incomplete.
    if not all(refusal.rule for refusal in compilation.refusals):
        return Checked() if not compilation.accepted else None
    if compilation.crash:
        return None
    dumped = compilation.dumped_bodies
    earlier = history.checked.without(dumped)
    is_complete = not compilation.accepted or history.accounts_for({*earlier.facts, *dumped}, body_count(stderr))
    return earlier if is_complete else None


def _target_of(command: list[str], directory: str, environment: dict[str, str], workspace: Workspace) -> Target | None:
    """None where a build script ran a Cargo of its own."""
    names = environment["CARGO_PKG_NAME"], environment["CARGO_CRATE_NAME"]
    sources = {Path(directory, argument).resolve() for argument in command if argument.endswith(".rs")}
    is_program = "CARGO_BIN_NAME" in environment
    return max(
        (target for target in workspace.targets if (target.package, target.crate) == names),
        key=lambda target: (target.source in sources, is_program != (target.kind == "library")),
        default=None,
    )
