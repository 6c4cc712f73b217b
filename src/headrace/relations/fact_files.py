"""Relations in files, as Soufflé reads and writes them: a row a line, a tab between cells, and no quoting."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from headrace.errors import InputError
from headrace.relations.columns import Column, Symbols, Tuples
from headrace.relations.fact_text.formatting import RowText
from headrace.relations.fact_text.reader import FactReader
from headrace.relations.rules import Declaration, RuleProgram, Transfer, Type

_PART_OF_A_NUMBER = re.compile(r"-|-?[0-9].*")
_NOT_IN_A_CELL = {"\n": "a newline", "\r": "a carriage return", "\0": "a zero byte"}


def read_facts(program: RuleProgram, folder: Path) -> dict[str, Tuples]:
    """The rows of each input, from all of its files. Symbols get their codes in the order of first appearance."""
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Name the folder that holds the .facts files.")
    reader = FactReader()
    parts: dict[str, list[Tuples]] = {}
    for transfer in program.inputs:
        path, name = folder / transfer.file, transfer.relation
        try:
            parts.setdefault(name, []).append(reader.read(path, transfer, program.declarations[name]))
        except OSError as error:
            raise InputError(
                f"{path}: the rows of `{name}` cannot be read: {error.strerror}. Put them in that file, which may be "
                f'empty, or name another: `.input {name}(filename="...")`.'
            ) from None
    return {name: _joined(each) for name, each in parts.items()}


def _joined(parts: list[Tuples]) -> Tuples:
    if len(parts) == 1:
        return parts[0]
    columns = zip(*(part.columns for part in parts), strict=True)
    return Tuples(sum(part.count for part in parts), list(map(_joined_column, columns)))


def _joined_column(parts: Sequence[Column]) -> Column:
    values = np.concatenate([part.codes if isinstance(part, Symbols) else part for part in parts])
    return Symbols(values.astype(np.uint32), parts[0].texts) if isinstance(parts[0], Symbols) else values


class FactFile:
    """The content of an output's file, as blocks of bytes. A block is valid until the next is asked for.

    The format has no escapes. So a symbol that would not be read back as it is raises `InputError` here, before
    anything is written.
    """

    def __init__(self, transfer: Transfer, declaration: Declaration, tuples: Tuples) -> None:
        self.header = f"{transfer.delimiter.join(declaration.columns)}\n".encode() * transfer.has_headers
        self.rows: Iterable[bytes | memoryview] = [b"()\n" * tuples.count]
        has_numbers = any(kind is not Type.SYMBOL for kind in declaration.types)
        if has_numbers and _PART_OF_A_NUMBER.fullmatch(transfer.delimiter):
            raise InputError(
                f"The delimiter {transfer.delimiter!r} of `.output {transfer.relation}` could be read as a part of a "
                "number. Choose another."
            )
        if tuples.columns:
            self.rows = RowText(tuples, transfer.delimiter, "\n", partial(_checked, transfer))

    def blocks(self) -> Iterator[bytes | memoryview]:
        yield self.header
        yield from self.rows


def _checked(transfer: Transfer, symbols: list[str]) -> list[str]:
    delimiter = transfer.delimiter
    # A symbol that ends in `:` would make a delimiter `::` start too early.
    followed = delimiter[:-1] + "\n"
    joined = followed.join([*symbols, ""])
    if joined.count("\n") == len(symbols) and not any(each in joined for each in (delimiter, "\r", "\0")):
        return symbols
    causes = {delimiter: "the delimiter", **_NOT_IN_A_CELL}
    symbol, cause = next(
        (symbol, cause) for symbol in symbols for part, cause in causes.items() if part in symbol + delimiter[:-1]
    )
    raise InputError(
        f"`{transfer.relation}` cannot be written as {transfer.file}: the symbol {symbol[:80]!r} holds {cause}, and "
        "the format has no escapes. Leave such rows out with `!contains`, or use --format json with no --output-dir."
    )
