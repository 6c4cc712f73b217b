"""Turns columns into lines of text, a block of rows at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from headrace import lang as hr
from headrace.ops.arrays import Integers, Words, mask_of, starts_of
from headrace.ops.text import Text, word_before
from headrace.relations.columns import Column, Symbols, Tuples
from headrace.relations.fact_text.scanning import MINUS, NEWLINE, NUMBER, SYMBOL, UNSIGNED, ZEROS, separator_word

Spell = Callable[[list[str]], Iterable[str]]

_LONGEST_INTEGER = len("-2147483648")
_BLOCK_BYTES = 1 << 19
_BLOCKS_PER_LAUNCH = 16


@hr.struct
class Columns:
    cells: hr.In[hr.u32]
    """Each column has an equal part. A symbol is the number of its spelling."""
    kinds: hr.In[hr.u32]
    separators: hr.In[hr.u64]
    """For each column, the word that follows its cells, and then its length."""


@hr.struct
class Spellings:
    """Spelling `s` is the text from `starts[s]` to `starts[s + 1]`."""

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
def eight_digits(value: hr.u32) -> hr.u64:
    """The digits of a value under 10**8, one a byte, the first of them lowest."""
    fours = hr.u64(value // 10000) | hr.u64(value % 10000) << 32
    # A product and a shift divide all lanes of the word at once: by 100, and then by 10.
    hundreds = fours * 5243 >> 19 & 0x0000007F0000007F
    twos = hundreds | (fours - hundreds * 100) << 16
    tens = twos * 103 >> 10 & 0x000F000F000F000F
    return tens | (twos - tens * 10) << 8


@hr.func
def append_unsigned(out: hr.Out[hr.u64], end: hr.u32, value: hr.u32) -> hr.u32:
    if value >= 100_000_000:
        top = value // 100_000_000
        pair = hr.u64(top // 10 | top % 10 << 8) | ZEROS & 0xFFFF
        end = append(out, end, pair if top > 9 else pair >> 8, 2 if top > 9 else 1)
    digits = eight_digits(value % 100_000_000)
    zeros = min(hr.trailing_zeros(digits) // 8, 7) if value < 100_000_000 else 0
    return append(out, end, (digits | ZEROS) >> zeros * 8, 8 - zeros)


@hr.kernel
def format_rows(
    columns: Columns, spellings: Spellings, block_rows: hr.u32, out: hr.Out[hr.u64], ends: hr.Out[hr.u32]
) -> None:
    """One invocation writes a block of rows into its equal part of `out`."""
    block, arity = hr.global_id(), len(columns.kinds)
    rows, end = len(columns.cells) // arity, block * (len(out) // len(ends)) * 8
    out[end // 8] = 0
    row, column, stop = block * block_rows, 0, min((block + 1) * block_rows, rows)
    while row < stop:
        cell = columns.cells[column * rows + row]
        if columns.kinds[column] == SYMBOL:
            position, last = spellings.starts[cell], spellings.starts[cell + 1]
            while position < last:
                end = append(out, end, word_before(spellings.text, position, last), min(last - position, 8))
                position += 8
        else:
            if columns.kinds[column] == NUMBER and hr.i32(cell) < 0:
                end = append(out, end, MINUS, 1)
                cell = 0 - cell
            end = append_unsigned(out, end, cell)
        end = append(out, end, columns.separators[2 * column], hr.u32(columns.separators[2 * column + 1]))
        column += 1
        if column == arity:
            row, column = row + 1, 0
    ends[block] = end


@dataclass(frozen=True)
class _Source:
    kind: int
    values: Integers
    spellings: Words | None = None
    """The spelling of each code, if the values are codes of symbols."""


class RowText:
    """The rows of a relation with columns, as blocks of UTF-8. A block is valid until the next is asked for.

    `spell` turns the distinct symbols of a column into what is written for them, which has no newline. It is called
    here and now, so an error that it raises comes before any text.
    """

    def __init__(self, tuples: Tuples, between: str, after: str, spell: Spell) -> None:
        self._count = tuples.count
        separators = [separator_word(between)] * (len(tuples.columns) - 1) + [separator_word(after)]
        self._separators = np.array(separators, np.uint64)
        self._most_row_bytes = sum(length for _, length in separators)
        self._spellings: list[bytes] = []
        self._lengths: Integers = np.empty(0, np.int64)
        self._sources = [self._source(column, spell) for column in tuples.columns]

    def _source(self, column: Column, spell: Spell) -> _Source:
        if not isinstance(column, Symbols):
            self._most_row_bytes += _LONGEST_INTEGER
            return _Source(NUMBER if column.min(initial=0) < 0 else UNSIGNED, column)
        is_used = mask_of(column.codes, len(column.texts))
        texts = spell(list(compress(column.texts, is_used.tobytes())))
        lines = "\n".join([*texts, ""]).encode(errors="backslashreplace")
        lengths = np.diff(np.flatnonzero(np.frombuffer(lines, np.uint8) == NEWLINE), prepend=-1) - 1
        spellings = np.empty(len(column.texts), np.uint32)
        spellings[is_used] = len(self._lengths) + np.arange(len(lengths))
        self._spellings.append(lines.replace(b"\n", b""))
        self._lengths = np.concatenate([self._lengths, lengths])
        self._most_row_bytes += int(lengths.max(initial=0))
        return _Source(SYMBOL, column.codes, spellings)

    def __iter__(self) -> Iterator[memoryview]:
        starts = starts_of(self._lengths, "bytes of symbols")
        # The kernel loads whole words past the end of a spelling, and stores one past the end of a block.
        words = np.frombuffer(b"".join([*self._spellings, bytes(16)]), np.uint64, int(starts[-1]) // 8 + 2)
        spellings = Spellings(Text(bytes=words.view(np.uint8), words=words), starts)
        block_rows = max(_BLOCK_BYTES // self._most_row_bytes, 1)
        out = np.empty((_BLOCKS_PER_LAUNCH, block_rows * self._most_row_bytes // 8 + 2), np.uint64)
        ends, text = np.empty(_BLOCKS_PER_LAUNCH, np.uint32), out.reshape(-1).view(np.uint8).data
        for first in range(0, self._count, block_rows * _BLOCKS_PER_LAUNCH):
            rows = min(block_rows * _BLOCKS_PER_LAUNCH, self._count - first)
            blocks = -(-rows // block_rows)
            format_rows.launch(
                self._columns(first, rows), spellings, block_rows, out, ends, threads=blocks, device="cpu"
            )
            for block in range(blocks):
                yield text[block * out[0].nbytes : ends[block]]

    def _columns(self, first: int, rows: int) -> Columns:
        cells = np.empty((len(self._sources), rows), np.uint32)
        for part, source in zip(cells, self._sources, strict=True):
            values = source.values[first : first + rows]
            part[:] = values if source.spellings is None else source.spellings.take(values)
        return Columns(cells, np.array([source.kind for source in self._sources], np.uint32), self._separators)
