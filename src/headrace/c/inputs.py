"""From the paths that a user gives to the list of units."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from headrace.c.database import DATABASE, read_database
from headrace.c.folders import Folder
from headrace.c.moves import Moves
from headrace.c.sources import FOREIGN_SUFFIXES, IR_SUFFIXES, LANGUAGES, Failure, Source, located
from headrace.errors import InputError
from headrace.files import shared_depth

_KINDS = f"Give .c, .cpp, .i, .ll or .bc files, .o or .a files of bitcode, a folder, or a {DATABASE}."
_GENERATORS = {
    "CMakeLists.txt": "cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    "Makefile": "bear -- make",
    "meson.build": "meson setup build",
}


@dataclass
class Inputs:
    sources: list[Source] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    databases: list[Path] = field(default_factory=list)
    """Those that lie just below a given folder, as in `build/`. They are not used, since they may cover only a part."""
    warnings: list[str] = field(default_factory=list)
    has_excluded: bool = False


def find_inputs(paths: Sequence[Path], exclude: Sequence[str], search_folders: Sequence[str], moves: Moves) -> Inputs:
    """A file belongs to the first path that names it. A database has a unit for each set of flags that it gives it."""
    inputs = Inputs()
    first: dict[str, tuple[int, Path]] = {}
    seen: set[Source | Failure | Path] = set()
    for number, path in enumerate(paths):
        base, entries = _entries(path, search_folders, moves)
        if path.is_dir():
            inputs.databases += sorted(base.glob(f"*/{DATABASE}"))
        for entry in entries:
            if isinstance(entry, str):
                inputs.warnings.append(entry)
                continue
            file = entry if isinstance(entry, Path) else entry.path
            if any(is_excluded_by(pattern, file, base) for pattern in exclude):
                inputs.has_excluded = True
            elif first.setdefault(os.path.realpath(file), (number, file)) == (number, file) and entry not in seen:
                seen.add(entry)
                match entry:
                    case Source():
                        inputs.sources.append(entry)
                    case Failure():
                        inputs.failed.append(entry)
                    case _:
                        inputs.skipped.append(entry)
    return inputs


def nothing_to_read(paths: Sequence[Path], exclude: Sequence[str], inputs: Inputs) -> InputError:
    place = ", ".join(map(str, paths)) or "an empty list of paths"
    if inputs.has_excluded:
        return InputError(f"No C or C++ is left in {place} after excluding {', '.join(exclude)}. Narrow --exclude.")
    others = ", only units in other languages" if inputs.skipped else ""
    return InputError(f"There is no C or C++ in {place}{others}. {_KINDS}")


def _entries(
    path: Path, search_folders: Sequence[str], moves: Moves
) -> tuple[Path, Iterator[Source | Failure | Path | str]]:
    """The folder that globs are relative to, and the units."""
    try:
        path.stat()
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"Cannot open {path}: {cause}. Check the path.") from None
    if path.is_dir():
        root = path.resolve()
        if os.path.isfile(root / DATABASE):
            return root, read_database(root / DATABASE, moves)
        return root, Folder(root, search_folders).units()
    file = located(path)
    if file.suffix == ".json":
        return file.parent, read_database(file, moves)
    if file.suffix in FOREIGN_SUFFIXES:
        return file.parent.parent, iter([file])
    if file.suffix in (*LANGUAGES, *IR_SUFFIXES):
        return file.parent.parent, iter([Source(file, file.parent)])
    cure = f"Give the {DATABASE} that `{_GENERATORS[file.name]}` writes." if file.name in _GENERATORS else _KINDS
    raise InputError(f"{path} is not a kind of file that Headrace reads. {cure}")


def is_excluded_by(pattern: str, file: Path, base: Path) -> bool:
    """Whether the glob matches a run of the path's names below the input or below the working directory.

    The folders above both take no part, so a project that is kept under `tests/` survives the glob `tests`.
    """
    pattern = os.path.normpath(pattern)
    if os.path.isabs(pattern) or Path(pattern).parts[:1] == (os.pardir,):
        return any(fnmatch(str(path), os.path.realpath(pattern)) for path in (file, *file.parents))
    # A database may lie in a build folder beside the sources.
    shared = shared_depth(file, base)
    if file.is_relative_to(Path.cwd()):
        shared = min(shared, len(Path.cwd().parts))
    names = file.parts[shared:]
    runs = (os.sep.join(names[start:end]) for end in range(1, len(names) + 1) for start in range(end))
    return any(fnmatch(run, pattern) for run in runs)
