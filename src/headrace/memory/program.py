"""A linked program with its analyses of memory. A driver makes one, and each check takes one."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.solution import Solution
from headrace.analysis.pointers.solver import solve
from headrace.errors import InputError
from headrace.llvm.address_types import AddressTypes
from headrace.llvm.code import Code, Values
from headrace.llvm.conversions import shows_conversions
from headrace.llvm.listing import Listing
from headrace.llvm.symbols import readable
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.holdings import Holdings
from headrace.memory.models import Models
from headrace.memory.pointers.lowering import Entries, Lowered, lower
from headrace.ops.arrays import where

Result = TypeVar("Result")


@dataclass(eq=False, repr=False)
class AnalysedProgram:
    """Each analysis runs when it is first asked for."""

    listing: Listing
    entries: Entries
    models: Models
    type_filter: bool
    device: hr.Device
    progress: Callable[[str, int, int], None] | None
    errors: list[str]
    """The units that were left out."""
    warnings: list[str]
    seconds: dict[str, float]
    """Wall time by phase. `stage` adds to `solve`."""
    unsafe: Sequence[tuple[str, int, int]] = ()
    """The file and the first and last line of each piece of Rust that is `unsafe`."""
    _cache: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def code(self) -> Code:
        return self.listing.code

    @property
    def values(self) -> Values:
        return self.code.values

    @property
    def defined_functions(self) -> int:
        return int(self.code.functions.is_defined[self.listing.listed].sum())

    @cached_property
    def function_names(self) -> list[str]:
        """For each function of `code`, the name that the source calls it by."""
        return self.listing.source_names(self.models.functions)

    @cached_property
    def uses(self) -> Uses:
        return Uses(self.code)

    @cached_property
    def address_types(self) -> AddressTypes:
        return AddressTypes(self.uses)

    @cached_property
    def lowered(self) -> Lowered:
        """The points-to constraints, with the way back to the program."""
        with self.stage("Following pointers"):
            if self.type_filter and shows_conversions(self.code):
                uses, types = self.uses, self.address_types
            else:
                types = AddressTypes(uses := Uses(replace(self.code, typing=self.code.typing.erased())))
            holdings = Holdings(self.listing, self.uses) if self.type_filter and not self.code.is_plain_c else None
            given = uses, types, self.models, self.entries, self.device
            return lower(*given, by_signature=self.type_filter, holdings=holdings)

    @cached_property
    def solution(self) -> Solution:
        """The points-to sets."""
        with self.stage():
            return solve(self.lowered.constraints, self.device)

    @cached_property
    def calls(self) -> Calls:
        with self.stage():
            return Calls(self.uses, self.lowered, self.solution, self.entries)

    @property
    def unknown_externals(self) -> list[str]:
        """The external functions that are used and have no model."""
        return sorted(
            {readable(self.code.functions.symbols[each]) for each in where(self.lowered.externals.is_unknown)}
        )

    def with_models(self, models: Models) -> "AnalysedProgram":
        """The same program under other models of its external functions. Its time counts towards this one's."""
        return self if models is self.models else replace(self, models=models)

    def cached(self, compute: Callable[["AnalysedProgram"], Result]) -> Result:
        """What a check's own analysis gives for this program. It runs once."""
        if compute not in self._cache:
            self._cache[compute] = compute(self)
        result: Result = self._cache[compute]
        return result

    @contextmanager
    def stage(self, title: str | None = None) -> Iterator[None]:
        """Times a part of the work, and shows its title as progress."""
        if title and self.progress:
            self.progress(title, 0, 1)
        # Stages nest, and the time of an inner one is part of the outer one's.
        before, start = self.seconds["solve"], time.perf_counter()
        yield
        self.seconds["solve"] = before + time.perf_counter() - start


def find_entries(listing: Listing, names: Sequence[str], library: bool) -> Entries:
    """`main` and the named functions. With `library`, or with neither of those, every exported function too."""
    functions = listing.code.functions
    is_main = np.array([symbol == "main" for symbol in functions.symbols], np.bool_) & functions.is_defined
    is_library = library or not (is_main.any() or names)
    is_called = functions.is_exported & functions.is_defined & ~is_main & is_library
    # Models stand for Rust's allocation, so nothing else calls a `#[global_allocator]`.
    is_allocator = np.array([each.startswith("_R") and "7___rustc" in each for each in functions.symbols], np.bool_)
    is_called |= is_allocator & functions.is_defined & ~functions.is_library
    for name in names:
        found = listing.find(name)
        if not functions.is_defined[found].all():
            raise InputError(f"--entry {name} is only declared. Add the file that defines it to the inputs.")
        is_called[found] = True
    return Entries(np.concatenate([where(is_main), listing.code.constructors]), where(is_called), is_library)
