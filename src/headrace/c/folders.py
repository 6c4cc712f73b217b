"""Guesses how a folder with no compilation database is built: its units, and where their headers are."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path

from headrace.c.sources import FOREIGN_SUFFIXES, SOURCE_SUFFIXES, Failure, Source, shown
from headrace.files import shared_depth

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*(["<])([^">\r\n\0]+)[">]')
_MAIN = re.compile(rb"^[\w \t]*\bmain\s*\(", re.MULTILINE)
_MADE_SUFFIXES = (".i", ".ii", ".ll", ".bc")
_STANDARD_HEADER = re.compile(
    r"(assert|ctype|dirent|dlfcn|errno|fcntl|float|getopt|inttypes|limits|locale|math|pthread|setjmp|signal"
    r"|std(align|arg|atomic|bool|def|int|io|lib)|strings?|time|unistd|wchar|sys/\w+)\.h"
)
"""Trees carry stand-ins for these, for the platforms that lack them."""


class Folder:
    def __init__(self, root: Path, given_folders: Sequence[str]) -> None:
        """`given_folders` are those on the user's own search path, which outranks our guesses."""
        self._root = root
        self._given = [Path(folder) for folder in given_folders]
        self._unreadable: list[OSError] = []
        self._files = sorted(self._walk())
        self._named: dict[str, list[Path]] = defaultdict(list)
        for path in self._files:
            self._named[path.name].append(path)
        # Autoconf's makefiles say so once `configure` has written the header.
        is_configured = root / "config.status" in self._named["config.status"] and self._named["config.h"]
        self._definitions = ("-DHAVE_CONFIG_H",) if is_configured else ()
        self._directives: dict[Path, list[tuple[str, bool, Path | None]]] = {}

    def units(self) -> Iterator[Source | Failure | Path]:
        """A bare path is a unit in another language."""
        for error in self._unreadable:
            path = Path(error.filename)
            cure = "Check its permissions, or leave it out with --exclude."
            yield Failure(path, f"Cannot list {shown(path)}: {error.strerror}. {cure}")
        yield from self._ending(*FOREIGN_SUFFIXES, ".rs")
        # Beside source files, the other kinds are what a build made of them.
        for path in self._ending(*SOURCE_SUFFIXES):
            yield Source(path, path.parent, (*self._definitions, *self._search_flags(path)), is_guess=True)
        if not self._ending(*SOURCE_SUFFIXES):
            one_each = {path.with_suffix(""): path for kind in _MADE_SUFFIXES for path in self._ending(kind)}
            yield from (Source(path, path.parent) for path in one_each.values())

    def _walk(self) -> Iterator[Path]:
        """Links to folders come last, so that each folder is read once, and by its own name if it has one here."""
        tops, seen = [self._root], {str(each) for each in self._root.parents}
        # The list grows as the loop runs.
        for top in tops:
            for parent, folders, names in os.walk(top, onerror=self._unreadable.append):
                if (real := os.path.realpath(parent)) in seen:
                    folders.clear()
                    continue
                seen.add(real)
                folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "CMakeFiles")
                tops += filter(os.path.islink, (Path(parent, name) for name in folders))
                yield from (Path(parent, name) for name in names if not name.startswith("."))

    def _ending(self, *suffixes: str) -> list[Path]:
        return [path for path in self._files if path.name.endswith(suffixes)]

    def _search_flags(self, unit: Path) -> tuple[str, ...]:
        """A quoted name finds the project's header before an installed copy, and a bracketed one the system's."""
        quoted, any_kind = {self._root}, {self._root}
        pending, seen = [unit], {unit}
        while pending:
            for name, is_quoted, header in self._includes(pending.pop()):
                if header is None and (holders := self._holders(name)):
                    holder = min(holders, key=lambda folder: _distance(unit, folder))
                    header = Path(os.path.normpath(holder / name))
                    any_kind.add(holder)
                    if is_quoted and not _STANDARD_HEADER.fullmatch(name):
                        quoted.add(holder)
                if header is not None and header not in seen:
                    seen.add(header)
                    pending.append(header)
        nearest_first = sorted(any_kind, key=lambda folder: _distance(unit, folder))
        return (
            *(f"-iquote{folder}" for folder in self._given),
            *(f"-iquote{folder}" for folder in nearest_first if folder in quoted),
            *(f"-idirafter{folder}" for folder in nearest_first),
        )

    def _includes(self, file: Path) -> list[tuple[str, bool, Path | None]]:
        """Each name that the file includes, whether it is quoted, and the header if that is found without our help."""
        if file not in self._directives:
            self._directives[file] = []
            for bracket, spelling in _INCLUDE.findall(_text(file)):
                name, is_quoted = os.fsdecode(spelling), bracket == b'"'
                places = (folder / name for folder in ([file.parent] if is_quoted else []) + self._given)
                header = next((Path(os.path.realpath(place)) for place in places if os.path.isfile(place)), None)
                self._directives[file].append((name, is_quoted, header))
        return self._directives[file]

    def _holders(self, name: str) -> list[Path]:
        """The folders of the tree in which `name` can be found."""
        parts = Path(name).parts
        namesakes = self._named.get(os.path.basename(name), [])
        holders = [path.parents[len(parts) - 1] for path in namesakes if path.parts[1:][-len(parts) :] == parts]
        # The parent of the tree is on no search path of its own, but `<project/x.h>` asks for it.
        return [holder for holder in holders if holder.is_relative_to(self._root.parent)]


