"""The newest releases of widely used crates, as members of one workspace, so that they share their dependencies."""

import json
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.workspace import cached, run_tool

FEATURES = {
    # Asynchronous code.
    "tokio": "full",
    "tokio-util": "codec,io,time,rt",
    "tokio-stream": "",
    "futures-util": "io,sink,channel",
    "futures-lite": "",
    "async-channel": "",
    "async-lock": "",
    "hyper": "full",
    "h2": "",
    "tower": "full",
    "axum": "",
    "embedded-io-async": "std",
    # Generic associated types, opaque types and intricate lifetimes.
    "hashbrown": "",
    "indexmap": "",
    "itertools": "",
    "rayon": "",
    "petgraph": "",
    "bumpalo": "collections,boxed",
    "nom": "",
    "winnow": "",
    "chumsky": "",
    "yoke": "",
    "zerovec": "alloc",
    "rkyv": "",
    "crossbeam-epoch": "",
    "parking_lot": "",
    # Macros, and code that macros write.
    "syn": "full,visit,visit-mut,fold,extra-traits",
    "serde_derive": "",
    "serde_json": "",
    "thiserror-impl": "",
    "clap_builder": "",
    "tracing-subscriber": "env-filter",
    "time": "formatting,parsing",
    "rustix": "fs,net,process",
    # Others.
    "regex-automata": "",
    "regex-syntax": "",
    "bytes": "",
    "anyhow": "",
    "toml_edit": "",
    "chrono": "",
}
_TESTS_NEEDS = re.compile(r"^\[(target\..*\.)?dev-dependencies\.([\w-]+)\]\n(.+\n)*", re.MULTILINE)


def releases() -> Path:
    """The workspace. Each member is in the folder of its name."""
    return cached("releases", _fill)


def _fill(folder: Path) -> None:
    with TemporaryDirectory() as scratch:
        package = Path(scratch)
        (package / "lib.rs").touch()
        (package / "Cargo.toml").write_text(
            '[package]\nname = "dependent"\nedition = "2021"\nresolver = "3"\n[lib]\npath = "lib.rs"\n[workspace]\n'
            + "".join(f'[dependencies.{name}]\nversion = "*"\n' for name in FEATURES)
        )
        metadata = json.loads(run_tool("cargo", "metadata", "--format-version=1", folder=package))
    (root,) = (node for node in metadata["resolve"]["nodes"] if node["id"] == metadata["resolve"]["root"])
    for release in metadata["packages"]:
        if release["id"] in root["dependencies"]:
            _copy(Path(release["manifest_path"]).parent, folder / release["name"])
    (folder / "Cargo.toml").write_text(f'[workspace]\nresolver = "3"\nmembers = {list(FEATURES)}\n')


def _copy(source: Path, folder: Path) -> None:
    """Without what only its tests need, which may be unpublished or clash with another member's needs."""
    shutil.copytree(source, folder)
    manifest = (folder / "Cargo.toml").read_text()
    rest = _TESTS_NEEDS.sub("", manifest)
    for _, name, _ in _TESTS_NEEDS.findall(manifest):
        if f"dependencies.{name}]" not in rest:
            rest = re.sub(rf'"{name}/[\w-]+",?', "", rest)
    (folder / "Cargo.toml").write_text(
        re.sub(r'^resolver = .*\n|"[\w-]+-test-suite/[\w-]+"', "", rest, flags=re.MULTILINE)
    )
