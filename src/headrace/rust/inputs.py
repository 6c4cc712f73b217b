"""From the path that a user gives to the facts of one or more crates."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from headrace.errors import InputError
from headrace.rust.compilation import Build
from headrace.rust.selection import Selection

_MANIFEST = "Cargo.toml"


def source_of(path: Path, selection: Selection) -> Path | None:
    """The manifest or the `.rs` file to compile. None if the path is to be read as facts."""
    manifest = path if path.name == _MANIFEST else path / _MANIFEST
    if os.path.isfile(manifest):
        return manifest
    if not os.path.isfile(path):
        if os.path.isdir(path):
            selection.refuse(selection.given(), f"{path} has no {_MANIFEST}, so it is read as facts")
        return None
    if path.suffix != ".rs":
        raise InputError(f"{path} is a file, but not Rust. Give a `.rs` file, a Cargo project or a folder of facts.")
    return path


@contextmanager
def compiled(source: Path, selection: Selection) -> Iterator[Build]:
    """The facts last, and the crates can be compiled again, until the context ends."""
    from headrace.rust import cargo, rustc

    with TemporaryDirectory(prefix="headrace-") as folder:
        scratch = Path(folder).absolute()
        if source.name == _MANIFEST:
            with cargo.build(source.resolve(), selection, scratch) as build:
                yield build
        else:
            yield Build([rustc.compile_file(source, selection, scratch)], [], [], [])
