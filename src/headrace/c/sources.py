"""The files that make up a C or C++ program, before and after the compiler."""

import os
from dataclasses import dataclass
from pathlib import Path

LANGUAGES = {
    ".c": "c",
    ".i": "cpp-output",
    ".ii": "c++-cpp-output",
    **dict.fromkeys((".C", ".c++", ".cc", ".cp", ".cpp", ".CPP", ".cxx"), "c++"),
}
"""What `-x` calls the files with each suffix."""
SOURCE_SUFFIXES = tuple(suffix for suffix, language in LANGUAGES.items() if not language.endswith("output"))
OBJECT_SUFFIXES = (".o", ".obj", ".a", ".lib")
"""With `-flto` these hold bitcode."""
IR_SUFFIXES = (".bc", ".ll", *OBJECT_SUFFIXES)
FOREIGN_SUFFIXES = (".cppm", ".cu", ".m", ".M", ".mm", ".asm", ".s", ".S", ".sx")
"""C++ modules, CUDA, Objective-C and assembly."""


@dataclass(frozen=True)
class Source:
    """A file to compile or, if it is IR, to read."""

    path: Path
    directory: Path
    """Where it is built, which is what the names in its `#line` directives are relative to."""
    flags: tuple[str, ...] = ()
    is_guess: bool = False
    """It was found in a folder, so it may be only a part of another unit."""
    stated_language: str | None = None
    """One of `LANGUAGES`, if its build does not go by the suffix."""

    @property
    def language(self) -> str:
        return self.stated_language or LANGUAGES[self.path.suffix]

    @property
    def is_cxx(self) -> bool:
        return self.language.startswith("c++")


@dataclass(frozen=True)
class Compiled:
    path: Path
    """The absolute source or IR file."""
    content: bytes
    """Bitcode or, for a `.ll` file, its text."""
    is_member: bool = False
    """It comes from an archive, and its path is `ARCHIVE(NAME)`."""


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
