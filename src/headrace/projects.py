"""Loads a program in any mix of C, C++ and Rust. The drivers know nothing of each other, and are joined here."""

import glob
import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from headrace.c.crates import Crates
from headrace.c.database import DATABASE
from headrace.c.inputs import is_excluded_by
from headrace.c.loading import PathLike, Request, listed_paths, load_program
from headrace.c.program import Program
from headrace.c.sources import SOURCE_SUFFIXES, shown
from headrace.errors import InputError
from headrace.rust.selection import MANIFEST, Selection


def load(paths: PathLike | Iterable[PathLike], **options: Any) -> Program:
    """Like `c.load`, but a path may also be a Cargo project or a `.rs` file.

    It takes the keywords of `c.load`, and those of `rust.check` that say what to compile.
    """
    selection = Selection(**{each.name: options.pop(each.name) for each in fields(Selection) if each.name in options})
    inputs, request = listed_paths(paths), Request(**options)
    sources = list(dict.fromkeys(found for path in inputs for found in _rust_inputs(path, request.exclude)))
    if not sources:
        selection.refuse(selection.given(), "No input is a Cargo project or a `.rs` file")
        return load_program(inputs, request)

    from headrace.rust.bitcode import compile_bitcode

    if request.main is not None and Path(request.main).suffix == ".rs":
        raise InputError("--main is for C and C++. Choose one of a Cargo project's programs with --bin NAME.")
    if any(each.endswith(".rs") for each in request.exclude):
        raise InputError("--exclude cannot take a file out of a crate. Choose crates with --package, --lib or --bin.")
    if request.progress:
        request.progress("Compiling", 0, 1)
    start, packages = time.perf_counter(), [each.resolve().parent for each in sources if each.name == MANIFEST]
    with TemporaryDirectory(prefix="headrace-") as scratch:
        built = [compile_bitcode(each, selection, Path(scratch).absolute()) for each in sources]
        commands = [command for each in built for command in each.commands]
        (database := Path(scratch, DATABASE)).write_text(json.dumps(commands), encoding="utf-8")
        # Of the C in a package, only its build script can say what belongs to the program.
        others = [each for each in inputs if not _is_rust(each) or (each / DATABASE).is_file()]
        inside = [each for each in packages if any(each.is_relative_to(other.resolve()) for other in others)]
        inside = [each for each in inside if not (each / DATABASE).is_file()]
        named = {Path(each["file"]).resolve() for each in commands} | {each.resolve() for each in others}
        unbuilt = [file for each in packages for file in _c_sources(each) if named.isdisjoint([file, *file.parents])]
        crates = Crates(
            bitcode={name: content for each in built for name, content in each.crates.items()},
            database=database,
            packages={folder: is_dependency for each in built for folder, is_dependency in each.packages.items()},
            unsafe=[span for each in built for span in each.unsafe],
            sources=[source for each in built for source in each.sources],
            errors=[error for each in built for error in each.errors],
            warnings=[f"left out, since no build script compiles them: {', '.join(map(shown, unbuilt))}"][
                : len(unbuilt)
            ],
            seconds=time.perf_counter() - start,
        )
        exclude = [*request.exclude, *(glob.escape(str(each)) for each in inside)]
        return load_program(others, request, replace(crates, exclude=exclude))


def _is_rust(path: Path) -> bool:
    return (
        path.name == MANIFEST or os.path.isfile(path / MANIFEST) or (path.suffix == ".rs" and not os.path.isdir(path))
    )


def _rust_inputs(path: Path, exclude: Sequence[str]) -> Iterator[Path]:
    """The `.rs` file, or the outermost manifests. A compilation database says all that its folder holds."""
    if _is_rust(path):
        yield path / MANIFEST if os.path.isdir(path) else path
    elif not os.path.isfile(path / DATABASE):
        for folder, inner, names in _walk(root := path.resolve()):
            if MANIFEST in names:
                inner.clear()
                if not any(is_excluded_by(each, folder / MANIFEST, root) for each in exclude):
                    yield folder / MANIFEST


def _c_sources(package: Path) -> Iterator[Path]:
    for folder, inner, names in _walk(package):
        # Cargo marks its own folders so.
        if "CACHEDIR.TAG" in names:
            inner.clear()
        yield from (folder / each for each in sorted(names) if each.endswith(SOURCE_SUFFIXES))


def _walk(root: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    seen = set(root.parents)
    for folder, inner, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(each for each in inner if not each.startswith("."))
        yield Path(folder), inner, names
