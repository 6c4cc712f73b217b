"""Finds the functions of a program that the entries of the rules speak of."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePath

import numpy as np

from headrace.checks.taint.rules import Entry, RuleSet, Selector
from headrace.files import ends_with
from headrace.llvm.listing import Listing
from headrace.llvm.symbols import spellings
from headrace.memory.effects import NEW, RESULT, UNKNOWN, Assign, Model, argument
from headrace.memory.models import Models
from headrace.ops.arrays import Words, where

_FORTIFIED = {
    **dict.fromkeys(("printf", "vprintf", "wprintf", "vwprintf"), (0, 1)),
    **dict.fromkeys(("fprintf", "vfprintf", "fwprintf", "vfwprintf", "dprintf", "vdprintf"), (1, 1)),
    **dict.fromkeys(("syslog", "vsyslog", "asprintf", "vasprintf", "fgets", "fgetws", "fread"), (1, 1)),
    **dict.fromkeys(("sprintf", "vsprintf"), (1, 2)),
    **dict.fromkeys(("snprintf", "vsnprintf", "swprintf", "vswprintf"), (2, 2)),
    **dict.fromkeys(("recv", "recvfrom"), (3, 1)),
}
"""Where `__NAME_chk` takes further arguments, and how many. The other fortified functions take theirs last."""


class Binder:
    def __init__(self, listing: Listing, models: Models) -> None:
        self.listing, self._models, functions = listing, models, listing.code.functions
        self._files = [file or "" for file, _, _ in listing.places(functions.value)]
        self._named: dict[str, list[int]] = defaultdict(list)
        self.is_wrapper = np.zeros(len(functions), np.bool_)
        """Whether the function is a header's inline copy of one of the C library's, whose rules stand for its body."""
        for function, symbol in enumerate(functions.symbols):
            name, is_defined = self.name(function), functions.is_defined[function]
            if is_defined and self._is_libc(name) and not functions.is_exported[function]:
                self.is_wrapper[function] = ".inline" in symbol or self._files[function].endswith(".h")
            for each in {name, symbol} if is_defined else {name, *spellings(symbol)}:
                self._named[each].append(function)

    def name(self, function: int) -> str:
        """The one that the source is likely to use."""
        functions = self.listing.code.functions
        symbol = functions.symbols[function]
        if symbol.startswith("llvm."):
            return symbol.split(".")[1]
        if functions.is_defined[function]:
            return (self.listing.name(int(functions.value[function])) or symbol).partition(".inline")[0]
        return plain if self._is_libc(plain := spellings(symbol)[-1]) else symbol

    def _is_libc(self, name: str) -> bool:
        return name in self._models.functions

    def functions(self, entry: Entry) -> list[int]:
        """A program's own `error` or `getline` has nothing to do with the built-in rules for libc's."""
        is_defined, found = self.listing.code.functions.is_defined, []
        for file, _, name in (each.rpartition(":") for each in entry.functions):
            only_libc = entry.is_built_in and self._is_libc(name)
            for function in self._named.get(name, ()):
                is_foreign = only_libc and is_defined[function] and not self.is_wrapper[function]
                if not is_foreign and (not PurePath(file).parts or ends_with(self._files[function], file)):
                    found.append(function)
        return list(dict.fromkeys(found))

    def bind(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Words]]:
        """Each entry with its functions, and once more for each fortified form that has its arguments elsewhere."""
        symbols = self.listing.code.functions.symbols
        for entry in entries:
            by_form: dict[tuple[int, int], list[int]] = defaultdict(list)
            for function in self.functions(entry):
                is_fortified = symbols[function].endswith("_chk") and symbols[function] not in entry.functions
                by_form[_FORTIFIED.get(self.name(function), (0, 0)) if is_fortified else (0, 0)].append(function)
            for form, functions in by_form.items():
                yield entry.with_arguments_inserted(*form), np.array(functions, np.uint32)


def with_models_from_rules(binder: Binder, models: Models, rules: RuleSet) -> Models:
    """Models for the unknown functions that the rules describe, or the same models if there are none.

    Unknown code may return any pointer that it was ever given, so an escaped string would alias the raw one. Here a
    result is new, and a sink does not keep its text, though a user's may return it.
    """
    functions = binder.listing.code.functions
    unknown = {each for each in where(~functions.is_defined).tolist() if models.find(functions.symbols[each]) is None}
    added: dict[str, Model] = {}
    for entry in (*rules.sources, *rules.propagators, *rules.sanitizers):
        for function in unknown.intersection(binder.functions(entry)) if Selector("result") in entry.outputs else ():
            given = [argument(each) for each in range(functions.parameter_count[function])]
            escapes = (Assign(UNKNOWN, each) for each in given if not entry.is_built_in)
            added[functions.symbols[function]] = (Assign(RESULT, NEW), *escapes)
    for entry in rules.sinks:
        for function in unknown.intersection(binder.functions(entry)):
            texts = {each.position for each in entry.inputs}
            kept = set(range(functions.parameter_count[function])) - texts
            returned = [UNKNOWN, *(argument(each) for each in sorted(texts) if not entry.is_built_in)]
            escapes = (Assign(UNKNOWN, argument(each)) for each in sorted(kept))
            added.setdefault(functions.symbols[function], (*(Assign(RESULT, each) for each in returned), *escapes))
    return Models(models.functions | added, models.variables) if added else models
