"""The program that facts are taken from, and what several relations share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from headrace import lang as hr
from headrace.llvm.code import Code, Values
from headrace.llvm.listing import Listing
from headrace.llvm.uses import Uses
from headrace.memory.calls import Analysed
from headrace.memory.models import Models
from headrace.memory.pointers.lowering import Entries
from headrace.ops.arrays import NONE, Words, where
from headrace.relations.columns import Column, Symbols

Columns = Sequence[Column]
Result = TypeVar("Result")

_LIBRARY_INTRINSICS = ("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")
"""The compiler turns calls of these library functions into intrinsics, and copies structs with them."""


@dataclass(frozen=True)
class Subject:
    """An id is a row of `Code.values`, so a function's id is the row of its address."""

    listing: Listing
    entries: Entries
    models: Models
    device: hr.Device
    analysed: Callable[[], Analysed]
    """Runs the points-to analysis, if it has not run yet."""
    _shared: dict[object, Any] = field(default_factory=dict)

    def shared(self, compute: Callable[["Subject"], Result]) -> Result:
        """What `compute` gives for this program. It runs once, however many relations need it."""
        if compute not in self._shared:
            self._shared[compute] = compute(self)
        result: Result = self._shared[compute]
        return result

    @property
    def code(self) -> Code:
        return self.listing.code

    @property
    def values(self) -> Values:
        return self.listing.code.values

    @cached_property
    def uses(self) -> Uses:
        return Uses(self.code)

    @cached_property
    def instructions(self) -> Words:
        return where(self.values.block != NONE)

    @cached_property
    def function_names(self) -> list[str]:
        """For each function of `Code`, the name that the source uses."""
        return self.listing.source_names(self.models.functions)

    @cached_property
    def function_ids(self) -> Words:
        """For each function of `Code`, its id. An intrinsic has that of its library function, or `NONE`."""
        functions, names = self.code.functions, self.function_names
        ids = functions.value.copy()
        declared = {names[each]: ids[each] for each in self.listing.listed if not functions.is_defined[each]}
        for each in where(self.listing.function_ids == NONE).tolist():
            is_library = functions.symbols[each].startswith(_LIBRARY_INTRINSICS)
            ids[each] = declared.setdefault(names[each], ids[each]) if is_library else NONE
        return ids

    def function_of(self, rows: Words) -> Words:
        return self.code.functions.value[self.values.function[rows]]

    def files(self, rows: Words) -> Symbols:
        """The empty text stands for no file."""
        files = self.listing.files
        return Symbols(np.minimum(self.values.file[rows], len(files)), [*files, ""])

    def lines(self, rows: Words) -> Words:
        return as_numbers(self.values.line[rows])


def as_numbers(column: Words) -> Words:
    """Within the range of `number`. Only a `#line` directive or damage gives a line or column past it."""
    return np.minimum(column, np.iinfo(np.int32).max)


def symbols(texts: Sequence[str]) -> Symbols:
    """A column with these texts as its rows."""
    return Symbols(np.arange(len(texts), dtype=np.uint32), texts)
