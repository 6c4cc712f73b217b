"""Text for people to read."""

from collections.abc import Sequence

from headrace.escaping import printable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def place(file: str | None, *numbers: int | None) -> str:
    return ":".join([file, *(str(number) for number in numbers if number)]) if file else ""


def on_one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", "\\n")


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return printable("".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells))
