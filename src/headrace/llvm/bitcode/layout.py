"""Sizes and alignments, as a module's data layout string gives them."""

import re

from headrace.llvm.bitcode.records import UnreadableError

_DEFAULTS = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128-a:8"
_RULE = re.compile(r"([pifva])[ue]*(\d{0,9})(?:\(\w+\))?:(\d{1,9})(?::(\d{1,9}))?", re.ASCII)


class DataLayout:
    """Alignments are in bytes, and are looked up by a width in bits."""

    def __init__(self, text: str) -> None:
        self.pointers: dict[int, tuple[int, int]] = {}
        """Size and alignment, by address space."""
        alignments: dict[str, dict[int, int]] = {letter: {} for letter in "ifva"}
        for rule in filter(None, map(_RULE.match, f"{_DEFAULTS}-{text}".split("-"))):
            letter, (key, first, second) = rule[1], (int(number or 0) for number in rule.groups()[1:])
            if letter != "p":
                alignments[letter][key] = max(first // 8, 1)
            elif 8 <= first <= 256:
                self.pointers[key] = first // 8, max(second // 8, 1)
            else:
                raise UnreadableError(f"its data layout has pointers of {first} bits")
        self.integers, self.floats, self.vectors = alignments["i"], alignments["f"], alignments["v"]
        self.struct_alignment = alignments["a"][0]

    def pointer(self, space: int) -> tuple[int, int]:
        return self.pointers.get(space, self.pointers[0])

    def integer_alignment(self, bits: int) -> int:
        return self.integers[min((width for width in self.integers if width >= bits), default=max(self.integers))]


def natural_alignment(bits: int) -> int:
    """For a float or vector that has no rule."""
    return 1 << max((bits + 7) // 8 - 1, 0).bit_length()
