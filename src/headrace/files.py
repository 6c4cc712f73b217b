"""The files that users name: matching their paths, and reading them within the limits that docs/limits.md states."""

import os
from itertools import takewhile
from pathlib import Path, PurePath

from headrace.errors import LimitError

_PART_BYTES = 1 << 20


def ends_with(path: str | PurePath, suffix: str | PurePath) -> bool:
    """By whole parts, so `main.c` is no suffix of `domain.c`."""
    parts = PurePath(suffix).parts
    return PurePath(path).parts[-len(parts) :] == parts


def read_at_most(path: Path, most_bytes: int, cure: str) -> bytes:
    """A pipe or a device has no size to ask for, so it is refused once it has given too much."""
    with path.open("rb") as file:
        size, total = os.fstat(file.fileno()).st_size, 0
        parts: list[bytes] = []
        while max(size, total) <= most_bytes:
            if not (part := file.read(max(size - total, _PART_BYTES))):
                return b"".join(parts)
            parts.append(part)
            total += len(part)
    raise LimitError(f"{path} is past the limit of {most_bytes >> 20:,} MiB. {cure}")


def shared_depth(first: Path, second: Path) -> int:
    """How many names two paths have in common before they part."""
    pairs = zip(first.parts, second.parts, strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
