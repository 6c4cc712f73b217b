"""Where the folders that a compilation database names are now, after a copy or outside the container that made it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

Moves = Mapping[Path, Path]
"""From the old place of a folder to the new one."""

_MOST_SAMPLES = 64


def moved(path: Path, moves: Moves) -> Path:
    if not moves:
        return path
    plain = Path(os.path.normpath(path))
    old = next((each for each in (plain, *plain.parents) if each in moves), None)
    return path if old is None else moves[old] / plain.relative_to(old)


def find_moves(database: Path, directories: Sequence[Path], files: Sequence[Path]) -> Moves:
    """A database that names nothing in its own folder has moved, if most of its files lie around it by other names."""
    folders = {Path(os.path.normpath(each)) for each in directories}
    samples = sorted({Path(os.path.normpath(each)) for each in files})
    named = {os.path.realpath(each) for each in folders | {each.parent for each in samples}}
    if any(Path(each).is_relative_to(database.parent) for each in named):
        return {}
    samples = samples[:: len(samples) // _MOST_SAMPLES + 1]

    def hits(move: tuple[Path, Path]) -> int:
        old, new = move
        return sum(each.is_relative_to(old) and os.path.isfile(new / each.relative_to(old)) for each in samples)

    move = max(_candidates(database, folders, samples), key=hits, default=None)
    if move is None or 2 * hits(move) < len(samples) or os.path.realpath(move[0]) == str(move[1]):
        return {}
    old, new = move
    # The system's headers have not moved with the folders at the top of a container.
    tops = {each.parts[1] for each in (*folders, *samples) if each.parent != each} if old == old.parent else {""}
    return {old / each: new / each for each in sorted(tops)}


def _candidates(database: Path, folders: set[Path], files: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """The nearest first. A folder further up counts only if the database had the same place in the old tree."""
    olds = sorted({parent for each in files for parent in each.parents})
    built_in = {parent for each in folders for parent in (each, *each.parents)}
    for new in database.parents:
        place = database.relative_to(new)
        for old in olds:
            if new == database.parent or (old / place).parent in built_in or os.path.isfile(old / place):
                yield old, new
