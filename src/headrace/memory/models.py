"""Reads the models of external functions from TOML: the user's files, and the built-in ones in `libraries/`.

A built-in file has further keys, which keep it short:

- `shared`: effects that all of its models have, except those that are marked `pure`.
- `initial`: effects that hold from the program's start.
- `replaces`, in a model: it also holds for a function whose body the compiler has copied into the program.
- `names`, in place of `functions`: one text. `a{b,c}` is `ab` and `ac`. `*` stands for any characters, and the first
  such pattern that matches describes a function that the file does not name.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from headrace.backends.cache import cached
from headrace.errors import InputError
from headrace.llvm.code import Functions, Promise
from headrace.llvm.mangling import Language, is_mangled, source_name
from headrace.llvm.symbols import spellings
from headrace.memory.effects import (
    ERRNO,
    AccessPath,
    Copy,
    Model,
    Move,
    Read,
    Root,
    Translator,
    Write,
    returning_in_memory,
    without_result,
)
from headrace.memory.toml_tables import read_document
from headrace.ops.arrays import Mask, Words, where

VERSION = 1
LIBRARIES = {
    "libc": "",
    "rust": "(__)?rust_",
    "cxx": "__cxa_|_Unwind_|__gxx_|__dynamic_cast|__once_proxy",
    "zlib": "",
    "libevent": "ev|bufferevent_|libevent_",
    "sqlite": "sqlite3",
    "pcre": "pcre",
    "glibc": "",
    "curses": "",
    "readline": "rl_|readline|tilde_|.*history",
    "openssl": "[A-Z]|[a-z]2[a-z]_",
}
"""Each file, and how its symbols start. It is read only for such a symbol that the files before it do not describe.

A mangled symbol goes by its language.
"""

_ARGUMENTS = AccessPath(Root.ONWARD)
_BEHIND_ARGUMENTS = _ARGUMENTS.then(Move.CONTENTS)


def _translated(texts: Iterable[str], place: str) -> Model:
    translator = Translator()
    for text in texts:
        translator.add(text, place)
    return tuple(translator.effects)


def _reading(model: Model, *pointers: AccessPath) -> Model:
    """Adds reads through the pointers, unless the model says what it reads of the program's memory, or only copies."""
    says_so = any(isinstance(effect, Read) and effect.pointer.root is not Root.STATE for effect in model)
    is_complete = says_so or set(map(type, without_result(model))) == {Copy}
    return model if is_complete else (*model, *map(Read, pointers))


class _Untranslated:
    """A program uses few of the built-in models, so each is translated when it is first needed."""

    def __init__(self, table: dict[str, Any], shared: list[str]) -> None:
        self._table, self._shared = table, [] if table.get("pure") else shared
        self.replaces = bool(table.get("replaces"))

    @cached_property
    def model(self) -> Model:
        own = _translated(self._table.get("effects", ()), "A built-in model")
        return *_reading(own, _ARGUMENTS), *_translated(self._shared, "A built-in model")


def _as_json(toml: str) -> bytes:
    """Python reads JSON many times faster."""
    import tomllib

    return json.dumps(tomllib.loads(toml)).encode()


class Library:
    """One of the built-in files."""

    def __init__(self, name: str) -> None:
        text = (Path(__file__).with_name("libraries") / f"{name}.toml").read_text(encoding="utf-8")
        document = json.loads(cached(["library", text], partial(_as_json, text)))
        self.variables = frozenset(expanded(document.get("variables", "")))
        self.initial = _translated(document.get("initial", ()), name)
        self.functions: dict[str, _Untranslated] = {}
        for table in document["model"]:
            self.functions |= dict.fromkeys(expanded(table["names"]), _Untranslated(table, document.get("shared", [])))
        self._patterns = [(each.partition("*"), model) for each, model in self.functions.items() if "*" in each]
        self.find = cache(self._find)

    def _find(self, symbol: str) -> _Untranslated | None:
        if (source := source_name(symbol)) and not source.is_standard:
            return None
        names = spellings(symbol)
        for name in names:
            if name in self.functions:
                return self.functions[name]
        for (start, _, end), model in self._patterns:
            if any(name.startswith(start) and name.endswith(end) for name in names[: None if source else 1]):
                return model
        return None


