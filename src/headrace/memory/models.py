"""Reads the models of external functions from TOML."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from headrace.errors import InputError
from headrace.llvm.symbols import spellings
from headrace.memory.effects import Model, Translator
from headrace.memory.toml_tables import Table, read_document
from headrace.ops.arrays import Mask, Words, where

VERSION = 1
_BUILT_IN = Path(__file__).with_name("libc.toml")


class _Untranslated:
    """A program uses few of the built-in models, so each is translated when it is first needed."""

    def __init__(self, table: Table) -> None:
        self._table = table

    @cached_property
    def model(self) -> Model:
        translator = Translator()
        for text in self._table.strings("effects"):
            translator.add(text, f"{self._table.place('effects')}: effects")
        return tuple(translator.effects)


@dataclass(frozen=True)
class Models:
    functions: dict[str, Model | _Untranslated]
    variables: frozenset[str]
    """External variables that only ever point to the library's own memory."""

    def find(self, symbol: str) -> Model | None:
        found = next((self.functions[name] for name in spellings(symbol) if name in self.functions), None)
        return found.model if isinstance(found, _Untranslated) else found

    def group(self, symbols: list[str], is_wanted: Mask) -> dict[Model | None, Words]:
        """The numbers of the wanted functions, by their model. Those without one are under `None`."""
        members: dict[Model | None, list[int]] = defaultdict(list)
        for function in where(is_wanted).tolist():
            members[self.find(symbols[function])].append(function)
        return {model: np.array(each, np.uint32) for model, each in members.items()}


def read_models(paths: Iterable[Path] = ()) -> Models:
    """The built-in models, then those of the files. A later model of a function replaces an earlier one."""
    functions: dict[str, Model | _Untranslated] = {}
    variables: set[str] = set()
    for path in (_BUILT_IN, *paths):
        top, tables = read_document(path, VERSION, {"model": ("functions", "effects")}, ("variables",))
        variables.update(top.strings("variables"))
        for table in tables["model"]:
            model = _Untranslated(table) if path is _BUILT_IN else _Untranslated(table).model
            if not (names := table.strings("functions")):
                raise InputError(f'{table.place("functions")} names no function. Add `functions = ["name"]`.')
            functions |= dict.fromkeys(names, model)
    return Models(functions, frozenset(variables))
