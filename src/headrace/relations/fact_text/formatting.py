"""Turns columns into lines of text, a block of rows at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from headrace import lang as hr
from headrace.ops.arrays import Integers, Words, mask_of, starts_of
from headrace.ops.text import Text, word_before
from headrace.relations.columns import Column, Symbols, Tuples
from headrace.relations.fact_text.scanning import LOW_BITS, MINUS, NUMBER, SYMBOL, UNSIGNED, ZERO

ZEROS = LOW_BITS * ZERO
_LONGEST_INTEGER = len("-2147483648")
_BLOCK_BYTES = 1 << 20


@hr.struct
class Pieces:
    """Piece `p` is the text from `starts[p]` to `starts[p + 1]`. Piece `c` is what follows a cell of column `c`."""

    text: Text
    starts: hr.In[hr.u32]


@hr.func
def append(out: hr.Out[hr.u64], end: hr.u32, word: hr.u64, length: hr.u32) -> hr.u32:
    """Adds the low bytes of a word whose others are zero, and gives the new end. Zeros follow that in its word."""
    shift = end % 8 * 8
    out[end // 8] |= word << shift
    # Two shifts, because one by 64 would shift by nothing.
    out[end // 8 + 1] = word >> 1 >> (63 - shift)
    return end + length


@hr.func
def append_piece(out: hr.Out[hr.u64], end: hr.u32, pieces: Pieces, piece: hr.u32) -> hr.u32:
    stop = pieces.starts[piece + 1]
    for position in range(pieces.starts[piece], stop, 8):
        end = append(out, end, word_before(pieces.text, position, stop), min(stop - position, 8))
    return end


@hr.func
def eight_digits(value: hr.u32) -> hr.u64:
    """The digits of a value under 10**8, one a byte, the first of them lowest."""
    fours = hr.u64(value // 10000) | hr.u64(value % 10000) << 32
    # A product and a shift divide all lanes of the word at once: by 100, and then by 10.
    hundreds = fours * 5243 >> 19 & 0x0000007F0000007F
    twos = hundreds | (fours - hundreds * 100) << 16
    tens = twos * 103 >> 10 & 0x000F000F000F000F
    return tens | (twos - tens * 10) << 8


@hr.func
def append_short(out: hr.Out[hr.u64], end: hr.u32, value: hr.u32) -> hr.u32:
    digits = eight_digits(value)
    zeros = min(hr.trailing_zeros(digits) // 8, 7)
    return append(out, end, (digits | ZEROS) >> zeros * 8, 8 - zeros)


@hr.func
def append_unsigned(out: hr.Out[hr.u64], end: hr.u32, value: hr.u32) -> hr.u32:
    if value < 100_000_000:
        return append_short(out, end, value)
    end = append_short(out, end, value // 100_000_000)
    return append(out, end, eight_digits(value % 100_000_000) | ZEROS, 8)


@hr.kernel
def format_rows(
    cells: hr.In[hr.u32], kinds: hr.In[hr.u32], pieces: Pieces, out: hr.Out[hr.u64], length: hr.Out[hr.u32]
) -> None:
    """One invocation writes all rows. Each column has an equal part of `cells`, in which a symbol is its piece."""
    rows, end = len(cells) // len(kinds), 0
    out[0] = 0
    for row in range(rows):
        for column in range(len(kinds)):
            cell = cells[column * rows + row]
            if kinds[column] == SYMBOL:
                end = append_piece(out, end, pieces, cell)
            else:
                if kinds[column] == NUMBER and hr.i32(cell) < 0:
                    end = append(out, end, MINUS, 1)
                    cell = 0 - cell
                end = append_unsigned(out, end, cell)
            end = append_piece(out, end, pieces, column)
    length[0] = end


@dataclass(frozen=True)
class _Source:
    kind: int
    values: Integers
    pieces: Words | None = None
    """Of each code, if the values are codes of symbols."""


class RowText:
    """The rows of a relation with columns, as blocks of UTF-8. A block is valid until the next is asked for.

    `spell` turns the distinct symbols of a column into what is written for them. It is called here and now, so
    an error that it raises comes before any text.
    """

    def __init__(self, tuples: Tuples, between: str, after: str, spell: Callable[[list[str]], Iterable[str]]) -> None:
        self._count = tuples.count
        self._pieces = [between.encode()] * (len(tuples.columns) - 1) + [after.encode()]
        self._most_row_bytes = sum(map(len, self._pieces))
        self._sources = [self._source(column, spell) for column in tuples.columns]

    def _source(self, column: Column, spell: Callable[[list[str]], Iterable[str]]) -> _Source:
        if not isinstance(column, Symbols):
            self._most_row_bytes += _LONGEST_INTEGER
            return _Source(NUMBER if column.dtype.kind == "i" and column.min(initial=0) < 0 else UNSIGNED, column)
        codes = np.flatnonzero(mask_of(column.codes, len(column.texts)))
        texts = spell(list(map(column.texts.__getitem__, codes.tolist())))
        spelled = [text.encode(errors="backslashreplace") for text in texts]
        pieces = np.empty(len(column.texts), np.uint32)
        pieces[codes] = np.arange(len(self._pieces), len(self._pieces) + len(codes))
        self._pieces += spelled
        self._most_row_bytes += max(map(len, spelled), default=0)
        return _Source(SYMBOL, column.codes, pieces)

    def __iter__(self) -> Iterator[memoryview]:
        starts = starts_of(list(map(len, self._pieces)), "bytes of symbols")
        # The kernel loads whole words past the end of a piece, and stores one past the end of the text.
        words = np.frombuffer(b"".join([*self._pieces, bytes(16)]), np.uint64, int(starts[-1]) // 8 + 2)
        pieces = Pieces(Text(bytes=words.view(np.uint8), words=words), starts)
        block_rows = max(_BLOCK_BYTES // self._most_row_bytes, 1)
        out, length = np.empty(block_rows * self._most_row_bytes // 8 + 2, np.uint64), np.zeros(1, np.uint32)
        kinds = np.array([source.kind for source in self._sources], np.uint32)
        for first in range(0, self._count, block_rows):
            cells = np.empty((len(kinds), min(block_rows, self._count - first)), np.uint32)
            for part, source in zip(cells, self._sources, strict=True):
                values = source.values[first : first + block_rows]
                part[:] = values if source.pieces is None else source.pieces.take(values)
            format_rows.launch(cells, kinds, pieces, out, length, threads=1, device="cpu")
            yield out.view(np.uint8)[: length[0]].data
