"""A table that gives each distinct text a code, in the order of first appearance."""

from headrace import lang as hr
from headrace.ops.arrays import NONE
from headrace.ops.text import Text, word_at

HASH_FACTOR = 0x9E3779B97F4A7C15
ENDING = int.from_bytes(b"\n\r\r\r\r\r\r\r", "little")
"""Fills the last word of a spelling. No symbol holds these bytes, so equal words mean equal lengths too."""

_EXPECTED_SYMBOLS = 1 << 14


@hr.struct
class SymbolArrays:
    codes: hr.HashMap
    starts: hr.Vector[hr.u32]
    """For each code, its first word in `spellings`."""
    spellings: hr.Vector[hr.u64]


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

    code = table.codes.first(digest)
    while code != NONE:
        spelling, position = table.starts[code], begin
        while position < tail and table.spellings[spelling] == word_at(text, position):
            spelling, position = spelling + 1, position + 8
        if position == tail and table.spellings[spelling] == last:
            return code
        code = table.codes.next(code)

    table.starts.append(len(table.spellings))
    while begin < tail:
        table.spellings.append(word_at(text, begin))
        begin += 8
    table.spellings.append(last)
    return table.codes.add(digest)


class SymbolTable:
    """Owns the arrays that `intern` fills, and the same symbols as `texts`."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        what = "distinct symbols of the fact files"
        self._arrays = SymbolArrays(
            hr.HashMap(_EXPECTED_SYMBOLS, what), hr.Vector(hr.u32, what=what), hr.Vector(hr.u64, what=what)
        )
        self._decoded_words = 0

    def with_room_for(self, text_bytes: int) -> SymbolArrays:
        # With its separator, a symbol has at least as many bytes in the text as words here.
        for container in (self._arrays.codes, self._arrays.starts, self._arrays.spellings):
            container.make_room(text_bytes)
        return self._arrays

    def decode_new_symbols(self) -> None:
        """Raises `UnicodeDecodeError` if one is not UTF-8."""
        words = self._arrays.spellings.numpy()
        self.texts += words[self._decoded_words :].tobytes().translate(None, b"\r").decode().split("\n")[:-1]
        self._decoded_words = len(words)
