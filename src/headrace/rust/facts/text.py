"""Kernel functions that split tab-separated text into cells, eight bytes at a time."""

from headrace import lang as hr
from headrace.ops.text import Text, word_at

TAB, NEWLINE, RETURN, SPACE, BANG, QUOTE = b'\t\n\r !"'
HIGH_BITS = 0x8080808080808080
PAST_QUOTES = 0x0101010101010101 * (QUOTE + 1)


@hr.func
def same_bytes(text: Text, first: hr.u32, second: hr.u32, length: hr.u32) -> bool:
    """`length` is 1 or more."""
    while length > 8:
        if word_at(text, first) != word_at(text, second):
            return False
        first += 8
        second += 8
        length -= 8
    return (word_at(text, first) ^ word_at(text, second)) << (64 - length * 8) == 0


@hr.func
def next_delimiter(text: Text, position: hr.u32) -> hr.u32:
    """The first quote or control character from `position` on."""
    while True:
        word = word_at(text, position)
        # The lowest bit that is set marks the first byte up to a quote in ASCII order.
        marks = (word - PAST_QUOTES) & ~word & HIGH_BITS
        if marks == 0:
            position += 8
            continue
        position += hr.trailing_zeros(marks) // 8
        byte = text.bytes[position]
        if byte != SPACE and byte != BANG:
            return position
        position += 1


@hr.func
def skip_spaces(text: Text, position: hr.u32) -> hr.u32:
    while text.bytes[position] == SPACE:
        position += 1
    return position


@hr.func
def skip_blanks(text: Text, position: hr.u32) -> hr.u32:
    while text.bytes[position] == SPACE or text.bytes[position] == TAB:
        position += 1
    return position


@hr.func
def ends_row(text: Text, position: hr.u32) -> bool:
    return text.bytes[position] == NEWLINE or text.bytes[position] == RETURN


@hr.func
def next_row(text: Text, row_end: hr.u32) -> hr.u32:
    return row_end + 2 if text.bytes[row_end] == RETURN and text.bytes[row_end + 1] == NEWLINE else row_end + 1


@hr.func
def split_cell(text: Text, position: hr.u32) -> tuple[hr.u32, hr.u32, hr.u32]:
    """Where the cell's atom begins and ends, and where its separator should be. An unclosed quote gives no atom."""
    begin = skip_spaces(text, position)
    if text.bytes[begin] == QUOTE:
        end = next_delimiter(text, begin + 1)
        if text.bytes[end] != QUOTE:
            return end, end, end
        return begin + 1, end, skip_spaces(text, end + 1)
    separator = next_delimiter(text, begin)
    end = separator
    while end > begin and text.bytes[end - 1] == SPACE:
        end -= 1
    return begin, end, separator
