"""Reads `compile_commands.json`. Its command lines are taken apart, and never run."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from headrace.c import drivers, flags
from headrace.c.moves import Moves, find_moves, moved
from headrace.c.sources import LANGUAGES, Failure, Source, located, shown
from headrace.errors import InputError, LimitError
from headrace.files import read_at_most

DATABASE = "compile_commands.json"
MOST_BYTES = 512 << 20
_CURE = "Generate it again, for example with `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON` or `bear -- make`."


def read_database(path: Path, moves: Moves) -> Iterator[Source | Failure | Path | str]:
    """What each entry stands for. A bare path is a unit in another language, and a string is a warning."""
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
    directories = [path.parent / entry.get("directory", ".") for entry in entries]
    files = [directory / entry["file"] for directory, entry in zip(directories, entries, strict=True)]
    if not moves and (moves := find_moves(path, directories, files)):
        places = ", ".join(f"{old} is read as {new}" for old, new in moves.items())
        yield f"{shown(path)} was made in another place, so {places}. If that is wrong, give --map-path OLD=NEW"
    for entry, file, directory in zip(entries, files, directories, strict=True):
        yield _unit(path, located(moved(file, moves)), directory, entry.get("arguments") or entry["command"], moves)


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


def _words(command: str | list[str], directory: Path, moves: Moves) -> list[str]:
    roughly = re.findall(r'(?<=")[^"]*(?=")|[^\s"]+', command) if isinstance(command, str) else command
    is_for_windows = os.name == "nt" or drivers.is_microsofts(roughly)
    words = flags.split(command, is_for_windows=is_for_windows) if isinstance(command, str) else command
    return list(flags.with_responses(words, directory, moves, is_for_windows=is_for_windows))


def _unit(
    database: Path, file: Path, directory: Path, command: str | list[str], moves: Moves
) -> Source | Failure | Path:
    """`directory` is as the database has it, since its relative paths start from there."""
    language = LANGUAGES.get(file.suffix)
    try:
        words = _words(command, directory, moves)
    except (InputError, LimitError) as error:
        cure = "Build the project or generate the database again, or leave the file out with --exclude."
        message = f"{shown(file)} has a broken entry in {shown(database)}. {error} {cure}"
        return Failure(file, message) if language else file
    is_cxx_driver, words = language == "c" and drivers.compiles_c_as_cxx(words), drivers.as_clang_flags(words)
    language = flags.language(words) or ("c++" if is_cxx_driver else language)
    if language not in LANGUAGES.values():
        return file
    if not os.path.isfile(file):
        return Failure(
            file,
            f"{shown(file)} is listed in {shown(database)}, but does not exist. Build the project if the file is "
            "generated, give --map-path OLD=NEW if the database was made in another place, such as a container, "
            "or leave it out with --exclude.",
        )
    own_flags = tuple(flags.meaningful(words, directory, moves))
    return Source(file, Path(os.path.realpath(moved(directory, moves))), own_flags, stated_language=language)
