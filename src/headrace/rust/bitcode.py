"""Compiles a Cargo project with all its dependencies, or one file, to bitcode. Nothing is turned into machine code."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from headrace.errors import InputError
from headrace.rust import bitcode_wrapper
from headrace.rust.cargo import build_folder, cargo_errors, install_script, own_folder_settings, run_check
from headrace.rust.rustc import file_arguments, run_tool
from headrace.rust.rustc_errors import refusals_of
from headrace.rust.selection import MANIFEST, Selection
from headrace.rust.workspace import read_workspace

_COMPILER = re.compile(r"(.+-)?(g?cc|clang|[cg]\+\+|clang\+\+)(-\d+)?")
_COMPILER_VARIABLE = re.compile(r"(TARGET_|HOST_)?(CC|CXX)(_.+)?")
_MAIN = re.compile(rb"\bfn\s+main\s*\(")


@dataclass
class Bitcode:
    crates: dict[str, bytes] = field(default_factory=dict)
    """By what messages call them."""
    commands: list[dict[str, Any]] = field(default_factory=list)
    """What the build scripts compiled, as entries of a compilation database."""
    packages: dict[Path, bool] = field(default_factory=dict)
    """The folder of each, and whether it is a dependency."""
    unsafe: list[tuple[str, int, int]] = field(default_factory=list)
    """The file and the first and last line of each block and function that is `unsafe`."""
    sources: list[Path] = field(default_factory=list)
    """Those of the selected packages."""
    errors: list[str] = field(default_factory=list)


def compile_bitcode(path: Path, selection: Selection, scratch: Path) -> Bitcode:
    """`path` is a manifest or a `.rs` file."""
    return (_compile_project if path.name == MANIFEST else _compile_file)(path, selection, scratch)


def _compile_file(path: Path, selection: Selection, scratch: Path) -> Bitcode:
    try:
        is_program = _MAIN.search(path.read_bytes()) and not selection.lib
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    _, arguments = file_arguments(path, selection, "bin" if is_program else "lib")
    output, folder = scratch / "crate.bc", path.parent.resolve()
    flags = *bitcode_wrapper.FLAGS, bitcode_wrapper.ALL_FUNCTIONS, "-o", str(output)
    run = run_tool([*arguments, *flags], folder, os.environ | bitcode_wrapper.SETTINGS)
    if run.returncode:
        return Bitcode(errors=[f"rustc: {each.text}" for each in refusals_of(run.returncode, run.stderr, folder)])
    diagnostics = [json.loads(line) for line in run.stderr.split("\n") if line.startswith('{"')]
    return Bitcode({str(path): output.read_bytes()}, unsafe=_unsafe_code(diagnostics, folder), sources=[path.resolve()])


def _compile_project(manifest: Path, selection: Selection, scratch: Path) -> Bitcode:
    if not os.path.isfile(manifest):
        raise InputError(f"There is no file {manifest}. Check the path.")
    selection.refuse({"edition"}, f"{manifest} sets its own edition")
    workspace = read_workspace(manifest := manifest.resolve(), selection)
    if selection.package:
        selection = replace(selection, package=workspace.package_ids)
    script = Path(bitcode_wrapper.__file__)
    # Cargo does not know what the wrapper does, so another wrapper needs another folder.
    with build_folder(workspace.root, scratch, script.read_text(encoding="utf-8")) as folder:
        settings = own_folder_settings(folder) | _compiler_settings(folder / "compilers", script)
        settings["RUSTC_WRAPPER"] = str(install_script(folder / bitcode_wrapper.RUSTC, script))
        run, messages = run_check(manifest, selection, settings)
        found = Bitcode(errors=cargo_errors(run.stderr, messages, set(), workspace.root) if run.returncode else [])
        if run.returncode and not found.errors:
            found.errors.append(f"cargo: ended with status {run.returncode}\n{run.stderr.strip()}".strip())
        artifacts = [each for each in messages if each["reason"] == "compiler-artifact"]
        compiled = set()
        for artifact in sorted(artifacts, key=lambda each: (each["package_id"], each["filenames"])):
            metadata, target = Path(artifact["filenames"][0]), artifact["target"]
            crate = metadata.with_name(metadata.name.removeprefix("lib")).with_suffix(".bc")
            if metadata.suffix == ".rmeta" and len(artifact["filenames"]) == 1 and target["kind"] != ["proc-macro"]:
                found.crates[f"the crate {crate.stem}"] = _read_crate(crate, folder)
                is_dependency = artifact["package_id"] not in workspace.package_ids
                found.packages[Path(artifact["manifest_path"]).parent] = is_dependency
                found.sources += [] if is_dependency else _sources_of(crate, workspace.root)
                compiled.add(artifact["package_id"])
        for message in messages:
            if message["reason"] == "build-script-executed" and message["package_id"] in compiled:
                records = sorted(Path(message["out_dir"]).parent.glob(f"{bitcode_wrapper.COMMANDS}/*"))
                found.commands += [json.loads(each.read_bytes()) for each in records]
    # A build script may compile a file only to try the compiler, and then delete it.
    found.commands = [each for each in found.commands if os.path.isfile(each["file"])]
    diagnostics = (each["message"] for each in messages if each["reason"] == "compiler-message")
    found.unsafe = _unsafe_code(diagnostics, workspace.root)
    return found


def _read_crate(crate: Path, folder: Path) -> bytes:
    try:
        return crate.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {crate}: {error.strerror}. Delete {folder}, which is only a cache.") from None


def _sources_of(crate: Path, root: Path) -> list[Path]:
    """rustc lists them for `make`, each with an empty rule."""
    rules = os.fsdecode(crate.with_suffix(".d").read_bytes()).split("\n")
    return [root / each[:-1].replace("\\ ", " ") for each in rules if each.endswith(".rs:")]


def _compiler_settings(folder: Path, script: Path) -> dict[str, str]:
    """Puts the wrapper before each C compiler on the path, and before those that variables such as `CC` name."""
    path, settings = os.get_exec_path(), {}
    for name, value in os.environ.items():
        # A variable may also have a compiler cache before the compiler, and flags after it.
        for word in [value] if os.path.isfile(value) else value.split():
            if _COMPILER_VARIABLE.fullmatch(name) and os.path.isabs(word) and _COMPILER.fullmatch(Path(word).name):
                path, settings[name] = [os.path.dirname(word), *path], value.replace(word, Path(word).name)
    folder.mkdir(exist_ok=True)
    for name in {name for each in path if os.path.isdir(each) for name in os.listdir(each)}:
        if _COMPILER.fullmatch(name):
            install_script(folder / name, script)
    own_path = os.pathsep.join([str(folder), *os.get_exec_path()])
    return settings | {"PATH": own_path, bitcode_wrapper.COMPILER_VARIABLE: os.pathsep.join(path)}


def _unsafe_code(diagnostics: Iterable[dict[str, Any]], root: Path) -> list[tuple[str, int, int]]:
    """The lint also names traits and attributes, which hold no unsafe operation."""
    return [
        (os.path.normpath(root / span["file_name"]), span["line_start"], span["line_end"])
        for each in diagnostics
        if (each.get("code") or {}).get("code") == "unsafe_code"
        and re.search(r"`unsafe` (block|function|method)", each["message"])
        for span in each["spans"]
    ]
