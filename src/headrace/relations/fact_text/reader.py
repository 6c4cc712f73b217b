"""Reads delimited text a chunk at a time, so that only the columns and the distinct symbols stay in memory."""

import codecs
import re
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headrace.errors import InputError, LimitError
from headrace.ops.arrays import Words
from headrace.ops.text import Text
from headrace.relations.columns import Column, Symbols, Tuples
from headrace.relations.fact_text import scanning
from headrace.relations.fact_text.symbols import SymbolTable
from headrace.relations.rules import Declaration, Transfer, Type

MOST_LINE_BYTES = 2 << 20
_CHUNK_BYTES = 1 << 19
_PADDING = 32
"""For a last newline, and since the kernel loads whole words past the end of the text."""
_MOST_SHOWN = 80
_KINDS = {Type.NUMBER: scanning.NUMBER, Type.UNSIGNED: scanning.UNSIGNED, Type.SYMBOL: scanning.SYMBOL}
_RANGES = {Type.NUMBER: "-2147483648 to 2147483647", Type.UNSIGNED: "0 to 4294967295"}
_INTEGER = re.compile(r" *[-+]?([0-9]+|0x[0-9a-fA-F]+|0b[01]+) *")
_STRAY_RETURN = "the line holds a carriage return. End lines with LF or CRLF."
_NOT_UTF8 = "the line is not text in UTF-8. Save the file as UTF-8."


