"""A Cargo workspace's packages and targets, and those that a selection asks for."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from headrace.errors import InputError
from headrace.rust.rustc import run_tool
from headrace.rust.selection import Selection

_KINDS = {"bin": "binary", "example": "example", "test": "test", "bench": "benchmark", "custom-build": "build script"}


@dataclass(frozen=True)
class Target:
    package: str
    package_id: str
    kind: str
    name: str
    source: Path
    is_tested: bool
    required_features: tuple[str, ...]

    @property
    def crate(self) -> str:
        return self.name.replace("-", "_")

    def title(self, *, as_test: bool = False) -> str:
        title = f"{self.kind} `{self.name}`"
        if self.crate != self.package.replace("-", "_"):
            title += f" of `{self.package}`"
        return f"{title} with its tests" if as_test and self.kind not in ("test", "benchmark") else title

    def is_asked_for(self, selection: Selection) -> bool:
        if selection.all_targets:
            return self.kind != "test" or self.is_tested
        if selection.tests and self.is_tested:
            return True
        by_default = not (selection.lib or selection.bins or selection.bin or selection.tests or selection.examples)
        if self.kind == "library":
            return by_default or selection.lib
        if self.kind == "binary":
            return by_default or selection.bins or any(fnmatchcase(self.name, name) for name in selection.bin)
        return self.kind == "example" and selection.examples


@dataclass(frozen=True)
class Workspace:
    root: Path
    package_ids: list[str]
    """Those selected."""
    targets: list[Target]
    """All of those packages' but build scripts, each library first."""


def read_workspace(manifest: Path, selection: Selection) -> Workspace:
    command = ["cargo", "metadata", f"--manifest-path={manifest}", "--no-deps", "--format-version=1", "--color=never"]
    run = run_tool(command, manifest.parent, os.environ)
    if run.returncode != 0:
        raise InputError(f"Cargo cannot read {manifest}:\n{run.stderr.strip()}")
    metadata = json.loads(run.stdout)
    members = metadata["packages"]
    named = {package["id"] for pattern in selection.package for package in _matching(members, pattern, manifest)}
    if selection.workspace:
        chosen = metadata["workspace_members"]
    else:
        chosen = named or metadata.get("workspace_default_members", metadata["workspace_members"])
    targets = [target for package in members if package["id"] in chosen for target in _targets(package)]
    targets.sort(key=lambda target: (target.package, target.kind != "library", target.kind, target.name))
    return Workspace(Path(metadata["workspace_root"]), sorted(chosen), targets)


def _matching(members: list[dict[str, Any]], pattern: str, manifest: Path) -> list[dict[str, Any]]:
    found = [
        package
        for package in members
        if fnmatchcase(package["name"], pattern) or pattern == f"{package['name']}@{package['version']}"
    ]
    if not found:
        names = ", ".join(sorted(package["name"] for package in members))
        raise InputError(f"The workspace of {manifest} has no package `{pattern}`. Give one of: {names}.")
    return found


def _targets(package: dict[str, Any]) -> Iterator[Target]:
    for target in package["targets"]:
        if (kind := kind_of(target)) != "build script":
            source, features = Path(target["src_path"]).resolve(), tuple(target.get("required-features", ()))
            yield Target(package["name"], package["id"], kind, target["name"], source, target["test"], features)


def kind_of(target: dict[str, Any]) -> str:
    """Of a target as Cargo's JSON describes it."""
    return _KINDS.get(target["kind"][0], "library")
