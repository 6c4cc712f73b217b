"""Sizes and alignments, as a module's data layout string gives them."""

import functools
import re
from dataclasses import dataclass

from headrace.llvm.bitcode.records import UnreadableError

_DEFAULTS = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128-a:8"
_RULE = re.compile(r"([pifva])[ue]*(\d{0,9})(?:\(\w+\))?:(\d{1,9})(?::(\d{1,9}))?", re.ASCII)


@dataclass(frozen=True)
class DataLayout:
    """Alignments are in bytes, and are looked up by a width in bits."""

    pointers: dict[int, tuple[int, int]]
    """Size and alignment, by address space."""
    integers: dict[int, int]
    floats: dict[int, int]
    vectors: dict[int, int]
    struct_alignment: int

    def pointer(self, space: int) -> tuple[int, int]:
        return self.pointers.get(space, self.pointers[0])

    def integer_alignment(self, bits: int) -> int:
        return self.integers[min((width for width in self.integers if width >= bits), default=max(self.integers))]


def natural_alignment(bits: int) -> int:
    """For a float or vector that has no rule."""
    return 1 << max((bits + 7) // 8 - 1, 0).bit_length()


@functools.lru_cache(16)
def parse_layout(text: str) -> DataLayout:
    pointers: dict[int, tuple[int, int]] = {}
    alignments: dict[str, dict[int, int]] = {letter: {} for letter in "ifva"}
    for rule in filter(None, map(_RULE.match, f"{_DEFAULTS}-{text}".split("-"))):
        letter, (key, first, second) = rule[1], (int(number or 0) for number in rule.groups()[1:])
        if letter != "p":
            alignments[letter][key] = max(first // 8, 1)
        elif 8 <= first <= 256:
            pointers[key] = first // 8, max(second // 8, 1)
        else:
            raise UnreadableError(f"its data layout has pointers of {first} bits")
    return DataLayout(pointers, alignments["i"], alignments["f"], alignments["v"], alignments["a"][0])
