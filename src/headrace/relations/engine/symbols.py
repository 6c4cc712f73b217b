"""Values as 32-bit words. A symbol's word is its number, in order of first appearance."""

from collections.abc import Sequence

import numpy as np

from headrace.ops.arrays import Words
from headrace.relations.columns import Symbols, Tuples
from headrace.relations.engine.machine import ALL_BITS
from headrace.relations.rules import Type

_BYTES_PER_SYMBOL = 128
"""About what Python needs to hold one, beside its text."""


class SymbolTable:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self._numbers: dict[str, int] = {}
        self._translations: dict[int, tuple[Sequence[str], Words]] = {}
        self.made_bytes = 0
        """The memory of the symbols that rules have made."""

    def word(self, value: int | str) -> int:
        if not isinstance(value, str):
            return value & ALL_BITS
        number = self._numbers.setdefault(value, len(self.texts))
        if number == len(self.texts):
            self.texts.append(value)
            self.made_bytes += _BYTES_PER_SYMBOL + len(value)
        return number

    def rows(self, tuples: Tuples) -> Words:
        """With no columns, a row is one 0."""
        rows = np.zeros((tuples.count, max(len(tuples.columns), 1)), np.uint32)
        for position, column in enumerate(tuples.columns):
            rows[:, position] = self._translated(column.texts)[column.codes] if isinstance(column, Symbols) else column
        return rows

    def values(self, words: Words, kind: Type) -> list[int] | list[str]:
        numbers: list[int] = words.view(np.int32 if kind is Type.NUMBER else np.uint32).tolist()
        return list(map(self.texts.__getitem__, numbers)) if kind is Type.SYMBOL else numbers

    def _translated(self, texts: Sequence[str]) -> Words:
        """Columns often share their list of texts, which is then entered once."""
        if id(texts) not in self._translations:
            fresh = [each for each in dict.fromkeys(texts) if each not in self._numbers]
            self._numbers.update(zip(fresh, range(len(self.texts), len(self.texts) + len(fresh)), strict=True))
            self.texts += fresh
            self._translations[id(texts)] = (
                texts,
                np.fromiter(map(self._numbers.__getitem__, texts), np.uint32, len(texts)),
            )
        return self._translations[id(texts)][1]
