"""Reads the archives that `ar` writes, in the forms of GNU, BSD and Windows, thin ones too."""

import os
import re
from collections.abc import Iterator

from headrace.errors import InputError

_THIN_MAGIC = b"!<thin>\n"
ARCHIVE_MAGICS = (b"!<arch>\n", _THIN_MAGIC)
_HEADER = re.compile(rb"(.{16}).{32}(?=[\d ]{10}`\n)(\d+) *`\n", re.DOTALL)
_LONG_NAME = re.compile(rb"[^\n\0]*")
_INDEXES = (b"/", b"/SYM64/", b"/<ECSYMBOLS>/")


def members(archive: bytes) -> Iterator[tuple[str, bytes | None]]:
    """Each name with its content. A thin archive holds none: its names are paths from its folder."""
    position, long_names, is_thin = len(_THIN_MAGIC), b"", archive.startswith(_THIN_MAGIC)
    while position < len(archive):
        if not (header := _HEADER.match(archive, position)):
            raise InputError(f"it is damaged near byte {position:,}")
        name = header[1].rstrip()
        is_held = not is_thin or name in (b"//", *_INDEXES)
        end = header.end() + int(header[2]) * is_held
        if end > len(archive):
            raise InputError("it is cut short")
        content, position = archive[header.end() : end], end + end % 2
        if name == b"//":
            long_names = content
            continue
        if name.startswith(b"#1/") and name[3:].isdigit():
            name, content = content[: int(name[3:])].partition(b"\0")[0], content[int(name[3:]) :]
        elif name.startswith(b"/") and name[1:].isdigit() and (found := _LONG_NAME.match(long_names, int(name[1:]))):
            name = found[0]
        if name not in _INDEXES and not name.startswith(b"__.SYMDEF"):
            yield os.fsdecode(name.removesuffix(b"/").replace(b"\0", b"")), content if is_held else None
