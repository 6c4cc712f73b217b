"""The files that make up a C program, before and after the compiler."""

import os
from dataclasses import dataclass
from pathlib import Path

C_SUFFIXES = (".c", ".i")
IR_SUFFIXES = (".bc", ".ll")
FOREIGN_SUFFIXES = (
    *(".C", ".c++", ".cc", ".cp", ".cpp", ".CPP", ".cppm", ".cu", ".cxx", ".ii"),
    *(".m", ".M", ".mm"),
    *(".asm", ".s", ".S", ".sx"),
)
"""C++, Objective-C and assembly."""


@dataclass(frozen=True)
class Source:
    """A file to compile or, if it is IR, to read."""

    path: Path
    directory: Path
    """Where it is built, which is what the names in its `#line` directives are relative to."""
    flags: tuple[str, ...] = ()
    is_guess: bool = False
    """It was found in a folder, so it may be only a part of another unit."""


@dataclass(frozen=True)
class Compiled:
    path: Path
    """The absolute source or IR file."""
    content: bytes
    """Bitcode or, for a `.ll` file, its text."""


@dataclass(frozen=True)
class Failure:
    path: Path
    message: str
    """Names the file, the cause and the cure."""


def located(path: Path) -> Path:
    """The absolute path. A link to a file stays, because its headers are looked for beside the link."""
    return Path(os.path.realpath(path.parent), path.name)


def shown(path: Path) -> str:
    """The path as a message gives it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
