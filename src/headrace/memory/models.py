"""Models of external functions: what each does with pointers, read from TOML."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from headrace.errors import InputError
from headrace.llvm.symbols import spellings
from headrace.memory.toml_tables import read_document

VERSION = 1
_BUILT_IN = Path(__file__).with_name("libc.toml")
_ARGUMENT = re.compile(r"arg([0-9]{1,2})")
_MOST_CHARACTERS = 200
"""This keeps the nesting of an effect within Python's recursion limit."""

_TERMS = {"inside": (1, 2), "load": (1, 1), "contents": (1, 1), "call": (1, 16)}
_STATEMENTS = {"store": (2, 2), "copy": (2, 3), "write": (1, 1), "escape": (1, 1), "call": _TERMS["call"]}
_ATOMS = ("new", "library", "unknown", "rest", "nothing")


@dataclass(frozen=True)
class Term:
    """An operator with its operands, or an atom. `arg` and `hidden` have a `name`."""

    operator: str
    operands: tuple["Term", ...] = ()
    name: int | str = 0


Model = tuple[Term, ...]


@dataclass(frozen=True)
class Models:
    functions: dict[str, Model]
    variables: frozenset[str]
    """External variables that only ever point to the library's own memory."""

    def find(self, symbol: str) -> Model | None:
        return next((self.functions[name] for name in spellings(symbol) if name in self.functions), None)


def read_models(paths: Iterable[Path] = ()) -> Models:
    """The built-in models, then those of the files. A later model of a function replaces an earlier one."""
    functions: dict[str, Model] = {}
    variables: set[str] = set()
    for path in (_BUILT_IN, *paths):
        top, tables = read_document(path, VERSION, {"model": ("functions", "effects")}, ("variables",))
        variables.update(top.strings("variables"))
        for table in tables["model"]:
            model = tuple(_effect(text, f"{table.place('effects')}: effects") for text in table.strings("effects"))
            if not (names := table.strings("functions")):
                raise InputError(f'{table.place("functions")} names no function. Add `functions = ["name"]`.')
            functions |= dict.fromkeys(names, model)
    return Models(functions, frozenset(variables))


def _effect(text: str, place: str) -> Term:
    place = f"{place}: {text[:_MOST_CHARACTERS]!r}"
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"{place} is over {_MOST_CHARACTERS} characters long. Split it, with a `hidden.NAME`.")
    try:
        statements = ast.parse(text.strip()).body
    except (SyntaxError, ValueError):
        statements = []
    match statements:
        case [ast.Assign([ast.Name("result")], value)]:
            return Term("result", (_term(value, _TERMS, place),))
        case [ast.Assign([ast.Attribute(ast.Name("hidden"), name)], value)]:
            return Term("hidden", (_term(value, _TERMS, place),), name)
        case [ast.Expr(ast.Call() as call)]:
            return _term(call, _STATEMENTS, place)
    raise InputError(f"{place} is no effect. Assign to `result` or `hidden.NAME`, or use {', '.join(_STATEMENTS)}.")


def _term(node: ast.expr, operators: dict[str, tuple[int, int]], place: str) -> Term:
    match node:
        case ast.Name(name) if argument := _ARGUMENT.fullmatch(name):
            return Term("arg", name=int(argument[1]))
        case ast.Name(name) if name in _ATOMS:
            return Term(name)
        case ast.Attribute(ast.Name("hidden"), name):
            return Term("hidden", name=name)
        case ast.Call(ast.Name(name), operands, []) if name in operators:
            fewest, most = operators[name]
            if not fewest <= len(operands) <= most:
                wanted = fewest if fewest == most else f"{fewest} to {most}"
                raise InputError(f"{place}: `{name}` has {len(operands)} operands. Give {wanted}.")
            terms = tuple(_term(operand, _TERMS, place) for operand in operands)
            if name in ("inside", "copy") and len(terms) == most and terms[-1].operator != "arg":
                raise InputError(f"{place}: the size in `{name}` is no argument. Give one, such as `arg2`.")
            return Term(name, terms)
    known = [*operators] if operators is _STATEMENTS else ["arg0", "arg1", "hidden.NAME", *_ATOMS, *operators]
    raise InputError(f"{place}: `{ast.unparse(node)}` is unknown. Use one of {', '.join(known)}.")
