"""Has Cargo dump the facts of a package, one folder per target."""

import hashlib
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headrace.backends.cache import cache_folder
from headrace.errors import InputError
from headrace.rust.rustc_errors import RustcError

MANIFEST = "Cargo.toml"
_NOT_LIBRARIES = {"bin", "example", "test", "bench", "custom-build"}


@dataclass(frozen=True)
class Target:
    """A library or a binary that `cargo check` would check."""

    manifest: Path
    name: str
    is_library: bool
    required_features: tuple[str, ...]

    def __str__(self) -> str:
        return f"{'library' if self.is_library else 'binary'} `{self.name}`"


def targets(manifest: Path) -> list[Target]:
    """Those of the packages that Cargo picks by default, each library before its binaries."""
    run = _cargo("metadata", manifest, "--no-deps", "--format-version=1")
    if run.returncode != 0:
        raise InputError(f"Cargo cannot read {manifest}:\n{run.stderr.strip()}")
    metadata = json.loads(run.stdout)
    found = []
    for package in metadata["packages"]:
        if package["id"] in metadata.get("workspace_default_members", metadata["workspace_members"]):
            for target in package["targets"]:
                is_library = _NOT_LIBRARIES.isdisjoint(target["kind"])
                if is_library or "bin" in target["kind"]:
                    features = tuple(target.get("required-features", ()))
                    found.append(Target(Path(package["manifest_path"]), target["name"], is_library, features))
    return sorted(found, key=lambda target: (target.manifest, not target.is_library, target.name))


def dump_facts(target: Target, folder: Path) -> list[RustcError] | None:
    """Dump into `folder`, which must be new and absolute.

    Gives no error exactly when the compiler succeeded, and `None` when a feature that the target needs is off.
    """
    # Only the arguments after `--` reach this target alone. The new folder among them also defeats Cargo's cache.
    run = _cargo(
        "rustc",
        target.manifest,
        "--lib" if target.is_library else f"--bin={target.name}",
        "--profile=check",
        "--message-format=json",
        "--quiet",
        "--",
        "--cap-lints=allow",
        "-Znll-facts",
        f"-Znll-facts-dir={folder}",
    )
    # Procedural macros may print to the same stream.
    messages = [json.loads(line) for line in run.stdout.split("\n") if line.startswith('{"reason":')]
    if run.returncode == 0:
        _discard_output(messages)
        return []
    if target.required_features and "requires the features" in run.stderr:
        return None

    diagnostics = [message["message"] for message in messages if message["reason"] == "compiler-message"]
    errors = [RustcError.from_json(entry) for entry in diagnostics if entry["level"].startswith("error")]
    # Cargo says this unless the compiler merely refused the program. A crash must not hide behind a borrow error.
    crashed = "process didn't exit successfully" in run.stderr
    if not errors or (crashed and all(error.rule for error in errors)):
        errors.append(RustcError(None, _summary(run)))
    return errors


def _cargo(command: str, manifest: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    digest = hashlib.sha256(os.fsencode(manifest.parent)).hexdigest()[:16]
    build_folder = str((cache_folder() / "cargo" / digest).absolute())
    settings = {
        "RUSTC_BOOTSTRAP": "1",
        "RUSTC_ICE": "0",  # A crash would otherwise leave a report in the project.
        "CARGO_INCREMENTAL": "0",  # An incremental build dumps only the bodies that changed.
        "CARGO_TARGET_DIR": build_folder,
        "CARGO_BUILD_BUILD_DIR": build_folder,
        "CARGO_TERM_COLOR": "never",
    }
    try:
        return subprocess.run(
            ["cargo", command, f"--manifest-path={manifest}", *arguments],
            cwd=manifest.parent,  # The project's toolchain and configuration are found from here.
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise InputError(
            f"{manifest.parent} is a Cargo package, but `cargo` cannot be run: {error.strerror}. "
            "Install Rust with rustup and put `cargo` on PATH, or give a folder of facts."
        ) from error


def _discard_output(messages: list[dict[str, Any]]) -> None:
    """No later run can reuse the target's own metadata, which is built last, so it would only fill the cache."""
    artifacts = [message for message in messages if message["reason"] == "compiler-artifact"]
    for artifact in artifacts[-1:]:
        for name in artifact["filenames"]:
            Path(name).unlink(missing_ok=True)


def _summary(run: subprocess.CompletedProcess[str]) -> str:
    lines = [line[:200] for line in run.stderr.strip().splitlines()[-20:]]
    return "\n".join([f"Cargo ended with status {run.returncode}", *lines])
