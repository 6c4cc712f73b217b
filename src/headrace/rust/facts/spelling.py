"""Reads the numbers out of atoms spelled as rustc spells them."""

from headrace import lang as hr
from headrace.ops.arrays import NONE
from headrace.ops.text import Text, word_before
from headrace.rust.facts.reader import ORIGIN, POINT, VARIABLE
from headrace.rust.facts.scanner import Atom

DIGIT_ZERO = ord("0")
MAX_DIGITS = 9

# No spelling holds a zero byte, so a word stands for the text in its low bytes.
START, MID, INDEX, POINT_END, LOCAL, ESCAPE, NEW_ORIGIN, OLD_ORIGIN, OLD_ORIGIN_END = (
    int.from_bytes(part, "little") for part in (b"Start(bb", b"Mid(bb", b"[", b"])", b"_", b"\\", b"'?", b"'_#", b"r")
)


@hr.record
class Spelling:
    number: hr.u32
    """Of a variable, an origin, or a point's block. Like `statement`, it is `NONE` for any spelling but rustc's."""
    statement: hr.u32
    is_mid: hr.u32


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
def parse_atoms(text: Text, atoms: hr.In[Atom], parsed: hr.Out[Spelling]) -> None:
    """One invocation reads one `Start(bb3[2])`, `Mid(bb3[2])`, `_3` or `'?7`.

    An older compiler writes `'_#7r` for `'?7`, and either may have its quote escaped.
    """
    atom = atoms[hr.global_id()]
    begin, end = 8 * atom.name, 8 * atom.name + atom.length
    number, statement, position, after_mid = NONE, NONE, NONE, NONE
    if atom.kind == POINT:
        after_mid = skip(text, begin, end, MID)
        number, position = read_number(text, min(after_mid, skip(text, begin, end, START)), end)
        statement, position = read_number(text, skip(text, position, end, INDEX), end)
        position = skip(text, position, end, POINT_END)
    elif atom.kind == VARIABLE:
        number, position = read_number(text, skip(text, begin, end, LOCAL), end)
    elif atom.kind == ORIGIN:
        if skip(text, begin, end, ESCAPE) != NONE:
            begin += 1
        after_old = skip(text, begin, end, OLD_ORIGIN)
        number, position = read_number(text, min(after_old, skip(text, begin, end, NEW_ORIGIN)), end)
        if after_old != NONE:
            position = skip(text, position, end, OLD_ORIGIN_END)
    if position == end:
        parsed[hr.global_id()] = Spelling(number, statement, hr.u32(after_mid != NONE))
    else:
        parsed[hr.global_id()] = Spelling(NONE, NONE, 0)