class FactReader:
    """The columns of all files that it reads share one list of texts."""

    def __init__(self) -> None:
        self._symbols = SymbolTable()
        words = np.zeros((_CHUNK_BYTES + MOST_LINE_BYTES + _PADDING) // 8 + 1, np.uint64)
        self._bytes = words.view(np.uint8)
        self._text = Text(bytes=self._bytes, words=words)
        # Each cell ends with a separator, so a chunk has no more cells than bytes.
        self._cells = np.empty(len(self._bytes), np.uint32)

    def read(self, path: Path, transfer: Transfer, declaration: Declaration) -> Tuples:
        with path.open("rb") as file:
            if file.peek().startswith(codecs.BOM_UTF8):
                file.read(len(codecs.BOM_UTF8))
            # Where lines end with a carriage return alone, the whole file would pass for the header.
            if transfer.has_headers and b"\r" in _rest_of_line(file, path).rstrip():
                raise InputError(f"{path}:1: {_STRAY_RETURN}")
            if not declaration.types:
                return _read_nullary(file, path, transfer)
            columns = self._scan(file, path, transfer, declaration)
        return Tuples(len(columns[0]) // 4, list(map(self._column, columns, declaration.types)))

    def _scan(self, file: BufferedReader, path: Path, transfer: Transfer, declaration: Declaration) -> list[bytearray]:
        kinds = np.array([_KINDS[each] for each in declaration.types], np.uint32)
        layout = scanning.Layout(kinds, *scanning.separator_word(transfer.delimiter))
        may_be_plain = layout.delimiter_length == 1 and Type.SYMBOL not in declaration.types
        cells = self._cells[: len(self._cells) // len(kinds) * len(kinds)].reshape(len(kinds), -1)
        tally = np.zeros(1, scanning.Tally)
        # A `bytearray` grows in place, where joining arrays would need the memory twice.
        columns = [bytearray() for _ in kinds]
        line, rows, kept_rows = 1 + transfer.has_headers, 0, 0
        for end in self._chunks(file, path):
            if not (may_be_plain and self._scan_plain(end, layout, cells, tally)):
                symbols = self._symbols.with_room_for(end)
                scanning.scan_rows.launch(self._text, end, layout, symbols, cells, tally, threads=1, device="cpu")
            new_rows, new_lines, last_row_with_text, stopped_at, stopped_column = tally.item()
            try:
                self._symbols.decode_new_symbols()
            except UnicodeDecodeError:
                line += _lines_of_utf8(self._bytes[:end].tobytes())
                raise InputError(f"{path}:{line}: {_NOT_UTF8}") from None
            line += new_lines
            if stopped_at < end:
                damaged = self._bytes[stopped_at:end].tobytes().partition(b"\n")[0]
                raise InputError(f"{path}:{line}: {_fault(damaged, stopped_column, transfer, declaration)}")
            for column, words in zip(columns, cells, strict=True):
                column.extend(words[:new_rows].data)
            if last_row_with_text:
                kept_rows = rows + last_row_with_text
            rows += new_rows
        # In a lone column of symbols an empty line is the empty symbol, but not at the end, where editors leave one.
        del columns[0][kept_rows * cells.itemsize :]
        return columns

    def _scan_plain(self, end: int, layout: scanning.Layout, cells: Words, tally: NDArray[np.void]) -> bool:
        """Whether the fast kernel could scan the whole chunk."""
        arity, delimiter = len(cells), layout.delimiter
        scanning.scan_plain_rows.launch(self._text, end, arity, delimiter, cells, tally, threads=1, device="cpu")
        return bool(tally["stopped_at"][0] == end)

    def _chunks(self, file: BufferedReader, path: Path) -> Iterator[int]:
        """Puts whole lines at the start of the buffer, and gives their length."""
        buffer = self._bytes.data
        while size := file.readinto(buffer[:_CHUNK_BYTES]):
            rest = _rest_of_line(file, path)
            end = size + len(rest)
            buffer[size:end] = rest
            if buffer[end - 1] != scanning.NEWLINE:
                buffer[end] = scanning.NEWLINE
                end += 1
            yield end

    def _column(self, words: bytearray, kind: Type) -> Column:
        if kind is Type.SYMBOL:
            return Symbols(np.frombuffer(words, np.uint32), self._symbols.texts)
        return np.frombuffer(words, np.int32) if kind is Type.NUMBER else np.frombuffer(words, np.uint32)


def _rest_of_line(file: BufferedReader, path: Path) -> bytes:
    rest = file.readline(MOST_LINE_BYTES + 1)
    if len(rest) > MOST_LINE_BYTES:
        raise LimitError(
            f"{path}: a line is past the limit of {MOST_LINE_BYTES >> 20} MiB. End each row with LF or CRLF."
        )
    return rest


def _read_nullary(file: BufferedReader, path: Path, transfer: Transfer) -> Tuples:
    holds = False
    for number, line in enumerate(iter(lambda: _rest_of_line(file, path), b""), 1 + transfer.has_headers):
        if line.strip() not in (b"", b"()"):
            raise InputError(
                f"{path}:{number}: `{transfer.relation}` has no columns. "
                "Write `()` if it holds, or else leave the file empty."
            )
        holds = holds or bool(line.strip())
    return Tuples(int(holds), [])


def _lines_of_utf8(chunk: bytes) -> int:
    """How many lines come before the first byte that is not UTF-8."""
    try:
        chunk.decode()
    except UnicodeDecodeError as error:
        chunk = chunk[: error.start]
    return chunk.count(b"\n")


def _fault(damaged: bytes, column: int, transfer: Transfer, declaration: Declaration) -> str:
    """The cause and the cure, for a line on which the kernel stopped at that column."""
    try:
        line = damaged.decode().removesuffix("\r")
    except UnicodeDecodeError:
        return _NOT_UTF8
    if "\0" in line:
        return "the line holds a zero byte, as UTF-16 and binary files do. Save the file as text in UTF-8."
    if "\r" in line:
        return _STRAY_RETURN
    name, cells = declaration.name, line.split(transfer.delimiter)
    if len(cells) != len(declaration.types):
        delimiter = "a tab" if transfer.delimiter == "\t" else repr(transfer.delimiter)
        return (
            f"{_shown(line)} has {len(cells)} column{'s' * (len(cells) != 1)}, and "
            f"`{name}({', '.join(declaration.columns)})` has {len(declaration.types)}. "
            f'Put {delimiter} between columns and nowhere else, or name the delimiter: `.input {name}(delimiter=",")`.'
        )
    cell, kind = cells[column], declaration.types[column]
    where = f"{_shown(cell)} in column `{declaration.columns[column]}` of `{name}`"
    if _INTEGER.fullmatch(cell):
        return f"{where} is outside the range of `{kind}`, {_RANGES[kind]}. Change it, or declare the column `symbol`."
    if cell.strip().lower() == declaration.columns[column].lower():
        return f"{where} is no integer. If the first line names the columns, write `.input {name}(headers=true)`."
    return f"{where} is no integer. Write it in digits alone, as in 1200, or declare the column `symbol`."


def _shown(text: str) -> str:
    return repr(text[:_MOST_SHOWN]) + "..." * (len(text) > _MOST_SHOWN)