library = cache(Library)


def _libraries_for(symbol: str) -> Iterator[Library]:
    if source := source_name(symbol):
        return iter([library("rust" if source.language is Language.RUST else "cxx")])
    return (library(name) for name, start in LIBRARIES.items() if re.match(start, symbol) and not is_mangled(symbol))


def is_in_libc(symbol: str) -> bool:
    return any(library(name).find(symbol) for name in ("libc", "glibc"))


def expanded(names: str) -> list[str]:
    found = []
    for name in names.split():
        start, *groups = name.split("{")
        starts = [start]
        for group in groups:
            choices, _, after = group.partition("}")
            starts = [each + choice + after for each in starts for choice in choices.split(",")]
        found += starts
    return found


@dataclass(frozen=True)
class Models:
    functions: dict[str, Model | _Untranslated]
    """The common functions of the C library, and the user's."""
    variables: frozenset[str]
    """External variables that only ever point to the library's own memory."""
    initial: Model = ()

    def for_program(self, functions: Functions) -> "Models":
        """A model of C++ or Rust counts the arguments of the source, and so not the address of a large result."""
        hidden = where(functions.promise(Promise.RETURNS_IN_MEMORY) & ~functions.is_defined)
        moved = {
            symbol: returning_in_memory(model, is_anywhere=name.language is Language.RUST)
            for symbol in (functions.symbols[each] for each in hidden.tolist())
            if (name := source_name(symbol)) and (model := self.find(symbol)) is not None
        }
        initial = library("cxx").initial if (functions.language == Language.CXX).any() else ()
        return Models(self.functions | moved, self.variables, self.initial + initial)

    def replaces_body(self, symbol: str) -> bool:
        return any(found.replaces for each in _libraries_for(symbol) if (found := each.find(symbol)))

    def find(self, symbol: str) -> Model | None:
        found = next((self.functions[name] for name in spellings(symbol) if name in self.functions), None)
        if found is None:
            found = next(filter(None, (each.find(symbol) for each in _libraries_for(symbol))), None)
        return found.model if isinstance(found, _Untranslated) else found

    def has_variable(self, symbol: str) -> bool:
        return symbol in self.variables or any(symbol in each.variables for each in _libraries_for(symbol))

    def group(self, symbols: list[str], is_wanted: Mask) -> dict[Model | None, Words]:
        """The numbers of the wanted functions, by their model. Those without one are under `None`."""
        members: dict[Model | None, list[int]] = defaultdict(list)
        for function in where(is_wanted).tolist():
            members[self.find(symbols[function])].append(function)
        return {model: np.array(each, np.uint32) for model, each in members.items()}


def read_models(paths: Iterable[Path] = ()) -> Models:
    """The built-in models, then those of the files. A later model of a function replaces an earlier one."""
    functions: dict[str, Model | _Untranslated] = dict(library("libc").functions)
    variables: set[str] = set()
    for path in paths:
        top, tables = read_document(path, VERSION, {"model": ("functions", "effects")}, ("variables",))
        variables.update(top.strings("variables"))
        for table in tables["model"]:
            model = _translated(table.strings("effects"), f"{table.place('effects')}: effects")
            if not (names := table.strings("functions")):
                raise InputError(f'{table.place("functions")} names no function. Add `functions = ["name"]`.')
            # Three levels take a function through a `va_list` to the text that it prints.
            model = _reading(model, _ARGUMENTS, _BEHIND_ARGUMENTS, _BEHIND_ARGUMENTS.then(Move.CONTENTS))
            functions |= dict.fromkeys([*names, *(f"::{each}" for each in names)], (*model, Write(ERRNO)))
    return Models(functions, frozenset(variables), library("libc").initial)
