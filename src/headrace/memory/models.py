"""Reads the models of external functions from TOML, and translates each into the primitives of `effects.py`."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from headrace.errors import InputError
from headrace.llvm.symbols import spellings
from headrace.memory.effects import (
    RESULT,
    UNKNOWN,
    AccessPath,
    Assign,
    Callback,
    Copy,
    Effect,
    Model,
    Move,
    Root,
    Step,
    Store,
    Write,
    argument,
)
from headrace.memory.toml_tables import Table, read_document
from headrace.ops.arrays import Mask, Words, where

VERSION = 1
_BUILT_IN = Path(__file__).with_name("libc.toml")
_ARGUMENT = re.compile(r"arg([0-9]{1,2})")
_MOST_CHARACTERS = 200
"""This keeps the nesting of an effect within Python's recursion limit."""

# The fewest and the most operands of each operator.
_VALUES = {"inside": (1, 2), "load": (1, 1), "contents": (1, 1), "call": (1, 16)}
_STATEMENTS = {"store": (2, 2), "copy": (2, 3), "write": (1, 1), "escape": (1, 1), "call": _VALUES["call"]}
_ATOMS = ("new", "library", "unknown", "rest", "nothing")


class _Untranslated:
    """A program uses few of the built-in models, so each is translated when it is first needed."""

    def __init__(self, table: Table) -> None:
        self._table = table

    @cached_property
    def model(self) -> Model:
        translator = _Translator()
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


class _Translator:
    """Collects the effects of one model. A `call` inside a value becomes an effect of its own, ahead of its use."""

    def __init__(self) -> None:
        self.effects: list[Effect] = []
        self._place = ""

    def add(self, text: str, place: str) -> None:
        self._place = place = f"{place}: {text[:_MOST_CHARACTERS]!r}"
        if len(text) > _MOST_CHARACTERS:
            raise InputError(f"{place} is over {_MOST_CHARACTERS} characters long. Split it, with a `hidden.NAME`.")
        try:
            statements = ast.parse(text.strip()).body
        except (SyntaxError, ValueError):
            statements = []
        match statements:
            case [ast.Assign([ast.Name("result")], value)]:
                self.effects.append(Assign(RESULT, self._value(value)))
            case [ast.Assign([ast.Attribute(ast.Name("hidden")) as target], value)]:
                self.effects.append(Assign(self._value(target), self._value(value)))
            case [ast.Expr(ast.Call() as call)]:
                self.effects.append(self._statement(call))
            case _:
                choices = ", ".join(_STATEMENTS)
                raise InputError(f"{place} is no effect. Assign to `result` or `hidden.NAME`, or use {choices}.")

    def _statement(self, node: ast.Call) -> Effect:
        operator, (first, *others) = self._operation(node, _STATEMENTS)
        match operator:
            case "store":
                return Store(first, others[0])
            case "copy":
                return Copy(first, others[0], self._size(operator, others[1:]))
            case "write":
                return Write(first)
            case "escape":
                return Assign(UNKNOWN, first)
        return Callback(first, tuple(others))

    def _value(self, node: ast.expr) -> AccessPath:
        match node:
            case ast.Name(name) if numbered := _ARGUMENT.fullmatch(name):
                return argument(int(numbered[1]))
            case ast.Name(name) if name in _ATOMS:
                return AccessPath(Root[name.upper()])
            case ast.Attribute(ast.Name("hidden"), name):
                return AccessPath(Root.HIDDEN, name=name)
        operator, (first, *others) = self._operation(node, _VALUES)
        if operator == "call":
            earlier = sum(isinstance(effect, Callback) for effect in self.effects)
            self.effects.append(Callback(first, tuple(others)))
            return AccessPath(Root.CALLBACK, earlier)
        return first._replace(steps=(*first.steps, Step(Move[operator.upper()], self._size(operator, others))))

    def _operation(self, node: ast.expr, operators: dict[str, tuple[int, int]]) -> tuple[str, list[AccessPath]]:
        """The name of one of the operators, and its operands."""
        match node:
            case ast.Call(ast.Name(name), operands, []) if name in operators:
                fewest, most = operators[name]
                if not fewest <= len(operands) <= most:
                    wanted = fewest if fewest == most else f"{fewest} to {most}"
                    raise InputError(f"{self._place}: `{name}` has {len(operands)} operands. Give {wanted}.")
                return name, [self._value(operand) for operand in operands]
        known = [*operators] if operators is _STATEMENTS else ["arg0", "arg1", "hidden.NAME", *_ATOMS, *operators]
        raise InputError(f"{self._place}: `{ast.unparse(node)}` is unknown. Use one of {', '.join(known)}.")

    def _size(self, operator: str, optional: list[AccessPath]) -> int | None:
        if not optional:
            return None
        if optional[0] != argument(optional[0].position):
            raise InputError(f"{self._place}: the size in `{operator}` is no argument. Give one, such as `arg2`.")
        return optional[0].position
