"""The kernels that split lines into cells, and turn each cell into a word."""

from headrace import lang as hr
from headrace.errors import LimitError
from headrace.ops.text import Text, word_at
from headrace.relations.fact_text.symbols import SymbolArrays, intern

NEWLINE, RETURN, SPACE, PLUS, MINUS, ZERO, LOWER_A, LOWER_B, LOWER_X = b"\n\r +-0abx"
LOWER_CASE_BIT = 0x20
LOW_BITS, HIGH_BITS = 0x0101010101010101, 0x8080808080808080
ZEROS = LOW_BITS * ZERO
PAST_RETURNS = LOW_BITS * (RETURN + 1)

NUMBER, UNSIGNED, SYMBOL = range(3)
"""The kinds of column."""


@hr.record
class Tally:
    """What a scan reports."""

    rows: hr.u32
    lines: hr.u32
    last_row_with_text: hr.u32
    stopped_at: hr.u32
    """The start of the first line that is no row, or else the end."""
    stopped_column: hr.u32


@hr.struct
class Layout:
    kinds: hr.In[hr.u32]
    delimiter: hr.u64
    """Its bytes, the first of them lowest."""
    delimiter_length: hr.u32


def separator_word(separator: str) -> tuple[int, int]:
    """Its bytes in one word, the first of them lowest, and their number."""
    encoded = separator.encode()
    if not 0 < len(encoded) <= 8:
        raise LimitError(f"The delimiter {separator!r} has {len(encoded)} bytes. Choose one with 1 to 8.")
    return int.from_bytes(encoded, "little"), len(encoded)


@hr.func
def cell_end(text: Text, position: hr.u32, layout: Layout) -> hr.u32:
    """The first delimiter, newline, carriage return or zero byte from `position` on."""
    first_bytes = (layout.delimiter & 0xFF) * LOW_BITS
    while True:
        word = word_at(text, position)
        others = word ^ first_bytes
        # The lowest bit that is set marks the first byte that is at most a carriage return, or starts the delimiter.
        marks = ((word - PAST_RETURNS) & ~word | (others - LOW_BITS) & ~others) & HIGH_BITS
        if marks == 0:
            position += 8
            continue
        position += hr.trailing_zeros(marks) // 8
        word = word_at(text, position)
        if (word ^ layout.delimiter) << (64 - layout.delimiter_length * 8) == 0 or is_stop(hr.u32(word) & 0xFF):
            return position
        position += 1


@hr.func
def is_stop(byte: hr.u32) -> bool:
    return byte == NEWLINE or byte == RETURN or byte == 0


@hr.func
def line_ending(text: Text, position: hr.u32) -> hr.u32:
    """The length of the LF or CRLF at `position`, or 0."""
    if text.bytes[position] == NEWLINE:
        return 1
    return 2 if text.bytes[position] == RETURN and text.bytes[position + 1] == NEWLINE else 0


@hr.func
def parse_integer(text: Text, begin: hr.u32, end: hr.u32, kind: hr.u32) -> tuple[hr.u32, bool]:
    """The cell's value, and whether it spells one that the kind holds."""
    while begin < end and text.bytes[begin] == SPACE:
        begin += 1
    while begin < end and text.bytes[end - 1] == SPACE:
        end -= 1
    is_negative = text.bytes[begin] == MINUS
    if is_negative or text.bytes[begin] == PLUS:
        begin += 1
    base = 10
    if begin + 2 < end and text.bytes[begin] == ZERO:
        mark = text.bytes[begin + 1]
        if mark == LOWER_X or mark == LOWER_B:
            base = 16 if mark == LOWER_X else 2
            begin += 2
    most = 0x7FFFFFFF + hr.u32(is_negative) if kind == NUMBER else 0 if is_negative else 0xFFFFFFFF
    magnitude = hr.u64(0)
    for position in range(begin, end):
        digit = text.bytes[position] - ZERO
        if digit > 9:
            letter = (text.bytes[position] | LOWER_CASE_BIT) - LOWER_A
            digit = min(letter, 6) + 10
        magnitude = magnitude * hr.u64(base) + hr.u64(digit)
        if digit >= base or magnitude > hr.u64(most):
            return 0, False
    return 0 - hr.u32(magnitude) if is_negative else hr.u32(magnitude), begin < end


@hr.kernel
def scan_rows(
    text: Text, end: hr.u32, layout: Layout, symbols: SymbolArrays, cells: hr.Out[hr.u32], tally: hr.Out[Tally]
) -> None:
    """One invocation scans all lines, the last of which ends at `end`. Each column has an equal part of `cells`."""
    arity = len(layout.kinds)
    most_rows = len(cells) // arity
    has_empty_rows = arity == 1 and layout.kinds[0] == SYMBOL
    start, rows, lines, last_row_with_text, column = 0, 0, 0, 0, 0
    while start < end:
        position = start
        is_empty = line_ending(text, start) != 0
        if has_empty_rows or not is_empty:
            column = 0
            while column < arity:
                stop = cell_end(text, position, layout)
                is_last = column + 1 == arity
                if line_ending(text, stop) == 0 if is_last else is_stop(text.bytes[stop]):
                    break
                if layout.kinds[column] == SYMBOL:
                    value = intern(symbols, text, position, stop)
                else:
                    value, is_integer = parse_integer(text, position, stop, layout.kinds[column])
                    if not is_integer:
                        break
                cells[column * most_rows + rows] = value
                position = stop if is_last else stop + layout.delimiter_length
                column += 1
            if column == arity:
                rows += 1
                if not is_empty:
                    last_row_with_text = rows
            else:
                # A line of spaces that is no row counts as empty.
                position = start
                while text.bytes[position] == SPACE:
                    position += 1
                if line_ending(text, position) == 0:
                    break
        start = position + line_ending(text, position)
        lines += 1
    tally[0] = Tally(rows, lines, last_row_with_text, stopped_at=start, stopped_column=column)


@hr.kernel
def scan_plain_rows(
    text: Text, end: hr.u32, arity: hr.u32, delimiter: hr.u32, cells: hr.Out[hr.u32], tally: hr.Out[Tally]
) -> None:
    """As `scan_rows`, but it stops at anything but cells of one to eight digits, a one-byte delimiter and LF.

    Most large files are so plain. This is several times faster on them, and quicker to compile.
    """
    most_rows = len(cells) // arity
    position, rows, column = 0, 0, 0
    while position < end:
        digits = word_at(text, position) ^ ZEROS
        length = hr.trailing_zeros((digits + LOW_BITS * (0x80 - 10) | digits) & HIGH_BITS) // 8
        is_last = column + 1 == arity
        if length == 0 or text.bytes[position + length] != (NEWLINE if is_last else delimiter):
            break
        # Each product joins neighbouring lanes of the word: digits to pairs, pairs to fours, and fours to the value.
        pairs = (digits << (64 - length * 8)) * (10 << 8 | 1) >> 8 & 0x00FF00FF00FF00FF
        fours = pairs * (100 << 16 | 1) >> 16 & 0x0000FFFF0000FFFF
        cells[column * most_rows + rows] = hr.u32(fours * (10000 << 32 | 1) >> 32)
        position += length + 1
        rows += hr.u32(is_last)
        column = 0 if is_last else column + 1
    tally[0] = Tally(rows, lines=rows, last_row_with_text=rows, stopped_at=position, stopped_column=0)