def parts_of_others(guesses: Iterable[Path], reads: Mapping[Path, Set[Path]], failed: Set[Path]) -> set[Path]:
    """The guessed units that are only there to be included. `reads` has the source files that each compile read.

    A library file that some test programs include is still a unit, if another program may need to link it.
    """
    guess_at = {Path(os.path.realpath(guess)): guess for guess in guesses}
    includers: dict[Path, set[Path]] = defaultdict(set)
    for unit, files in reads.items():
        for file in files:
            if guess_at.get(file, unit) != unit:
                includers[guess_at[file]].add(unit)
    included = set(includers)
    parts = _unused_alternatives(guess_at, reads, failed) - included
    if not included:
        return parts
    mains = set(filter(_has_main, set().union(*reads.values())))
    programs = {unit for unit, files in reads.items() if not mains.isdisjoint(files)}
    programs -= included & failed
    for guess in included:
        # Two files that include each other have no outermost includer, and both stay.
        outermost = includers[guess] - included
        is_linked = guess not in failed and outermost <= programs and programs - includers[guess]
        if outermost and not is_linked:
            parts.add(guess)
    return parts


def likely_programs(sources: Sequence[Source]) -> list[Source]:
    """Those that seem to have a `main`, and that no other names in an `#include`."""
    programs = [source for source in sources if _has_main(source.path)]
    if len(programs) < 2:
        return programs
    names = {os.fsdecode(name) for source in sources for _, name in _INCLUDE.findall(_text(source.path))}
    included = set(map(os.path.basename, names))
    return [source for source in programs if source.path.name not in included]


def _unused_alternatives(
    guess_at: Mapping[Path, Path], reads: Mapping[Path, Set[Path]], failed: Set[Path]
) -> set[Path]:
    """Files that do not compile alone, and that a sound unit includes under an `#if` that is false here."""
    if not failed:
        return set()
    named = {
        Path(os.path.realpath(file.parent / os.fsdecode(spelling)))
        for file in set().union(*(files for unit, files in reads.items() if unit not in failed))
        for _, spelling in _INCLUDE.findall(_text(file))
        if os.fsdecode(spelling).endswith(SOURCE_SUFFIXES)
    }
    return {guess_at[file] for file in named if guess_at.get(file) in failed}


def _has_main(file: Path) -> bool:
    text = _text(file)
    return b"main" in text and _MAIN.search(text) is not None


def _text(file: Path) -> bytes:
    try:
        return file.read_bytes() if file.is_file() else b""
    except OSError:
        # The compiler reports this, if the file is really needed.
        return b""


def _distance(unit: Path, folder: Path) -> tuple[int, int, Path]:
    """Orders folders by the steps up from the unit, and then by the steps down."""
    return -shared_depth(unit, folder), len(folder.parts), folder
