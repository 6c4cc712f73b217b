"""Kernels that read the numbers out of atoms spelled as rustc spells them."""

from headrace import lang as hr
from headrace.ops.arrays import NONE
from headrace.ops.text import Text, word_before

DIGIT_ZERO = ord("0")
MAX_DIGITS = 9

# No spelling holds a zero byte, so a word stands for the text in its low bytes.
START, MID, INDEX, POINT_END, VARIABLE, ESCAPE, ORIGIN, OLD_ORIGIN, OLD_ORIGIN_END = (
    int.from_bytes(part, "little") for part in (b"Start(bb", b"Mid(bb", b"[", b"])", b"_", b"\\", b"'?", b"'_#", b"r")
)


@hr.struct
class Spellings:
    starts: hr.In[hr.u32]
    ends: hr.In[hr.u32]


@hr.func
def skip(text: Text, position: hr.u32, end: hr.u32, expected: hr.u64) -> hr.u32:
    """The position after `expected`, or `NONE` if that is not next. `NONE` stays `NONE`, so steps can be chained."""
    length = 8 - hr.leading_zeros(expected) // 8
    if position == NONE or word_before(text, position, min(end, position + length)) != expected:
        return NONE
    return position + length


@hr.func
def read_number(text: Text, position: hr.u32, end: hr.u32) -> tuple[hr.u32, hr.u32]:
    """A number and the position after it. A leading zero is refused, so that equal numbers mean equal atoms."""
    first = position
    number = 0
    while position < end and text.bytes[position] - DIGIT_ZERO < 10:
        number = number * 10 + text.bytes[position] - DIGIT_ZERO
        position += 1
    digits = position - first
    if digits == 0 or digits > MAX_DIGITS or (digits > 1 and text.bytes[first] == DIGIT_ZERO):
        return NONE, NONE
    return number, position


@hr.kernel
def parse_points(
    text: Text, names: Spellings, blocks: hr.Out[hr.u32], statements: hr.Out[hr.u32], is_mid: hr.Out[hr.u8]
) -> None:
    """One invocation reads one `Start(bb3[2])` or `Mid(bb3[2])`."""
    point = hr.global_id()
    end = names.ends[point]
    after_mid = skip(text, names.starts[point], end, MID)
    block, position = read_number(text, min(after_mid, skip(text, names.starts[point], end, START)), end)
    statement, position = read_number(text, skip(text, position, end, INDEX), end)
    valid = skip(text, position, end, POINT_END) == end
    blocks[point] = block if valid else NONE
    statements[point] = statement if valid else NONE
    is_mid[point] = 1 if valid and after_mid != NONE else 0


@hr.kernel
def parse_variables(text: Text, names: Spellings, numbers: hr.Out[hr.u32]) -> None:
    """One invocation reads one `_3`."""
    variable = hr.global_id()
    end = names.ends[variable]
    number, position = read_number(text, skip(text, names.starts[variable], end, VARIABLE), end)
    numbers[variable] = number if position == end else NONE


@hr.kernel
def parse_origins(text: Text, names: Spellings, numbers: hr.Out[hr.u32]) -> None:
    """One invocation reads one `'?7` or, from an older compiler, `'_#7r`. Either may have its quote escaped."""
    origin = hr.global_id()
    begin = names.starts[origin]
    end = names.ends[origin]
    if skip(text, begin, end, ESCAPE) != NONE:
        begin += 1
    after_old = skip(text, begin, end, OLD_ORIGIN)
    number, position = read_number(text, min(after_old, skip(text, begin, end, ORIGIN)), end)
    if after_old != NONE:
        position = skip(text, position, end, OLD_ORIGIN_END)
    numbers[origin] = number if position == end else NONE
