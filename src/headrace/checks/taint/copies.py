"""What one call of a sink writes: where, and how many bytes at most."""

from typing import NamedTuple

from headrace.checks.taint.formats import Dialect, printed_pieces
from headrace.checks.taint.ranges import NO_LIMIT
from headrace.checks.taint.relations.arithmetic import product
from headrace.checks.taint.relations.frames import Frame
from headrace.checks.taint.relations.libc import literal, printed_length
from headrace.checks.taint.relations.terms import ZERO, Term
from headrace.checks.taint.rules import INPUT, Entry
from headrace.llvm.code import Kind
from headrace.ops.arrays import NONE

_APPENDS = "strcat", "wcscat", "strncat", "wcsncat"
_PADS = "strncpy", "stpncpy", "wcsncpy"
"""These write all the bytes that they may, however short the text."""


class Copy(NamedTuple):
    call: int
    entry: Entry
    target: int
    """The pointer to the buffer."""
    suspect: int = NONE
    """The string that is asked about, if there is one."""
    width: int = NO_LIMIT
    """The most characters that a format of `scanf` lets into the buffer."""


class Extent(NamedTuple):
    """A copy stays within both of its counts."""

    address: Term
    kept: Term
    """The length of the string that it appends to."""
    limit: Term | None
    """The count that it is given."""
    text: Term | None
    """The count that its text needs."""


def extent_of(copy: Copy, frame: Frame) -> Extent:
    code, (call, entry, target, _, width) = frame.code, copy
    arguments, name = code.arguments(call), code.library_name(call)
    kept = frame.contents.length(target, call) if name in _APPENDS else ZERO
    is_count = entry.is_number and not entry.format
    counts = [arguments[each.position] for each in (entry.inputs if is_count else entry.size)]
    # `strncat` writes a terminator beyond its limit.
    limit = product(frame, call, list(map(frame.value, counts))) + (name in _APPENDS) if counts else None
    if width != NO_LIMIT:
        limit = Term(constant=width + 1)
    text = None if is_count or name in _PADS else _text_length(copy, frame)
    if text is None and limit is None:
        text = frame.atom((frame, call, INPUT), call, is_pointer=False, low=0)
    return Extent(frame.value(target), kept, limit, text and text + 1)


def _text_length(copy: Copy, frame: Frame) -> Term | None:
    """`None` if nothing limits it."""
    code, call, entry = frame.code, copy.call, copy.entry
    if entry.format and entry.dialect is not Dialect.SCANF:
        printed = printed_length(frame, call, entry.format.position)
        return printed and printed[0] + (_padding(copy, frame, entry.format.position) if entry.is_number else ZERO)
    if any(each == INPUT or each.is_behind for each in entry.inputs):
        return None
    arguments = code.arguments(call)
    given = [row for each in entry.inputs for row in arguments[each.position :][: None if each.is_onward else 1]]
    strings = [row for row in given if code.kind[row] == Kind.POINTER and row != copy.target]
    return sum((frame.contents.length(row, call) for row in strings), ZERO)


def _padding(copy: Copy, frame: Frame, format_at: int) -> Term:
    """The sum of the widths that a format takes from its arguments, as `%*s` does."""
    pattern, *arguments = frame.code.arguments(copy.call)[format_at:]
    widths = [piece.width_argument for piece in printed_pieces(literal(frame.value(pattern)) or "") or ()]
    return sum((frame.value(arguments[each]) for each in widths if each is not None and each < len(arguments)), ZERO)
