"""Reads files of rules, and follows their `.include`s."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from headrace.errors import InputError
from headrace.escaping import printable
from headrace.files import read_at_most
from headrace.relations.syntax.source import Place, Source
from headrace.relations.syntax.statements import Include, Name, Once, Statement, StatementParser

MOST_BYTES = 64 << 20
MOST_INCLUDES = 1000


@dataclass(frozen=True)
class _OpenFile:
    source: Source
    folder: Path
    real_path: str | None
    """Rules that came as text have none."""
    rest: Iterator[Statement | Include | Once]


def read_source(path: Path, included_at: Place | None = None) -> Source:
    try:
        content = read_at_most(path, MOST_BYTES, "Move its facts to fact files.")
        return Source(str(path), content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(printable(f"{path}:{line}: this is not UTF-8 text. Save the rules as UTF-8.")) from None
    except (OSError, ValueError) as error:
        cause = f"cannot read {path}: {error.strerror if isinstance(error, OSError) else error}"
        if included_at:
            raise included_at.error(cause, "give the path from the folder of the file that includes it.") from None
        raise InputError(printable(f"{cause}. Give the path of a file of rules.")) from None


def all_statements(source: Source, path: Path | None) -> Iterator[Statement]:
    """Those of the source, with an included file's in the place of its `.include`."""
    open_files = [_open(source, path)]
    read_once: set[str | None] = set()
    includes = 0
    while open_files:
        match next(open_files[-1].rest, None):
            case None:
                open_files.pop()
            case Once():
                read_once.add(open_files[-1].real_path)
            case Include(file):
                target = open_files[-1].folder / file.text
                included = _open(read_source(target, file.place), target)
                if included.real_path in read_once:
                    continue
                _check_no_cycle(open_files, included, file)
                includes += 1
                if includes > MOST_INCLUDES:
                    cure = "start each file that is included more than once with `.once`."
                    raise file.place.past_limit(f"files are included more than {MOST_INCLUDES:,} times", cure)
                open_files.append(included)
            case statement:
                yield statement


def _open(source: Source, path: Path | None) -> _OpenFile:
    statements = StatementParser(source).statements()
    if path is None:
        return _OpenFile(source, Path(), None, statements)
    return _OpenFile(source, path.parent, os.path.realpath(path), statements)


def _check_no_cycle(open_files: list[_OpenFile], included: _OpenFile, file: Name) -> None:
    for index, each in enumerate(open_files):
        if each.real_path == included.real_path:
            cycle = " -> ".join(member.source.name for member in (*open_files[index:], included))
            raise file.place.error(f"a file includes itself: {cycle}", f"start {each.source.name} with `.once`.")
