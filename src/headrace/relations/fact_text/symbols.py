"""A table that gives each distinct text a code, in the order of first appearance."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.errors import LimitError
from headrace.ir.types import MAX_ELEMENTS
from headrace.ops.arrays import NONE
from headrace.ops.text import Text, word_at

Element = TypeVar("Element", bound=np.generic)

HASH_FACTOR = 0x9E3779B97F4A7C15
ENDING = int.from_bytes(b"\n\r\r\r\r\r\r\r", "little")
"""Fills the last word of a spelling. No symbol holds these bytes, so equal words mean equal lengths too."""

NEXT, DIGEST, SPELLING, ENTRY_SIZE = range(4)
"""A symbol's entry: the next code in its bucket, its hash, and its first word in `spellings`."""
SYMBOLS_USED, WORDS_USED = range(2)

_FIRST_BUCKETS = 1 << 15


@hr.struct
class SymbolArrays:
    buckets: hr.Out[hr.u32]
    """The newest code of each chain, or `NONE`. Their number is a power of two."""
    entries: hr.Out[hr.u32]
    spellings: hr.Out[hr.u64]
    used: hr.Out[hr.u32]


@hr.func
def link(table: SymbolArrays, code: hr.u32) -> None:
    bucket = table.entries[code * ENTRY_SIZE + DIGEST] & (len(table.buckets) - 1)
    table.entries[code * ENTRY_SIZE + NEXT] = table.buckets[bucket]
    table.buckets[bucket] = code


@hr.func
def intern(table: SymbolArrays, text: Text, begin: hr.u32, end: hr.u32) -> hr.u32:
    """The code of the text from `begin` to `end`, which is the next free one if the text is new."""
    tail, bits = end - (end - begin) % 8, (end - begin) % 8 * 8
    last = word_at(text, tail) & ((hr.u64(1) << bits) - 1) | hr.u64(ENDING) << bits
    mixed, position = last * HASH_FACTOR, begin
    # These loops are short. LLVM would unroll and vectorise a `for`, which is slower to compile and to run.
    while position < tail:
        mixed = (mixed ^ mixed >> 32 ^ word_at(text, position)) * HASH_FACTOR
        position += 8
    digest = hr.u32((mixed ^ mixed >> 32) * HASH_FACTOR >> 32)

    code = table.buckets[digest & (len(table.buckets) - 1)]
    while code != NONE:
        if table.entries[code * ENTRY_SIZE + DIGEST] == digest:
            spelling, position = table.entries[code * ENTRY_SIZE + SPELLING], begin
            while position < tail and table.spellings[spelling] == word_at(text, position):
                spelling, position = spelling + 1, position + 8
            if position == tail and table.spellings[spelling] == last:
                return code
        code = table.entries[code * ENTRY_SIZE + NEXT]

    code, spelling = table.used[SYMBOLS_USED], table.used[WORDS_USED]
    table.entries[code * ENTRY_SIZE + DIGEST] = digest
    table.entries[code * ENTRY_SIZE + SPELLING] = spelling
    link(table, code)
    while begin < tail:
        table.spellings[spelling] = word_at(text, begin)
        spelling, begin = spelling + 1, begin + 8
    table.spellings[spelling] = last
    table.used[SYMBOLS_USED] = code + 1
    table.used[WORDS_USED] = spelling + 1
    return code


@hr.kernel
def link_all(table: SymbolArrays) -> None:
    """One invocation puts every symbol into the empty buckets."""
    for code in range(table.used[SYMBOLS_USED]):
        link(table, code)


class SymbolTable:
    """Owns the arrays that `intern` fills, and the same symbols as `texts`."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._buckets = np.full(_FIRST_BUCKETS, NONE, np.uint32)
        self._entries = np.empty(0, np.uint32)
        self._spellings = np.empty(0, np.uint64)
        self._used = np.zeros(2, np.uint32)
        self._decoded_words = 0

    def with_room_for(self, text_bytes: int) -> SymbolArrays:
        # With its separator, a symbol has at least as many bytes in the text as words here.
        symbols, words = self._used.tolist()
        self._entries = _with_room(self._entries, symbols * ENTRY_SIZE, text_bytes * ENTRY_SIZE)
        self._spellings = _with_room(self._spellings, words, text_bytes)
        if 2 * symbols > len(self._buckets):
            self._buckets = np.full(4 << symbols.bit_length(), NONE, np.uint32)
            link_all.launch(self._arrays(), threads=1, device="cpu")
        return self._arrays()

    def decode_new_symbols(self) -> None:
        """Raises `UnicodeDecodeError` if one is not UTF-8."""
        words = int(self._used[WORDS_USED])
        spellings = self._spellings[self._decoded_words : words].tobytes()
        self.texts += spellings.translate(None, b"\r").decode().split("\n")[:-1]
        self._decoded_words = words

    def _arrays(self) -> SymbolArrays:
        return SymbolArrays(self._buckets, self._entries, self._spellings, self._used)


def _with_room(array: NDArray[Element], used: int, room: int) -> NDArray[Element]:
    if used + room <= len(array):
        return array
    if used + room > MAX_ELEMENTS:
        raise LimitError("The fact files hold too many distinct symbols. Put numbers in their place.")
    # Pages that are never written cost nothing, so growing by much is cheaper than growing often.
    grown = np.empty(min(4 * (used + room), MAX_ELEMENTS), array.dtype)
    grown[:used] = array[:used]
    return grown
