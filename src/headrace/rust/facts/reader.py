"""The files of a facts folder, and reading them into reusable buffers. System calls set the pace."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from headrace.errors import InputError, LimitError

POINT, ORIGIN, LOAN, VARIABLE, PATH, UNNUMBERED = range(6)
"""An `UNNUMBERED` cell names no atom that a rule needs. It loads as 1 if it is `Start(bb0[0])`, else as 0."""

KIND_NAMES = ("point", "origin", "loan", "variable", "path")

RELATIONS = {
    "cfg_edge": (POINT, POINT),
    "subset_base": (ORIGIN, ORIGIN, UNNUMBERED),
    "loan_issued_at": (ORIGIN, LOAN, POINT),
    "loan_killed_at": (LOAN, POINT),
    "loan_invalidated_at": (POINT, LOAN),
    "universal_region": (ORIGIN,),
    "placeholder": (UNNUMBERED, UNNUMBERED),
    "known_placeholder_subset": (ORIGIN, ORIGIN),
    "var_used_at": (VARIABLE, POINT),
    "var_defined_at": (VARIABLE, POINT),
    "var_dropped_at": (VARIABLE, POINT),
    "use_of_var_derefs_origin": (VARIABLE, ORIGIN),
    "drop_of_var_derefs_origin": (VARIABLE, ORIGIN),
    "child_path": (PATH, PATH),
    "path_is_var": (PATH, VARIABLE),
    "path_assigned_at_base": (PATH, POINT),
    "path_moved_at_base": (PATH, POINT),
    "path_accessed_at_base": (PATH, POINT),
}
"""The kind of atom in each column of each file, in the order of reading.

Files are numbered across bodies: `body * RELATION_COUNT + relation`.
"""

RELATION_COUNT = len(RELATIONS)
CFG_EDGE = list(RELATIONS).index("cfg_edge")
SUBSET_BASE = list(RELATIONS).index("subset_base")
FILE_NAMES = [f"{relation}.facts" for relation in RELATIONS]


_NEWLINE = ord("\n")
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
"""Opening a FIFO would otherwise wait for a writer, and Windows would translate line ends."""
_ENCODED_NAMES = [name.encode() for name in FILE_NAMES]

DUMP_ADVICE = "Dump the facts again, with `-Znll-facts -Znll-facts-dir=NEW_FOLDER`."


@dataclass
class Chunk:
    """Whole rows from consecutive files."""

    text: bytearray
    first_file: int
    first_offset: int
    """How much of the first file was in earlier chunks."""
    ends: list[int] = field(default_factory=list)
    """Where each file stops in `text`."""


class FolderReader:
    """Finds the bodies in `folder`, which is one body or holds many. The lists are complete after `chunks`."""

    def __init__(self, folder: Path, *, only: list[str] | None = None) -> None:
        self.body_names: list[str] = []
        self.missing_files: list[Path] = []
        self.stray_folders: list[Path] = []
        if only is not None:
            self._root, self.candidates = folder, only
            return
        with os.scandir(folder) as entries:
            is_folder = {entry.name: entry.is_dir() for entry in entries}
        if is_folder.keys().isdisjoint(FILE_NAMES):
            self._root = folder
            self.candidates = sorted(name for name in is_folder if is_folder[name] and not name.startswith("."))
        else:
            _refuse_deeper_bodies(folder)
            body = folder.resolve()
            self._root = body.parent
            self.candidates = [body.name]

    def path(self, file: int) -> Path:
        body, relation = divmod(file, RELATION_COUNT)
        return self._root / self.body_names[body] / FILE_NAMES[relation]

    def chunks(self, next_buffer: Callable[[], bytearray]) -> Generator[Chunk, None, None]:
        chunk = Chunk(next_buffer(), 0, 0)
        view = memoryview(chunk.text)
        used = 0
        for name in self.candidates:
            with _open_folder(os.path.join(self._root, name)) as (folder, prefix):
                self.body_names.append(name)
                for file, file_name in enumerate(_ENCODED_NAMES, (len(self.body_names) - 1) * RELATION_COUNT):
                    try:
                        descriptor = os.open(prefix + file_name, _OPEN_FLAGS, dir_fd=folder)
                    except FileNotFoundError:
                        if file % RELATION_COUNT == CFG_EDGE:
                            self._pass_over(self._root / self.body_names.pop())
                            break
                        self.missing_files.append(self.path(file))
                        chunk.ends.append(used)
                        continue
                    except OSError as error:
                        raise unreadable(self.path(file), error) from error
                    try:
                        # A regular file gives less than was asked for only at its end, which saves a call.
                        while (used := used + _read_into(descriptor, view[used:])) == len(view):
                            offset = self._stop_at_last_row(chunk, file, descriptor)
                            yield chunk
                            chunk = Chunk(next_buffer(), file, offset)
                            view = memoryview(chunk.text)
                            used = 0
                    except OSError as error:
                        raise unreadable(self.path(file), error) from error
                    finally:
                        os.close(descriptor)
                    view[used] = _NEWLINE
                    used += 1
                    chunk.ends.append(used)
        yield chunk

    def _stop_at_last_row(self, chunk: Chunk, file: int, descriptor: int) -> int:
        """End a full chunk after its last whole row, and go back in the file to the row that follows."""
        end = chunk.text.rfind(_NEWLINE) + 1
        if end == 0:
            raise LimitError(f"{self.path(file)}: a row is longer than {len(chunk.text):,} bytes. {DUMP_ADVICE}")
        chunk.ends.append(end)
        return os.lseek(descriptor, end - len(chunk.text), os.SEEK_CUR)

    def _pass_over(self, folder: Path) -> None:
        """A folder without `cfg_edge` is a damaged body, unless it plainly holds something other than facts."""
        names = set(os.listdir(folder))
        if not names or not names.isdisjoint(FILE_NAMES):
            raise InputError(f"{folder / FILE_NAMES[CFG_EDGE]} is missing, and no body is without it. {DUMP_ADVICE}")
        _refuse_deeper_bodies(folder)
        self.stray_folders.append(folder)


def _refuse_deeper_bodies(folder: Path) -> None:
    for edges in folder.glob(f"*/**/{FILE_NAMES[CFG_EDGE]}"):
        raise InputError(f"{edges.parent} is a body, but too deep to be read here. Check it apart, or move it up.")


def unreadable(path: Path | str, error: OSError) -> InputError:
    return InputError(f"{path}: cannot be read: {error.strerror}")


def _read_into(descriptor: int, room: memoryview) -> int:
    if hasattr(os, "readv"):
        return os.readv(descriptor, (room,))
    part = os.read(descriptor, len(room))
    room[: len(part)] = part
    return len(part)


@contextmanager
def _open_folder(path: str) -> Iterator[tuple[int | None, bytes]]:
    """The `dir_fd` and the prefix with which to open its files. A descriptor spares each a walk along the path."""
    if os.open not in os.supports_dir_fd:
        yield None, os.fsencode(path + os.sep)
        return
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor, b""
    finally:
        os.close(descriptor)
