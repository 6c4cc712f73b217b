"""Text for people to read."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Names come from files, so control characters in them must not reach a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return printable("".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells))
