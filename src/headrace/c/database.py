"""Reads `compile_commands.json`. Its command lines are taken apart, and never run."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from headrace.c import flags
from headrace.c.sources import LANGUAGES, Failure, Source, located, shown
from headrace.errors import InputError, LimitError
from headrace.files import read_at_most

DATABASE = "compile_commands.json"
MOST_BYTES = 512 << 20
_CURE = "Generate it again, for example with `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON` or `bear -- make`."


def read_database(path: Path) -> Iterator[Source | Failure | Path]:
    """What each entry stands for. A bare path is a unit in another language."""
    try:
        content = read_at_most(path, MOST_BYTES, "Generate it for one program at a time.")
        entries = json.loads(content.decode(json.detect_encoding(content), "surrogateescape"), strict=False)
    except OSError as error:
        raise InputError(f"Cannot read {shown(path)}: {error.strerror}. Check its permissions.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{shown(path)} is not valid JSON: {error}. {_CURE}") from None
    if not isinstance(entries, list):
        raise InputError(f"{shown(path)} is not a compilation database, which is a list of entries. {_CURE}")
    for number, entry in enumerate(entries, 1):
        if fault := _fault(entry):
            raise InputError(f"Entry {number} of {shown(path)} {fault}. {_CURE}")
        directory = Path(os.path.realpath(path.parent / entry.get("directory", ".")))
        file = located(directory / entry["file"])
        yield _unit(path, file, directory, entry.get("arguments") or entry["command"])


def _fault(entry: object) -> str | None:
    if not isinstance(entry, dict):
        return "is not an object"
    if not _is_text(entry.get("file")) or not entry["file"]:
        return 'has no "file"'
    if not _is_text(entry.get("directory", ".")):
        return 'has a "directory" that is not a path'
    if arguments := entry.get("arguments"):
        is_list = isinstance(arguments, list) and all(map(_is_text, arguments))
        return None if is_list else 'has "arguments" that are not a list of strings'
    return None if _is_text(entry.get("command")) else 'has neither "arguments" nor a "command"'


def _is_text(value: object) -> bool:
    try:
        return isinstance(value, str) and b"\0" not in os.fsencode(value)
    except UnicodeError:
        return False


def _unit(database: Path, file: Path, directory: Path, command: str | list[str]) -> Source | Failure | Path:
    language = LANGUAGES.get(file.suffix)
    try:
        words = list(flags.with_responses(flags.split(command) if isinstance(command, str) else command, directory))
    except (InputError, LimitError) as error:
        cure = "Build the project or generate the database again, or leave the file out with --exclude."
        message = f"{shown(file)} has a broken entry in {shown(database)}. {error} {cure}"
        return Failure(file, message) if language else file
    # `g++` and `clang++` take a `.c` file for C++.
    is_cxx_driver = language == "c" and any("++" in Path(word).name for word in words[:1])
    language = flags.language(words) or ("c++" if is_cxx_driver else language)
    if language not in LANGUAGES.values():
        return file
    if not os.path.isfile(file):
        return Failure(
            file,
            f"{shown(file)} is listed in {shown(database)}, but does not exist. Build the project if the file is "
            "generated, generate the database again if it has moved, or leave it out with --exclude.",
        )
    return Source(file, directory, tuple(flags.meaningful(words, directory)), stated_language=language)
